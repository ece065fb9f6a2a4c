//! The bf16 multiplier and fp32 adder, for values of moderate size.

use super::integer_mac::Pair;
use super::plan::Plan;
use super::{Simd, rarely};
use crate::float::{FloatFlags, INFINITY, SIGN};
use crate::mac::{Addends, FloatShape, MacControl, float};
use crate::value::Width::{self, Bits16, Bits32};
use crate::value::X;

/// Factors that are zero or have exponents in this range, with addends in the next, meet no
/// underflow or overflow in the host's arithmetic or in the device's.
const FACTOR_EXPONENTS: (i32, i32) = (-51, 61);
const ADDEND_EXPONENTS: (i32, i32) = (-102, 121);

/// With integer factors and addends below these powers of two, every partial sum is below 2^24.
const SMALL_FACTOR_BITS: i32 = 9;
const SMALL_ADDEND_BITS: i32 = 22;

#[inline(always)]
pub(super) fn dense<S: Simd>(
    s: S,
    shape: FloatShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (S::V, FloatFlags) {
    let plan = match shape {
        FloatShape::Matrix4x8x4 => const { &Plan::float(FloatShape::Matrix4x8x4, false) },
        FloatShape::Elements => const { &Plan::float(FloatShape::Elements, false) },
        FloatShape::Reserved => const { &Plan::float(FloatShape::Reserved, false) },
    };
    let [a_lanes, b_lanes] =
        if shape == FloatShape::Reserved { [s.zero(); 2] } else { [s.load(a), s.load(b)] };
    if enabled == FloatFlags::NONE
        && let Some(result) =
            multiply_add(s, plan, control, [a_lanes, s.zero()], [b_lanes, s.zero()], addends)
    {
        return (result, FloatFlags::NONE);
    }
    let (result, flags) = rarely(move || float::dense(shape, control, a, b, addends, enabled));
    (s.load(&result), flags)
}

/// The result, unless a value or the word needs the plain definition.
#[inline(always)]
pub(super) fn multiply_add<S: Simd>(
    s: S,
    plan: &Plan,
    control: MacControl,
    mut a: Pair<S>,
    b: Pair<S>,
    addends: Addends<'_, X>,
) -> Option<S::V> {
    if control.negated_slots() != 0 {
        return None;
    }
    if control.negates_product() {
        a = [negate(s, Bits16, true, a[0]), negate(s, Bits16, true, a[1])];
    }
    let mut first = if control.zeroes_first() { s.zero() } else { s.load(addends.first) };
    if control.alters_first() {
        std::hint::cold_path();
        let shifted = s.shift_left(Bits32, first, control.first_shift());
        first = negate(s, Bits32, control.negates_first(), shifted);
    }
    let second = match addends.second {
        Some(second) => negate(s, Bits32, control.negates_second(), s.load(second)),
        None => s.zero(),
    };
    let (factors, addends) = ([a[0], a[1], b[0], b[1]], [first, second]);

    // The test only pays where it saves aligning many terms.
    if plan.steps_per_vector > 2 && are_small_integers(s, factors, addends) {
        return Some(exact_sum(s, plan, a, b, addends));
    }
    let moderate = are_within(s, Bits16, FACTOR_EXPONENTS, factors)
        & are_within(s, Bits32, ADDEND_EXPONENTS, addends);
    if moderate { Some(aligned_sum(s, plan, a, b, addends)) } else { None }
}

/// When no term is rounded, the host's own multiply-add gives the device's result.
#[inline(always)]
fn exact_sum<S: Simd>(s: S, plan: &Plan, a: Pair<S>, b: Pair<S>, addends: Pair<S>) -> S::V {
    // Starting from +0 keeps a sum of negative zeros positive, as the device does.
    let mut sum = s.zero();
    unrolled!(index in 0..plan.steps_per_vector, first [0 1 2 3 4 5 6 7] {
        let step = &plan.steps[index];
        let (a, b) = (s.permute(&step.a, a[0], a[1]), s.permute(&step.b, b[0], b[1]));
        sum = s.float_multiply_add(a, b, sum);
    });
    s.float_add(sum, s.float_add(addends[0], addends[1]))
}

/// Scales every term so that the device's grid is the integers, and sums them as integers.
#[inline(always)]
fn aligned_sum<S: Simd>(s: S, plan: &Plan, a: Pair<S>, b: Pair<S>, addends: Pair<S>) -> S::V {
    let exponent_field = s.splat(Bits32, i64::from(INFINITY));
    let mut products = [s.zero(); 16];
    let mut largest = s.float_max_magnitude(addends[0], addends[1]);
    unrolled!(index in 0..plan.steps_per_vector, first [0 1 2 3 4 5 6 7] {
        let step = &plan.steps[index];
        let (a, b) = (s.permute(&step.a, a[0], a[1]), s.permute(&step.b, b[0], b[1]));
        products[index] = s.float_multiply(a, b);
        // The device aligns on the sum of the exponents, whatever the significands carry into it.
        largest = s.float_max_magnitude(largest, s.float_multiply(s.and(a, exponent_field), b));
    });
    // The floor only matters where every term is zero.
    let floor = s.splat(Bits32, power_of_two(Bits32, ADDEND_EXPONENTS.0));
    let unit = s.max(Bits32, true, s.and(largest, exponent_field), floor);
    let grid = s.sub(Bits32, unit, s.splat(Bits32, 23 << 23));
    let scale = s.sub(Bits32, s.splat(Bits32, 2 * power_of_two(Bits32, 0)), grid);

    let mut total = s.add(Bits32, on_grid(s, addends[0], scale), on_grid(s, addends[1], scale));
    unrolled!(index in 0..plan.steps_per_vector, first [0 1 2 3 4 5 6 7] {
        total = s.add(Bits32, total, on_grid(s, products[index], scale));
    });
    s.float_multiply(s.integer_to_float(total), grid)
}

#[inline(always)]
fn on_grid<S: Simd>(s: S, term: S::V, scale: S::V) -> S::V {
    s.float_to_integer(s.float_multiply(term, scale))
}

#[inline(always)]
fn negate<S: Simd>(s: S, width: Width, negate: bool, v: S::V) -> S::V {
    s.xor(v, s.splat(width, i64::from(negate) << (width.bits() - 1)))
}

/// The bits of `2^exponent` as bf16 or fp32.
#[inline(always)]
const fn power_of_two(width: Width, exponent: i32) -> i64 {
    ((127 + exponent) as i64) << (width.bits() - 9)
}

/// Whether every magnitude is below `2^exponent`.
#[inline(always)]
fn are_below<S: Simd, const N: usize>(
    s: S,
    width: Width,
    exponent: i32,
    values: [S::V; N],
) -> bool {
    // Doubling the bits drops the sign.
    let mut largest = s.zero();
    for value in values {
        largest = s.max(width, false, largest, s.add(width, value, value));
    }
    s.less(width, false, s.splat(width, 2 * power_of_two(width, exponent) - 1), largest) == 0
}

/// Whether every value is zero or has an exponent in `low..high`.
#[inline(always)]
fn are_within<S: Simd, const N: usize>(
    s: S,
    width: Width,
    (low, high): (i32, i32),
    values: [S::V; N],
) -> bool {
    // Taking one off makes zero the largest value.
    let mut least = s.splat(width, -1);
    for value in values {
        least =
            s.min(width, false, least, s.sub(width, s.add(width, value, value), s.splat(width, 1)));
    }
    let tiny = s.less(width, false, least, s.splat(width, 2 * power_of_two(width, low) - 1));
    (tiny == 0) & are_below(s, width, high, values)
}

#[inline(always)]
fn are_small_integers<S: Simd>(s: S, factors: [S::V; 4], addends: Pair<S>) -> bool {
    let mut fractions = s.or(s.float_fraction(addends[0]), s.float_fraction(addends[1]));
    for pair in factors {
        let even = s.float_fraction(s.shift_left(Bits32, pair, 16));
        let odd = s.float_fraction(s.and(pair, s.splat(Bits32, 0xffff_0000)));
        fractions = s.or(fractions, s.or(even, odd));
    }
    s.is_zero(s.and(fractions, s.splat(Bits32, i64::from(!SIGN))))
        && are_below(s, Bits16, SMALL_FACTOR_BITS, factors)
            & are_below(s, Bits32, SMALL_ADDEND_BITS, addends)
}
