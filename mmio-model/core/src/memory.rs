//! A compute tile's data memory, and the four that a core can reach.

use std::ops::Range;

/// The guard map has one entry for this many bytes: the widest access that a core makes.
pub(crate) const LINE_BYTES: usize = 32;

/// The 64 KiB of data memory in a compute tile.
///
/// A DMA channel *guards* the range that it is working through. A core that has run ahead stops
/// before it touches a guarded line, so that the two meet in timestamp order.
#[repr(C, align(64))]
pub struct DataMemory {
    pub(crate) bytes: [u8; Self::BYTES],
    pub(crate) guards: [u8; Self::BYTES / LINE_BYTES],
}

impl DataMemory {
    /// The size of the memory.
    pub const BYTES: usize = 1 << 16;

    /// The contents.
    pub fn bytes(&self) -> &[u8; Self::BYTES] {
        &self.bytes
    }

    /// The contents, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8; Self::BYTES] {
        &mut self.bytes
    }

    /// Guards the lines that `bytes` touches on behalf of `owner`, a number below 8.
    pub fn guard(&mut self, owner: u8, bytes: Range<usize>) {
        self.lines(bytes).iter_mut().for_each(|line| *line |= 1 << owner);
    }

    /// Lifts the guard of `owner` from the lines that `bytes` touches.
    pub fn unguard(&mut self, owner: u8, bytes: Range<usize>) {
        self.lines(bytes).iter_mut().for_each(|line| *line &= !(1 << owner));
    }

    fn lines(&mut self, bytes: Range<usize>) -> &mut [u8] {
        let end = bytes.end.min(Self::BYTES).div_ceil(LINE_BYTES);
        self.guards.get_mut(bytes.start / LINE_BYTES..end).unwrap_or_default()
    }
}

impl Default for DataMemory {
    /// A memory of zeros with no guards.
    fn default() -> Self {
        Self { bytes: [0; _], guards: [0; _] }
    }
}

/// One of the four memories in a core's address space. Each has 16 of the core's 64 lock numbers,
/// in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Window {
    /// The tile below, at 0x40000.
    South,
    /// The tile to the left, at 0x50000.
    West,
    /// The tile above, at 0x60000.
    North,
    /// The core's own tile, at 0x70000. AMD calls it east.
    Own,
}

impl Window {
    /// The windows in address order.
    pub const ALL: [Self; 4] = [Self::South, Self::West, Self::North, Self::Own];

    /// Where the window begins in the core's address space.
    pub const fn base(self) -> u32 {
        (4 + self as u32) * DataMemory::BYTES as u32
    }

    /// The window that `address` falls in. Silicon ignores the bits above these two.
    #[inline(always)]
    pub const fn of(address: u32) -> Self {
        Self::ALL[address as usize / DataMemory::BYTES % Self::ALL.len()]
    }
}

/// The memories lent to a core for one run, indexed by [`Window`].
pub type Memories<'a> = [Option<&'a mut DataMemory>; 4];
