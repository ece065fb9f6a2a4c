//! Copies of whole words, by DMA alone.

use super::{HOST_CHANNELS, Plan, Sketch, View, WORD, largest_divisor, shares, word_of};
use crate::Result;

/// The most that a memory tile holds as one object.
const OBJECT_WORDS: usize = 1024;
/// A further channel is not worth its start for less than this.
const WORDS_A_LANE: usize = 4096;

/// What is put into a view.
#[derive(Clone, Debug)]
pub(crate) enum Move {
    /// The elements of the first view, in order.
    Copy(View, View),
    /// The bits of one element.
    Fill(u32, View),
}

impl Move {
    pub fn target(&self) -> &View {
        let (Self::Copy(_, target) | Self::Fill(_, target)) = self;
        target
    }

    pub(super) fn is_aligned(&self) -> bool {
        self.target().is_aligned() && !matches!(self, Self::Copy(from, _) if !from.is_aligned())
    }

    /// The reads and the writes of some of its words.
    fn part(&self, words: std::ops::Range<usize>) -> [Vec<View>; 2] {
        let reads = match self {
            Self::Copy(from, _) => from.words().run(words.clone()),
            Self::Fill(bits, to) => View::filler(word_of(*bits, to.element), words.len() * WORD),
        };
        [reads, self.target().words().run(words)]
    }
}

impl Plan {
    /// One pass for aligned moves whose targets are apart.
    pub(super) fn transfer(&mut self, moves: &[Move]) -> Result<()> {
        let sizes: Vec<_> = moves.iter().map(|it| it.target().bytes() / WORD).collect();
        let total: usize = sizes.iter().sum();
        let object = largest_divisor(total, OBJECT_WORDS);
        // A prime number of words would crawl through one at a time.
        let object = if object < 32 && total > OBJECT_WORDS { OBJECT_WORDS } else { object };
        let lanes = total.div_ceil(WORDS_A_LANE).min(HOST_CHANNELS);
        let mut sketch = Sketch::new("move", moves[0].target().place.space.stage());
        for share in shares(total.div_ceil(object), lanes) {
            let (mut reads, mut writes, mut first) = (Vec::new(), Vec::new(), 0);
            for (one, &size) in moves.iter().zip(&sizes) {
                let own = |objects: usize| (objects * object).saturating_sub(first).min(size);
                let [from, to] = one.part(own(share.start)..own(share.end));
                reads.extend(from);
                writes.extend(to);
                first += size;
            }
            let read = sketch.read(&reads, object * WORD)?;
            let held = sketch.graph.buffer(read);
            sketch.write(self, held, &writes, object * WORD)?;
        }
        sketch.finish(self)
    }
}
