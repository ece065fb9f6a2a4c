//! A picture to work on, drawn from formulas so that nothing has to be downloaded.

type Colour = [f32; 3];

/// Where the land meets the lake. Lengths are in picture heights, with `x` zero in the middle.
const SHORE: f32 = 0.70;
const SUN: (f32, f32) = (0.16, 0.36);

/// Each range of hills from the farthest: its mean level, its height and its colour.
const RANGES: [(f32, f32, Colour); 4] = [
    (0.47, 0.13, [214.0, 112.0, 128.0]),
    (0.54, 0.10, [150.0, 78.0, 128.0]),
    (0.61, 0.06, [92.0, 54.0, 112.0]),
    (0.67, 0.02, [48.0, 36.0, 80.0]),
];

const BIRDS: [(f32, f32, f32); 3] =
    [(-0.42, 0.20, 0.030), (-0.33, 0.15, 0.022), (-0.29, 0.24, 0.018)];

/// A sunset over hills and a lake, as opaque RGBA rows.
pub fn landscape(width: usize, height: usize) -> Vec<u8> {
    let pixel = 1.0 / height as f32;
    let rows = (0..height).map(|row| row as f32 * pixel);
    let points = rows.flat_map(|y| {
        (0..width).map(move |column| ((column as f32 - width as f32 / 2.0) * pixel, y))
    });
    let colours =
        points.map(|(x, y)| if y < SHORE { land(x, y, pixel) } else { lake(x, y, pixel) });
    colours.flat_map(|[red, green, blue]| [red as u8, green as u8, blue as u8, u8::MAX]).collect()
}

fn land(x: f32, y: f32, pixel: f32) -> Colour {
    let high = mix([44.0, 52.0, 122.0], [236.0, 118.0, 122.0], y / 0.34);
    let mut colour = mix(high, [255.0, 200.0, 122.0], (y - 0.26) / 0.26);
    // `inside` is the distance from the shape's edge, which is blurred over a pixel and a half.
    let mut paint = |paint, opacity: f32, inside: f32| {
        colour = mix(colour, paint, opacity * (0.5 + inside / (1.5 * pixel)).clamp(0.0, 1.0));
    };

    let from_sun = (x - SUN.0).hypot(y - SUN.1);
    for (radius, opacity) in [(0.27, 0.08), (0.19, 0.16), (0.12, 1.0)] {
        paint([255.0, 240.0, 184.0], opacity, radius - from_sun);
    }
    for (centre, level, span) in BIRDS {
        let along = (x - centre).abs() / span;
        let wing = level - 0.4 * span * (2.2 * along).sin();
        paint(
            [36.0, 28.0, 66.0],
            1.0,
            (0.12 * span * (1.0 - along) - (y - wing).abs()).min(span * (1.0 - along)),
        );
    }
    for (index, (level, height, rock)) in RANGES.into_iter().enumerate() {
        let depth = y - level + height * ridge(x + 7.3 * index as f32);
        paint(mix(rock, [255.0, 170.0, 140.0], depth), 1.0, depth);
    }
    paint([20.0, 20.0, 48.0], 1.0, pines(x, y));
    colour
}

fn lake(x: f32, y: f32, pixel: f32) -> Colour {
    let depth = y - SHORE;
    let ripple = 0.07 * depth * (7.0 / (depth + 0.06)).sin();
    mix(land(x + ripple, SHORE - 1.7 * depth, 1.5 * pixel), [24.0, 44.0, 104.0], 0.3 + depth)
}

/// A jagged line between about -1 and 1: triangle waves, each finer and lower than the last.
fn ridge(x: f32) -> f32 {
    let triangle = |phase: f32| 4.0 * (phase.rem_euclid(1.0) - 0.5).abs() - 1.0;
    (0..5)
        .map(|octave| {
            0.6 * 0.45f32.powi(octave)
                * triangle(1.3 * 2.17f32.powi(octave) * x + 0.37 * octave as f32)
        })
        .sum()
}

/// The distance inside a row of pines, which grow taller towards the sides.
fn pines(x: f32, y: f32) -> f32 {
    const SPACING: f32 = 0.062;
    let trunk = (x / SPACING).round() * SPACING;
    let height = (trunk.abs() - 0.3) * (0.3 + 0.09 * (57.0 * trunk).sin());
    let below_tip = y - (SHORE - height);
    let boughs = 0.13 * below_tip + 0.008 * (below_tip * 45.0).fract();
    (boughs - (x - trunk).abs()).min(below_tip)
}

/// Goes from `from` to `to` as `amount` goes from 0 to 1.
fn mix(from: Colour, to: Colour, amount: f32) -> Colour {
    std::array::from_fn(|channel| {
        from[channel] + (to[channel] - from[channel]) * amount.clamp(0.0, 1.0)
    })
}
