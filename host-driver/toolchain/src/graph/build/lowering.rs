//! Lowers a pattern to descriptors, splitting it wherever a field would overflow.

use bennu_regs::fields::{memory, memory_tile, shim};
use bennu_regs::{Descriptor, Dimension, Iteration, TileKind};

use super::WORD;
use crate::graph::describe::{Axis, Pattern};
use crate::graph::error::{GraphError, Problem, Resource, Result, Shortage};

/// How often one task can run its descriptor, and how many of those runs can start at different places.
const MAX_RUNS: usize = shim::dma_s2mm_0_task_queue::REPEAT_COUNT.max() as usize + 1;
const MAX_ITERATIONS: usize = shim::dma_bd0_6::ITERATION_WRAP.max() as usize + 1;

/// The most zeros on either side of each dimension of a memory tile's descriptor.
const MAX_ZEROS: [u32; 3] = [
    memory_tile::dma_bd0_1::D0_ZERO_BEFORE.max(),
    memory_tile::dma_bd0_3::D1_ZERO_BEFORE.max(),
    memory_tile::dma_bd0_4::D2_ZERO_BEFORE.max(),
];

/// A descriptor whose address is an offset, and how often it runs. Only a host transfer's runs twice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub descriptor: Descriptor,
    pub runs: usize,
}

/// A pattern in words, divided between one descriptor and the loops that repeat it.
#[derive(Clone, Debug)]
pub(super) struct Lowered {
    kind: TileKind,
    offset: usize,
    /// Both from the innermost out.
    inner: Vec<Axis>,
    outer: Vec<Axis>,
}

/// Chooses the division that takes the fewest descriptors.
pub(super) fn lower(pattern: &Pattern, kind: TileKind, may_pad: bool, of: &str) -> Result<Lowered> {
    let axes = in_words(pattern, of)?;
    if !may_pad && axes.iter().any(|axis| axis.is_padded()) {
        return Err(Problem::Only("as a memory tile sends").of(format!("padding {of}")));
    }
    let start = Lowered { kind, offset: pattern.offset, inner: Vec::new(), outer: axes };
    start.best().ok_or_else(|| padding_shortage(&start.outer, of).into())
}

/// The fewest axes that make the same walk, from the innermost out.
fn in_words(pattern: &Pattern, of: &str) -> Result<Vec<Axis>> {
    let mut axes = vec![Axis::new(pattern.element_bytes, 1)];
    for &axis in pattern.axes.iter().rev().filter(|axis| axis.padded_count() > 1) {
        let last = axes.len() - 1;
        let inner = axes[last];
        let continues = axis.count == 1 || axis.stride == inner.count * inner.stride;
        let is_ragged = last == 0 && !inner.count.is_multiple_of(WORD);
        if continues && !inner.is_padded() && (!axis.is_padded() || is_ragged) {
            let [count, before, after] =
                [axis.count, axis.before, axis.after].map(|steps| steps * inner.count);
            axes[last] = Axis { count, before, after, ..inner };
        } else {
            axes.push(if axis.count == 1 { Axis { stride: WORD, ..axis } } else { axis });
        }
    }
    let words = |bytes: usize, what: &str| {
        let (what, value) = (format!("{what} of {of}"), bytes as u64);
        let misaligned = GraphError::NotMultiple { what, value, unit: WORD as u64 };
        bytes.is_multiple_of(WORD).then_some(bytes / WORD).ok_or(misaligned)
    };
    words(pattern.offset, "the byte offset")?;
    let run = &mut axes[0];
    run.count = words(run.count, "the bytes in a contiguous run")?;
    run.before = words(run.before, "the bytes of padding")?;
    run.after = words(run.after, "the bytes of padding")?;
    for axis in &mut axes[1..] {
        axis.stride = words(axis.stride, "a byte stride")?;
    }
    axes.retain(|axis| axis.padded_count() > 1);
    Ok(axes)
}

/// Names the field that keeps the padded axes out of one descriptor.
fn padding_shortage(axes: &[Axis], of: &str) -> Shortage {
    let padded = &axes[..axes.iter().rposition(|axis| axis.is_padded()).map_or(0, |at| at + 1)];
    let kind = TileKind::Memory;
    let fields = padded.iter().zip(MAX_ZEROS).flat_map(|(axis, zeros)| {
        [(axis.before.max(axis.after), zeros as usize), (axis.count, max_wrap(kind))]
    });
    let length = padded.iter().map(|axis| axis.padded_count()).product();
    let (needed, available) = [(padded.len(), MAX_ZEROS.len())]
        .into_iter()
        .chain(fields)
        .chain([(length, max_length(kind))])
        .find(|(needed, available)| needed > available)
        // What is left is an axis that repeats, which takes a descriptor for each pass.
        .unwrap_or((padded.len(), padded.iter().take_while(|axis| axis.stride > 0).count()));
    let (needed, available) = (needed as u64, available as u64);
    Shortage { resource: Resource::Padding, tile: None, needed, available, users: of.into() }
}

fn max_wrap(kind: TileKind) -> usize {
    use {memory::dma_bd0_3 as compute, memory_tile::dma_bd0_2, shim::dma_bd0_3};
    kind.select(dma_bd0_3::D0_WRAP, dma_bd0_2::D0_WRAP, compute::D0_WRAP).max() as usize
}

fn max_step(kind: TileKind) -> usize {
    use {memory::dma_bd0_2 as compute, memory_tile::dma_bd0_2, shim::dma_bd0_3};
    let field = kind.select(dma_bd0_3::D0_STEPSIZE, dma_bd0_2::D0_STEPSIZE, compute::D0_STEPSIZE);
    field.max() as usize + 1
}

fn max_length(kind: TileKind) -> usize {
    use {memory::dma_bd0_0 as compute, memory_tile::dma_bd0_0, shim::dma_bd0_0 as host};
    kind.select(host::BUFFER_LENGTH, dma_bd0_0::BUFFER_LENGTH, compute::BUFFER_LENGTH).max()
        as usize
}

impl Lowered {
    /// The number of descriptors.
    pub fn count(&self) -> usize {
        self.loops().iter().map(|&(axis, at_once)| axis.count.div_ceil(at_once)).product()
    }

    /// The bytes that all of them move.
    pub fn bytes(&self) -> u64 {
        let words = self.inner.iter().chain(&self.outer).map(|axis| axis.padded_count() as u64);
        words.product::<u64>() * WORD as u64
    }

    /// The descriptors, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let loops = self.loops();
        (0..self.count()).map(move |mut rest| {
            let mut offset = self.offset;
            let mut shares = loops.iter().map(|&(axis, at_once)| {
                let passes = axis.count.div_ceil(at_once);
                let first = rest % passes * at_once;
                rest /= passes;
                offset += first * axis.stride * WORD;
                Axis { count: at_once.min(axis.count - first), ..axis }
            });
            let mut piece = Piece { descriptor: self.descriptor(shares.next()), runs: 1 };
            for share in shares.filter(|share| share.count > 1) {
                piece.runs *= share.count;
                if share.stride > 0 {
                    let (step, wrap) = (share.stride as u32, share.count as u8);
                    piece.descriptor.iteration = Iteration { step, wrap, current: 0 };
                }
            }
            piece.descriptor.address = offset as u64;
            piece
        })
    }

    /// The descriptor's own outermost axis and those outside it, each with how many of its steps
    /// one piece covers.
    fn loops(&self) -> Vec<(Axis, usize)> {
        let (last, within) = self.last_axis();
        let at_once = max_length(self.kind) / within;
        let mut loops = vec![(last, at_once.max(1))];
        // A task may go on over the next axis only if it has covered all of the one before.
        let mut runs = (self.kind == TileKind::Interface && last.count <= at_once).then_some(1);
        for &axis in &self.outer {
            let at_once = match runs {
                Some(runs) if axis.stride == 0 => MAX_RUNS / runs,
                Some(1) if axis.stride <= max_step(self.kind) => MAX_ITERATIONS,
                _ => 1,
            };
            runs = runs.filter(|_| axis.count <= at_once).map(|runs| runs * axis.count);
            loops.push((axis, at_once));
        }
        loops
    }

    /// The descriptor's outermost axis, and the words in each of its steps.
    fn last_axis(&self) -> (Axis, usize) {
        self.inner.split_last().map_or((Axis::new(1, 1), 1), |(&last, within)| {
            (last, within.iter().map(|axis| axis.padded_count()).product())
        })
    }

    fn descriptor(&self, last: Option<Axis>) -> Descriptor {
        let within = &self.inner[..self.inner.len().saturating_sub(1)];
        let mut descriptor = Descriptor::new(0, 1);
        for (at, axis) in within.iter().copied().chain(last).enumerate() {
            let wraps = at < within.len() || axis.is_padded();
            descriptor.length *= axis.padded_count() as u32;
            descriptor.dimensions[at] = Dimension {
                step: axis.stride as u32,
                wrap: if wraps { axis.count as u32 } else { 0 },
                zeros_before: axis.before as u8,
                zeros_after: axis.after as u8,
            };
        }
        descriptor
    }

    /// The best of this division and of those that move more axes into the descriptor.
    fn best(&self) -> Option<Self> {
        let (last, within) = self.last_axis();
        let wrap = max_wrap(self.kind);
        let zeros = MAX_ZEROS.get(self.inner.len().saturating_sub(1));
        let padding_fits = !last.is_padded()
            || last.count <= wrap
                && zeros.is_some_and(|&zeros| last.before.max(last.after) <= zeros as usize)
                && within * last.padded_count() <= max_length(self.kind);
        if !padding_fits || within > max_length(self.kind) {
            return None;
        }
        let stopped = self.outer.iter().all(|axis| !axis.is_padded()).then(|| self.clone());
        let has_room = self.inner.len() < self.kind.dimensions().into() && last.count <= wrap;
        let steps = 1..=max_step(self.kind);
        let Some(&next) = self.outer.first().filter(|it| has_room && steps.contains(&it.stride))
        else {
            return stopped;
        };

        // An axis too long to wrap can take two dimensions, if its length has a factor that fits.
        let divides = |factor: &usize| {
            [next.count, next.before, next.after].iter().all(|it| it.is_multiple_of(*factor))
        };
        let factors = (2..=wrap.min(next.count)).rev().filter(divides);
        let tries = if next.is_padded() { usize::MAX } else { usize::from(next.count > wrap) };
        let factored = factors.take(tries).map(|factor| {
            let mut grown = self.clone();
            grown.inner.push(Axis::new(factor, next.stride));
            let [count, before, after] =
                [next.count, next.before, next.after].map(|it| it / factor);
            grown.outer[0] = Axis { count, stride: next.stride * factor, before, after };
            grown
        });
        let mut whole = self.clone();
        whole.inner.push(whole.outer.remove(0));
        let grown = [whole].into_iter().chain(factored).filter_map(|grown| grown.best());
        grown.chain(stopped).min_by_key(Self::count)
    }
}

#[cfg(test)]
mod tests;
