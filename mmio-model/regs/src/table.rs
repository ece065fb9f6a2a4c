//! AMD's register reference, AM025, as data: names, offsets, fields, access types and resets.

use crate::{Module, TileKind};

include!(concat!(env!("OUT_DIR"), "/table.rs"));

/// What a read or a write does to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads back what was written.
    ReadWrite,
    /// Ignores writes.
    ReadOnly,
    /// Acts on a write, and reads as zero.
    WriteOnly,
    /// Set by the hardware; writing 1 clears a bit.
    WriteToClear,
}

/// One field of a register.
#[derive(Debug, PartialEq, Eq)]
pub struct FieldInfo {
    /// AM025's name.
    pub name: &'static str,
    /// The number of the lowest bit.
    pub lowest: u8,
    /// The width: at most 32, or 128 for all of a wide register.
    pub bits: u8,
    /// What reads and writes do.
    pub access: Access,
    /// The value after reset, unshifted.
    pub reset: u32,
}

impl FieldInfo {
    /// The field's bits in each word of its register.
    pub fn mask(&self) -> u32 {
        crate::Field::new(self.lowest, self.bits.min(32)).mask()
    }
}

/// One register. A memory appears as its first 128 bits.
#[derive(Debug, PartialEq, Eq)]
pub struct RegisterInfo {
    /// The module that AM025 lists it under.
    pub module: Module,
    /// AM025's name.
    pub name: &'static str,
    /// Offset within the tile.
    pub offset: u32,
    /// Width in bits.
    pub width: u8,
    /// The fields, from the highest down.
    pub fields: &'static [FieldInfo],
}

impl RegisterInfo {
    /// The value after reset.
    pub fn reset(&self) -> u32 {
        self.fields.iter().fold(0, |word, field| word | field.reset << field.lowest)
    }

    /// The bits that have the given access type.
    pub fn mask(&self, access: Access) -> u32 {
        let fields = self.fields.iter().filter(|field| field.access == access);
        fields.fold(0, |mask, field| mask | field.mask())
    }
}

/// Every register of a kind of tile, by ascending offset.
pub fn registers(kind: TileKind) -> &'static [RegisterInfo] {
    kind.select(INTERFACE, MEMORY, COMPUTE)
}

/// The position in [`registers`] of the register that holds the byte at `offset`.
pub fn position(kind: TileKind, offset: u32) -> Option<usize> {
    let registers = registers(kind);
    let index = registers.partition_point(|register| register.offset <= offset).checked_sub(1)?;
    let register = registers.get(index)?;
    (offset - register.offset < u32::from(register.width.max(32)) / 8).then_some(index)
}

/// The register that holds the byte at `offset`.
pub fn find(kind: TileKind, offset: u32) -> Option<&'static RegisterInfo> {
    registers(kind).get(position(kind, offset)?)
}
