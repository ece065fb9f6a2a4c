//! What happened when: event by event up to a limit, and as a coarse curve without one.

use std::collections::VecDeque;
use std::ops::Range;

use bennu_regs::TileCoord;

use super::{Party, State};
use crate::Time;

/// The most events that are kept: the first half of this many, and the last half.
pub const MOST_EVENTS: usize = 500_000;

/// A shorter stall is counted, but is no event.
pub const SHORTEST_STALL: Time = 16;

/// The most bins of a [`Pulse`].
const BINS: Time = 512;

/// A lock: its tile, and its number there.
pub type LockId = (TileCoord, u8);

/// Something that lasted, or a change at one moment.
#[derive(Clone, Debug)]
pub struct Event {
    /// When.
    pub cycles: Range<Time>,
    /// What.
    pub kind: EventKind,
}

/// What an [`Event`] is.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum EventKind {
    /// The command with this number, from 1, ran.
    Command(u64),
    /// Its control code waited for a token or polled a register.
    ControlWait,
    /// A core issued bundles, the first of them at `pc`.
    Compute { tile: TileCoord, pc: u16, bundles: u64 },
    /// A core was held by the instruction at `pc`.
    Stall { tile: TileCoord, pc: u16, state: State, lock: Option<LockId> },
    /// An idle channel got ready for its first task.
    StartUp(Party),
    /// A channel waited for its descriptor's lock.
    LockWait { channel: Party, descriptor: u8, lock: LockId },
    /// A channel had a transfer under way, and had moved `words` of its `length` at the end.
    Transfer { channel: Party, descriptor: u8, words: u32, length: u32 },
    /// A lock had this value from then on.
    Lock { lock: LockId, value: u8 },
}

/// The first and the last events of a recording, in the order in which they ended.
#[derive(Clone, Debug, Default)]
pub struct Events {
    first: Vec<Event>,
    last: VecDeque<Event>,
    dropped: u64,
    /// When the first and the last of those ended.
    gap: Range<Time>,
}

impl Events {
    pub(super) fn push(&mut self, cycles: Range<Time>, kind: EventKind) {
        if self.first.len() < MOST_EVENTS / 2 {
            return self.first.push(Event { cycles, kind });
        }
        if self.last.len() == MOST_EVENTS / 2
            && let Some(Event { cycles: Range { end, .. }, .. }) = self.last.pop_front()
        {
            let start = if self.dropped == 0 { end } else { self.gap.start };
            (self.dropped, self.gap) = (self.dropped + 1, start..end.max(self.gap.end));
        }
        self.last.push_back(Event { cycles, kind });
    }

    /// Those that were kept.
    pub fn iter(&self) -> impl Iterator<Item = &Event> {
        self.first.iter().chain(&self.last)
    }

    /// How many were not, and the cycles in which they ended.
    pub fn dropped(&self) -> Option<(u64, Range<Time>)> {
        (self.dropped > 0).then(|| (self.dropped, self.gap.clone()))
    }
}

/// Busy cycles over time, in bins that double in width as the time grows.
#[derive(Clone, Debug, Default)]
pub struct Pulse {
    /// The width of a bin, as a power of two.
    scale: u32,
    bins: Vec<f64>,
}

impl Pulse {
    /// Spreads `busy` cycles evenly over `cycles`.
    pub(super) fn add(&mut self, cycles: Range<Time>, busy: u64) {
        if cycles.is_empty() {
            return;
        }
        self.reach(cycles.end);
        let level = busy as f64 / (cycles.end - cycles.start) as f64;
        for bin in cycles.start >> self.scale..=(cycles.end - 1) >> self.scale {
            let end = cycles.end.min((bin + 1) << self.scale);
            self.bins[bin as usize] += level * (end - cycles.start.max(bin << self.scale)) as f64;
        }
    }

    /// The share of its cycles that were busy, for each of equal parts of the first `cycles`.
    pub fn levels(&self, cycles: Time) -> Vec<f64> {
        let mut whole = self.clone();
        whole.reach(cycles);
        let width = |bin: Time| (cycles - (bin << whole.scale)).min(1 << whole.scale) as f64;
        let bins = (0..cycles.div_ceil(1 << whole.scale)).zip(&whole.bins);
        bins.map(|(bin, busy)| (busy / width(bin)).min(1.0)).collect()
    }

    fn reach(&mut self, end: Time) {
        while end > BINS << self.scale {
            self.bins = self.bins.chunks(2).map(|pair| pair.iter().sum()).collect();
            self.scale += 1;
        }
        self.bins.resize(self.bins.len().max(end.div_ceil(1 << self.scale) as usize), 0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_start_and_its_end() {
        let (mut events, half) = (Events::default(), MOST_EVENTS as u64 / 2);
        (0..2 * half).for_each(|cycle| events.push(cycle..cycle, EventKind::ControlWait));
        assert_eq!(events.dropped(), None);
        (2 * half..3 * half).for_each(|cycle| events.push(cycle..cycle, EventKind::ControlWait));
        assert_eq!(events.dropped(), Some((half, half..2 * half - 1)));
        assert!(events.iter().map(|it| it.cycles.end).eq((0..half).chain(2 * half..3 * half)));
    }

    #[test]
    fn a_pulse_keeps_its_shape_as_it_grows() {
        let mut pulse = Pulse::default();
        pulse.add(0..100, 100);
        pulse.add(100..1 << 20, (1 << 20) - 100);
        pulse.add(3 << 20..4 << 20, 1 << 19);
        let quarter = |level| [level; BINS as usize / 4];
        assert_eq!(pulse.levels(4 << 20), [1.0, 0.0, 0.0, 0.5].map(quarter).as_flattened());
    }
}
