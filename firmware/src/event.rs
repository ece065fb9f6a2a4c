//! The firmware's recent history, as typed data.

use core::fmt;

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
    /// An execution message has been given its columns.
    CommandStarted {
        /// The context's id.
        context: u8,
        /// The message's id.
        message: u32,
        /// What kind of message it is.
        opcode: Opcode,
    },
    /// An execution message has succeeded.
    CommandDone {
        /// The context's id.
        context: u8,
        /// The message's id.
        message: u32,
    },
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

impl Event {
    /// Whether it tells of something that has gone wrong.
    pub fn is_warning(&self) -> bool {
        use Event::*;
        matches!(self, Refused { .. } | CorruptRing { .. } | ArrayError(_) | CommandFailed { .. })
    }
}

/// An event's line in the log, through the `write!` of either `core` or defmt.
macro_rules! describe {
    ($library:ident, $f:ident, $event:expr) => {
        match $event {
            Event::Alive => $library::write!($f, "alive"),
            Event::ContextCreated { context, first_column, columns } => $library::write!(
                $f,
                "context {} is created at column {}, {} wide",
                context,
                first_column,
                columns
            ),
            Event::ContextDestroyed { context } => {
                $library::write!($f, "context {} is destroyed", context)
            }
            Event::Refused { opcode, status } => $library::write!(
                $f,
                "opcode {:#x} is refused with {}",
                opcode.0,
                status.name().unwrap_or(UNNAMED)
            ),
            Event::CorruptRing { channel, .. } => {
                $library::write!($f, "a ring of channel {} is corrupt", channel)
            }
            Event::ArrayError(ErrorRecord { tile, event, .. }) => {
                $library::write!(
                    $f,
                    "error event {} in tile ({}, {})",
                    event,
                    tile.column,
                    tile.row
                )
            }
            Event::CommandStarted { context, message, opcode } => $library::write!(
                $f,
                "context {} starts message {:#x}, {}",
                context,
                message,
                opcode.name().unwrap_or(UNNAMED)
            ),
            Event::CommandDone { context, message } => {
                $library::write!($f, "context {} completes message {:#x}", context, message)
            }
            Event::CommandFailed { context, message, failure } => $library::write!(
                $f,
                "context {} fails message {:#x} with {}",
                context,
                message,
                failure.status().name().unwrap_or(UNNAMED)
            ),
        }
    };
}

const UNNAMED: &str = "a code that has no name";

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe!(core, f, *self)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Event {
    fn format(&self, f: defmt::Formatter) {
        describe!(defmt, f, *self);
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
