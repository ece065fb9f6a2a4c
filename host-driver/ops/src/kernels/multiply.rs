//! The matrix product of one core.
//!
//! Every matrix lies in *strips*: a few columns wide, row after row, and one strip after another.
//! Four rows of a strip of A or of the sums, or the next rows of a strip of B, are then one of the
//! multiplier's blocks, and a DMA of three dimensions converts strips from and to rows.
//!
//! The loop takes a *patch* of blocks through the whole depth in each iteration, so that the
//! compiler can overlap the stores of one patch with the products of the next.

use bennu_toolchain::graph::{GraphError, Pattern};
use bennu_toolchain::kernel::{self, Accumulator, Pointer, Shape, Vector, Walk};

use super::finish::{Block, Finish, Sums};
use crate::DataType;

/// The rows of every block of A and of the sums.
pub(crate) const BLOCK_ROWS: usize = 4;
/// The width of a strip of B.
pub(crate) const STRIP_BYTES: usize = 8;
/// The size of an element of a bias.
pub(crate) const BIAS_BYTES: usize = 4;
const HALF_BYTES: usize = 32;
/// Just under half of the accumulators.
const LOADED_SUM_BYTES: usize = 512;

/// The multiplier's block for one type: 4 rows by `depth`, times `depth` by `columns`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mode {
    pub element: usize,
    pub depth: usize,
    pub columns: usize,
    pub sum_bytes: usize,
}

impl Mode {
    pub fn of(factor: DataType) -> Self {
        match factor {
            DataType::Int8 => Self { element: 1, depth: 8, columns: 8, sum_bytes: 4 },
            DataType::Int16 => Self { element: 2, depth: 4, columns: 4, sum_bytes: 8 },
            _ => Self { element: 2, depth: 8, columns: 4, sum_bytes: 4 },
        }
    }
}

/// The walk that visits a matrix in strips of `strip` bytes row by row.
pub(crate) fn by_rows(rows: usize, row_bytes: usize, strip: usize) -> Result<Pattern, GraphError> {
    Pattern::new(&[row_bytes / strip, rows, strip], 1)?.permute(&[1, 0, 2])
}

/// What one call multiplies: `rows` by `depth`, times `depth` by `columns`.
///
/// With several `taps`, as in a convolution, that many such products are summed. Each takes the
/// next `depth` rows of B, and rows of A that start `tap_rows` later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    pub taps: usize,
    pub tap_rows: usize,
}

impl Tile {
    pub fn new(rows: usize, depth: usize, columns: usize) -> Self {
        Self { rows, depth, columns, taps: 1, tap_rows: 0 }
    }

    pub fn rows_of_a(self) -> usize {
        self.rows + (self.taps - 1) * self.tap_rows
    }

    pub fn rows_of_b(self) -> usize {
        self.taps * self.depth
    }

    /// The blocks down and across a patch: as many as the registers hold, with the fewest loads.
    /// Sums that are loaded take registers while those of the patch before are still at work.
    pub fn patch(self, mode: Mode, loads_sums: bool) -> [usize; 2] {
        let choices: &[[usize; 2]] = match (mode.columns, mode.sum_bytes) {
            (8, _) => &[[3, 2], [2, 2], [4, 1], [3, 1], [1, 4], [1, 2], [2, 1], [1, 1]],
            (_, 8) => &[[3, 2], [2, 2], [1, 4], [1, 2]],
            _ => &[[2, 4], [4, 2], [3, 2], [2, 2], [1, 4], [1, 2]],
        };
        let block_bytes = BLOCK_ROWS * mode.columns * mode.sum_bytes;
        let fits = |&&[down, across]: &&[usize; 2]| {
            (!loads_sums || down * across * block_bytes <= LOADED_SUM_BYTES)
                && self.rows.is_multiple_of(down * BLOCK_ROWS)
                && self.columns.is_multiple_of(across * mode.columns)
        };
        *choices.iter().find(fits).expect("tiles are multiples of 4 by 8")
    }

    /// The instructions of an iteration: its products, and its loads of A and of B.
    pub fn instructions(self, mode: Mode, [down, across]: [usize; 2]) -> [usize; 3] {
        let steps = self.rows_of_b() / mode.depth;
        let halves = |elements: usize| elements * mode.depth * mode.element / HALF_BYTES;
        [down * across, down * halves(BLOCK_ROWS), across * halves(mode.columns)]
            .map(|it| it * steps)
    }
}

/// What the products are added to.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Zero,
    Memory(Pointer<u8>),
    Cascade,
}

/// Where the sums go.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Memory(Pointer<u8>),
    Cascade,
    Result { to: Pointer<u8>, bias: Option<Pointer<u8>>, how: Finish },
}

/// A pointer that visits the same offsets from a moving origin in each iteration. Each access
/// takes the step to the next, which costs nothing.
struct Cursor {
    pointer: Pointer<u8>,
    at: usize,
    /// Where an iteration ends, and the way from there to the next origin.
    last: usize,
    walk: Walk,
}

impl Cursor {
    /// The origin moves by `steps`: for each of `count` patches down, and for the top of the next ones.
    fn new(pointer: Pointer<u8>, count: usize, steps: [usize; 2], last: usize) -> Self {
        let (pointer, [down, across]) = (pointer.offset(0), steps.map(|it| it as i32));
        let walk = pointer.walk(&[(count, down - last as i32)], across - (count * last) as i32);
        Self { pointer, at: 0, last, walk }
    }

    fn to(&mut self, offset: usize) -> Pointer<u8> {
        if offset != self.at {
            self.pointer.advance(offset as i32 - self.at as i32);
        }
        self.at = offset;
        self.pointer
    }

    fn load(&mut self, offset: usize, bytes: usize) -> Vector<u8> {
        let pointer = self.to(offset);
        if bytes == HALF_BYTES { pointer.load_half(0) } else { pointer.load(0) }
    }

    fn next_patch(mut self) {
        self.to(self.last);
        self.walk.step();
    }
}

/// The cursor of a matrix of sums or results, whose elements have `bytes`.
struct Blocks {
    cursor: Cursor,
    block: usize,
    strip: usize,
}

impl Blocks {
    fn new(pointer: Pointer<u8>, tile: Tile, mode: Mode, patch: [usize; 2], bytes: usize) -> Self {
        let [block, strip] = [BLOCK_ROWS, tile.rows].map(|rows| rows * mode.columns * bytes);
        let (count, steps) = (strip / (patch[0] * block), [patch[0] * block, patch[1] * strip]);
        let last = steps[0] - block + steps[1] - strip;
        Self { cursor: Cursor::new(pointer, count, steps, last), block, strip }
    }

    fn at(&mut self, [row, column]: [usize; 2]) -> Pointer<u8> {
        self.cursor.to(row * self.block + column * self.strip)
    }
}

/// `end = start + a * b`.
pub(crate) fn multiply<S: Sums>(tile: Tile, factors: [Pointer<u8>; 2], start: Start, end: End) {
    let patch = tile.patch(Mode::of(S::FACTOR), matches!(start, Start::Memory(_)));
    sweep::<S>(tile, patch, Some(factors), start, end);
}

/// `end = sums`, with no product.
pub(crate) fn finish<S: Sums>(tile: Tile, sums: Pointer<u8>, end: End) {
    let across = 8 / Mode::of(S::FACTOR).columns;
    sweep::<S>(tile, [1, across], None, Start::Memory(sums), end);
}

fn sweep<S: Sums>(
    tile: Tile,
    patch: [usize; 2],
    factors: Option<[Pointer<u8>; 2]>,
    start: Start,
    end: End,
) {
    let (mode, [down, across]) = (Mode::of(S::FACTOR), patch);
    let [a_row, b_block] = [1, mode.columns].map(|it| it * mode.depth * mode.element);
    let (a_block, b_strip) = (BLOCK_ROWS * a_row, tile.rows_of_b() * STRIP_BYTES);
    let (patches_down, strips) = (tile.rows / (down * BLOCK_ROWS), tile.depth / mode.depth);
    let a_at = |step: usize, row: usize| {
        (step % strips * tile.rows_of_a() + step / strips * tile.tap_rows) * a_row + row * a_block
    };
    let mut factors = factors.map(|[a, b]| {
        [
            Cursor::new(
                a,
                patches_down,
                [down * a_block, 0],
                a_at(tile.taps * strips - 1, down - 1),
            ),
            Cursor::new(b, patches_down, [0, across * b_strip], across * b_strip - b_block),
        ]
    });
    let blocks = |pointer, bytes| Blocks::new(pointer, tile, mode, patch, bytes);
    let mut from =
        if let Start::Memory(it) = start { Some(blocks(it, mode.sum_bytes)) } else { None };
    let (mut to, bias) = match end {
        End::Memory(it) => (Some(blocks(it, mode.sum_bytes)), None),
        End::Cascade => (None, None),
        End::Result { to, bias, how } => (Some(blocks(to, how.output.bytes())), bias),
    };
    let bias =
        bias.map(|it| Cursor::new(it, patches_down, [0, across * mode.columns * BIAS_BYTES], 0));
    let places: Vec<_> = (0..across).flat_map(|it| (0..down).map(move |row| [row, it])).collect();
    let patches = patches_down * tile.columns / (across * mode.columns);

    kernel::repeat_independent(patches, |_| {
        let started = places.iter().map(|&place| match (start, &mut from) {
            (Start::Cascade, _) => Some(Accumulator::<S>::from_cascade()),
            (_, from) => from.as_mut().map(|it| it.at(place).cast().load_accumulator(0)),
        });
        let mut sums: Vec<_> = started.collect();
        if let Some([a, b]) = &mut factors {
            let shape = Shape::Matrix(BLOCK_ROWS as u8, mode.depth as u8, mode.columns as u8);
            for step in 0..tile.taps * strips {
                let (mut lefts, mut rights) = (vec![None; down], vec![None; across]);
                for (sum, &[row, column]) in sums.iter_mut().zip(&places) {
                    let left = *lefts[row].get_or_insert_with(|| a.load(a_at(step, row), a_block));
                    let right = *rights[column]
                        .get_or_insert_with(|| b.load(step * b_block + column * b_strip, b_block));
                    let product = left.cast::<S::Factor>().times(right.cast::<S::Factor>(), shape);
                    *sum = Some(sum.map_or_else(|| product.sum(), |sum| sum + product));
                }
            }
        }
        let biases =
            bias.as_ref().map(|it| S::bias(|half| it.pointer.load_half(half * HALF_BYTES), across));
        for (sum, &place) in sums.into_iter().flatten().zip(&places) {
            match (end, to.as_mut().map(|it| it.at(place))) {
                (End::Result { how, .. }, Some(to)) => {
                    match S::finish(sum, biases.as_ref().map(|it| it[place[1]]), &how) {
                        Block::Narrow(vector) => to.store(0, vector),
                        Block::Whole(sums) => to.cast().store_accumulator(0, sums),
                        Block::Float(sums) => to.cast().store_accumulator(0, sums),
                    }
                }
                (_, Some(to)) => to.cast().store_accumulator(0, sum),
                (_, None) => sum.to_cascade(),
            }
        }
        let matrices = [from, to].into_iter().flatten().map(|it| it.cursor);
        for cursor in factors.into_iter().flatten().chain(matrices).chain(bias) {
            cursor.next_patch();
        }
    });
}
