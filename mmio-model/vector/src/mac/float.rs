//! The bf16 multiplier and fp32 adder, which are not IEEE 754.
//!
//! Products are exact. Every term of a lane, accumulators included, is rounded to 23 bits below the
//! largest exponent among them; those are summed exactly, and the sum is rounded once more.

use super::sparse::factors;
use super::{Addends, FloatShape, MacControl, Sparse};
use crate::float::{FloatFlags, INFINITY, SIGN, widened};
use crate::scale::Rounding;
use crate::value::{W, Width, X, Y, from_lanes, lane};

const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const BIAS: i32 = 127;
/// Eight products and two accumulators.
const MAX_TERMS: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Class {
    #[default]
    Finite,
    Infinite,
    NotANumber,
}

/// The value `significand * 2^(exponent - 127 - 23)`. The adder takes the fields of infinities and
/// NaNs at face value, which is where the payload of a NaN result comes from.
#[derive(Clone, Copy, Default)]
struct Term {
    significand: i64,
    exponent: i32,
    class: Class,
}

impl Term {
    fn of(bits: u32, negate: bool) -> Term {
        let field = (bits & INFINITY) >> FRACTION_BITS;
        let magnitude = i64::from(bits & FRACTION | u32::from(field != 0) << FRACTION_BITS);
        Term {
            significand: if (bits & SIGN != 0) != negate { -magnitude } else { magnitude },
            exponent: field.max(1) as i32,
            class: match bits & !SIGN {
                ..INFINITY => Class::Finite,
                INFINITY => Class::Infinite,
                _ => Class::NotANumber,
            },
        }
    }

    /// Exact for factors that came from bf16.
    fn times(self, other: Term) -> Term {
        let significand = (self.significand * other.significand) >> FRACTION_BITS;
        let class = match (self.class, other.class) {
            (Class::Finite, Class::Finite) => Class::Finite,
            (Class::NotANumber, _) | (_, Class::NotANumber) => Class::NotANumber,
            _ if significand == 0 => Class::NotANumber,
            _ => Class::Infinite,
        };
        Term { significand, exponent: self.exponent + other.exponent - BIAS, class }
    }
}

fn sum(terms: &[Term]) -> (u32, FloatFlags) {
    let nonzero = || terms.iter().filter(|term| term.significand != 0);
    let largest = nonzero().map(|term| term.exponent).max().unwrap_or(0);
    let (mut total, mut dropped_bits) = (0, false);
    for term in nonzero() {
        let shift = ((largest - term.exponent) as u32).min(32);
        total += Rounding::NEAREST_EVEN.divide(term.significand, shift);
        dropped_bits |= term.significand.trailing_zeros() < shift;
    }
    let numeric = normalise(total, largest);

    let infinite = |negative| {
        terms.iter().any(|term| term.class == Class::Infinite && (term.significand < 0) == negative)
    };
    let not_a_number = terms.iter().any(|term| term.class == Class::NotANumber);
    let (result, inexact) = match (not_a_number, infinite(false), infinite(true)) {
        (true, ..) | (_, true, true) => (numeric | INFINITY | 1, false),
        (_, true, _) => (INFINITY, false),
        (_, _, true) => (SIGN | INFINITY, false),
        _ => (numeric, dropped_bits || total != 0),
    };
    (result, FloatFlags::of(result, inexact))
}

/// The fp32 bits of a sum. One below the least normal number becomes zero, before any rounding.
fn normalise(total: i64, exponent: i32) -> u32 {
    let sign = if total < 0 { SIGN } else { 0 };
    let Some(leading_bit) = total.abs().checked_ilog2() else { return 0 };
    let exponent = i64::from(exponent) + i64::from(leading_bit) - i64::from(FRACTION_BITS);
    if exponent < 1 {
        return sign;
    }
    let significand = Rounding::NEAREST_EVEN.divide(total.abs() << FRACTION_BITS, leading_bit);
    // The leading bit, and a carry out of the rounding, add to the exponent field.
    sign | (((exponent - 1) << FRACTION_BITS) + significand).min(i64::from(INFINITY)) as u32
}

fn multiply_add(
    shape: FloatShape,
    control: MacControl,
    (a, b, mask): (&[W], &X, Option<u128>),
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (X, FloatFlags) {
    let geometry = shape.geometry();
    let mut flags = FloatFlags::NONE;
    let result = from_lanes(Width::Bits32, |index| {
        let addend = |vector: &X| lane(vector, Width::Bits32, false, index) as u32;
        let mut terms = [Term::default(); MAX_TERMS];
        if !control.zeroes_first() {
            let bits = addend(addends.first) << control.first_shift();
            terms[0] = Term::of(bits, control.negates_first());
        }
        if let Some(second) = addends.second {
            terms[1] = Term::of(addend(second), control.negates_second());
        }
        for term in 0..geometry.terms {
            // An element that the mask leaves out is no term at all, so it cannot make a NaN.
            let Some((i, j)) = factors(&geometry, mask, index, term) else { continue };
            let negate = control.negates_slot(geometry.slot(index, term));
            terms[2 + term] = Term::of(widened(a, i), negate).times(Term::of(widened(b, j), false));
        }
        let (bits, raised) = sum(&terms[..2 + geometry.terms]);
        flags |= raised;
        i64::from(bits)
    });
    (result, flags & enabled)
}

pub(crate) fn dense(
    shape: FloatShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (X, FloatFlags) {
    multiply_add(shape, control, (a, b, None), addends, enabled)
}

pub(crate) fn sparse(
    control: MacControl,
    a: &Y,
    b: Sparse<'_>,
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (X, FloatFlags) {
    let (shape, mask) = match FloatShape::of_sparse_key(control.key()) {
        Some(shape) => (shape, Some(b.mask)),
        None => (FloatShape::of_key(control.key()), None),
    };
    multiply_add(shape, control, (a, b.stored, mask), addends, enabled)
}
