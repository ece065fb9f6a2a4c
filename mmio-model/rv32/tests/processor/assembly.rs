//! Just enough of an assembler to frame the instructions under test.

/// Where QEMU's `virt` machine starts.
pub const ROM: u32 = 0x8000_0000;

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

pub const ECALL: u32 = SYSTEM;
pub const EBREAK: u32 = 1 << 20 | SYSTEM;
pub const WFI: u32 = 0x105 << 20 | SYSTEM;
pub const MRET: u32 = 0x302 << 20 | SYSTEM;

pub const MSTATUS: u32 = 0x300;
pub const MTVEC: u32 = 0x305;
pub const MSCRATCH: u32 = 0x340;
pub const MEPC: u32 = 0x341;
pub const MCAUSE: u32 = 0x342;
pub const MTVAL: u32 = 0x343;

/// Where the bits of an offset go, as the manual draws them: from the encoding's highest bit down.
pub struct Offset {
    pub width: u32,
    runs: &'static [(u32, &'static [u32])],
}

pub const J_OFFSET: Offset = Offset {
    width: 21,
    runs: &[(31, &[20, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 11, 19, 18, 17, 16, 15, 14, 13, 12])],
};
pub const B_OFFSET: Offset =
    Offset { width: 13, runs: &[(31, &[12, 10, 9, 8, 7, 6, 5]), (11, &[4, 3, 2, 1, 11])] };
pub const CJ_OFFSET: Offset =
    Offset { width: 12, runs: &[(12, &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5])] };
pub const CB_OFFSET: Offset = Offset { width: 9, runs: &[(12, &[8, 4, 3]), (6, &[7, 6, 2, 1, 5])] };

impl Offset {
    pub fn encode(&self, offset: u32) -> u32 {
        let places = self.runs.iter().flat_map(|&(top, bits)| (0..=top).rev().zip(bits));
        places.map(|(place, bit)| (offset >> bit & 1) << place).sum()
    }
}

/// An instruction of type R; or of type I, whose immediate is `upper`.
pub fn encode(opcode: u32, funct3: u32, rd: u32, rs1: u32, upper: u32) -> u32 {
    upper << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode
}

pub fn addi(rd: u32, rs1: u32, immediate: u32) -> u32 {
    encode(OP_IMM, 0, rd, rs1, immediate)
}

pub fn lw(rd: u32, base: u32, offset: u32) -> u32 {
    encode(LOAD, 2, rd, base, offset)
}

pub fn sw(source: u32, base: u32, offset: u32) -> u32 {
    encode(STORE, 2, offset & 0x1F, base, offset & !0x1F | source)
}

pub fn jal(rd: u32, offset: u32) -> u32 {
    J_OFFSET.encode(offset) | rd << 7 | JAL
}

pub fn jalr(rd: u32, base: u32, offset: u32) -> u32 {
    encode(JALR, 0, rd, base, offset)
}

pub fn csrrw(rd: u32, csr: u32, rs1: u32) -> u32 {
    encode(SYSTEM, 1, rd, rs1, csr)
}

pub fn csrr(rd: u32, csr: u32) -> u32 {
    encode(SYSTEM, 2, rd, 0, csr)
}

#[derive(Default)]
pub struct Assembly {
    pub bytes: Vec<u8>,
}

impl Assembly {
    pub fn here(&self) -> u32 {
        ROM + self.bytes.len() as u32
    }

    /// Appends an instruction of either length.
    pub fn word(&mut self, encoding: u32) {
        self.bytes.extend(&encoding.to_le_bytes()[..length(encoding) as usize]);
    }

    pub fn words(&mut self, encodings: impl IntoIterator<Item = u32>) {
        encodings.into_iter().for_each(|encoding| self.word(encoding));
    }

    pub fn pad_to(&mut self, address: u32) {
        assert!(address >= self.here());
        self.bytes.resize((address - ROM) as usize, 0);
    }

    /// Takes eight bytes.
    pub fn load_immediate(&mut self, rd: u32, value: u32) {
        self.words([value.wrapping_add(0x800) & !0xFFF | rd << 7 | LUI, addi(rd, rd, value)]);
    }

    /// Jumps back to `target` if two registers differ.
    pub fn loop_while_unequal(&mut self, rs1: u32, rs2: u32, target: u32) {
        let offset = B_OFFSET.encode(target.wrapping_sub(self.here()));
        self.word(offset | encode(BRANCH, 1, 0, rs1, rs2));
    }
}

pub fn length(encoding: u32) -> u32 {
    if encoding & 3 == 3 { 4 } else { 2 }
}
