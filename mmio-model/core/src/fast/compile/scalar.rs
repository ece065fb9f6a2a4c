//! Templates for the scalar unit and the address generators.

use bennu_native::{Address, Arg, Base, Class, Code, Value};

use super::Compiler;
use super::state::Sum;
use crate::operation::{Arithmetic, Condition, Logic, Scalar};
use crate::registers::Width;
use crate::sequencer::NOT_TAKEN;

const IF_EQUAL: Code = Code::Cmove_r32_rm32;
const IF_NOT_EQUAL: Code = Code::Cmovne_r32_rm32;
const IF_BELOW: Code = Code::Cmovb_r32_rm32;
const IF_LESS: Code = Code::Cmovl_r32_rm32;

impl Compiler<'_> {
    pub(super) fn scalar_step(&mut self, operation: Scalar) -> Option<()> {
        let result = match operation {
            Scalar::Move(width) => self.offset_input(width),
            Scalar::Logic(op) => self.logic(op)?.into(),
            Scalar::Arithmetic(op) => self.arithmetic(op)?,
            Scalar::Select(condition) => {
                let [a, b, tested] = [0, 1, 2].map(|input| self.word(input));
                self.select(condition, tested, a, b).into()
            }
            Scalar::Branch(condition) => {
                let (tested, target) = (self.word(0), self.second());
                let (target, not_taken) = (self.evaluate(target), self.number(NOT_TAKEN));
                self.select(condition, tested, target, not_taken).into()
            }
            Scalar::LoopBack => {
                let [count, start] = [0, 1].map(|input| self.word(input));
                let (fewer, over) = (self.plus(count, u32::MAX), self.number(NOT_TAKEN));
                let answer = self.select(Condition::Zero, fewer, over, start);
                let count = self.select(Condition::Zero, fewer, count, fewer);
                self.set_scalar(self.output(1), count.into());
                answer.into()
            }
            Scalar::DivideStep => {
                self.divide_step();
                return Some(());
            }
            Scalar::Walk2 => self.walk(1),
            Scalar::Walk3 => self.walk(2),
            Scalar::Raise | Scalar::PacketHeader | Scalar::ControlHeader { .. } => return None,
        };
        self.set_scalar(self.output(0), result);
        Some(())
    }

    /// The first two inputs plus the immediate, cut to `width`: a move, or an address.
    pub(super) fn offset_input(&mut self, width: Width) -> Sum {
        let (a, b) = (self.sum_at(self.input(0)), self.stride(1));
        let b = self.add(b, Sum::constant(self.step().immediate), width);
        self.add(a, b, width)
    }

    /// The second input, which may be an immediate.
    fn second(&mut self) -> Sum {
        let register = self.sum_at(self.input(1));
        self.add(register, Sum::constant(self.step().immediate), Width::WORD)
    }

    fn add(&mut self, a: Sum, b: Sum, width: Width) -> Sum {
        // Bits above `width` are lost anyway, so only a narrower term has to be worked out.
        let [a, b] = [a, b].map(|term| match term.as_constant() {
            Some(constant) => Sum::constant(constant),
            None if term.width.bits < width.bits => self.evaluate(term).into(),
            None => term,
        });
        let base = match (a.base, b.base) {
            (Some(a), Some(b)) => {
                let address =
                    Address { base: Base::Value(a), index: Some((b, 1)), displacement: 0 };
                Some(self.program.compute(Class::Word, Code::Lea_r32_m, &[Arg::Memory(address)]))
            }
            (a, b) => a.or(b),
        };
        Sum { base, offset: a.offset.wrapping_add(b.offset), width }
    }

    pub(super) fn plus(&mut self, value: Value, offset: u32) -> Value {
        self.evaluate(Sum { offset, ..value.into() })
    }

    pub(super) fn binary(&mut self, code: Code, a: Value, b: Value) -> Value {
        self.program.update(Class::Word, code, &[a.into(), b.into()])
    }

    /// `then` if `cmov` holds of `a` compared with `b`, else `otherwise`.
    fn choose(&mut self, cmov: Code, [a, b]: [Value; 2], then: Value, otherwise: Value) -> Value {
        let flags = self.program.compare(Code::Cmp_r32_rm32, a.into(), b.into());
        self.program.choose(cmov, flags, then, otherwise)
    }

    fn select(
        &mut self,
        condition: Condition,
        tested: Value,
        then: Value,
        otherwise: Value,
    ) -> Value {
        let cmov = if condition == Condition::Zero { IF_EQUAL } else { IF_NOT_EQUAL };
        let flags = self.compare_with(tested, 0);
        self.program.choose(cmov, flags, then, otherwise)
    }

    /// 1 if `cmov` holds of `a` compared with `b`, else 0.
    fn truth(&mut self, cmov: Code, a: Value, b: Value) -> Value {
        let (one, zero) = (self.number(1), self.number(0));
        self.choose(cmov, [a, b], one, zero)
    }

    fn logic(&mut self, op: Logic) -> Option<Value> {
        let (a, second) = (self.word(0), self.second());
        let b = self.evaluate(second);
        Some(match op {
            Logic::And => self.binary(Code::And_r32_rm32, a, b),
            Logic::Or => self.binary(Code::Or_r32_rm32, a, b),
            Logic::Xor => self.binary(Code::Xor_r32_rm32, a, b),
            Logic::Multiply => self.binary(Code::Imul_r32_rm32, a, b),
            Logic::ShiftArithmetic => self.shift(Code::VEX_Sarx_r32_rm32_r32, a, b),
            Logic::ShiftLogical => self.shift(Code::VEX_Shrx_r32_rm32_r32, a, b),
            Logic::Equal => self.truth(IF_EQUAL, a, b),
            Logic::NotEqual => self.truth(IF_NOT_EQUAL, a, b),
            Logic::Less => self.truth(IF_LESS, a, b),
            Logic::LessUnsigned => self.truth(IF_BELOW, a, b),
            Logic::AtLeast => self.truth(Code::Cmovge_r32_rm32, a, b),
            Logic::AtLeastUnsigned => self.truth(Code::Cmovae_r32_rm32, a, b),
            Logic::LeadingZeros | Logic::LeadingSigns => return None,
        })
    }

    fn shift(&mut self, rightwards: Code, a: Value, amount: Value) -> Value {
        let back = self.program.update(Class::Word, Code::Neg_rm32, &[amount.into()]);
        let left = self.program.compute(
            Class::Word,
            Code::VEX_Shlx_r32_rm32_r32,
            &[a.into(), amount.into()],
        );
        let right = self.program.compute(Class::Word, rightwards, &[a.into(), back.into()]);
        let flags = self.compare_with(amount, 0);
        self.program.choose(IF_LESS, flags, right, left)
    }

    /// Sets the carry, and returns the result.
    fn arithmetic(&mut self, op: Arithmetic) -> Option<Sum> {
        let (first, second) = (self.sum_at(self.input(0)), self.second());
        let (a, b) = (self.evaluate(first), self.evaluate(second));
        let (result, carry) = match op {
            Arithmetic::Add => {
                let sum = self.add(first, second, Width::WORD);
                let value = self.evaluate(sum);
                (sum, self.truth(IF_BELOW, value, a))
            }
            Arithmetic::Subtract => {
                (self.binary(Code::Sub_r32_rm32, a, b).into(), self.truth(IF_BELOW, a, b))
            }
            Arithmetic::AddWithCarry | Arithmetic::SubtractWithBorrow => {
                let code = if op == Arithmetic::AddWithCarry {
                    Code::Add_r64_rm64
                } else {
                    Code::Sub_r64_rm64
                };
                let carry = self.word(2);
                let wide = [b, carry].into_iter().fold(a, |sum, term| {
                    self.program.update(Class::Quad, code, &[sum.into(), term.into()])
                });
                let above = self.program.update(
                    Class::Quad,
                    Code::Shr_rm64_imm8,
                    &[wide.into(), Arg::Immediate(32)],
                );
                let low = self.program.compute(Class::Word, Code::Mov_r32_rm32, &[wide.into()]);
                (low.into(), self.with_immediate(Code::And_rm32_imm32, above, 1))
            }
            Arithmetic::Absolute => return None,
        };
        self.set_scalar(self.output(1), carry.into());
        Some(result)
    }

    fn divide_step(&mut self) {
        let [quotient, remainder, divisor] = [0, 1, 2].map(|input| self.word(input));
        let args = [remainder.into(), quotient.into(), Arg::Immediate(1)];
        let remainder = self.program.update(Class::Word, Code::Shld_rm32_r32_imm8, &args);
        let rest = self.binary(Code::Sub_r32_rm32, remainder, divisor);
        let doubled = self.with_immediate(Code::Shl_rm32_imm8, quotient, 1);
        let counted = self.plus(doubled, 1);
        for (output, [short, enough]) in
            [[remainder, rest], [doubled, counted]].into_iter().enumerate()
        {
            let result = self.choose(IF_BELOW, [remainder, divisor], short, enough);
            self.set_scalar(self.output(output), result.into());
        }
    }

    /// Sets the counts, and returns the pointer.
    fn walk(&mut self, dimensions: usize) -> Sum {
        let (pointer, mut stride, zero) =
            (self.sum_at(self.input(0)), self.word(1), self.number(0));
        let mut counts = [zero; 2];
        // From the outside in: a dimension that is open overrides the choices of those around it.
        for level in (0..dimensions).rev() {
            let [size, step, count] = [2, 3, 4].map(|input| self.word(input + 3 * level));
            let next = self.plus(count, 1);
            stride = self.choose(IF_BELOW, [count, size], step, stride);
            counts[level] = self.choose(IF_BELOW, [count, size], next, zero);
            if level + 1 < dimensions {
                let unchanged = self.word(4 + 3 * (level + 1));
                counts[level + 1] =
                    self.choose(IF_BELOW, [count, size], unchanged, counts[level + 1]);
            }
        }
        for (level, count) in counts.into_iter().enumerate().take(dimensions) {
            self.set_scalar(self.output(1 + level), count.into());
        }
        self.add(pointer, stride.into(), Width::POINTER)
    }
}
