//! Loading a descriptor into a channel.

use std::array;

use bennu_regs::{ChannelFlags, Descriptor, DmaRegister, LockAction, LockOperand, Register, Side};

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
    /// The zeros that an MM2S channel adds, and how many words then come from memory.
    pub(super) padding: Option<(Padding, u64)>,
}

impl Loaded {
    fn decode(tile: &Tile, id: u8) -> Self {
        let descriptor = read(tile, id);
        let (axes, length) = (axes(&descriptor), descriptor.length.into());
        let padding = Padding::of(&axes).map(|padding| (padding, padding.data_words(length)));
        Self { descriptor, walk: Walk::new(&axes, length), padding }
    }
}

/// What the registers of descriptor `id` say.
pub(super) fn read(tile: &Tile, id: u8) -> Descriptor {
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
            let (word, field) = Descriptor::iteration_current_field(tile.kind);
            let register = Register::Dma(DmaRegister::Descriptor { id, word: word as u8 });
            tile.registers.update(register, |word| field.set(word, next.into()));
        }

        loaded.padding =
            loaded.padding.filter(|_| channel.id.direction == bennu_regs::Direction::Mm2s);
        if let Some((_, data_words)) = loaded.padding {
            loaded.walk = Walk::new(&axes(&loaded.descriptor), data_words);
        }
        let first = address / WORD_BYTES + u64::from(iteration.current) * u64::from(iteration.step);
        loaded.walk = loaded.walk.starting_at(first);
        if tile.space == Space::Shared {
            self.place_among_memory_tiles(index)?;
        }
        Ok(())
    }

    /// Turns a memory tile's view, of its neighbours and itself, into addresses that all share.
    fn place_among_memory_tiles(&mut self, index: usize) -> Result<(), ChannelFlags> {
        let channel = &self.channels[index];
        let (tile, walk) = (&self.tiles[channel.tile], &channel.transfer.loaded.walk);
        let reachable = |word: u64| {
            let reach = tile.kind.reach_memory(channel.id, (word * WORD_BYTES).try_into().ok()?)?;
            self.beyond(channel.tile, reach.side)
        };
        let span = walk.span();
        if span.is_empty() {
            return Ok(());
        }
        reachable(span.start)
            .and(reachable(span.end - 1))
            .ok_or(ChannelFlags::MEMORY_UNAVAILABLE)?;
        let first = tile.memory_base + span.start - TileMemories::MEMORY_TILE_WORDS;
        let walk = &mut self.channels[index].transfer.loaded.walk;
        *walk = walk.starting_at(first);
        Ok(())
    }

    /// A descriptor's operation on a lock, as a request to the tile that has the lock.
    pub(super) fn reach_lock(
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
