//! The registers of a module's events, timer and counters.

use std::ops::Range;

use bennu_regs::events::{NONE, TIMER_SYNC};
use bennu_regs::fields::core::timer_control;
use bennu_regs::{EventRegister, MaskAccess, Register};

use super::{EventSet, EventUnit, wiring};
use crate::agenda::{Actor, Role};
use crate::cores::Action;
use crate::{Array, RUN_AHEAD};

impl Array {
    /// The sticky flags of a unit's events, brought up to date.
    pub(super) fn latched_events(&mut self, index: usize) -> &mut EventSet {
        let unit = &mut self.units[index];
        let groups = wiring::groups(&self.tiles[unit.tile].registers, unit.module);
        let high = unit.held | (unit.wires - unit.sampled);
        unit.status |= wiring::with_groups(groups, std::mem::take(&mut unit.risen) | high);
        &mut unit.status
    }

    pub(crate) fn read_events(&mut self, index: usize, register: EventRegister) -> Option<u32> {
        let (unit, now) = (&self.units[index], self.agenda.now);
        match register {
            EventRegister::Status(word) => Some(self.latched_events(index).0[usize::from(word)]),
            EventRegister::Timer(half) => {
                Some((unit.timer(now) >> (u32::BITS * u32::from(half))) as u32)
            }
            EventRegister::TraceStatus => Some(unit.trace.status(&unit.wiring.trace)),
            EventRegister::Counter(number) => {
                let value = unit.counters[usize::from(number)].value(now);
                let wiring = unit.wiring.counters[usize::from(number)];
                let register = Register::Events(unit.module, register);
                self.check_modelled(
                    index,
                    register,
                    "counting",
                    &[wiring.start, wiring.stop, wiring.reset],
                );
                Some(value)
            }
            _ => None,
        }
    }

    /// Faults if `register` puts to some `purpose` an event that the model never raises.
    pub(crate) fn check_modelled(
        &mut self,
        index: usize,
        register: Register,
        purpose: &str,
        events: &[u8],
    ) {
        let EventUnit { tile, module, .. } = self.units[index];
        if let Some(&event) = events.iter().find(|&&it| wiring::is_unmodelled(module, it)) {
            let name = module.event_name(event).unwrap_or_default();
            self.unmodelled(tile, register, format!("{purpose} the event {name}"));
        }
    }

    pub(crate) fn write_events(&mut self, index: usize, register: EventRegister, word: u32) {
        let (EventUnit { tile, module, .. }, now) = (&self.units[index], self.agenda.now);
        let (tile, module) = (*tile, *module);
        let named = |register| Register::Events(module, register);
        match register {
            EventRegister::Generate => match module.event_field().get(word) as u8 {
                NONE => {}
                event => self.raise(index, event),
            },
            EventRegister::Status(number) => {
                self.latched_events(index).0[usize::from(number)] &= !word;
                let unit = &mut self.units[index];
                unit.reported = unit.reported & unit.status;
            }
            EventRegister::Counter(number) => {
                self.units[index].counters[usize::from(number)].set(word, now);
                self.agenda.wake(Actor::new(Role::Events, index));
            }
            EventRegister::Block(switch, side, access) => {
                let mask = named(EventRegister::Block(switch, side, MaskAccess::Value));
                self.tiles[tile].registers.write_mask(mask, access, word);
                self.review_broadcasts(index);
            }
            EventRegister::Timer(_) | EventRegister::TraceStatus | EventRegister::Watchpoint(_) => {
                self.tiles[tile].registers.write(named(register), word);
            }
            EventRegister::GroupEnable(_)
            | EventRegister::Broadcast(_)
            | EventRegister::TraceControl
            | EventRegister::TracePacket
            | EventRegister::TraceEvents(_)
            | EventRegister::ComboInputs
            | EventRegister::ComboControl
            | EventRegister::EdgeControl
            | EventRegister::TimerControl
            | EventRegister::TimerTrigger(_)
            | EventRegister::CounterStartStop(_)
            | EventRegister::CounterReset
            | EventRegister::CounterEventValue(_) => {
                if matches!(register, EventRegister::GroupEnable(_)) {
                    // What has happened so far belongs to the groups as they were.
                    self.latched_events(index);
                }
                self.tiles[tile].registers.write(named(register), word);
                self.rewire_events(index);
                if register == EventRegister::TimerControl && timer_control::RESET.is_set(word) {
                    self.units[index].timer_zero = now;
                    self.raise(index, TIMER_SYNC);
                }
            }
        }
    }

    /// Whether the wake of a unit in `units` may lead to more than counting: an event can set a
    /// core going, or an error may be on its way to the interrupt controllers.
    pub(crate) fn events_matter(&self, units: Range<usize>) -> bool {
        let starts_core = |unit: &EventUnit| {
            let starts = [Action::Enable, Action::Resume, Action::Step];
            unit.wiring.core.iter().any(|(_, action)| starts.contains(action))
        };
        let erred_lately = |unit: &EventUnit| {
            unit.wiring.with_groups(unit.raised).contains(unit.module.error_group_event())
                || unit.erred_at.is_some_and(|time| self.now() < time + RUN_AHEAD)
        };
        self.units[units].iter().any(|unit| starts_core(unit) || erred_lately(unit))
    }
}
