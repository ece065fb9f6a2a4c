//! Learning how a command ended.

use std::fmt;
use std::ops::AddAssign;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::Backend;
use crate::completion::Completion;
use crate::context::SharedContext;
use crate::diagnosis::Finding;

/// The end of one submission, or a [`Timeline`](crate::Timeline)'s reaching of a value.
///
/// It can be waited for, polled or awaited any number of times, and dropping it leaves the command running.
#[derive(Clone)]
#[must_use = "only the fence tells whether the command succeeded"]
pub struct Fence {
    pub(crate) completion: Arc<Completion>,
    pub(crate) backend: Arc<dyn Backend>,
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
        self.completion.progress()
    }

    /// The mistakes that [checking](crate::DeviceOptions::check) has found in the command, once that has ended, well
    /// or badly. No finding makes a command fail.
    pub fn findings(&self) -> &[Finding] {
        self.completion.findings()
    }

    fn wait_until(&self, deadline: Option<Instant>) -> Option<Result<Statistics>> {
        self.backend.wait(&self.completion, deadline);
        self.outcome()
    }

    fn outcome(&self) -> Option<Result<Statistics>> {
        let outcome = self.completion.outcome()?.clone();
        if let Some(context) = self.context.upgrade() {
            context.in_flight.release_ended();
        }
        Some(outcome)
    }
}

/// It needs no particular executor: the device's own thread does the work and wakes the task.
impl Future for Fence {
    type Output = Result<Statistics>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        self.completion.subscribe(task.waker());
        self.outcome().map_or(Poll::Pending, Poll::Ready)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Fence").field("outcome", &self.completion.outcome()).finish()
    }
}

/// What a command did, as modelled. Statistics can be summed with `+=`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Array cycles from the start of the control code to its end.
    pub cycles: u64,
    /// Array cycles spent before that in loading the overlay, if the command had to: at first, and after a failure,
    /// a switch of contexts or a reset. Unless it is zero, the tiles have lost their state.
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
