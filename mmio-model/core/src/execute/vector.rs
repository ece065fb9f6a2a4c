//! Connects the vector unit, which `bennu-vector` defines, to the registers.

use bennu_vector::{Datapath, FloatFlags, Rounding, Saturation, Scaling, W, Width as Lane, X};

use super::{Operands, mac};
use crate::operation::{Half, Keep, Span, Vector};

#[inline(always)]
pub(crate) fn execute(unit: impl Datapath, operation: Vector, operands: &mut Operands) {
    let (a, b): (&X, &X) = (operands.vector(0), operands.vector(1));
    let narrow = &a[0];
    let result = match operation {
        Vector::Lanes(op, lane, keep) => {
            let results = unit.alu(op, lane, operands.flag(2), a, b);
            return set_lanes(operands, lane, keep, results);
        }
        Vector::FloatLanes(op, keep) => {
            let results = unit.alu_bf16(op, a, b);
            return set_lanes(operands, Lane::Bits16, keep, results);
        }
        Vector::AddSub(lane) => unit.add_sub(lane, a, b, operands.scalars(2, lane == Lane::Bits8)),
        Vector::Select(lane) => unit.select(lane, a, b, operands.scalars(2, lane == Lane::Bits8)),
        Vector::Broadcast(lane) => unit.broadcast(lane, element(operands, 0, lane)),
        Vector::BroadcastShuffle(lane) => {
            unit.broadcast_shuffle(lane, element(operands, 0, lane), operands.scalar(1))
        }
        Vector::Extract(lane) => {
            let value = unit.extract(lane, operands.flag(2), a, operands.scalar(1));
            return operands.set_scalars(0, lane == Lane::Bits64, value);
        }
        Vector::ExtractBroadcast(lane) => {
            unit.extract_broadcast(lane, a, operands.scalar_or_immediate(1))
        }
        Vector::Insert(lane) => {
            unit.insert(lane, a, operands.scalar(1), element(operands, 2, lane))
        }
        Vector::Push(lane, Half::Low) => unit.push_low(lane, a, element(operands, 1, lane)),
        Vector::Push(lane, Half::High) => unit.push_high(lane, a, element(operands, 1, lane)),
        Vector::Shift => unit.shift(a, b, operands.scalar(2)),
        Vector::ShiftAlign => unit.shift_align(a, operands.scalar(3), b, operands.scalar(2)),
        Vector::Shuffle => unit.shuffle(a, b, operands.scalar(2)),
        Vector::Ups(lane, Span::WAndBm) => return ups::<1, 2>(unit, lane, operands),
        Vector::Ups(lane, Span::WAndCm) => return ups::<1, 4>(unit, lane, operands),
        Vector::Ups(lane, Span::XAndCm) => return ups::<2, 4>(unit, lane, operands),
        Vector::Srs(lane, Span::WAndBm) => return srs::<2, 1>(unit, lane, operands),
        Vector::Srs(lane, Span::WAndCm) => return srs::<4, 1>(unit, lane, operands),
        Vector::Srs(lane, Span::XAndCm) => return srs::<4, 2>(unit, lane, operands),
        Vector::Pack(lane) => {
            let saturation = Saturation::from_bits(operands.scalar(2));
            let packed = unit.pack(lane, operands.flag(1), saturation, a);
            return operands.set_vector(0, [packed]);
        }
        Vector::Unpack(lane) => unit.unpack(lane, operands.flag(1), narrow),
        Vector::ToFp32 => unit.to_fp32(narrow),
        Vector::ToBf16 => {
            let rounding = Rounding::from_bits(operands.scalar(1));
            let (value, flags) =
                unit.to_bf16(rounding, a, FloatFlags::from_bits(operands.scalar(2)));
            return mac::set_float(operands, ([value], flags));
        }
        Vector::Floor => {
            let enabled = FloatFlags::from_bits(operands.scalar(2));
            let results = unit.floor(narrow, operands.scalar(1), enabled);
            return mac::set_float(operands, results);
        }
        Vector::Clear { float: true } => [W::ZERO; 2],
        Vector::Clear { float: false } => return operands.set_vector(0, [W::ZERO; 4]),
        Vector::Accumulate(op) => return mac::accumulate(unit, op, operands),
        Vector::FloatAccumulate(op) => return mac::accumulate_float(unit, op, operands),
        Vector::SparseMac { op, wide } => return mac::sparse(unit, op, wide, operands),
        Vector::SparseFloatMac { op, wide } => return mac::sparse_float(unit, op, wide, operands),
    };
    operands.set_vector(0, result);
}

#[inline(always)]
fn element(operands: &Operands, input: usize, lane: Lane) -> u64 {
    operands.scalars(input, lane == Lane::Bits64)
}

#[inline(always)]
fn set_lanes(operands: &mut Operands, lane: Lane, keep: Keep, (lanes, mask): (X, u64)) {
    if keep != Keep::Mask {
        operands.set_vector(0, lanes);
    }
    if keep != Keep::Lanes {
        operands.set_scalars(usize::from(keep == Keep::Both), lane == Lane::Bits8, mask);
    }
}

#[inline(always)]
fn scaling(narrow: Lane, operands: &Operands) -> Scaling {
    let saturation = Saturation::from_bits(operands.scalar(3));
    Scaling { narrow, shift: operands.scalar(1), signed: operands.flag(2), saturation }
}

#[inline(always)]
fn ups<const N: usize, const M: usize>(unit: impl Datapath, lane: Lane, operands: &mut Operands) {
    let (result, overflow) = unit.ups::<N, M>(scaling(lane, operands), operands.vector(0));
    operands.set_vector(0, result);
    operands.raise(1, overflow.into());
}

#[inline(always)]
fn srs<const M: usize, const N: usize>(unit: impl Datapath, lane: Lane, operands: &mut Operands) {
    let rounding = Rounding::from_bits(operands.scalar(4));
    let (result, overflow) =
        unit.srs::<M, N>(scaling(lane, operands), rounding, operands.vector(0));
    operands.set_vector(0, result);
    operands.raise(1, overflow.into());
}
