//! The buffer behind `vldb.compr.*` and `vldb.sparse.*`.
//!
//! A stream in memory is a series of chunks: a mask, one byte for each set bit of it, and padding
//! to a whole word. Every instruction fetches the 32-byte line at its pointer into a ring; a peek
//! or a pop first expands the chunk at the address in `dp`.

use crate::mac::stored_positions;
use crate::value::W;

const LINE: u32 = 32;
const RING_LINES: u32 = 10;
const RING: u32 = RING_LINES * LINE;

/// The kind of chunk that a peek or a pop expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    /// `vldb.compr`: a 32-bit mask, expanded in full.
    Bytes,
    /// `vldb.sparse.*.4` and `.8`: a 64-bit mask, expanded to two bytes for each four.
    SparseBytes,
    /// `vldb.sparse.*.16`: a 64-bit mask, expanded to two 16-bit elements for each four.
    SparseHalfWords,
}

/// What a peek or a pop yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expanded {
    /// The value for the `w` register.
    pub data: W,
    /// The chunk's mask, which a sparse load puts in its half of the `q` register.
    pub mask: u64,
    /// The address of the next chunk, which a pop puts in `dp`.
    pub next: u32,
    /// Too little had been fetched: raises `srCompr_uf`.
    pub underflow: bool,
    /// A group had more than two of its four elements: raises `srSparse_of`.
    pub overflow: bool,
}

/// The state of the load unit's decompressor, apart from the `dp` register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decompressor {
    ring: [W; RING_LINES as usize],
    /// The line of the ring that the next fetch writes.
    next_line: u32,
    /// The address in the stream that `next_line` stands for.
    fetched_to: u32,
}

impl Default for Decompressor {
    fn default() -> Decompressor {
        Decompressor { ring: [W::ZERO; RING_LINES as usize], next_line: 0, fetched_to: 0 }
    }
}

impl Decompressor {
    /// Starts a stream at `pointer`, which also goes to `dp`. `line` is the line that holds it.
    /// Whatever the ring held stays there.
    pub fn reset(&mut self, pointer: u32, line: &W) {
        self.fetched_to = pointer & !(LINE - 1);
        self.fill(line);
    }

    /// Appends `line` to the stream.
    pub fn fill(&mut self, line: &W) {
        self.ring[self.next_line as usize] = *line;
        self.next_line = (self.next_line + 1) % RING_LINES;
        self.fetched_to = self.fetched_to.wrapping_add(LINE);
    }

    /// Expands the chunk at `dp`, then appends `line` if the ring has room for it.
    pub fn read(&mut self, compression: Compression, dp: u32, line: &W) -> Expanded {
        let ahead = i64::from(self.fetched_to.wrapping_sub(dp) as i32);
        let start = (i64::from(self.next_line * LINE) - ahead).rem_euclid(i64::from(RING)) as usize;
        let mut stream = self.ring.iter().flat_map(|line| line.0).cycle().skip(start);

        let mask_bytes = if compression == Compression::Bytes { 4 } else { 8 };
        let mask =
            (0..mask_bytes).zip(&mut stream).map(|(i, byte)| u64::from(byte) << (8 * i)).sum();
        let mut data = W::ZERO;
        let mut overflow = false;
        let mut take = |mask_bit: usize, to: usize| {
            if mask >> mask_bit & 1u64 == 1 {
                data.0[to] = stream.next().unwrap_or_default();
            }
        };
        if compression == Compression::Bytes {
            (0..32).for_each(|byte| take(byte, byte));
        } else {
            let size = if compression == Compression::SparseBytes { 1 } else { 2 };
            for group in 0..16 / size {
                let bits = (mask >> (4 * size * group)) as u8;
                let Some(positions) = stored_positions(bits, size) else {
                    overflow = true;
                    continue;
                };
                for (slot, position) in positions.into_iter().enumerate() {
                    let Some(position) = position else { continue };
                    for byte in 0..size {
                        take(
                            (4 * group + position) * size + byte,
                            (2 * group + slot) * size + byte,
                        );
                    }
                }
            }
        }

        if ahead < i64::from(RING - LINE) {
            self.fill(line);
        }
        Expanded {
            data,
            mask,
            // The count of data bytes has six bits.
            next: dp.wrapping_add(mask_bytes + mask.count_ones().next_multiple_of(4) % 64),
            underflow: -i64::from(LINE) < ahead && ahead <= i64::from(2 * LINE),
            overflow,
        }
    }
}
