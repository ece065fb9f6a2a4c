//! Kernels that treat every byte alike, whatever it means.

use crate::kernel::{Accumulator, Int, Kernel, Shape, Vector};

type Bytes = Vector<u8>;

/// The weight of [`blend`] that keeps a sample as it is.
pub const BLEND_ONE: i32 = 1 << BLEND_BITS;
const BLEND_BITS: i32 = 14;

/// The values of a threshold's `mode`, as OpenCV numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// `high` above the level, and else 0.
    Binary,
    /// 0 above the level, and else `high`.
    BinaryInverted,
    /// The level above the level, and else the sample.
    Truncate,
    /// The sample above the level, and else 0.
    ToZero,
    /// 0 above the level, and else the sample.
    ToZeroInverted,
}

/// `255 - sample`.
pub fn invert() -> Kernel {
    Kernel::map("invert", |samples: Bytes| !samples)
}

/// `a & b`.
pub fn bitwise_and() -> Kernel {
    Kernel::map("bitwise_and", |a: Bytes, b: Bytes| a & b)
}

/// `a | b`.
pub fn bitwise_or() -> Kernel {
    Kernel::map("bitwise_or", |a: Bytes, b: Bytes| a | b)
}

/// `a ^ b`.
pub fn bitwise_xor() -> Kernel {
    Kernel::map("bitwise_xor", |a: Bytes, b: Bytes| a ^ b)
}

/// 255 where a sample is from `lower` to `upper`, and else 0.
pub fn in_range() -> Kernel {
    let kernel = Kernel::map("in_range", |samples: Bytes, lower: Int, upper: Int| {
        let is_inside = samples.ge(Bytes::splat(lower)) & samples.le(Bytes::splat(upper));
        is_inside.select(Bytes::splat(255), Bytes::zero())
    });
    kernel.parameter("lower", 0).parameter("upper", 255)
}

/// Compares each sample with `level`, and does what the [`Threshold`] `mode` says.
pub fn threshold() -> Kernel {
    let kernel = Kernel::map("threshold", |samples: Bytes, level: Int, high: Int, mode: Int| {
        apply(samples, Bytes::splat(level), high, mode)
    });
    kernel
        .parameter("level", 127)
        .parameter("high", 255)
        .parameter("mode", Threshold::Binary as i32)
}

/// As [`threshold`], with a level for each of `red`, `green`, `blue` and `alpha`, and a `high` of 255.
pub fn threshold_rgba() -> Kernel {
    let kernel = Kernel::map(
        "threshold_rgba",
        |samples: Bytes, r: Int, g: Int, b: Int, a: Int, mode: Int| {
            apply(samples, Vector::<u32>::splat(word(&[r, g, b, a])).cast(), 255.into(), mode)
        },
    );
    let levels = [("red", 127), ("green", 127), ("blue", 127), ("alpha", 0)];
    let kernel =
        levels.into_iter().fold(kernel, |kernel, (name, level)| kernel.parameter(name, level));
    kernel.parameter("mode", Threshold::Binary as i32)
}

/// The low bytes of `values`, in one word.
pub(super) fn word(values: &[Int]) -> Int {
    values.iter().rev().fold(0.into(), |high: Int, &low| (high << 8) | (low & 255))
}

/// The mode only chooses constants, so the loop has no branch.
fn apply(samples: Bytes, levels: Bytes, high: Int, mode: Int) -> Bytes {
    let when = |wanted: Threshold| -mode.eq(wanted as i32);
    let above = (levels & Bytes::splat(when(Threshold::Truncate)))
        | Bytes::splat(high & when(Threshold::Binary));
    let below = Bytes::splat(high & when(Threshold::BinaryInverted));
    let keeps_above = Bytes::splat(when(Threshold::ToZero));
    let keeps_below = Bytes::splat(when(Threshold::Truncate) | when(Threshold::ToZeroInverted));
    samples.gt(levels).select(above | (samples & keeps_above), below | (samples & keeps_below))
}

/// `(alpha * a + beta * b) / BLEND_ONE + gamma`, rounded down and clamped. Each of the three has 16 bits.
pub fn blend() -> Kernel {
    let kernel =
        Kernel::map("blend", |a: Bytes, b: Bytes, alpha: Int, beta: Int, gamma: Int| {
            let offset: Accumulator<i32> = Vector::<i16>::splat(gamma).widen(BLEND_BITS);
            let weighed = |half: Bytes, weight| {
                half.unpack::<u16>().times(Vector::<i16>::splat(weight), Shape::Elements)
            };
            let (a, b) = (a.halves(), b.halves());
            Bytes::join([0, 1].map(|it| {
                (offset + weighed(a[it], alpha) + weighed(b[it], beta)).narrow(BLEND_BITS)
            }))
        });
    kernel.parameter("alpha", BLEND_ONE / 2).parameter("beta", BLEND_ONE / 2).parameter("gamma", 0)
}
