//! Lays out each tile's memory: a core's frame first, then its queues, blocks and private memory.

use bennu_regs::{TileCoord, TileKind};

use super::memory::{Load, Request, allocate};
use super::program::Program;
use super::queues::Agent;
use super::{ALIGNMENT, Plan, queue_names};
use crate::graph::error::{Resource, Result};
use crate::package::DEVICE;

/// A block up to this size is taken to hold state, and not what an inner loop goes through.
const SMALL_BLOCK_BYTES: usize = 1024;

/// Byte addresses within their tiles.
#[derive(Default)]
pub(super) struct Addresses {
    /// Of each object of each queue.
    pub objects: Vec<Vec<usize>>,
    /// Of each block of each core, and last of its program's tables and stack.
    pub blocks: Vec<Vec<usize>>,
    /// The bytes in use in each tile.
    pub used: Vec<(TileCoord, usize)>,
}

impl Addresses {
    /// Without `programs` it only refuses what cannot fit, before anything is compiled.
    pub fn assign(plan: &Plan, programs: &[Program]) -> Result<Self> {
        let Plan { design, queues, placement, .. } = plan;
        let mut addresses = Self {
            objects: vec![Vec::new(); queues.len()],
            blocks: vec![Vec::new(); design.cores.len()],
            used: Vec::new(),
        };
        for tile in DEVICE.tiles() {
            let kind = DEVICE.kind(tile).unwrap_or(TileKind::Interface);
            let here = || queues.iter().enumerate().filter(|(_, queue)| queue.tile == tile);
            let mut requests = Vec::new();
            for (family, queue) in here() {
                let pieces = if queue.is_in_one_piece() { 1 } else { queue.depth };
                let bytes = queue.pitch() * queue.depth / pieces;
                let load = match queue.writer {
                    _ if queue.is_busy => Load::Busy,
                    Agent::Core(_) => Load::Light,
                    Agent::Dma(_) => Load::Heavy,
                };
                requests.extend(std::iter::repeat_n(Request { bytes, family, load }, pieces));
            }
            let core = placement.tiles[..design.cores.len()].iter().position(|&it| it == tile);
            let program = core.and_then(|core| programs.get(core));
            let blocks = core.iter().flat_map(|&core| &design.cores[core].node.blocks);
            let private = program.map(Program::private_bytes);
            for (family, bytes) in (queues.len()..).zip(blocks.map(|it| it.bytes).chain(private)) {
                let bytes = bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
                let load = if bytes > SMALL_BLOCK_BYTES { Load::Heavy } else { Load::Light };
                requests.push(Request { bytes, family, load });
            }

            let frame = program.map_or(0, |program| program.frame_bytes);
            let needed = requests.iter().map(|it| it.bytes).fold(frame, usize::saturating_add);
            Resource::DataMemory.check(Some(tile), needed, kind.data_bytes(), || {
                let queued: usize = here().map(|(_, queue)| queue.pitch() * queue.depth).sum();
                let (names, own) = (queue_names(design, queues, tile), needed - queued);
                match core.filter(|_| own > 0).map(|core| design.cores[core].node.title()) {
                    Some(node) if queued == 0 => node,
                    Some(node) => format!("{names}, and {own} bytes of {node}"),
                    None => names,
                }
            })?;
            addresses.used.push((tile, needed));

            let mut starts = allocate(kind, frame, &requests).into_iter();
            for (index, queue) in here() {
                addresses.objects[index] = match queue.is_in_one_piece() {
                    true => {
                        let first = starts.next().unwrap_or(0);
                        (0..queue.depth).map(|slot| first + slot * queue.pitch()).collect()
                    }
                    false => starts.by_ref().take(queue.depth).collect(),
                };
            }
            if let Some(core) = core {
                addresses.blocks[core] = starts.collect();
            }
        }
        Ok(addresses)
    }
}
