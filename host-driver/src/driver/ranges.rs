//! Hands out parts of an address space.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;

pub(super) struct RangeAllocator {
    free: RangeSet<u64>,
    /// The end of each allocation, by its start.
    taken: BTreeMap<u64, u64>,
    /// Where the next search begins, if not at the bottom.
    cursor: Option<u64>,
}

impl RangeAllocator {
    /// Allocates by first fit, so that few pages are ever touched.
    pub fn compact(space: Range<u64>) -> Self {
        Self { free: [space].into(), taken: BTreeMap::new(), cursor: None }
    }

    /// Allocates by next fit, so that a freed address stays unused, and faults, for as long as possible.
    pub fn rotating(space: Range<u64>) -> Self {
        Self { cursor: Some(space.start), ..Self::compact(space) }
    }

    /// The start of `bytes` free bytes, or else the size of the largest gap.
    pub fn allocate(&mut self, bytes: u64, alignment: u64) -> Result<u64, u64> {
        let bytes = bytes.max(1).next_multiple_of(alignment);
        let gaps = |from: u64| {
            let gaps = self.free.overlapping(from..u64::MAX);
            gaps.map(move |gap| gap.start.max(from).next_multiple_of(alignment)..gap.end)
        };
        let size = |gap: &Range<u64>| gap.end.saturating_sub(gap.start);
        let found = gaps(self.cursor.unwrap_or(0)).chain(gaps(0)).find(|gap| size(gap) >= bytes);
        let start = found.ok_or_else(|| gaps(0).map(|gap| size(&gap)).max().unwrap_or(0))?.start;
        self.free.remove(start..start + bytes);
        self.taken.insert(start, start + bytes);
        self.cursor = self.cursor.and(Some(start + bytes));
        Ok(start)
    }

    pub fn free(&mut self, start: u64) {
        self.free.extend(self.taken.remove(&start).map(|end| start..end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotating_allocator_reuses_freed_ranges_last() {
        let mut ranges = RangeAllocator::rotating(100..140);
        assert_eq!([0, 11].map(|bytes| ranges.allocate(bytes, 10)), [Ok(100), Ok(110)]);
        ranges.free(100);
        assert_eq!(
            [20, 5, 5, 5].map(|bytes| ranges.allocate(bytes, 10)),
            [Err(10), Ok(130), Ok(100), Err(0)]
        );
    }

    #[test]
    fn a_compact_allocator_fills_the_lowest_gap_that_is_aligned() {
        let mut ranges = RangeAllocator::compact(4..64);
        assert_eq!([16, 4].map(|alignment| ranges.allocate(4, alignment)), [Ok(16), Ok(4)]);
        ranges.free(16);
        assert_eq!(ranges.allocate(40, 4), Ok(8));
    }
}
