//! The two levels of interrupt controller in an interface tile.

use std::iter;

use bennu_regs::events::BROADCAST_LINES;
use bennu_regs::{InterruptRegister, MaskAccess, Module, Register, Side};

use super::broadcast::{Incoming, SWITCHES};
use super::{EventSet, wiring};
use crate::Array;
use crate::agenda::{Actor, Role};
use crate::signal::{ErrorInterrupt, Signal};

impl Array {
    pub(crate) fn write_interrupts(&mut self, tile: usize, register: InterruptRegister, word: u32) {
        use InterruptRegister::*;
        let (mask, access) = match register {
            FirstEnable(switch) => (FirstMask(switch), MaskAccess::Set),
            FirstDisable(switch) => (FirstMask(switch), MaskAccess::Clear),
            SecondEnable => (SecondMask, MaskAccess::Set),
            SecondDisable => (SecondMask, MaskAccess::Clear),
            BlockNorth(switch, access) => (BlockNorth(switch, MaskAccess::Value), access),
            _ => (register, MaskAccess::Value),
        };
        self.tiles[tile].registers.write_mask(Register::Interrupt(mask), access, word);
        let unit = self.tiles[tile].switch_unit();
        match register {
            FirstEvents(_) => self.rewire_events(unit),
            _ => self.agenda.wake(Actor::new(Role::Events, unit)),
        }
    }

    fn interrupt_register(&self, tile: usize, register: InterruptRegister) -> u32 {
        self.tiles[tile].registers.get(Register::Interrupt(register))
    }

    /// Whether either first-level controller has latched an input.
    pub(super) fn is_interrupting(&self, tile: usize) -> bool {
        SWITCHES
            .iter()
            .any(|&it| self.interrupt_register(tile, InterruptRegister::FirstStatus(it)) != 0)
    }

    /// Latches the enabled ones of `inputs`. Returns those that are pending, and those that are new.
    fn latch(
        &mut self,
        tile: usize,
        mask: InterruptRegister,
        status: InterruptRegister,
        inputs: u32,
    ) -> (u32, u32) {
        let (enabled, before) =
            (self.interrupt_register(tile, mask), self.interrupt_register(tile, status));
        self.tiles[tile].registers.update(Register::Interrupt(status), |it| it | inputs & enabled);
        ((before | inputs) & enabled, inputs & enabled & !before)
    }

    /// Runs both levels, and adds the lines that the first level drives to `own`.
    pub(super) fn run_interrupt_controllers(
        &mut self,
        unit: usize,
        incoming: &Incoming,
        own: &mut [u16; 2],
    ) {
        use InterruptRegister::*;
        let tile = self.units[unit].tile;
        for (index, switch) in SWITCHES.into_iter().enumerate() {
            let unit = &self.units[unit];
            let events = (BROADCAST_LINES..).zip(unit.wiring.interrupts[index]);
            let events = events.filter(|&(_, event)| unit.wires.contains(event));
            let inputs =
                events.fold(u32::from(incoming.from_north[index]), |all, (bit, _)| all | 1 << bit);
            if self.latch(tile, FirstMask(switch), FirstStatus(switch), inputs).0 != 0 {
                own[index] |= 1 << self.interrupt_register(tile, FirstLine(switch));
            }
        }
        let lines = own[0] | own[1] | incoming.at(0) | incoming.at(1);
        let (_, new) = self.latch(tile, SecondMask, SecondStatus, lines.into());
        if new != 0 {
            self.report_errors(tile, new.trailing_zeros() as u8);
        }
    }

    /// Sends an interrupt for each error that is new in the partition of the interface tile `tile`,
    /// or for its broadcast line `line` if there has been none.
    fn report_errors(&mut self, tile: usize, line: u8) {
        let edge = |side: Side| {
            let beside = |&tile: &usize| self.tiles[tile].open_neighbours[side as usize];
            self.tiles[iter::successors(Some(tile), beside).last().unwrap_or(tile)].coord.column
        };
        let tiles = self.tiles_in(edge(Side::West)..edge(Side::East) + 1);
        let mut any = false;
        for index in self.tiles[tiles.start].units.start..self.tiles[tiles.end - 1].units.end {
            let status = *self.latched_events(index);
            let super::EventUnit { tile, module, reported, .. } = self.units[index];
            let errors = wiring::groups(&self.tiles[tile].registers, module)
                .find(|&(group, _)| group == module.error_group_event())
                .map_or(EventSet::EMPTY, |(_, members)| members & status);
            any |= !errors.is_empty();
            self.units[index].reported = errors;
            for event in (errors - reported).iter() {
                self.signal(Signal::Error(ErrorInterrupt {
                    tile: self.tiles[tile].coord,
                    module,
                    event,
                }));
            }
        }
        if !any {
            let (tile, module) = (self.tiles[tile].coord, Module::Shim);
            self.signal(Signal::Error(ErrorInterrupt {
                tile,
                module,
                event: module.broadcast_event(line),
            }));
        }
    }
}
