//! Queues of buffers in a tile's memory, which the samples are plumbed from.

use std::collections::BTreeSet;

use bennu_regs::{Channel, Descriptor, Dimension, Direction, Geometry, Task, TileCoord, TileKind};

use crate::{Endpoint, Overlay, PackError};

/// Buffers start on multiples of this, so that a loop that reads a little ahead meets no other.
const ALIGNMENT: u32 = 4096;

/// Where a core sees its own tile's memory and locks.
const CORE_MEMORY_BASE: u32 = 0x7_0000;
const CORE_LOCK_BASE: u8 = 48;

/// Equal buffers that are filled and drained in turn. Two locks count the free and the full ones.
#[derive(Clone, Copy)]
pub(super) struct Fifo {
    address: u32,
    bytes: u32,
    depth: u32,
    free: u8,
    full: u8,
    /// The order in which a DMA channel walks through a buffer.
    walk: [Dimension; 4],
}

impl Fifo {
    /// Makes the DMA channel walk each buffer in these dimensions, innermost first.
    pub fn walked(self, dimensions: [Dimension; 3]) -> Self {
        Self { walk: walk(dimensions), ..self }
    }

    /// Assembly that defines `NAME_FREE`, `NAME_FULL` and the addresses `NAME_0`, `NAME_1`...
    pub fn constants(&self, name: &str) -> String {
        let locks = [("FREE", self.free), ("FULL", self.full)];
        let locks =
            locks.map(|(which, lock)| constant(&format!("{name}_{which}"), CORE_LOCK_BASE + lock));
        let buffers = (0..self.depth)
            .map(|turn| constant(&format!("{name}_{turn}"), CORE_MEMORY_BASE + self.buffer(turn)));
        locks.into_iter().chain(buffers).collect()
    }

    fn buffer(&self, turn: u32) -> u32 {
        self.address + turn * self.bytes.next_multiple_of(ALIGNMENT)
    }
}

/// Assembly that defines a constant.
pub(super) fn constant(name: &str, value: impl Into<i64>) -> String {
    format!(".equ {name}, {}\n", value.into())
}

/// Three dimensions, innermost first, as a descriptor holds them.
pub(super) fn walk([inner, middle, outer]: [Dimension; 3]) -> [Dimension; 4] {
    [inner, middle, outer, Dimension::default()]
}

/// Hands out one tile's memory, locks and descriptors.
pub(super) struct Tile {
    at: TileCoord,
    kind: TileKind,
    used_bytes: u32,
    used_locks: u8,
    used_descriptors: BTreeSet<u8>,
}

impl Tile {
    pub fn new(at: TileCoord) -> Self {
        let kind = Geometry::PHOENIX.kind(at).expect("the samples keep within the array");
        Self { at, kind, used_bytes: 0, used_locks: 0, used_descriptors: BTreeSet::new() }
    }

    /// Places `bytes` in memory, and returns the address at which the tile's core sees them.
    pub fn table(&mut self, overlay: &mut Overlay, bytes: &[u8]) -> Result<u32, PackError> {
        let address = self.reserve(bytes.len() as u32);
        overlay.script().data(self.at, address, bytes)?;
        Ok(CORE_MEMORY_BASE + address)
    }

    /// An empty queue of `depth` buffers.
    pub fn fifo(
        &mut self,
        overlay: &mut Overlay,
        depth: u8,
        bytes: u32,
    ) -> Result<Fifo, PackError> {
        let address = self.reserve(u32::from(depth) * bytes.next_multiple_of(ALIGNMENT));
        let (free, full) = (self.used_locks, self.used_locks + 1);
        self.used_locks += 2;
        overlay.script().lock(self.at, free, depth)?;
        overlay.script().lock(self.at, full, 0)?;
        Ok(Fifo { address, bytes, depth: depth.into(), free, full, walk: Default::default() })
    }

    /// Sets an S2MM channel to fill one buffer of each of `fifos` in turn, for ever.
    pub fn receive(
        &mut self,
        overlay: &mut Overlay,
        channel: u8,
        fifos: &[Fifo],
    ) -> Result<Endpoint, PackError> {
        self.serve(overlay, Channel::s2mm(channel), fifos)
    }

    /// Sets an MM2S channel to drain one buffer of each of `fifos` in turn, for ever.
    pub fn send(
        &mut self,
        overlay: &mut Overlay,
        channel: u8,
        fifos: &[Fifo],
    ) -> Result<Endpoint, PackError> {
        self.serve(overlay, Channel::mm2s(channel), fifos)
    }

    fn serve(
        &mut self,
        overlay: &mut Overlay,
        channel: Channel,
        fifos: &[Fifo],
    ) -> Result<Endpoint, PackError> {
        let visits: Vec<_> = (0..fifos[0].depth)
            .flat_map(|turn| fifos.iter().map(move |fifo| (fifo, turn)))
            .collect();
        let unused =
            self.kind.descriptors_of(channel).filter(|&id| self.used_descriptors.insert(id));
        let ids: Vec<_> = unused.take(visits.len()).collect();
        for (index, (fifo, turn)) in visits.iter().enumerate() {
            let (take, give) = match channel.direction {
                Direction::S2mm => (fifo.free, fifo.full),
                Direction::Mm2s => (fifo.full, fifo.free),
            };
            let address = self.kind.own_memory_base() + fifo.buffer(*turn);
            let descriptor = Descriptor {
                dimensions: fifo.walk,
                ..Descriptor::new(address.into(), fifo.bytes / 4)
            }
            .acquire(self.kind.own_lock_base() + take, -1)
            .release(self.kind.own_lock_base() + give, 1)
            .then(ids[(index + 1) % visits.len()]);
            overlay.script().descriptor(self.at, ids[index], &descriptor)?;
        }
        overlay.script().start(self.at, channel, Task { descriptor: ids[0], ..Task::default() })?;
        Ok(Endpoint::dma(self.at, channel.index))
    }

    fn reserve(&mut self, bytes: u32) -> u32 {
        let address = self.used_bytes;
        self.used_bytes += bytes.next_multiple_of(ALIGNMENT);
        assert!(
            self.used_bytes <= self.kind.data_bytes(),
            "the samples' size limits keep them within a tile"
        );
        address
    }
}
