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
    /// How many of the last words pushed are not yet in the storage.
    promised: usize,
    /// How many of the last words popped have not yet been read from it.
    consigned: usize,
}

/// Copying that a [`Fifo`] has put off.
pub(crate) enum Debt<'a> {
    /// Places for the oldest promised words.
    In(&'a mut [Word]),
    /// The oldest consigned words.
    Out(&'a [Word]),
}

/// The least storage for promised words: enough for a common descriptor to go in one piece.
const PROMISED_WORDS: usize = 512;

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
        for count in self.head - self.consigned..self.tail - self.promised {
            let place = count % storage.len();
            storage[place] = self.storage[count % self.storage.len()];
        }
        self.storage = storage.into();
    }

    /// Appends `count` words that are given later. Until every debt is paid, only counts are good.
    #[inline]
    pub fn promise(&mut self, count: usize, last: bool) {
        if self.is_empty() && self.consigned == 0 {
            (self.head, self.tail) = (0, 0);
        }
        (self.tail, self.promised) = (self.tail + count, self.promised + count);
        if last {
            self.ends.push_back(self.tail);
        }
    }

    /// Removes `count` words that are read later, and returns whether any had TLAST.
    #[inline]
    pub fn consign(&mut self, count: usize) -> bool {
        self.consigned += count;
        self.discard(count)
    }

    /// The next copying that it takes to have all `promised` words given, or all `consigned` read.
    #[inline]
    pub fn next_debt(&mut self, promised: bool, consigned: bool) -> Option<Debt<'_>> {
        let (given, read) = (self.tail - self.promised, self.head - self.consigned);
        let wanted = if promised { self.tail } else { self.head };
        let must_read = consigned && self.consigned > 0;
        if given >= wanted && !must_read {
            return None;
        }
        if self.storage.len() < self.len().max(PROMISED_WORDS) {
            self.grow(self.len().max(PROMISED_WORDS));
        }
        let room = read + self.storage.len();
        if given < wanted.min(room) && !(must_read && wanted > room && read < given) {
            let places = stretch(&self.storage, given..wanted.min(room));
            self.promised -= places.len();
            Some(Debt::In(&mut self.storage[places]))
        } else {
            let places = stretch(&self.storage, read..self.head.min(given));
            self.consigned -= places.len();
            Some(Debt::Out(&self.storage[places]))
        }
    }

    /// Removes the last `count` words.
    pub fn retract(&mut self, count: usize) {
        self.tail -= count;
        self.ends.retain(|&end| end <= self.tail);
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
    #[inline]
    pub fn discard(&mut self, count: usize) -> bool {
        self.head += count.min(self.len());
        let mut ended = false;
        while self.ends.pop_front_if(|end| *end <= self.head).is_some() {
            ended = true;
        }
        ended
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
