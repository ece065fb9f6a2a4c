//! What the profiler has counted. Its size is bounded, however long the commands ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bennu_regs::{Channel, Geometry, Port, Side, TileCoord};

use super::{Cost, Events, MULTIPLIERS, Program, Pulse, Route};
use crate::Time;

/// The record of some commands of one context.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// The partition, as an array of its own. `None` until a command has begun.
    pub geometry: Option<Geometry>,
    /// Whether bank conflicts and the limits of host memory were modelled.
    pub is_exact: bool,
    /// The commands that have ended.
    pub commands: u64,
    /// Their cycles, less the loading of overlays.
    pub cycles: Time,
    /// Every core, column by column from the bottom up.
    pub cores: Vec<CoreRecord>,
    /// Every DMA channel, likewise.
    pub channels: Vec<ChannelRecord>,
    /// The routes that the switches have had.
    pub routes: BTreeSet<Route>,
    /// The cycles of the critical path. They add up to `cycles`.
    pub critical: BTreeMap<Cost, Time>,
    /// What happened when.
    pub events: Events,
}

/// What a core does in a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It issues a bundle.
    Compute,
    /// It is held by a bank conflict.
    Memory,
    /// It is held by a lock request.
    Lock,
    /// It waits for a word of its stream, or for room.
    Stream,
    /// Likewise on the cascade.
    Cascade,
    /// It is not enabled, is done, or has been halted.
    Idle,
}

impl State {
    /// Every state, in the order of declaration.
    pub const ALL: [Self; 6] =
        [Self::Compute, Self::Memory, Self::Lock, Self::Stream, Self::Cascade, Self::Idle];
}

/// What a core has done.
#[derive(Clone, Debug, Default)]
pub struct CoreRecord {
    /// Where it is.
    pub tile: TileCoord,
    /// Its cycles, by [`State`].
    pub cycles: [Time; State::ALL.len()],
    /// When it computed.
    pub pulse: Pulse,
    /// Its multiply-accumulates, in the order of [`MULTIPLIERS`].
    pub macs: [u64; MULTIPLIERS.len()],
    /// The bytes that it has loaded from, and stored in, its own data memory.
    pub local_bytes: u64,
    /// The same for its neighbours' memories, by [`Side`].
    pub neighbour_bytes: [u64; Side::ALL.len()],
    /// The bytes that it has read from its stream, and written to it.
    pub stream_bytes: [u64; 2],
    /// The bytes that it has taken from the cascade, by the [`Side`] that they came from.
    pub cascade_bytes: [u64; Side::ALL.len()],
    /// The first programs that it ran.
    pub programs: Vec<Program>,
    /// Whether it ran more.
    pub has_more_programs: bool,
}

/// What a DMA channel has done.
#[derive(Clone, Debug)]
pub struct ChannelRecord {
    /// Where it is.
    pub tile: TileCoord,
    /// Which it is.
    pub channel: Channel,
    /// The words that it has read from memory or written there. Each takes a cycle.
    pub words: u64,
    /// When it moved them.
    pub pulse: Pulse,
    /// The transfers that it has finished.
    pub transfers: u64,
    /// The cycles for which it had a transfer under way, moving or not.
    pub transfer_cycles: Time,
    /// The cycles for which it waited for locks.
    pub lock_cycles: Time,
}

/// A part of a tile that works, or that a stream can start or end at. It prints as `(0, 2) core`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Party {
    /// The tile.
    pub tile: TileCoord,
    /// The part.
    pub unit: Unit,
}

/// A part of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    /// The core.
    Core,
    /// A DMA channel.
    Channel(Channel),
    /// Any other port of the switch.
    Port(Port),
}

impl CoreRecord {
    /// Who it is.
    pub fn party(&self) -> Party {
        Party { tile: self.tile, unit: Unit::Core }
    }
}

impl ChannelRecord {
    /// Who it is.
    pub fn party(&self) -> Party {
        Party { tile: self.tile, unit: Unit::Channel(self.channel) }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tile, self.unit)
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core => f.write_str("core"),
            Self::Channel(channel) => channel.fmt(f),
            Self::Port(port) => port.fmt(f),
        }
    }
}
