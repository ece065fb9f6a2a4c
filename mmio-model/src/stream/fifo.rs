//! The words waiting at one point of a stream.

use std::collections::VecDeque;
use std::ops::Range;

use crate::memory::Word;

/// A ring of words, with the places where packets end, that is read and written in slices.
#[derive(Default)]
pub(crate) struct Fifo {
    /// Its length is zero or a power of two.
    storage: Box<[Word]>,
    /// Counts of the words popped and pushed since it was last empty.
    head: usize,
    tail: usize,
    /// For each word that has TLAST, the count of words pushed with it.
    ends: VecDeque<usize>,
}

impl Fifo {
    pub fn len(&self) -> usize {
        self.tail - self.head
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many words there are up to and including the first that has TLAST.
    pub fn packet_len(&self) -> Option<usize> {
        self.ends.front().map(|end| end - self.head)
    }

    /// Appends `words`; `last` is the TLAST of the final one.
    #[inline]
    pub fn push(&mut self, mut words: &[Word], last: bool) {
        self.push_with(words.len(), last, |places| {
            let part;
            (part, words) = words.split_at(places.len());
            places.copy_from_slice(part);
        });
    }

    /// Appends `count` words, which `fill` writes in one or two parts.
    #[inline]
    pub fn push_with(&mut self, count: usize, last: bool, mut fill: impl FnMut(&mut [Word])) {
        if self.is_empty() {
            (self.head, self.tail) = (0, 0);
        }
        if self.len() + count > self.storage.len() {
            self.grow(self.len() + count);
        }
        let end = self.tail + count;
        while self.tail < end {
            let places = stretch(&self.storage, self.tail..end);
            self.tail += places.len();
            fill(&mut self.storage[places]);
        }
        if last {
            self.ends.push_back(end);
        }
    }

    #[cold]
    fn grow(&mut self, words: usize) {
        let mut storage = vec![Word::default(); words.next_power_of_two()];
        for count in self.head..self.tail {
            let place = count % storage.len();
            storage[place] = self.storage[count % self.storage.len()];
        }
        self.storage = storage.into();
    }

    /// Takes the storage out, so that popped words can be read while other queues are pushed to.
    pub fn lend(&mut self) -> Box<[Word]> {
        std::mem::take(&mut self.storage)
    }

    pub fn give_back(&mut self, storage: Box<[Word]>) {
        self.storage = storage;
    }

    /// Removes some of the first `count` words, and none past a TLAST, from the lent `storage`.
    /// Returns them, and whether they end with TLAST.
    pub fn pop<'a>(&mut self, storage: &'a [Word], count: usize) -> (&'a [Word], bool) {
        let count = count.min(self.packet_len().unwrap_or(self.len()));
        let places = stretch(storage, self.head..self.head + count);
        self.head += places.len();
        (&storage[places], self.ends.pop_front_if(|end| *end == self.head).is_some())
    }

    /// Removes up to `count` words, and returns whether any had TLAST.
    pub fn discard(&mut self, count: usize) -> bool {
        self.head += count.min(self.len());
        let ended = self.ends.partition_point(|&end| end <= self.head);
        self.ends.drain(..ended);
        ended > 0
    }

    pub fn front(&self) -> Option<Word> {
        (!self.is_empty()).then(|| self.storage[self.head % self.storage.len()])
    }
}

/// The places of the first of the words with these counts, as far as the end of the ring.
fn stretch(storage: &[Word], counts: Range<usize>) -> Range<usize> {
    let start = counts.start & (storage.len() - 1);
    start..storage.len().min(start + counts.len())
}
