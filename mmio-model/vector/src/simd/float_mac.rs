//! The bf16 multiplier and fp32 adder, for values of moderate size.

use std::marker::PhantomData;

use super::float_limits::{
    ADDEND_EXPONENTS, FACTOR_EXPONENTS, SMALL_ADDEND_BITS, SMALL_FACTOR_BITS, power_of_two,
};
use super::plan::{MAX_STEPS, Plan};
use super::{Outlined, Simd, lanes, rarely};
use crate::float::{FloatFlags, INFINITY, SIGN};
use crate::mac::{Addends, FloatShape, MacControl, float};
use crate::value::Width::{self, Bits16, Bits32};
use crate::value::X;

/// A mode of the multiplier as a type, which lets the compiler drop what the mode does not use at
/// once, before it has inlined it.
pub(super) trait Mode {
    const PLAN: &'static Plan;
}

struct Dense<const SHAPE: usize>;

const MATRIX: usize = FloatShape::Matrix4x8x4 as usize;
const ELEMENTS: usize = FloatShape::Elements as usize;
const RESERVED: usize = FloatShape::Reserved as usize;

impl<const SHAPE: usize> Mode for Dense<SHAPE> {
    const PLAN: &'static Plan = &Plan::float(FloatShape::ALL[SHAPE], false);
}

#[inline(always)]
pub(super) fn dense<S: Outlined>(
    s: S,
    shape: FloatShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (S::V, FloatFlags) {
    if enabled == FloatFlags::NONE && control.negated_slots() == 0 {
        let result = match shape {
            FloatShape::Matrix4x8x4 => Some(matrix(s, control, a, b, addends)),
            FloatShape::Elements => {
                sum::<S, Dense<ELEMENTS>, 1>(s, control, [[s.load(a)], [s.load(b)]], addends)
            }
            FloatShape::Reserved => {
                sum::<S, Dense<RESERVED>, 1>(s, control, [[s.zero()]; 2], addends)
            }
        };
        if let Some(result) = result {
            return (result, FloatFlags::NONE);
        }
    }
    let (result, flags) = rarely(move || float::dense(shape, control, a, b, addends, enabled));
    (result.load(s)[0], flags)
}

/// Only the shortest way to a matrix product is inlined.
#[inline(always)]
fn matrix<S: Outlined>(s: S, control: MacControl, a: &X, b: &X, addends: Addends<'_, X>) -> S::V {
    if addends.second.is_none() {
        let terms =
            Terms::<S, Dense<MATRIX>, 1>::new(s, control, [[s.load(a)], [s.load(b)]], addends);
        if terms.are_small_integers() {
            return terms.exact_sum();
        }
    }
    s.any_float_matrix(control, a, b, addends).load(s)[0]
}

/// A matrix product whose word negates no slots.
#[inline(always)]
pub(super) fn any_matrix<S: Simd>(
    s: S,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, X>,
) -> X {
    match sum::<S, Dense<MATRIX>, 1>(s, control, [[s.load(a)], [s.load(b)]], addends) {
        Some(result) => s.store(result),
        None => float::dense(FloatShape::Matrix4x8x4, control, a, b, addends, FloatFlags::NONE).0,
    }
}

/// The result of a word that negates no slots, unless a value needs the plain definition.
#[inline(always)]
pub(super) fn sum<S: Simd, M: Mode, const N: usize>(
    s: S,
    control: MacControl,
    factors: [[S::V; N]; 2],
    addends: Addends<'_, X>,
) -> Option<S::V> {
    let terms = Terms::<S, M, N>::new(s, control, factors, addends);
    if terms.are_moderate() { Some(terms.aligned_sum()) } else { None }
}

/// What one operation adds up, with every sign applied. A and B have `N` vectors each.
struct Terms<S: Simd, M, const N: usize> {
    s: S,
    factors: [[S::V; N]; 2],
    first: S::V,
    second: Option<S::V>,
    mode: PhantomData<M>,
}

impl<S: Simd, M: Mode, const N: usize> Terms<S, M, N> {
    const PRODUCTS: usize = M::PLAN.steps_per_vector;

    #[inline(always)]
    fn new(
        s: S,
        control: MacControl,
        mut factors: [[S::V; N]; 2],
        addends: Addends<'_, X>,
    ) -> Self {
        if control.negates_product() {
            for a in &mut factors[0] {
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
        let mut second = None;
        if let Some(addend) = addends.second {
            second =
                Some(negate(s, Bits32, control.negates_second(), lanes::load_all(s, addend)[0]));
        }
        Terms { s, factors, first, second, mode: PhantomData }
    }

    /// The factors of one product in each lane, as fp32.
    #[inline(always)]
    fn factors(&self, index: usize) -> (S::V, S::V) {
        let (step, [a, b]) = (&M::PLAN.steps[index], &self.factors);
        (self.s.permute(&step.a, a[0], a[N - 1]), self.s.permute(&step.b, b[0], b[N - 1]))
    }

    #[inline(always)]
    fn are_moderate(&self) -> bool {
        let addends = [self.first, self.second.unwrap_or(self.first)];
        are_within(self.s, Bits16, FACTOR_EXPONENTS, self.factors.as_flattened())
            & are_within(self.s, Bits32, ADDEND_EXPONENTS, &addends)
    }

    /// Leaves `second` out of account, as does `exact_sum`.
    #[inline(always)]
    fn are_small_integers(&self) -> bool {
        let s = self.s;
        let mut fractions = s.float_fraction(self.first);
        for &pair in self.factors.as_flattened() {
            let even = s.float_fraction(s.shift_left(Bits32, pair, 16));
            let odd = s.float_fraction(s.and(pair, s.splat(Bits32, 0xffff_0000)));
            fractions = s.or(fractions, s.or(even, odd));
        }
        s.is_zero(s.and(fractions, s.splat(Bits32, i64::from(!SIGN))))
            && are_below(s, Bits16, SMALL_FACTOR_BITS, self.factors.as_flattened())
                & are_below(s, Bits32, SMALL_ADDEND_BITS, &[self.first])
    }

    /// When no term is rounded, the host's own multiply-add gives the device's result.
    #[inline(always)]
    fn exact_sum(&self) -> S::V {
        let s = self.s;
        // Starting from +0 keeps a sum of negative zeros positive, as the device does.
        let mut sum = s.zero();
        unrolled!(index in 0..Self::PRODUCTS, first [0 1 2 3 4 5 6 7] {
            let (a, b) = self.factors(index);
            sum = s.float_multiply_add(a, b, sum);
        });
        s.float_add(sum, self.first)
    }

    /// Scales every term so that the device's grid is the integers, and sums them as integers.
    #[inline(always)]
    fn aligned_sum(&self) -> S::V {
        let s = self.s;
        let exponent_field = s.splat(Bits32, i64::from(INFINITY));
        let mut products = [s.zero(); MAX_STEPS];
        // This floor only matters where every term is zero.
        let mut largest = s.splat(Bits32, power_of_two(Bits32, ADDEND_EXPONENTS.0));
        unrolled!(index in 0..Self::PRODUCTS, first [0 1 2 3 4 5 6 7] {
            let (a, b) = self.factors(index);
            products[index] = s.float_multiply(a, b);
            // The device aligns on the sum of the exponents, without any carry from the
            // significands.
            largest = s.float_max_magnitude(largest, s.float_multiply(s.and(a, exponent_field), b));
        });
        largest = s.float_max_magnitude(largest, self.first);
        if let Some(second) = self.second {
            largest = s.float_max_magnitude(largest, second);
        }
        let grid = s.sub(Bits32, s.and(largest, exponent_field), s.splat(Bits32, 23 << 23));
        let scale = s.sub(Bits32, s.splat(Bits32, 2 * power_of_two(Bits32, 0)), grid);

        let mut total = s.zero();
        unrolled!(index in 0..Self::PRODUCTS, first [0 1 2 3 4 5 6 7] {
            let term = s.float_to_integer(s.float_multiply(products[index], scale));
            total = s.add(Bits32, total, term);
        });
        total = s.add(Bits32, total, s.float_to_integer(s.float_multiply(self.first, scale)));
        if let Some(second) = self.second {
            total = s.add(Bits32, total, s.float_to_integer(s.float_multiply(second, scale)));
        }
        s.float_multiply(s.integer_to_float(total), grid)
    }
}

#[inline(always)]
fn negate<S: Simd>(s: S, width: Width, negate: bool, v: S::V) -> S::V {
    s.xor(v, s.splat(width, i64::from(negate) << (width.bits() - 1)))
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
