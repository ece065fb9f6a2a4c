//! When an instruction reads, writes and occupies things. Cycle 1 is the issue cycle.

use crate::{Family, Register};

/// One read or write by an instruction.
///
/// A read sees writes of earlier cycles only, or also of the same cycle if both name one bypass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// What is accessed.
    pub target: Target,
    /// A write rather than a read.
    pub write: bool,
    /// The cycle in which it happens.
    pub cycle: u8,
    /// The forwarding path that it is connected to.
    pub bypass: Option<Bypass>,
    /// If set, the bypass exists only for registers of this family.
    pub bypass_only_for: Option<Family>,
}

/// What an [`Access`] touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The register operand at this position.
    Operand(usize),
    /// A register that the assembly does not list as an operand.
    Register(Register),
    /// Data memory.
    Memory,
    /// The `dc` counter inside the 2-D or 3-D operand `mod`.
    Counter,
    /// The second `dc` counter inside the 3-D operand `mod`.
    OuterCounter,
}

/// A forwarding path, which delivers a result one cycle before the register file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bypass {
    /// Between vector instructions of the move slot.
    Mov,
    /// From one accumulation to the next.
    Vec,
}

/// A port or unit that an instruction uses, in LLVM's cautious model.
///
/// Code that keeps to the model is safe on silicon, but AMD's own binaries do not always.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceUse {
    /// The unit's name, such as `R_WX`, a write port of the scalar registers.
    pub unit: &'static str,
    /// The first cycle of use.
    pub first_cycle: u8,
    /// The last cycle of use.
    pub last_cycle: u8,
    /// Two uses of a unit in one cycle clash if either is exclusive.
    pub exclusive: bool,
    /// If set, the use applies only when the operand at this position is of one of these families.
    pub only_if: Option<(usize, &'static [Family])>,
}
