//! Three image applications, made from the kernel library.

use crate::graph::{Graph, GraphError, Stream};
use crate::library::*;
use crate::templates::{Frame, stripes};

/// An application from a picture in RGBA, whose width is a multiple of 64, to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vision {
    /// Draws the edges over the picture: grey, a 3x3 filter, a threshold and a blend. It gives RGBA.
    EdgeDetect,
    /// Keeps the pixels whose hue is in either of two ranges, and makes the rest black. It gives RGBA.
    ColourDetect,
    /// Blends the grey picture with its 3x3 median, and applies a threshold. It gives a byte a pixel.
    Denoise,
}

impl Vision {
    /// All three.
    pub const ALL: [Self; 3] = [Self::EdgeDetect, Self::ColourDetect, Self::Denoise];

    /// The name of its kernel and its files.
    pub fn name(self) -> &'static str {
        match self {
            Self::EdgeDetect => "edge_detect",
            Self::ColourDetect => "colour_detect",
            Self::Denoise => "denoise",
        }
    }

    /// Its graph, in two stripes on each of `columns`.
    pub fn graph(self, width: usize, height: usize, columns: u8) -> Result<Graph, GraphError> {
        let describe = match self {
            Self::EdgeDetect => edge_detect,
            Self::ColourDetect => colour_detect,
            Self::Denoise => denoise,
        };
        stripes(
            self.name(),
            Frame::rgba(width, height),
            2 * usize::from(columns),
            columns,
            describe,
        )
    }

    /// The same work in plain Rust, with the parameters as they start.
    pub fn reference(self, width: usize, picture: &[u8]) -> Vec<u8> {
        let pixels = picture.as_chunks::<4>().0;
        let grey = Vec::from_iter(pixels.iter().map(|&pixel| luma(pixel)));
        let round = |at: usize| -> [u8; 9] {
            std::array::from_fn(|tap| {
                let row = (at / width + tap / 3).saturating_sub(1).min(grey.len() / width - 1);
                grey[row * width + (at % width + tap % 3).saturating_sub(1).min(width - 1)]
            })
        };
        match self {
            Self::EdgeDetect => {
                Vec::from_iter(pixels.iter().enumerate().flat_map(|(at, &[r, g, b, _])| {
                    let [_, up, _, left, own, right, _, down, _] = round(at).map(i32::from);
                    let edge =
                        if up + left + right + down - 4 * own > EDGE_LEVEL { 255 } else { 0 };
                    let [r, g, b] = [r, g, b].map(|it| (it / 2).saturating_add(edge));
                    [r, g, b, 255]
                }))
            }
            Self::ColourDetect => Vec::from_iter(pixels.iter().flat_map(|&pixel| {
                let is_kept =
                    HUES.iter().any(|&(_, lower, upper)| (lower..=upper).contains(&hue(pixel)));
                if is_kept { pixel } else { [0, 0, 0, pixel[3]] }
            })),
            Self::Denoise => Vec::from_iter((0..pixels.len()).map(|at| {
                let mut round = round(at);
                round.sort_unstable();
                let mixed = (i32::from(grey[at]) + 3 * i32::from(round[4])) / 4;
                if mixed > DARK_LEVEL { mixed as u8 } else { 0 }
            })),
        }
    }
}

const EDGE_LEVEL: i32 = 10;
const DARK_LEVEL: i32 = 16;
const HUES: [(&str, i32, i32); 2] = [("first", 150, 190), ("second", 230, 255)];

fn edge_detect(graph: &mut Graph, rows: Stream) -> Stream {
    let grey = graph.call(&rgba_to_grey(), &[rows]).output();
    let slopes = graph.call(&filter_3x3(), &[grey]).output();
    let edges = graph.call(&threshold(), &[slopes]).parameter("level", "level", EDGE_LEVEL);
    let edges = edges.constant("high", 255).constant("mode", Threshold::Binary as i32).output();
    let lines = graph.call(&grey_to_rgba(), &[edges]).output();
    graph.call(&blend(), &[lines, rows]).parameter("alpha", "alpha", BLEND_ONE).output()
}

fn colour_detect(graph: &mut Graph, rows: Stream) -> Stream {
    let hue = graph.call(&rgba_to_hue(), &[rows]).output();
    let masks = HUES.map(|(name, lower, upper)| {
        let call =
            graph.call(&in_range(), &[hue]).parameter("lower", &format!("{name}.lower"), lower);
        call.parameter("upper", &format!("{name}.upper"), upper).output()
    });
    let either = graph.call(&bitwise_or(), &masks).output();
    let mask = graph.call(&grey_to_rgba(), &[either]).output();
    graph.call(&bitwise_and(), &[mask, rows]).output()
}

fn denoise(graph: &mut Graph, rows: Stream) -> Stream {
    let grey = graph.call(&rgba_to_grey(), &[rows]).output();
    let median = graph.call(&median_3x3(), &[grey]).output();
    let mixed = graph.call(&blend(), &[grey, median]).parameter("alpha", "alpha", BLEND_ONE / 4);
    let mixed = mixed.parameter("beta", "beta", 3 * BLEND_ONE / 4).output();
    let result = graph.call(&threshold(), &[mixed]).parameter("level", "level", DARK_LEVEL);
    result.parameter("mode", "mode", Threshold::ToZero as i32).output()
}

fn luma([r, g, b, _]: [u8; 4]) -> u8 {
    ((9798 * u32::from(r) + 19235 * u32::from(g) + 3736 * u32::from(b) + (1 << 14)) >> 15) as u8
}

fn hue(pixel: [u8; 4]) -> i32 {
    let [r, g, b, _] = pixel.map(i32::from);
    let top = r.max(g).max(b);
    let (centre, lean) = [(r, 0, g - b), (g, 85, b - r)]
        .iter()
        .find(|it| it.0 == top)
        .map_or((170, r - g), |it| (it.1, it.2));
    let slope = (85 * 512i32).checked_div(top - r.min(g).min(b)).unwrap_or(0);
    (((centre << 10) + lean * slope + 512) >> 10) & 255
}
