//! The types of lanes.

use std::fmt;

use half::bf16;

/// The type of a lane, or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the Rust type of that name")]
pub enum Element {
    I4,
    U4,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    Bf16,
    F32,
}

impl Element {
    /// Its width.
    pub const fn bits(self) -> usize {
        match self {
            Self::I4 | Self::U4 => 4,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::Bf16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 => 64,
        }
    }

    /// What an index into memory counts. Elements of four bits are counted in pairs.
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8)
    }

    pub(super) const fn is_signed(self) -> bool {
        matches!(self, Self::I4 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// As mnemonics spell it. The `d` forms ask a register for the sign, which is kept at unsigned.
    pub(super) fn suffix(self) -> String {
        match self {
            Self::Bf16 | Self::F32 => self.to_string(),
            _ => format!("{}{}", if self.is_signed() { 's' } else { 'd' }, self.bits()),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Two signed lanes of four bits, the first in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct I4(pub u8);

/// Two unsigned lanes of four bits, the first in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct U4(pub u8);

/// A Rust type that stands for an [`Element`].
pub trait Lane: Copy + Send + Sync + 'static {
    /// Which one.
    const ELEMENT: Element;

    /// Its bytes in memory.
    fn bytes(self) -> impl IntoIterator<Item = u8>;
}

/// A lane that the vector adder takes.
pub trait Integer: Lane {}

/// A lane of an accumulator.
pub trait Sum: Lane {}

macro_rules! lanes {
    ($($lane:ty => $element:ident),*) => {$(
        impl Lane for $lane {
            const ELEMENT: Element = Element::$element;

            fn bytes(self) -> impl IntoIterator<Item = u8> {
                self.to_le_bytes()
            }
        }
    )*};
}

lanes!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64);
lanes!(bf16 => Bf16, f32 => F32, I4 => I4, U4 => U4);

impl I4 {
    fn to_le_bytes(self) -> [u8; 1] {
        [self.0]
    }
}

impl U4 {
    fn to_le_bytes(self) -> [u8; 1] {
        [self.0]
    }
}

impl Integer for i8 {}
impl Integer for u8 {}
impl Integer for i16 {}
impl Integer for u16 {}
impl Integer for i32 {}
impl Integer for u32 {}
impl Sum for i32 {}
impl Sum for i64 {}
impl Sum for f32 {}
