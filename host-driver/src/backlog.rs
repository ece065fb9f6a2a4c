//! What a context's queue holds back from the device, and how failures travel along it. Every backend keeps one.

use std::collections::VecDeque;

use crate::backend::{Job, Submission};
use crate::completion::Wakeups;
use crate::{ContextInfo, Error, Result, Statistics};

#[derive(Default)]
pub(crate) struct Backlog {
    /// Oldest first.
    queue: VecDeque<Submission>,
    /// What the next command or signal fails with, because a fence before it did.
    cancellation: Option<Error>,
    /// The first failure since the last signal.
    unsignalled: Option<Error>,
}

impl Backlog {
    pub fn push(&mut self, submission: Submission, info: &mut ContextInfo) {
        info.submitted += u64::from(matches!(submission, Submission::Run(_)));
        self.queue.push_back(submission);
    }

    /// Undoes [`take_job`](Self::take_job), for one that never started.
    pub fn put_back(&mut self, job: Job) {
        self.queue.push_front(Submission::Run(job));
    }

    /// Deals with the front if that is ready and needs no device, and says whether it did. `is_busy` is whether the
    /// device has commands of this queue, which nothing may overtake.
    pub fn advance(
        &mut self,
        is_busy: bool,
        info: &mut ContextInfo,
        wakeups: &mut Wakeups,
    ) -> bool {
        match self.queue.front() {
            Some(Submission::Wait(fence)) => match fence.outcome() {
                Some(Ok(_)) => {}
                Some(Err(cause)) if !is_busy => {
                    self.cancellation.get_or_insert_with(|| cause.cancellation());
                }
                _ => return false,
            },
            Some(Submission::Signal(signaller, value)) if !is_busy => {
                let failure = self.unsignalled.take().or(self.cancellation.take());
                signaller.signal(*value, failure, wakeups);
                signaller.release(wakeups);
            }
            Some(Submission::Run(_)) => {
                let cancellation = self.cancellation.take();
                return cancellation.is_some_and(|error| self.fail_job(error, info, wakeups));
            }
            _ => return false,
        }
        self.queue.pop_front().is_some()
    }

    /// The front, if it is a command that waits for no other context. Call [`advance`](Self::advance) first.
    pub fn ready_job(&self) -> Option<&Job> {
        match self.queue.front()? {
            Submission::Run(job) if job.after.iter().all(|it| it.has_ended()) => Some(job),
            _ => None,
        }
    }

    /// Removes the front, if it is a command.
    pub fn take_job(&mut self) -> Option<Job> {
        match self.queue.pop_front_if(|front| matches!(front, Submission::Run(_)))? {
            Submission::Run(job) => Some(job),
            _ => None,
        }
    }

    /// Fails the front if it is a command, and says whether it was.
    pub fn fail_job(
        &mut self,
        error: Error,
        info: &mut ContextInfo,
        wakeups: &mut Wakeups,
    ) -> bool {
        self.take_job().map(|job| self.end(&job, Err(error), info, wakeups)).is_some()
    }

    /// Ends a command that was taken.
    pub fn end(
        &mut self,
        job: &Job,
        outcome: Result<Statistics>,
        info: &mut ContextInfo,
        wakeups: &mut Wakeups,
    ) {
        info.completed += 1;
        if let Err(error) = &outcome {
            info.failed += 1;
            self.unsignalled.get_or_insert_with(|| error.clone());
        }
        job.completion.end(outcome, wakeups);
    }

    /// Fails all that is queued. The device must have none of the queue's commands.
    pub fn abandon(&mut self, info: &mut ContextInfo, wakeups: &mut Wakeups) {
        while let Some(submission) = self.queue.front() {
            match submission {
                Submission::Signal(..) => _ = self.advance(false, info, wakeups),
                Submission::Run(_) => _ = self.fail_job(Error::Abandoned, info, wakeups),
                Submission::Wait(_) => {
                    self.unsignalled.get_or_insert(Error::Abandoned);
                    self.queue.pop_front();
                }
            }
        }
    }
}
