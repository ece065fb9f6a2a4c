//! The MSI-X table and its pending bits.

use bennu_abi::pci::MSIX_VECTORS;

/// The offset of the table in its BAR.
pub(super) const TABLE: u32 = 0;
/// The offset of the pending bits.
pub(super) const PENDING_BITS: u32 = 0x1000;

/// An entry is an address in two words, data, and a control word.
const ENTRY_WORDS: usize = 4;
const CONTROL: usize = 3;
const MASKED: u32 = 1;

/// What configuration space says of MSI-X.
#[derive(Clone, Copy)]
pub(super) enum MsixControl {
    Disabled,
    AllMasked,
    Enabled,
}

pub(super) struct Msix {
    table: [[u32; ENTRY_WORDS]; MSIX_VECTORS],
    pending: u16,
}

impl Msix {
    pub fn new() -> Self {
        Self { table: [[0, 0, 0, MASKED]; MSIX_VECTORS], pending: 0 }
    }

    pub fn read(&self, offset: u32) -> u32 {
        match offset {
            PENDING_BITS => self.pending.into(),
            _ => self.table.as_flattened().get(offset as usize / 4).copied().unwrap_or(0),
        }
    }

    pub fn write(&mut self, offset: u32, value: u32) {
        let index = offset as usize / 4;
        if let Some(word) = self.table.as_flattened_mut().get_mut(index) {
            *word = if index % ENTRY_WORDS == CONTROL { value & MASKED } else { value };
        }
    }

    pub fn raise(&mut self, vector: usize) {
        self.pending |= 1 << vector;
    }

    /// The pending vectors that are not masked.
    pub fn deliverable(&self, control: MsixControl) -> u16 {
        match control {
            MsixControl::Disabled => self.pending,
            MsixControl::AllMasked => 0,
            MsixControl::Enabled => (0..MSIX_VECTORS)
                .filter(|&vector| self.table[vector][CONTROL] != MASKED)
                .fold(0, |vectors, vector| vectors | self.pending & 1 << vector),
        }
    }

    pub fn take(&mut self, control: MsixControl) -> u16 {
        let vectors = self.deliverable(control);
        self.pending &= !vectors;
        vectors
    }
}
