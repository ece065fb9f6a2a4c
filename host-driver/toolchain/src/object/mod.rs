//! Code and data in sections, before and after they have addresses.

mod link;
mod program;
mod relocation;
mod unlink;

use std::ops::Range;

pub use link::{LinkError, Linker};
pub use program::Program;
pub(crate) use program::readable;
pub(crate) use relocation::Field;

use crate::assembler::FETCH_LINE_BYTES;

/// The size of a core's program memory.
pub(crate) const PROGRAM_MEMORY_BYTES: usize =
    bennu_regs::TileKind::Compute.program_bytes() as usize;

/// Where a core sees data memory: that of the tiles to the south, west and north, then its own.
pub(crate) const DATA_ADDRESSES: Range<u32> = 0x4_0000..0x8_0000;

/// The most code and data in one object: several times what a core can hold.
pub(crate) const MAX_OBJECT_BYTES: usize = 1 << 20;

/// Functions and data that a [`Linker`] can put anywhere, as in a `.o` file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) sections: Vec<Section>,
    pub(crate) symbols: Vec<Symbol>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Section {
    pub name: String,
    pub kind: Contents,
    pub alignment: u32,
    /// Zero until it is linked.
    pub address: u32,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// Why it cannot be linked, which matters only if it is needed.
    pub obstacle: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Code,
    Data,
    Constants,
    Zeros,
}

/// A field that gets the address of a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    /// Of the bundle or word, which lies wholly in its section.
    pub offset: usize,
    pub field: Field,
    pub symbol: usize,
    pub addend: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub name: String,
    pub place: Place,
    pub size: u32,
    pub binding: Binding,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Elsewhere,
    Absolute(u32),
    In { section: usize, offset: u32 },
}

/// In the order in which definitions of one name give way to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    #[default]
    Local,
    Weak,
    Global,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Label,
    Function,
    Data,
}

impl Section {
    pub fn new(name: &str, kind: Contents, bytes: Vec<u8>) -> Self {
        let alignment = if kind == Contents::Code { FETCH_LINE_BYTES as u32 } else { 1 };
        let relocations = Vec::new();
        Self { name: name.into(), kind, alignment, address: 0, bytes, relocations, obstacle: None }
    }

    pub fn is_code(&self) -> bool {
        self.kind == Contents::Code
    }

    pub fn addresses(&self) -> Range<u32> {
        self.address..self.address + self.bytes.len() as u32
    }

    /// The first address from `next` on that suits it; `next` moves to its end.
    pub fn allot(&self, next: &mut u32) -> u32 {
        let address = next.checked_next_multiple_of(self.alignment).unwrap_or(u32::MAX);
        *next = address.saturating_add(self.bytes.len() as u32);
        address
    }
}

impl Symbol {
    pub fn label(name: String, place: Place) -> Self {
        Self { name, place, size: 0, binding: Binding::Local, role: Role::Label }
    }

    /// Whether it only serves the jumps and loops of the code around it.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with(".L")
    }
}
