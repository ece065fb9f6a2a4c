//! One instruction with its operands.

use std::fmt;

use crate::{Operand, OperandKind, Slot, Spec};

const MAX_OPERANDS: usize = 6;

/// An instruction with operands that it can encode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Instruction {
    /// Which instruction it is.
    pub spec: &'static Spec,
    operands: [Operand; MAX_OPERANDS],
}

/// Why operands do not suit an instruction. Messages count operands from one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperandError {
    /// There are too many or too few.
    #[error("`{}` takes {} operands, not {given}", spec.mnemonic, spec.operands.len())]
    Count {
        /// The instruction.
        spec: &'static Spec,
        /// How many were given.
        given: usize,
    },
    /// The field cannot hold this register or constant.
    #[error("`{}` takes {} here, not {given}", spec.mnemonic, spec.operands[*position].describe())]
    Unencodable {
        /// The instruction.
        spec: &'static Spec,
        /// Which operand, from zero.
        position: usize,
        /// What was given.
        given: Operand,
    },
    /// Two operands share one field, as the result and first accumulator of `vaddmac` do.
    #[error("operands {} and {} of `{}` must be the same register", first + 1, second + 1, spec.mnemonic)]
    MustBeEqual {
        /// The instruction.
        spec: &'static Spec,
        /// The earlier operand, from zero.
        first: usize,
        /// The later operand.
        second: usize,
    },
}

impl Instruction {
    /// Checks `operands`, given in assembly order, against `spec`.
    pub fn new(spec: &'static Spec, operands: &[Operand]) -> Result<Self, OperandError> {
        if operands.len() != spec.operands.len() {
            return Err(OperandError::Count { spec, given: operands.len() });
        }
        let mut instruction = Self::blank(spec);
        for (position, (field, &given)) in spec.operands.iter().zip(operands).enumerate() {
            field.encode(given).ok_or(OperandError::Unencodable { spec, position, given })?;
            if let Some(first) = shares_field_with(spec, position)
                && operands[first] != given
            {
                return Err(OperandError::MustBeEqual { spec, first, second: position });
            }
            instruction.operands[position] = given;
        }
        Ok(instruction)
    }

    /// The instruction that leaves `slot` idle.
    pub fn nop(slot: Slot) -> Self {
        Self::blank(Spec::nop(slot))
    }

    /// An instance of `spec` with operands drawn evenly by `random`, a source of random bits.
    pub fn random(spec: &'static Spec, mut random: impl FnMut() -> u64) -> Self {
        let mut instruction = Self::blank(spec);
        for (position, field) in spec.operands.iter().enumerate() {
            let operand = match (shares_field_with(spec, position), field.kind) {
                (Some(first), _) => Some(instruction.operands[first]),
                (None, OperandKind::Register(class)) => {
                    let choice = random() % class.registers().count() as u64;
                    class.registers().nth(choice as usize).map(Operand::Register)
                }
                (None, _) => field.decode(random()),
            };
            instruction.operands[position] = operand.expect("the choice is within the field");
        }
        instruction
    }

    /// Reads a slot word, ignoring its spare bits. No word has two readings.
    pub fn decode(slot: Slot, word: u64) -> Option<Self> {
        Spec::matching(slot, word).find_map(|spec| {
            let mut instruction = Self::blank(spec);
            for (operand, field) in instruction.operands.iter_mut().zip(spec.operands) {
                *operand = field.decode(word)?;
            }
            Some(instruction)
        })
    }

    /// Its slot word, with spare bits clear.
    pub fn encode(&self) -> u64 {
        let fields = self.spec.operands.iter().zip(self.operands);
        fields.fold(self.spec.value, |word, (field, operand)| {
            word | field.encode(operand).expect("operands are checked on construction")
        })
    }

    /// Its operands, in the order of [`Spec::operands`].
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.spec.operands.len()]
    }

    /// The operand that [`Spec::syntax`] calls `name`.
    pub fn operand(&self, name: &str) -> Option<Operand> {
        Some(self.operands[self.spec.operand_position(name)?])
    }

    /// Writes its assembly, with `write_operand` to spell the operand at each position.
    pub fn write_with<W: fmt::Write>(
        &self,
        out: &mut W,
        mut write_operand: impl FnMut(&mut W, usize, Operand) -> fmt::Result,
    ) -> fmt::Result {
        // Splitting at braces gives literal text and operand names by turns.
        let literals = self.spec.syntax.split(['{', '}']).step_by(2);
        for (position, literal) in literals.enumerate() {
            out.write_str(literal)?;
            if let Some(&operand) = self.operands().get(position) {
                write_operand(out, position, operand)?;
            }
        }
        Ok(())
    }

    fn blank(spec: &'static Spec) -> Self {
        Self { spec, operands: [Operand::Immediate(0); MAX_OPERANDS] }
    }
}

/// The earlier operand that is encoded in the same bits as the one at `position`.
fn shares_field_with(spec: &Spec, position: usize) -> Option<usize> {
    let bits = spec.operands[position].bits;
    spec.operands[..position].iter().position(|earlier| !bits.is_empty() && earlier.bits == bits)
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_with(f, |f, _, operand| write!(f, "{operand}"))
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({self})", self.spec.name)
    }
}
