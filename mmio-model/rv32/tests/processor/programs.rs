//! Seeded programs that print the processor's state after each of many random instructions.
//!
//! An instruction is mostly random bits, so reserved encodings are tried too. It is followed by
//! `ecall`, and the trap handler prints a [`State`] and steps over whatever has trapped.

use fastrand::Rng;

use crate::assembly::*;

pub const SEEDS: u64 = 4;
pub const CASES: usize = 6000;

pub const UART: u32 = 0x1000_0000;
pub const FINISHER: u32 = 0x10_0000;
const FINISHER_PASS: u32 = 0x5555;
pub const RAM: u32 = ROM + (16 << 20);
pub const RAM_BYTES: u32 = 8 << 10;
/// Loads and stores stay in the first part of the memory, and the handler has the rest.
const DATA_BYTES: u32 = 5 << 10;
const SAVED: u32 = RAM + DATA_BYTES;
/// Nothing is here in either machine.
const NOWHERE: u32 = 0xF000_0000;

#[derive(Debug, PartialEq, Eq)]
pub struct State {
    /// A hash of all 31 registers.
    registers: u32,
    mcause: u32,
    pub mepc: u32,
    mtval: u32,
    mstatus: u32,
}

pub fn states(output: &[u8]) -> impl Iterator<Item = State> {
    let (states, _) = output.as_chunks().0.as_chunks();
    states.iter().map(|words| {
        let [registers, mcause, mepc, mtval, mstatus] = words.map(u32::from_le_bytes);
        State { registers, mcause, mepc, mtval, mstatus }
    })
}

pub fn random(seed: u64) -> Vec<u8> {
    let mut program = Program { code: Assembly::default(), random: Rng::with_seed(seed) };
    program.start();
    (0..CASES).for_each(|_| program.case());
    program.finish();
    program.code.bytes
}

struct Program {
    code: Assembly,
    random: Rng,
}

impl Program {
    fn start(&mut self) {
        let (handler, main) = (ROM + 4, ROM + 0x800);
        self.code.word(jal(0, main - ROM));
        self.handler();
        self.code.pad_to(main);
        for (csr, value) in [(MTVEC, handler), (MSCRATCH, SAVED)] {
            self.code.load_immediate(1, value);
            self.code.word(csrrw(0, csr, 1));
        }
        self.each_word(RAM, DATA_BYTES, &[mix(), vec![sw(1, 2, 0)]].concat());
        (1..32).for_each(|register| self.randomise(register));
    }

    /// Hashes the data into a register, which one more trap shows.
    fn finish(&mut self) {
        self.each_word(RAM, DATA_BYTES, &mix());
        self.code.word(ECALL);
        self.code.load_immediate(1, FINISHER);
        self.code.load_immediate(2, FINISHER_PASS);
        self.code.words([sw(2, 1, 0), jal(0, 0)]);
    }

    fn handler(&mut self) {
        self.code.word(csrrw(31, MSCRATCH, 31));
        self.code.words((1..31).map(|register| sw(register, 31, 4 * register)));
        self.code.words([csrr(1, MSCRATCH), sw(1, 31, 0)]);
        self.each_word(SAVED, 4 * 31, &mix());

        self.code.load_immediate(2, UART);
        let print = [[sw(1, 2, 0), encode(OP_IMM, 5, 1, 1, 8)]; 4].concat();
        self.code.words(print.clone());
        for csr in [MCAUSE, MEPC, MTVAL, MSTATUS] {
            self.code.word(csrr(1, csr));
            self.code.words(print.clone());
        }

        // The length is 4 if the low two bits are set, and otherwise 2.
        let (lhu, andi, sltiu) = (encode(LOAD, 5, 2, 1, 0), encode(OP_IMM, 7, 2, 2, 3), 3);
        let (is_short, subtract) = (encode(OP_IMM, sltiu, 2, 2, 3), encode(OP, 0, 1, 1, 0x402));
        self.code.words([csrr(1, MEPC), lhu, andi, is_short, addi(1, 1, 4), subtract, subtract]);
        self.code.word(csrrw(0, MEPC, 1));
        self.code.words((1..31).map(|register| lw(register, 31, 4 * register)));
        self.code.words([csrrw(31, MSCRATCH, 31), MRET]);
    }

    /// Runs `body` with x2 at each word of a range.
    fn each_word(&mut self, start: u32, bytes: u32, body: &[u32]) {
        for (register, value) in [(1, 1), (2, start), (3, start + bytes), (4, 0x9E37_79B1)] {
            self.code.load_immediate(register, value);
        }
        let top = self.code.here();
        self.code.words(body.iter().copied().chain([addi(2, 2, 4)]));
        self.code.loop_while_unequal(2, 3, top);
    }

    fn case(&mut self) {
        let bits = self.random.u32(..);
        // The fields of three registers, of which the first source is not x0.
        let fields = bits & 0x01F0_7F80 | self.random.u32(1..32) << 15;
        let rs1 = fields >> 15 & 0x1F;
        self.randomise(rs1);
        self.randomise(fields >> 20 & 0x1F);
        let funct7 = self.pick([0, 0, 1, 0x20, bits >> 25]) << 25;
        match self.random.u32(..20) {
            0..=3 => self.code.word(funct7 | fields | OP),
            4 | 5 => self.code.word(funct7 | fields | OP_IMM),
            6 => {
                // Any opcode that computes, or that the hart lacks: floats, words and custom ones.
                let opcode = self.pick([OP_IMM, LUI, AUIPC, 0x07, 0x0B, 0x1B, 0x3B, 0x53, 0x7B]);
                self.code.word(bits & !0x7F | opcode);
            }
            7..=9 => {
                let wild = self.random.u32(..16) == 0;
                let middle = if wild { NOWHERE } else { RAM + DATA_BYTES / 2 };
                self.code.load_immediate(rs1, middle + self.random.u32(..256));
                let opcode = self.pick([LOAD, STORE]);
                self.code.word(bits & 0xFE00_0000 | fields | opcode);
            }
            10 | 11 => self.atomic(fields, rs1),
            12 => self.system(fields),
            13 | 14 => self.jump(fields, rs1),
            _ => self.compressed(),
        }
        self.code.word(ECALL);
    }

    fn atomic(&mut self, fields: u32, rs1: u32) {
        const LR: u32 = 2;
        const SC: u32 = 3;
        let skew = self.pick([0, 0, 0, 0, 0, 0, 1, 2]);
        let address = RAM + 4 * self.random.u32(..64);
        let word = fields & !(7 << 12) | 2 << 12 | self.random.u32(..4) << 25 | AMO;
        let any = self.random.u32(..32);
        let funct5 = self.pick([LR, SC, SC, 1, any, any & !3, any & !3, any & !3]);
        if funct5 == SC {
            // Whether a misaligned one that would fail anyway traps is left to the implementation.
            let reserved = self.pick([address, address, address + 4]);
            self.code.load_immediate(rs1, reserved);
            self.code.word(encode(AMO, 2, 0, rs1, LR << 7));
        }
        self.code.load_immediate(rs1, address + if funct5 == SC { 0 } else { skew });
        let clear = if funct5 == LR && self.random.u32(..8) > 0 { 0x1F << 20 } else { 0 };
        self.code.word(funct5 << 27 | word & !clear);
    }

    fn system(&mut self, fields: u32) {
        const MHARTID: u32 = 0xF14;
        const NO_CSR: u32 = 0x7C0;
        let (rd, rs1) = (fields >> 7 & 0x1F, self.pick([fields >> 15 & 0x1F, 0]));
        let funct3 = self.pick([1, 2, 3, 5, 6, 7]);
        let csr = self.pick([MCAUSE, MTVAL, MHARTID, NO_CSR]);
        let interrupt_enable = encode(SYSTEM, self.pick([6, 7]), rd, 8, MSTATUS);
        let fence = fields & !(7 << 12) | MISC_MEM;
        let access = encode(SYSTEM, funct3, rd, rs1, csr);
        let chosen = self.pick([access, access, access, interrupt_enable, fence, EBREAK]);
        self.code.words([chosen, csrr(self.random.u32(..32), MTVAL), csrr(1, MCAUSE)]);
    }

    fn jump(&mut self, fields: u32, rs1: u32) {
        let short = 8 + self.random.u32(..8);
        self.randomise(short);
        match self.random.u32(..6) {
            0 => self.leap(fields & 0xF80 | JAL, &J_OFFSET),
            1 | 2 => self.leap(fields & !0xF80 | BRANCH, &B_OFFSET),
            3 => {
                let funct3 = self.pick([1, 5]);
                self.leap(funct3 << 13 | 1, &CJ_OFFSET);
            }
            4 => self.leap((6 + (fields >> 7 & 1)) << 13 | (short - 8) << 7 | 1, &CB_OFFSET),
            _ => {
                let offset = self.random.i32(-2048..2048) as u32;
                let long = (jalr(fields >> 7 & 0x1F, rs1, offset), offset);
                let (jump, offset) =
                    self.pick([long, long, (0x8002 | rs1 << 7, 0), (0x9002 | rs1 << 7, 0)]);
                let target = self.code.here() + 16;
                let low_bit = self.random.u32(..2);
                self.code.load_immediate(rs1, (target + low_bit).wrapping_sub(offset));
                self.code.word(jump);
                self.code.pad_to(target);
            }
        }
    }

    /// A jump or branch over a gap, forwards or backwards. Its two ways end with different x1.
    fn leap(&mut self, instruction: u32, format: &Offset) {
        let reach = 1 << self.random.u32(5..format.width.min(18));
        let (distance, start) = (self.random.u32(12..reach) & !1, self.code.here());
        let mark = addi(1, 1, 1);
        if self.random.bool() {
            self.code.words([instruction | format.encode(distance), mark]);
            self.code.word(jal(0, start + distance - self.code.here()));
            self.code.pad_to(start + distance);
        } else {
            let (target, branch) = (start + 4, start + 4 + distance);
            self.code.words([jal(0, branch - start), mark]);
            self.code.word(jal(0, branch + length(instruction) - self.code.here()));
            self.code.pad_to(branch);
            self.code.word(instruction | format.encode(target.wrapping_sub(branch)));
        }
    }

    /// Any 16 bits but a jump or a branch.
    fn compressed(&mut self) {
        let half = self.random.u32(..1 << 16) & !3 | self.random.u32(..3);
        let (rd, upper, lower) = (half >> 7 & 0x1F, 8 + (half >> 7 & 7), half >> 2 & 0x1F);
        [rd, upper, lower, 8 + lower % 8].into_iter().for_each(|it| self.randomise(it));
        let address = RAM + self.random.u32(..512);
        match (half & 3, half >> 13) {
            (1, 1 | 5..) => return self.compressed(),
            (2, 4) if lower == 0 && rd != 0 => return self.compressed(),
            (0, 2 | 6) => self.code.load_immediate(upper, address),
            (2, 2 | 6) => self.code.load_immediate(2, address),
            _ => {}
        }
        self.code.word(half);
    }

    /// Sets a register, often to a value at the edge of some range.
    fn randomise(&mut self, register: u32) {
        let any = self.random.u32(..);
        let value = self.pick([any, any, any, any % 40, 0, 1, !0, 1 << 31, !0 >> 1, any | !0xFF]);
        self.code.load_immediate(register, value);
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).unwrap()
    }
}

/// Folds the word at x2 into x1, with the odd multiplier in x4.
fn mix() -> Vec<u32> {
    let (xor, multiply) = (encode(OP, 4, 1, 1, 5), encode(OP, 0, 1, 1, 1 << 5 | 4));
    vec![lw(5, 2, 0), xor, multiply, encode(OP_IMM, 5, 5, 1, 15), xor]
}
