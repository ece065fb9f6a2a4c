//! DRM's timelines: one for each context's commands, and any that programs make.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use bennu::Fence;

use super::lock;
use super::memory::Memory;
use super::refusal::{Result, refuse};

/// How often a wait that the host's clock has ended looks at the model's.
const TICK: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Timeline(Mutex<State>);

#[derive(Default)]
struct State {
    reached: u64,
    submitted: u64,
    /// The modelled cycles of the commands that have ended, and the command that comes next.
    cycles: u64,
    running: Option<Fence>,
    /// The file that stands for the timeline in other processes.
    token: Option<Memory>,
}

/// What all timelines share.
#[derive(Default)]
pub struct Timelines {
    /// Those that have been exported, by the inode of the token.
    exported: Mutex<BTreeMap<u64, Weak<Timeline>>>,
    /// Goes with that lock.
    changed: Condvar,
}

/// What a wait is for.
#[derive(Default)]
pub struct Wait {
    pub points: Vec<(Arc<Timeline>, u64)>,
    pub needs_all: bool,
    /// Whether it is enough that a point's command has been submitted.
    pub needs_submission_only: bool,
    pub timeout: Option<Duration>,
}

impl Timeline {
    pub fn reached(&self) -> u64 {
        lock(&self.0).reached
    }

    pub fn submitted(&self) -> u64 {
        lock(&self.0).submitted
    }

    /// The point of a new command.
    pub fn extend(&self) -> u64 {
        let mut state = lock(&self.0);
        state.submitted += 1;
        state.submitted
    }

    /// Waits for a command, whose progress is meanwhile the timeline's clock.
    pub fn follow(&self, fence: &Fence) -> bennu::Result<bennu::Statistics> {
        lock(&self.0).running = Some(fence.clone());
        let outcome = fence.wait();
        let mut state = lock(&self.0);
        (state.running, state.cycles) = (None, state.cycles + fence.progress().cycles);
        outcome
    }

    /// The modelled cycles that its commands have taken, or `None` if it has none left to run.
    fn clock(&self) -> Option<u64> {
        let state = lock(&self.0);
        let running = state.running.as_ref().map_or(0, |fence| fence.progress().cycles);
        (state.reached < state.submitted).then_some(state.cycles + running)
    }
}

impl Timelines {
    pub fn signal(&self, timeline: &Timeline, point: u64) {
        let mut state = lock(&timeline.0);
        (state.reached, state.submitted) = (state.reached.max(point), state.submitted.max(point));
        drop(state);
        self.notify();
    }

    /// Has every wait look again.
    pub fn notify(&self) {
        drop(lock(&self.exported));
        self.changed.notify_all();
    }

    /// The index of a point that was reached, or `None` after the timeout.
    ///
    /// A timeout was chosen for the real chip, which is faster than the model. So while there are commands to run,
    /// it lasts until they have also taken that long in modelled time, at a cycle a nanosecond.
    pub fn wait(&self, wait: &Wait) -> Option<usize> {
        let deadline = wait.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let cycles =
            wait.timeout.and_then(|timeout| timeout.as_nanos().try_into().ok()).unwrap_or(u64::MAX);
        let clocks = || wait.points.iter().map(|(timeline, _)| timeline.clock());
        let ends: Vec<_> =
            clocks().map(|clock| clock.map(|now| now.saturating_add(cycles))).collect();
        let has_come = |(timeline, point): &(Arc<Timeline>, u64)| {
            *point
                <= if wait.needs_submission_only {
                    timeline.submitted()
                } else {
                    timeline.reached()
                }
        };
        let mut guard = lock(&self.exported);
        loop {
            // The clocks come first: one stops when its point is reached.
            let is_running = clocks().zip(&ends).any(|(now, end)| now.is_some() && now < *end);
            let first = wait.points.iter().position(has_come);
            if first.is_some() && (!wait.needs_all || wait.points.iter().all(has_come)) {
                return first;
            }
            let left =
                deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            if left.is_zero() && !is_running {
                return None;
            }
            guard = self
                .changed
                .wait_timeout(guard, left.max(TICK))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    pub fn export(&self, timeline: &Arc<Timeline>) -> Result<OwnedFd> {
        let mut exported = lock(&self.exported);
        let mut state = lock(&timeline.0);
        let token = match &mut state.token {
            Some(token) => token,
            none => none.insert(Memory::zeroed(0)?),
        };
        exported.retain(|_, timeline| timeline.strong_count() > 0);
        exported.insert(token.file.metadata()?.ino(), Arc::downgrade(timeline));
        Ok(token.export()?)
    }

    pub fn import(&self, token: OwnedFd) -> Result<Arc<Timeline>> {
        let inode = File::from(token).metadata()?.ino();
        match lock(&self.exported).get(&inode).and_then(Weak::upgrade) {
            Some(timeline) => Ok(timeline),
            None => refuse!(INVAL, "the descriptor is no fence that a program still has"),
        }
    }
}
