//! Every operation of the vector unit.

use crate::alu::{self, FloatOp, LaneOp};
use crate::float::{self, FloatFlags};
use crate::mac::{self, Addends, FloatShape, MacControl, MacShape, Sparse};
use crate::permute;
use crate::scale::{self, Rounding, Saturation, Scaling};
use crate::value::{Acc, W, Width, X, Y, from_lanes};

/// The vector unit. The default body of each method defines the operation.
///
/// Methods are always inlined, so that a caller which passes constant modes, and which enables the
/// host's features, gets only the few host instructions that it needs. A mask has one bit for each
/// lane, lane 0 lowest. A lane index wraps round. A method may panic if it is given a [`Width`] for
/// which there is no instruction.
pub trait Datapath: Copy {
    /// An operation on lanes of 8, 16 or 32 bits, and its mask. Those on one operand ignore `b`.
    #[inline(always)]
    fn alu(self, op: LaneOp, width: Width, signed: bool, a: &X, b: &X) -> (X, u64) {
        alu::integer(op, width, signed, a, b)
    }

    /// A comparison of bf16 lanes, and its mask.
    #[inline(always)]
    fn alu_bf16(self, op: FloatOp, a: &X, b: &X) -> (X, u64) {
        alu::bf16(op, a, b)
    }

    /// `vaddsub`: `a - b` in the lanes of `subtract`, and `a + b` in the others.
    #[inline(always)]
    fn add_sub(self, width: Width, a: &X, b: &X, subtract: u64) -> X {
        alu::add_sub(width, a, b, subtract)
    }

    /// `vsel`: `b` in the lanes of `take_b`, and `a` in the others.
    #[inline(always)]
    fn select(self, width: Width, a: &X, b: &X, take_b: u64) -> X {
        alu::select(width, a, b, take_b)
    }

    /// `vbcst`: the low bits of `value` in every lane.
    #[inline(always)]
    fn broadcast(self, width: Width, value: u64) -> X {
        from_lanes(width, |_| value as i64)
    }

    /// `vextract`: one lane, extended to 64 bits.
    #[inline(always)]
    fn extract(self, width: Width, signed: bool, a: &X, index: u32) -> u64 {
        permute::extract(width, signed, a, index)
    }

    /// `vextbcst`: one lane of `a` in every lane.
    #[inline(always)]
    fn extract_broadcast(self, width: Width, a: &X, index: u32) -> X {
        self.broadcast(width, self.extract(width, false, a, index))
    }

    /// `vinsert`: `a` with one lane replaced.
    #[inline(always)]
    fn insert(self, width: Width, a: &X, index: u32, value: u64) -> X {
        permute::insert(width, a, index, value)
    }

    /// `vpush.lo`: `a` moved up a lane, with `value` in lane 0.
    #[inline(always)]
    fn push_low(self, width: Width, a: &X, value: u64) -> X {
        self.shift(&self.broadcast(width, value), a, 64 - width.bytes() as u32)
    }

    /// `vpush.hi`: `a` moved down a lane, with `value` in the last.
    #[inline(always)]
    fn push_high(self, width: Width, a: &X, value: u64) -> X {
        self.shift(a, &self.broadcast(width, value), width.bytes() as u32)
    }

    /// `vshift`: 64 bytes from offset `bytes` of `a`, then `b`, then endless zeros.
    #[inline(always)]
    fn shift(self, a: &X, b: &X, bytes: u32) -> X {
        permute::shift(a, b, bytes)
    }

    /// `vshift.align`: as `vshift`, but if the low three bits of `step` are 1 to 4, the bytes taken
    /// from `a` start at offset 4, 8, 16 or 32 instead.
    #[inline(always)]
    fn shift_align(self, a: &X, step: u32, b: &X, bytes: u32) -> X {
        permute::shift_align(a, step, b, bytes)
    }

    /// `vshuffle`: the transposition of `a` then `b` that the low six bits of `mode` name.
    #[inline(always)]
    fn shuffle(self, a: &X, b: &X, mode: u32) -> X {
        permute::shuffle(a, b, mode)
    }

    /// `vbcstshfl`: a broadcast, shuffled with zeros.
    #[inline(always)]
    fn broadcast_shuffle(self, width: Width, value: u64, mode: u32) -> X {
        self.shuffle(&self.broadcast(width, value), &[W::ZERO; 2], mode)
    }

    /// `vups`: lanes made `M / N` times as wide and shifted left, and whether any overflowed.
    /// `(N, M)` is `(1, 2)`, `(1, 4)` or `(2, 4)`.
    #[inline(always)]
    fn ups<const N: usize, const M: usize>(
        self,
        scaling: Scaling,
        source: &[W; N],
    ) -> ([W; M], bool) {
        scale::upshift(scaling, source)
    }

    /// `vsrs`: lanes shifted right, rounded and made `M / N` times narrower, and whether any left
    /// the range of the result. `(M, N)` is `(2, 1)`, `(4, 1)` or `(4, 2)`.
    #[inline(always)]
    fn srs<const M: usize, const N: usize>(
        self,
        scaling: Scaling,
        rounding: Rounding,
        source: &[W; M],
    ) -> ([W; N], bool) {
        scale::shift_round_saturate(scaling, rounding, source)
    }

    /// `vpack`: lanes halved in width, to 4 or 8 bits.
    #[inline(always)]
    fn pack(self, narrow: Width, signed: bool, saturation: Saturation, source: &X) -> W {
        scale::pack(narrow, signed, saturation, source)
    }

    /// `vunpack`: lanes of 4 or 8 bits doubled in width.
    #[inline(always)]
    fn unpack(self, narrow: Width, signed: bool, source: &W) -> X {
        scale::unpack(narrow, signed, source)
    }

    /// `vconv.fp32.bf16`.
    #[inline(always)]
    fn to_fp32(self, source: &W) -> X {
        float::to_fp32(source)
    }

    /// `vconv.bf16.fp32`, and those of the `enabled` flags that it raises.
    #[inline(always)]
    fn to_bf16(self, rounding: Rounding, source: &X, enabled: FloatFlags) -> (W, FloatFlags) {
        float::to_bf16(rounding, source, enabled)
    }

    /// `vfloor.s32.bf16`: lanes scaled by `2^shift`, rounded down and clamped, and those of the
    /// `enabled` flags that it raises.
    #[inline(always)]
    fn floor(self, source: &W, shift: u32, enabled: FloatFlags) -> (X, FloatFlags) {
        float::floor(source, shift, enabled)
    }

    /// A dense integer multiplication. `shape` must be that of the word that `control` came from.
    #[inline(always)]
    fn mac(
        self,
        shape: MacShape,
        control: MacControl,
        a: &X,
        b: &X,
        addends: Addends<'_, Acc>,
    ) -> Acc {
        mac::integer::dense(shape, control, a, b, addends)
    }

    /// A sparse integer multiplication. For the narrow forms, the upper half of `a` is zero.
    #[inline(always)]
    fn sparse_mac(
        self,
        control: MacControl,
        a: &Y,
        b: Sparse<'_>,
        addends: Addends<'_, Acc>,
    ) -> Acc {
        mac::integer::sparse(control, a, b, addends)
    }

    /// `vadd`, `vsub`, `vnegadd`, `vnegsub` and `vneg` on accumulators.
    #[inline(always)]
    fn accumulate(self, control: MacControl, addends: Addends<'_, Acc>) -> Acc {
        mac::integer::add(control.accumulator_width(), control, &[W::ZERO; 4], addends)
    }

    /// A dense bf16 multiplication, and those of the `enabled` flags that it raises. `shape` must
    /// be that of the word that `control` came from.
    #[inline(always)]
    fn float_mac(
        self,
        shape: FloatShape,
        control: MacControl,
        a: &X,
        b: &X,
        addends: Addends<'_, X>,
        enabled: FloatFlags,
    ) -> (X, FloatFlags) {
        mac::float::dense(shape, control, a, b, addends, enabled)
    }

    /// A sparse bf16 multiplication. For the narrow forms, the upper half of `a` is zero.
    #[inline(always)]
    fn sparse_float_mac(
        self,
        control: MacControl,
        a: &Y,
        b: Sparse<'_>,
        addends: Addends<'_, X>,
        enabled: FloatFlags,
    ) -> (X, FloatFlags) {
        mac::float::sparse(control, a, b, addends, enabled)
    }

    /// `vadd.f`, `vsub.f`, `vnegadd.f`, `vnegsub.f` and `vneg.f`.
    #[inline(always)]
    fn float_accumulate(
        self,
        control: MacControl,
        addends: Addends<'_, X>,
        enabled: FloatFlags,
    ) -> (X, FloatFlags) {
        let unused = [W::ZERO; 2];
        self.float_mac(FloatShape::Reserved, control, &unused, &unused, addends, enabled)
    }
}

/// The definitions themselves, lane by lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plain;

impl Datapath for Plain {}
