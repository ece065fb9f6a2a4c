//! What the array reports: tokens, error interrupts, faults and refused accesses.

use std::collections::VecDeque;
use std::fmt;

use bennu_regs::{Channel, Module, TileCoord};

use crate::agenda::{NEVER, Time};

/// The most signals of one kind that wait to be taken. Later ones are lost.
const BACKLOG: usize = 4096;

/// A DMA channel has finished a task that asked for a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    /// The channel's tile.
    pub tile: TileCoord,
    /// The channel.
    pub channel: Channel,
    /// The `Controller_ID` in the channel's control register.
    pub controller_id: u8,
}

/// An event has come through the interrupt controllers, as the application set them up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorInterrupt {
    /// The tile where the event happened.
    pub tile: TileCoord,
    /// The module where it happened.
    pub module: Module,
    /// Its number in that module: an error, or else the broadcast line that reached the controller.
    pub event: u8,
}

impl fmt::Display for ErrorInterrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tile, module, event } = *self;
        let name = module.event_name(event).unwrap_or("reserved");
        write!(f, "tile {tile}: the {module} module raised event {event} ({name})")
    }
}

/// Something that the model cannot carry out. What follows it is not what silicon would do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("tile {tile}: {cause}")]
pub struct Fault {
    /// Where it happened.
    pub tile: TileCoord,
    /// What happened.
    pub cause: Cause,
}

impl Fault {
    /// The address of the instruction, if a core has stopped at one.
    pub fn pc(&self) -> Option<u32> {
        if let Cause::Core { pc, .. } = self.cause { Some(pc) } else { None }
    }
}

/// The reason for a [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// A core cannot go on.
    #[error("the core stopped at {pc:#x}: {fault}")]
    Core {
        /// The instruction's address in program memory.
        pc: u32,
        /// Why.
        fault: bennu_core::Fault,
    },
    /// An interface tile's channel went to host memory that is not mapped.
    #[error(
        "DMA {channel} reached host address {address:#x} with descriptor {descriptor}, \
         and no buffer is mapped there"
    )]
    HostAddress {
        /// The channel.
        channel: Channel,
        /// The descriptor that it was working through.
        descriptor: u8,
        /// The first byte that was not mapped.
        address: u64,
    },
    /// A register asks for something that is not modelled.
    #[error("{feature} is not modelled (register {offset:#x})")]
    Unmodelled {
        /// What was asked for.
        feature: String,
        /// The register's offset in the tile.
        offset: u32,
    },
    /// A packet was routed into the path that its own tail still holds.
    #[error("packet {id} is routed in a loop")]
    PacketLoop {
        /// The packet's id.
        id: u8,
    },
}

/// An address at which there is nothing to read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    /// The address is outside the array.
    #[error("there is no tile {0}")]
    NoTile(TileCoord),
    /// The tile has nothing at the offset.
    #[error("tile {tile} has no register at {offset:#x}")]
    NoRegister {
        /// The tile.
        tile: TileCoord,
        /// The offset within it.
        offset: u32,
    },
}

#[derive(Debug)]
pub(crate) enum Signal {
    Token(Token),
    Error(ErrorInterrupt),
    Fault(Fault),
}

/// Signals on their way out of the array, and those that have arrived.
#[derive(Default)]
pub(crate) struct Outbox {
    travelling: VecDeque<(Time, Signal)>,
    pub tokens: VecDeque<Token>,
    pub errors: VecDeque<ErrorInterrupt>,
    faults: VecDeque<Fault>,
}

impl Outbox {
    /// Sends a signal that arrives no sooner than any before it.
    pub fn send(&mut self, arrival: Time, signal: Signal) {
        self.travelling.push_back((arrival, signal));
    }

    pub fn next_arrival(&self) -> Time {
        self.travelling.front().map_or(NEVER, |&(arrival, _)| arrival)
    }

    /// Lets in the signals that have arrived by `now`, and returns whether there were any.
    pub fn receive(&mut self, now: Time) -> bool {
        fn keep<T>(queue: &mut VecDeque<T>, item: T) {
            if queue.len() < BACKLOG {
                queue.push_back(item);
            }
        }
        let any = self.next_arrival() <= now;
        while let Some((_, signal)) = self.travelling.pop_front_if(|(arrival, _)| *arrival <= now) {
            match signal {
                Signal::Token(token) => keep(&mut self.tokens, token),
                Signal::Error(error) => keep(&mut self.errors, error),
                Signal::Fault(fault) => keep(&mut self.faults, fault),
            }
        }
        any
    }

    /// The oldest fault, whether or not it has arrived.
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.faults.pop_front().or_else(|| {
            let place =
                self.travelling.iter().position(|(_, it)| matches!(it, Signal::Fault(_)))?;
            let (_, Signal::Fault(fault)) = self.travelling.remove(place)? else { return None };
            Some(fault)
        })
    }

    /// The tiles whose signals are still on their way.
    pub fn senders(&self) -> impl Iterator<Item = TileCoord> + '_ {
        self.travelling.iter().map(|(_, signal)| signal.tile())
    }

    /// Forgets every signal from `column`.
    pub fn discard(&mut self, column: u8) {
        self.travelling.retain(|(_, signal)| signal.tile().column != column);
        self.tokens.retain(|token| token.tile.column != column);
        self.errors.retain(|error| error.tile.column != column);
        self.faults.retain(|fault| fault.tile.column != column);
    }
}

impl Signal {
    fn tile(&self) -> TileCoord {
        match self {
            Self::Token(Token { tile, .. })
            | Self::Error(ErrorInterrupt { tile, .. })
            | Self::Fault(Fault { tile, .. }) => *tile,
        }
    }
}
