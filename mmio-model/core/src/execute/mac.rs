//! The multiplier and the accumulator adder.

use bennu_vector::{Addends, Datapath, FloatFlags, FloatShape, MacOp, MacShape, Sparse, W, X, Y};

use super::Operands;

/// The configuration word of a multiplication.
#[inline(always)]
pub(crate) fn configuration(operands: &Operands) -> u32 {
    operands.scalar(4)
}

/// Whether a `vmac` plainly adds the products of signed factors.
#[inline(always)]
pub(crate) fn is_usual_integer(operands: &Operands) -> bool {
    let control = MacOp::Mac.control(configuration(operands));
    control.is_ordinary() & control.is_signed()
}

/// Whether a `vmac.f` plainly adds its products and raises no flags.
#[inline(always)]
pub(crate) fn is_usual_float(operands: &Operands) -> bool {
    let control = MacOp::Mac.control(configuration(operands));
    control.is_ordinary() && FloatFlags::from_bits(operands.scalar(5)) == FloatFlags::NONE
}

/// A dense integer multiplication, whose configuration word has `shape`.
#[inline(always)]
pub(crate) fn integer(unit: impl Datapath, op: MacOp, shape: MacShape, operands: &mut Operands) {
    let control = op.control(configuration(operands));
    let (a, b) = (operands.vector(2), operands.vector(3));
    let result = unit.mac(shape, control, a, b, addends(op, operands));
    operands.set_vector(0, result);
}

/// A dense bf16 multiplication, whose configuration word has `shape`.
#[inline(always)]
pub(crate) fn float(unit: impl Datapath, op: MacOp, shape: FloatShape, operands: &mut Operands) {
    let control = op.control(configuration(operands));
    let (a, b) = (operands.vector(2), operands.vector(3));
    let enabled = FloatFlags::from_bits(operands.scalar(5));
    let result = unit.float_mac(shape, control, a, b, addends(op, operands), enabled);
    set_float(operands, result);
}

#[inline(always)]
pub(crate) fn sparse(unit: impl Datapath, operands: &mut Operands, op: MacOp, wide: bool) {
    let control = op.control(configuration(operands));
    let (a, b) = sparse_factors(wide, operands);
    let result = unit.sparse_mac(control, &a, b, addends(op, operands));
    operands.set_vector(0, result);
}

#[inline(always)]
pub(crate) fn sparse_float(unit: impl Datapath, operands: &mut Operands, op: MacOp, wide: bool) {
    let control = op.control(configuration(operands));
    let (a, b) = sparse_factors(wide, operands);
    let enabled = FloatFlags::from_bits(operands.scalar(6));
    let result = unit.sparse_float_mac(control, &a, b, addends(op, operands), enabled);
    set_float(operands, result);
}

#[inline(always)]
pub(crate) fn accumulate(unit: impl Datapath, operands: &mut Operands, op: MacOp) {
    let result = unit.accumulate(op.control(operands.scalar(2)), addends(op, operands));
    operands.set_vector(0, result);
}

#[inline(always)]
pub(crate) fn accumulate_float(unit: impl Datapath, operands: &mut Operands, op: MacOp) {
    let control = op.control(operands.scalar(2));
    let enabled = FloatFlags::from_bits(operands.scalar(3));
    let result = unit.float_accumulate(control, addends(op, operands), enabled);
    set_float(operands, result);
}

/// Writes a float result and raises its flags, which are nearly always masked off.
#[inline(always)]
pub(super) fn set_float<const N: usize>(
    operands: &mut Operands,
    (value, flags): ([W; N], FloatFlags),
) {
    operands.set_vector(0, value);
    if flags != FloatFlags::NONE {
        operands.raise(1, flags.bits());
    }
}

#[inline(always)]
fn addends<'a, const N: usize>(op: MacOp, operands: &'a Operands) -> Addends<'a, [W; N]> {
    Addends {
        first: operands.vector(0),
        second: op.has_second_addend().then(|| operands.vector(1)),
    }
}

#[inline(always)]
fn sparse_factors<'a>(wide: bool, operands: &'a Operands) -> (Y, Sparse<'a>) {
    let [low, high]: X = *operands.vector(2);
    let a = if wide { *operands.vector(2) } else { [low, high, W::ZERO, W::ZERO] };
    let mask = u128::from_le_bytes(operands.file.part(operands.slots.inputs[5]));
    (a, Sparse { stored: operands.vector(3), mask })
}
