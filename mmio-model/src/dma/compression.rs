//! Zero-byte compression: 32 bytes travel as a mask of those that are not zero, then those bytes,
//! padded with zeros to a whole word.

use crate::memory::Word;

/// The words of memory that one mask covers.
pub(super) const BLOCK_WORDS: usize = 8;

pub(super) type Block = [Word; BLOCK_WORDS];

/// Appends the compressed form of `block` to `stream`.
pub(super) fn compress(block: &Block, stream: &mut Vec<Word>) {
    let mut mask = 0_u32;
    let mut packed = Block::default();
    for (place, &byte) in block.as_flattened().iter().enumerate().filter(|&(_, &byte)| byte != 0) {
        packed.as_flattened_mut()[mask.count_ones() as usize] = byte;
        mask |= 1 << place;
    }
    stream.push(mask.to_le_bytes());
    stream.extend_from_slice(&packed[..words_after(mask)]);
}

/// How many more words complete the block that `stream` begins.
pub(super) fn words_missing(stream: &[Word]) -> usize {
    stream.first().map_or(1, |&mask| 1 + words_after(u32::from_le_bytes(mask)) - stream.len())
}

/// The block whose compressed form is `stream`.
pub(super) fn expand(stream: &[Word]) -> Block {
    let mut block = Block::default();
    if let Some((&mask, packed)) = stream.split_first() {
        let places = (0..u32::BITS).filter(|place| u32::from_le_bytes(mask) >> place & 1 != 0);
        for (place, &byte) in places.zip(packed.as_flattened()) {
            block.as_flattened_mut()[place as usize] = byte;
        }
    }
    block
}

fn words_after(mask: u32) -> usize {
    (mask.count_ones() as usize).div_ceil(size_of::<Word>())
}
