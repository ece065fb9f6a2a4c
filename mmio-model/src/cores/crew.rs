//! Host threads that share a slice of jobs with their owner.
//!
//! A batch lasts some tens of microseconds, less than it takes to wake a sleeping thread. So the
//! threads poll while batches keep coming, and sleep once they stop.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a thread polls for another batch before it sleeps.
const PATIENCE: Duration = Duration::from_micros(300);

/// One thread's part of a batch. It lives on the owner's stack until its tray says `done`.
struct Share<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panicked: AtomicBool,
}

/// Where a thread finds its share. Whoever takes the pointer out runs it.
#[derive(Default)]
#[repr(align(128))]
struct Tray {
    share: AtomicPtr<Share<'static>>,
    done: AtomicBool,
    closed: AtomicBool,
}

/// Threads besides the owner's.
pub(crate) struct Crew {
    hands: Vec<(Arc<Tray>, JoinHandle<()>)>,
}

impl Crew {
    /// Starts `count` threads, or as many as the system gives.
    pub fn new(count: usize) -> Self {
        let start = |number| {
            let tray = Arc::new(Tray::default());
            let own = tray.clone();
            let builder = thread::Builder::new().name("bennu-cores".into());
            Some((tray, builder.spawn(move || own.serve(number)).ok()?))
        };
        Self { hands: (1..=count).map_while(start).collect() }
    }

    /// The number of threads, the owner's included.
    pub fn size(&self) -> usize {
        self.hands.len() + 1
    }

    /// Calls `work` on each of [`Crew::size`] jobs, job `n` on thread `n` if that one is quick to
    /// start, and returns when all are done.
    pub fn run<Job: Send>(&self, jobs: &mut [Job], work: impl Fn(&mut Job) + Sync) {
        let jobs: Vec<_> = jobs.iter_mut().map(Mutex::new).collect();
        let work =
            |number: usize| work(&mut jobs[number].lock().unwrap_or_else(PoisonError::into_inner));
        let shares: Vec<_> =
            (0..self.size()).map(|_| Share { work: &work, panicked: false.into() }).collect();
        for ((tray, handle), share) in self.hands.iter().zip(&shares[1..]) {
            tray.done.store(false, Ordering::Relaxed);
            tray.share.store(std::ptr::from_ref(share).cast_mut().cast(), Ordering::Release);
            handle.thread().unpark();
        }
        shares[0].perform(0);
        for (number, (tray, _)) in (1..).zip(&self.hands) {
            if !tray.share.swap(std::ptr::null_mut(), Ordering::Acquire).is_null() {
                shares[number].perform(number);
                continue;
            }
            let mut polls = 0u32;
            while !tray.done.load(Ordering::Acquire) {
                pause(&mut polls);
            }
        }
        assert!(
            !shares.iter().any(|share| share.panicked.load(Ordering::Relaxed)),
            "a job panicked"
        );
    }
}

impl Share<'_> {
    /// Never unwinds, so the owner always waits for every share.
    fn perform(&self, number: usize) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(number)));
        self.panicked.store(outcome.is_err(), Ordering::Relaxed);
    }
}

impl Tray {
    fn serve(&self, number: usize) {
        let (mut worked_at, mut polls) = (Instant::now(), 0);
        while !self.closed.load(Ordering::Acquire) {
            if !self.share.load(Ordering::Relaxed).is_null() {
                let taken = self.share.swap(std::ptr::null_mut(), Ordering::Acquire);
                // SAFETY: this thread has taken the pointer out, so `Crew::run` waits for `done`
                // before the share or its work go away.
                if let Some(share) = unsafe { taken.as_ref() } {
                    share.perform(number);
                    self.done.store(true, Ordering::Release);
                }
                (worked_at, polls) = (Instant::now(), 0);
            } else if worked_at.elapsed() < PATIENCE {
                pause(&mut polls);
            } else {
                thread::park();
                worked_at = Instant::now();
            }
        }
    }
}

/// Waits a moment. Now and then it lets another thread have the processor, in case there are too few.
fn pause(polls: &mut u32) {
    *polls = polls.wrapping_add(1);
    if polls.is_multiple_of(1024) { thread::yield_now() } else { std::hint::spin_loop() }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for (tray, handle) in self.hands.drain(..) {
            tray.closed.store(true, Ordering::Release);
            handle.thread().unpark();
            // Its jobs' panics have been reported where they were run.
            _ = handle.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_job_runs_once_in_each_batch() {
        let crew = Crew::new(3);
        let mut counts = vec![0; crew.size()];
        for _ in 0..2000 {
            crew.run(&mut counts, |count| *count += 1);
        }
        assert_eq!(counts, [2000; 4]);
    }
}
