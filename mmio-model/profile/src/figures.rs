//! The totals: each core's time and work, and the bytes moved at each level.

use bennu_model::profile::{ChannelRecord, CoreRecord, MULTIPLIERS, Party, State, Unit};
use bennu_regs::{Direction, TileKind};

use crate::Run;

/// What a stream carries in a cycle.
pub const WORD_BYTES: u64 = 4;

/// The bytes moved at each level of the device. It stands in for energy, which is not modelled.
///
/// A byte counts at every level that it passes, each time that it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Read from host memory, and written there.
    pub host_memory: u64,
    /// Read from memory tiles, and written there.
    pub memory_tile: u64,
    /// Delivered by streams to DMA channels and cores. A broadcast counts once for each receiver.
    pub stream: u64,
    /// Loaded and stored by cores in their neighbours' memories.
    pub neighbour: u64,
    /// Passed from core to core by the cascade.
    pub cascade: u64,
    /// Read and written in compute tiles' memories by their own cores and DMA channels.
    pub local: u64,
}

/// How a core spent its time. The six counts of cycles add up to those of the profile.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CoreProfile {
    /// Its column, from the start of the partition, and its row.
    pub tile: (u8, u8),
    /// Cycles in which it issued a bundle.
    pub compute: u64,
    /// Cycles lost to bank conflicts, which only exact timing has.
    pub memory_stall: u64,
    /// Cycles held by lock requests.
    pub lock_stall: u64,
    /// Cycles held by its own stream ports.
    pub stream_stall: u64,
    /// Cycles held by the cascade.
    pub cascade_stall: u64,
    /// Cycles in which it was not enabled, was done or was halted.
    pub idle: u64,
    /// The multiply-accumulates of its vector unit.
    pub macs: u64,
    /// Those, from 0 to 1, against the most that it could have done on the same types in all cycles.
    pub mac_utilisation: f64,
}

impl Run {
    /// The bytes moved.
    pub fn traffic(&self) -> Traffic {
        let cores = |bytes: fn(&CoreRecord) -> u64| self.recording.cores.iter().map(bytes).sum();
        let [host_memory, memory_tile, local] =
            [TileKind::Interface, TileKind::Memory, TileKind::Compute]
                .map(|kind| self.channel_bytes(|it| self.geometry().kind(it.tile) == Some(kind)));
        let received = self.channel_bytes(|it| it.channel.direction == Direction::S2mm);
        Traffic {
            host_memory,
            memory_tile,
            stream: received + cores(|core| core.stream_bytes[0]),
            neighbour: cores(|core| core.neighbour_bytes.iter().sum()),
            cascade: cores(|core| core.cascade_bytes.iter().sum()),
            local: local + cores(|core| core.local_bytes),
        }
    }

    /// The cores that were enabled, column by column from the bottom up.
    pub fn cores(&self) -> Vec<CoreProfile> {
        let profile = |core: &CoreRecord| {
            let [compute, memory_stall, lock_stall, stream_stall, cascade_stall, idle] =
                core.cycles;
            CoreProfile {
                tile: (core.tile.column, core.tile.row),
                compute,
                memory_stall,
                lock_stall,
                stream_stall,
                cascade_stall,
                idle,
                macs: core.macs.iter().sum(),
                mac_utilisation: self.mac_utilisation(core),
            }
        };
        self.used_cores().map(profile).collect()
    }

    pub(crate) fn used_cores(&self) -> impl Iterator<Item = &CoreRecord> + Clone {
        let is_used =
            |core: &&CoreRecord| core.cycles[State::Idle as usize] < self.recording.cycles;
        self.recording.cores.iter().filter(is_used)
    }

    pub(crate) fn mac_utilisation(&self, core: &CoreRecord) -> f64 {
        core.macs.iter().zip(MULTIPLIERS).map(|(&macs, it)| self.share(macs) / it.peak as f64).sum()
    }

    pub(crate) fn channel_bytes(&self, is_chosen: impl Fn(&ChannelRecord) -> bool) -> u64 {
        let channels = self.recording.channels.iter().filter(|&channel| is_chosen(channel));
        channels.map(|channel| channel.words * WORD_BYTES).sum()
    }

    /// The bytes that `party` has sent or received. A channel does only one of those.
    pub(crate) fn stream_bytes(&self, party: Party, direction: Direction) -> u64 {
        let core = self.recording.cores.iter().find(|core| core.tile == party.tile);
        match (party.unit, core) {
            (Unit::Core, Some(core)) => {
                core.stream_bytes[usize::from(direction == Direction::Mm2s)]
            }
            _ => self.channel_bytes(|channel| channel.party() == party),
        }
    }

    /// Whether `party` is a channel to or from host memory.
    pub(crate) fn reaches_host(&self, party: Party) -> bool {
        matches!(party.unit, Unit::Channel(_))
            && self.geometry().kind(party.tile) == Some(TileKind::Interface)
    }
}

/// The cycles in which a core waits for nobody else.
pub fn busy_cycles(core: &CoreRecord) -> u64 {
    core.cycles[State::Compute as usize] + core.cycles[State::Memory as usize]
}
