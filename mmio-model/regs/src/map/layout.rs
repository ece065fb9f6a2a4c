//! Declares a block's registers once, for both decoding and encoding.

use super::{BroadcastSwitch, MaskAccess};
use crate::{Direction, LockAction, Side};

/// A value that chooses among repeated registers.
pub(super) trait Index: Sized {
    fn from_index(index: u32) -> Option<Self>;
    fn index(self) -> u32;
}

impl Index for u8 {
    fn from_index(index: u32) -> Option<Self> {
        index.try_into().ok()
    }

    fn index(self) -> u32 {
        self.into()
    }
}

/// A lock's value, as seven bits of two's complement.
impl Index for i8 {
    fn from_index(index: u32) -> Option<Self> {
        Some((index as i8) << 1 >> 1)
    }

    fn index(self) -> u32 {
        if (-64..64).contains(&self) { u32::from(self as u8 & 0x7F) } else { u32::MAX }
    }
}

macro_rules! index_by_variant {
    ($($name:ident: $($variant:ident),+;)+) => {$(
        impl Index for $name {
            fn from_index(index: u32) -> Option<Self> {
                [$(Self::$variant),+].get(index as usize).copied()
            }

            fn index(self) -> u32 {
                self as u32
            }
        }
    )+};
}

index_by_variant! {
    BroadcastSwitch: A, B;
    Direction: S2mm, Mm2s;
    LockAction: Release, Acquire;
    MaskAccess: Set, Clear, Value;
    Side: South, West, North, East;
}

/// Gives an enum of registers its `decode` and `offset`, from one line for each variant:
///
/// ```text
/// [VARIANT] at FIRST_OFFSET, if PRESENT, for INDEX in COUNT, by STRIDE, ...;
/// ```
///
/// Indices go from the largest stride to the smallest. The expressions may use the named context.
macro_rules! layout {
    ($name:ident, $context:ident: $context_type:ty; $(
        [$($variant:tt)+] at $base:expr $(, if $present:expr)?
        $(, for $index:ident in $count:expr, by $stride:expr)*;
    )+) => {
        impl $name {
            #[inline]
            pub(super) fn decode($context: $context_type, offset: u32) -> Option<Self> {
                None$(.or_else(|| {
                    $(($present).then_some(())?;)?
                    let rest = offset.checked_sub($base)?;
                    $(
                        // The firmware links this, so it must have no way to panic.
                        let (index, rest) = (rest.checked_div($stride)?, rest.checked_rem($stride)?);
                        (index < ($count) as u32).then_some(())?;
                        let $index = $crate::map::layout::Index::from_index(index)?;
                    )*
                    (rest == 0).then_some(Self::$($variant)+)
                }))+
            }

            #[inline]
            pub(super) fn offset(self, $context: $context_type) -> Option<u32> {
                match self {$(
                    Self::$($variant)+ => {
                        $(($present).then_some(())?;)?
                        let offset = $base;
                        $(
                            let index = $crate::map::layout::Index::index($index);
                            (index < ($count) as u32).then_some(())?;
                            let offset = offset + index * ($stride);
                        )*
                        Some(offset)
                    }
                )+}
            }
        }
    };
}

/// The offset of a register in whichever kind of tile `$kind` is. Give three names (interface,
/// memory, compute) where they differ. `$compute` is the compute tile's module that has it.
macro_rules! in_tile {
    ($kind:expr, $compute:ident, $name:ident) => {
        in_tile!($kind, $compute, $name, $name, $name)
    };
    ($kind:expr, $compute:ident, $in_shim:ident, $in_memory:ident, $in_compute:ident) => {
        $kind.select(
            $crate::fields::shim::$in_shim::OFFSET,
            $crate::fields::memory_tile::$in_memory::OFFSET,
            $crate::fields::$compute::$in_compute::OFFSET,
        )
    };
}

pub(super) use {in_tile, layout};
