//! Bundle formats: which slots a bundle has, and where their bits lie.

use std::fmt;

/// An issue slot. A bundle holds at most one instruction for each, and prints them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// Load unit B.
    Ldb,
    /// Load unit A.
    Lda,
    /// The store unit, which also does shift-round-saturate and stream output.
    St,
    /// The scalar unit.
    Alu,
    /// The move unit, which also does vector additions, comparisons and shuffles.
    Mv,
    /// `Alu` and `Mv` joined, to make room for a long immediate.
    Lng,
    /// The multiplier array.
    Vec,
    /// The place of the two-byte `nop`.
    Nop,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Adjacent bits of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitRange {
    /// The number of the least significant bit.
    pub lowest: u8,
    /// How many bits.
    pub width: u8,
}

impl BitRange {
    /// The value of these bits in `word`.
    pub fn extract(self, word: u128) -> u64 {
        (word >> self.lowest) as u64 & self.ones()
    }

    /// A word with the low bits of `value` in this range, and zeros elsewhere.
    pub fn place(self, value: u64) -> u128 {
        u128::from(value & self.ones()) << self.lowest
    }

    fn ones(self) -> u64 {
        (1 << self.width) - 1
    }
}

/// One of the 78 layouts of a bundle, read as a little-endian number. No two have the same slots.
#[derive(Debug, PartialEq, Eq)]
pub struct Format {
    /// A name such as `b6_lda_alu`.
    pub name: &'static str,
    /// Its length in bytes: even, from 2 to 16.
    pub size: usize,
    /// The bits that identify the format.
    pub mask: u128,
    /// What those bits hold.
    pub value: u128,
    /// Bits that hardware ignores.
    pub spare: u128,
    /// Its slots in order, and where each lies.
    pub slots: &'static [(Slot, BitRange)],
}

include!(concat!(env!("OUT_DIR"), "/formats.rs"));

impl Format {
    /// Every format, smallest first.
    pub fn all() -> &'static [Format] {
        FORMATS
    }

    /// The length of the bundle that begins with this byte, whether or not the rest decodes.
    pub fn size_from_first_byte(byte: u8) -> usize {
        match byte & 0b1111 {
            0b0001 => 2,
            0b1001 => 4,
            0b0101 | 0b1101 => 6,
            0b0011 => 8,
            0b1011 => 10,
            0b0111 => 12,
            0b1111 => 14,
            _ => 16,
        }
    }

    /// Whether the format has room for an instruction of `slot`.
    pub fn has(&self, slot: Slot) -> bool {
        self.slots.iter().any(|&(own, _)| own == slot)
    }
}
