//! Hands out parts of an address space.

use std::collections::BTreeMap;
use std::ops::Range;

/// Allocates by next fit, so that a freed address stays unused, and faults, for as long as possible.
pub(super) struct RangeAllocator {
    space: Range<u64>,
    alignment: u64,
    /// The end of each allocation, by its start.
    taken: BTreeMap<u64, u64>,
    cursor: u64,
}

impl RangeAllocator {
    pub fn new(space: Range<u64>, alignment: u64) -> Self {
        Self { cursor: space.start, space, alignment, taken: BTreeMap::new() }
    }

    /// The start of `bytes` free bytes, or else the size of the largest gap.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64, u64> {
        let bytes = bytes.max(1).next_multiple_of(self.alignment);
        let start = self.gaps(self.cursor).chain(self.gaps(self.space.start));
        let start = start.into_iter().find(|gap| gap.end - gap.start >= bytes).map(|gap| gap.start);
        let Some(start) = start else {
            return Err(self
                .gaps(self.space.start)
                .map(|gap| gap.end - gap.start)
                .max()
                .unwrap_or(0));
        };
        self.cursor = start + bytes;
        self.taken.insert(start, self.cursor);
        Ok(start)
    }

    pub fn free(&mut self, start: u64) {
        self.taken.remove(&start);
    }

    /// The free ranges from `from` on, which is not inside an allocation.
    fn gaps(&self, mut from: u64) -> impl Iterator<Item = Range<u64>> {
        let taken = self.taken.range(from..).map(|(&start, &end)| (start, end));
        taken
            .chain([(self.space.end, self.space.end)])
            .map(move |(start, end)| std::mem::replace(&mut from, end)..start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_ranges_are_reused_last() {
        let mut ranges = RangeAllocator::new(100..140, 10);
        assert_eq!([0, 11].map(|bytes| ranges.allocate(bytes)), [Ok(100), Ok(110)]);
        ranges.free(100);
        assert_eq!(
            [20, 5, 5, 5].map(|bytes| ranges.allocate(bytes)),
            [Err(10), Ok(130), Ok(100), Err(0)]
        );
    }
}
