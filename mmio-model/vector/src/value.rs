//! Register values, and access to their lanes.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// 256 bits: a `w` register, or a quarter of an accumulator. Lane 0 is at the lowest address.
#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(32))]
pub struct W(pub [u8; 32]);

/// 512 bits: an `x` register, or a `bm` accumulator.
pub type X = [W; 2];

/// 1024 bits: a `y` register.
pub type Y = [W; 4];

/// 1024 bits: a `cm` accumulator.
pub type Acc = [W; 4];

impl W {
    /// Every bit clear.
    pub const ZERO: W = W([0; 32]);
}

impl fmt::Debug for W {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// The size of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// A nibble; the low one of a byte comes first.
    Bits4 = 4,
    /// A byte.
    Bits8 = 8,
    /// Two bytes.
    Bits16 = 16,
    /// Four bytes.
    Bits32 = 32,
    /// Eight bytes.
    Bits64 = 64,
}

impl Width {
    /// The width of `bits` bits.
    ///
    /// # Panics
    /// If there is no such width.
    #[inline(always)]
    pub const fn of(bits: u32) -> Width {
        match bits {
            4 => Width::Bits4,
            8 => Width::Bits8,
            16 => Width::Bits16,
            32 => Width::Bits32,
            64 => Width::Bits64,
            _ => panic!("a lane has 4, 8, 16, 32 or 64 bits"),
        }
    }

    /// The number of bits in a lane.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self as u32
    }

    /// The number of lanes in 512 bits.
    #[inline(always)]
    pub const fn lanes(self) -> usize {
        512 / self as usize
    }

    /// The number of whole bytes in a lane.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        self as usize / 8
    }

    /// The low bits of `value`, sign- or zero-extended.
    #[inline(always)]
    pub(crate) const fn extend(self, value: i64, signed: bool) -> i64 {
        let spare = 64 - self.bits();
        if signed { value << spare >> spare } else { ((value as u64) << spare >> spare) as i64 }
    }
}

/// Lane `index` of `vector`, sign- or zero-extended.
#[inline(always)]
pub(crate) fn lane(vector: &[W], width: Width, signed: bool, index: usize) -> i64 {
    let bytes = vector.as_bytes();
    let raw = match width {
        Width::Bits4 => i64::from(bytes[index / 2] >> (index % 2 * 4)),
        Width::Bits8 => i64::from(bytes[index]),
        Width::Bits16 => i64::from(u16::from_le_bytes(bytes.as_chunks().0[index])),
        Width::Bits32 => i64::from(u32::from_le_bytes(bytes.as_chunks().0[index])),
        Width::Bits64 => i64::from_le_bytes(bytes.as_chunks().0[index]),
    };
    width.extend(raw, signed)
}

/// Replaces lane `index` of `vector` with the low bits of `value`.
#[inline(always)]
pub(crate) fn set_lane(vector: &mut [W], width: Width, index: usize, value: i64) {
    let bytes = vector.as_mut_bytes();
    match width {
        Width::Bits4 => {
            let (byte, shift) = (&mut bytes[index / 2], index % 2 * 4);
            *byte = *byte & !(0xf << shift) | (value as u8 & 0xf) << shift;
        }
        Width::Bits8 => bytes[index] = value as u8,
        Width::Bits16 => bytes.as_chunks_mut().0[index] = (value as u16).to_le_bytes(),
        Width::Bits32 => bytes.as_chunks_mut().0[index] = (value as u32).to_le_bytes(),
        Width::Bits64 => bytes.as_chunks_mut().0[index] = value.to_le_bytes(),
    }
}

/// The vector whose lane `i` is the low bits of `value(i)`.
#[inline(always)]
pub(crate) fn from_lanes<const N: usize>(
    width: Width,
    mut value: impl FnMut(usize) -> i64,
) -> [W; N] {
    let mut vector = [W::ZERO; N];
    for index in 0..N * width.lanes() / 2 {
        set_lane(&mut vector, width, index, value(index));
    }
    vector
}
