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

    /// The number that `event` has in each of its tile's sets, if the channel raises that set.
    #[inline(always)]
    fn events(&self, event: DmaEvent) -> [Option<u8>; 2] {
        let number = |set| self.kind.dma_event(event, self.id.direction, set);
        [
            (self.event_sets & 1 != 0).then(|| number(0)),
            (self.event_sets & 2 != 0).then(|| number(1)),
        ]
    }
}

impl Array {
    #[inline(always)]
    pub(super) fn raise_channel_event(&mut self, index: usize, event: DmaEvent) {
        let unit = self.channels[index].unit;
        for event in self.channels[index].events(event).into_iter().flatten() {
            self.raise(unit, event);
        }
    }

    #[inline(always)]
    pub(crate) fn hold_channel_event(&mut self, index: usize, event: DmaEvent, on: bool) {
        let unit = self.channels[index].unit;
        for event in self.channels[index].events(event).into_iter().flatten() {
            self.hold(unit, event, on);
        }
    }

    pub(crate) fn is_channel_event_heard(&self, index: usize, event: DmaEvent) -> bool {
        let channel = &self.channels[index];
        channel
            .events(event)
            .into_iter()
            .flatten()
            .any(|event| self.units[channel.unit].hears(event))
    }
}
