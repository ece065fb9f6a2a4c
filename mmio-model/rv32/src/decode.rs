//! From 32-bit encodings to [`Instruction`]s.

use crate::compressed;

/// The register that stands for `rd` when that is `x0`, or when an instruction has no result.
pub(crate) const SINK: u8 = 32;

/// What an instruction does, by its name in the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Op {
    Lui, Auipc, Jal, Jalr,
    Beq, Bne, Blt, Bge, Bltu, Bgeu,
    Lb, Lh, Lw, Lbu, Lhu, Sb, Sh, Sw,
    Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli, Srai,
    Add, Sub, Sll, Slt, Sltu, Xor, Srl, Sra, Or, And,
    Mul, Mulh, Mulhsu, Mulhu, Div, Divu, Rem, Remu,
    Lr, Sc, Amoswap, Amoadd, Amoxor, Amoand, Amoor, Amomin, Amomax, Amominu, Amomaxu,
    Fence, Ecall, Ebreak, Mret, Wfi,
    /// Any of the six CSR instructions.
    Csr,
    Illegal,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    /// For [`Op::Csr`] and [`Op::Illegal`], the whole encoding.
    pub immediate: u32,
    pub bytes: u8,
}

impl Instruction {
    pub fn new(op: Op, [rd, rs1, rs2]: [u32; 3], immediate: u32) -> Self {
        use Op::*;
        let has_no_result =
            matches!(op, Beq | Bne | Blt | Bge | Bltu | Bgeu | Sb | Sh | Sw | Fence);
        let rd = if rd == 0 || has_no_result { SINK } else { rd as u8 };
        Self { op, rd, rs1: rs1 as u8, rs2: rs2 as u8, immediate, bytes: 4 }
    }
}

mod opcode {
    pub const LOAD: u32 = 0x03;
    pub const MISC_MEM: u32 = 0x0F;
    pub const OP_IMM: u32 = 0x13;
    pub const AUIPC: u32 = 0x17;
    pub const STORE: u32 = 0x23;
    pub const AMO: u32 = 0x2F;
    pub const OP: u32 = 0x33;
    pub const LUI: u32 = 0x37;
    pub const BRANCH: u32 = 0x63;
    pub const JALR: u32 = 0x67;
    pub const JAL: u32 = 0x6F;
    pub const SYSTEM: u32 = 0x73;
}

const ECALL: u32 = 0x0000_0073;
const EBREAK: u32 = 0x0010_0073;
const WFI: u32 = 0x1050_0073;
const MRET: u32 = 0x3020_0073;

/// The instruction at each halfword of `code`, but for a last one that is cut short.
pub(crate) fn program(code: &[u8]) -> Box<[Instruction]> {
    let at = |offset: usize| {
        let half = u32::from(u16::from_le_bytes(*code[offset..].first_chunk()?));
        let (decoded, encoding, bytes) = if half & 3 == 3 {
            let word = u32::from_le_bytes(*code[offset..].first_chunk()?);
            (decode(word), word, 4)
        } else {
            (compressed::decode(half), half, 2)
        };
        let illegal = Instruction::new(Op::Illegal, [0; 3], encoding);
        Some(Instruction { bytes, ..decoded.unwrap_or(illegal) })
    };
    (0..code.len()).step_by(2).map_while(at).collect()
}

/// Bits `high` to `low` of `word`.
pub(crate) fn bits(word: u32, high: u32, low: u32) -> u32 {
    word >> low & (u32::MAX >> (31 - (high - low)))
}

/// Joins the pieces of an immediate: each is bits `high` to `low` of `word`, which go to `place`.
pub(crate) fn gather(word: u32, pieces: &[(u32, u32, u32)]) -> u32 {
    pieces.iter().fold(0, |value, &(high, low, place)| value | bits(word, high, low) << place)
}

/// Extends the sign of a value that is `width` bits wide.
pub(crate) fn signed(value: u32, width: u32) -> u32 {
    ((value << (32 - width)) as i32 >> (32 - width)) as u32
}

fn decode(word: u32) -> Option<Instruction> {
    use Op::*;
    let registers = [bits(word, 11, 7), bits(word, 19, 15), bits(word, 24, 20)];
    let (funct3, funct7) = (bits(word, 14, 12) as usize, bits(word, 31, 25));
    let immediate = signed(bits(word, 31, 20), 12);
    let (op, immediate) = match bits(word, 6, 0) {
        opcode::LUI => (Lui, bits(word, 31, 12) << 12),
        opcode::AUIPC => (Auipc, bits(word, 31, 12) << 12),
        opcode::JAL => {
            let pieces = [(31, 31, 20), (30, 21, 1), (20, 20, 11), (19, 12, 12)];
            (Jal, signed(gather(word, &pieces), 21))
        }
        opcode::JALR if funct3 == 0 => (Jalr, immediate),
        opcode::BRANCH => {
            let pieces = [(31, 31, 12), (30, 25, 5), (11, 8, 1), (7, 7, 11)];
            let op = [Beq, Bne, Illegal, Illegal, Blt, Bge, Bltu, Bgeu][funct3];
            (op, signed(gather(word, &pieces), 13))
        }
        opcode::LOAD => (*[Lb, Lh, Lw, Illegal, Lbu, Lhu].get(funct3)?, immediate),
        opcode::STORE => {
            (*[Sb, Sh, Sw].get(funct3)?, signed(gather(word, &[(31, 25, 5), (11, 7, 0)]), 12))
        }
        opcode::OP_IMM => {
            match ([Addi, Slli, Slti, Sltiu, Xori, Srli, Ori, Andi][funct3], funct7) {
                (Srli, 0b010_0000) => (Srai, immediate),
                (Slli | Srli, 1..) => return None,
                (op, _) => (op, immediate),
            }
        }
        opcode::OP => match ([Add, Sll, Slt, Sltu, Xor, Srl, Or, And][funct3], funct7) {
            (op, 0) => (op, 0),
            (Add, 0b010_0000) => (Sub, 0),
            (Srl, 0b010_0000) => (Sra, 0),
            (_, 1) => ([Mul, Mulh, Mulhsu, Mulhu, Div, Divu, Rem, Remu][funct3], 0),
            _ => return None,
        },
        opcode::AMO if funct3 == 2 => (atomic(word)?, 0),
        opcode::MISC_MEM if funct3 == 0 => (Fence, 0),
        opcode::SYSTEM => match word {
            ECALL => (Ecall, 0),
            EBREAK => (Ebreak, 0),
            WFI => (Wfi, 0),
            MRET => (Mret, 0),
            _ if funct3 & 3 != 0 => (Csr, word),
            _ => return None,
        },
        _ => return None,
    };
    (op != Illegal).then(|| Instruction::new(op, registers, immediate))
}

fn atomic(word: u32) -> Option<Op> {
    use Op::*;
    match (bits(word, 31, 29), bits(word, 28, 27)) {
        (row, 0) => {
            Some([Amoadd, Amoxor, Amoor, Amoand, Amomin, Amomax, Amominu, Amomaxu][row as usize])
        }
        (0, 1) => Some(Amoswap),
        (0, 2) if bits(word, 24, 20) == 0 => Some(Lr),
        (0, 3) => Some(Sc),
        _ => None,
    }
}
