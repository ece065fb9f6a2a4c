//! What checking finds.

use std::fmt;

use super::Party;

/// How sure it is that a [`Finding`] is a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// A correct application may do this.
    Warning,
    /// No correct application does this.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// The kinds of [`Finding`]. Each prints as its name in lower case with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// A core's stack has grown into a buffer, or out of its memory.
    StackCollision,
    /// A descriptor was written while a queued or running task needed it.
    DescriptorRewritten,
    /// A task was pushed into a full queue.
    QueueOverflow,
    /// A lock went above 63 or below 0.
    LockOverflow,
    /// A vector load or store had an address that the hardware rounds down.
    MisalignedAccess,
    /// Tile memory was read that nothing had written.
    UninitialisedRead,
    /// A core and a DMA channel touched the same memory with no lock between them.
    DataRace,
    /// Part of an output was not written.
    UnwrittenOutput,
    /// The command left a lock in a state that the next one will meet.
    LeftoverLock,
    /// The command left a task unfinished.
    LeftoverTask,
    /// The command left a token that it did not wait for.
    LeftoverToken,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StackCollision => "stack-collision",
            Self::DescriptorRewritten => "descriptor-rewritten",
            Self::QueueOverflow => "queue-overflow",
            Self::LockOverflow => "lock-overflow",
            Self::MisalignedAccess => "misaligned-access",
            Self::UninitialisedRead => "uninitialised-read",
            Self::DataRace => "data-race",
            Self::UnwrittenOutput => "unwritten-output",
            Self::LeftoverLock => "leftover-lock",
            Self::LeftoverTask => "leftover-task",
            Self::LeftoverToken => "leftover-token",
        })
    }
}

/// One mistake in one place, as it first happened. It prints what, where, and what to try.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of mistake.
    pub kind: FindingKind,
    /// Whether it is surely one.
    pub severity: Severity,
    /// The tile whose memory, lock or channel it concerns.
    pub tile: (u8, u8),
    /// Who made it, at which instruction, descriptor or operation.
    pub party: Party,
    /// Modelled cycles since the submission began, those of loading its overlay included.
    pub cycle: u64,
    /// How often it happened.
    pub count: u64,
    /// What happened, in one sentence.
    pub message: String,
    pub(crate) notes: Vec<String>,
    pub(crate) help: &'static str,
    /// Tells apart findings of one kind in one tile.
    pub(crate) subject: u64,
}

impl Finding {
    /// For the driver, which knows more than the model does.
    #[doc(hidden)]
    pub fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes.extend(notes);
    }

    /// Adds this to `findings`, or only its count if they have the same mistake already.
    /// Returns whether it was new.
    pub fn add_to(&self, findings: &mut Vec<Self>) -> bool {
        let identity = |it: &Self| (it.kind, it.severity, it.tile, it.subject);
        let known = findings.iter_mut().find(|it| identity(it) == identity(self));
        let is_new = known.map(|it| it.count += self.count).is_none();
        findings.extend(is_new.then(|| self.clone()));
        is_new
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, severity, party, cycle, count, message, notes, help, .. } = self;
        write!(f, "{severity}[{kind}]: {message}\n  --> {party}, cycle {cycle}")?;
        if *count > 1 {
            write!(f, " (the first of {count} times)")?;
        }
        notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))?;
        write!(f, "\n  help: {help}")
    }
}
