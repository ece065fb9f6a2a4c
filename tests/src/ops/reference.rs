//! The operators in `f64`, as their definitions read.

use anyhow::{Result, ensure};
use bennu_ops::DataType;

use super::Array;

/// An exact value, and the size that its error is measured against.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// Before rounding to the output's type.
    pub value: f64,
    /// Such as the sum of the magnitudes of its terms.
    pub size: f64,
}

/// Integers must be equal. A float may be off by its type's rounding, and by `bound` of its size.
pub fn compare(result: &Array, expected: &[Expected], bound: f64) -> Result<()> {
    ensure!(
        result.values.len() == expected.len(),
        "{} has not {} values",
        result.tensor,
        expected.len()
    );
    let (rounding, bound) = match result.tensor.data_type {
        DataType::Bf16 => (1.0 / 256.0, bound),
        DataType::Float32 => (0.0, bound),
        _ => (0.0, 0.0),
    };
    for (at, (&got, &Expected { value, size })) in result.values.iter().zip(expected).enumerate() {
        let allowed = rounding * value.abs() + bound * size;
        ensure!(
            (got - value).abs() <= allowed,
            "element {at} of {} is {got}, not {value} ± {allowed}",
            result.tensor
        );
    }
    Ok(())
}

/// Every index of `shape`, in row-major order.
pub fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut at: usize| {
        let mut index = [0; N];
        for axis in (0..N).rev() {
            (index[axis], at) = (at % shape[axis], at / shape[axis]);
        }
        index
    })
}

/// The sum of `terms`.
pub fn sum(terms: impl Iterator<Item = f64>) -> Expected {
    terms.fold(Expected { value: 0.0, size: 0.0 }, |sum, term| Expected {
        value: sum.value + term,
        size: sum.size + term.abs(),
    })
}

/// An activation, and then for integers the shift and the saturation to `output`.
pub fn finish(sum: Expected, activation: &str, shift: u32, output: DataType) -> Expected {
    let x = sum.value;
    let value = match activation {
        "relu" => x.max(0.0),
        "gelu" => {
            x / 2.0
                * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
        _ => x,
    };
    if matches!(output, DataType::Bf16 | DataType::Float32) {
        return Expected { value, ..sum };
    }
    let limit = 2f64.powi(8 * output.bytes() as i32 - 1);
    Expected {
        value: (value / 2f64.powi(shift as i32) + 0.5).floor().clamp(-limit, limit - 1.0),
        ..sum
    }
}

/// How a window slides down or across.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Slide {
    pub length: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Slide {
    /// The length of the result.
    pub fn outputs(self) -> usize {
        let room = self.length + self.padding[0] + self.padding[1];
        (room - (self.taps - 1) * self.dilation - 1) / self.stride + 1
    }

    /// The input that a tap of an output sees, unless it is padding.
    pub fn input(self, output: usize, tap: usize) -> Option<usize> {
        let at = (output * self.stride + tap * self.dilation).checked_sub(self.padding[0]);
        at.filter(|&it| it < self.length)
    }
}

/// One output of a convolution with its channels last.
pub fn convolved(
    x: &Array,
    w: &Array,
    [down, across]: [Slide; 2],
    [n, y, at, k]: [usize; 4],
) -> Expected {
    let (channels, filters) = (w.shape()[3], w.shape()[0]);
    let first = k / (filters / (x.shape()[3] / channels)) * channels;
    sum(indices([down.taps, across.taps, channels]).filter_map(|[r, s, c]| {
        Some(x.at(&[n, down.input(y, r)?, across.input(at, s)?, first + c]) * w.at(&[k, r, s, c]))
    }))
}

/// The outputs of one query, from its scores. The size of each is the weighted mean of its values'
/// magnitudes, and a sixteenth of the largest.
pub fn attended(
    scores: &[f64],
    depth: usize,
    value: impl Fn(usize, usize) -> f64,
) -> Vec<Expected> {
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    let weights: Vec<_> = scores.iter().map(|it| (it - top).exp()).collect();
    let total: f64 = weights.iter().sum();
    let output = |at| {
        let mean = sum(weights.iter().enumerate().map(|(key, it)| it / total * value(key, at)));
        let largest = (0..scores.len()).map(|key| value(key, at).abs()).fold(0.0, f64::max);
        Expected { size: mean.size + largest / 16.0, ..mean }
    };
    (0..depth).map(output).collect()
}
