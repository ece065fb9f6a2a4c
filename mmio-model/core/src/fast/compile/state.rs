//! What the compiler knows of the registers, so that a step takes its operands from the step that
//! made them and not from the file.

use bennu_isa::Register;
use bennu_native::{Address, Arg, Class, Code, Value};
use bennu_vector::Width as Lane;

use super::host::Wide;
use super::masks::Mask;
use super::{Compiler, Reason, span};
use crate::place::{Place, UNIT_BYTES};
use crate::registers::Width;

/// A scalar as `width.fit(base + offset)`, which keeps constants and pointer steps out of the code.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Option<Value>,
    pub offset: u32,
    pub width: Width,
}

impl Sum {
    pub fn constant(value: u32) -> Self {
        Self { base: None, offset: value, width: Width::WORD }
    }

    pub fn as_constant(self) -> Option<u32> {
        self.base.is_none().then(|| self.width.fit(self.offset))
    }
}

impl From<Value> for Sum {
    fn from(value: Value) -> Self {
        Self { base: Some(value), offset: 0, width: Width::WORD }
    }
}

#[derive(Clone, Copy)]
enum Content {
    Scalar(Sum),
    Held(Class, Value),
    Mask(Mask),
}

#[derive(Default)]
pub(super) struct Contents {
    known: Vec<(Place, Content)>,
    written: Vec<Place>,
}

impl Contents {
    fn change(&mut self, place: Place) {
        self.known.retain(|(other, _)| !other.overlaps(place));
        self.written.push(place);
    }

    /// A call has written `changed`, and has lost the host's vector registers.
    pub fn after_call(&mut self, changed: impl Iterator<Item = Place>) {
        changed.for_each(|place| self.change(place));
        self.known.retain(|(_, content)| matches!(content, Content::Scalar(_)));
    }

    fn scalar(&self, wanted: Place) -> Option<Sum> {
        self.known.iter().rev().find_map(|&(place, content)| match content {
            Content::Scalar(sum) if place == wanted => Some(sum),
            _ => None,
        })
    }

    fn held(&self, wanted: Place, of: Class) -> Option<Value> {
        self.known.iter().find_map(|&(place, content)| match content {
            Content::Held(class, value) if (place, class) == (wanted, of) => Some(value),
            _ => None,
        })
    }
}

/// The `index`th piece of `bytes` bytes in `place`.
pub(super) fn piece(place: Place, bytes: u8, index: u16) -> Place {
    Place { offset: place.offset + index * u16::from(bytes), bytes }
}

impl Compiler<'_> {
    pub(super) fn input(&self, input: usize) -> Place {
        self.step().inputs[input].place
    }

    pub(super) fn output(&self, output: usize) -> Place {
        self.step().outputs[output].place
    }

    pub(super) fn sum_at(&mut self, place: Place) -> Sum {
        match place {
            Place::ZERO => Sum::constant(0),
            Place::ONE => Sum::constant(1),
            _ => self.contents.scalar(place).unwrap_or_else(|| {
                let sum = self.program.read(Class::Word, place.offset).into();
                self.contents.known.push((place, Content::Scalar(sum)));
                sum
            }),
        }
    }

    pub(super) fn word_at(&mut self, place: Place) -> Value {
        let sum = self.sum_at(place);
        self.evaluate(sum)
    }

    pub(super) fn word(&mut self, input: usize) -> Value {
        self.word_at(self.input(input))
    }

    pub(super) fn number(&mut self, value: u32) -> Value {
        self.program.compute(Class::Word, Code::Mov_r32_imm32, &[immediate(value)])
    }

    pub(super) fn evaluate(&mut self, sum: Sum) -> Value {
        let Some(mut value) = sum.base else { return self.number(sum.width.fit(sum.offset)) };
        if sum.offset != 0 {
            let address = Arg::Memory(Address::at(value, sum.offset.cast_signed()));
            value = self.program.compute(Class::Word, Code::Lea_r32_m, &[address]);
        }
        let spare = u32::from(32 - sum.width.bits);
        if spare == 0 {
            value
        } else if sum.width.signed {
            let raised = self.with_immediate(Code::Shl_rm32_imm8, value, spare);
            self.with_immediate(Code::Sar_rm32_imm8, raised, spare)
        } else {
            self.with_immediate(Code::And_rm32_imm32, value, u32::MAX >> spare)
        }
    }

    pub(super) fn with_immediate(&mut self, code: Code, value: Value, operand: u32) -> Value {
        self.program.update(Class::Word, code, &[value.into(), immediate(operand)])
    }

    pub(super) fn compare_with(&mut self, value: Value, operand: u32) -> Value {
        self.program.compare(Code::Cmp_rm32_imm32, value.into(), immediate(operand))
    }

    /// The value of an input that is constant, or that the code can assume to be as forecast.
    pub(super) fn mode(&mut self, input: usize) -> Option<u32> {
        self.assume(self.input(input), self.forecasts[self.index].inputs[input])
    }

    /// The value of `place` if it is constant; or `value`, with a check, if it is not known to change.
    pub(super) fn assume(&mut self, place: Place, value: u32) -> Option<u32> {
        if let Some(constant) = self.sum_at(place).as_constant() {
            return Some(constant);
        }
        if self.job.caution.changing.contains(&place) {
            return None;
        }
        let actual = self.word_at(place);
        let flags = self.compare_with(actual, value);
        self.leave_if(Code::Jne_rel32_64, flags, Reason::Changed(place));
        self.contents.known.push((place, Content::Scalar(Sum::constant(value))));
        Some(value)
    }

    /// An input that moves a pointer. It is assumed constant unless the block itself changes it.
    pub(super) fn stride(&mut self, input: usize) -> Sum {
        let place = self.input(input);
        let outputs = || self.job.steps.iter().flat_map(|step| &step.outputs);
        if !outputs().any(|output| output.place.overlaps(place)) {
            self.mode(input);
        }
        self.sum_at(place)
    }

    pub(super) fn set_scalar(&mut self, place: Place, sum: Sum) {
        let value = self.evaluate(sum);
        self.program.write(span(place), value);
        self.contents.change(place);
        self.contents.known.push((place, Content::Scalar(sum)));
    }

    pub(super) fn set(&mut self, place: Place, class: Class, value: Value) {
        self.program.write(span(place), value);
        self.contents.change(place);
        self.contents.known.push((place, Content::Held(class, value)));
    }

    fn remember(
        &mut self,
        place: Place,
        class: Class,
        make: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.contents.held(place, class).unwrap_or_else(|| {
            let value = make(self);
            self.contents.known.push((place, Content::Held(class, value)));
            value
        })
    }

    /// The 256 bits at the start of `place`, in the low half of a value.
    pub(super) fn half(&mut self, place: Place) -> Value {
        let whole = self.contents.held(piece(place, 64, 0), Class::Vector);
        let read =
            |it: &mut Self| whole.unwrap_or_else(|| it.program.read(Class::Half, place.offset));
        self.remember(piece(place, 32, 0), Class::Half, read)
    }

    /// The `index`th 512 bits of `place`.
    pub(super) fn vector_at(&mut self, place: Place, index: u16) -> Wide {
        let place = piece(place, 64, index);
        if !self.job.avx512 {
            return [0, 1].map(|index| self.half(piece(place, 32, index)));
        }
        let whole = self.remember(place, Class::Vector, |it| {
            // A wide load of bytes that narrower stores have just written stalls. Vectors are mostly
            // loaded by halves, and accumulators mostly are not.
            let is_accumulator =
                Place::of(Register::CM0).is_some_and(|cm| place.offset >= cm.offset);
            let halved =
                |other: &Place| other.overlaps(place) && u16::from(other.bytes) == UNIT_BYTES;
            if is_accumulator && !it.contents.written.iter().any(halved) {
                return it.program.read(Class::Vector, place.offset);
            }
            let [low, high] = [0, 1].map(|index| it.half(piece(place, 32, index)).into());
            let insert = Code::EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
            it.program.compute(Class::Vector, insert, &[low, high, Arg::Immediate(1)])
        });
        [whole; 2]
    }

    pub(super) fn vector(&mut self, input: usize) -> Wide {
        self.vector_at(self.input(input), 0)
    }

    /// An input of 256 bits, as the low half of a vector.
    pub(super) fn short_vector(&mut self, input: usize) -> Wide {
        [self.half(self.input(input)); 2]
    }

    /// Writes a vector or an accumulator, 512 bits at a time; or the low half of a vector.
    pub(super) fn set_vectors(&mut self, place: Place, vectors: &[Wide]) {
        let (class, stride) = if self.job.avx512 && place.bytes >= 64 {
            (Class::Vector, 2)
        } else {
            (Class::Half, 1)
        };
        let parts = vectors.as_flattened().iter().step_by(stride);
        for (index, &part) in (0..u16::from(place.bytes / class.bytes())).zip(parts) {
            self.set(piece(place, class.bytes(), index), class, part);
        }
    }

    /// A scalar or a pair, as a mask.
    pub(super) fn mask(&mut self, input: usize, lane: Lane) -> Mask {
        let place = self.input(input);
        let known = self.contents.known.iter().find_map(|&(other, content)| match content {
            Content::Mask(mask) if (other, mask.lane) == (place, lane) => Some(mask),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let mask = self.mask_from_bits(place, lane);
            self.contents.known.push((place, Content::Mask(mask)));
            mask
        })
    }

    pub(super) fn set_mask(&mut self, place: Place, mask: Mask) {
        self.set_mask_bits(place, mask);
        self.contents.known.push((place, Content::Mask(mask)));
    }
}

pub(super) fn immediate(value: u32) -> Arg {
    Arg::Immediate(value.cast_signed())
}
