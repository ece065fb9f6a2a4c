//! What is known of each word of tile memory.

use std::ops::Range;

use super::order::Stamp;
use crate::Array;
use crate::memory::WORD_BYTES;

pub(super) const WORD: usize = WORD_BYTES as usize;

/// A bit for each byte of a word.
pub(super) const ALL_BYTES: u8 = 0xF;

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// The last write, and the last actor's first read since then.
    pub write: Stamp,
    pub read: Stamp,
    /// The last actor to use it as something other than a stack.
    pub user: Option<u16>,
    /// The bytes that have ever been written.
    pub written: u8,
    /// Whether a core has stored part of its stack here.
    pub is_stacked: bool,
}

/// By tile; empty until the tile's memory is touched.
pub(super) struct Shadow(Vec<Vec<Cell>>);

impl Shadow {
    pub fn new(array: &Array) -> Self {
        Self(vec![Vec::new(); array.tiles.len()])
    }

    pub fn of(&mut self, array: &Array, tile: usize) -> &mut [Cell] {
        if self.0[tile].is_empty() {
            let words = array.tiles[tile].kind.data_bytes() as usize / WORD;
            self.0[tile] = vec![Cell::default(); words];
        }
        &mut self.0[tile]
    }

    pub fn forget(&mut self, tile: usize) {
        self.0[tile] = Vec::new();
    }

    /// A new program may lay its memory out differently.
    pub fn forget_users(&mut self, tile: usize) {
        self.0[tile].iter_mut().for_each(|cell| (cell.user, cell.is_stacked) = (None, false));
    }

    pub fn zero(&mut self, array: &Array, tile: usize) {
        self.of(array, tile).fill(Cell { written: ALL_BYTES, ..Cell::default() });
    }
}

/// The bytes of the longest run of cells around `word` that are all `alike`.
pub(super) fn extent(cells: &[Cell], word: usize, alike: impl Fn(&Cell) -> bool) -> Range<u64> {
    let before = cells[..word].iter().rev().take_while(|it| alike(it)).count();
    let after = cells[word..].iter().take_while(|it| alike(it)).count();
    (word - before) as u64 * WORD_BYTES..(word + after) as u64 * WORD_BYTES
}
