//! Arithmetic on 16 lanes of `f32`, from a multiplier that takes only bfloat16.
//!
//! Each factor is split into two bfloat16s, so products and functions are good to about 2⁻¹⁴.

use std::f32::consts::LOG2_E;

use bennu_toolchain::kernel::{Accumulator, Product, Shape, Vector, bf16};

pub(crate) type Real = Accumulator<f32>;

/// Of a [`Real`].
pub(crate) const LANES: usize = 16;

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

/// The nearest `f32` to each integer.
pub(crate) fn from_ints(x: Vector<i32>) -> Real {
    /// The floats whose last bits stand for ones and for 2¹⁶s. The second is halfway up, for the sign.
    const BASES: [f32; 2] = [(1 << 23) as f32, ((1u64 << 39) + (1 << 31)) as f32];
    let high = x.cast::<i16>().window(Vector::zero(), 1).cast();
    let [low, high] = [(x, BASES[0]), (high, BASES[1])].map(|(half, base)| {
        from_bits((half & Vector::splat(0xFFFF)) ^ splat_bits(base)) - Real::splat(base)
    });
    high + low
}

/// The nearest integers, with halves going to the even one; held to ±2²⁰.
pub(crate) fn rounded(x: Real) -> Vector<i32> {
    bits(clamped(x, (1 << 20) as f32) + Real::splat(WHOLE)) - splat_bits(WHOLE)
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

/// A product that is good to about 2⁻²², from three bfloat16s of each factor.
pub(crate) fn fine_product(x: Real, y: Real) -> Real {
    let [[a, b, c], [d, e, f]] = [x, y].map(|whole| {
        let [high, middle] = split(whole).halves();
        [high, middle, (whole - high.to_f32() - middle.to_f32()).to_bf16()]
    });
    let pairs = |left, right| Vector::join(left).times(Vector::join(right), Shape::Pairs);
    pairs([a, c], [f, d]).sum() + pairs([a, b], [e, e]) + pairs([a, b], [d, d])
}

pub(crate) fn abs(x: Real) -> Real {
    from_bits(bits(x) & Vector::splat(!SIGN))
}

/// `x / y`, where `y` is not zero.
pub(crate) fn quotient(x: Real, y: Real) -> Real {
    product(x, from_bits(bits(reciprocal(abs(y))) | (bits(y) & Vector::splat(SIGN))))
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

/// eˣ, with `x` held to ±87, where the result is still a normal number.
pub(crate) fn exp(x: Real) -> Real {
    exp2(product(clamped(x, 87.0), Real::splat(LOG2_E)))
}

/// 2ˣ, for `x` within ±126.
fn exp2(x: Real) -> Real {
    /// The Taylor series, from the fourth power down.
    const TERMS: [f32; 5] = [0.009_618_129, 0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0];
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

/// 1 / √x in the same way, for a positive `x`.
pub(crate) fn reciprocal_root(x: Real) -> Real {
    const GUESS: i32 = 0x5F37_59DF;
    let guess = from_bits(Vector::splat(GUESS) - bits(x).widen::<i64>(0).narrow::<i32>(1));
    (0..2).fold(guess, |y, _| {
        let error = Real::splat(1.0) - product(product(x, y), y);
        y + product(y, scaled(error, Vector::splat_f32(0.5).halves()[0]).sum())
    })
}

/// √|x|.
pub(crate) fn root(x: Real) -> Real {
    product(abs(x), reciprocal_root(abs(x)))
}

/// The logistic function of `x * slope`.
pub(crate) fn sigmoid(x: Real, slope: f32) -> Real {
    reciprocal(
        Real::splat(1.0) + exp2(product(clamped(x, 69.0 / slope), Real::splat(-slope * LOG2_E))),
    )
}

pub(crate) fn tanh(x: Real) -> Real {
    let half = sigmoid(x, 2.0) - Real::splat(0.5);
    half + half
}

/// As [`tanh`], but with an error that shrinks with `x`: near zero it is the Taylor series.
pub(crate) fn fine_tanh(x: Real) -> Real {
    let series = odd_series(x, [1.0, -1.0 / 3.0, 2.0 / 15.0]);
    from_bits(bits(abs(x)).lt(splat_bits(0.25)).select(bits(series), bits(tanh(x))))
}

/// The error function, as the tanh of a polynomial that was fitted to within 0.0001 of its value.
pub(crate) fn erf(x: Real) -> Real {
    fine_tanh(odd_series(clamped(x, 3.5), [1.128_314, 0.103_641, -0.001_615]))
}

/// `a x + b x³ + c x⁵`.
fn odd_series(x: Real, terms: [f32; 3]) -> Real {
    let ([a, b, c], square) = (terms.map(Real::splat), product(x, x));
    product(x, a + product(square, b + product(square, c)))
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
