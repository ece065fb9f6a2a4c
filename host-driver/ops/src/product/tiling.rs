//! Chooses a product's dataflow, grid and tile, as the best of an estimate of its cycles.

use super::Edges;
use super::systolic::CHAIN;
use crate::kernels::finish::Finish;
use crate::kernels::multiply::{BIAS_BYTES, BLOCK_ROWS, Mode, Tile};
use crate::plan::HOST_CHANNELS;
use crate::{DataType, Error, Result};

/// A compute tile's memory, less the stack and the constants.
const CORE_BYTES: usize = 63 << 10;
/// A and B are loaded in the same cycles, so they must not share a bank.
const BANKS: usize = 4;
const BANK_BYTES: usize = 16 << 10;
const CORES: usize = 16;
/// Bytes a cycle, on a stream and to or from host memory in all.
const STREAM_RATE: f64 = 4.0;
const HOST_RATE: f64 = 26.0;
/// Cycles for a call of the kernel with its locks.
const CALL_CYCLES: f64 = 70.0;
/// Cycles that a step loses, on average, to streams that wait for one another.
const STEP_CYCLES: f64 = 100.0;
/// Cycles for the firmware to start a task.
const TASK_CYCLES: f64 = 450.0;
/// A further core must save this many cycles to be worth its loading.
const CORE_CYCLES: f64 = 100.0;
/// Cycles for a pass that pads or crops, most of them to load its overlay and then this one again.
const PASS_CYCLES: f64 = 100_000.0;
/// Instructions of an iteration. A core of the grid that broadcasts has three such loops.
const MOST_INSTRUCTIONS: [usize; 2] = [340, 1000];
const MOST_ROWS: usize = 252;
/// The most that a descriptor of a compute tile counts in an inner dimension.
const MOST_STEPS: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dataflow {
    Broadcast,
    Systolic,
}

/// What the caller asks of a tiling.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wishes {
    pub dataflow: Option<Dataflow>,
    pub most_cores: usize,
}

impl Wishes {
    pub const NONE: Self = Self { dataflow: None, most_cores: CORES };
}

/// What the rows of a product are.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rows {
    Plain(usize),
    /// The pixels of a convolution's pictures. A band is a rectangle of one. If there are several
    /// `taps`, they are the filter's rows, `dilation` lines apart.
    Pixels {
        pictures: usize,
        height: usize,
        width: usize,
        taps: usize,
        dilation: usize,
        edges: Option<Edges>,
    },
}

/// The sizes of a product. Its depth is gone through `repeats` times, for the taps that are not
/// those of a tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Problem {
    pub factor: DataType,
    pub finish: Finish,
    pub has_bias: bool,
    /// How many Bs there are.
    pub matrices: usize,
    /// For each B.
    pub rows: Rows,
    pub depth: usize,
    pub repeats: usize,
    pub columns: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub dataflow: Dataflow,
    /// The cores down and across.
    pub grid: [usize; 2],
    pub tile: Tile,
    /// The width of a band of pixels.
    pub width: usize,
}

/// Multiples of `unit` up to `most` that cut `length` into equal parts with the least left over,
/// for each number of parts.
fn cuts(length: usize, unit: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    (unit..=most).step_by(unit).filter(move |&size| {
        // Sizes that suit a larger patch are worth some waste.
        let slack =
            if size.is_multiple_of(4 * unit) || size.is_multiple_of(3 * unit) { 4 } else { 1 };
        size < length.div_ceil(length.div_ceil(size)) + slack * unit
    })
}

impl Problem {
    pub fn edges(&self) -> Option<Edges> {
        if let Rows::Pixels { edges, .. } = self.rows { edges } else { None }
    }

    /// The rows and the width of each kind of band.
    fn bands(&self) -> Vec<[usize; 2]> {
        match self.rows {
            Rows::Plain(rows) => cuts(rows, BLOCK_ROWS, 128).map(|it| [it, it]).collect(),
            Rows::Pixels { height, width, edges: Some(_), .. } => {
                (1..=height.min(MOST_ROWS / width)).map(|lines| [lines * width, width]).collect()
            }
            Rows::Pixels { height, width, .. } => cuts(width, BLOCK_ROWS, 128)
                .flat_map(|width| {
                    cuts(height, 1, MOST_ROWS / width).map(move |it| [it * width, width])
                })
                .collect(),
        }
    }
}

impl Tiling {
    pub fn best(problem: &Problem, wishes: Wishes) -> Result<Self> {
        let (only, cores) = (wishes.dataflow, wishes.most_cores.min(CORES));
        let mode = Mode::of(problem.factor);
        let (taps, dilation) = match problem.rows {
            Rows::Plain(_) => (1, 0),
            Rows::Pixels { taps, dilation, .. } => (taps, dilation),
        };
        let grids = (1..=4).flat_map(|down| (1..=HOST_CHANNELS - down).map(move |it| [down, it]));
        let grids: Vec<_> = grids.filter(|it| it[0] * it[1] <= cores).collect();
        let mut best: Option<(f64, Self)> = None;
        let mut consider = |tiling: Self| {
            let is_allowed = only.is_none_or(|it| it == tiling.dataflow) && tiling.fits(problem);
            let cycles = if is_allowed { tiling.cycles(problem) } else { return };
            if best.is_none_or(|it| cycles < it.0) {
                best = Some((cycles, tiling));
            }
        };
        for [rows, width] in problem.bands() {
            for columns in cuts(problem.columns, 8, 256) {
                let tile = |depth| Tile { rows, depth, columns, taps, tap_rows: dilation * width };
                let panels = problem.columns.div_ceil(columns);
                for depth in cuts(problem.depth, mode.depth, 256) {
                    for &grid in grids.iter().filter(|it| it[1] <= panels) {
                        consider(Self {
                            dataflow: Dataflow::Broadcast,
                            grid,
                            tile: tile(depth),
                            width,
                        });
                    }
                }
                if matches!(problem.rows, Rows::Plain(_)) && cores >= CHAIN {
                    let tile = tile(problem.depth.div_ceil(CHAIN).next_multiple_of(mode.depth));
                    let grid = [CHAIN, panels.min(cores / CHAIN)];
                    consider(Self { dataflow: Dataflow::Systolic, grid, tile, width });
                }
            }
        }
        best.map(|it| it.1).ok_or_else(|| {
            Error::Unsupported(match only {
                Some(Dataflow::Systolic) if cores < CHAIN => {
                    format!("the systolic dataflow takes {CHAIN} cores or more, not {cores}")
                }
                Some(Dataflow::Systolic) => format!(
                    "the systolic dataflow keeps a quarter of the depth in each core, and {} is too deep for that",
                    problem.depth
                ),
                _ => format!("{taps} rows of a filter, {dilation} lines apart, do not fit a core"),
            })
        })
    }

    /// The problem's depth, padded to whole tiles.
    pub fn depth(&self, problem: &Problem) -> usize {
        match self.dataflow {
            Dataflow::Broadcast => problem.depth.next_multiple_of(self.tile.depth),
            Dataflow::Systolic => CHAIN * self.tile.depth,
        }
    }

    /// The problem's columns, padded to whole tiles.
    pub fn columns(&self, problem: &Problem) -> usize {
        problem.columns.next_multiple_of(self.tile.columns)
    }

    /// The objects of A and of B that make one tile of the result.
    pub fn steps(&self, problem: &Problem) -> usize {
        problem.repeats * self.depth(problem) / self.tile.depth
    }

    pub fn b_bytes(&self, problem: &Problem) -> usize {
        let bias = if problem.has_bias { BIAS_BYTES } else { 0 };
        (self.tile.rows_of_b() * problem.factor.bytes() + bias) * self.tile.columns
    }

    /// How many objects of B a core holds.
    pub fn b_depth(&self, problem: &Problem) -> usize {
        let (others, b) = self.core_bytes(problem);
        if self.dataflow == Dataflow::Broadcast || others + 2 * b <= CORE_BYTES { 2 } else { 1 }
    }

    /// How many results a core holds. One is enough if it has other steps to do while that leaves.
    pub fn out_depth(&self, problem: &Problem) -> usize {
        if self.dataflow == Dataflow::Broadcast && self.steps(problem) > 1 { 1 } else { 2 }
    }

    /// Whether A and the sums each fit a bank, which leaves one for each object of B.
    pub fn has_banks_for_b(&self, problem: &Problem) -> bool {
        let sums = self.tile.rows * self.tile.columns * Mode::of(problem.factor).sum_bytes;
        let b = self.b_bytes(problem) + self.out_depth(problem) * self.out_bytes(problem);
        [2 * self.a_bytes(problem), sums, b].iter().all(|&it| it <= BANK_BYTES)
    }

    fn a_bytes(&self, problem: &Problem) -> usize {
        self.tile.rows_of_a() * self.tile.depth * problem.factor.bytes()
    }

    fn out_bytes(&self, problem: &Problem) -> usize {
        self.tile.rows * self.tile.columns * problem.finish.output.bytes()
    }

    /// The memory of a core: for all but B, and for one object of B.
    fn core_bytes(&self, problem: &Problem) -> (usize, usize) {
        let is_broadcast = self.dataflow == Dataflow::Broadcast;
        let has_sums = problem.finish.is_long() || is_broadcast && self.steps(problem) > 1;
        let sums = self.tile.rows * self.tile.columns * Mode::of(problem.factor).sum_bytes;
        let others = 2 * self.a_bytes(problem) + self.out_depth(problem) * self.out_bytes(problem);
        (others + if has_sums { sums } else { 0 }, self.b_bytes(problem).next_multiple_of(64))
    }

    fn fits(&self, problem: &Problem) -> bool {
        let (mode, (others, b)) = (Mode::of(problem.factor), self.core_bytes(problem));
        let is_one_loop = self.dataflow == Dataflow::Systolic;
        let instructions: usize =
            self.tile.instructions(mode, self.tile.patch(mode, false)).iter().sum();
        let queues = [2 * self.a_bytes(problem), self.b_depth(problem) * b];
        others + queues[1] <= CORE_BYTES
            && queues.iter().map(|it| it.div_ceil(BANK_BYTES)).sum::<usize>() <= BANKS
            && (problem.edges().is_none() || problem.depth.is_multiple_of(self.tile.depth))
            && instructions <= MOST_INSTRUCTIONS[usize::from(is_one_loop)]
            && self.tile.depth / mode.depth <= MOST_STEPS
    }

    /// The cycles of one call of the kernel.
    fn call_cycles(&self, problem: &Problem) -> f64 {
        let (mode, tile) = (Mode::of(problem.factor), self.tile);
        let loads_sums = self.dataflow == Dataflow::Broadcast && self.steps(problem) > 1;
        let patch @ [down, across] = tile.patch(mode, loads_sums);
        let [products, a, b] = tile.instructions(mode, patch);
        let sums = down * across * BLOCK_ROWS * mode.columns * mode.sum_bytes / 32;
        let moves = if loads_sums { sums } else { 0 };
        // A product waits four cycles for the one before it on the same sums. Where a bank is
        // always busy, DMA takes one cycle in five from it while it fills the next object.
        let refill = |loads: usize| {
            if loads_sums && !self.has_banks_for_b(problem) { loads * 6 / 5 } else { loads }
        };
        let bounds = [
            products,
            (a + b + moves).div_ceil(2),
            a * 9 / 8,
            refill(b),
            4 * products / (down * across),
        ];
        let interval = bounds.into_iter().max().unwrap_or(0).max(sums) + sums / 4;
        let patches = tile.rows * tile.columns / (down * across * BLOCK_ROWS * mode.columns);
        (patches * interval) as f64 + CALL_CYCLES
    }

    fn cycles(&self, problem: &Problem) -> f64 {
        let (tile, [down, across]) = (self.tile, self.grid);
        let (bands, rows, is_ragged) = match problem.rows {
            Rows::Plain(rows) => (rows.div_ceil(tile.rows), rows, rows < tile.rows),
            Rows::Pixels { pictures, height, width, .. } => {
                let lines = tile.rows / self.width;
                let bands = pictures * height.div_ceil(lines) * width.div_ceil(self.width);
                (bands, pictures * height * width, height < lines || width < self.width)
            }
        };
        let (panels, steps) = (problem.columns.div_ceil(tile.columns), self.steps(problem));
        let tasks_of_a = match problem.rows {
            Rows::Plain(_) => 0,
            Rows::Pixels { edges: None, .. } => problem.repeats,
            Rows::Pixels { .. } => 1 + 8 * steps / bands.min(8),
        };
        let [a, b, out] = [self.a_bytes(problem), self.b_bytes(problem), self.out_bytes(problem)]
            .map(|it| it as f64);
        let (call, sweeps) =
            (self.call_cycles(problem), (problem.matrices * panels.div_ceil(across)) as f64);
        let busy = panels as f64 / panels.div_ceil(across) as f64;
        let array = match self.dataflow {
            Dataflow::Broadcast => {
                let read = down as f64 * a + busy * b;
                let step = call.max(a.max(b) / STREAM_RATE).max(read / HOST_RATE) + STEP_CYCLES;
                let write =
                    (down as f64 * out / STREAM_RATE).max(down as f64 * busy * out / HOST_RATE);
                let tasks = (down * (across + tasks_of_a)) as f64 * TASK_CYCLES;
                let round = (steps as f64 * step).max(write).max(tasks);
                sweeps * bands.div_ceil(down) as f64 * round
                    + a.max(b) / STREAM_RATE
                    + write
                    + out / STREAM_RATE
            }
            Dataflow::Systolic => {
                let step = call.max(a.max(out) / STREAM_RATE);
                let reload = if self.b_depth(problem) == 1 { b / STREAM_RATE } else { 0.0 };
                let fetch = CHAIN as f64 * b / STREAM_RATE;
                let sweep = (bands as f64 * step + reload).max(fetch);
                sweeps * sweep + fetch + call * CHAIN as f64 + out / STREAM_RATE
            }
        };
        let pass = |is_needed: bool, columns: usize, element: usize| {
            let bytes = (problem.matrices * rows.max(tile.rows) * columns * element) as f64;
            if is_needed { PASS_CYCLES + bytes / HOST_RATE } else { 0.0 }
        };
        let (depth, columns) = (self.depth(problem), self.columns(problem));
        array
            + (down * across) as f64 * CORE_CYCLES
            + pass(is_ragged || depth > problem.depth, depth, problem.factor.bytes())
            + pass(is_ragged || columns > problem.columns, columns, problem.finish.output.bytes())
    }
}
