//! The lane adder and comparator, and helpers that the other modules share.

use zerocopy::IntoBytes;

use super::Simd;
use crate::alu::{FloatOp, LaneOp};
use crate::value::W;
use crate::value::Width::{self, Bits8, Bits16};

/// Reads an accumulator of 512 or 1024 bits. For 512, both vectors are the same.
#[inline(always)]
pub(super) fn load_all<S: Simd, const N: usize>(s: S, source: &[W; N]) -> [S::V; 2] {
    let halves = source.as_bytes().as_chunks().0;
    [s.load_whole(&halves[0]), s.load_whole(&halves[N / 2 - 1])]
}

/// The first `N` quarters of 1024 bits.
#[inline(always)]
pub(super) fn store_all<S: Simd, const N: usize>(s: S, vectors: [S::V; 2]) -> [W; N] {
    let halves = [s.store(vectors[0]), s.store(vectors[1])];
    *halves.as_flattened().first_chunk().expect("no register has more than four quarters")
}

/// Extends the low nibble of each byte to the whole of it.
#[inline(always)]
pub(super) fn extend_nibbles<S: Simd>(s: S, signed: bool, v: S::V) -> S::V {
    let sign = s.splat(Bits8, if signed { 8 } else { 0 });
    s.sub(Bits8, s.xor(s.and(v, s.splat(Bits8, 0xf)), sign), sign)
}

#[inline(always)]
pub(super) fn integer<S: Simd>(
    s: S,
    op: LaneOp,
    width: Width,
    signed: bool,
    a: S::V,
    b: S::V,
) -> (S::V, u64) {
    let (zero, negated) = (s.zero(), s.sub(width, s.zero(), a));
    let value = match op {
        LaneOp::Add => s.add(width, a, b),
        LaneOp::Sub | LaneOp::SubLt | LaneOp::SubGe => s.sub(width, a, b),
        LaneOp::And => s.and(a, b),
        LaneOp::Or => s.or(a, b),
        LaneOp::MaxLt => s.max(width, signed, a, b),
        LaneOp::MinGe => s.min(width, signed, a, b),
        LaneOp::MaxDiffLt => s.sub(width, s.max(width, signed, a, b), b),
        LaneOp::AbsGtz if signed => s.max(width, true, a, negated),
        LaneOp::AbsGtz | LaneOp::Eqz => a,
        LaneOp::NegGtz => negated,
        LaneOp::NotLtz => s.xor(a, s.splat(width, -1)),
    };
    let mask = match op {
        LaneOp::Add | LaneOp::Sub | LaneOp::And | LaneOp::Or => 0,
        LaneOp::SubLt | LaneOp::MaxLt | LaneOp::MaxDiffLt => s.less(width, signed, a, b),
        LaneOp::SubGe | LaneOp::MinGe => complement(width, s.less(width, signed, a, b)),
        LaneOp::AbsGtz | LaneOp::NegGtz => s.less(width, signed, zero, a),
        LaneOp::NotLtz => s.less(width, signed, a, zero),
        LaneOp::Eqz => s.less(width, false, a, s.splat(width, 1)),
    };
    (value, mask)
}

#[inline(always)]
fn complement(width: Width, mask: u64) -> u64 {
    mask ^ u64::MAX >> (64 - width.lanes())
}

#[inline(always)]
pub(super) fn bf16<S: Simd>(s: S, op: FloatOp, a: S::V, b: S::V) -> (S::V, u64) {
    let magnitude = s.splat(Bits16, 0x7fff);
    let larger = s.max(Bits16, false, s.and(a, magnitude), s.and(b, magnitude));
    let ordered = s.less(Bits16, true, larger, s.splat(Bits16, 0x7f81));
    // Inverting the magnitudes of negative values makes their order that of integers.
    let a_key = s.xor(a, s.and(s.shift_right(Bits16, true, a, 15), magnitude));
    let b_key = s.xor(b, s.and(s.shift_right(Bits16, true, b, 15), magnitude));
    let less = s.less(Bits16, true, a_key, b_key);
    let mask = ordered & if op == FloatOp::MaxLt { less } else { !less };
    (s.blend(Bits16, mask, a, b), mask)
}
