//! Each module's events, and what listens to them: groups, combos, edge detectors, the timer,
//! performance counters, the trace unit, broadcasts, interrupts and the core.
//!
//! An event is a wire that is high for one cycle (*raised*) or for a stretch (*held*). One that
//! nobody listens to only sets a bit. Otherwise the module's logic is evaluated at the end of the
//! cycle, and again in each cycle until its wires are steady.

mod broadcast;
mod counters;
mod interrupts;
mod logic;
mod registers;
mod set;
mod trace;
mod wiring;

use bennu_regs::Module;
use bennu_regs::events::TRUE;

use self::broadcast::Broadcasts;
use self::counters::Counter;
pub(crate) use self::set::EventSet;
use self::trace::TraceUnit;
use self::wiring::Wiring;
use crate::Array;
use crate::agenda::{Actor, Agenda, Role, Time};

/// The event logic of one module.
pub(crate) struct EventUnit {
    pub tile: usize,
    pub module: Module,
    /// The events that anything listens to.
    heard: EventSet,
    held: EventSet,
    /// Heard events that were raised in this cycle.
    raised: EventSet,
    /// Events that have been high, and are not yet in `status` with their groups.
    risen: EventSet,
    status: EventSet,
    /// Errors that have been sent out as interrupts.
    reported: EventSet,
    /// When its group of errors was last heard to rise.
    erred_at: Option<Time>,
    evaluated_at: Option<Time>,
    /// Every wire as last evaluated.
    wires: EventSet,
    /// Those that were only copies of held or raised events, or groups.
    sampled: EventSet,
    /// What the combos and the edge detectors last saw.
    inputs: EventSet,
    wiring: Wiring,
    /// Whether the wiring is new, so that an event that is already high acts too.
    rewired: bool,
    /// When the timer was last zero.
    timer_zero: Time,
    counters: [Counter; 4],
    broadcasts: Broadcasts,
    trace: TraceUnit,
}

impl EventUnit {
    pub fn new(tile: usize, module: Module) -> Self {
        let held = EventSet::from_iter([TRUE]);
        Self {
            tile,
            module,
            heard: EventSet::EMPTY,
            held,
            raised: EventSet::EMPTY,
            risen: EventSet::EMPTY,
            status: EventSet::EMPTY,
            reported: EventSet::EMPTY,
            erred_at: None,
            evaluated_at: None,
            wires: held,
            sampled: held,
            inputs: held,
            wiring: Wiring::default(),
            rewired: false,
            timer_zero: 0,
            counters: Default::default(),
            broadcasts: Broadcasts::default(),
            trace: TraceUnit::default(),
        }
    }

    /// Starts the timer, and forgets the edges that a reset has made.
    pub fn start(&mut self, now: Time) {
        (self.risen, self.timer_zero) = (EventSet::EMPTY, now);
    }

    pub fn hears(&self, event: u8) -> bool {
        self.heard.contains(event)
    }

    pub fn timer(&self, now: Time) -> u64 {
        now - self.timer_zero
    }

    /// Raises `event` for this cycle. `index` is this unit's number.
    #[inline]
    pub fn raise(&mut self, event: u8, index: usize, agenda: &mut Agenda) {
        self.risen.insert(event);
        if self.heard.contains(event) {
            self.raised.insert(event);
            agenda.wake(Actor::new(Role::Events, index));
        }
    }

    /// Raises `events`, and holds those of `levels` high that are in `high` and the others low.
    #[inline]
    pub fn drive(
        &mut self,
        [events, levels, high]: [EventSet; 3],
        index: usize,
        agenda: &mut Agenda,
    ) {
        let held = (self.held - levels) | high;
        let changed = events | (held - self.held) | (self.held - held);
        (self.held, self.risen) = (held, self.risen | changed);
        if !(changed & self.heard).is_empty() {
            self.raised |= events & self.heard;
            agenda.wake(Actor::new(Role::Events, index));
        }
    }

    /// Holds `event` high or low from this cycle on. `index` is this unit's number.
    #[inline]
    pub fn hold(&mut self, event: u8, high: bool, index: usize, agenda: &mut Agenda) {
        if self.held.contains(event) == high {
            return;
        }
        self.held.set(event, high);
        // Whichever way it goes, it has been high.
        self.risen.insert(event);
        if self.heard.contains(event) {
            agenda.wake(Actor::new(Role::Events, index));
        }
    }
}

impl Array {
    pub(crate) fn raise(&mut self, unit: usize, event: u8) {
        self.units[unit].raise(event, unit, &mut self.agenda);
    }

    pub(crate) fn hold(&mut self, unit: usize, event: u8, high: bool) {
        self.units[unit].hold(event, high, unit, &mut self.agenda);
    }
}
