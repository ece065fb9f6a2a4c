//! Encodes instructions, and the frame around them.

use iced_x86::{
    Code, Encoder, Instruction, MemoryOperand, OpCodeOperandKind as Wanted, OpKind, Register,
};

use crate::program::Class;

/// The registers that keep their value throughout. A call preserves them.
pub(crate) const FILE: Register = Register::RBX;
pub(crate) const TABLE: Register = Register::R12;
pub(crate) const POOL: Register = Register::R14;
const PASSES: Register = Register::R13;
const CALLER_STACK: Register = Register::RBP;
const SAVED: [Register; 5] = [FILE, TABLE, POOL, PASSES, CALLER_STACK];

/// The room on the stack for values that lose their register.
pub(crate) const SPILL_BYTES: i32 = 3 * PAGE_BYTES;
pub(crate) const PAGE_BYTES: i32 = 4096;
/// The exit number for code that ran to its end.
pub(crate) const FINISHED: u32 = u32::MAX;

/// An operand whose register is still to be given its width.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    /// The number of a general, vector or mask register.
    Register(u8),
    Memory(MemoryOperand),
    Immediate(i64),
}

impl Operand {
    pub fn at(base: Register, displacement: i32) -> Self {
        Self::Memory(MemoryOperand::with_base_displ(base, displacement.into()))
    }
}

/// For the 64-bit general registers.
impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register((register as u32 - Register::RAX as u32) as u8)
    }
}

/// The widest view of a general register.
pub(crate) fn general(number: u8) -> Register {
    Register::RAX + u32::from(number)
}

/// How many bytes `code` reads if its operand at `position` is memory; `None` if it cannot be.
pub(crate) fn memory_bytes(code: Code, position: usize) -> Option<u8> {
    match code.op_code().op_kinds()[position] {
        Wanted::r32_or_mem => Some(4),
        Wanted::r64_or_mem | Wanted::k_or_mem => Some(8),
        Wanted::xmm_or_mem => Some(16),
        Wanted::ymm_or_mem => Some(32),
        Wanted::zmm_or_mem => Some(64),
        _ => None,
    }
}

/// Machine code so far. The exits come first, so that every jump's target is already known.
pub(crate) struct Emitter {
    encoder: Encoder,
    length: u64,
    avx512: bool,
    exits: Vec<u64>,
    end: u64,
    top: u64,
    entry: usize,
}

impl Emitter {
    /// Starts code that has `exits` exits, and its constants at `pool`.
    pub fn new(exits: u32, pool: usize, avx512: bool) -> Self {
        use Code::*;
        let mut it = Self {
            encoder: Encoder::new(64),
            length: 0,
            avx512,
            exits: Vec::new(),
            end: 0,
            top: 0,
            entry: 0,
        };
        let (stack, result) = (Register::RSP.into(), Register::RAX.into());
        it.emit(Mov_r32_imm32, &[result, Operand::Immediate(FINISHED.into())]);
        let leave = Operand::Immediate(it.length as i64);
        it.emit(Mov_r64_rm64, &[Register::RDX.into(), PASSES.into()]);
        it.emit(Mov_r64_rm64, &[stack, CALLER_STACK.into()]);
        SAVED.iter().rev().for_each(|&saved| it.emit(Pop_r64, &[saved.into()]));
        it.emit(VEX_Vzeroupper, &[]);
        it.emit(Retnq, &[]);
        for exit in 0..exits {
            it.exits.push(it.length);
            it.emit(Mov_r32_imm32, &[result, Operand::Immediate(exit.into())]);
            it.emit(Jmp_rel32_64, &[leave]);
        }

        it.entry = it.length as usize;
        SAVED.iter().for_each(|&saved| it.emit(Push_r64, &[saved.into()]));
        let arguments = [(FILE, Register::RDI), (TABLE, Register::RSI), (PASSES, Register::RDX)];
        for (to, from) in arguments.into_iter().chain([(CALLER_STACK, Register::RSP)]) {
            it.emit(Mov_r64_rm64, &[to.into(), from.into()]);
        }
        it.emit(Mov_r64_imm64, &[POOL.into(), Operand::Immediate(pool as i64)]);
        it.emit(And_rm64_imm32, &[stack, Operand::Immediate(-64)]);
        // Touch each page in turn, so that an overflow meets the stack's guard page.
        for _ in 0..SPILL_BYTES / PAGE_BYTES {
            it.emit(Test_rm32_r32, &[Operand::at(Register::RSP, 0), result]);
            it.emit(Sub_rm64_imm32, &[stack, Operand::Immediate(PAGE_BYTES.into())]);
        }
        it.top = it.length;
        it
    }

    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.emit_masked(code, operands, None);
    }

    /// `mask` is the register's number, and whether the other lanes become zero.
    pub fn emit_masked(&mut self, code: Code, operands: &[Operand], mask: Option<(u8, bool)>) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        let wanted = code.op_code().op_kinds();
        assert_eq!(wanted.len(), operands.len(), "the operands of {code:?}");
        for (position, (&operand, &wanted)) in (0..).zip(operands.iter().zip(wanted)) {
            set_operand(&mut instruction, position, operand, wanted);
        }
        if let Some((number, zeroing)) = mask {
            instruction.set_op_mask(Register::K0 + u32::from(number));
            instruction.set_zeroing_masking(zeroing);
        }
        let encoded = self.encoder.encode(&instruction, self.length);
        self.length += encoded.unwrap_or_else(|error| panic!("{code:?}: {error}")) as u64;
    }

    /// Copies a value of `class` to a register.
    pub fn fetch(&mut self, class: Class, to: u8, from: Operand) {
        let code = match class {
            Class::Word => Code::Mov_r32_rm32,
            Class::Quad => Code::Mov_r64_rm64,
            Class::Half if !self.avx512 => Code::VEX_Vmovdqu_ymm_ymmm256,
            Class::Half => Code::EVEX_Vmovdqu32_ymm_k1z_ymmm256,
            Class::Vector => Code::EVEX_Vmovdqu32_zmm_k1z_zmmm512,
            Class::Mask => Code::VEX_Kmovq_kr_km64,
            Class::Flags => unreachable!("flags are never moved"),
        };
        self.emit(code, &[Operand::Register(to), from]);
    }

    /// Copies the first `bytes` bytes of a register of `class` to memory.
    pub fn put(&mut self, class: Class, bytes: u8, to: Operand, from: u8) {
        let code = match (class, bytes) {
            (Class::Mask, 4) => Code::VEX_Kmovd_m32_kr,
            (Class::Mask, _) => Code::VEX_Kmovq_m64_kr,
            (_, 4) => Code::Mov_rm32_r32,
            (_, 8) => Code::Mov_rm64_r64,
            (_, 32) if !self.avx512 => Code::VEX_Vmovdqu_ymmm256_ymm,
            (_, 32) => Code::EVEX_Vmovdqu32_ymmm256_k1z_ymm,
            (_, 64) => Code::EVEX_Vmovdqu32_zmmm512_k1z_zmm,
            _ => unreachable!("no move has {bytes} bytes"),
        };
        self.emit(code, &[to, Operand::Register(from)]);
    }

    pub fn exit_if(&mut self, jump: Code, exit: u32) {
        self.emit(jump, &[Operand::Immediate(self.exits[exit as usize] as i64)]);
    }

    pub fn call(&mut self, target: usize, exit: Option<u32>) {
        let (first, target) = (Register::RDI.into(), Operand::Immediate(target as i64));
        self.emit(Code::Mov_r64_imm64, &[first, target]);
        self.emit(Code::Mov_r64_rm64, &[Register::RSI.into(), FILE.into()]);
        self.emit(Code::Mov_r64_rm64, &[Register::RDX.into(), TABLE.into()]);
        self.emit(Code::Call_rm64, &[Operand::at(Register::RDI, 0)]);
        if let Some(exit) = exit {
            self.emit(Code::Mov_r64_imm64, &[first, target]);
            self.emit(Code::Cmp_r64_rm64, &[Register::RAX.into(), first]);
            self.exit_if(Code::Je_rel32_64, exit);
        }
    }

    pub fn repeat_unless(&mut self, jump: Code) {
        let end = Operand::Immediate(self.end as i64);
        self.emit(jump, &[end]);
        self.emit(Code::Test_rm64_r64, &[PASSES.into(), PASSES.into()]);
        self.emit(Code::Je_rel32_64, &[end]);
        self.emit(Code::Dec_rm64, &[PASSES.into()]);
        self.emit(Code::Jmp_rel32_64, &[Operand::Immediate(self.top as i64)]);
    }

    /// The code, and where to enter it.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        self.emit(Code::Jmp_rel32_64, &[Operand::Immediate(self.end as i64)]);
        (self.encoder.take_buffer(), self.entry)
    }
}

fn set_operand(instruction: &mut Instruction, position: u32, operand: Operand, wanted: Wanted) {
    use Wanted::*;
    match operand {
        Operand::Register(number) => {
            let first = match wanted {
                // The encodings of the high bytes come between those of the low ones.
                r8_or_mem | r8_reg if number >= 4 => Register::AH,
                r8_or_mem | r8_reg => Register::AL,
                r16_or_mem | r16_reg => Register::AX,
                r32_or_mem | r32_reg | r32_rm | r32_opcode | r32_vvvv => Register::EAX,
                r64_or_mem | r64_reg | r64_rm | r64_opcode | r64_vvvv => Register::RAX,
                xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv => Register::XMM0,
                ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => Register::YMM0,
                zmm_or_mem | zmm_reg | zmm_rm | zmm_vvvv => Register::ZMM0,
                k_or_mem | k_reg | k_rm | k_vvvv => Register::K0,
                _ => unreachable!("{wanted:?} is not a register"),
            };
            instruction.set_op_kind(position, OpKind::Register);
            instruction.set_op_register(position, first + u32::from(number));
        }
        Operand::Memory(memory) => {
            instruction.set_op_kind(position, OpKind::Memory);
            instruction.set_memory_base(memory.base);
            instruction.set_memory_index(memory.index);
            instruction.set_memory_index_scale(memory.scale);
            instruction.set_memory_displacement64(memory.displacement as u64);
            instruction.set_memory_displ_size(1);
        }
        Operand::Immediate(target) if wanted == br64_4 => {
            instruction.set_op_kind(position, OpKind::NearBranch64);
            instruction.set_near_branch64(target as u64);
        }
        Operand::Immediate(value) => {
            let kind = match wanted {
                imm8 => OpKind::Immediate8,
                imm32 => OpKind::Immediate32,
                imm32sex64 => OpKind::Immediate32to64,
                imm64 => OpKind::Immediate64,
                _ => unreachable!("{wanted:?} is not an immediate"),
            };
            instruction.set_op_kind(position, kind);
            instruction.set_immediate_i64(position, value);
        }
    }
}
