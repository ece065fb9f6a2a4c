//! Numbers the locks, and says which ones each core and channel takes and gives.

use bennu_regs::{Direction, TileCoord, TileKind};

use super::channels::Visit;
use super::design::{CorePort, Design};
use super::placement::Placement;
use super::queues::{Agent, Queue};
use super::trace::Event;
use crate::graph::describe::Replay;
use crate::graph::error::{Resource, Result};
use crate::package::DEVICE;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    pub tile: TileCoord,
    /// Within its tile.
    pub number: u8,
    pub initial: u8,
    /// The queue, and whether the lock counts its free objects or its full ones.
    pub counts: Option<(usize, bool)>,
}

/// The lock that is taken before an object is used, the one that is given after, and by how much.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handover {
    pub take: usize,
    pub give: usize,
    pub amount: u8,
}

pub(super) struct Locks {
    pub all: Vec<Lock>,
    /// For each queue, the first of its pairs.
    first: Vec<usize>,
    /// The lock that lets a core begin a run, if it has parameters or could send before it is sent anything.
    pub starts: Vec<Option<usize>>,
}

impl Locks {
    pub fn assign(design: &Design, placement: &Placement, queues: &[Queue]) -> Result<Self> {
        let mut all = Vec::new();
        let mut used = [0_usize; DEVICE.tile_count()];
        let mut add = |tile, initial: usize, counts| {
            let used = &mut used[DEVICE.index(tile)];
            all.push(Lock { tile, number: *used as u8, initial: initial as u8, counts });
            *used += 1;
            all.len() - 1
        };
        let (mut first, mut next) = (Vec::new(), 0);
        for (index, queue) in queues.iter().enumerate() {
            first.push(next);
            for _ in 0..queue.lock_pairs() {
                add(queue.tile, queue.room(), Some((index, true)));
                next = add(queue.tile, 0, Some((index, false))) + 1;
            }
        }
        let cores = design.cores.iter().zip(&placement.tiles);
        let starts = cores.map(|(core, &tile)| {
            let is_output = |event: &&Event| core.node.ports[usize::from(event.port)].is_output;
            let runs_ahead = core.trace.events.iter().take_while(is_output).any(|it| it.is_release);
            (runs_ahead || !core.parameters.is_empty()).then(|| add(tile, 0, None))
        });
        let starts = starts.collect();
        for tile in DEVICE.tiles() {
            let available = DEVICE.kind(tile).map_or(0, TileKind::locks);
            let users = || super::queue_names(design, queues, tile);
            Resource::Locks.check(Some(tile), used[DEVICE.index(tile)], available, users)?;
        }
        Ok(Self { all, first, starts })
    }

    /// The queue of a core's port, and a handover with each party at its other end.
    pub fn of_port(&self, queues: &[Queue], port: CorePort) -> (usize, Vec<Handover>) {
        let found = queues.iter().enumerate().find_map(|(index, queue)| {
            let (pairs, direction) = match queue.is_read_by(port) {
                Some(reader) => (reader..reader + 1, Direction::Mm2s),
                None if matches!(queue.writer, Agent::Core(it) if it == port) => {
                    (0..queue.readers.len(), Direction::S2mm)
                }
                None => return None,
            };
            Some((index, pairs.map(|pair| self.handover(index, pair, direction, 1)).collect()))
        });
        found.expect("every port has a queue")
    }

    pub fn of_visit(&self, queues: &[Queue], visit: Visit, direction: Direction) -> Handover {
        let queue = &queues[visit.queue];
        let pair = if queue.replay == Replay::ONCE { queue.readers.len() - 1 } else { visit.slot };
        let amount = if direction == Direction::S2mm { queue.replay.times } else { 1 };
        self.handover(visit.queue, pair, direction, amount as u8)
    }

    /// `S2mm` stands for any writer, and `Mm2s` for any reader.
    fn handover(&self, queue: usize, pair: usize, direction: Direction, amount: u8) -> Handover {
        let (free, full) = (self.first[queue] + 2 * pair, self.first[queue] + 2 * pair + 1);
        match direction {
            Direction::S2mm => Handover { take: free, give: full, amount },
            Direction::Mm2s => Handover { take: full, give: free, amount },
        }
    }
}
