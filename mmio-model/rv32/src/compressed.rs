//! From 16-bit encodings to the [`Instruction`]s that they stand for.

use crate::decode::{Instruction, Op, bits, gather, signed};

const RETURN_ADDRESS: u32 = 1;
const STACK_POINTER: u32 = 2;

/// `None` if the encoding is reserved, or belongs to an extension that the hart lacks.
pub(crate) fn decode(half: u32) -> Option<Instruction> {
    use Op::*;
    let field = |pieces: &[_]| gather(half, pieces);
    let (rd, rs2) = (bits(half, 11, 7), bits(half, 6, 2));
    // Three bits name one of x8 to x15.
    let (upper, lower) = (8 + bits(half, 9, 7), 8 + bits(half, 4, 2));
    let small = signed(field(&[(12, 12, 5), (6, 2, 0)]), 6);
    let word_offset = field(&[(12, 10, 3), (6, 6, 2), (5, 5, 6)]);
    let branch = signed(field(&[(12, 12, 8), (11, 10, 3), (6, 5, 6), (4, 3, 1), (2, 2, 5)]), 9);
    let jump = field(&[(12, 12, 11), (11, 11, 4), (10, 9, 8), (8, 8, 10), (7, 7, 6), (6, 6, 7)]);
    let jump = signed(jump | field(&[(5, 3, 1), (2, 2, 5)]), 12);
    let nonzero = |value: u32| (value != 0).then_some(value);
    let bit_12 = bits(half, 12, 12) != 0;

    let (op, registers, immediate) = match (bits(half, 1, 0), bits(half, 15, 13)) {
        (0, 0) => {
            let offset = field(&[(12, 11, 4), (10, 7, 6), (6, 6, 2), (5, 5, 3)]);
            (Addi, [lower, STACK_POINTER, 0], nonzero(offset)?)
        }
        (0, 2) => (Lw, [lower, upper, 0], word_offset),
        (0, 6) => (Sw, [0, upper, lower], word_offset),

        (1, 0) => (Addi, [rd, rd, 0], small),
        (1, 1) => (Jal, [RETURN_ADDRESS, 0, 0], jump),
        (1, 2) => (Addi, [rd, 0, 0], small),
        (1, 3) if rd == STACK_POINTER => {
            let offset = field(&[(12, 12, 9), (6, 6, 4), (5, 5, 6), (4, 3, 7), (2, 2, 5)]);
            (Addi, [rd, rd, 0], nonzero(signed(offset, 10))?)
        }
        (1, 3) => (Lui, [rd, 0, 0], nonzero(small)? << 12),
        (1, 4) => {
            let op = match bits(half, 11, 10) {
                2 => Andi,
                _ if bit_12 => return None,
                0 => Srli,
                1 => Srai,
                _ => [Sub, Xor, Or, And][bits(half, 6, 5) as usize],
            };
            (op, [upper, upper, lower], small)
        }
        (1, 5) => (Jal, [0; 3], jump),
        (1, 6) => (Beq, [0, upper, 0], branch),
        (1, 7) => (Bne, [0, upper, 0], branch),

        (2, 0) if !bit_12 => (Slli, [rd, rd, 0], small),
        (2, 2) => {
            (Lw, [nonzero(rd)?, STACK_POINTER, 0], field(&[(12, 12, 5), (6, 4, 2), (3, 2, 6)]))
        }
        (2, 4) => match (bit_12, rd, rs2) {
            (false, _, 0) => (Jalr, [0, nonzero(rd)?, 0], 0),
            (false, _, _) => (Add, [rd, 0, rs2], 0),
            (true, 0, 0) => (Ebreak, [0; 3], 0),
            (true, _, 0) => (Jalr, [RETURN_ADDRESS, rd, 0], 0),
            (true, _, _) => (Add, [rd, rd, rs2], 0),
        },
        (2, 6) => (Sw, [0, STACK_POINTER, rs2], field(&[(12, 9, 2), (8, 7, 6)])),
        _ => return None,
    };
    Some(Instruction::new(op, registers, immediate))
}
