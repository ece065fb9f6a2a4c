//! A wait, as data and as a sentence.

use std::fmt;

use bennu_regs::{Channel, ChannelFlags, LockAction, LockOperand, Port, TileCoord};

/// Something that is held up, and what holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The tile of the waiter.
    pub tile: TileCoord,
    /// Who waits.
    pub waiter: Waiter,
    /// For what.
    pub obstacle: Obstacle,
}

/// The subject of a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    /// The tile's core.
    Core {
        /// The address of its instruction.
        pc: u32,
    },
    /// A DMA channel.
    Channel {
        /// Which.
        channel: Channel,
        /// The descriptor that it loaded last.
        descriptor: u8,
        /// How many tasks wait behind its current one.
        queued: usize,
    },
    /// A packet at the tile's switch.
    Packet {
        /// The slave port where it has arrived.
        port: Port,
        /// Its id.
        id: u8,
    },
}

/// Where a stream starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEnd {
    /// At a DMA channel.
    Channel {
        /// The channel's tile.
        tile: TileCoord,
        /// The channel.
        channel: Channel,
    },
    /// At a port of a switch: a core's, one that routes packets, or one where the route breaks off.
    Port {
        /// The switch's tile.
        tile: TileCoord,
        /// The port.
        port: Port,
    },
}

/// The object of a [`Wait`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A lock does not allow a request.
    Lock {
        /// The lock's tile.
        tile: TileCoord,
        /// What is asked.
        action: LockAction,
        /// The lock's number in its tile, and the value that is asked for.
        operand: LockOperand,
        /// The lock's value.
        holds: u8,
        /// Whether it has overflowed or underflowed, and so refuses everything.
        frozen: bool,
    },
    /// The lock with this number is in a tile that is absent or isolated.
    NoSuchLock(u8),
    /// A stream brings nothing.
    Data {
        /// How many more words are expected.
        words: u64,
        /// Where they would come from, unless no route leads here at present.
        from: Option<StreamEnd>,
    },
    /// A stream takes nothing.
    Room {
        /// How many more words are to be sent.
        words: u64,
        /// The receivers that are full.
        at: Vec<StreamEnd>,
    },
    /// The cascade brings nothing from this tile, or no core's cascade leads here.
    CascadeData(Option<TileCoord>),
    /// This tile takes nothing from the cascade, or the cascade leads to no core.
    CascadeRoom(Option<TileCoord>),
    /// Another packet holds this arbiter, or has its turn first.
    Arbiter(u8),
    /// No slot and master of the switch take the packet.
    NoRoute,
    /// An interface tile's multiplexer does not join the channel to the switch.
    Multiplexer,
    /// The channel is paused, or its clock is off.
    Paused,
    /// The counts of the channel's finished transfers have not been read.
    Counts,
    /// These errors have stopped the channel.
    Failed(ChannelFlags),
    /// The core accesses a register, and its processor bus is not enabled.
    ProcessorBus,
    /// The core goes round a loop that changes nothing.
    Spin,
    /// The core is halted.
    Halted {
        /// Whether by an error event, and not by a debugger.
        by_error: bool,
    },
    /// The core has faulted.
    Faulted,
}

impl Obstacle {
    /// Renames its tiles as an application does whose partition starts at column `first`.
    pub(crate) fn count_columns_from(&mut self, first: u8) {
        let shift = |tile: &mut TileCoord| tile.column = tile.column.saturating_sub(first);
        let shift_end =
            |(StreamEnd::Channel { tile, .. } | StreamEnd::Port { tile, .. }): &mut _| shift(tile);
        match self {
            Self::Lock { tile, .. } => shift(tile),
            Self::Data { from, .. } => from.iter_mut().for_each(shift_end),
            Self::Room { at, .. } => at.iter_mut().for_each(shift_end),
            Self::CascadeData(tile) | Self::CascadeRoom(tile) => tile.iter_mut().for_each(shift),
            _ => {}
        }
    }
}

const CHANNEL_ERRORS: [(ChannelFlags, &str); 6] = [
    (ChannelFlags::DESCRIPTOR_INVALID, "the descriptor is not marked valid"),
    (ChannelFlags::DESCRIPTOR_UNAVAILABLE, "this channel cannot use that descriptor"),
    (ChannelFlags::MEMORY_UNAVAILABLE, "the descriptor's memory is out of its reach"),
    (ChannelFlags::LOCK_UNAVAILABLE, "the descriptor's lock is out of its reach"),
    (ChannelFlags::LENGTH_EXCEEDED, "the descriptor was full before TLAST came"),
    (ChannelFlags::HOST_DECODE_ERROR, "the descriptor's host memory is not mapped"),
];

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile {}: {} {}", self.tile, self.waiter, self.obstacle)
    }
}

impl fmt::Display for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core { pc } => write!(f, "the core at {pc:#x}"),
            Self::Channel { channel, descriptor, queued: 0 } => {
                write!(f, "{channel} (descriptor {descriptor})")
            }
            Self::Channel { channel, descriptor, queued } => {
                write!(f, "{channel} (descriptor {descriptor}, {queued} more queued)")
            }
            Self::Packet { port, id } => write!(f, "packet {id} at port {port}"),
        }
    }
}

impl fmt::Display for StreamEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Channel { tile, channel } => write!(f, "{channel} of tile {tile}"),
            Self::Port { tile, port: Port::Core } => write!(f, "the core of tile {tile}"),
            Self::Port { tile, port } => write!(f, "port {port} of tile {tile}"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count =
            |words: u64| if words == 1 { "a word".into() } else { format!("{words} more words") };
        match self {
            Self::Lock { tile, action, operand: LockOperand { lock, value }, holds, frozen } => {
                match action {
                    LockAction::Release => write!(f, "waits to release lock {lock} of tile {tile}"),
                    _ if *value < 0 => {
                        write!(f, "waits for lock {lock} of tile {tile} to reach {}", -value)
                    }
                    _ => write!(f, "waits for lock {lock} of tile {tile} to equal {value}"),
                }?;
                write!(f, "; it holds {holds}")?;
                f.write_str(if *frozen {
                    ", and has been frozen since it left its range"
                } else {
                    ""
                })
            }
            Self::NoSuchLock(lock) => {
                write!(f, "asks for lock {lock}, whose tile is absent or isolated")
            }
            Self::Data { words, from: Some(from) } => {
                write!(f, "waits for {} from {from}", count(*words))
            }
            Self::Data { words, from: None } => {
                write!(f, "waits for {}, and no circuit or packet leads to it", count(*words))
            }
            Self::Room { words, at } => {
                let receivers: Vec<_> = at.iter().map(StreamEnd::to_string).collect();
                write!(f, "waits to send {}, held up by {}", count(*words), receivers.join(" and "))
            }
            Self::CascadeData(Some(tile)) => write!(f, "waits for the cascade from tile {tile}"),
            Self::CascadeData(None) => f.write_str("reads a cascade that no core leads to it"),
            Self::CascadeRoom(Some(tile)) => write!(f, "waits for tile {tile} to read its cascade"),
            Self::CascadeRoom(None) => f.write_str("has filled a cascade that leads to no core"),
            Self::Arbiter(arbiter) => write!(f, "waits for arbiter {arbiter}"),
            Self::NoRoute => f.write_str("matches no slot that leads to a master port"),
            Self::Multiplexer => {
                f.write_str("is not joined to the switch by the tile's multiplexer")
            }
            Self::Paused => f.write_str("is paused, or has no clock"),
            Self::Counts => f.write_str("waits for its finish-on-TLAST counts to be read"),
            Self::Failed(flags) => {
                let reason = CHANNEL_ERRORS.iter().find(|&&(flag, _)| flags.contains(flag));
                write!(f, "has stopped: {}", reason.map_or("it met an error", |(_, reason)| reason))
            }
            Self::ProcessorBus => {
                f.write_str("accesses a register, and its processor bus is not enabled")
            }
            Self::Spin => f.write_str("spins in a loop that changes nothing"),
            Self::Halted { by_error: true } => f.write_str("has been halted by an error event"),
            Self::Halted { by_error: false } => f.write_str("is in a debug halt"),
            Self::Faulted => f.write_str("has faulted"),
        }
    }
}
