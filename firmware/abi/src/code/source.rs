//! Where a program's words come from.

use super::{DecodeError, Problem};

/// Words that can be read by index.
pub trait WordSource {
    /// How many words there are.
    fn word_count(&self) -> u32;
    /// The word at `index`, or `None` if it is out of range or cannot be read.
    fn word(&mut self, index: u32) -> Option<u32>;
}

impl WordSource for &[u32] {
    fn word_count(&self) -> u32 {
        u32::try_from(self.len()).unwrap_or(u32::MAX)
    }

    fn word(&mut self, index: u32) -> Option<u32> {
        self.get(index as usize).copied()
    }
}

/// Little-endian words; up to three bytes left over at the end are ignored.
impl WordSource for &[u8] {
    fn word_count(&self) -> u32 {
        u32::try_from(self.len() / 4).unwrap_or(u32::MAX)
    }

    fn word(&mut self, index: u32) -> Option<u32> {
        self.as_chunks().0.get(index as usize).copied().map(u32::from_le_bytes)
    }
}

/// A run of words in a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The index of the first word.
    pub start: u32,
    /// The number of words.
    pub len: u32,
}

impl Span {
    /// The whole of a source.
    pub fn all(source: &impl WordSource) -> Self {
        Self { start: 0, len: source.word_count() }
    }

    /// The words themselves. A span that a reader returned lies within that reader's source.
    pub fn words(self, mut source: impl WordSource) -> impl Iterator<Item = u32> {
        (self.start..self.start.saturating_add(self.len)).map_while(move |index| source.word(index))
    }

    /// Splits off the first `len` words.
    pub fn take(&mut self, len: u32) -> Result<Self, DecodeError> {
        let truncated = Problem::Truncated { needed_words: len, words: self.len };
        self.len = self.len.checked_sub(len).ok_or(self.error(truncated))?;
        let taken = Self { start: self.start, len };
        self.start = self.start.saturating_add(len);
        Ok(taken)
    }

    /// Splits off the first `N` words and reads them.
    pub fn read<const N: usize>(
        &mut self,
        source: &mut impl WordSource,
    ) -> Result<[u32; N], DecodeError> {
        let taken = self.take(N as u32)?;
        let mut words = [0; N];
        for (word, index) in words.iter_mut().zip(taken.start..self.start) {
            *word = source.word(index).ok_or(taken.error(Problem::Unreadable))?;
        }
        Ok(words)
    }

    /// Reads the first `N` words and leaves them in the span.
    pub(super) fn peek<const N: usize>(
        mut self,
        source: &mut impl WordSource,
    ) -> Result<[u32; N], DecodeError> {
        self.read(source)
    }

    /// What is left after the first `len` words.
    pub(super) fn skip(mut self, len: u32) -> Result<Self, DecodeError> {
        self.take(len).map(|_| self)
    }

    pub(super) fn offset(self) -> u32 {
        self.start.saturating_mul(4)
    }

    pub(super) fn error(self, problem: Problem) -> DecodeError {
        DecodeError { offset: self.offset(), problem }
    }

    /// The array address in a 64-bit field of the operation at this span.
    pub(super) fn address(self, low: u32, high: u32) -> Result<u32, DecodeError> {
        match high {
            0 => Ok(low),
            _ => Err(self.error(Problem::Address(super::wide(low, high)))),
        }
    }

    /// The words of `data` that this span covers.
    pub(super) fn slice(self, data: &[u32]) -> Option<&[u32]> {
        data.get(self.start as usize..)?.get(..self.len as usize)
    }
}
