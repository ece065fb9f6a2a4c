//! Where the builder put everything.

use bennu_regs::TileCoord;

use crate::Symbol;
use crate::kernel::LoopReport;
use crate::package::Hop;

/// The tiles, queues and connections of a built application.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The width of its partition.
    pub columns: u8,
    /// Its cores, then what its memory tiles do, then its reads and writes.
    pub parts: Vec<Part>,
    /// Every queue of objects.
    pub queues: Vec<QueueLayout>,
    /// One for each consumer of each stream, and one for each cascade and wire.
    pub connections: Vec<Connection>,
    pub(crate) used_bytes: Vec<(TileCoord, usize)>,
}

/// A core, a buffer, split or join, or a read or write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    /// The name of its node, or of its last kernel, or what it does.
    pub name: String,
    /// Where it is.
    pub tile: TileCoord,
    /// What it runs, if it is a core.
    pub program: Option<CoreProgram>,
}

/// What a core runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CoreProgram {
    /// Its kernels, with the names of fused ones joined by `+`.
    pub kernels: Vec<String>,
    /// The size of its code.
    pub code_bytes: usize,
    /// The size of its stack.
    pub stack_bytes: usize,
    /// Where each kernel starts in its program memory.
    pub symbols: Vec<Symbol>,
    /// The interval that each inner loop reached, and what bounds it.
    pub loops: Vec<LoopReport>,
}

/// A queue of objects in a tile's memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueLayout {
    /// The stream that fills it.
    pub stream: String,
    /// The tile that holds it.
    pub tile: TileCoord,
    /// The size of an object.
    pub bytes: usize,
    /// The address of each object within the tile.
    pub addresses: Vec<usize>,
}

/// How a stream gets from one part to another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connection {
    /// The stream's name.
    pub stream: String,
    /// The size of an object, or 0 for a cascade or wire.
    pub bytes: usize,
    /// The producer, as an index into [`Layout::parts`].
    pub from: usize,
    /// The consumer, as such an index.
    pub to: usize,
    /// What carries it.
    pub carrier: Carrier,
    /// The whole route of a stream goes with the first of its connections that has one.
    pub(crate) hops: Vec<Hop>,
}

/// What carries a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Carrier {
    /// Both cores reach the same memory, and nothing is copied.
    SharedMemory,
    /// A route through the switches that is its own.
    Circuit,
    /// A route whose ports other streams use too.
    Packets,
    /// The cascade between two neighbours.
    Cascade,
}

impl Layout {
    /// The tile and the program of each core.
    pub fn cores(&self) -> impl Iterator<Item = (TileCoord, &CoreProgram)> {
        self.parts.iter().filter_map(|part| Some((part.tile, part.program.as_ref()?)))
    }
}
