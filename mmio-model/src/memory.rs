//! The memories that DMA channels work on: the tiles' own, and the host's.

use std::ops::Range;

use bennu_core::DataMemory;
use bennu_regs::{Geometry, TileKind};

/// What a stream carries in one cycle, in the byte order of memory.
pub(crate) type Word = [u8; 4];

pub(crate) const WORD_BYTES: u64 = size_of::<Word>() as u64;

/// Host memory, as the interface tiles' DMA channels see it.
pub trait HostMemory {
    /// The mapping that holds `address` for a channel in `column`: the address of its first byte,
    /// and all its bytes. `None` if nothing is mapped there.
    fn region(&mut self, column: u8, address: u64) -> Option<(u64, &mut [u8])>;
}

/// One buffer at address 0, for every column.
impl HostMemory for Vec<u8> {
    fn region(&mut self, _column: u8, address: u64) -> Option<(u64, &mut [u8])> {
        (address < self.len() as u64).then_some((0, self))
    }
}

/// The address space of a DMA channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// Host memory, as this column sees it.
    Host(u8),
    /// All memory tiles, end to end, so that a channel's neighbours lie on either side of its own.
    Shared,
    /// The data memory of the compute tile with this core.
    Data(usize),
}

/// The data memories of all tiles.
pub(crate) struct TileMemories {
    /// By core: column by column, from the bottom up.
    pub data: Box<[DataMemory]>,
    shared: Vec<Word>,
}

impl TileMemories {
    pub const DATA_WORDS: u64 = DataMemory::BYTES as u64 / WORD_BYTES;
    pub const MEMORY_TILE_WORDS: u64 = TileKind::Memory.data_bytes() as u64 / WORD_BYTES;

    pub fn new(geometry: &Geometry) -> Self {
        let tiles = |rows: u8| usize::from(geometry.columns) * usize::from(rows);
        Self {
            data: (0..tiles(geometry.compute_rows)).map(|_| DataMemory::default()).collect(),
            shared: vec![[0; 4]; tiles(geometry.memory_rows) * Self::MEMORY_TILE_WORDS as usize],
        }
    }

    /// The words at `addresses` in `space`, if they all exist and lie in one piece.
    pub fn words<'a>(
        &'a mut self,
        host: &'a mut dyn HostMemory,
        space: Space,
        addresses: Range<u64>,
    ) -> Option<&'a mut [Word]> {
        let (base, bytes) = match space {
            Space::Host(column) => host.region(column, addresses.start * WORD_BYTES)?,
            Space::Shared => (0, self.shared.as_flattened_mut()),
            Space::Data(core) => (0, self.data[core].bytes_mut().as_mut_slice()),
        };
        let offset = |word: u64| usize::try_from((word * WORD_BYTES).checked_sub(base)?).ok();
        Some(bytes.get_mut(offset(addresses.start)?..offset(addresses.end)?)?.as_chunks_mut().0)
    }

    /// The data memory of the tile whose own words start at `base` in `space`.
    pub fn of_tile(&mut self, space: Space, base: u64) -> &mut [Word] {
        match space {
            Space::Host(_) => &mut [],
            Space::Shared => &mut self.shared[base as usize..][..Self::MEMORY_TILE_WORDS as usize],
            Space::Data(core) => self.data[core].bytes_mut().as_chunks_mut().0,
        }
    }
}
