//! Connects the vector unit, which `bennu-vector` defines, to the registers.
//!
//! Each operation is a function of its own, so that a handler inlines only the one that it needs.

use bennu_vector::{
    Datapath, FloatFlags, FloatOp, LaneOp, Rounding, Saturation, Scaling, W, Width as Lane, X,
};

use super::{Operands, mac};
use crate::operation::{Half, Keep, Span, Vector};

#[inline(always)]
pub(crate) fn execute(unit: impl Datapath, operation: Vector, operands: &mut Operands) {
    match operation {
        Vector::Lanes(op, lane, keep) => lanes(unit, operands, op, lane, keep),
        Vector::FloatLanes(op, keep) => float_lanes(unit, operands, op, keep),
        Vector::AddSub(lane) => add_sub(unit, operands, lane),
        Vector::Select(lane) => select(unit, operands, lane),
        Vector::Broadcast(lane) => broadcast(unit, operands, lane),
        Vector::BroadcastShuffle(lane) => broadcast_shuffle(unit, operands, lane),
        Vector::Extract(lane) => extract(unit, operands, lane),
        Vector::ExtractBroadcast(lane) => extract_broadcast(unit, operands, lane),
        Vector::Insert(lane) => insert(unit, operands, lane),
        Vector::Push(lane, half) => push(unit, operands, lane, half),
        Vector::Shift => shift(unit, operands),
        Vector::ShiftAlign => shift_align(unit, operands),
        Vector::Shuffle => shuffle(unit, operands),
        Vector::Ups(lane, span) => ups(unit, operands, lane, span),
        Vector::Srs(lane, span) => srs(unit, operands, lane, span),
        Vector::Pack(lane) => pack(unit, operands, lane),
        Vector::Unpack(lane) => unpack(unit, operands, lane),
        Vector::ToFp32 => to_fp32(unit, operands),
        Vector::ToBf16 => to_bf16(unit, operands),
        Vector::Floor => floor(unit, operands),
        Vector::Clear(bytes) => clear(unit, operands, bytes),
        Vector::Accumulate(op) => mac::accumulate(unit, operands, op),
        Vector::FloatAccumulate(op) => mac::accumulate_float(unit, operands, op),
        Vector::SparseMac(op, wide) => mac::sparse(unit, operands, op, wide),
        Vector::SparseFloatMac(op, wide) => mac::sparse_float(unit, operands, op, wide),
    }
}

/// Defines operations whose only result is the vector that the body gives.
macro_rules! vector_results {
    ($unit:ident, $operands:ident; $(fn $name:ident($($mode:ident: $kind:ty),*) $body:block)*) => {$(
        #[inline(always)]
        pub(crate) fn $name($unit: impl Datapath, $operands: &mut Operands $(, $mode: $kind)*) {
            let result = $body;
            $operands.set_vector(0, result);
        }
    )*};
}

vector_results! { unit, it;
    fn add_sub(lane: Lane) { unit.add_sub(lane, it.vector(0), it.vector(1), mask(it, 2, lane)) }
    fn select(lane: Lane) { unit.select(lane, it.vector(0), it.vector(1), mask(it, 2, lane)) }
    fn broadcast(lane: Lane) { unit.broadcast(lane, element(it, 0, lane)) }
    fn broadcast_shuffle(lane: Lane) {
        unit.broadcast_shuffle(lane, element(it, 0, lane), it.scalar(1))
    }
    fn extract_broadcast(lane: Lane) {
        unit.extract_broadcast(lane, it.vector(0), it.scalar_or_immediate(1))
    }
    fn insert(lane: Lane) { unit.insert(lane, it.vector(0), it.scalar(1), element(it, 2, lane)) }
    fn push(lane: Lane, half: Half) {
        match half {
            Half::Low => unit.push_low(lane, it.vector(0), element(it, 1, lane)),
            Half::High => unit.push_high(lane, it.vector(0), element(it, 1, lane)),
        }
    }
    fn shift() { unit.shift(it.vector(0), it.vector(1), it.scalar(2)) }
    fn shift_align() { unit.shift_align(it.vector(0), it.scalar(3), it.vector(1), it.scalar(2)) }
    fn shuffle() { unit.shuffle(it.vector(0), it.vector(1), it.scalar(2)) }
    fn pack(lane: Lane) {
        [unit.pack(lane, it.flag(1), Saturation::from_bits(it.scalar(2)), it.vector(0))]
    }
    fn unpack(lane: Lane) { unit.unpack(lane, it.flag(1), &it.vector::<1>(0)[0]) }
    fn to_fp32() { unit.to_fp32(&it.vector::<1>(0)[0]) }
}

#[inline(always)]
pub(crate) fn lanes(unit: impl Datapath, it: &mut Operands, op: LaneOp, lane: Lane, keep: Keep) {
    let results = unit.alu(op, lane, it.flag(2), it.vector(0), it.vector(1));
    set_lanes(it, lane, keep, results);
}

#[inline(always)]
pub(crate) fn float_lanes(unit: impl Datapath, it: &mut Operands, op: FloatOp, keep: Keep) {
    let results = unit.alu_bf16(op, it.vector(0), it.vector(1));
    set_lanes(it, Lane::Bits16, keep, results);
}

#[inline(always)]
pub(crate) fn extract(unit: impl Datapath, it: &mut Operands, lane: Lane) {
    let value = unit.extract(lane, it.flag(2), it.vector(0), it.scalar(1));
    it.set_scalars(0, lane == Lane::Bits64, value);
}

#[inline(always)]
pub(crate) fn ups(unit: impl Datapath, it: &mut Operands, lane: Lane, span: Span) {
    let scaling = scaling(it, lane);
    match span {
        Span::WAndBm => set_scaled(unit.ups::<1, 2>(scaling, it.vector(0)), it),
        Span::WAndCm => set_scaled(unit.ups::<1, 4>(scaling, it.vector(0)), it),
        Span::XAndCm => set_scaled(unit.ups::<2, 4>(scaling, it.vector(0)), it),
    }
}

#[inline(always)]
pub(crate) fn srs(unit: impl Datapath, it: &mut Operands, lane: Lane, span: Span) {
    let (scaling, rounding) = (scaling(it, lane), Rounding::from_bits(it.scalar(4)));
    match span {
        Span::WAndBm => set_scaled(unit.srs::<2, 1>(scaling, rounding, it.vector(0)), it),
        Span::WAndCm => set_scaled(unit.srs::<4, 1>(scaling, rounding, it.vector(0)), it),
        Span::XAndCm => set_scaled(unit.srs::<4, 2>(scaling, rounding, it.vector(0)), it),
    }
}

#[inline(always)]
pub(crate) fn to_bf16(unit: impl Datapath, it: &mut Operands) {
    let (rounding, enabled) =
        (Rounding::from_bits(it.scalar(1)), FloatFlags::from_bits(it.scalar(2)));
    let (value, flags) = unit.to_bf16(rounding, it.vector(0), enabled);
    mac::set_float(it, ([value], flags));
}

#[inline(always)]
pub(crate) fn floor(unit: impl Datapath, it: &mut Operands) {
    let enabled = FloatFlags::from_bits(it.scalar(2));
    let results = unit.floor(&it.vector::<1>(0)[0], it.scalar(1), enabled);
    mac::set_float(it, results);
}

#[inline(always)]
pub(crate) fn clear(_: impl Datapath, it: &mut Operands, bytes: u8) {
    if usize::from(bytes) == size_of::<X>() {
        it.set_vector(0, [W::ZERO; 2]);
    } else {
        it.set_vector(0, [W::ZERO; 4]);
    }
}

#[inline(always)]
fn element(it: &Operands, input: usize, lane: Lane) -> u64 {
    it.scalars(input, lane == Lane::Bits64)
}

#[inline(always)]
fn mask(it: &Operands, input: usize, lane: Lane) -> u64 {
    it.scalars(input, lane == Lane::Bits8)
}

#[inline(always)]
fn set_lanes(it: &mut Operands, lane: Lane, keep: Keep, (lanes, mask): (X, u64)) {
    if keep != Keep::Mask {
        it.set_vector(0, lanes);
    }
    if keep != Keep::Value {
        it.set_scalars(usize::from(keep == Keep::Both), lane == Lane::Bits8, mask);
    }
}

#[inline(always)]
fn scaling(it: &Operands, narrow: Lane) -> Scaling {
    let saturation = Saturation::from_bits(it.scalar(3));
    Scaling { narrow, shift: it.scalar(1), signed: it.flag(2), saturation }
}

#[inline(always)]
fn set_scaled<const N: usize>((result, overflow): ([W; N], bool), it: &mut Operands) {
    it.set_vector(0, result);
    it.raise(1, overflow.into());
}
