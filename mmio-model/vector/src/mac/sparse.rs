//! The sparse operand: a matrix that keeps at most two of each four elements down a column.

use super::{Geometry, Layout};
use crate::value::{Width, X};

/// A `qx` register.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a> {
    /// The elements that are kept: a row-major matrix with two rows for each four of the original.
    pub stored: &'a X,
    /// One bit for each byte of the original, column by column. Either bit keeps a 16-bit element.
    pub mask: u128,
}

/// Which of a group's four elements each of its two stored slots holds, or `None` if the group
/// claims more than two. `bits` starts with the group's mask, `size` bits to an element.
pub(crate) fn stored_positions(bits: u8, size: usize) -> Option<[Option<usize>; 2]> {
    let mut kept = (0..4).filter(|position| bits >> (position * size) & ((1 << size) - 1) != 0);
    match (kept.next(), kept.next(), kept.next()) {
        (.., Some(_)) => None,
        (Some(only @ 2..), None, _) => Some([None, Some(only)]),
        (first, second, _) => Some([first, second]),
    }
}

/// The elements of A and of stored B that make a term of a lane, unless `mask` leaves the term out.
/// Without a mask the operands are dense.
#[inline(always)]
pub(super) fn factors(
    geometry: &Geometry,
    mask: Option<u128>,
    lane: usize,
    term: usize,
) -> Option<(usize, usize)> {
    let (a, b) = geometry.factors(lane, term);
    let (Some(mask), Layout::Matrix { columns, .. }) = (mask, geometry.layout) else {
        return Some((a, b));
    };
    let (inner, size) = (2 * geometry.terms, geometry.b.bytes().max(1));
    // Two columns of nibbles share a byte, and so a mask bit.
    let column = lane % columns / if geometry.b == Width::Bits4 { 2 } else { 1 };
    let group = term / 2 * 4;
    let positions = stored_positions((mask >> ((column * inner + group) * size)) as u8, size)?;
    Some((lane / columns * inner + group + positions[term % 2]?, b))
}
