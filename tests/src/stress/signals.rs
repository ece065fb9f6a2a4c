//! Watches that each fence is signalled exactly once.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use bennu::{Fence, Statistics};

/// A signal that has not come after this long is taken to be lost.
const PATIENCE: Duration = Duration::from_secs(120);

/// Counts the tasks that a fence did not wake exactly once.
#[derive(Default)]
pub(super) struct Signals {
    lost: AtomicU64,
    repeated: AtomicU64,
}

/// A fence, with a task that awaits it.
pub(super) struct Watched(Fence);

struct Task {
    signals: Arc<Signals>,
    is_waiting: AtomicBool,
    wakes: AtomicU64,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, SeqCst);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let count = match self.wakes.load(SeqCst) {
            0 if self.is_waiting.load(SeqCst) => &self.signals.lost,
            0 | 1 => return,
            _ => &self.signals.repeated,
        };
        count.fetch_add(1, SeqCst);
    }
}

impl Signals {
    pub fn watch(self: &Arc<Self>, mut fence: Fence) -> Watched {
        let task = Task { signals: self.clone(), is_waiting: false.into(), wakes: 0.into() };
        let task = Arc::new(task);
        let poll = Pin::new(&mut fence).poll(&mut Context::from_waker(&Waker::from(task.clone())));
        task.is_waiting.store(poll.is_pending(), SeqCst);
        Watched(fence)
    }

    /// Checks, once every fence has ended and been dropped, that each waiting task was woken once.
    pub fn check(self: Arc<Self>) -> Result<()> {
        // The device's thread may have yet to wake the last tasks.
        let deadline = Instant::now() + PATIENCE;
        while Arc::strong_count(&self) > 1 {
            ensure!(Instant::now() < deadline, "a task still waits for its fence");
            thread::yield_now();
        }
        let [lost, repeated] = [&self.lost, &self.repeated].map(|count| count.load(SeqCst));
        ensure!(lost + repeated == 0, "{lost} fences woke no task, and {repeated} woke one twice");
        Ok(())
    }
}

impl Watched {
    /// How the command ended, which the fence must say again when it is asked again.
    pub fn outcome(&self) -> Result<bennu::Result<Statistics>> {
        let first = self.0.wait_timeout(PATIENCE).context("a fence was lost")?;
        let second = self.0.wait_timeout(Duration::ZERO).context("a fence took back its end")?;
        ensure!(first.as_ref().ok() == second.as_ref().ok(), "{first:?} became {second:?}");
        Ok(first)
    }
}
