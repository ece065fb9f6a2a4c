//! The datapath for hosts with no SIMD module of their own.

use crate::Datapath;

/// Ordinary Rust, arranged so that the compiler can vectorise it for any host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Portable;

impl Datapath for Portable {}
