//! An RV32IMAC microcontroller with Zicsr, in machine mode, after the RISC-V instruction set manual.
//!
//! A [`Hart`] executes only from its read-only memory, which is therefore decoded once. It takes
//! exceptions but no interrupts: `wfi` hands control to the caller, who decides when it wakes.
//! Nothing that a program does can make this crate panic, and every run has a limit.

mod compressed;
mod csr;
mod decode;
mod execute;
mod memory;

use std::fmt;

use self::csr::Csrs;
use self::decode::Instruction;
pub use self::memory::{Memory, Region};

/// Whatever is not in the hart's [`Memory`]. It is reached in aligned words only.
pub trait Bus {
    /// Reads a register, or gives `None` for an access fault.
    fn read(&mut self, address: u32) -> Option<u32>;
    /// Writes a register, or gives `None` for an access fault.
    fn write(&mut self, address: u32, value: u32) -> Option<Flow>;
}

/// Whether the hart goes on after a write to the [`Bus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It does.
    Continue,
    /// [`Hart::run`] returns.
    Pause,
}

/// Why [`Hart::run`] has returned. In each case it can be called again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The hart has executed `wfi`.
    Asleep,
    /// The bus asked for it.
    Paused,
    /// The hart has entered its trap handler.
    Trapped(Trap),
    /// The instructions that it was allowed are used up.
    OutOfFuel,
}

/// An exception, numbered as in `mcause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    /// An instruction was fetched from outside the read-only memory.
    FetchFault = 1,
    /// An encoding or a CSR does not exist.
    IllegalInstruction = 2,
    /// `ebreak`.
    Breakpoint = 3,
    /// `lr.w` was not aligned.
    MisalignedLoad = 4,
    /// Nothing answered a load.
    LoadFault = 5,
    /// Another atomic instruction was not aligned.
    MisalignedStore = 6,
    /// Nothing took a store.
    StoreFault = 7,
    /// `ecall`.
    EnvironmentCall = 11,
}

/// An exception, and where it arose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    /// `mcause`.
    pub exception: Exception,
    /// `mepc`: the instruction's address.
    pub pc: u32,
    /// `mtval`: the address or the encoding at fault.
    pub value: u32,
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { exception, pc, value } = *self;
        match exception {
            Exception::FetchFault => write!(f, "a jump out of program memory"),
            Exception::IllegalInstruction => write!(f, "the illegal instruction {value:#x}"),
            Exception::Breakpoint => write!(f, "a breakpoint"),
            Exception::MisalignedLoad | Exception::MisalignedStore => {
                write!(f, "a misaligned atomic access to {value:#x}")
            }
            Exception::LoadFault => write!(f, "a failed load from {value:#x}"),
            Exception::StoreFault => write!(f, "a failed store to {value:#x}"),
            Exception::EnvironmentCall => write!(f, "an environment call"),
        }?;
        write!(f, " at {pc:#x}")
    }
}

/// The processor and its memories.
pub struct Hart {
    pc: u32,
    /// Indexed by a byte, so that no access needs a check. Writes to `x0` go to [`decode::SINK`].
    registers: [u32; 256],
    csrs: Csrs,
    /// The address that `lr.w` has reserved.
    reservation: Option<u32>,
    memory: Memory,
    /// The instruction that starts at each halfword of the read-only memory.
    program: Box<[Instruction]>,
}

impl Hart {
    /// A hart that leaves reset at the start of its read-only memory.
    pub fn new(memory: Memory) -> Self {
        Self {
            pc: memory.rom.start,
            registers: [0; 256],
            csrs: Csrs::default(),
            reservation: None,
            program: decode::program(&memory.rom.bytes),
            memory,
        }
    }

    /// The address of the next instruction.
    pub fn pc(&self) -> u32 {
        self.pc
    }
}
