//! Which events a channel raises.

use bennu_regs::events::DmaEvent;
use bennu_regs::{Channel, Direction, DmaRegister, Register, TileKind};

use super::DmaChannel;
use crate::Array;
use crate::tile::Tile;

impl DmaChannel {
    pub(super) fn event_sets(tile: &Tile, id: Channel) -> u8 {
        use bennu_regs::fields::memory_tile::dma_event_channel_selection::*;
        if tile.kind != TileKind::Memory {
            return 1 << id.index;
        }
        let word = tile.registers.get(Register::Dma(DmaRegister::EventSelection));
        let [first, second] = match id.direction {
            Direction::S2mm => [S2MM_SEL0_CHANNEL, S2MM_SEL1_CHANNEL],
            Direction::Mm2s => [MM2S_SEL0_CHANNEL, MM2S_SEL1_CHANNEL],
        }
        .map(|field| u8::from(field.get(word) == u32::from(id.index)));
        first | second << 1
    }

    /// The number of each event that it has for `event`.
    #[inline(always)]
    fn events(&self, event: DmaEvent) -> impl Iterator<Item = u8> + use<> {
        let Self { kind, id, event_sets, .. } = *self;
        let sets = [0, 1].into_iter().filter(move |set| event_sets >> set & 1 != 0);
        sets.map(move |set| kind.dma_event(event, id.direction, set))
    }
}

impl Array {
    #[inline]
    pub(super) fn raise_channel_event(&mut self, index: usize, event: DmaEvent) {
        let unit = self.channels[index].unit;
        self.channels[index].events(event).for_each(|event| self.raise(unit, event));
    }

    #[inline]
    pub(crate) fn hold_channel_event(&mut self, index: usize, event: DmaEvent, on: bool) {
        let unit = self.channels[index].unit;
        self.channels[index].events(event).for_each(|event| self.hold(unit, event, on));
    }

    pub(crate) fn is_channel_event_heard(&self, index: usize, event: DmaEvent) -> bool {
        let channel = &self.channels[index];
        channel.events(event).any(|event| self.units[channel.unit].hears(event))
    }
}
