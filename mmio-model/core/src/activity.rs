//! What an observed core tells of each cycle.

use bennu_isa::{Effect, Instruction, Slot};
use bitflags::bitflags;

/// How much a core records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Nothing.
    #[default]
    None,
    /// Its accesses. It compiles no code and skips no spin.
    Accesses,
    /// Its bundles too. It steps, and must be run one bundle at a time.
    Bundles,
}

/// What a core has done since this was last cleared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Its accesses to data memory, in order.
    pub accesses: Vec<Access>,
    /// The bundle of the cycle that it has finished, if it has finished one.
    pub issued: Option<Issue>,
}

/// One load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The address as the instruction computed it. The memory rounds it down to the size.
    pub address: u32,
    /// The size: 1, 2, 4, 16 or 32.
    pub bytes: u8,
    /// What it does.
    pub kind: AccessKind,
    /// The address of the instruction's bundle.
    pub pc: u32,
    /// The core's count of bundles when it reached the memory.
    pub bundle: u64,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// A load.
    Load,
    /// A store.
    Store,
    /// A read that the program did not ask for by its address, and that may go unused: that of a
    /// part-word store, a table look-up or the decompressor.
    Fetch,
}

/// A bundle that has issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Issue {
    /// Its address. While the pipeline drains, that of the next.
    pub pc: u32,
    /// What it holds.
    pub classes: Classes,
}

bitflags! {
    /// The kinds of instruction in a bundle.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Classes: u8 {
        /// Anything but a nop.
        const ANY = 1 << 0;
        /// An instruction in the vector slot.
        const VECTOR = 1 << 1;
        /// One of those that uses the multiplier.
        const MULTIPLY = 1 << 2;
        /// A load.
        const LOAD = 1 << 3;
        /// A store.
        const STORE = 1 << 4;
        /// A call.
        const CALL = 1 << 5;
        /// A return.
        const RETURN = 1 << 6;
    }
}

impl Classes {
    /// Those of an instruction that is not a nop.
    pub(crate) fn of(instruction: &Instruction) -> Self {
        let spec = instruction.spec;
        let multiplies = || ["mul", "mac", "msc"].iter().any(|it| spec.mnemonic.contains(it));
        Self::ANY
            | match spec.effect {
                Effect::Load => Self::LOAD,
                Effect::Store | Effect::LoadStore => Self::STORE,
                Effect::Branch if spec.mnemonic == "jl" => Self::CALL,
                Effect::Branch if spec.mnemonic == "ret" => Self::RETURN,
                _ if spec.slot == Slot::Vec && multiplies() => Self::VECTOR | Self::MULTIPLY,
                _ if spec.slot == Slot::Vec => Self::VECTOR,
                _ => Self::empty(),
            }
    }
}
