//! Strided views of places, as in numpy.

use std::ops::Range;

use bennu_toolchain::graph::{GraphError, Pattern};

use super::{Place, WORD};

/// The offset and the strides count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub place: Place,
    /// The size of an element.
    pub element: usize,
    pub offset: usize,
    /// A length and a stride for each axis, from the outermost in.
    pub axes: Vec<(usize, usize)>,
}

impl View {
    pub fn dense(place: Place, shape: &[usize], element: usize) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product();
        let axes = shape.iter().enumerate().map(|(axis, &length)| (length, stride(axis))).collect();
        Self { place, element, offset: 0, axes }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|it| it.0).collect()
    }

    pub fn len(&self, axis: usize) -> usize {
        self.axes[axis].0
    }

    pub fn elements(&self) -> usize {
        self.axes.iter().map(|it| it.0).product()
    }

    pub fn bytes(&self) -> usize {
        self.elements() * self.element
    }

    /// The element after the furthest that it visits.
    pub fn end(&self) -> usize {
        self.offset + 1 + self.axes.iter().map(|it| (it.0 - 1) * it.1).sum::<usize>()
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut view = self.clone();
        change(&mut view);
        view
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        self.with(|it| {
            it.offset += range.start * it.axes[axis].1;
            it.axes[axis].0 = range.len();
        })
    }

    /// The first `shape[axis]` indices of each axis.
    pub fn corner(&self, shape: &[usize]) -> Self {
        self.with(|it| it.axes.iter_mut().zip(shape).for_each(|(axis, &length)| axis.0 = length))
    }

    /// One index of an axis, without that axis.
    pub fn at(&self, axis: usize, index: usize) -> Self {
        self.with(|it| it.offset += index * it.axes.remove(axis).1)
    }

    /// Turns an axis into two: `count` windows that start `step` apart, and the `size` indices of
    /// each, which are `spacing` apart.
    pub fn windows(&self, axis: usize, [count, step, size, spacing]: [usize; 4]) -> Self {
        let stride = self.axes[axis].1;
        let pair = [(count, step * stride), (size, spacing * stride)];
        self.with(|it| drop(it.axes.splice(axis..=axis, pair)))
    }

    /// Turns an axis into two: whole runs of `size`, and the indices of each.
    pub fn split(&self, axis: usize, size: usize) -> Self {
        self.windows(axis, [self.len(axis) / size, size, size, 1])
    }

    /// The new axis `i` is the old axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Self {
        self.with(|it| it.axes = order.iter().map(|&axis| self.axes[axis]).collect())
    }

    /// Inserts an axis that visits the same elements `times` over.
    pub fn repeat(&self, axis: usize, times: usize) -> Self {
        self.with(|it| it.axes.insert(axis, (times, 0)))
    }

    /// Repeats new leading axes, and those of one index, to fill `shape`.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        let mut axes = Vec::from_iter(shape.iter().map(|&length| (length, 0)));
        for (new, &old) in axes.iter_mut().rev().zip(self.axes.iter().rev()) {
            if old.0 == new.0 {
                *new = old;
            }
        }
        self.with(|it| it.axes = axes)
    }

    /// The same walk, with no axis of one and with neighbours merged where they can be.
    pub fn simplified(&self) -> Self {
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for &(length, stride) in self.axes.iter().filter(|it| it.0 != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == length * stride => *outer = (outer.0 * length, stride),
                _ => axes.push((length, stride)),
            }
        }
        self.with(|it| it.axes = axes)
    }

    pub fn is_contiguous(&self) -> bool {
        matches!(self.simplified().axes[..], [] | [(_, 1)])
    }

    /// A contiguous view in another shape.
    pub fn reshape(&self, shape: &[usize]) -> Self {
        debug_assert!(self.is_contiguous() && shape.iter().product::<usize>() == self.elements());
        Self { offset: self.offset, ..Self::dense(self.place, shape, self.element) }
    }

    /// Whether DMA can walk it: its offset, its strides and its contiguous runs are whole words.
    pub fn is_aligned(&self) -> bool {
        let mut axes = self.simplified().axes;
        let run = axes.pop_if(|it| it.1 == 1).map_or(1, |it| it.0);
        let mut counts = axes.iter().map(|it| it.1).chain([run, self.offset]);
        counts.all(|count| (count * self.element).is_multiple_of(WORD))
    }

    /// The same bytes as words, if it [is aligned](Self::is_aligned).
    pub fn words(&self) -> Self {
        let mut axes = self.simplified().axes;
        let run = axes.pop_if(|it| it.1 == 1).map_or(1, |it| it.0);
        let words = |count: usize| count * self.element / WORD;
        let outer = axes.iter().map(|&(length, stride)| (length, words(stride)));
        let axes = outer.chain([(words(run), 1)]).collect();
        Self { place: self.place, element: WORD, offset: words(self.offset), axes }
    }

    /// Every element of its place, in order.
    pub fn whole_place(&self) -> Self {
        Self::dense(self.place, &[self.place.bytes / self.element], self.element)
    }

    /// The same walk over the elements of another place.
    pub fn over(&self, other: &Self) -> Self {
        Self { place: other.place, element: other.element, ..self.clone() }
    }

    /// The elements from number `range.start` of the walk up to `range.end`, as a few views.
    pub fn run(&self, range: Range<usize>) -> Vec<Self> {
        if range.is_empty() {
            return Vec::new();
        }
        if range.len() == self.elements() {
            return vec![self.clone()];
        }
        let inner = self.elements() / self.len(0);
        let (first, last) = (range.start.div_ceil(inner), range.end / inner);
        let within = |index: usize| {
            let [start, end] = [range.start, range.end].map(|it| it.saturating_sub(index * inner));
            self.at(0, index).run(start..end.min(inner))
        };
        if first > last {
            return within(last);
        }
        let head = if first * inner > range.start { within(first - 1) } else { Vec::new() };
        let body = (first < last).then(|| self.slice(0, first..last));
        head.into_iter().chain(body).chain(within(last)).collect()
    }

    /// The walk in bytes, from the start of its place.
    pub fn pattern(&self) -> Result<Pattern, GraphError> {
        let Self { axes, offset, .. } = self.words();
        let axes: Vec<_> = axes.iter().map(|&(length, stride)| (length, stride * WORD)).collect();
        Pattern::strided(offset * WORD, &axes, WORD)
    }
}
