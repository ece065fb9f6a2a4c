//! Follows a core bundle by bundle, for exact timing, observers and the events of instructions.

use bennu_core::{Classes, Stop, Window};
use bennu_regs::events::core as event;

use super::side_of;
use crate::observe::Observation;
use crate::{Array, HostMemory};

/// The events that only a followed core raises.
const CLASS_EVENTS: [(Classes, u8); 5] = [
    (Classes::CALL, event::INSTR_CALL),
    (Classes::RETURN, event::INSTR_RETURN),
    (Classes::VECTOR, event::INSTR_VECTOR),
    (Classes::LOAD, event::INSTR_LOAD),
    (Classes::STORE, event::INSTR_STORE),
];

impl Array {
    /// Decides again whether a core must be followed.
    pub(crate) fn review_observation(&mut self, index: usize) {
        let events = &self.units[self.tiles[self.cores[index].tile].switch_unit()];
        // Running ahead would settle the very races that jitter is to show.
        let is_followed = self.options.exact
            || self.options.jitter.is_some()
            || !self.observers.is_empty()
            || events.traces_addresses()
            || CLASS_EVENTS.iter().any(|&(_, event)| events.hears(event));
        self.cores[index].is_followed = is_followed;
        self.cores[index].core.set_observed(is_followed);
    }

    /// Acts on what a followed core has just done.
    pub(super) fn follow_core(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (now, unit) = (self.now(), &mut self.cores[index]);
        if matches!(unit.stop, Some(Stop::Request(_))) {
            unit.event_pc = (now, unit.core.pc());
        }
        let Some(activity) = unit.core.activity() else { return };
        let issued = activity.issued.take();
        if !activity.accesses.is_empty() {
            self.follow_accesses(index, host);
        }
        let Some(issue) = issued else { return };
        if self.cores[index].event_pc.0 != now {
            self.cores[index].event_pc = (now, issue.pc);
        }
        self.observe(Observation::Issued { core: index, issue });
        for (class, event) in CLASS_EVENTS {
            if issue.classes.contains(class) {
                self.raise_core_event(index, event);
            }
        }
    }

    fn follow_accesses(&mut self, index: usize, host: &mut dyn HostMemory) {
        let Some(activity) = self.cores[index].core.activity() else { return };
        let mut accesses = std::mem::take(&mut activity.accesses);
        let mut stall = 0;
        for access in accesses.drain(..) {
            let tile = self.beyond(self.cores[index].tile, side_of(Window::of(access.address)));
            let owner = tile.and_then(|tile| self.tiles[tile].core());
            self.observe(Observation::Accessed { core: index, owner, access });
            if let Some(owner) = owner.filter(|_| self.options.exact) {
                stall = stall.max(self.use_banks(owner, access, host));
            }
        }
        if stall > 0 {
            self.cores[index].bank_stall = stall;
            self.observe(Observation::BankStall { core: index, cycles: stall });
        }
        // The list goes back, so that no cycle allocates.
        if let Some(activity) = self.cores[index].core.activity() {
            activity.accesses = accesses;
        }
    }
}
