//! Address generation: the order in which a descriptor visits memory, and the zeros around it.

use std::ops::Range;

use crate::memory::Word;

/// The count of a dimension that never wraps.
const ENDLESS: u64 = 1 << 40;

/// Leaves any offset into real memory as it is, and shows the compiler that sums cannot overflow.
const NARROW: usize = usize::MAX >> 4;

/// A dimension as a descriptor gives it, in words.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Axis {
    pub step: u64,
    /// 0 never wraps.
    pub wrap: u64,
    pub zeros_before: u64,
    pub zeros_after: u64,
}

impl Axis {
    fn count(self) -> u64 {
        if self.wrap == 0 { ENDLESS } else { self.wrap }
    }
}

#[derive(Clone, Copy, Debug)]
struct Loop {
    step: u64,
    count: u64,
    /// Passes until it wraps, the current one included.
    left: u64,
}

impl Loop {
    const ENDLESS: Self = Self { step: 0, count: ENDLESS, left: ENDLESS };
}

/// A place in the walk through a descriptor's words: contiguous runs inside nested loops.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walk {
    /// The word address of the first word.
    pub base: u64,
    /// From the first word to just after the furthest.
    extent: u64,
    run: u64,
    loops: [Loop; 4],
    /// The current run's offset from the base, and how much of the run is done.
    offset: u64,
    within: u64,
}

impl Default for Walk {
    fn default() -> Self {
        Self::linear(0)
    }
}

impl Walk {
    /// The start of a walk over `words` words from address 0. The last axis never wraps.
    #[inline(never)]
    pub fn new(axes: &[Axis], words: u64) -> Self {
        let mut loops = [Loop::ENDLESS; 4];
        let (mut run, mut depth, mut covered) = (1, 0_usize, 1_u64);
        for (index, axis) in axes.iter().enumerate() {
            let wrap = if index + 1 == axes.len() { ENDLESS } else { axis.count() };
            let count = wrap.min(words.div_ceil(covered)).max(1);
            covered *= count;
            match depth.checked_sub(1).map(|inner| &mut loops[inner]) {
                _ if count == 1 => {}
                None if axis.step == run => run *= count,
                Some(inner) if axis.step == inner.step * inner.count => {
                    inner.count *= count;
                    inner.left = inner.count;
                }
                _ => {
                    loops[depth] = Loop { step: axis.step, count, left: count };
                    depth += 1;
                }
            }
        }
        let extent = Self::extent(run, &loops[..depth], words);
        Self { base: 0, extent, run, loops, offset: 0, within: 0 }
    }

    /// The furthest word is in the outermost loop's last pass, or in the whole one before it.
    fn extent(run: u64, loops: &[Loop], words: u64) -> u64 {
        let Some((outer, inner)) = loops.split_last().filter(|_| words > 0) else { return words };
        let pass = run * inner.iter().map(|inner| inner.count).product::<u64>();
        let whole = (words - 1) / pass;
        let last = whole * outer.step + Self::extent(run, inner, words - whole * pass);
        let before = whole.checked_sub(1).map(|n| n * outer.step + Self::extent(run, inner, pass));
        last.max(before.unwrap_or(0))
    }

    pub fn linear(words: u64) -> Self {
        Self::new(&[Axis { step: 1, ..Axis::default() }], words)
    }

    /// The word addresses between which the whole walk stays.
    pub fn span(&self) -> Range<u64> {
        self.base..self.base + self.extent
    }

    /// The word address of the next word.
    pub fn address(&self) -> u64 {
        self.base + self.offset + self.within
    }

    /// Whether two walks in one memory may share a word. Those that interleave do not.
    pub fn may_meet(&self, other: &Self, memory_words: u64) -> bool {
        let apart = |period: u64| {
            let distance = (other.base % period + period - self.base % period) % period;
            self.width(period) <= distance && other.width(period) <= period - distance
        };
        let steps = self.loops.iter().map(|each| each.step).filter(|&step| step > 0);
        !(apart(memory_words) || steps.into_iter().any(apart))
    }

    /// How far the walk strays from its base, if addresses are taken modulo `period`.
    fn width(&self, period: u64) -> u64 {
        let reach = self.loops.iter().map(|each| each.step % period * (each.count - 1));
        self.extent.min(self.run + reach.sum::<u64>())
    }

    /// How many words from the next one on are contiguous.
    pub fn rest_of_run(&self) -> u64 {
        self.run - self.within
    }

    /// Steps over `words` words, none of them past the end of the current run.
    pub fn skip(&mut self, words: u64) {
        self.within += words;
        if self.within == self.run {
            self.within = 0;
            self.offset = next_run(&mut self.loops, self.offset);
        }
    }

    /// Copies the next words of the walk out of `memory`, which is exactly its span.
    pub fn gather(&mut self, memory: &[Word], words: &mut [Word]) {
        self.visit(words.len(), &mut Gather { memory, words });
    }

    /// Copies `words` to the next places of the walk in `memory`, which is exactly its span.
    pub fn scatter(&mut self, memory: &mut [Word], words: &[Word]) {
        self.visit(words.len(), &mut Scatter { memory, words });
    }

    #[inline]
    fn visit(&mut self, words: usize, copier: &mut impl Copier) {
        if (1..=self.rest_of_run()).contains(&(words as u64)) {
            self.visit_part(0, words, copier);
        } else {
            self.visit_many(words, copier);
        }
    }

    #[inline(never)]
    fn visit_many(&mut self, words: usize, copier: &mut impl Copier) {
        let run = self.run as usize;
        let mut done = 0;
        while done < words {
            let left = words - done;
            done += match run {
                _ if self.within > 0 || left < run => self.visit_part(done, left, copier),
                1 => self.visit_runs::<1>(done, left, copier),
                2 => self.visit_runs::<2>(done, left, copier),
                4 => self.visit_runs::<4>(done, left, copier),
                8 => self.visit_runs::<8>(done, left, copier),
                16 => self.visit_runs::<16>(done, left, copier),
                32 => self.visit_runs::<32>(done, left, copier),
                _ => self.visit_part(done, left, copier),
            };
        }
    }

    #[inline]
    fn visit_part(&mut self, done: usize, left: usize, copier: &mut impl Copier) -> usize {
        let words = left.min(self.rest_of_run() as usize);
        copier.copy((self.offset + self.within) as usize, done, words);
        self.skip(words as u64);
        words
    }

    /// Whole runs of a known length are a move or two each. They go four at a time while they can.
    fn visit_runs<const RUN: usize>(
        &mut self,
        done: usize,
        left: usize,
        copier: &mut impl Copier,
    ) -> usize {
        const GROUP: usize = 4;
        let [inner, middle, outer @ ..] = &mut self.loops;
        let (step, count) = (inner.step as usize, inner.count);
        let rewind = inner.step * count;
        let (mut offset, mut passes, mut rows) = (self.offset as usize, inner.left, middle.left);
        let (mut place, end) = (done, done + left / RUN * RUN);
        while place < end {
            let runs = if passes >= GROUP as u64 && end - place >= GROUP * RUN {
                copier.copy_runs::<RUN, GROUP>(offset & NARROW, step & NARROW, place & NARROW);
                GROUP
            } else {
                copier.copy(offset, place, RUN);
                1
            };
            (place, offset, passes) =
                (place + runs * RUN, offset + runs * step, passes - runs as u64);
            if passes == 0 {
                (passes, rows) = (count, rows - 1);
                let mut row = offset as u64 - rewind + middle.step;
                if rows == 0 {
                    rows = middle.count;
                    row = next_run(outer, row - middle.step * rows);
                }
                offset = row as usize;
            }
        }
        (self.offset, inner.left, middle.left) = (offset as u64, passes, rows);
        end - done
    }
}

/// Counts a pass of the innermost of `loops`, and returns where the next one starts.
#[inline(always)]
fn next_run(loops: &mut [Loop], mut offset: u64) -> u64 {
    for each in loops {
        each.left -= 1;
        if each.left > 0 {
            return offset + each.step;
        }
        each.left = each.count;
        offset -= each.step * (each.count - 1);
    }
    offset
}

/// One direction of copying between a place in memory and a place in a stream.
trait Copier {
    fn copy(&mut self, in_memory: usize, in_stream: usize, words: usize);

    /// Copies `RUNS` runs that lie `step` apart in memory.
    fn copy_runs<const RUN: usize, const RUNS: usize>(
        &mut self,
        in_memory: usize,
        step: usize,
        in_stream: usize,
    );
}

struct Gather<'a> {
    memory: &'a [Word],
    words: &'a mut [Word],
}

impl Copier for Gather<'_> {
    #[inline(always)]
    fn copy(&mut self, in_memory: usize, in_stream: usize, words: usize) {
        self.words[in_stream..in_stream + words]
            .copy_from_slice(&self.memory[in_memory..in_memory + words]);
    }

    #[inline(always)]
    fn copy_runs<const RUN: usize, const RUNS: usize>(
        &mut self,
        in_memory: usize,
        step: usize,
        in_stream: usize,
    ) {
        let runs = self.words[in_stream..in_stream + RUNS * RUN].as_chunks_mut::<RUN>().0;
        for (index, run) in runs.iter_mut().enumerate() {
            let start = in_memory + index * step;
            run.copy_from_slice(&self.memory[start..start + RUN]);
        }
    }
}

struct Scatter<'a> {
    memory: &'a mut [Word],
    words: &'a [Word],
}

impl Copier for Scatter<'_> {
    #[inline(always)]
    fn copy(&mut self, in_memory: usize, in_stream: usize, words: usize) {
        self.memory[in_memory..in_memory + words]
            .copy_from_slice(&self.words[in_stream..in_stream + words]);
    }

    #[inline(always)]
    fn copy_runs<const RUN: usize, const RUNS: usize>(
        &mut self,
        in_memory: usize,
        step: usize,
        in_stream: usize,
    ) {
        let runs = self.words[in_stream..in_stream + RUNS * RUN].as_chunks::<RUN>().0;
        for (index, run) in runs.iter().enumerate() {
            let start = in_memory + index * step;
            self.memory[start..start + RUN].copy_from_slice(run);
        }
    }
}

/// The zeros that a memory tile puts around each of the lower three dimensions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Padding([Axis; 3]);

impl Padding {
    /// The padding of `axes`, if they have any.
    pub fn of(axes: &[Axis]) -> Option<Self> {
        let padded = axes.iter().any(|axis| axis.zeros_before + axis.zeros_after > 0);
        axes.first_chunk().copied().filter(|_| padded).map(Self)
    }

    /// Whether word `position` of the stream is a zero, and how many in a row are alike.
    pub fn stretch(&self, position: u64) -> (bool, u64) {
        let mut rest = position;
        let mut stretch = None;
        let mut zero = false;
        for axis in self.0 {
            let data = axis.zeros_before..axis.zeros_before + axis.count();
            let size = data.end + axis.zeros_after;
            let index = rest % size;
            rest /= size;
            zero |= !data.contains(&index);
            let edge = [data.start, data.end].into_iter().find(|&edge| edge > index);
            stretch.get_or_insert(edge.unwrap_or(size) - index);
        }
        (zero, stretch.unwrap_or(1))
    }

    /// How many of the first `words` words of the stream come from memory.
    pub fn data_words(&self, words: u64) -> u64 {
        let (mut position, mut data) = (0, 0);
        while position < words {
            let (zero, stretch) = self.stretch(position);
            data += if zero { 0 } else { stretch.min(words - position) };
            position += stretch;
        }
        data
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The definition: count each axis up to its wrap, then carry.
    fn addresses(axes: &[Axis], base: u64, words: u64) -> Vec<u64> {
        let address = |mut rest: u64| {
            let (last, lower) = axes.split_last().unwrap();
            let mut address = base;
            for axis in lower {
                address += rest % axis.count() * axis.step;
                rest /= axis.count();
            }
            address + rest * last.step
        };
        (0..words).map(address).collect()
    }

    fn axes() -> impl Strategy<Value = Vec<Axis>> {
        let axis = (prop_oneof![Just(1), Just(8), 1..20_u64], 0..10_u64);
        let axis = axis.prop_map(|(step, wrap)| Axis { step, wrap, ..Axis::default() });
        prop::collection::vec(axis, 3..=4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_walk_in_any_pieces_follows_the_definition(
            axes in axes(), words in 1..300_u64, piece in 1..70_usize,
        ) {
            let expected = addresses(&axes, 0, words);
            let mut walk = Walk::new(&axes, words);
            prop_assert_eq!(walk.span(), 0..expected.iter().max().unwrap() + 1);

            let memory: Vec<Word> = walk.span().map(|at| (at as u32).to_le_bytes()).collect();
            let mut stream = vec![Word::default(); words as usize];
            stream.chunks_mut(piece).for_each(|piece| walk.gather(&memory, piece));
            let visited = stream.into_iter().map(|word| u64::from(u32::from_le_bytes(word)));
            prop_assert_eq!(visited.collect::<Vec<_>>(), expected);
        }

        #[test]
        fn walks_that_share_a_word_may_meet(
            first in axes(), second in axes(), base in 0..60_u64, words in 1..40_u64,
        ) {
            let theirs = addresses(&second, base, words);
            let shared = addresses(&first, 20, words).iter().any(|at| theirs.contains(at));
            let [first, second] = [(first, 20), (second, base)]
                .map(|(axes, base)| Walk { base, ..Walk::new(&axes, words) });
            prop_assert!(!shared || first.may_meet(&second, 1 << 14));
        }
    }

    #[test]
    fn neighbouring_columns_of_a_matrix_do_not_meet() {
        let axes =
            [(1, 16), (64, 8), (1, 0)].map(|(step, wrap)| Axis { step, wrap, ..Axis::default() });
        let column = |base| Walk { base, ..Walk::new(&axes, 128) };
        assert!(!column(0).may_meet(&column(16), 1 << 14));
        assert!(column(0).may_meet(&column(15), 1 << 14));
    }
}
