//! One hardware context and its software queue, which outlast any one start of the firmware.

use std::collections::VecDeque;

use super::connection::{Connection, Ended, Space};
use super::hardware::Common;
use super::link::Link;
use super::management::Management;
use super::residency::Shortage;
use crate::backend::{CuConfig, Hwctx, Job, Submission};
use crate::{ContextInfo, Error, Result, Statistics};

pub(super) struct HardwareContext {
    pub info: ContextInfo,
    pub space: Space,
    pub units: Option<Vec<CuConfig>>,
    cycle_budget: Option<u64>,
    /// `None` while the firmware does not know of the context.
    pub connection: Option<Connection>,
    /// What the firmware has not been sent, oldest first.
    queue: VecDeque<Submission>,
    /// What the next command or signal fails with, because a fence before it did.
    cancellation: Option<Error>,
    /// The first failure since the last signal.
    unsignalled: Option<Error>,
}

impl HardwareContext {
    pub fn new(info: ContextInfo, space: Space, cycle_budget: Option<u64>) -> Self {
        Self {
            info,
            space,
            units: None,
            cycle_budget,
            connection: None,
            queue: VecDeque::new(),
            cancellation: None,
            unsignalled: None,
        }
    }

    /// Whether the firmware has any of its commands.
    pub fn is_busy(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::is_busy)
    }

    /// Whether the firmware has yet to be told of the context.
    pub fn needs_connection(&self) -> bool {
        self.connection.is_none() && self.units.is_some()
    }

    pub fn connect(&mut self, link: &mut Link, management: &mut Management) -> Result<()> {
        let units = self.units.as_deref().unwrap_or_default();
        let connection = Connection::open(link, management, &self.info, self.space, units)?;
        if let Some(cycles) = self.cycle_budget {
            link.board.set_cycle_budget(connection.id, cycles);
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Takes its commands back from the firmware, and returns the id that the firmware is to forget.
    /// A command that is running fails with `interrupted`, and those that have not started are queued again.
    pub fn disconnect(&mut self, common: &mut Common, interrupted: &Error) -> Option<u32> {
        let connection = self.connection.take()?;
        let id = connection.id;
        let (ended, unstarted) = connection.close(&mut common.link, interrupted);
        ended.into_iter().for_each(|ended| self.retire(common, ended));
        for job in unstarted.into_iter().rev() {
            common.residents.release(&job.packet);
            self.queue.push_front(Submission::Run(job));
        }
        Some(id)
    }

    pub fn push(&mut self, submission: Submission) {
        self.info.submitted += u64::from(matches!(submission, Submission::Run(_)));
        self.queue.push_back(submission);
    }

    /// Ends the commands that the firmware has answered, and says whether there were any.
    pub fn collect(&mut self, common: &mut Common) -> bool {
        let before = self.info.completed;
        while let Some(ended) = self.connection.as_mut().and_then(|it| it.receive(&mut common.link))
        {
            self.retire(common, ended);
        }
        self.info.completed != before
    }

    /// Deals with the front of the queue if it is ready, and says whether it was.
    pub fn advance(&mut self, common: &mut Common, may_send: bool) -> bool {
        // Whatever ends here must not overtake a command that the firmware has.
        let is_busy = self.is_busy();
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
                signaller.signal(*value, failure, &mut common.wakeups);
                signaller.release(&mut common.wakeups);
            }
            Some(Submission::Run(_)) => return self.advance_job(common, may_send),
            _ => return false,
        }
        self.queue.pop_front().is_some()
    }

    /// Fails all that is queued. The context must have been disconnected.
    pub fn abandon(mut self, common: &mut Common) {
        common.residents.withdraw(Hwctx(self.info.id));
        while let Some(submission) = self.queue.front() {
            match submission {
                Submission::Signal(..) => _ = self.advance(common, false),
                Submission::Run(_) | Submission::Wait(_) => {
                    self.unsignalled.get_or_insert(Error::Abandoned);
                    self.fail_front(common, Error::Abandoned);
                }
            }
        }
    }

    fn advance_job(&mut self, common: &mut Common, may_send: bool) -> bool {
        if let Some(error) = self.cancellation.take().or_else(|| common.link.failure.clone()) {
            return self.fail_front(common, error);
        }
        let (Some(Submission::Run(job)), Some(connection)) =
            (self.queue.front(), &mut self.connection)
        else {
            return false;
        };
        if !may_send || !connection.has_room() || !job.after.iter().all(|it| it.has_ended()) {
            return false;
        }
        match common.residents.acquire(Hwctx(self.info.id), &job.packet, common.link.board.memory())
        {
            Ok(()) => {
                if let Some(Submission::Run(job)) = self.queue.pop_front() {
                    connection.send(&mut common.link, job);
                }
                true
            }
            Err(Shortage::ForGood(error)) if !connection.is_busy() => {
                self.fail_front(common, error)
            }
            Err(_) => false,
        }
    }

    /// Drops the front of the queue, failing it if it is a command, and says whether there was one.
    fn fail_front(&mut self, common: &mut Common, error: Error) -> bool {
        let Some(Submission::Run(job)) = self.queue.pop_front() else { return false };
        self.end(common, &job, Err(error));
        true
    }

    fn retire(&mut self, common: &mut Common, (job, outcome): Ended) {
        common.residents.release(&job.packet);
        self.end(common, &job, outcome);
    }

    fn end(&mut self, common: &mut Common, job: &Job, outcome: Result<Statistics>) {
        self.info.completed += 1;
        if let Err(error) = &outcome {
            self.info.failed += 1;
            self.unsignalled.get_or_insert_with(|| error.clone());
        }
        job.completion.end(outcome, &mut common.wakeups);
    }
}
