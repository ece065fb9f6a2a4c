//! One hardware context and its software queue, which outlast any one start of the firmware.

use super::connection::{Connection, Ended, Space};
use super::hardware::Common;
use super::link::Link;
use super::management::Management;
use super::profiler::Profiler;
use super::residency::Shortage;
use crate::backend::{CuConfig, Hwctx, Submission};
use crate::backlog::Backlog;
use crate::names::Names;
use crate::profile::Profile;
use crate::{ContextInfo, ContextOptions, Error, Result};

pub(super) struct HardwareContext {
    pub info: ContextInfo,
    pub space: Space,
    pub units: Option<Vec<CuConfig>>,
    cycle_budget: Option<u64>,
    names: Names,
    profiler: Option<Profiler>,
    /// `None` while the firmware does not know of the context.
    pub connection: Option<Connection>,
    /// What the firmware has not been sent.
    backlog: Backlog,
}

impl HardwareContext {
    pub fn new(
        info: ContextInfo,
        space: Space,
        options: &ContextOptions,
        profiler: Option<Profiler>,
    ) -> Self {
        Self {
            info,
            space,
            units: None,
            cycle_budget: options.cycle_budget,
            names: options.names.clone(),
            profiler,
            connection: None,
            backlog: Backlog::default(),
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
        let connection =
            Connection::open(link, management, &self.info, self.space, units, self.names.clone())?;
        if let Some(cycles) = self.cycle_budget {
            link.board.set_cycle_budget(connection.id, cycles);
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.connect(&mut link.board, connection.id);
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Takes its commands back from the firmware, and returns the id that the firmware is to forget.
    /// A command that is running fails with `interrupted`, and those that have not started are queued again.
    pub fn disconnect(&mut self, common: &mut Common, interrupted: &Error) -> Option<u32> {
        let connection = self.connection.take()?;
        let id = connection.id;
        if let Some(profiler) = &mut self.profiler {
            profiler.disconnect(&mut common.link.board, id);
        }
        let (ended, unstarted) = connection.close(&mut common.link, interrupted);
        ended.into_iter().for_each(|ended| self.retire(common, ended));
        for job in unstarted.into_iter().rev() {
            common.residents.release(&job.packet);
            self.backlog.put_back(job);
        }
        Some(id)
    }

    pub fn take_profile(&mut self, link: &mut Link) -> Option<Profile> {
        let id = self.connection.as_ref().map(|connection| connection.id);
        Some(self.profiler.as_mut()?.take(&mut link.board, id, &self.info.name, &self.names))
    }

    pub fn push(&mut self, submission: Submission) {
        self.backlog.push(submission, &mut self.info);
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
        self.backlog.advance(self.is_busy(), &mut self.info, &mut common.wakeups)
            || self.advance_job(common, may_send)
    }

    /// Fails all that is queued. The context must have been disconnected.
    pub fn abandon(mut self, common: &mut Common) {
        if let Some(profiler) = self.profiler.take() {
            profiler.finish(&self.info.name, &self.names);
        }
        common.residents.withdraw(Hwctx(self.info.id));
        self.backlog.abandon(&mut self.info, &mut common.wakeups);
    }

    fn advance_job(&mut self, common: &mut Common, may_send: bool) -> bool {
        if let Some(error) = common.link.failure.clone() {
            return self.backlog.fail_job(error, &mut self.info, &mut common.wakeups);
        }
        let connection = self.connection.as_mut().filter(|it| may_send && it.has_room());
        let Some((job, connection)) = self.backlog.ready_job().zip(connection) else {
            return false;
        };
        match common.residents.acquire(Hwctx(self.info.id), &job.packet, common.link.board.memory())
        {
            Ok(()) => {
                self.backlog.take_job().map(|job| connection.send(&mut common.link, job)).is_some()
            }
            Err(Shortage::ForGood(error)) if !connection.is_busy() => {
                self.backlog.fail_job(error, &mut self.info, &mut common.wakeups)
            }
            Err(_) => false,
        }
    }

    fn retire(&mut self, common: &mut Common, (job, outcome): Ended) {
        common.setbacks = 0;
        common.residents.release(&job.packet);
        if let (Some(profiler), Err(error)) = (&mut self.profiler, &outcome) {
            profiler.note_failure(error);
        }
        self.backlog.end(&job, outcome, &mut self.info, &mut common.wakeups);
    }
}
