//! Scalar arithmetic, moves and jumps.

use bennu_isa::Register;

use super::operands::ZERO;
use super::{Flow, Lowering};
use crate::operation::{Arithmetic, Condition, Exchange, Logic, Scalar};
use crate::place::Place;
use crate::registers::Width;
use crate::step::{Output, Phase, Time};

impl Lowering<'_> {
    pub(super) fn scalar(&mut self, words: &[&str]) {
        let (a, b, result) = (self.read("a"), self.read("b"), self.write("dst"));
        let immediate = self.immediate("imm");
        let step = match *words {
            ["mov"] if self.register("dst").bits() > 32 => {
                let step = self.step(Exchange::ReadTimer, &[], &[result]);
                step.outside = Some(Time::new(1, Phase::Read));
                step
            }
            ["mov" | "mova" | "movx" | "movxm", ..] | ["add", "nc"] => {
                let source = if self.has("src") { self.read("src") } else { a };
                self.step(Scalar::Move(Width::of(self.register("dst"))), &[source, ZERO], &[result])
            }
            ["extend", kind] => self.step(Scalar::Move(width_named(kind)), &[a, ZERO], &[result]),
            ["sel", test] => {
                let condition = if test == "eqz" { Condition::Zero } else { Condition::NotZero };
                self.step(Scalar::Select(condition), &[a, b, self.read("cond")], &[result])
            }
            ["divs"] => {
                let outputs = [result, self.write("state")];
                self.step(Scalar::DivideStep, &[self.read("state"), a, b], &outputs)
            }
            [word] if let Some(op) = arithmetic(word) => {
                let carry = self.implicit(Register::SR_CARRY).unwrap_or(ZERO);
                let outputs = [result, self.write_implicit(Register::SR_CARRY)];
                self.step(Scalar::Arithmetic(op), &[a, b, carry], &outputs)
            }
            [word] if let Some(op) = logic(word) => {
                self.step(Scalar::Logic(op), &[a, b], &[result])
            }
            _ => self.unknown(),
        };
        step.immediate = immediate;
    }

    /// A jump, call or return. A call links to `return_address`.
    pub(super) fn jump(&mut self, word: &str, outcome: Place, return_address: u32) {
        let address = self.immediate("target");
        let target = self.implicit(Register::LR).unwrap_or(self.read("target"));
        if target == ZERO && !self.has("a") {
            self.bundle.flow = Flow::Jump(address);
        } else {
            // A jump with no condition tests the constant zero.
            let condition =
                if word.starts_with("jnz") { Condition::NotZero } else { Condition::Zero };
            let outcome = Output::new(outcome, Time::new(1, Phase::Write));
            self.step(Scalar::Branch(condition), &[self.read("a"), target], &[outcome]).immediate =
                address;
            self.bundle.flow = Flow::Branch;
        }
        if word == "jl" {
            let link = self.write_implicit(Register::LR);
            self.step(Scalar::Move(Width::POINTER), &[ZERO; 2], &[link]).immediate = return_address;
        } else if word == "jnzd" {
            let outputs = [self.write("dst"), self.write_implicit(Register::SR_CARRY)];
            let decrement = Scalar::Arithmetic(Arithmetic::Add);
            self.step(decrement, &[self.read("a"), ZERO, ZERO], &outputs).immediate = u32::MAX;
        }
    }
}

/// The width that `s8`, `u8`, `s16` or `u16` stands for.
pub(super) fn width_named(name: &str) -> Width {
    Width { bits: if name.ends_with('8') { 8 } else { 16 }, signed: name.starts_with('s') }
}

fn arithmetic(word: &str) -> Option<Arithmetic> {
    Some(match word {
        "add" => Arithmetic::Add,
        "adc" => Arithmetic::AddWithCarry,
        "sub" => Arithmetic::Subtract,
        "sbc" => Arithmetic::SubtractWithBorrow,
        "abs" => Arithmetic::Absolute,
        _ => return None,
    })
}

fn logic(word: &str) -> Option<Logic> {
    Some(match word {
        "and" => Logic::And,
        "or" => Logic::Or,
        "xor" => Logic::Xor,
        "mul" => Logic::Multiply,
        "ashl" => Logic::ShiftArithmetic,
        "lshl" => Logic::ShiftLogical,
        "eq" | "eqz" => Logic::Equal,
        "ne" | "nez" => Logic::NotEqual,
        "lt" => Logic::Less,
        "ltu" => Logic::LessUnsigned,
        "ge" => Logic::AtLeast,
        "geu" => Logic::AtLeastUnsigned,
        "clz" => Logic::LeadingZeros,
        "clb" => Logic::LeadingSigns,
        _ => return None,
    })
}
