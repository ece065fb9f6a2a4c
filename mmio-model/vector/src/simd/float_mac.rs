//! The bf16 multiplier and fp32 adder, for values of moderate size.

use super::plan::{MAX_STEPS, Plan};
use super::{Simd, lanes, rarely};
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
    if enabled == FloatFlags::NONE {
        let result = match shape {
            FloatShape::Reserved => multiply_add(s, plan, control, [], [], addends),
            _ => multiply_add(s, plan, control, [s.load(a)], [s.load(b)], addends),
        };
        if let Some(result) = result {
            return (result, FloatFlags::NONE);
        }
    }
    let (result, flags) = rarely(move || float::dense(shape, control, a, b, addends, enabled));
    (s.load(&result), flags)
}

/// The result, unless a value or the word needs the plain definition. A and B have `N` vectors each.
#[inline(always)]
pub(super) fn multiply_add<S: Simd, const N: usize>(
    s: S,
    plan: &Plan,
    control: MacControl,
    mut a: [S::V; N],
    b: [S::V; N],
    addends: Addends<'_, X>,
) -> Option<S::V> {
    if control.negated_slots() != 0 {
        return None;
    }
    if control.negates_product() {
        for a in &mut a {
            *a = negate(s, Bits16, true, *a);
        }
    }
    let mut first =
        if control.zeroes_first() { s.zero() } else { lanes::load_all(s, addends.first)[0] };
    if control.alters_first() {
        std::hint::cold_path();
        let shifted = s.shift_left(Bits32, first, control.first_shift());
        first = negate(s, Bits32, control.negates_first(), shifted);
    }
    match addends.second {
        None => Terms { s, plan, factors: [a, b], addends: [first] }.sum(),
        Some(second) => {
            let second = negate(s, Bits32, control.negates_second(), lanes::load_all(s, second)[0]);
            Terms { s, plan, factors: [a, b], addends: [first, second] }.sum()
        }
    }
}

/// What one operation adds up, with every sign applied.
struct Terms<'a, S: Simd, const N: usize, const M: usize> {
    s: S,
    plan: &'a Plan,
    factors: [[S::V; N]; 2],
    addends: [S::V; M],
}

impl<S: Simd, const N: usize, const M: usize> Terms<'_, S, N, M> {
    #[inline(always)]
    fn sum(&self) -> Option<S::V> {
        // The test only pays where it saves aligning many terms.
        if self.products() > 2 && self.are_small_integers() {
            return Some(self.exact_sum());
        }
        let moderate = are_within(self.s, Bits16, FACTOR_EXPONENTS, self.factors.as_flattened())
            & are_within(self.s, Bits32, ADDEND_EXPONENTS, &self.addends);
        if moderate { Some(self.aligned_sum()) } else { None }
    }

    #[inline(always)]
    fn products(&self) -> usize {
        if N == 0 { 0 } else { self.plan.steps_per_vector }
    }

    /// The factors of one product in each lane, as fp32.
    #[inline(always)]
    fn factors(&self, index: usize) -> (S::V, S::V) {
        let (step, [a, b]) = (&self.plan.steps[index], &self.factors);
        let last = a.len() - 1;
        (self.s.permute(&step.a, a[0], a[last]), self.s.permute(&step.b, b[0], b[last]))
    }

    #[inline(always)]
    fn are_small_integers(&self) -> bool {
        let s = self.s;
        let mut fractions = s.zero();
        for addend in self.addends {
            fractions = s.or(fractions, s.float_fraction(addend));
        }
        for &pair in self.factors.as_flattened() {
            let even = s.float_fraction(s.shift_left(Bits32, pair, 16));
            let odd = s.float_fraction(s.and(pair, s.splat(Bits32, 0xffff_0000)));
            fractions = s.or(fractions, s.or(even, odd));
        }
        s.is_zero(s.and(fractions, s.splat(Bits32, i64::from(!SIGN))))
            && are_below(s, Bits16, SMALL_FACTOR_BITS, self.factors.as_flattened())
                & are_below(s, Bits32, SMALL_ADDEND_BITS, &self.addends)
    }

    /// When no term is rounded, the host's own multiply-add gives the device's result.
    #[inline(always)]
    fn exact_sum(&self) -> S::V {
        let s = self.s;
        // Starting from +0 keeps a sum of negative zeros positive, as the device does.
        let mut sum = s.zero();
        unrolled!(index in 0..self.products(), first [0 1 2 3 4 5 6 7] {
            let (a, b) = self.factors(index);
            sum = s.float_multiply_add(a, b, sum);
        });
        for addend in self.addends {
            sum = s.float_add(sum, addend);
        }
        sum
    }

    /// Scales every term so that the device's grid is the integers, and sums them as integers.
    #[inline(always)]
    fn aligned_sum(&self) -> S::V {
        let s = self.s;
        let exponent_field = s.splat(Bits32, i64::from(INFINITY));
        let mut products = [s.zero(); MAX_STEPS];
        // This floor only matters where every term is zero.
        let mut largest = s.splat(Bits32, power_of_two(Bits32, ADDEND_EXPONENTS.0));
        unrolled!(index in 0..self.products(), first [0 1 2 3 4 5 6 7] {
            let (a, b) = self.factors(index);
            products[index] = s.float_multiply(a, b);
            // The device aligns on the sum of the exponents, without any carry from the significands.
            largest = s.float_max_magnitude(largest, s.float_multiply(s.and(a, exponent_field), b));
        });
        for addend in self.addends {
            largest = s.float_max_magnitude(largest, addend);
        }
        let grid = s.sub(Bits32, s.and(largest, exponent_field), s.splat(Bits32, 23 << 23));
        let scale = s.sub(Bits32, s.splat(Bits32, 2 * power_of_two(Bits32, 0)), grid);

        let mut total = s.zero();
        unrolled!(index in 0..self.products(), first [0 1 2 3 4 5 6 7] {
            total = s.add(Bits32, total, s.float_to_integer(s.float_multiply(products[index], scale)));
        });
        for addend in self.addends {
            total = s.add(Bits32, total, s.float_to_integer(s.float_multiply(addend, scale)));
        }
        s.float_multiply(s.integer_to_float(total), grid)
    }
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
fn are_below<S: Simd>(s: S, width: Width, exponent: i32, values: &[S::V]) -> bool {
    // Doubling the bits drops the sign.
    let mut largest = s.zero();
    for &value in values {
        largest = s.max(width, false, largest, s.add(width, value, value));
    }
    s.less(width, false, s.splat(width, 2 * power_of_two(width, exponent) - 1), largest) == 0
}

/// Whether every value is zero or has an exponent in `low..high`.
#[inline(always)]
fn are_within<S: Simd>(s: S, width: Width, (low, high): (i32, i32), values: &[S::V]) -> bool {
    // Taking one off makes zero the largest value.
    let mut least = s.splat(width, -1);
    for &value in values {
        least =
            s.min(width, false, least, s.sub(width, s.add(width, value, value), s.splat(width, 1)));
    }
    let tiny = s.less(width, false, least, s.splat(width, 2 * power_of_two(width, low) - 1));
    (tiny == 0) & are_below(s, width, high, values)
}
