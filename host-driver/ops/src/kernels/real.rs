//! Arithmetic on 16 lanes of `f32`, from a multiplier that takes only bfloat16.
//!
//! Each factor is split into two bfloat16s, so products and functions are good to about 2⁻¹⁴.

use std::f32::consts::LOG2_E;

use bennu_toolchain::kernel::{Accumulator, Int, Product, Shape, Vector, bf16};

pub(crate) type Real = Accumulator<f32>;

/// A sum with this is rounded to a whole number.
const WHOLE: f32 = (3 << 22) as f32;
/// After a sum with this, the low half of `x` is the bfloat16 whose exponent is `x`'s whole part
/// and whose fraction is the rest: the straight line between the powers of two around 2ˣ.
pub(crate) const AS_EXPONENT: f32 = ((3 << 15) + 127) as f32;
const SIGN: i32 = i32::MIN;

pub(crate) fn bits(real: Real) -> Vector<i32> {
    real.to_bits().cast()
}

pub(crate) fn from_bits(bits: Vector<i32>) -> Real {
    Real::from_bits(bits.cast())
}

/// The bits of `value` in every lane.
pub(crate) fn splat_bits(value: f32) -> Vector<i32> {
    Vector::splat(value.to_bits().cast_signed())
}

/// A number below 2²³ in every lane.
pub(crate) fn from_count(count: Int) -> Real {
    const ONES: f32 = (1 << 23) as f32;
    from_bits(Vector::splat(count | ONES.to_bits().cast_signed())) - Real::splat(ONES)
}

/// The nearest bfloat16s in the low half, and what they leave out in the high half.
pub(crate) fn split(x: Real) -> Vector<bf16> {
    let high = x.to_bf16();
    Vector::join([high, (x - high.to_f32()).to_bf16()])
}

/// `x` times half a vector.
pub(crate) fn scaled(x: Real, by: Vector<bf16>) -> Product {
    split(x).times(Vector::join([by, by]), Shape::Pairs)
}

pub(crate) fn product(x: Real, y: Real) -> Real {
    let (x, [high, low]) = (split(x), split(y).halves());
    let by = |half| x.times(Vector::join([half, half]), Shape::Pairs);
    by(low).sum() + by(high)
}

/// The low half of each lane of two vectors.
pub(crate) fn low_halves(pair: [Real; 2]) -> Vector<i16> {
    Vector::deinterleave(pair.map(|it| it.to_bits().cast()), 1)[0]
}

/// `x`, with its magnitude cut down to `most`.
fn clamped(x: Real, most: f32) -> Real {
    let sign = bits(x) & Vector::splat(SIGN);
    from_bits((bits(x) - sign).min(splat_bits(most)) | sign)
}

/// 2ˣ, with `x` held to ±100.
fn exp2(x: Real) -> Real {
    /// The Taylor series, from the fourth power down.
    const TERMS: [f32; 5] = [0.009_618_129, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    let x = clamped(x, 100.0);
    let whole = (x + Real::splat(WHOLE)) - Real::splat(WHOLE);
    let rest = x - whole;
    let series = TERMS.map(Real::splat).into_iter().reduce(|sum, term| product(sum, rest) + term);
    let power = whole + Real::splat(AS_EXPONENT);
    scaled(series.expect("there are terms"), low_halves([power, power]).cast().halves()[0]).sum()
}

/// 1 / x for a positive `x`, by Newton's method from a guess made of its bits.
pub(crate) fn reciprocal(x: Real) -> Real {
    const GUESS: i32 = 0x7EF3_11C7;
    let guess = from_bits(Vector::splat(GUESS) - bits(x));
    (0..2).fold(guess, |y, _| y + product(y, Real::splat(1.0) - product(x, y)))
}

/// 1 / √x in the same way, for a positive `x` that is the same in all lanes.
pub(crate) fn reciprocal_root(x: Real) -> Real {
    const GUESS: i32 = 0x5F37_59DF;
    let guess = from_bits(Vector::splat(Int::from(GUESS) - (bits(x).extract(0) >> 1)));
    (0..2).fold(guess, |y, _| {
        let error = Real::splat(1.0) - product(product(x, y), y);
        y + product(y, scaled(error, Vector::splat_f32(0.5).halves()[0]).sum())
    })
}

/// The logistic function of `x * slope`.
pub(crate) fn sigmoid(x: Real, slope: f32) -> Real {
    reciprocal(Real::splat(1.0) + exp2(product(x, Real::splat(-slope * LOG2_E))))
}

pub(crate) fn tanh(x: Real) -> Real {
    let half = sigmoid(x, 2.0) - Real::splat(0.5);
    half + half
}

/// GELU in the tanh form of Hendrycks and Gimpel, which is within 0.0005 of the exact one.
pub(crate) fn gelu(x: Real) -> Real {
    const CUBIC: f32 = 0.044_715;
    /// 2 √(2 / π)
    const SLOPE: f32 = 1.595_769;
    let near = clamped(x, 16.0);
    let inner = near + product(product(near, near), product(near, Real::splat(CUBIC)));
    product(x, sigmoid(inner, SLOPE))
}

pub(crate) fn relu(x: Real) -> Real {
    from_bits(bits(x).max(Vector::zero()))
}

/// The sum of all lanes, in every lane.
pub(crate) fn total(x: Real) -> Real {
    [8, 4, 2, 1].into_iter().fold(x, |x, lanes| x + from_bits(bits(x).window(bits(x), lanes)))
}
