//! The words waiting at one point of a stream.

use std::collections::VecDeque;
use std::ops::Range;

use crate::memory::Word;

/// A queue of words, with the places where packets end, that can be read as one slice.
#[derive(Default)]
pub(crate) struct Fifo {
    storage: Box<[Word]>,
    /// The part of the storage that holds the queue.
    head: usize,
    tail: usize,
    /// For each word that has TLAST, the place just after it.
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
    pub fn push(&mut self, words: &[Word], last: bool) {
        if self.is_empty() {
            (self.head, self.tail) = (0, 0);
        }
        if self.tail + words.len() > self.storage.len() {
            self.make_room(words.len());
        }
        self.storage[self.tail..][..words.len()].copy_from_slice(words);
        self.tail += words.len();
        if last {
            self.ends.push_back(self.tail);
        }
    }

    /// Moves the queue to the front of a storage that it and `words` more fill by half at most.
    #[cold]
    fn make_room(&mut self, words: usize) {
        let mut storage = self.lend().into_vec();
        storage.copy_within(self.head..self.tail, 0);
        storage.resize(storage.len().max(2 * (self.len() + words)), Word::default());
        self.ends.iter_mut().for_each(|end| *end -= self.head);
        (self.storage, self.head, self.tail) = (storage.into(), 0, self.len());
    }

    /// Removes up to `count` words, but none past a TLAST. Returns their places in the storage,
    /// and whether they end with TLAST.
    pub fn pop(&mut self, count: usize) -> (Range<usize>, bool) {
        let start = self.head;
        self.head += count.min(self.packet_len().unwrap_or(self.len()));
        (start..self.head, self.ends.pop_front_if(|end| *end == self.head).is_some())
    }

    /// Takes the storage out, so that popped words can be read while other queues are pushed to.
    pub fn lend(&mut self) -> Box<[Word]> {
        std::mem::take(&mut self.storage)
    }

    pub fn give_back(&mut self, storage: Box<[Word]>) {
        self.storage = storage;
    }

    /// Removes up to `count` words.
    pub fn discard(&mut self, count: usize) {
        self.head += count.min(self.len());
        self.ends.retain(|&end| end > self.head);
    }

    pub fn front(&self) -> Option<Word> {
        self.storage[self.head..self.tail].first().copied()
    }
}
