//! What the model tells a programmer, as plain data. The `bennu` crate exports all of it.
//!
//! A tile is its column and row. Columns count from the start of the partition, as they do in the
//! application's own files.

mod finding;

use std::fmt;

use bennu_regs::{Channel, Direction};

pub use self::finding::{Finding, FindingKind, Severity};

/// Who waits, or who did something.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Party {
    /// The firmware, at one operation.
    #[non_exhaustive]
    Operation {
        /// How many operations precede it.
        index: u32,
        /// Whether it belongs to the overlay, and not to the control code.
        in_overlay: bool,
    },
    /// A core.
    #[non_exhaustive]
    Core {
        /// Its tile.
        tile: (u8, u8),
        /// The address of its instruction in program memory.
        pc: u32,
    },
    /// A DMA channel.
    #[non_exhaustive]
    Channel {
        /// Its tile.
        tile: (u8, u8),
        /// Whether it is an MM2S channel, and not an S2MM channel.
        sends: bool,
        /// Its number among those.
        index: u8,
        /// The descriptor in hand, unless it is idle.
        descriptor: Option<u8>,
    },
    /// A port of a stream switch. Control packets act through the one called `control`.
    #[non_exhaustive]
    Port {
        /// Its tile.
        tile: (u8, u8),
        /// Such as `north 2`.
        name: String,
    },
}

impl Party {
    /// Its tile, unless it is the firmware.
    pub fn tile(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Operation { .. } => None,
            Self::Core { tile, .. } | Self::Channel { tile, .. } | Self::Port { tile, .. } => {
                Some(tile)
            }
        }
    }

    pub(crate) fn channel(tile: (u8, u8), channel: Channel, descriptor: Option<u8>) -> Self {
        let sends = channel.direction == Direction::Mm2s;
        Self::Channel { tile, sends, index: channel.index, descriptor }
    }
}

/// The alternate form leaves out the instruction or the descriptor.
impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operation { index, in_overlay } => {
                let program = if *in_overlay { "overlay" } else { "control code" };
                write!(f, "operation {index} of the {program}")
            }
            Self::Core { tile, .. } => write!(f, "the core of tile {tile:?}"),
            Self::Channel { tile, sends, index, .. } => {
                write!(f, "{} {index} of tile {tile:?}", if *sends { "MM2S" } else { "S2MM" })
            }
            Self::Port { tile, name } => write!(f, "port {name} of tile {tile:?}"),
        }?;
        match self {
            _ if f.alternate() => Ok(()),
            Self::Core { pc, .. } => write!(f, " at {pc:#x}"),
            Self::Channel { descriptor: Some(id), .. } => write!(f, " at descriptor {id}"),
            _ => Ok(()),
        }
    }
}

/// What a [`Link`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaited {
    /// A task-completion token.
    Token,
    /// A change in a register, or room in a task queue.
    Register,
    /// A lock.
    #[non_exhaustive]
    Lock {
        /// The lock's tile.
        tile: (u8, u8),
        /// Its number there.
        lock: u8,
        /// The operand. An acquire of `-n` waits for at least `n`, and any other for equality.
        value: i8,
        /// The lock's value.
        holds: u8,
    },
    /// Data from a stream.
    #[non_exhaustive]
    Data {
        /// The bytes that its descriptor or instruction has received.
        done: u64,
        /// The bytes that it asks for in all.
        expected: u64,
    },
    /// Room in a stream.
    #[non_exhaustive]
    Room {
        /// The bytes that it has yet to pass on.
        bytes: u64,
    },
    /// Data from the cascade, or room in it.
    Cascade,
    /// An arbiter of its switch.
    Arbiter,
}

/// One party in the chain of a deadlock. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// Who.
    pub party: Party,
    /// What it waits for; `None` if it has finished, stopped or never started.
    pub awaits: Option<Awaited>,
    pub(crate) predicate: String,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.party, self.predicate)
    }
}

/// The mistake at the root of a deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RootCause {
    /// No descriptor, program or operation releases a lock.
    LockNeverReleased,
    /// A lock has left its range, and refuses every request.
    LockOverflow,
    /// A core or a channel has finished while there is still input for it.
    ConsumerFinished,
    /// A core or a channel has finished while more output is expected of it.
    ProducerFinished,
    /// Fewer bytes were sent than are expected.
    ShortTransfer,
    /// One receiver of a broadcast takes no more, and so stops the others.
    BroadcastHeldUp,
    /// The control code waits for a token that no task issues.
    TokenNeverIssued,
    /// A task was pushed into a full queue, and lost.
    TaskDropped,
    /// A channel has been given no task, or a core has not been enabled.
    NeverStarted,
    /// The control code waits for something that only its later operations bring about.
    WaitTooEarly,
    /// Each of several parties waits for the next.
    CircularWait,
    /// A stream or a cascade does not lead from its sender to its receiver.
    BrokenRoute,
    /// An error, a halt or a setting has stopped a core or a channel.
    Stopped,
    /// A core goes round a loop that changes nothing.
    EndlessLoop,
    /// The control code polls a register that nothing changes.
    PollNeverSatisfied,
}

/// Why a command can never end. It prints the cause, the chain, and what to try.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deadlock {
    /// The mistake.
    pub cause: RootCause,
    /// The party at the root first, and the control code last. Each holds up the next.
    pub chain: Vec<Link>,
    pub(crate) summary: String,
    pub(crate) notes: Vec<String>,
    pub(crate) help: &'static str,
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        if self.chain.len() > 1 {
            f.write_str("\n  root cause first; each holds up the next:")?;
        }
        (1..)
            .zip(&self.chain)
            .try_for_each(|(number, link)| write!(f, "\n  {number:2}. {link}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))?;
        write!(f, "\n  help: {}", self.help)
    }
}

/// Such as "1 task" and "2 tasks".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as "a, b and c".
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
