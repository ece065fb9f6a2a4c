//! Chooses a product's dataflow, grid and tile, as the best of an estimate of its cycles.

use super::Edges;
use super::systolic::CHAIN;
use crate::kernels::finish::Finish;
use crate::kernels::multiply::{BIAS_BYTES, BLOCK_ROWS, Mode, Tile};
use crate::plan::{HOST_CHANNELS, check_pieces};
use crate::{DataType, Error, Result};

/// A compute tile's memory, less the stack and the constants.
const CORE_BYTES: usize = 63 << 10;
/// A and B are loaded in the same cycles, so they must not share a bank.
const BANKS: usize = 4;
const BANK_BYTES: usize = 16 << 10;
const CORES: usize = 16;
/// Instructions of an iteration. A core of the grid that broadcasts has three such loops.
const MOST_INSTRUCTIONS: [usize; 2] = [340, 1000];
/// Of a band of pixels.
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
    fn band_sizes(&self) -> Vec<[usize; 2]> {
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
        for [rows, width] in problem.band_sizes() {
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
        let best = best.map(|it| it.1).ok_or_else(|| {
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
        })?;
        let panels = problem.columns.div_ceil(best.tile.columns);
        check_pieces(problem.matrices * best.bands(problem) * panels, "tiles of the result")?;
        Ok(best)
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

    /// How many bands each B multiplies.
    pub(super) fn bands(&self, problem: &Problem) -> usize {
        match problem.rows {
            Rows::Plain(rows) => rows.div_ceil(self.tile.rows),
            Rows::Pixels { pictures, height, width, .. } => {
                pictures * height.div_ceil(self.tile.rows / self.width) * width.div_ceil(self.width)
            }
        }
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

    pub(super) fn a_bytes(&self, problem: &Problem) -> usize {
        self.tile.rows_of_a() * self.tile.depth * problem.factor.bytes()
    }

    pub(super) fn out_bytes(&self, problem: &Problem) -> usize {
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
}
