//! Performance counters, worked out from the time when they are read.

use super::EventSet;
use super::wiring::CounterWiring;
use crate::agenda::Time;

#[derive(Clone, Copy, Default)]
pub(super) struct Counter {
    /// Its value at the start of the cycle `since`.
    value: u32,
    since: Time,
    /// Whether it goes up in each cycle from then on.
    counting: bool,
    /// Whether its start event has come, and its stop event has not.
    started: bool,
    resetting: bool,
}

impl Counter {
    pub fn value(&self, now: Time) -> u32 {
        self.value.wrapping_add(if self.counting { (now - self.since) as u32 } else { 0 })
    }

    pub fn set(&mut self, value: u32, now: Time) {
        (self.value, self.since) = (value, now);
    }

    /// The next time at which it counts up to `target`.
    pub fn reaches(&self, target: u32) -> Option<Time> {
        let cycles = Time::from(target.wrapping_sub(self.value).wrapping_sub(1)) + 1;
        self.counting.then_some(self.since + cycles)
    }

    /// Takes in the events of the cycle `now`, which hold until the next call. With one event to
    /// start and stop it, a counter counts the cycles of that event.
    pub fn follow(&mut self, wiring: CounterWiring, wires: &EventSet, now: Time) {
        let [start, stop, reset] =
            [wiring.start, wiring.stop, wiring.reset].map(|it| wires.contains(it));
        self.set(if reset { 0 } else { self.value(now) }, now);
        self.started = start || self.started && !stop && wiring.start != wiring.stop;
        self.counting = self.started && !(reset && self.resetting);
        self.resetting = reset;
    }
}
