//! Operands, and the fields that encode them.

use std::fmt;
use std::ops::RangeInclusive;

use crate::{BitRange, Register};

/// The value of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register.
    Register(Register),
    /// A constant as assembly shows it: already multiplied by the field's scale.
    Immediate(i32),
}

impl Operand {
    /// The register, if this is one.
    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Immediate(_) => None,
        }
    }

    /// The constant, if this is one.
    pub fn immediate(self) -> Option<i32> {
        match self {
            Self::Register(_) => None,
            Self::Immediate(value) => Some(value),
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => write!(f, "{register}"),
            Self::Immediate(value) => write!(f, "#{value}"),
        }
    }
}

/// Whether an operand is read, written or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Read.
    In,
    /// Written.
    Out,
    /// Read and written.
    InOut,
}

/// What an operand's field means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// One register of a class.
    Register(&'static RegisterClass),
    /// A constant from zero up.
    Unsigned {
        /// What the field is multiplied by.
        scale: i32,
    },
    /// A two's complement constant.
    Signed {
        /// What the field is multiplied by.
        scale: i32,
    },
    /// A constant that is always below zero, so that its sign needs no bit.
    Negative {
        /// What the field is multiplied by.
        scale: i32,
    },
    /// An absolute byte address in program memory.
    Address,
}

/// The registers that a field can name.
#[derive(Debug, PartialEq, Eq)]
pub struct RegisterClass {
    /// A name such as `mov_src`.
    pub name: &'static str,
    pub(crate) by_value: &'static [Option<Register>],
}

impl RegisterClass {
    /// Its members, in the order of their encodings.
    pub fn registers(&self) -> impl Iterator<Item = Register> + Clone + use<> {
        self.by_value.iter().copied().flatten()
    }
}

/// One operand of a [`Spec`](crate::Spec).
#[derive(Debug, PartialEq, Eq)]
pub struct OperandSpec {
    /// The name that stands in braces in the syntax.
    pub name: &'static str,
    /// Whether it is read or written.
    pub direction: Direction,
    /// What its field means.
    pub kind: OperandKind,
    /// Its field in the slot word, least significant piece first; empty for a fixed register.
    pub bits: &'static [BitRange],
}

impl OperandSpec {
    /// The values that a constant operand can take, and the step between them.
    pub fn immediate_range(&self) -> Option<(RangeInclusive<i64>, i64)> {
        let values = 1i64 << self.width();
        let (lowest, scale) = match self.kind {
            OperandKind::Register(_) => return None,
            OperandKind::Unsigned { scale } => (0, scale),
            OperandKind::Signed { scale } => (-values / 2, scale),
            OperandKind::Negative { scale } => (-values, scale),
            OperandKind::Address => (0, 1),
        };
        let step = i64::from(scale);
        Some((lowest * step..=(lowest + values - 1) * step, step))
    }

    /// What the operand accepts, in words, for error messages.
    pub(crate) fn describe(&self) -> String {
        match (self.kind, self.immediate_range()) {
            (OperandKind::Register(class), _) => describe_class(class),
            (_, Some((range, 1))) => {
                format!("a constant from #{} to #{}", range.start(), range.end())
            }
            (_, Some((range, step))) => {
                format!("a multiple of {step} from #{} to #{}", range.start(), range.end())
            }
            (_, None) => unreachable!("only registers have no range"),
        }
    }

    pub(crate) fn decode(&self, word: u64) -> Option<Operand> {
        let field = self
            .bits
            .iter()
            .rev()
            .fold(0, |high, piece| high << piece.width | piece.extract(word.into()));
        let unused = 64 - self.width();
        Some(match self.kind {
            OperandKind::Register(class) => {
                Operand::Register((*class.by_value.get(field as usize)?)?)
            }
            OperandKind::Unsigned { scale } => Operand::Immediate(field as i32 * scale),
            OperandKind::Signed { scale } => {
                Operand::Immediate(((field << unused) as i64 >> unused) as i32 * scale)
            }
            OperandKind::Negative { scale } => {
                Operand::Immediate((field as i32 - (1 << self.width())) * scale)
            }
            OperandKind::Address => Operand::Immediate(field as i32),
        })
    }

    /// The operand's bits in the slot word, if it can take this value.
    pub(crate) fn encode(&self, operand: Operand) -> Option<u64> {
        let mut field = match (self.kind, operand) {
            (OperandKind::Register(class), Operand::Register(register)) => {
                class.by_value.iter().position(|&member| member == Some(register))? as u64
            }
            (_, operand) => {
                let (value, (range, step)) =
                    (i64::from(operand.immediate()?), self.immediate_range()?);
                (range.contains(&value) && value % step == 0).then_some((value / step) as u64)?
            }
        };
        let mut word = 0;
        for piece in self.bits {
            word |= piece.place(field) as u64;
            field >>= piece.width;
        }
        Some(word)
    }

    pub(crate) fn width(&self) -> u32 {
        self.bits.iter().map(|piece| u32::from(piece.width)).sum()
    }
}

/// Lists a class as runs of neighbours: `r0..r31, p0..p7`.
fn describe_class(class: &RegisterClass) -> String {
    let mut members: Vec<_> = class.registers().collect();
    members.sort();
    let alike = |a: &Register, b: &Register| {
        a.family() == b.family() && a.family() != crate::Family::Special
    };
    let runs = members.chunk_by(alike).map(|run| match run {
        [first, .., last] => format!("{first}..{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
