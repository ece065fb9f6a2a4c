//! Who runs the board, and when.
//!
//! Waking a thread costs more than a short command does, so a thread that waits for a command runs the board itself.
//! The device's own thread steps in when there is work and nobody waits. Whoever runs the board takes it out of the
//! shared state for one slice, so that posting work never waits for the model. The device's thread also wakes
//! the tasks whose futures have ended, since only it is sure to hold no lock.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::hardware::Hardware;
use crate::completion::Wakeups;
use crate::lock;

/// How long the device's thread leaves new work for its submitter, who usually waits for it next.
const GRACE: Duration = Duration::from_micros(200);

type Work = Box<dyn FnOnce(&mut Hardware) + Send>;
type Guard<'a> = MutexGuard<'a, State>;

pub(super) struct Engine {
    state: Mutex<State>,
    /// Tells callers that the hardware has come back.
    returned: Condvar,
    /// Tells the device's thread that it is needed.
    needed: Condvar,
}

struct State {
    /// `None` while some thread has it out.
    hardware: Option<Box<Hardware>>,
    /// Posted while the hardware was out, and applied in order when it returns.
    inbox: Vec<Work>,
    wakeups: Wakeups,
    /// Threads that wait for a command.
    waiters: usize,
    /// Threads that want the hardware for a call of their own. They go before the waiters.
    claimants: usize,
    is_thread_parked: bool,
    is_stopping: bool,
}

impl State {
    fn can_run(&self) -> bool {
        self.claimants == 0 && self.hardware.as_ref().is_some_and(|it| it.is_busy())
    }

    fn needs_thread(&self) -> bool {
        self.waiters == 0 && self.can_run()
    }
}

impl Engine {
    pub fn new(hardware: Hardware) -> Arc<Self> {
        let state = State {
            hardware: Some(Box::new(hardware)),
            inbox: Vec::new(),
            wakeups: Wakeups::default(),
            waiters: 0,
            claimants: 0,
            is_thread_parked: false,
            is_stopping: false,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            returned: Condvar::new(),
            needed: Condvar::new(),
        })
    }

    /// Has brief `work` done after all that was posted before it, without waiting.
    pub fn post(&self, work: impl FnOnce(&mut Hardware) + Send + 'static) {
        let mut state = lock(&self.state);
        match &mut state.hardware {
            Some(hardware) => work(hardware),
            None => state.inbox.push(Box::new(work)),
        }
        self.leave(state);
    }

    /// Does brief `work` as soon as the present slice is over, and returns its result.
    pub fn call<T>(&self, work: impl FnOnce(&mut Hardware) -> T) -> T {
        let mut state = lock(&self.state);
        state.claimants += 1;
        let result = loop {
            match &mut state.hardware {
                Some(hardware) => break work(hardware),
                None => state = sleep(&self.returned, state, None),
            }
        };
        state.claimants -= 1;
        self.leave(state);
        result
    }

    /// Runs the board, or lets another waiter do so, until `is_done` or the deadline.
    pub fn run_until(&self, deadline: Option<Instant>, is_done: impl Fn() -> bool) {
        let is_over = || is_done() || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_over() {
            return;
        }
        let mut state = lock(&self.state);
        state.waiters += 1;
        while !is_over() {
            state = if state.can_run() {
                self.run_slice(state, 1)
            } else {
                let timeout = deadline.map(|at| at.saturating_duration_since(Instant::now()));
                sleep(&self.returned, state, timeout)
            };
        }
        state.waiters -= 1;
        self.leave(state);
    }

    /// The body of the device's thread.
    pub fn serve(&self) {
        let mut state = lock(&self.state);
        while !state.is_stopping {
            if !state.wakeups.is_empty() {
                let wakeups = std::mem::take(&mut state.wakeups);
                drop(state);
                wakeups.wake();
                state = lock(&self.state);
                continue;
            }
            if state.needs_thread() {
                state = self.run_slice(state, 0);
                continue;
            }
            state.is_thread_parked = true;
            state = sleep(&self.needed, state, None);
            if !state.is_stopping && state.wakeups.is_empty() {
                state = sleep(&self.needed, state, Some(GRACE));
            }
        }
    }

    /// Makes [`serve`](Self::serve) return.
    pub fn stop(&self) {
        lock(&self.state).is_stopping = true;
        self.needed.notify_one();
    }

    /// `own_waiters` is 1 if the calling thread is counted among the waiters.
    fn run_slice<'a>(&'a self, mut state: Guard<'a>, own_waiters: usize) -> Guard<'a> {
        let Some(mut hardware) = state.hardware.take() else { return state };
        drop(state);
        hardware.run_slice();
        let mut state = lock(&self.state);
        state.inbox.drain(..).for_each(|work| work(&mut hardware));
        state.hardware = Some(hardware);
        self.pass_wakeups(&mut state);
        if state.waiters + state.claimants > own_waiters {
            self.returned.notify_all();
        }
        state
    }

    fn pass_wakeups(&self, state: &mut State) {
        if let Some(hardware) = state.hardware.as_mut().filter(|it| !it.common.wakeups.is_empty()) {
            state.wakeups.append(&mut hardware.common.wakeups);
            self.needed.notify_one();
        }
    }

    /// Hands any remaining work to a waiter, or else to the device's thread.
    fn leave(&self, mut state: Guard) {
        self.pass_wakeups(&mut state);
        if state.waiters > 0 && state.hardware.is_some() {
            self.returned.notify_all();
        }
        if state.is_thread_parked && state.needs_thread() {
            state.is_thread_parked = false;
            drop(state);
            self.needed.notify_one();
        }
    }
}

fn sleep<'a>(signal: &Condvar, state: Guard<'a>, timeout: Option<Duration>) -> Guard<'a> {
    match timeout {
        Some(timeout) => {
            signal.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0
        }
        None => signal.wait(state).unwrap_or_else(PoisonError::into_inner),
    }
}
