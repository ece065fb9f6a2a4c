//! Bundles: the instructions that issue together in one cycle.

use std::fmt;

use crate::{Format, Instruction, Slot};

const MAX_INSTRUCTIONS: usize = 6;

/// A format and an instruction for each of its slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bundle {
    format: &'static Format,
    instructions: [Instruction; MAX_INSTRUCTIONS],
}

/// Why bytes are not a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the bundle.
    #[error("the code ends after {available} of the bundle's {needed} bytes")]
    Truncated {
        /// The bundle's size.
        needed: usize,
        /// How many bytes there are.
        available: usize,
    },
    /// No format has these identifying bits.
    #[error("no {size}-byte bundle format matches {word:#x}")]
    UnknownFormat {
        /// The size that the first byte announces.
        size: usize,
        /// That many bytes, as a little-endian number.
        word: u128,
    },
    /// A slot holds no known instruction.
    #[error("no instruction of the {slot} slot is encoded as {word:#x}")]
    UnknownInstruction {
        /// The slot.
        slot: Slot,
        /// Its bits.
        word: u64,
    },
}

/// Why instructions cannot issue together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BundleError {
    /// Two need the same slot.
    #[error("`{first}` and `{second}` both need the {slot} slot")]
    SlotTaken {
        /// The slot.
        slot: Slot,
        /// The mnemonic of the earlier instruction.
        first: &'static str,
        /// The mnemonic of the later one.
        second: &'static str,
    },
    /// Plain `nop` is a bundle in itself.
    #[error("`nop` cannot share this bundle; leave it out, or name a slot as in `nopa` or `nopv`")]
    NopInCompany,
}

impl Bundle {
    /// The smallest bundle that holds `instructions`, in any order. Slots left over get nops.
    pub fn new(instructions: &[Instruction]) -> Result<Self, BundleError> {
        for (at, second) in instructions.iter().enumerate() {
            for first in &instructions[..at] {
                if let Some(slot) = contested(first.spec.slot, second.spec.slot) {
                    let (first, second) = (first.spec.mnemonic, second.spec.mnemonic);
                    return Err(BundleError::SlotTaken { slot, first, second });
                }
            }
        }
        let fitting = Format::all().iter().filter(|format| holds(format, instructions));
        let format = fitting.min_by_key(|format| (format.slots.len(), format.size));
        Ok(Self::fill(format.ok_or(BundleError::NopInCompany)?, instructions))
    }

    /// A bundle of exactly `size` bytes that does the same, if some format allows it.
    pub fn resized(&self, size: usize) -> Option<Self> {
        let working: Vec<_> =
            self.instructions().iter().filter(|i| !i.spec.is_nop()).copied().collect();
        let format =
            Format::all().iter().find(|format| format.size == size && holds(format, &working))?;
        Some(Self::fill(format, &working))
    }

    /// Reads the bundle at the start of `bytes`, ignoring its spare bits.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let size = bytes.first().map_or(2, |&first| Format::size_from_first_byte(first));
        let own = bytes
            .get(..size)
            .ok_or(DecodeError::Truncated { needed: size, available: bytes.len() })?;
        let mut padded = [0; 16];
        padded[..size].copy_from_slice(own);
        let word = u128::from_le_bytes(padded);

        let format = Format::all().iter().find(|format| word & format.mask == format.value);
        let format = format.ok_or(DecodeError::UnknownFormat { size, word })?;
        let mut bundle = Self::blank(format);
        for (instruction, &(slot, bits)) in bundle.instructions.iter_mut().zip(format.slots) {
            let word = bits.extract(word);
            *instruction = Instruction::decode(slot, word)
                .ok_or(DecodeError::UnknownInstruction { slot, word })?;
        }
        Ok(bundle)
    }

    /// Its bytes, with spare bits clear.
    pub fn encode(&self) -> Vec<u8> {
        let slots = self.format.slots.iter().zip(self.instructions());
        let word = slots.fold(self.format.value, |word, ((_, bits), instruction)| {
            word | bits.place(instruction.encode())
        });
        word.to_le_bytes()[..self.size()].to_vec()
    }

    /// Its layout.
    pub fn format(&self) -> &'static Format {
        self.format
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.format.size
    }

    /// Its instructions in [`Slot`] order, nops included.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions[..self.format.slots.len()]
    }

    fn blank(format: &'static Format) -> Self {
        Self { format, instructions: [Instruction::nop(Slot::Nop); MAX_INSTRUCTIONS] }
    }

    fn fill(format: &'static Format, instructions: &[Instruction]) -> Self {
        let mut bundle = Self::blank(format);
        for (place, &(slot, _)) in bundle.instructions.iter_mut().zip(format.slots) {
            let given = instructions.iter().find(|instruction| instruction.spec.slot == slot);
            *place = given.copied().unwrap_or(Instruction::nop(slot));
        }
        bundle
    }
}

fn holds(format: &Format, instructions: &[Instruction]) -> bool {
    instructions.iter().all(|instruction| format.has(instruction.spec.slot))
}

/// The slot that instructions of `a` and `b` would both occupy.
fn contested(a: Slot, b: Slot) -> Option<Slot> {
    match (a, b) {
        (Slot::Lng, half @ (Slot::Alu | Slot::Mv)) | (half @ (Slot::Alu | Slot::Mv), Slot::Lng) => {
            Some(half)
        }
        _ => (a == b).then_some(a),
    }
}

/// Nops are printed too, since they select the format.
impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, instruction) in self.instructions().iter().enumerate() {
            write!(f, "{}{instruction}", if at == 0 { "" } else { "; " })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({self})", self.format.name)
    }
}
