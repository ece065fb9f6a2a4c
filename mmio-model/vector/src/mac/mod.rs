//! The multiplier and the adders behind it.

mod control;
pub(crate) mod float;
pub(crate) mod integer;
mod shape;
mod sparse;

pub use control::{MacControl, MacOp};
pub(crate) use shape::Layout;
pub use shape::{FloatShape, Geometry, MacShape};
pub use sparse::Sparse;
pub(crate) use sparse::stored_positions;

/// The accumulators that an operation adds to its products.
#[derive(Clone, Copy, Debug)]
pub struct Addends<'a, T> {
    /// `acc1`. A multiplication ignores it, so any value will do.
    pub first: &'a T,
    /// `acc2`, if the instruction has one.
    pub second: Option<&'a T>,
}

impl<'a, T> Addends<'a, T> {
    /// `acc1` alone.
    #[inline(always)]
    pub const fn one(first: &'a T) -> Self {
        Addends { first, second: None }
    }

    /// `acc1` and `acc2`.
    #[inline(always)]
    pub const fn two(first: &'a T, second: &'a T) -> Self {
        Addends { first, second: Some(second) }
    }
}
