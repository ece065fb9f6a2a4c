//! What the applications compute, in plain Rust.
//!
//! This follows the shipped machine code, which differs from Riallto's kernel sources and from the
//! textbook filters where noted. It has not been compared with silicon. It is also the benchmark's
//! native baseline, so each stage is a branch-free loop over a line, compiled for each SIMD level.

use std::array;

use super::Size;

type Pixel = [u8; 4];

/// What a threshold does with a value. The order is the binaries', which is not Riallto's labels':
/// there the first two are swapped, and so are the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// 255 up to the level, and 0 above.
    MarkLow,
    /// 255 above the level, and 0 otherwise.
    MarkHigh,
    /// No more than the level.
    Cap,
    /// Unchanged up to the level, and 0 above.
    KeepLow,
    /// Unchanged above the level, and 0 otherwise.
    KeepHigh,
}

impl Mode {
    #[inline(always)]
    fn apply(self, value: u8, level: u8) -> u8 {
        let all_if = |condition: bool| u8::from(condition).wrapping_neg();
        let only = |mode: Self, result: u8| all_if(self == mode) & result;
        let over = all_if(value > level);
        let high =
            only(Self::MarkHigh, u8::MAX) | only(Self::Cap, level) | only(Self::KeepHigh, value);
        let low =
            only(Self::MarkLow, u8::MAX) | only(Self::Cap, value) | only(Self::KeepLow, value);
        high & over | low & !over
    }
}

/// A threshold with a level for each of red, green, blue and alpha.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold(pub [u8; 4], pub Mode);

/// The hues above `lower`, up to and including `upper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HueRange {
    /// The highest hue in the range.
    pub upper: u8,
    /// The highest hue below it.
    pub lower: u8,
}

/// A weighted sum of two values, in units of [`Blend::ONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blend {
    /// The weight of the first.
    pub alpha: i16,
    /// The weight of the second.
    pub beta: i16,
    /// Added before the sum is scaled.
    pub gamma: i8,
}

impl Blend {
    /// A weight of 1.
    pub const ONE: i16 = 1 << 14;

    #[inline(always)]
    fn apply(self, a: u8, b: u8) -> u8 {
        let weigh = |value: u8, weight: i16| i32::from(value) * i32::from(weight);
        let sum = weigh(a, self.alpha) + weigh(b, self.beta) + i32::from(self.gamma);
        (sum >> Self::ONE.ilog2()).clamp(0, 255) as u8
    }
}

/// An application's computation, with its parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pipeline {
    /// Cuts the frame into as many stripes as there are thresholds, and applies one to each.
    Threshold(Vec<Threshold>),
    /// Blacks out the pixels whose hue is in neither range.
    ColourDetect([HueRange; 2]),
    /// Blends the luma with its median along the line and thresholds that, to a byte a pixel.
    Denoise {
        /// Of the luma and its median.
        blend: Blend,
        /// The threshold's level.
        level: u8,
        /// The threshold's mode.
        mode: Mode,
    },
    /// Filters the luma, marks what exceeds a level, and blends the marks with the frame.
    EdgeDetect {
        /// A 3 x 3 filter, in units of 4096. Only each tap's high byte counts.
        taps: [i16; 9],
        /// What the filter's result must exceed.
        level: u8,
        /// Of the marks and the frame.
        blend: Blend,
    },
}

impl Pipeline {
    /// The size of the result.
    pub fn output_bytes(&self, size: Size) -> usize {
        size.pixels() * if matches!(self, Self::Denoise { .. }) { 1 } else { size_of::<Pixel>() }
    }

    /// Computes the result for an RGBA frame into `output`, of [`output_bytes`](Self::output_bytes).
    pub fn compute(&self, size: Size, input: &[u8], output: &mut [u8]) {
        assert_eq!(input.len(), size.pixels() * size_of::<Pixel>());
        assert_eq!(output.len(), self.output_bytes(size));
        dispatch(self, size, input, output);
    }
}

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl",
    "x86_64+avx2+fma"
))]
fn dispatch(pipeline: &Pipeline, size: Size, input: &[u8], output: &mut [u8]) {
    let pixels = input.as_chunks().0;
    match *pipeline {
        Pipeline::Threshold(ref stripes) => threshold(stripes, input, output),
        Pipeline::ColourDetect(ranges) => colour_detect(ranges, pixels, output.as_chunks_mut().0),
        Pipeline::Denoise { blend, level, mode } => {
            denoise(blend, level, mode, size, pixels, output)
        }
        Pipeline::EdgeDetect { taps, level, blend } => {
            edge_detect(taps, level, blend, size, pixels, output.as_chunks_mut().0);
        }
    }
}

#[inline(always)]
fn threshold(stripes: &[Threshold], input: &[u8], output: &mut [u8]) {
    /// A run of levels long enough for a loop over it to be all vector code.
    const RUN: usize = 1024;
    let bytes = input.len() / stripes.len();
    let parts = input.chunks(bytes).zip(output.chunks_mut(bytes));
    for (&Threshold(levels, mode), (input, output)) in stripes.iter().zip(parts) {
        let levels: [u8; RUN] = array::from_fn(|index| levels[index % levels.len()]);
        for (input, output) in input.chunks(RUN).zip(output.chunks_mut(RUN)) {
            for ((out, &value), &level) in output.iter_mut().zip(input).zip(&levels) {
                *out = mode.apply(value, level);
            }
        }
    }
}

/// Red, green and blue. Taking the pixel as one word spares the vector code its shuffles.
#[inline(always)]
fn channels(pixel: Pixel) -> [i32; 3] {
    let word = i32::from_le_bytes(pixel);
    [word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF]
}

const ALPHA: u32 = u32::from_le_bytes([0, 0, 0, u8::MAX]);

/// `85 * 512 / span`, rounded down. Vector units divide only floats; adding 2^23 leaves the
/// nearest whole number in the low bits.
#[inline(always)]
fn hue_slope(span: i32) -> i32 {
    const WHOLE: f32 = (1 << 23) as f32;
    ((85.0 * 512.0 / span as f32 - 0.499 + WHOLE).to_bits() - WHOLE.to_bits()) as i32
}

/// The hue on a circle of 256 steps. Negative angles wrap, and green wins ties.
#[inline(always)]
fn hue(pixel: Pixel) -> i32 {
    let [red, green, blue] = channels(pixel);
    let top = red.max(green).max(blue);
    let span = top - red.min(green).min(blue);
    let (centre, lean) = if top == green {
        (171, blue - red)
    } else if top == red {
        (1, green - blue)
    } else {
        (341, red - green)
    };
    let angle = (centre * 512 + lean * hue_slope(span.max(1))) >> 10 & 0xFF;
    if span == 0 { 0 } else { angle }
}

#[inline(always)]
fn colour_detect(ranges: [HueRange; 2], input: &[Pixel], output: &mut [Pixel]) {
    for (out, &pixel) in output.iter_mut().zip(input) {
        let hue = hue(pixel);
        let within = |range: HueRange| (hue > range.lower.into()) & (hue <= range.upper.into());
        let kept = if within(ranges[0]) | within(ranges[1]) { u32::MAX } else { ALPHA };
        *out = (u32::from_le_bytes(pixel) & kept).to_le_bytes();
    }
}

/// Fills `padded` with a line's luma, and its first and last value once more at each end.
#[inline(always)]
fn luma(line: &[Pixel], padded: &mut [u8]) {
    for (out, &pixel) in padded[1..].iter_mut().zip(line) {
        let [red, green, blue] = channels(pixel);
        *out = ((9798 * red + 19235 * green + 3736 * blue + (1 << 14)) >> 15) as u8;
    }
    (padded[0], padded[line.len() + 1]) = (padded[1], padded[line.len()]);
}

#[inline(always)]
fn denoise(blend: Blend, level: u8, mode: Mode, size: Size, input: &[Pixel], output: &mut [u8]) {
    let mut grey = vec![0; size.width + 2];
    for (line, output) in input.chunks(size.width).zip(output.chunks_mut(size.width)) {
        luma(line, &mut grey);
        for (out, &[left, centre, right]) in output.iter_mut().zip(grey.array_windows()) {
            let median = left.max(right).min(centre).max(left.min(right));
            *out = mode.apply(blend.apply(centre, median), level);
        }
    }
}

/// Adds one row of the filter to `sums`.
#[inline(always)]
fn filter_line(grey: &[u8], [left, centre, right]: [i32; 3], sums: &mut [i32]) {
    for (sum, &[a, b, c]) in sums.iter_mut().zip(grey.array_windows()) {
        *sum += left * i32::from(a) + centre * i32::from(b) + right * i32::from(c);
    }
    // The core works in blocks. From the third on, a block's first pixel is given the pixel two
    // to its left as its neighbour.
    const BLOCK: usize = 32;
    for x in (2 * BLOCK..sums.len()).step_by(BLOCK) {
        sums[x] += left * (i32::from(grey[x - 1]) - i32::from(grey[x]));
    }
}

#[inline(always)]
fn edge_detect(
    taps: [i16; 9],
    level: u8,
    blend: Blend,
    size: Size,
    input: &[Pixel],
    output: &mut [Pixel],
) {
    let Size { width, height } = size;
    let line = |y: usize| &input[y.min(height - 1) * width..][..width];
    let taps = taps.map(|tap| i32::from(tap >> 8));
    let mut greys = [(); 3].map(|()| vec![0; width + 2]);
    let (mut sums, mut marks) = (vec![0; width], vec![[0; 4]; width]);
    luma(line(0), &mut greys[1]);
    luma(line(0), &mut greys[2]);
    for (y, output) in output.chunks_mut(width).enumerate() {
        greys.rotate_left(1);
        luma(line(y + 1), &mut greys[2]);
        sums.fill(0);
        for (grey, &taps) in greys.iter().zip(taps.as_chunks().0) {
            filter_line(grey, taps, &mut sums);
        }
        for (mark, &sum) in marks.iter_mut().zip(&sums) {
            let edge = (sum >> 4).clamp(0, 255) > level.into();
            *mark = if edge { u32::MAX } else { ALPHA }.to_le_bytes();
        }
        let sources = marks.as_flattened().iter().zip(line(y).as_flattened());
        for (out, (&mark, &value)) in output.as_flattened_mut().iter_mut().zip(sources) {
            *out = blend.apply(mark, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slope_by_floats_is_the_integer_quotient() {
        assert!((1..=255).all(|span| hue_slope(span) == 85 * 512 / span));
    }

    #[test]
    fn each_mode_turns_just_above_its_level() {
        let modes = [Mode::MarkLow, Mode::MarkHigh, Mode::Cap, Mode::KeepLow, Mode::KeepHigh];
        let results = modes.map(|mode| [9, 10, 11].map(|value| mode.apply(value, 10)));
        assert_eq!(results, [[255, 255, 0], [0, 0, 255], [9, 10, 10], [9, 10, 0], [0, 0, 11]]);
    }
}
