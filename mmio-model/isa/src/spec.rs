//! The table of instructions.

use std::fmt;

use crate::{
    Access, BitRange, Bypass, Direction, Family, OperandKind, OperandSpec, Register, RegisterClass,
    ResourceUse, Slot, Target,
};

/// One instruction of the set: its encoding, syntax and timing.
pub struct Spec {
    id: u16,
    /// LLVM's name for it, such as `LDA_dms_spill`. No two are the same.
    pub name: &'static str,
    /// The first word of its assembly, such as `lda`.
    pub mnemonic: &'static str,
    /// Its assembly, with operand names in braces.
    pub syntax: &'static str,
    /// The slot that it issues in.
    pub slot: Slot,
    /// The bits of the slot word that identify it, given that its register fields are valid.
    pub mask: u64,
    /// What those bits hold.
    pub value: u64,
    /// Bits of the slot word that hardware ignores.
    pub spare: u64,
    /// What it touches besides registers.
    pub effect: Effect,
    /// How many more bundles issue before a jump takes effect.
    pub delay_slots: u8,
    /// Its operands, in assembly order.
    pub operands: &'static [OperandSpec],
    /// All its reads and writes, implicit ones included.
    pub timing: &'static [Access],
    /// The ports and units that it occupies.
    pub resources: &'static [ResourceUse],
}

/// What an instruction touches besides registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Nothing.
    None,
    /// Reads data memory.
    Load,
    /// Writes data memory.
    Store,
    /// Reads data memory and writes it back, as a store of part of a word does.
    LoadStore,
    /// Reads the tile's register space.
    TileLoad,
    /// Writes the tile's register space.
    TileStore,
    /// Reads the input stream.
    StreamIn,
    /// Writes the output stream.
    StreamOut,
    /// Reads the cascade.
    CascadeIn,
    /// Writes the cascade.
    CascadeOut,
    /// Acquires or releases a lock.
    Lock,
    /// Jumps, calls or returns.
    Branch,
    /// Raises an event.
    Event,
    /// Stops the core.
    Halt,
}

include!(concat!(env!("OUT_DIR"), "/specs.rs"));

impl Spec {
    /// Every instruction, in order of [`id`](Self::id).
    pub fn all() -> &'static [Spec] {
        &SPECS
    }

    /// The instruction with exactly this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<&'static Spec> {
        SPECS.iter().find(|spec| spec.name == name)
    }

    /// The instruction that leaves `slot` idle.
    pub fn nop(slot: Slot) -> &'static Spec {
        // It heads its slot's patterns, because it is also the commonest thing to decode.
        PATTERNS[slot as usize][0].2
    }

    /// A dense index: its place in [`all`](Self::all).
    pub fn id(&self) -> usize {
        self.id.into()
    }

    /// Whether it does nothing.
    pub fn is_nop(&self) -> bool {
        self == Self::nop(self.slot)
    }

    /// The position of the operand with this name.
    pub fn operand_position(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    /// The instructions of `slot` whose fixed bits agree with `word`.
    pub(crate) fn matching(slot: Slot, word: u64) -> impl Iterator<Item = &'static Spec> {
        let patterns = PATTERNS[slot as usize].iter();
        patterns.filter(move |&&(mask, value, _)| word & mask == value).map(|&(.., spec)| spec)
    }
}

impl std::hash::Hash for Spec {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Spec {}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
