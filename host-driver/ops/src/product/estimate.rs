//! About how many cycles a tiling takes. It need only rank them.

use super::systolic::CHAIN;
use super::{Dataflow, Problem, Rows, Tiling};
use crate::kernels::finish::Activation;
use crate::kernels::multiply::{BLOCK_ROWS, Mode};

/// Bytes a cycle, on a stream and to or from host memory in all.
const STREAM_RATE: f64 = 4.0;
const HOST_RATE: f64 = 26.0;
/// Cycles for a call of the kernel with its locks.
const CALL_CYCLES: f64 = 70.0;
/// Cycles that a step loses, on average, to streams that wait for one another.
const STEP_CYCLES: f64 = 100.0;
/// Cycles for the GELU of one sum. Only the core that ends a tile spends them.
const GELU_CYCLES: f64 = 26.0;
/// Cycles for the firmware to start a task.
const TASK_CYCLES: f64 = 450.0;
/// A further core must save this many cycles to be worth its loading.
const CORE_CYCLES: f64 = 100.0;
/// Cycles for a pass that pads or crops, most of them to load its overlay and then this one again.
const PASS_CYCLES: f64 = 100_000.0;

impl Tiling {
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

    pub(super) fn cycles(&self, problem: &Problem) -> f64 {
        let (tile, [down, across]) = (self.tile, self.grid);
        let bands = self.bands(problem);
        let (rows, is_ragged) = match problem.rows {
            Rows::Plain(rows) => (rows, rows < tile.rows),
            Rows::Pixels { pictures, height, width, .. } => {
                (pictures * height * width, height < tile.rows / self.width || width < self.width)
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
        let has_gelu = problem.finish.activation == Activation::Gelu;
        let finish = if has_gelu { (tile.rows * tile.columns) as f64 * GELU_CYCLES } else { 0.0 };
        let array = match self.dataflow {
            Dataflow::Broadcast => {
                let read = down as f64 * a + busy * b;
                let step = call.max(a.max(b) / STREAM_RATE).max(read / HOST_RATE) + STEP_CYCLES;
                let write =
                    (down as f64 * out / STREAM_RATE).max(down as f64 * busy * out / HOST_RATE);
                let tasks = (down * (across + tasks_of_a)) as f64 * TASK_CYCLES;
                let round = (steps as f64 * step + finish).max(write).max(tasks);
                sweeps * bands.div_ceil(down) as f64 * round
                    + a.max(b) / STREAM_RATE
                    + write
                    + out / STREAM_RATE
            }
            Dataflow::Systolic => {
                let step = (call + finish).max(a.max(out) / STREAM_RATE);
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
