//! The addressing of `vldb.4x`, which reads four entries of a table at once.

use crate::value::{W, Width, lane};

/// One of the four reads of a `vldb.4x`.
///
/// A table holds every 128 bits twice, once in each bank of a 256-bit line. Even lanes read the
/// first copy and odd lanes the second, so a pointer's low five bits count half bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableRead {
    /// The address of the 16 bytes to read; a multiple of 16.
    pub address: u32,
    /// The number of bits that come before the entry in those bytes.
    skip: u32,
}

impl TableRead {
    /// The reads for entries of `width` (16, 32 or 64 bits), from the low or the high four of the
    /// eight 32-bit `pointers`. Read `i` gives 64-bit lane `i` of the result.
    #[inline(always)]
    pub fn all(width: Width, high: bool, pointers: &W) -> [TableRead; 4] {
        std::array::from_fn(|i| {
            let index = 4 * usize::from(high) + i;
            let pointer = lane(std::slice::from_ref(pointers), Width::Bits32, false, index) as u32;
            TableRead {
                address: pointer & !31 | (i as u32 % 2 * 16),
                skip: (pointer % 32 * 4) & !(width.bits() - 1),
            }
        })
    }

    /// The lane of the result, given the bytes at `address`. The entry is in its low bits; AMD's
    /// libraries discard the rest, which here is whatever follows the entry in the bank.
    #[inline(always)]
    pub fn entry(self, bank: [u8; 16]) -> [u8; 8] {
        ((u128::from_le_bytes(bank) >> self.skip) as u64).to_le_bytes()
    }
}
