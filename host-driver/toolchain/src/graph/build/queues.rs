//! The queues of objects: which there are, how deep, and in whose memory.
//!
//! A core's queue can lie in any tile that the core reaches. A consumer that reaches that tile too
//! uses the objects where they are, and the others get copies by DMA.

use std::collections::BTreeMap;

use bennu_regs::{MAX_LOCK_VALUE, TileCoord, TileKind};

use super::ALIGNMENT;
use super::design::{CorePort, Design, Terminal};
use super::lowering::Lowered;
use super::placement::{Placement, windows};
use crate::graph::describe::{Replay, Stage};
use crate::graph::error::{Resource, Result, whole};
use crate::package::DEVICE;

/// Deeper queues lie in one piece, and a descriptor's iteration steps through them.
const MOST_UNROLLED: usize = 4;
/// A double buffer takes two descriptors for each replay.
const MOST_DOUBLE_REPLAYS: usize = 4;

/// How deep the queues are whose depth is left to the builder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buffering {
    /// Double, and with room for the delay of a longer branch.
    Ample,
    /// Every producer can work while its consumers do.
    Double,
    Single,
}

/// What a queue belongs to. The queues of a stage are equally deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Core(CorePort),
    Stage(usize),
}

/// Who fills or drains a queue.
#[derive(Clone, Copy, Debug)]
pub(super) enum Agent<'a> {
    Core(CorePort),
    Dma(&'a Lowered),
}

/// Equal objects that are filled and drained in turn. For each reader, two locks count those that
/// are free and those that are full. With a replay, each object has its own two.
#[derive(Clone, Debug)]
pub(super) struct Queue<'a> {
    pub owner: Owner,
    pub source: usize,
    pub tile: TileCoord,
    pub bytes: usize,
    pub depth: usize,
    /// Whether the builder may deepen it.
    pub can_grow: bool,
    pub is_busy: bool,
    pub replay: Replay,
    pub writer: Agent<'a>,
    pub readers: Vec<Agent<'a>>,
}

impl Queue<'_> {
    pub fn lock_pairs(&self) -> usize {
        if self.replay == Replay::ONCE { self.readers.len() } else { self.depth }
    }

    /// What the first lock of each pair starts with.
    pub fn room(&self) -> usize {
        if self.replay == Replay::ONCE { self.depth } else { self.replay.times }
    }

    /// The room that an object takes.
    pub fn pitch(&self) -> usize {
        self.bytes.next_multiple_of(ALIGNMENT)
    }

    pub fn is_in_one_piece(&self) -> bool {
        self.depth > MOST_UNROLLED && self.replay == Replay::ONCE
    }

    pub fn is_read_by(&self, port: CorePort) -> Option<usize> {
        self.readers.iter().position(|reader| matches!(reader, Agent::Core(it) if *it == port))
    }
}

pub(super) fn stage_depth(stage: &Stage, buffering: Buffering) -> usize {
    let Replay { objects, times } = stage.replay;
    let is_double = buffering != Buffering::Single && objects == 1 && times <= MOST_DOUBLE_REPLAYS;
    let fixed = stage.inputs.iter().filter_map(|input| input.depth).max();
    fixed.unwrap_or(if is_double { 2 } else { objects })
}

/// Everything that decides the queues, but for where they lie.
pub(super) struct Queueing<'a> {
    pub design: &'a Design<'a>,
    pub placement: &'a Placement,
    pub buffering: Buffering,
    /// The depths that have been found necessary.
    pub least: BTreeMap<Owner, usize>,
    /// For each core, the memory that its program takes, or a guess at it.
    pub private_bytes: Vec<usize>,
}

/// For each port of each core, the tile that would hold its queue.
type Homes = Vec<Vec<TileCoord>>;

impl<'a> Queueing<'a> {
    /// The queues, with each moved to the tile that suits the whole best until none gains by moving.
    pub fn settle(&self) -> Result<Vec<Queue<'a>>> {
        let cores = self.design.cores.iter().zip(&self.placement.tiles);
        let mut homes: Homes =
            cores.map(|(core, &tile)| vec![tile; core.node.ports.len()]).collect();
        let mut queues = self.queues(&homes);
        self.check(&queues)?;
        let mut best = self.cost(&queues);
        while best > 0 {
            let before = best;
            let owners: Vec<_> = queues.iter().map(|queue| queue.owner).collect();
            for owner in owners {
                let Owner::Core(CorePort { core, port }) = owner else { continue };
                for tile in windows(self.placement.tiles[core]).into_iter().flatten() {
                    let was = std::mem::replace(&mut homes[core][port], tile);
                    let tried = self.queues(&homes);
                    match self.cost(&tried) {
                        cost if cost < best => (best, queues) = (cost, tried),
                        _ => homes[core][port] = was,
                    }
                }
            }
            if best == before {
                break;
            }
        }
        self.check(&queues)?;
        Ok(queues)
    }

    fn queues(&self, homes: &Homes) -> Vec<Queue<'a>> {
        let design = self.design;
        let mut queues = Vec::new();
        for net in &design.nets {
            let ports = net.to.iter().filter_map(|to| match *to {
                Terminal::Core(port) => Some(port),
                _ => None,
            });
            let mut copied: Vec<_> = ports.collect();
            if let Terminal::Core(from) = net.from {
                let home = Some(homes[from.core][from.port]);
                let shares = |to: &mut CorePort| {
                    design.graph.is_plain(design.stream(*to))
                        && windows(self.placement.tiles[to.core]).contains(&home)
                };
                let sharers: Vec<_> = copied.extract_if(.., shares).collect();
                let has_dma = sharers.len() < net.to.len();
                queues.push(self.core_queue(homes, Some(from), &sharers, has_dma));
            }
            queues.extend(copied.into_iter().map(|to| self.core_queue(homes, None, &[to], false)));
        }
        for (index, stage) in design.graph.stages.iter().enumerate() {
            let owner = Owner::Stage(index);
            let depth = stage_depth(stage, self.buffering).max(self.least_of(owner));
            let is_fixed = stage.inputs.iter().any(|input| input.depth.is_some());
            let parts = stage.parts.iter().zip(&design.stage_walks[index]).enumerate();
            queues.extend(parts.map(|(part, (&bytes, [store, send]))| Queue {
                owner,
                source: stage.input_of(part).source,
                tile: self.placement.tiles[design.part(Terminal::Stage { stage: index, end: 0 })],
                bytes,
                depth,
                can_grow: !is_fixed && stage.replay == Replay::ONCE,
                is_busy: false,
                replay: stage.replay,
                writer: Agent::Dma(store),
                readers: vec![Agent::Dma(send)],
            }));
        }
        queues
    }

    /// A queue that `from` fills, or else DMA, and that the cores `to` drain, and perhaps DMA too.
    fn core_queue(
        &self,
        homes: &Homes,
        from: Option<CorePort>,
        to: &[CorePort],
        to_dma: bool,
    ) -> Queue<'a> {
        let design = self.design;
        let owner = from.unwrap_or_else(|| to[0]);
        let usage = |it: CorePort| design.cores[it.core].trace.ports[it.port];
        let slack = |it: CorePort| match self.buffering {
            Buffering::Ample => design.cores[it.core].slack[it.port],
            _ => 0,
        };
        let ports = || from.into_iter().chain(to.iter().copied());
        let writer_holds = from.map_or(1, |from| usage(from).held);
        let readers_hold =
            to.iter().map(|&to| usage(to).held + slack(to)).chain(to_dma.then_some(1));
        let chosen = match self.buffering {
            Buffering::Single => 1,
            _ => writer_holds + readers_hold.max().unwrap_or(0),
        };
        let needed =
            ports().map(|port| usage(port).span).chain([self.least_of(Owner::Core(owner))]);
        let fixed = ports().filter_map(|port| design.stream(port).depth).max();
        let dma = Agent::Dma(&design.cores[owner.core].walks[owner.port]);
        Queue {
            owner: Owner::Core(owner),
            source: design.stream(owner).source,
            tile: homes[owner.core][owner.port],
            bytes: design.stream(owner).bytes,
            depth: fixed.unwrap_or_else(|| needed.fold(chosen, usize::max)),
            can_grow: fixed.is_none(),
            is_busy: ports().any(|port| design.stream(port).is_busy),
            replay: Replay::ONCE,
            writer: from.map_or(dma, Agent::Core),
            readers: to.iter().map(|&to| Agent::Core(to)).chain(to_dma.then_some(dma)).collect(),
        }
    }

    fn least_of(&self, owner: Owner) -> usize {
        self.least.get(&owner).copied().unwrap_or(0)
    }

    /// Checks what no choice of tiles can mend.
    fn check(&self, queues: &[Queue]) -> Result<()> {
        for queue in queues {
            let (tile, name) = (Some(queue.tile), || self.design.graph.source_name(queue.source));
            let spans = queue.readers.iter().chain([&queue.writer]).map(|agent| match *agent {
                Agent::Core(it) => self.design.cores[it.core].trace.ports[it.port].span,
                Agent::Dma(_) => 1,
            });
            Resource::QueueDepth.check(tile, spans.max().unwrap_or(1), queue.depth, name)?;
            Resource::QueueDepth.check(tile, queue.depth, MAX_LOCK_VALUE, name)?;
            Resource::Replays.check(tile, queue.replay.times, MAX_LOCK_VALUE, name)?;
            let memory = DEVICE.kind(queue.tile).map_or(0, TileKind::data_bytes);
            Resource::DataMemory.check(tile, queue.bytes, memory, name)?;
            let what = || format!("the depth of the replayed {}", name());
            whole(queue.depth as u64, queue.replay.objects as u64, what)?;
        }
        Ok(())
    }

    /// Overfull tiles cost most, then shared channels, then copies, then a queue away from its core.
    fn cost(&self, queues: &[Queue]) -> usize {
        let kind = TileKind::Compute;
        let mut used = [[0_usize; 5]; DEVICE.tile_count()];
        let mut cost = 0;
        for ((core, &tile), &bytes) in
            self.design.cores.iter().zip(&self.placement.tiles).zip(&self.private_bytes)
        {
            used[DEVICE.index(tile)][..2].copy_from_slice(&[bytes, core.parameters.len().min(1)]);
        }
        for queue in queues {
            let Owner::Core(owner) = queue.owner else { continue };
            let [bytes, locks, descriptors, inward, outward] = &mut used[DEVICE.index(queue.tile)];
            *bytes += queue.pitch() * queue.depth;
            *locks += 2 * queue.lock_pairs();
            for (agent, channels) in
                [(Some(&queue.writer), inward), (queue.readers.last(), outward)]
            {
                if let Some(Agent::Dma(walk)) = agent {
                    let turns = if queue.is_in_one_piece() { 1 } else { queue.depth };
                    *descriptors += turns * walk.count().min(1 << 10);
                    *channels += 1;
                }
            }
            let is_copy = matches!(queue.writer, Agent::Dma(_))
                && (self.design.nets.iter())
                    .any(|net| net.source == queue.source && matches!(net.from, Terminal::Core(_)));
            cost += 4 * usize::from(is_copy)
                + usize::from(queue.tile != self.placement.tiles[owner.core]);
        }
        let over = |used: usize, has: u32| used.saturating_sub(has as usize);
        let overflows = used.iter().map(|&[bytes, locks, descriptors, inward, outward]| {
            let counts =
                over(locks, kind.locks().into()) + over(descriptors, kind.descriptors().into());
            let channels =
                over(inward, kind.channels().into()) + over(outward, kind.channels().into());
            100 * over(bytes, kind.data_bytes()).div_ceil(256) + 1000 * counts + 50 * channels
        });
        cost + overflows.sum::<usize>()
    }
}
