//! The order in which a DMA channel visits memory: slices, tilings and transpositions of an array.

use std::ops::Range;

use crate::graph::error::{Problem, Result, inside, whole};

/// The most bytes that a pattern may visit or span.
const MAX_BYTES: usize = 1 << 40;
const MAX_AXES: usize = 16;

/// A walk over an array in memory, like a numpy view: axes from the outermost in.
///
/// The builder lowers it to as many descriptors as it takes. DMA moves 32-bit words, so the
/// contiguous runs, the strides and the offset must come to multiples of 4 bytes.
///
/// ```
/// use bennu_toolchain::graph::Pattern;
///
/// // The lower half of a 64 x 48 matrix of i16, in blocks of 4 x 8.
/// let blocks = Pattern::new(&[64, 48], 2)?.slice(0, 32..64)?.tile(&[4, 8])?;
/// assert_eq!(blocks.shape(), [8, 6, 4, 8]);
/// assert_eq!(blocks.bytes(), 32 * 48 * 2);
/// # Ok::<(), bennu_toolchain::graph::GraphError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub(crate) offset: usize,
    pub(crate) axes: Vec<Axis>,
    pub(crate) element_bytes: usize,
}

/// `count` steps of `stride`, between steps of zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub count: usize,
    pub stride: usize,
    pub before: usize,
    pub after: usize,
}

impl Axis {
    pub fn new(count: usize, stride: usize) -> Self {
        Self { count, stride, before: 0, after: 0 }
    }

    pub fn is_padded(self) -> bool {
        self.before > 0 || self.after > 0
    }

    pub fn padded_count(self) -> usize {
        self.count.saturating_add(self.before).saturating_add(self.after)
    }
}

impl Pattern {
    /// A whole row-major array.
    pub fn new(shape: &[usize], element_bytes: usize) -> Result<Self> {
        let mut stride = element_bytes;
        let mut axes = vec![(0, 0); shape.len()];
        for (axis, &count) in axes.iter_mut().zip(shape).rev() {
            *axis = (count, stride);
            stride = stride.saturating_mul(count);
        }
        Self::strided(0, &axes, element_bytes)
    }

    /// Any walk: from the byte `offset`, a count and a stride in bytes for each axis.
    pub fn strided(offset: usize, axes: &[(usize, usize)], element_bytes: usize) -> Result<Self> {
        let axes = axes.iter().map(|&(count, stride)| Axis::new(count, stride)).collect();
        Self { offset, axes, element_bytes }.checked()
    }

    /// Keeps a range of one axis.
    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Result<Self> {
        let Axis { count, stride, .. } = self.unpadded(axis)?;
        inside(range.start, range.end, count, || format!("the slice of axis {axis}"))?;
        self.offset = self.offset.saturating_add(range.start.saturating_mul(stride));
        self.axes[axis].count = range.len();
        self.checked()
    }

    /// Keeps every `step`th index of one axis.
    pub fn every(self, axis: usize, step: usize) -> Result<Self> {
        let mut windows = self.windows(axis, 1, step)?;
        windows.axes.remove(axis + 1);
        Ok(windows)
    }

    /// Turns one axis into two: windows that start `step` apart, and the `size` indices of each.
    pub fn windows(mut self, axis: usize, size: usize, step: usize) -> Result<Self> {
        let Axis { count, stride, .. } = self.unpadded(axis)?;
        inside(0, size, count, || format!("a window on axis {axis}"))?;
        whole(step as u64, 1, || "the step between windows".into())?;
        let starts = Axis::new(((count - size) / step) + 1, stride.saturating_mul(step));
        self.axes.splice(axis..=axis, [starts, Axis::new(size, stride)]);
        self.checked()
    }

    /// Cuts the last axes into tiles of `sizes`, and visits the array tile by tile.
    pub fn tile(mut self, sizes: &[usize]) -> Result<Self> {
        inside(0, sizes.len(), self.axes.len(), || "the axes of a tile".into())?;
        let first = self.axes.len() - sizes.len();
        for (axis, &size) in (first..).zip(sizes) {
            let Axis { count, stride, .. } = self.unpadded(axis)?;
            let tiles = whole(count as u64, size as u64, || format!("the length of axis {axis}"))?;
            self.axes[axis] = Axis::new(tiles as usize, stride.saturating_mul(size));
            self.axes.push(Axis::new(size, stride));
        }
        self.checked()
    }

    /// Reorders the axes: the new axis `i` is the old axis `order[i]`.
    pub fn permute(mut self, order: &[usize]) -> Result<Self> {
        let axes = self.axes.len();
        if order.len() != axes || !(0..axes).all(|axis| order.contains(&axis)) {
            return Err(Problem::Permutation(axes).of(format!("the order {order:?}")));
        }
        self.axes = order.iter().map(|&axis| self.axes[axis]).collect();
        Ok(self)
    }

    /// Inserts an axis before `axis` that visits the same bytes `times` over.
    pub fn repeat(mut self, axis: usize, times: usize) -> Result<Self> {
        inside(axis, axis, self.axes.len(), || "the place of a new axis".into())?;
        self.axes.insert(axis, Axis::new(times, 0));
        self.checked()
    }

    /// Puts zeros at the two ends of an axis. Only a memory tile can do that, as it sends.
    pub fn pad(mut self, axis: usize, before: usize, after: usize) -> Result<Self> {
        self.axes[axis] = Axis { before, after, ..self.unpadded(axis)? };
        self.checked()
    }

    /// The length of each axis, padding included.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.padded_count()).collect()
    }

    /// The bytes that the walk moves, padding included.
    pub fn bytes(&self) -> usize {
        self.shape().into_iter().fold(self.element_bytes, usize::saturating_mul)
    }

    /// What the walk reads from `memory`, computed in plain Rust. Bytes past its end read as zero.
    pub fn gather(&self, memory: &[u8]) -> Vec<u8> {
        self.offsets().map(|at| at.and_then(|at| memory.get(at)).copied().unwrap_or(0)).collect()
    }

    /// The offset of each byte of the walk, or `None` for padding.
    pub fn offsets(&self) -> impl Iterator<Item = Option<usize>> {
        (0..self.bytes()).map(|position| {
            let mut rest = position / self.element_bytes;
            self.axes.iter().rev().try_fold(
                self.offset + position % self.element_bytes,
                |offset, axis| {
                    let index = (rest % axis.padded_count()).checked_sub(axis.before)?;
                    rest /= axis.padded_count();
                    (index < axis.count).then(|| offset + index * axis.stride)
                },
            )
        })
    }

    /// `bytes` in a row from the start.
    pub(crate) fn linear(bytes: usize) -> Self {
        Self { offset: 0, axes: Vec::new(), element_bytes: bytes }
    }

    /// The byte after the furthest that the walk visits.
    pub(crate) fn end(&self) -> usize {
        let reaches = self.axes.iter().map(|axis| (axis.count - 1).saturating_mul(axis.stride));
        reaches.chain([self.element_bytes]).fold(self.offset, usize::saturating_add)
    }

    fn unpadded(&self, axis: usize) -> Result<Axis> {
        inside(axis, axis.saturating_add(1), self.axes.len(), || "the axis".into())?;
        if self.axes[axis].is_padded() {
            return Err(Problem::Only("before it is padded").of(format!("changing axis {axis}")));
        }
        Ok(self.axes[axis])
    }

    fn checked(self) -> Result<Self> {
        if self.element_bytes == 0 || self.axes.iter().any(|axis| axis.count == 0) {
            return Err(Problem::Empty.of("the pattern"));
        }
        inside(0, self.axes.len(), MAX_AXES, || "the axes of a pattern".into())?;
        inside(0, self.bytes().max(self.end()), MAX_BYTES, || "the pattern".into())?;
        Ok(self)
    }
}
