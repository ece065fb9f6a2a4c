//! Kernels for pictures of 8-bit samples, with the range of Riallto's.
//!
//! A row must be a multiple of 64 pixels. Each scalar is a run-time parameter with a default.

mod colour;
mod neighbours;
mod samples;

pub use colour::{grey_to_rgba, rgba_to_grey, rgba_to_hue};
pub use neighbours::{filter_3x3, median_3, median_3x3};
pub use samples::{
    BLEND_ONE, Threshold, bitwise_and, bitwise_or, bitwise_xor, blend, in_range, invert, threshold,
    threshold_rgba,
};
