//! The firmware's recent history, as typed data.

use bennu_abi::mailbox::RingError;
use bennu_abi::message::{Opcode, Status};
use bennu_regs::management::ErrorRecord;
use heapless::Deque;

use crate::Failure;

/// Something that the firmware did or met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The management channel has been announced.
    Alive,
    /// A context has been given columns.
    ContextCreated {
        /// Its id.
        context: u8,
        /// Its first column.
        first_column: u8,
        /// Its number of columns.
        columns: u8,
    },
    /// A context has ended.
    ContextDestroyed {
        /// Its id.
        context: u8,
    },
    /// A request that runs no code was answered with an error.
    Refused {
        /// What it asked.
        opcode: Opcode,
        /// The answer.
        status: Status,
    },
    /// A ring was corrupt, and what it held has been dropped.
    CorruptRing {
        /// The mailbox channel.
        channel: u8,
        /// What was wrong.
        error: RingError,
    },
    /// The array raised an error interrupt.
    ArrayError(ErrorRecord),
    /// A command failed.
    CommandFailed {
        /// The context's id.
        context: u8,
        /// The message's id.
        message: u32,
        /// Why.
        failure: Failure,
    },
}

#[cfg(feature = "defmt")]
impl defmt::Format for Event {
    fn format(&self, f: defmt::Formatter) {
        match *self {
            Self::Alive => defmt::write!(f, "alive"),
            Self::ContextCreated { context, first_column, columns } => {
                defmt::write!(
                    f,
                    "context {} has {} columns from {}",
                    context,
                    columns,
                    first_column
                );
            }
            Self::ContextDestroyed { context } => defmt::write!(f, "context {} ended", context),
            Self::Refused { opcode, status } => {
                defmt::write!(f, "opcode {:#x} refused with {:#x}", opcode.0, status.0);
            }
            Self::CorruptRing { channel, .. } => defmt::write!(f, "channel {} is corrupt", channel),
            Self::ArrayError(ErrorRecord { tile, event, .. }) => {
                defmt::write!(f, "error event {} in tile ({}, {})", event, tile.column, tile.row);
            }
            Self::CommandFailed { context, message, failure } => defmt::write!(
                f,
                "message {:#x} of context {} failed with {:#x} at operation {}",
                message,
                context,
                failure.status().0,
                failure.location.map(|location| location.step.index),
            ),
        }
    }
}

/// The most recent events that nobody has taken.
pub(crate) struct Log(Deque<Event, 32>);

impl Log {
    pub const fn new() -> Self {
        Self(Deque::new())
    }

    pub fn record(&mut self, event: Event) {
        if self.0.is_full() {
            self.0.pop_front();
        }
        self.0.push_back(event).ok();
    }

    pub fn take(&mut self) -> Option<Event> {
        self.0.pop_front()
    }
}
