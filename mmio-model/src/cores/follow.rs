//! Follows a core bundle by bundle, for exact timing, observers and the events of instructions.

use bennu_core::{Classes, Detail, Executor, Stop};
use bennu_regs::events::core as event;

use super::Backlog;
use crate::agenda::{Actor, Role, Time};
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

/// With exact timing, the most bundles that a core issues before they meet the banks.
const LONGEST_RUN: Time = 256;
/// Conflicts hardly ever stretch a run by more than this factor.
const STRETCH: Time = 4;

impl Array {
    /// Decides again whether a core must be followed.
    pub(crate) fn review_observation(&mut self, index: usize) {
        let events = &self.units[self.tiles[self.cores[index].tile].switch_unit()];
        // Running ahead would settle the very races that jitter is to show.
        let is_followed = self.options.jitter.is_some()
            || !self.observers.is_empty()
            || events.traces_addresses()
            || CLASS_EVENTS.iter().any(|&(_, event)| events.hears(event));
        let shows_stalls =
            events.hears(event::MEMORY_STALL) || self.options.executor == Executor::Reference;
        let detail = match self.options.exact {
            exact if is_followed || exact && shows_stalls => Detail::Bundles,
            true => Detail::Accesses,
            false => Detail::None,
        };
        self.cores[index].detail = detail;
        self.cores[index].core.set_detail(detail);
    }

    /// Runs a core that records what it does.
    #[inline(never)]
    pub(super) fn issue_observed(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (now, unit) = (self.now(), &self.cores[index]);
        let (began, before) = (unit.time, unit.core.bundles());
        let in_step = unit.detail == Detail::Bundles || unit.controls.is_stepping();
        let run = if in_step || now < unit.guarded_by {
            1
        } else {
            ((self.horizon - now) / STRETCH).clamp(1, LONGEST_RUN)
        };
        if began < now + run {
            self.issue_alone(index, now + run);
            if in_step {
                self.follow_core(index, host);
            } else {
                self.cores[index].backlog = Some(Backlog::new(began, before));
                if !self.work_off_backlog(index, host) {
                    return;
                }
            }
        }
        self.agenda.wake_at(self.cores[index].time, Actor::new(Role::Core, index));
    }

    /// Acts on what a followed core has just done.
    fn follow_core(&mut self, index: usize, host: &mut dyn HostMemory) {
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
            let owner = self.owner_of(index, access);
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
