//! Gives each core a tile, and each stage and host transfer a column, by seeded annealing.

use bennu_regs::{Side, TileCoord, TileKind};

use super::design::{Design, Terminal};
use super::queues::{Buffering, stage_depth};
use crate::graph::error::{Problem, Resource, Result};
use crate::package::DEVICE;

/// The costs of breaking a rule, of having to share a channel, and of copying between two cores.
const BROKEN: u32 = 400;
const SHARED_CHANNEL: u32 = 40;
const COPIED: u32 = 6;
const MOVES_FOR_EACH_PART: usize = 250;
const RESTARTS: u64 = 6;

/// The tiles whose memory and locks a core reaches, in the order of its address space.
pub(super) fn windows(core: TileCoord) -> [Option<TileCoord>; 4] {
    let beside = |side| {
        DEVICE.neighbour(core, side).filter(|&it| DEVICE.kind(it) == Some(TileKind::Compute))
    };
    [beside(Side::South), beside(Side::West), beside(Side::North), Some(core)]
}

/// A tile for each part of a design: its cores, then its stages, then its transfers.
#[derive(Clone)]
pub(super) struct Placement {
    pub columns: u8,
    pub tiles: Vec<TileCoord>,
}

impl Design<'_> {
    /// The number of a terminal's part.
    pub fn part(&self, terminal: Terminal) -> usize {
        match terminal {
            Terminal::Core(port) => port.core,
            Terminal::Stage { stage, .. } => self.cores.len() + stage,
            Terminal::Host(transfer) => self.cores.len() + self.graph.stages.len() + transfer,
        }
    }
}

struct Part {
    kind: TileKind,
    pin: Option<TileCoord>,
    /// The incoming and outgoing channels, and the bytes, that it takes of a memory or interface tile.
    needs: [u32; 3],
}

pub(super) struct Placer<'a> {
    design: &'a Design<'a>,
    parts: Vec<Part>,
    /// Pairs of parts that a stream joins.
    edges: Vec<(usize, usize)>,
}

impl<'a> Placer<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        let graph = design.graph;
        let at = |column: Option<u8>, kind| {
            column.map(|column| TileCoord::new(column, DEVICE.rows_of(kind).start))
        };
        let cores = design.cores.iter().map(|core| Part {
            kind: TileKind::Compute,
            pin: core.node.tile,
            needs: [0; 3],
        });
        let stages = graph.stages.iter().map(|stage| {
            let depth = stage_depth(stage, Buffering::Double);
            let bytes = stage.parts.iter().map(|&bytes| bytes.saturating_mul(depth));
            let bytes = bytes.fold(0, usize::saturating_add).min(1 << 21);
            let needs = [stage.inputs.len(), stage.outputs.len(), bytes].map(|it| it as u32);
            Part { kind: TileKind::Memory, pin: at(stage.column, TileKind::Memory), needs }
        });
        let transfers = graph.transfers.iter().map(|transfer| {
            let written = graph.sources[transfer.stream.source].write_column;
            let column = if transfer.is_write { written } else { transfer.column };
            let needs = [transfer.is_write.into(), (!transfer.is_write).into(), 0];
            Part { kind: TileKind::Interface, pin: at(column, TileKind::Interface), needs }
        });
        let streams = design
            .nets
            .iter()
            .flat_map(|net| net.to.iter().map(|&to| (design.part(net.from), design.part(to))));
        let wires = graph.links.iter().filter(|link| !link.is_cascade).map(|it| (it.from, it.to));
        let parts = cores.chain(stages).chain(transfers).collect();
        Self { design, parts, edges: streams.chain(wires).collect() }
    }

    /// The fewest columns worth trying, unless `most` are too few.
    pub fn least_columns(&self, most: u8) -> Result<u8> {
        let of_kind = |kind| self.parts.iter().filter(move |part| part.kind == kind);
        let total = |kind, need: usize| of_kind(kind).map(|it| it.needs[need]).sum::<u32>();
        let pinned = self.parts.iter().filter_map(|part| part.pin);
        let pinned = pinned.map(|tile| u32::from(tile.column) + 1).max().unwrap_or(1);
        Resource::Columns.check(None, pinned, most, || "what is pinned".into())?;

        let channels = u32::from(TileKind::Interface.channels());
        let [writes, reads] = [0, 1].map(|need| total(TileKind::Interface, need));
        let all = channels * u32::from(most);
        Resource::InputChannels.check(None, writes, all, || "writes to the host".into())?;
        Resource::OutputChannels.check(None, reads, all, || "reads from the host".into())?;
        let stages = (0..).zip(capacity(TileKind::Memory));
        let wanted = stages
            .map(|(need, has)| total(TileKind::Memory, need).div_ceil(has))
            .chain([pinned, reads.max(writes).div_ceil(channels)])
            .chain(
                [of_kind(TileKind::Compute).count().div_ceil(DEVICE.compute_rows.into()) as u32],
            );
        Ok(wanted.max().unwrap_or(1).min(most.into()) as u8)
    }

    pub fn place(&self, columns: u8) -> Result<Placement> {
        let start = self.first_fit(columns)?;
        let mut tiles = self.anneal(start.clone(), columns, 0);
        for seed in 1..RESTARTS {
            if self.broken_cascades(&tiles).next().is_some() {
                tiles = self.anneal(start.clone(), columns, seed);
            }
        }
        if let Some(from) = self.broken_cascades(&tiles).next() {
            return Err(Problem::Cascade.of(self.design.cores[from].node.title()));
        }
        Ok(Placement { columns, tiles })
    }

    /// Cores go up one column and down the next, so that a chain starts out as neighbours.
    fn first_fit(&self, columns: u8) -> Result<Vec<TileCoord>> {
        let rows = DEVICE.rows_of(TileKind::Compute);
        let snake = (0..columns).flat_map(|column| {
            let flipped = rows.start + rows.end - 1;
            let row = move |row| if column % 2 == 0 { row } else { flipped - row };
            rows.clone().map(move |at| TileCoord::new(column, row(at)))
        });
        let mut free: Vec<_> = snake.collect();
        for (core, part) in self.design.cores.iter().zip(&self.parts) {
            let Some(pin) = part.pin else { continue };
            let taken = free.iter().position(|&tile| tile == pin);
            free.remove(taken.ok_or_else(|| Problem::Pin(pin).of(core.node.title()))?);
        }
        let mut free = free.into_iter();
        let tiles = self.parts.iter().enumerate().map(|(index, part)| {
            let (column, row) = (index % usize::from(columns), DEVICE.rows_of(part.kind).start);
            let core = || free.next().filter(|_| part.kind == TileKind::Compute);
            part.pin.or_else(core).unwrap_or(TileCoord::new(column as u8, row))
        });
        Ok(tiles.collect())
    }

    fn anneal(&self, mut tiles: Vec<TileCoord>, columns: u8, seed: u64) -> Vec<TileCoord> {
        let mut random = fastrand::Rng::with_seed(seed);
        let is_free = |&part: &usize| self.parts[part].pin.is_none();
        let free: Vec<_> = (0..self.parts.len()).filter(is_free).collect();
        let mut cost = self.cost(&tiles);
        let mut best = (cost, tiles.clone());
        let moves = MOVES_FOR_EACH_PART * free.len();
        // Later tries start hot enough to take a chain of cascades apart.
        let heat = if seed == 0 { COPIED } else { BROKEN };
        for left in (0..moves).rev() {
            let part = free[random.usize(..free.len())];
            let kind = self.parts[part].kind;
            let (from, to) = (
                tiles[part],
                TileCoord::new(random.u8(..columns), random.u8(DEVICE.rows_of(kind))),
            );
            let others = (0..tiles.len()).filter(|&other| tiles[other] == to);
            let swaps = kind == TileKind::Compute || random.bool();
            let other = random.choice(others.collect::<Vec<_>>()).filter(|_| swaps);
            if from == to || other.is_some_and(|other| !is_free(&other)) {
                continue;
            }
            let put = |tiles: &mut [TileCoord], own, others| {
                tiles[part] = own;
                other.inspect(|&other| tiles[other] = others);
            };
            put(&mut tiles, to, from);
            let tried = self.cost(&tiles);
            if tried > cost + random.u32(..=(heat as usize * left / moves) as u32) {
                put(&mut tiles, from, to);
                continue;
            }
            cost = tried;
            if cost < best.0 {
                best = (cost, tiles.clone());
            }
        }
        best.1
    }

    fn cost(&self, tiles: &[TileCoord]) -> u32 {
        let cores = self.design.cores.len();
        let streams = self.edges.iter().map(|&(from, to)| {
            let (a, b) = (tiles[from], tiles[to]);
            let (across, up) = (a.column.abs_diff(b.column), a.row.abs_diff(b.row));
            // Two cores reach one memory if they are neighbours, diagonal, or a tile apart in a column.
            match (from.max(to) < cores, across, up) {
                (true, 0, ..=1) | (true, 1, 0) => 0,
                (true, 0, 2) | (true, 1, 1) => 2,
                (true, ..) => COPIED + u32::from(2 * across + up),
                (false, ..) => u32::from(3 * across + up),
            }
        });
        let mut used = [[[0; 3]; 2]; DEVICE.columns as usize];
        for (part, tile) in self.parts.iter().zip(tiles).skip(cores) {
            let used = &mut used[usize::from(tile.column)][usize::from(tile.row)];
            (0..3).for_each(|need| used[need] += part.needs[need]);
        }
        let crowding = used.iter().map(|[interface, memory]| {
            let over = |used: &[u32; 3], kind, need: usize| {
                used[need].saturating_sub(capacity(kind)[need])
            };
            let channels = |used, kind| over(used, kind, 0) + over(used, kind, 1);
            BROKEN * channels(interface, TileKind::Interface)
                + SHARED_CHANNEL * channels(memory, TileKind::Memory)
                + BROKEN * over(memory, TileKind::Memory, 2).div_ceil(1 << 17)
        });
        let cascades = self.design.graph.links.iter().filter(|link| link.is_cascade).map(|link| {
            match cascade_gap(tiles[link.from], tiles[link.to]) {
                0 => 0,
                gap => BROKEN / 4 * (1 + u32::from(gap)),
            }
        });
        streams.chain(crowding).chain(cascades).sum()
    }

    fn broken_cascades(&self, tiles: &[TileCoord]) -> impl Iterator<Item = usize> {
        let cascades = self.design.graph.links.iter().filter(|link| link.is_cascade);
        cascades.filter(|it| cascade_gap(tiles[it.from], tiles[it.to]) > 0).map(|link| link.from)
    }
}

fn capacity(kind: TileKind) -> [u32; 3] {
    [kind.channels().into(), kind.channels().into(), kind.data_bytes()]
}

/// How far `to` is from the tiles south and east of `from`.
fn cascade_gap(from: TileCoord, to: TileCoord) -> u8 {
    let gap = |column: u8, row: u8| to.column.abs_diff(column) + to.row.abs_diff(row);
    gap(from.column, from.row - 1).min(gap(from.column + 1, from.row))
}
