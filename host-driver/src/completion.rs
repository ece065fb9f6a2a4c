//! What lies behind a fence: an outcome that is set once.

use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;

use crate::diagnosis::Finding;
use crate::{Result, Statistics, lock};

/// The end of a command, or a timeline's reaching of a value.
#[derive(Default)]
pub(crate) struct Completion {
    outcome: OnceLock<Result<Statistics>>,
    progress: Mutex<Statistics>,
    findings: OnceLock<Vec<Finding>>,
    wakers: Mutex<Vec<Waker>>,
}

/// Tasks whose fences have ended. Waking runs the caller's code, so it is put off until no lock is held.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups(Vec<Waker>);

impl Completion {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn outcome(&self) -> Option<&Result<Statistics>> {
        self.outcome.get()
    }

    pub fn has_ended(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn progress(&self) -> Statistics {
        *lock(&self.progress)
    }

    pub fn set_progress(&self, statistics: Statistics) {
        *lock(&self.progress) = statistics;
    }

    pub fn findings(&self) -> &[Finding] {
        self.findings.get().map_or(&[], Vec::as_slice)
    }

    pub fn set_findings(&self, findings: Vec<Finding>) {
        self.findings.get_or_init(|| findings);
    }

    /// Has `waker` woken at the end. Look at the outcome afterwards, in case that has come.
    pub fn subscribe(&self, waker: &Waker) {
        let waker = waker.clone();
        let mut wakers = lock(&self.wakers);
        if !self.has_ended() && !wakers.iter().any(|known| known.will_wake(&waker)) {
            wakers.push(waker);
        }
    }

    pub fn end(&self, outcome: Result<Statistics>, wakeups: &mut Wakeups) {
        let is_first = self.outcome.set(outcome).is_ok();
        debug_assert!(is_first, "a fence was signalled twice");
        wakeups.0.append(&mut lock(&self.wakers));
    }
}

/// A completion equals only itself.
impl PartialEq for Completion {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Completion {}

impl Wakeups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn append(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    pub fn wake(self) {
        self.0.into_iter().for_each(Waker::wake);
    }
}
