//! Conversions from and to RGBA.

use crate::kernel::{Accumulator, Kernel, Lookup, Rounding, Saturation, Scale, Shape, Vector};

type Bytes = Vector<u8>;

/// The weights of red, green and blue in BT.601's luma, in units of 2^-15.
const LUMA: [i32; 3] = [9798, 19235, 3736];
/// The hue's circle has 256 steps. These are in units of 2^-10 steps: a sixth of it, and the hues of red, green and blue.
const SIXTH: i32 = 85 * 512;
const PRIMARIES: [i32; 3] = [0, 2 * SIXTH, 4 * SIXTH];

/// The red, green and blue of 64 pixels.
fn planes([a, b, c, d]: [Bytes; 4]) -> [Bytes; 3] {
    let ([even_low, odd_low], [even_high, odd_high]) =
        (Bytes::deinterleave([a, b], 1), Bytes::deinterleave([c, d], 1));
    let [red, blue] = Bytes::deinterleave([even_low, even_high], 1);
    [red, Bytes::deinterleave([odd_low, odd_high], 1)[0], blue]
}

/// `(9798 * red + 19235 * green + 3736 * blue) / 32768`, rounded, which is BT.601's luma.
pub fn rgba_to_grey() -> Kernel {
    Kernel::map("rgba_to_grey", |pixels: [Bytes; 4]| {
        let planes = planes(pixels).map(Vector::halves);
        Bytes::join([0, 1].map(|half| {
            let [red, green, blue] = [0, 1, 2].map(|plane| {
                planes[plane][half]
                    .unpack::<u16>()
                    .times(Vector::<i16>::splat(LUMA[plane]), Shape::Elements)
            });
            (red.sum::<i32>() + green + blue).narrow(Scale::new(
                15,
                Rounding::HalfUp,
                Saturation::Clamp,
            ))
        }))
    })
}

/// Each sample as red, green and blue, with an alpha of 255.
pub fn grey_to_rgba() -> Kernel {
    Kernel::map("grey_to_rgba", |grey: Bytes| {
        let (twice, opaque) =
            (Bytes::interleave([grey; 2], 1), Bytes::interleave([grey, Bytes::splat(255)], 1));
        let [[a, b], [c, d]] = [0, 1].map(|half| Bytes::interleave([twice[half], opaque[half]], 2));
        [a, b, c, d]
    })
}

/// The hue on a circle of 256 steps, with red at 0, green at 85 and blue at 170; and 0 for a grey.
pub fn rgba_to_hue() -> Kernel {
    Kernel::map("rgba_to_hue", |pixels: [Bytes; 4]| {
        let slopes = Lookup::new(&Vec::from_iter(
            (0..256).map(|span| SIXTH.checked_div(span).unwrap_or(0) as u16),
        ));
        let [red, green, blue] = planes(pixels);
        let top = red.max(green).max(blue);
        let spans = (top - red.min(green).min(blue)).halves();
        // The hue leans from the strongest primary towards the stronger of the other two.
        let (is_red, is_green) = (red.ge(top), green.ge(top));
        let pick = |[r, g, b]: [Bytes; 3]| is_red.select(r, is_green.select(g, b)).halves();
        let (towards, away) = (pick([green, blue, red]), pick([blue, red, green]));
        let centres = pick(PRIMARIES.map(|hue| Bytes::splat(hue >> 10)));
        Bytes::join([0, 1].map(|half| {
            let indices = spans[half].widen::<i32>(0).halves().map(Accumulator::to_bits);
            let slope = Vector::join(indices.map(|it| slopes.get(it)));
            let lean = (towards[half].unpack::<u16>() - away[half].unpack()).cast::<i16>();
            let hue = centres[half].widen::<i32>(10) + lean.times(slope, Shape::Elements);
            hue.narrow(Scale::new(10, Rounding::HalfUp, Saturation::Wrap))
        }))
    })
}
