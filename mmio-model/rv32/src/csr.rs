//! The control and status registers of machine mode, and how traps use them.

use crate::Trap;

const MSTATUS: u32 = 0x300;
const MISA: u32 = 0x301;
const MIE: u32 = 0x304;
const MTVEC: u32 = 0x305;
const MSCRATCH: u32 = 0x340;
const MEPC: u32 = 0x341;
const MCAUSE: u32 = 0x342;
const MTVAL: u32 = 0x343;
const MIP: u32 = 0x344;
const MVENDORID: u32 = 0xF11;
const MHARTID: u32 = 0xF14;

const STATUS_ENABLED: u32 = 1 << 3;
const STATUS_WAS_ENABLED: u32 = 1 << 7;
/// The mode before a trap, which can only be machine mode.
const STATUS_WAS_MACHINE: u32 = 3 << 11;
/// The software, timer and external interrupts of machine mode.
const INTERRUPTS: u32 = 1 << 3 | 1 << 7 | 1 << 11;
const RV32IMAC: u32 =
    1 << 30 | extension(b'I') | extension(b'M') | extension(b'A') | extension(b'C');
/// The low bits of `mtvec`. Exceptions go to the base in either of the two modes.
const VECTOR_MODE: u32 = 3;

const fn extension(letter: u8) -> u32 {
    1 << (letter - b'A')
}

#[derive(Default)]
pub(crate) struct Csrs {
    status: u32,
    interrupt_enable: u32,
    vector: u32,
    scratch: u32,
    exception_pc: u32,
    cause: u32,
    trap_value: u32,
}

impl Csrs {
    /// `None` if there is no such register.
    pub fn read(&self, number: u32) -> Option<u32> {
        Some(match number {
            MSTATUS => self.status | STATUS_WAS_MACHINE,
            MISA => RV32IMAC,
            MIE => self.interrupt_enable,
            MTVEC => self.vector,
            MSCRATCH => self.scratch,
            MEPC => self.exception_pc,
            MCAUSE => self.cause,
            MTVAL => self.trap_value,
            MIP | MVENDORID..=MHARTID => 0,
            _ => return None,
        })
    }

    /// `None` if there is no such register, or it is read-only.
    pub fn write(&mut self, number: u32, value: u32) -> Option<()> {
        match number {
            MSTATUS => self.status = value & (STATUS_ENABLED | STATUS_WAS_ENABLED),
            MIE => self.interrupt_enable = value & INTERRUPTS,
            MTVEC if value & VECTOR_MODE < 2 => self.vector = value,
            MSCRATCH => self.scratch = value,
            MEPC => self.exception_pc = value & !1,
            MCAUSE => self.cause = value,
            MTVAL => self.trap_value = value,
            MISA | MTVEC | MIP => {}
            _ => return None,
        }
        Some(())
    }

    /// Records a trap, and returns the address of its handler.
    pub fn enter(&mut self, trap: Trap) -> u32 {
        self.status = if self.status & STATUS_ENABLED != 0 { STATUS_WAS_ENABLED } else { 0 };
        (self.exception_pc, self.cause, self.trap_value) =
            (trap.pc, trap.exception as u32, trap.value);
        self.vector & !VECTOR_MODE
    }

    /// Does `mret`, and returns the address to go on from.
    pub fn leave(&mut self) -> u32 {
        let enabled = if self.status & STATUS_WAS_ENABLED != 0 { STATUS_ENABLED } else { 0 };
        self.status = STATUS_WAS_ENABLED | enabled;
        self.exception_pc
    }
}
