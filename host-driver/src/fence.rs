//! Learning how a command ended.

use std::fmt;
use std::ops::AddAssign;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::SyncPoint;
use crate::context::SharedContext;

/// The end of one submission. It can be asked any number of times, and dropping it leaves the command running.
#[derive(Clone)]
#[must_use = "only the fence tells whether the command succeeded"]
pub struct Fence {
    pub(crate) point: Arc<dyn SyncPoint>,
    pub(crate) context: Weak<SharedContext>,
}

impl Fence {
    /// Waits for the command to end, and returns what it did or why it failed.
    pub fn wait(&self) -> Result<Statistics> {
        loop {
            if let Some(outcome) = self.wait_until(None) {
                return outcome;
            }
        }
    }

    /// As [`wait`](Self::wait), but gives `None` if the command is still going after about `timeout`.
    /// A timeout of zero only looks.
    #[must_use = "the command may have failed, or not ended"]
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<Statistics>> {
        self.wait_until(Instant::now().checked_add(timeout))
    }

    /// What the command has done so far, for a progress display.
    pub fn progress(&self) -> Statistics {
        self.point.progress()
    }

    fn wait_until(&self, deadline: Option<Instant>) -> Option<Result<Statistics>> {
        self.point.wait(deadline);
        let outcome = self.point.outcome()?;
        if let Some(context) = self.context.upgrade() {
            context.in_flight.release_ended();
        }
        Some(outcome)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Fence").field("outcome", &self.point.outcome()).finish()
    }
}

/// What a command did, as modelled. Statistics can be summed with `+=`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Array cycles from the start of the control code to its end.
    pub cycles: u64,
    /// Array cycles spent before that in loading the overlay, if the command had to.
    pub load_cycles: u64,
    /// Bundles issued by all cores of the context.
    pub bundles: u64,
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.load_cycles += other.load_cycles;
        self.bundles += other.bundles;
    }
}
