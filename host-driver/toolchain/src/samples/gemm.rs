//! Matrix multiplication on up to sixteen cores.

use bennu_regs::{Channel, Descriptor, Dimension, Iteration};
use half::bf16;

use super::fifo::{Fifo, Tile, constant, walk};
use super::{
    Application, SampleError, compute_tile, gemm_kernel, interface_tile, memory_tile, size,
};
use crate::{Endpoint, Overlay, Script, assemble};

/// Rows of A, and of the result, that a core works on at once.
const SLICE_ROWS: u32 = 16;
/// Columns of B, and of the result, that belong to one core.
const CORE_COLUMNS: u32 = 64;
/// The length of a row of A, whatever its elements.
const A_ROW_BYTES: u32 = 512;
/// How far one multiplication goes along the shared dimension.
pub(super) const BLOCK_DEPTH: u32 = 8;
/// The length of a row of a block of B. The blocks one above another make a strip.
const STRIP_ROW_BYTES: u32 = 8;
/// One stream carries the results of two cores as fast as they are made.
const CORES_PER_STREAM: usize = 2;

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// `i8`, with a result of `i32`.
    I8,
    /// bfloat16, with a result of `f32`.
    Bf16,
}

impl Element {
    fn bytes(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::Bf16 => 2,
        }
    }

    pub(super) fn depth(self) -> u32 {
        A_ROW_BYTES / self.bytes()
    }
}

/// `C = A * B`, with A (m by k) in buffer 0, B (k by n) in buffer 1 and C in buffer 2, all row-major.
///
/// Each core gets 64 columns of B at the start of a command. A is then broadcast to all of them,
/// sixteen rows at a time, and C is gathered by the memory tiles. The cores' DMA channels cut the
/// matrices into the blocks that the multiplier takes.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    element: Element,
    cores: u32,
    m: u32,
}

impl Gemm {
    /// A product on 1 to 16 `cores`, with `m` a multiple of 16 up to 1024.
    pub fn new(element: Element, cores: usize, m: usize) -> Result<Self, SampleError> {
        let cores = size("number of cores", cores, 1..=16)?;
        Ok(Self { element, cores, m: size("number of rows", m, SLICE_ROWS as usize..=1024)? })
    }

    /// `(m, k, n)`. `k` is 512 for `i8` and 256 for bfloat16, and `n` is 64 for each core.
    pub fn shape(&self) -> (usize, usize, usize) {
        (self.m as usize, self.element.depth() as usize, self.n() as usize)
    }

    /// The multiply-accumulates in one product.
    pub fn macs(&self) -> u64 {
        u64::from(self.m) * u64::from(self.element.depth() * self.n())
    }

    /// Assembles and packs the application.
    pub fn build(&self) -> Result<Application, SampleError> {
        let columns = self.cores.div_ceil(4) as u8;
        let (mut overlay, mut script) = (Overlay::new(columns)?, Script::new(columns)?);
        let mut results = Vec::new();
        for column in 0..columns {
            let first = 4 * u32::from(column);
            let cores = (self.cores - first).min(4);
            self.add_column(&mut overlay, column, cores as u8)?;

            script.transfer(
                column,
                Channel::mm2s(0),
                0,
                0,
                &Descriptor::new(0, self.m * A_ROW_BYTES / 4),
            )?;
            script.transfer(column, Channel::mm2s(1), 1, 1, &self.read_b(first, cores))?;
            for (stream, skipped) in (0..).zip((0..cores).step_by(CORES_PER_STREAM)) {
                let result =
                    self.write_c(first + skipped, (cores - skipped).min(CORES_PER_STREAM as u32));
                script.transfer(column, Channel::s2mm(stream), 2 + stream, 2, &result)?;
                results.push((interface_tile(column), Channel::s2mm(stream)));
            }
        }
        for (tile, channel) in results {
            script.wait(tile, channel)?;
        }
        let buffer_bytes = [self.m * A_ROW_BYTES, A_ROW_BYTES * self.n(), self.m * self.n() * 4];
        Application::pack(
            "gemm",
            &overlay,
            &script,
            buffer_bytes.map(|bytes| bytes as usize).into(),
        )
    }

    /// A and B, filled from `seed` with any `i8`, or with bfloat16 values from -1 to 1.
    pub fn operands(&self, seed: u64) -> (Vec<u8>, Vec<u8>) {
        // Knuth's 64-bit linear congruential generator, of which only the top bits are good.
        let mut state = seed;
        let mut random = || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 48) as i16
        };
        let mut matrix = |elements: usize| match self.element {
            Element::I8 => (0..elements).map(|_| (random() >> 8) as u8).collect(),
            Element::Bf16 => (0..elements)
                .flat_map(|_| bf16::from_f32(f32::from(random()) / 32768.0).to_le_bytes())
                .collect(),
        };
        let (m, k, n) = self.shape();
        (matrix(m * k), matrix(k * n))
    }

    /// The product of `a` and `b`, computed in plain Rust.
    pub fn reference(&self, a: &[u8], b: &[u8]) -> Vec<u8> {
        let (_, k, n) = self.shape();
        match self.element {
            Element::I8 => {
                let [a, b] = [a, b].map(|bytes| {
                    bytes.iter().map(|&byte| i32::from(byte as i8)).collect::<Vec<_>>()
                });
                multiply(&a, &b, k, n).into_iter().flat_map(i32::to_le_bytes).collect()
            }
            Element::Bf16 => {
                let widen = |&bytes| bf16::from_le_bytes(bytes).to_f32();
                let [a, b] =
                    [a, b].map(|bytes| bytes.as_chunks().0.iter().map(widen).collect::<Vec<_>>());
                multiply(&a, &b, k, n).into_iter().flat_map(f32::to_le_bytes).collect()
            }
        }
    }

    /// Whether `result` is the `reference` of some [`operands`](Self::operands). Integers must be equal.
    /// Floats may differ by 2<sup>-12</sup>, because the array does not round its sums as IEEE 754 does.
    pub fn agrees(&self, result: &[u8], reference: &[u8]) -> bool {
        let mut pairs = result.as_chunks().0.iter().zip(reference.as_chunks().0);
        let close =
            |(&x, &y)| (f32::from_le_bytes(x) - f32::from_le_bytes(y)).abs() <= 1.0 / 4096.0;
        match self.element {
            Element::I8 => result == reference,
            Element::Bf16 => result.len() == reference.len() && pairs.all(close),
        }
    }

    fn n(&self) -> u32 {
        self.cores * CORE_COLUMNS
    }

    fn add_column(&self, overlay: &mut Overlay, column: u8, cores: u8) -> Result<(), SampleError> {
        let host = |channel| Endpoint::dma(interface_tile(column), channel);
        let mut memory = Tile::new(memory_tile(column));
        let (mut a_inlets, mut b_fifos, mut c_fifos) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..cores {
            let [a_inlet, b_inlet, c_outlet] = self.add_core(overlay, column, index)?;
            let (b, c) = (b_fifo(overlay, &mut memory)?, c_fifo(overlay, &mut memory)?);
            let (b_outlet, c_inlet) =
                (memory.send(overlay, index, &[b])?, memory.receive(overlay, index, &[c])?);
            overlay.route(b_outlet, &[b_inlet])?;
            overlay.route(c_outlet, &[c_inlet])?;
            a_inlets.push(a_inlet);
            b_fifos.push(b);
            c_fifos.push(c);
        }
        overlay.route(host(0), &a_inlets)?;
        let b_inlet = memory.receive(overlay, cores, &b_fifos)?;
        overlay.route(host(1), &[b_inlet])?;
        for (stream, fifos) in (0..).zip(c_fifos.chunks(CORES_PER_STREAM)) {
            let c_outlet = memory.send(overlay, cores + stream, fifos)?;
            overlay.route(c_outlet, &[host(stream)])?;
        }
        Ok(())
    }

    /// Sets up one core, and returns where A and B arrive and C leaves.
    fn add_core(
        &self,
        overlay: &mut Overlay,
        column: u8,
        index: u8,
    ) -> Result<[Endpoint; 3], SampleError> {
        let at = compute_tile(column, index);
        let mut tile = Tile::new(at);
        let depth = self.element.depth();
        let strip_columns = STRIP_ROW_BYTES / self.element.bytes();
        let strips = CORE_COLUMNS / strip_columns;
        let a = tile.fifo(overlay, 2, SLICE_ROWS * A_ROW_BYTES)?;
        let a = a.walked(in_strips(
            BLOCK_DEPTH * self.element.bytes() / 4,
            depth / BLOCK_DEPTH,
            SLICE_ROWS,
        ));
        let b = b_fifo(overlay, &mut tile)?.walked(in_strips(STRIP_ROW_BYTES / 4, strips, depth));
        let c = c_fifo(overlay, &mut tile)?.walked(in_strips(strip_columns, strips, SLICE_ROWS));
        let source = [
            a.constants("A"),
            b.constants("B"),
            c.constants("C"),
            constant("SLICES", self.m / SLICE_ROWS),
            constant("TILES", strips / 2),
            constant("STRIP_BYTES", STRIP_ROW_BYTES * depth),
            gemm_kernel::source(self.element),
        ];
        overlay.program(at, assemble(&source.concat())?.bytes())?;
        Ok([
            tile.receive(overlay, 0, &[a])?,
            tile.receive(overlay, 1, &[b])?,
            tile.send(overlay, 0, &[c])?,
        ])
    }

    /// The columns of B for `cores` cores from `first` on, one core after another.
    fn read_b(&self, first: u32, cores: u32) -> Descriptor {
        self.panels(CORE_COLUMNS * self.element.bytes() / 4, self.element.depth(), first, cores)
    }

    /// The columns of C from `cores` cores from `first` on, a slice with each iteration.
    fn write_c(&self, first: u32, cores: u32) -> Descriptor {
        let iteration = Iteration {
            step: SLICE_ROWS * self.n(),
            wrap: (self.m / SLICE_ROWS) as u8,
            current: 0,
        };
        Descriptor { iteration, ..self.panels(CORE_COLUMNS, SLICE_ROWS, first, cores) }
    }

    /// Walks `rows` rows of a host matrix in which each core has a panel `words` wide.
    fn panels(&self, words: u32, rows: u32, first: u32, cores: u32) -> Descriptor {
        let dimensions = walk([
            Dimension::new(1, words),
            Dimension::new(words * self.cores, rows),
            Dimension::new(words, 0),
        ]);
        Descriptor {
            dimensions,
            ..Descriptor::new((first * words * 4).into(), words * rows * cores)
        }
    }
}

/// Room for one core's columns of B.
fn b_fifo(overlay: &mut Overlay, tile: &mut Tile) -> Result<Fifo, SampleError> {
    Ok(tile.fifo(overlay, 1, CORE_COLUMNS * A_ROW_BYTES)?)
}

/// Room for two of one core's slices of C.
fn c_fifo(overlay: &mut Overlay, tile: &mut Tile) -> Result<Fifo, SampleError> {
    Ok(tile.fifo(overlay, 2, SLICE_ROWS * CORE_COLUMNS * 4)?)
}

/// Walks, row by row, a matrix that is stored as `strips` strips of `rows` rows of `words` words.
fn in_strips(words: u32, strips: u32, rows: u32) -> [Dimension; 3] {
    [Dimension::new(1, words), Dimension::new(words * rows, strips), Dimension::new(words, 0)]
}

fn multiply<T>(a: &[T], b: &[T], k: usize, n: usize) -> Vec<T>
where
    T: Copy + Default + std::ops::AddAssign + std::ops::Mul<Output = T>,
{
    let mut c = vec![T::default(); a.len() / k * n];
    for (a_row, c_row) in a.chunks_exact(k).zip(c.chunks_exact_mut(n)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks_exact(n)) {
            c_row.iter_mut().zip(b_row).for_each(|(c, &b)| *c += a * b);
        }
    }
    c
}
