//! The scalar unit and the address generators.

use bennu_regs::{ControlHeader, ControlOperation, PacketHeader, PacketTag, TileCoord};

use super::Operands;
use crate::operation::{Arithmetic, Condition, Logic, Scalar};
use crate::registers::Width;
use crate::sequencer::NOT_TAKEN;

#[inline(always)]
pub(crate) fn execute(operation: Scalar, operands: &mut Operands) {
    let a = operands.scalar(0);
    let result = match operation {
        Scalar::Move(width) => width.fit(a.wrapping_add(operands.scalar_or_immediate(1))),
        Scalar::Logic(op) => logic(op, a, operands.scalar_or_immediate(1)),
        Scalar::Arithmetic(op) => {
            let b = operands.scalar_or_immediate(1);
            let (result, carry) = arithmetic(op, a, b, operands.flag(2));
            operands.set_scalar(1, carry.into());
            result
        }
        Scalar::Select(condition) => {
            if condition.holds(operands.scalar(2)) {
                a
            } else {
                operands.scalar(1)
            }
        }
        Scalar::DivideStep => {
            let (quotient, remainder) = divide_step(a, operands.scalar(1), operands.scalar(2));
            operands.set_scalar(0, remainder);
            return operands.set_scalar(1, quotient);
        }
        Scalar::Branch(condition) => {
            if condition.holds(a) {
                operands.scalar_or_immediate(1)
            } else {
                NOT_TAKEN
            }
        }
        Scalar::LoopBack => {
            let (answer, count) =
                if a == 1 { (NOT_TAKEN, a) } else { (operands.scalar(1), a.wrapping_sub(1)) };
            operands.set_scalar(1, count);
            answer
        }
        Scalar::Walk2 => walk::<1>(operands),
        Scalar::Walk3 => walk::<2>(operands),
        Scalar::Raise => return operands.raise(0, a),
        Scalar::PacketHeader => {
            let core = operands.scalar(1);
            let packet_type = operands.slots.immediate as u8;
            let tag = PacketTag { id: a as u8, packet_type, ..PacketTag::default() };
            PacketHeader { tag, source: TileCoord::new((core >> 16) as u8, core as u8) }.encode()
        }
        Scalar::ControlHeader { extra_words, operation } => ControlHeader {
            offset: a,
            words: extra_words + 1,
            operation: ControlOperation::from_bits(operation.into()),
            response_id: operands.scalar(1) as u8,
        }
        .encode(),
    };
    operands.set_scalar(0, result);
}

impl Condition {
    #[inline(always)]
    fn holds(self, value: u32) -> bool {
        (value == 0) == (self == Self::Zero)
    }
}

#[inline(always)]
fn logic(op: Logic, a: u32, b: u32) -> u32 {
    let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
    match op {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
        Logic::Multiply => a.wrapping_mul(b),
        // A negative amount shifts right. Either way only five bits of it count.
        Logic::ShiftArithmetic | Logic::ShiftLogical if signed_b >= 0 => a.wrapping_shl(b),
        Logic::ShiftArithmetic => signed_a.wrapping_shr(b.wrapping_neg()).cast_unsigned(),
        Logic::ShiftLogical => a.wrapping_shr(b.wrapping_neg()),
        Logic::Equal => (a == b).into(),
        Logic::NotEqual => (a != b).into(),
        Logic::Less => (signed_a < signed_b).into(),
        Logic::LessUnsigned => (a < b).into(),
        Logic::AtLeast => (signed_a >= signed_b).into(),
        Logic::AtLeastUnsigned => (a >= b).into(),
        Logic::LeadingZeros => a.leading_zeros(),
        Logic::LeadingSigns => a.leading_zeros().max(a.leading_ones()),
    }
}

/// The result and the new `srCarry`, which after a subtraction is the borrow.
#[inline(always)]
fn arithmetic(op: Arithmetic, a: u32, b: u32, carry: bool) -> (u32, bool) {
    match op {
        Arithmetic::Add => a.overflowing_add(b),
        Arithmetic::AddWithCarry => a.carrying_add(b, carry),
        Arithmetic::Subtract => a.overflowing_sub(b),
        Arithmetic::SubtractWithBorrow => a.borrowing_sub(b, carry),
        Arithmetic::Absolute => (a.cast_signed().unsigned_abs(), a.cast_signed() < 0),
    }
}

/// One step of a restoring division. The dividend leaves `quotient` at the top as quotient bits
/// enter at the bottom.
#[inline(always)]
fn divide_step(quotient: u32, remainder: u32, divisor: u32) -> (u32, u32) {
    let remainder = remainder << 1 | quotient >> 31;
    match remainder.checked_sub(divisor) {
        Some(rest) => (quotient << 1 | 1, rest),
        None => (quotient << 1, remainder),
    }
}

/// Steps the innermost dimension that has not reached its size, and restarts those inside it. When
/// all have, the modifier moves the pointer. Returns the pointer.
#[inline(always)]
fn walk<const DIMENSIONS: usize>(operands: &mut Operands) -> u32 {
    let (pointer, mut stride) = (operands.scalar(0), operands.scalar(1));
    let mut counts: [u32; DIMENSIONS] = std::array::from_fn(|level| operands.scalar(4 + 3 * level));
    for (level, count) in counts.iter_mut().enumerate() {
        if *count < operands.scalar(2 + 3 * level) {
            (stride, *count) = (operands.scalar(3 + 3 * level), *count + 1);
            break;
        }
        *count = 0;
    }
    for (level, count) in counts.into_iter().enumerate() {
        operands.set_scalar(1 + level, count);
    }
    Width::POINTER.fit(pointer.wrapping_add(stride))
}
