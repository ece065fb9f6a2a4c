//! Templates for conversions between vectors and accumulators.

use bennu_native::Code;
use bennu_vector::{Direction, Rounding, Saturation, Width as Lane};

use super::host::{ADD, AND, SUB, Wide, XOR};
use super::masks::Predicate;
use super::permute::Route;
use super::{Compiler, Floats, Reason};
use crate::place::Place;

impl Compiler<'_> {
    /// The lane of the accumulator that converts to or from `narrow` lanes of a vector.
    fn wide_lane(narrow: Lane, vector: Place, accumulator: Place) -> Lane {
        Lane::of(narrow.bits() * u32::from(accumulator.bytes / vector.bytes))
    }

    /// An upshift that cannot overflow.
    pub(super) fn ups(&mut self, narrow: Lane) -> Option<()> {
        let (from, to) = (self.input(0), self.output(0));
        let wide = Self::wide_lane(narrow, from, to);
        let (shift, signed) = (self.mode(1)?, self.flag(2)?);
        if narrow.bits() + shift + u32::from(!signed) > wide.bits() {
            return None;
        }
        let source = if from.bytes == 32 { self.short_vector(0) } else { self.vector(0) };
        let lanes = 64 / wide.bytes();
        let vectors: Vec<_> = (0..usize::from(to.bytes / 64))
            .map(|vector| {
                let widened =
                    self.widen(source, (narrow, wide), signed, |lane| Some(vector * lanes + lane));
                self.shift_left(wide, widened, shift)
            })
            .collect();
        self.set_vectors(to, &vectors);
        Some(())
    }

    /// A shift-round-saturate to the right, by less than the lane.
    pub(super) fn srs(&mut self, narrow: Lane) -> Option<()> {
        let (from, to) = (self.input(0), self.output(0));
        let wide = Self::wide_lane(narrow, to, from);
        let shift = self.mode(1).filter(|&shift| shift + 4 < wide.bits())?;
        let (signed, saturation) = (self.flag(2)?, Saturation::from_bits(self.mode(3)?));
        let rounding = Rounding::from_bits(self.mode(4)?);
        let (least, greatest) = saturation.range(narrow, signed);
        // Once the flag is up it mostly stays up, and then overflow need not be looked for.
        let raised =
            self.forecasts[self.index].flags == 1 && self.assume(self.output(1), 1) == Some(1);

        let last = u16::from(from.bytes / 64) - 1;
        let halves = [0, last].map(|index| {
            let value = self.vector_at(from, index);
            let exact = self.divide(wide, rounding, value, shift);
            let clamped = self.clamp(wide, exact, (least, greatest));
            let overflow = if self.job.avx512 {
                let differs = self.test(wide, true, Predicate::NotEqual, exact, clamped);
                self.alarm_if(differs)
            } else if saturation == Saturation::Wrap {
                // The range is then a power of two long.
                let above_least = self.apply_with(SUB.of(wide), wide, exact, least);
                self.alarm_if_any(wide, above_least, !(greatest - least))
            } else {
                let difference = self.apply(XOR, exact, clamped);
                self.alarm_if_any(wide, difference, -1)
            };
            (if saturation == Saturation::Wrap { exact } else { clamped }, overflow)
        });
        if !raised {
            let (before, one) = (self.word_at(self.output(1)), self.number(1));
            let flags = self.neither(halves.map(|half| half.1));
            let after = self.program.choose(Code::Cmovne_r32_rm32, flags, one, before);
            self.set_scalar(self.output(1), after.into());
        }
        let result = self.permute(&narrowing(narrow, wide, 0), halves.map(|half| half.0));
        self.set_vectors(to, &[result]);
        Some(())
    }

    /// `value / 2^shift`, rounded.
    fn divide(&mut self, lane: Lane, rounding: Rounding, value: Wide, shift: u32) -> Wide {
        let floor = self.shift_right(lane, true, value, shift);
        if shift == 0 || rounding == Rounding::FLOOR {
            return floor;
        }
        let dropped = self.apply_with(AND, lane, value, (1 << shift) - 1);
        let biased = self.add_bias(
            lane,
            (rounding.is_nearest(), rounding.direction()),
            value,
            shift,
            dropped,
        );
        let increment = self.shift_right(lane, false, biased, shift);
        self.apply(ADD.of(lane), floor, increment)
    }

    /// Adds to `target` what makes it carry out of its low `shift` bits if `value` is to round up.
    fn add_bias(
        &mut self,
        lane: Lane,
        (nearest, direction): (bool, Direction),
        value: Wide,
        shift: u32,
        target: Wide,
    ) -> Wide {
        let (always, choice) =
            if nearest { ((1 << (shift - 1)) - 1, 1) } else { (0, (1 << shift) - 1) };
        // The deciding bit, copied throughout the lane.
        let decider = match direction {
            Direction::Down => return self.apply_with(ADD.of(lane), lane, target, always),
            Direction::Up => return self.apply_with(ADD.of(lane), lane, target, always + choice),
            Direction::TowardZero | Direction::AwayFromZero => value,
            Direction::ToEven | Direction::ToOdd => {
                self.shift_left(lane, value, lane.bits() - 1 - shift)
            }
        };
        let set = self.shift_right(lane, true, decider, lane.bits() - 1);
        let mut chosen = self.apply_with(AND, lane, set, choice);
        if matches!(direction, Direction::AwayFromZero | Direction::ToOdd) {
            chosen = self.apply_with(XOR, lane, chosen, choice);
        }
        let sum = self.apply(ADD.of(lane), target, chosen);
        self.apply_with(ADD.of(lane), lane, sum, always)
    }

    /// A conversion with no flags enabled, of values that are all numbers.
    pub(super) fn round_to_bf16(&mut self) -> Option<()> {
        if self.job.caution.floats == Floats::Any || self.mode(2)? != 0 {
            return None;
        }
        let (rounding, value) = (Rounding::from_bits(self.mode(1)?), self.vector(0));
        let not_numbers = self.alarm_if_not_a_number(value);
        let flags = self.neither([not_numbers; 2]);
        self.leave_if(Code::Jne_rel32_64, flags, Reason::Floats(Floats::Moderate));
        let mode = (rounding.is_nearest(), rounding.direction().of_magnitude());
        let rounded = self.add_bias(Lane::Bits32, mode, value, 16, value);
        let result = self.permute(&narrowing(Lane::Bits16, Lane::Bits32, 2), [rounded; 2]);
        self.set_vectors(self.output(0), &[result]);
        Some(())
    }
}

/// Takes a `narrow` piece, from byte `first` on, of each `wide` lane of two vectors.
fn narrowing(narrow: Lane, wide: Lane, first: usize) -> Route {
    let source = |byte| byte / narrow.bytes() * wide.bytes() + first + byte % narrow.bytes();
    std::array::from_fn(|byte| Some((source(byte) % 128) as u8))
}
