//! The words waiting at one point of a stream.

use std::collections::VecDeque;

use crate::memory::Word;

/// A queue of words, with the places where packets end, that can be read as one slice.
#[derive(Default)]
pub(crate) struct Fifo {
    /// The queue is `words[head..]`.
    words: Vec<Word>,
    head: usize,
    /// For each word that has TLAST, the index just after it.
    ends: VecDeque<usize>,
}

impl Fifo {
    pub fn len(&self) -> usize {
        self.words.len() - self.head
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many words there are up to and including the first that has TLAST.
    pub fn packet_len(&self) -> Option<usize> {
        self.ends.front().map(|end| end - self.head)
    }

    /// Appends `words`; `last` is the TLAST of the final one.
    pub fn push(&mut self, words: &[Word], last: bool) {
        if self.head > self.len() {
            self.words.drain(..self.head);
            self.ends.iter_mut().for_each(|end| *end -= self.head);
            self.head = 0;
        }
        self.words.extend_from_slice(words);
        if last {
            self.ends.push_back(self.words.len());
        }
    }

    /// Removes up to `count` words, but none past a TLAST. Returns them, and whether they end so.
    pub fn pop(&mut self, count: usize) -> (&[Word], bool) {
        let start = self.head;
        self.head += count.min(self.packet_len().unwrap_or(self.len()));
        let last = self.ends.pop_front_if(|end| *end == self.head).is_some();
        (&self.words[start..self.head], last)
    }

    /// Removes up to `count` words.
    pub fn discard(&mut self, count: usize) {
        self.head += count.min(self.len());
        self.ends.retain(|&end| end > self.head);
    }

    pub fn front(&self) -> Option<Word> {
        self.words.get(self.head).copied()
    }
}
