//! The integer multiplier and adder.

use super::sparse::factors;
use super::{Addends, FloatShape, Geometry, MacControl, MacShape, Sparse};
use crate::value::{Acc, W, Width, X, Y, from_lanes, lane};

/// The multiplier's inputs.
#[derive(Clone, Copy)]
struct Operands<'a> {
    a: &'a [W],
    b: &'a X,
    mask: Option<u128>,
}

pub(crate) fn dense(
    shape: MacShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, Acc>,
) -> Acc {
    let operands = Operands { a, b, mask: None };
    let products = match shape.geometry() {
        Some(geometry) => multiply(&geometry, control, operands),
        None => multiply_low_bytes(FloatShape::of_key(control.key()), control, operands),
    };
    add(control.accumulator_width(), control, &products, addends)
}

pub(crate) fn sparse(control: MacControl, a: &Y, b: Sparse<'_>, addends: Addends<'_, Acc>) -> Acc {
    let key = control.key();
    let operands = Operands { a, b: b.stored, mask: Some(b.mask) };
    let products = if let Some(geometry) = MacShape::of_sparse_key(key).and_then(MacShape::geometry)
    {
        multiply(&geometry, control, operands)
    } else if let Some(shape) = FloatShape::of_sparse_key(key) {
        multiply_low_bytes(shape, control, operands)
    } else {
        return dense(MacShape::of_key(key), control, &[a[0], a[1]], b.stored, addends);
    };
    add(control.accumulator_width(), control, &products, addends)
}

#[inline(always)]
fn negated_if(negate: bool, value: i64) -> i64 {
    if negate { value.wrapping_neg() } else { value }
}

fn multiply(geometry: &Geometry, control: MacControl, operands: Operands<'_>) -> Acc {
    from_lanes(control.accumulator_width(), |index| {
        let mut sum = 0;
        for term in 0..geometry.terms {
            let Some((i, j)) = factors(geometry, operands.mask, index, term) else { continue };
            let a = lane(operands.a, geometry.a, control.a_signed(), i);
            let b = lane(operands.b, geometry.b, control.b_signed(), j);
            let slot = geometry.slot(index, term);
            sum += if geometry.a == Width::Bits32 {
                negated_if(control.negates_slot(slot), (a & 0xffff) * b)
                    + negated_if(control.negates_slot(slot + 2), (a & !0xffff) * b)
            } else {
                negated_if(control.negates_slot(slot), a * b)
            };
        }
        sum
    })
}

/// A float key on an integer instruction routes the low byte of each element to the multiplier, as
/// if it were a significand, and keeps 14 bits of each product.
fn multiply_low_bytes(shape: FloatShape, control: MacControl, operands: Operands<'_>) -> Acc {
    let geometry = shape.geometry();
    let [low, high] = from_lanes(Width::Bits32, |index| {
        let product = |term| {
            let (i, j) = factors(&geometry, operands.mask, index, term)?;
            let product = lane(operands.a, Width::Bits8, false, 2 * i)
                * lane(operands.b, Width::Bits8, false, 2 * j);
            Some(negated_if(control.negates_slot(geometry.slot(index, term)), product) << 50 >> 50)
        };
        (0..geometry.terms).filter_map(product).sum()
    });
    [low, high, W::ZERO, W::ZERO]
}

/// Adds the accumulators to `products`, which already have their signs.
#[inline(always)]
pub(crate) fn add(
    width: Width,
    control: MacControl,
    products: &Acc,
    addends: Addends<'_, Acc>,
) -> Acc {
    from_lanes(width, |i| {
        let first = if control.zeroes_first() { 0 } else { lane(addends.first, width, true, i) };
        let second = addends.second.map_or(0, |second| lane(second, width, true, i));
        lane(products, width, true, i)
            .wrapping_add(negated_if(control.negates_first(), first << control.first_shift()))
            .wrapping_add(negated_if(control.negates_second(), second))
    })
}
