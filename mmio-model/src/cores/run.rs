//! Runs cores ahead of the array, and brings them back into its order when they stop.

use bennu_core::{DataMemory, Detail, Executor, Memories, Request, Stop};
use bennu_regs::Side;
use bennu_regs::events::core::MEMORY_STALL;

use super::CoreUnit;
use crate::agenda::{Actor, Role, Time};
use crate::{Array, HostMemory, RUN_AHEAD};

/// A core that issues this many bundles without reporting a spin is working.
const LONGEST_SPIN: u64 = 256;

/// Tells a core that goes round a loop for nothing from one that works.
#[derive(Default)]
pub(super) struct SpinWatch {
    /// When the last two runs that ended in a spin began, the earlier first.
    began: [Option<Time>; 2],
    /// The core's count of bundles at the last of them.
    bundles: u64,
}

impl CoreUnit {
    /// Whether the core has been round an idle loop twice since `time`.
    pub fn has_spun_since(&self, time: Time) -> bool {
        self.spin.began[0].is_some_and(|began| began > time)
    }

    /// Runs the core until it stops, at `limit` at the latest. Returns whether that may have ended
    /// another core's spin.
    #[inline]
    pub(super) fn issue(&mut self, memories: Memories, limit: Time) -> bool {
        let (began, before) = (self.time, self.core.bundles());
        let stop = self.stop.insert(self.core.run(memories, before + (limit - began)));
        let issued = self.core.bundles() - before;
        self.time += issued;
        self.controls.count_steps(issued);
        self.spin.watch(stop, began, before + issued)
    }
}

impl SpinWatch {
    /// Notes a run from the time `began` to the count `bundles`. Returns whether it may have
    /// changed anything.
    fn watch(&mut self, stop: &Stop, began: Time, bundles: u64) -> bool {
        match stop {
            Stop::Spinning => {
                (self.began, self.bundles) = ([self.began[1], Some(began)], bundles);
                self.began[0].is_none()
            }
            Stop::Limit | Stop::Guarded(_) | Stop::Request(Request::ReadRegister { .. })
                if bundles - self.bundles < LONGEST_SPIN =>
            {
                false
            }
            _ => {
                self.began = [None; 2];
                true
            }
        }
    }
}

impl Array {
    /// Deals with the stop that a core has reached, and then lets it run on.
    pub(crate) fn run_core(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (actor, now) = (Actor::new(Role::Core, index), self.now());
        if self.cores[index].backlog.is_some() && !self.work_off_backlog(index, host) {
            return;
        }
        if self.cores[index].time > now {
            return self.agenda.wake_at(self.cores[index].time, actor);
        }
        if !self.may_run(index) {
            return;
        }
        self.cores[index].time = now;
        if self.cores[index].bank_stall > 0 {
            self.cores[index].bank_stall -= 1;
            self.cores[index].time += 1;
            self.raise_core_event(index, MEMORY_STALL);
            return self.agenda.wake_at(now + 1, actor);
        }
        let was_cut_off = matches!(self.cores[index].stop, Some(Stop::Limit));
        match self.cores[index].stop.take() {
            Some(stop) if !self.serve(index, &stop, host) => {
                self.cores[index].stop = Some(stop);
                return;
            }
            _ => {}
        }
        let stepping = self.cores[index].controls.is_stepping();
        if stepping && self.cores[index].time == now {
            self.watch_program_counter(index);
        }
        if !self.may_run(index) {
            return;
        }
        if self.cores[index].detail != Detail::None {
            return self.issue_observed(index, host);
        }
        let in_step = stepping || self.options.executor == Executor::Reference;
        let in_step = in_step || now < self.cores[index].guarded_by;
        let limit = self.horizon.min(now + if in_step { 1 } else { RUN_AHEAD });
        if self.cores[index].time < limit {
            if self.options.threads > 1 && !in_step && !self.cores[index].shares_memory {
                self.issue_in_company(index, limit, was_cut_off);
            } else {
                self.issue_alone(index, limit);
            }
        }
        self.agenda.wake_at(self.cores[index].time, actor);
    }

    /// Runs one core, with all the memories that it can reach.
    #[inline(always)]
    pub(super) fn issue_alone(&mut self, index: usize, limit: Time) {
        let unit = &mut self.cores[index];
        let tile = &self.tiles[unit.tile];
        let open = tile.open_neighbours.map(|tile| tile.is_some());
        let rows = usize::from(self.geometry.compute_rows);
        let first = usize::from(tile.coord.column) * rows;
        if unit.issue(lend(&mut self.memories.data, index, first, rows, open), limit) {
            self.stir(self.cores[index].tile);
        }
    }
}

/// The memories that core `index` reaches, from all those of columns with `rows` cores each. Its
/// own column starts with core `first`.
#[inline(always)]
fn lend(
    all: &mut [DataMemory],
    index: usize,
    first: usize,
    rows: usize,
    open: [bool; 4],
) -> Memories<'_> {
    let (before, from_own) = all.split_at_mut(index);
    let (earlier_columns, below) = before.split_at_mut(first);
    let (own, above) = from_own.split_at_mut(1);
    let west = index.checked_sub(rows).and_then(|west| earlier_columns.get_mut(west));
    [
        below.last_mut().filter(|_| open[Side::South as usize]),
        west.filter(|_| open[Side::West as usize]),
        above.first_mut().filter(|_| open[Side::North as usize]),
        own.first_mut(),
    ]
}
