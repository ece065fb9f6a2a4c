//! Matrix products on the whole array, for GEMM, convolution and LSTM.
//!
//! The result is cut into *bands* of rows and *panels* of columns, and a core makes one band of
//! one panel at a time. B is packed beforehand, into the objects that cores take.

mod broadcast;
mod edges;
mod estimate;
mod packing;
mod systolic;
mod tiling;

use bennu_toolchain::kernel::{Input, Kernel, Output, Pointer};

use crate::kernels::finish::{Finish, Sums};
use crate::kernels::multiply::{self, End, Mode, Start, Tile};
use crate::plan::{Plan, SCRATCH, View};
use crate::{DataType, Result};

pub(crate) use edges::Edges;
pub(crate) use tiling::{Dataflow, Problem, Rows, Tiling, Wishes};

/// Some rows of a product.
#[derive(Clone, Debug)]
pub(crate) struct Band {
    /// Its objects of A, through the whole depth.
    pub a: Vec<View>,
    /// Its rows of the result. The last axis is the columns.
    pub out: View,
}

/// A product, ready for the array.
pub(crate) struct Job<'a> {
    pub problem: &'a Problem,
    pub tiling: Tiling,
    /// For each matrix B, the bands that it multiplies.
    pub bands: Vec<Vec<Band>>,
    /// The objects of B: matrix, panel, step of depth, and bytes.
    pub packed: View,
}

impl Job<'_> {
    pub fn run(&self, plan: &mut Plan, name: &str) -> Result<()> {
        match self.tiling.dataflow {
            Dataflow::Broadcast => broadcast::run(plan, self, &format!("{name}_broadcast")),
            Dataflow::Systolic => systolic::run(plan, self, &format!("{name}_systolic")),
        }
    }

    fn mode(&self) -> Mode {
        Mode::of(self.problem.factor)
    }

    /// Where the result of a band and a panel goes.
    fn result(&self, band: &Band, panel: usize) -> View {
        let columns = self.tiling.tile.columns;
        band.out.slice(band.out.axes.len() - 1, panel * columns..(panel + 1) * columns)
    }

    /// The kernel `(a, b, sums, result)` of one step through the depth. Of the last two it touches
    /// only what it needs.
    fn kernel(&self, from: Partial, to: Option<Partial>) -> Kernel {
        let Problem { factor, has_bias, finish, .. } = *self.problem;
        let step = Step { tile: self.tiling.tile, from, to, has_bias, finish };
        Kernel::new(
            "multiply",
            move |a: Input<u8>, b: Input<u8>, sums: Output<u8>, out: Output<u8>| {
                let pointers = [a.pointer(), b.pointer(), sums.pointer(), out.pointer()];
                match factor {
                    DataType::Int8 => step.run::<i32>(pointers),
                    DataType::Int16 => step.run::<i64>(pointers),
                    _ => step.run::<f32>(pointers),
                }
            },
        )
    }
}

/// Where sums are between steps.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Partial {
    Nowhere,
    Memory,
    Cascade,
}

#[derive(Clone, Copy)]
struct Step {
    tile: Tile,
    from: Partial,
    /// None in the last step.
    to: Option<Partial>,
    has_bias: bool,
    finish: Finish,
}

impl Step {
    fn run<S: Sums>(self, [a, b, sums, out]: [Pointer<u8>; 4]) {
        let Self { tile, finish, .. } = self;
        let start = match self.from {
            Partial::Nowhere => Start::Zero,
            Partial::Memory => Start::Memory(sums),
            Partial::Cascade => Start::Cascade,
        };
        let result = || {
            let weights = tile.rows_of_b() * tile.columns * S::FACTOR.bytes();
            End::Result { to: out, bias: self.has_bias.then(|| b.offset(weights)), how: finish }
        };
        let end = match self.to {
            Some(Partial::Cascade) => End::Cascade,
            None if !finish.is_long() => result(),
            _ => End::Memory(sums),
        };
        multiply::multiply::<S>(tile, [a, b], start, end);
        if self.to.is_none() && finish.is_long() {
            multiply::finish::<S>(tile, sums, result());
        }
    }
}

/// The operands of a plain product, in any layout.
pub(crate) struct Matrices {
    /// Batch, rows and depth. The batch is a whole multiple of B's.
    pub a: View,
    /// Batch, depth and columns.
    pub b: View,
    /// A 32-bit element for each column of each B.
    pub bias: Option<View>,
    /// Batch, rows and columns; dense.
    pub out: View,
}

impl Plan {
    /// `out = finish(a * b + bias)`.
    pub(crate) fn multiply(
        &mut self,
        matrices: &Matrices,
        factor: DataType,
        finish: Finish,
        wishes: Wishes,
    ) -> Result<()> {
        let Matrices { a, b, bias, out } = matrices;
        let (count, depth, columns) = (b.len(0), b.len(1), b.len(2));
        // Matrices that share a B are the rows of one.
        let a = match a.is_contiguous() {
            true => a.clone(),
            false => self.padded(a, &a.shape(), SCRATCH)?,
        };
        let rows = a.elements() / (count * depth);
        let (a, out) = (a.reshape(&[count, rows, depth]), out.reshape(&[count, rows, columns]));
        let problem = Problem {
            factor,
            finish,
            has_bias: bias.is_some(),
            matrices: count,
            rows: Rows::Plain(rows),
            depth,
            repeats: 1,
            columns,
        };
        let tiling = Tiling::best(&problem, wishes)?;
        let (tile, height) = (tiling.tile, rows.max(tiling.tile.rows));
        let a = self.padded(&a, &[count, height, tiling.depth(&problem)], SCRATCH)?;
        let packed = self.pack(&problem, &tiling, &b.repeat(1, 1).repeat(1, 1), bias.as_ref())?;
        let roomy = self.roomy(&out, &[count, height, tiling.columns(&problem)])?;
        let band = |matrix: usize, first: usize| {
            // The last band overlaps the one before it, and both write the same values there.
            let first = first.min(height - tile.rows);
            let rows = |view: &View| view.at(0, matrix).slice(0, first..first + tile.rows);
            Band { a: vec![rows(&a).split(1, tile.depth).permute(&[1, 0, 2])], out: rows(&roomy) }
        };
        let bands = |matrix| (0..height).step_by(tile.rows).map(|it| band(matrix, it)).collect();
        let job = Job { problem: &problem, tiling, bands: (0..count).map(bands).collect(), packed };
        job.run(self, "gemm")?;
        self.crop(&roomy, &out)
    }
}
