//! From sums to the elements of a result: scale, bias, activation and conversion.

use bennu_toolchain::kernel::{Accumulator, Rounding, Saturation, Scale, Sum, Vector, bf16};

use super::real::{self, Real};
use crate::DataType;
use crate::settings::Given;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Relu,
    Gelu,
}

impl Activation {
    /// The one that the setting `activation` names.
    pub fn chosen(given: &Given) -> Self {
        match given.choice("activation") {
            Some("relu") => Self::Relu,
            Some("gelu") => Self::Gelu,
            _ => Self::None,
        }
    }

    pub fn of(self, x: Real) -> Real {
        match self {
            Self::None => x,
            Self::Relu => real::relu(x),
            Self::Gelu => real::gelu(x),
        }
    }
}

/// What becomes of a product's sums.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finish {
    /// Of floats, before the bias.
    pub alpha: f32,
    /// Of integers, after the bias.
    pub shift: i32,
    pub activation: Activation,
    pub output: DataType,
}

impl Finish {
    /// The sums as they are.
    pub fn plain(output: DataType) -> Self {
        Self { alpha: 1.0, shift: 0, activation: Activation::None, output }
    }

    /// Whether it is too long to be part of the loop that multiplies.
    pub fn is_long(&self) -> bool {
        self.alpha != 1.0 || self.activation == Activation::Gelu
    }

    fn integers<A: Sum>(&self, sums: Accumulator<A>) -> Vector<u8> {
        let scale = Scale::new(self.shift, Rounding::HalfUp, Saturation::Clamp);
        match self.output {
            DataType::Int8 => self.rectified(sums.narrow::<i8>(scale)),
            DataType::Int16 => self.rectified(sums.narrow::<i16>(scale)),
            _ => self.rectified(sums.narrow::<i32>(scale)),
        }
    }

    fn rectified<T: bennu_toolchain::kernel::Integer>(&self, x: Vector<T>) -> Vector<u8> {
        let zero = Vector::zero();
        let zero = if x.lanes() < zero.lanes() { zero.halves()[0] } else { zero };
        if self.activation == Activation::Relu { x.max(zero).cast() } else { x.cast() }
    }
}

/// The sums of one of the multiplier's modes, with the types of its factors.
pub(crate) trait Sums: Sum {
    type Factor: bennu_toolchain::kernel::Lane;
    const FACTOR: DataType;

    /// The bias of each of `strips` strips, as a block, from 32-bit values at the start of `from`.
    fn bias(from: impl Fn(usize) -> Vector<u8>, strips: usize) -> Vec<Accumulator<Self>>;

    /// One block of the result.
    fn finish(sums: Accumulator<Self>, bias: Option<Accumulator<Self>>, how: &Finish) -> Block;
}

/// A block of a result, as it is stored.
pub(crate) enum Block {
    Narrow(Vector<u8>),
    Whole(Accumulator<i32>),
    Float(Real),
}

/// Each run of four 32-bit values, four times over.
fn fourfold(from: impl Fn(usize) -> Vector<u8>, strips: usize) -> Vec<Vector<i32>> {
    let pairs = (0..strips.div_ceil(2)).map(|pair| {
        let twice = Vector::join([from(pair); 2]).cast();
        Vector::deinterleave([twice, twice], 4)
    });
    pairs.flatten().collect()
}

impl Sums for i32 {
    type Factor = i8;
    const FACTOR: DataType = DataType::Int8;

    fn bias(from: impl Fn(usize) -> Vector<u8>, strips: usize) -> Vec<Accumulator<Self>> {
        let half = |strip| Accumulator::from_bits(Vector::join([from(strip); 2]).cast());
        (0..strips).map(|strip| Accumulator::join([half(strip); 2])).collect()
    }

    fn finish(sums: Accumulator<Self>, bias: Option<Accumulator<Self>>, how: &Finish) -> Block {
        let sums = bias.map_or(sums, |bias| sums + bias);
        match (how.output, how.activation) {
            (DataType::Int32, Activation::None) => Block::Whole(sums),
            (DataType::Int32, _) => Block::Whole(Accumulator::join(
                sums.halves().map(|it| Accumulator::from_bits(it.to_bits().max(Vector::zero()))),
            )),
            _ => Block::Narrow(how.integers(sums)),
        }
    }
}

impl Sums for i64 {
    type Factor = i16;
    const FACTOR: DataType = DataType::Int16;

    fn bias(from: impl Fn(usize) -> Vector<u8>, strips: usize) -> Vec<Accumulator<Self>> {
        fourfold(from, strips).into_iter().map(|it| it.widen(0)).collect()
    }

    fn finish(sums: Accumulator<Self>, bias: Option<Accumulator<Self>>, how: &Finish) -> Block {
        Block::Narrow(how.integers(bias.map_or(sums, |bias| sums + bias)))
    }
}

impl Sums for f32 {
    type Factor = bf16;
    const FACTOR: DataType = DataType::Bf16;

    fn bias(from: impl Fn(usize) -> Vector<u8>, strips: usize) -> Vec<Real> {
        fourfold(from, strips).into_iter().map(real::from_bits).collect()
    }

    fn finish(sums: Real, bias: Option<Real>, how: &Finish) -> Block {
        let sums =
            if how.alpha == 1.0 { sums } else { real::product(sums, Real::splat(how.alpha)) };
        let result = how.activation.of(bias.map_or(sums, |bias| sums + bias));
        match how.output {
            DataType::Bf16 => Block::Narrow(result.to_bf16().cast()),
            _ => Block::Float(result),
        }
    }
}
