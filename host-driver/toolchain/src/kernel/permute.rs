//! Moving lanes about.

use super::compiler::registers::Kind;
use super::trace::{self, compute};
use super::{Int, KernelErrorKind, Lane, VECTOR_BYTES, Value, Vector};

/// The shuffle modes that transpose: the bytes of an element, the rows and the columns, and the
/// mode. One that takes two vectors gives the second half of its result in the next mode.
const TRANSPOSES: [(usize, usize, usize, i32); 28] = [
    (1, 64, 2, 0),
    (2, 32, 2, 2),
    (4, 16, 2, 4),
    (8, 8, 2, 6),
    (16, 4, 2, 8),
    (32, 2, 2, 10),
    (16, 2, 4, 12),
    (8, 2, 8, 14),
    (4, 2, 16, 16),
    (2, 2, 32, 18),
    (1, 2, 64, 20),
    (2, 16, 4, 24),
    (2, 4, 16, 26),
    (2, 8, 4, 28),
    (2, 4, 8, 29),
    (4, 8, 4, 30),
    (4, 4, 8, 32),
    (4, 4, 4, 34),
    (1, 8, 8, 35),
    (1, 16, 4, 36),
    (1, 4, 16, 37),
    (2, 4, 4, 39),
    (2, 4, 2, 40),
    (2, 2, 4, 41),
    (2, 8, 2, 42),
    (2, 2, 8, 43),
    (2, 16, 2, 44),
    (2, 2, 16, 45),
];

impl<T: Lane> Vector<T> {
    /// The lane at `index`: extended by its sign if it has one, and as bits if it is a float.
    #[track_caller]
    pub fn extract(self, index: impl Into<Int>) -> Int {
        let name =
            format!("vextract.{}{}", if T::ELEMENT.is_signed() { 's' } else { 'd' }, Self::BITS);
        Int::of(compute(&name, Kind::R, &[self.held().read(), self.lane(index).read()]))
    }

    /// This vector with the low bits of `value` in the lane at `index`.
    #[track_caller]
    pub fn insert(self, index: impl Into<Int>, value: impl Into<Int>) -> Self {
        let inputs = [self.whole(), self.lane(index).read(), value.into().read()];
        Self::of(compute(&format!("vinsert.{}", Self::BITS), Kind::X, &inputs))
    }

    /// The lane at `index`, in every lane of a whole vector.
    #[track_caller]
    pub fn splat_lane(self, index: impl Into<Int>) -> Self {
        let inputs = [self.held().read(), self.lane(index).read()];
        Self::of(compute(&format!("vextbcst.{}", Self::BITS), Kind::X, &inputs))
    }

    /// Moves the lanes up by one, and puts `value` in the first.
    #[track_caller]
    pub fn push_front(self, value: impl Into<Int>) -> Self {
        let inputs = [value.into().read(), self.whole()];
        Self::of(compute(&format!("vpush.lo.{}", Self::BITS), Kind::X, &inputs))
    }

    /// Moves the lanes down by one, and puts `value` in the last.
    #[track_caller]
    pub fn push_back(self, value: impl Into<Int>) -> Self {
        let inputs = [self.whole(), value.into().read()];
        Self::of(compute(&format!("vpush.hi.{}", Self::BITS), Kind::X, &inputs))
    }

    /// The vector that starts `lanes` into this one, and goes on into `next`.
    #[track_caller]
    pub fn window(self, next: Self, lanes: impl Into<Int>) -> Self {
        let bytes = lanes.into() * T::ELEMENT.bytes();
        Self::of(compute("vshift", Kind::X, &[self.whole(), next.whole(), bytes.read()]))
    }

    /// Any of the hardware's shuffles of this vector and `next`, by its number in Peano.
    #[track_caller]
    pub fn shuffle(self, next: Self, mode: impl Into<Int>) -> Self {
        Self::of(compute("vshuffle", Kind::X, &[self.whole(), next.whole(), mode.into().read()]))
    }

    /// Takes `run` lanes of each vector in turn.
    #[track_caller]
    pub fn interleave(pair: [Self; 2], run: usize) -> [Self; 2] {
        Self::transpose_pair(pair, run, 2)
    }

    /// Deals the lanes of two vectors out to two others, `run` at a time.
    #[track_caller]
    pub fn deinterleave(pair: [Self; 2], run: usize) -> [Self; 2] {
        Self::transpose_pair(pair, run, VECTOR_BYTES / (run * T::ELEMENT.bytes()).max(1))
    }

    /// Transposes the matrix of `rows` rows that two vectors hold, whose entries are `run` lanes.
    #[track_caller]
    pub fn transpose_pair([low, high]: [Self; 2], run: usize, rows: usize) -> [Self; 2] {
        let bytes = run.saturating_mul(T::ELEMENT.bytes());
        let mode = mode(bytes, rows, 2 * VECTOR_BYTES / bytes.saturating_mul(rows).max(1));
        [low.shuffle(high, mode), low.shuffle(high, mode + 1)]
    }

    /// Transposes the matrix that it holds, or each of several.
    #[track_caller]
    pub fn transpose(self, rows: usize, columns: usize) -> Self {
        let bytes = T::ELEMENT.bytes();
        let size = bytes.saturating_mul(rows).saturating_mul(columns).min(i32::MAX as usize);
        trace::within("the size of the matrix", size as i64, 1, VECTOR_BYTES as i64);
        self.shuffle(self, mode(bytes, rows, columns))
    }

    #[track_caller]
    fn lane(self, index: impl Into<Int>) -> Int {
        let index = index.into();
        if let Some(index) = index.known() {
            trace::within("the lane", index.into(), 0, self.lanes() as i64 - 1);
        }
        index
    }
}

#[track_caller]
fn mode(bytes: usize, rows: usize, columns: usize) -> i32 {
    let found = TRANSPOSES.iter().find(|it| (it.0, it.1, it.2) == (bytes, rows, columns));
    if found.is_none() {
        let what = format!("transpose of {rows} by {columns} entries of {bytes} bytes");
        trace::refuse(KernelErrorKind::Unsupported(what));
    }
    found.map_or(0, |it| it.3)
}
