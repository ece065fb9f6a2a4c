//! Monitored fences, after those of WDDM.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use crate::backend::Backend;
use crate::completion::{Completion, Wakeups};
use crate::{Error, Fence, Result, Statistics, lock};

/// The most failed signals that a timeline tells apart. Older ones merge, with the successes between them.
const FAILURES_KEPT: usize = 1024;

/// A 64-bit counter that only rises: a monitored fence. A clone is the same counter.
///
/// The host raises it with [`signal`](Self::signal), and any queue of the device with
/// [`Queue::signal`](crate::Queue::signal). Either waits for it through a [`fence`](Self::fence).
#[derive(Clone)]
pub struct Timeline {
    pub(crate) shared: Arc<SharedTimeline>,
}

pub(crate) struct SharedTimeline {
    pub backend: Arc<dyn Backend>,
    /// The host's right to signal.
    host: Signaller,
}

/// A right to raise a counter. Once the last is released, nobody waits for it in vain.
pub(crate) struct Signaller(Arc<Mutex<Counter>>);

#[derive(Default)]
struct Counter {
    value: u64,
    signallers: usize,
    /// The fences of values that have not been reached.
    pending: BTreeMap<u64, Arc<Completion>>,
    /// In the order of their values.
    failures: VecDeque<Failure>,
}

/// The values from `first` to `last` were reached by a signal that carried `error`.
struct Failure {
    first: u64,
    last: u64,
    error: Error,
}

impl Timeline {
    pub(crate) fn new(backend: &Arc<dyn Backend>) -> Self {
        let counter = Counter { signallers: 1, ..Counter::default() };
        let host = Signaller(Arc::new(Mutex::new(counter)));
        Self { shared: Arc::new(SharedTimeline { backend: backend.clone(), host }) }
    }

    /// The highest value signalled so far, at first 0. Only a fence tells whether the work before it succeeded.
    pub fn value(&self) -> u64 {
        lock(&self.shared.host.0).value
    }

    /// Raises the counter to `value`, unless it is that high already.
    pub fn signal(&self, value: u64) {
        self.shared.change(|host, wakeups| host.signal(value, None, wakeups));
    }

    /// A fence that ends, with empty statistics, once the counter is at least `value`.
    ///
    /// It fails if the signal that first reached `value` carried a failure; or, as [`Error::Abandoned`], if the
    /// timeline is dropped and no queue has such a signal left.
    pub fn fence(&self, value: u64) -> Fence {
        let mut counter = lock(&self.shared.host.0);
        let completion = if value > counter.value {
            counter.pending.entry(value).or_default().clone()
        } else {
            let completion = Completion::new();
            completion.end(counter.outcome(value), &mut Wakeups::default());
            completion
        };
        Fence { completion, backend: self.shared.backend.clone(), context: Weak::new() }
    }
}

impl SharedTimeline {
    /// A right for a queue, which must [release](Signaller::release) it.
    pub fn signaller(&self) -> Signaller {
        lock(&self.host.0).signallers += 1;
        Signaller(self.host.0.clone())
    }

    fn change(&self, change: impl FnOnce(&Signaller, &mut Wakeups)) {
        let mut wakeups = Wakeups::default();
        change(&self.host, &mut wakeups);
        self.backend.notify();
        wakeups.wake();
    }
}

impl Drop for SharedTimeline {
    fn drop(&mut self) {
        self.change(Signaller::release);
    }
}

impl Signaller {
    pub fn signal(&self, value: u64, failure: Option<Error>, wakeups: &mut Wakeups) {
        let counter = &mut *lock(&self.0);
        if value <= counter.value {
            return;
        }
        if let Some(error) = failure {
            counter.record(Failure { first: counter.value + 1, last: value, error });
        }
        counter.value = value;
        while let Some(reached) = counter.pending.first_entry().filter(|it| *it.key() <= value) {
            let (value, completion) = reached.remove_entry();
            completion.end(counter.outcome(value), wakeups);
        }
    }

    pub fn release(&self, wakeups: &mut Wakeups) {
        let mut counter = lock(&self.0);
        counter.signallers -= 1;
        if counter.signallers == 0 {
            let unreachable = std::mem::take(&mut counter.pending).into_values();
            unreachable.for_each(|completion| completion.end(Err(Error::Abandoned), wakeups));
        }
    }
}

impl Counter {
    fn outcome(&self, value: u64) -> Result<Statistics> {
        match self.failures.get(self.failures.partition_point(|failure| failure.last < value)) {
            Some(failure) if failure.first <= value => Err(failure.error.clone()),
            _ => Ok(Statistics::default()),
        }
    }

    fn record(&mut self, failure: Failure) {
        self.failures.push_back(failure);
        if self.failures.len() > FAILURES_KEPT
            && let Some(second) = self.failures.remove(1)
        {
            self.failures[0].last = second.last;
        }
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Timeline").field("value", &self.value()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_failures_merge_and_never_turn_into_successes() {
        let mut counter = Counter::default();
        let last = 4 * FAILURES_KEPT as u64;
        for value in (2..=last).step_by(2) {
            counter.record(Failure { first: value, last: value, error: Error::Abandoned });
        }
        assert_eq!(counter.failures.len(), FAILURES_KEPT);
        assert!((2..=last).step_by(2).all(|value| counter.outcome(value).is_err()));
        assert!([1, last - 1, last + 1].iter().all(|&value| counter.outcome(value).is_ok()));
    }
}
