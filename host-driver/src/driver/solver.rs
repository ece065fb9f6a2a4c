//! Places contexts on columns, after the resource solver of amd/xdna-driver.

use std::ops::Range;

use bennu_regs::Geometry;

use crate::{ContextInfo, DeviceInfo, Error, Result};

/// The first columns that are free, or else those that the fewest contexts share.
///
/// AMD's solver shares only a partition of the very same width. We let partitions overlap in any way, so that a
/// context is refused only if it or a holder wants columns of its own.
pub(super) fn place(
    device: &DeviceInfo,
    holders: &[&ContextInfo],
    width: u8,
    is_exclusive: bool,
) -> Result<Range<u8>> {
    let list = || holders.iter().copied().cloned().collect();
    if holders.len() >= device.max_contexts {
        return Err(Error::TooManyContexts { holders: list() });
    }
    let sharers = |columns: Range<u8>| {
        holders
            .iter()
            .filter(move |it| it.columns.start < columns.end && columns.start < it.columns.end)
    };
    // As in Linux, the column without an interface DMA goes only to the widest partition.
    let first = if width == device.columns { 0 } else { Geometry::PHOENIX.first_dma_column };
    (first..=device.columns.saturating_sub(width))
        .map(|start| start..start + width)
        .filter(|columns| !sharers(columns.clone()).any(|it| is_exclusive || it.is_exclusive))
        .min_by_key(|columns| sharers(columns.clone()).count())
        .ok_or_else(|| Error::ColumnsTaken { columns: width, holders: list() })
}
