//! What each instruction does.

use crate::decode::{Instruction, Op, bits, signed};
use crate::{Bus, Exception, Flow, Hart, Stop, Trap};

/// Why an instruction is not simply followed by the next.
enum Break {
    /// It has retired, and the run ends.
    Stop(Stop),
    /// It raises an exception, with this value for `mtval`.
    Raise(Exception, u32),
}

impl Hart {
    /// Executes until it has to [`Stop`]. Each instruction takes one from `fuel`, even if it traps.
    pub fn run(&mut self, bus: &mut impl Bus, fuel: &mut u64) -> Stop {
        // Locals stay in the host's registers.
        let (mut pc, mut left, origin) = (self.pc, *fuel, self.memory.rom.start);
        let stop = loop {
            if left == 0 {
                break Stop::OutOfFuel;
            }
            left -= 1;
            let Some(&instruction) = self.program.get(pc.wrapping_sub(origin) as usize / 2) else {
                break self.trap(&mut pc, Exception::FetchFault, None);
            };
            let mut next = pc.wrapping_add(instruction.bytes.into());
            match self.execute(instruction, pc, &mut next, bus) {
                Ok(value) => (self.registers[usize::from(instruction.rd)], pc) = (value, next),
                Err(Break::Stop(stop)) => {
                    pc = next;
                    break stop;
                }
                Err(Break::Raise(exception, value)) => {
                    break self.trap(&mut pc, exception, Some(value));
                }
            }
        };
        (self.pc, *fuel) = (pc, left);
        stop
    }

    #[inline(always)]
    fn trap(&mut self, pc: &mut u32, exception: Exception, value: Option<u32>) -> Stop {
        let trap = Trap { exception, pc: *pc, value: value.unwrap_or(*pc) };
        *pc = self.csrs.enter(trap);
        Stop::Trapped(trap)
    }

    /// Returns the value for `rd`. A jump changes `next`.
    #[inline(always)]
    fn execute(
        &mut self,
        instruction: Instruction,
        pc: u32,
        next: &mut u32,
        bus: &mut impl Bus,
    ) -> Result<u32, Break> {
        let Instruction { op, rs1, rs2, immediate, .. } = instruction;
        let (a, b) = (self.registers[usize::from(rs1)], self.registers[usize::from(rs2)]);
        let sum = a.wrapping_add(immediate);
        let loaded = |value: Option<u32>| value.ok_or(Break::Raise(Exception::LoadFault, sum));
        let stored = |flow| match flow {
            Some(Flow::Continue) => Ok(0),
            Some(Flow::Pause) => Err(Break::Stop(Stop::Paused)),
            None => Err(Break::Raise(Exception::StoreFault, sum)),
        };
        let mut branch = |is_taken: bool| {
            if is_taken {
                // A real branch here lets the host predict the next instruction.
                std::hint::cold_path();
                *next = pc.wrapping_add(immediate);
            }
            0
        };
        let high = |a: i64, b: i64| (a.wrapping_mul(b) >> 32) as u32;
        Ok(match op {
            Op::Lui => immediate,
            Op::Auipc => pc.wrapping_add(immediate),
            Op::Jal => std::mem::replace(next, pc.wrapping_add(immediate)),
            Op::Jalr => std::mem::replace(next, sum & !1),

            Op::Beq => branch(a == b),
            Op::Bne => branch(a != b),
            Op::Blt => branch((a as i32) < b as i32),
            Op::Bge => branch(a as i32 >= b as i32),
            Op::Bltu => branch(a < b),
            Op::Bgeu => branch(a >= b),

            Op::Lb => signed(loaded(self.memory.load::<1>(sum, bus))?, 8),
            Op::Lh => signed(loaded(self.memory.load::<2>(sum, bus))?, 16),
            Op::Lw => loaded(self.memory.load::<4>(sum, bus))?,
            Op::Lbu => loaded(self.memory.load::<1>(sum, bus))?,
            Op::Lhu => loaded(self.memory.load::<2>(sum, bus))?,
            Op::Sb => stored(self.memory.store::<1>(sum, b, bus))?,
            Op::Sh => stored(self.memory.store::<2>(sum, b, bus))?,
            Op::Sw => stored(self.memory.store::<4>(sum, b, bus))?,

            Op::Addi => sum,
            Op::Slti => ((a as i32) < immediate as i32).into(),
            Op::Sltiu => (a < immediate).into(),
            Op::Xori => a ^ immediate,
            Op::Ori => a | immediate,
            Op::Andi => a & immediate,
            Op::Slli => a.wrapping_shl(immediate),
            Op::Srli => a.wrapping_shr(immediate),
            Op::Srai => (a as i32).wrapping_shr(immediate) as u32,

            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Sll => a.wrapping_shl(b),
            Op::Slt => ((a as i32) < b as i32).into(),
            Op::Sltu => (a < b).into(),
            Op::Xor => a ^ b,
            Op::Srl => a.wrapping_shr(b),
            Op::Sra => (a as i32).wrapping_shr(b) as u32,
            Op::Or => a | b,
            Op::And => a & b,

            Op::Mul => a.wrapping_mul(b),
            Op::Mulh => high((a as i32).into(), (b as i32).into()),
            Op::Mulhsu => high((a as i32).into(), b.into()),
            Op::Mulhu => high(a.into(), b.into()),
            Op::Div | Op::Divu if b == 0 => u32::MAX,
            Op::Rem | Op::Remu if b == 0 => a,
            Op::Div => (a as i32).wrapping_div(b as i32) as u32,
            Op::Divu => a / b,
            Op::Rem => (a as i32).wrapping_rem(b as i32) as u32,
            Op::Remu => a % b,

            Op::Lr => self.load_reserved(a)?,
            Op::Sc if self.reservation.take() != Some(a) => 1,
            Op::Sc => self.update(a, b, |_, new| new).map(|_| 0)?,
            Op::Amoswap => self.update(a, b, |_, new| new)?,
            Op::Amoadd => self.update(a, b, u32::wrapping_add)?,
            Op::Amoxor => self.update(a, b, |old, new| old ^ new)?,
            Op::Amoand => self.update(a, b, |old, new| old & new)?,
            Op::Amoor => self.update(a, b, |old, new| old | new)?,
            Op::Amomin => self.update(a, b, |old, new| (old as i32).min(new as i32) as u32)?,
            Op::Amomax => self.update(a, b, |old, new| (old as i32).max(new as i32) as u32)?,
            Op::Amominu => self.update(a, b, u32::min)?,
            Op::Amomaxu => self.update(a, b, u32::max)?,

            Op::Fence => 0,
            Op::Mret => {
                (*next, self.reservation) = (self.csrs.leave(), None);
                0
            }
            Op::Wfi => return Err(Break::Stop(Stop::Asleep)),
            Op::Ecall => return Err(Break::Raise(Exception::EnvironmentCall, 0)),
            Op::Ebreak => return Err(Break::Raise(Exception::Breakpoint, pc)),
            Op::Csr if let Some(old) = self.access_csr(immediate, a) => old,
            Op::Csr | Op::Illegal => {
                return Err(Break::Raise(Exception::IllegalInstruction, immediate));
            }
        })
    }

    fn load_reserved(&mut self, address: u32) -> Result<u32, Break> {
        let word = *self.atomic_word(address, Exception::MisalignedLoad, Exception::LoadFault)?;
        self.reservation = Some(address);
        Ok(u32::from_le_bytes(word))
    }

    /// Combines a word of memory with `operand`, and returns what it held.
    fn update(
        &mut self,
        address: u32,
        operand: u32,
        combine: fn(u32, u32) -> u32,
    ) -> Result<u32, Break> {
        let word = self.atomic_word(address, Exception::MisalignedStore, Exception::StoreFault)?;
        let old = u32::from_le_bytes(*word);
        *word = combine(old, operand).to_le_bytes();
        Ok(old)
    }

    fn atomic_word(
        &mut self,
        address: u32,
        misaligned: Exception,
        absent: Exception,
    ) -> Result<&mut [u8; 4], Break> {
        if !address.is_multiple_of(4) {
            return Err(Break::Raise(misaligned, address));
        }
        self.memory.atomic_word(address).ok_or(Break::Raise(absent, address))
    }

    /// Carries out a CSR instruction whose `rs1` holds `source`, and returns the CSR's old value.
    fn access_csr(&mut self, word: u32, source: u32) -> Option<u32> {
        const WRITE: u32 = 1;
        const SET: u32 = 2;
        let (number, rs1) = (bits(word, 31, 20), bits(word, 19, 15));
        let operand = if bits(word, 14, 14) == 0 { source } else { rs1 };
        let old = self.csrs.read(number)?;
        match bits(word, 13, 12) {
            WRITE => self.csrs.write(number, operand)?,
            _ if rs1 == 0 => {}
            SET => self.csrs.write(number, old | operand)?,
            _ => self.csrs.write(number, old & !operand)?,
        }
        Some(old)
    }
}
