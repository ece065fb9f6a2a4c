//! Loading a descriptor into a channel.

use std::array;

use bennu_regs::{
    ChannelFlags, Descriptor, Direction, DmaRegister, LockAction, LockOperand, Register, Side,
};

use super::pattern::{Axis, Padding, Walk};
use crate::Array;
use crate::locks::LockRequest;
use crate::memory::{Space, TileMemories, WORD_BYTES};
use crate::tile::Tile;

/// A descriptor, decoded and ready to walk.
#[derive(Clone, Copy, Default)]
pub(crate) struct Loaded {
    pub descriptor: Descriptor,
    pub(super) walk: Walk,
    /// If an MM2S channel adds zeros, how many words come from memory.
    pub(super) unpadded_words: Option<u32>,
}

impl Loaded {
    #[inline(never)]
    fn decode(tile: &Tile, id: u8) -> Self {
        let descriptor = read(tile, id);
        let (axes, length) = (axes(&descriptor), descriptor.length.into());
        let unpadded_words = Padding::of(&axes).map(|padding| padding.data_words(length) as u32);
        Self { descriptor, walk: Walk::new(&axes, length), unpadded_words }
    }

    #[inline]
    pub(super) fn padding(&self) -> Option<Padding> {
        self.unpadded_words.and_then(|_| Padding::of(&axes(&self.descriptor)))
    }
}

/// Brings the registers of descriptor `id` up to date with the iterations of its decoded copy.
pub(super) fn write_back(tile: &mut Tile, id: u8) {
    if let Some(Some(cached)) = tile.descriptors.get(usize::from(id)) {
        let (word, field) = Descriptor::iteration_current_field(tile.kind);
        let register = Register::Dma(DmaRegister::Descriptor { id, word: word as u8 });
        let current = cached.descriptor.iteration.current.into();
        tile.registers.update(register, |word| field.set(word, current));
    }
}

/// What the registers of descriptor `id` say.
pub(crate) fn read(tile: &Tile, id: u8) -> Descriptor {
    let word = |word| Register::Dma(DmaRegister::Descriptor { id, word: word as u8 });
    Descriptor::decode(tile.kind, &array::from_fn(|index| tile.registers.get(word(index))))
}

fn axes(descriptor: &Descriptor) -> [Axis; 4] {
    descriptor.dimensions.map(|dimension| Axis {
        step: dimension.step.into(),
        wrap: dimension.wrap.into(),
        zeros_before: dimension.zeros_before.into(),
        zeros_after: dimension.zeros_after.into(),
    })
}

impl Array {
    /// Loads descriptor `id` into a channel and counts its iteration, or gives the error flag.
    pub(super) fn load_descriptor(&mut self, index: usize, id: u8) -> Result<(), ChannelFlags> {
        let channel = &mut self.channels[index];
        let tile = &mut self.tiles[channel.tile];
        (channel.descriptor, channel.transfer.done) = (id, 0);
        if !tile.kind.descriptors_of(channel.id).contains(&id) {
            return Err(ChannelFlags::DESCRIPTOR_UNAVAILABLE);
        }
        let slot = usize::from(id);
        if tile.descriptors.len() <= slot {
            tile.descriptors.resize(slot + 1, None);
        }
        let loaded = &mut channel.transfer.loaded;
        match &tile.descriptors[slot] {
            Some(cached) => *loaded = *cached,
            None => {
                *loaded = Loaded::decode(tile, id);
                tile.descriptors[slot] = Some(*loaded);
            }
        }
        let Descriptor { valid, address, iteration, .. } = loaded.descriptor;
        if !valid {
            return Err(ChannelFlags::DESCRIPTOR_INVALID);
        }

        let next = if iteration.current + 1 < iteration.wrap { iteration.current + 1 } else { 0 };
        if next != iteration.current
            && let Some(cached) = &mut tile.descriptors[slot]
        {
            cached.descriptor.iteration.current = next;
        }

        match (loaded.unpadded_words, channel.id.direction) {
            (Some(words), Direction::Mm2s) => {
                loaded.walk = Walk::new(&axes(&loaded.descriptor), words.into())
            }
            _ => loaded.unpadded_words = None,
        }
        let first = address / WORD_BYTES + u64::from(iteration.current) * u64::from(iteration.step);
        loaded.walk.base = first;
        if tile.space == Space::Shared {
            self.place_among_memory_tiles(index)?;
        }
        Ok(())
    }

    /// Turns a memory tile's view, of its neighbours and itself, into addresses that all share.
    fn place_among_memory_tiles(&mut self, index: usize) -> Result<(), ChannelFlags> {
        const WINDOW: u64 = TileMemories::MEMORY_TILE_WORDS;
        let channel = &self.channels[index];
        let (tile, span) = (&self.tiles[channel.tile], channel.transfer.loaded.walk.span());
        let reachable = |word: u64| {
            let reach = tile.kind.reach_memory(channel.id, (word * WORD_BYTES).try_into().ok()?)?;
            self.beyond(channel.tile, reach.side)
        };
        let within_own = span.start >= WINDOW && span.end <= 2 * WINDOW;
        let first = if span.is_empty() {
            0
        } else if span.end <= WINDOW && tile.is_isolated_from(Side::West) {
            // mlir-aie's `memtile_dmas` tests store and fetch there from a partition's first
            // column, and pass on silicon. Which memory holds the words is not known.
            tile.memory_base + span.start
        } else if within_own || reachable(span.start).and(reachable(span.end - 1)).is_some() {
            tile.memory_base + span.start - WINDOW
        } else {
            return Err(ChannelFlags::MEMORY_UNAVAILABLE);
        };
        self.channels[index].transfer.loaded.walk.base = first;
        Ok(())
    }

    /// A descriptor's operation on a lock, as a request to the tile that has the lock.
    pub(crate) fn reach_lock(
        &self,
        index: usize,
        action: LockAction,
        LockOperand { lock, value }: LockOperand,
    ) -> Result<LockRequest, ChannelFlags> {
        let channel = &self.channels[index];
        let request =
            self.tiles[channel.tile].kind.reach_lock(channel.id, lock).and_then(|reach| {
                let operand = LockOperand { lock: reach.local as u8, value };
                Some(LockRequest { tile: self.beyond(channel.tile, reach.side)?, action, operand })
            });
        request.ok_or(ChannelFlags::LOCK_UNAVAILABLE)
    }

    /// `tile` itself, or its neighbour on `side` if that is not isolated from it.
    pub(crate) fn beyond(&self, tile: usize, side: Option<Side>) -> Option<usize> {
        side.map_or(Some(tile), |side| self.tiles[tile].open_neighbours[side as usize])
    }
}
