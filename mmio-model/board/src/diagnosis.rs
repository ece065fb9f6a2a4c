//! Why a command failed, from what the firmware and the array each know.

use std::fmt;

use bennu_abi::message::Status;
use bennu_firmware::{Cause, Failure};
use bennu_model::account::Deadlock;
use bennu_model::management::Snapshot;
use bennu_model::{Fault, Wait};

/// The most waits that a diagnosis prints. [`Diagnosis::waits`] has them all.
const WAITS_SHOWN: usize = 40;

/// The broad kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosisKind {
    /// A core, a DMA channel or another part of a tile met an error.
    Fault,
    /// The control code waits for something that cannot happen.
    Deadlock,
    /// The command does not end within its cycle budget.
    Timeout,
    /// The message, the overlay or the control code is malformed, or asks for what it may not have.
    Rejected,
}

/// The reason for a command's failure. It prints as a few lines for a person.
///
/// Columns count from the start of the partition, as they do in the application's own files.
#[derive(Clone, Debug)]
pub struct Diagnosis(Box<(Failure, Snapshot)>);

impl Diagnosis {
    pub(crate) fn new(failure: Failure, snapshot: Snapshot) -> Self {
        Self(Box::new((failure, snapshot)))
    }

    /// The kind of failure.
    pub fn kind(&self) -> DiagnosisKind {
        match self.failure().cause {
            Cause::Fault(_) | Cause::ErrorEvent(_) => DiagnosisKind::Fault,
            Cause::Deadlock => DiagnosisKind::Deadlock,
            Cause::Timeout { .. } => DiagnosisKind::Timeout,
            _ => DiagnosisKind::Rejected,
        }
    }

    /// The status that the response carried.
    pub fn status(&self) -> Status {
        self.failure().status()
    }

    /// What the firmware saw: the cause, the operation in hand, and the place in the chain.
    pub fn failure(&self) -> &Failure {
        &self.0.0
    }

    /// The fault of a tile, if there was one.
    pub fn fault(&self) -> Option<&Fault> {
        self.snapshot().fault.as_ref()
    }

    /// Who in the partition was waiting on what.
    pub fn waits(&self) -> &[Wait] {
        &self.snapshot().waits
    }

    /// The cycles that the command was allowed, if it needed more.
    pub fn budget(&self) -> Option<u64> {
        match self.failure().cause {
            Cause::Timeout { budget, .. } => Some(budget),
            _ => None,
        }
    }

    /// Whether the command could never have ended, however long it was given.
    pub fn is_stuck(&self) -> bool {
        matches!(self.failure().cause, Cause::Deadlock | Cause::Timeout { spinning: true, .. })
    }

    /// The root cause and the chain of waits, if the command [is stuck](Self::is_stuck).
    pub fn deadlock(&self) -> Option<&Deadlock> {
        self.snapshot().deadlock.as_ref().filter(|_| self.is_stuck())
    }

    fn snapshot(&self) -> &Snapshot {
        &self.0.1
    }

    fn headline(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.failure().cause, self.fault()) {
            (Cause::Fault(_), Some(fault)) => write!(f, "fault in {fault}"),
            (cause @ Cause::ErrorEvent(error), _) => {
                write!(f, "fault: {cause}")?;
                error.module.event_name(error.event).map_or(Ok(()), |name| write!(f, " ({name})"))
            }
            (cause @ Cause::Deadlock, _) => write!(f, "deadlock: {cause}"),
            (cause @ Cause::Timeout { spinning: true, .. }, _) => {
                write!(f, "timeout: {cause}, because a core spins in a loop that nothing can end")
            }
            (cause @ Cause::Timeout { .. }, _) => write!(f, "timeout: {cause}"),
            (cause, _) => write!(f, "{cause}"),
        }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.deadlock() {
            Some(it) if self.kind() == DiagnosisKind::Timeout => write!(f, "timeout: {it}")?,
            Some(it) => write!(f, "deadlock: {it}")?,
            None => self.headline(f)?,
        }
        let Failure { location, command, cause } = *self.failure();
        if command > 0 {
            write!(f, "\n  in command {command} of the chain")?;
        }
        if self.deadlock().is_some() {
            return Ok(());
        }
        let stuck = matches!(cause, Cause::Deadlock | Cause::Timeout { .. });
        if let Some(location) = location {
            write!(f, "\n  the firmware {} at {location}", if stuck { "waits" } else { "is" })?;
        }
        if stuck || matches!(cause, Cause::ErrorEvent(_)) {
            for (tile, pc) in &self.snapshot().running {
                write!(f, "\n  tile {tile}: the core is still running, at {pc:#x}")?;
            }
            let waits = self.waits();
            waits.iter().take(WAITS_SHOWN).try_for_each(|wait| write!(f, "\n  {wait}"))?;
            if waits.len() > WAITS_SHOWN {
                write!(f, "\n  and {} more", waits.len() - WAITS_SHOWN)?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Diagnosis {}
