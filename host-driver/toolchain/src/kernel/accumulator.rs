//! Accumulators, and the conversions between them and vectors.

use std::marker::PhantomData;
use std::ops;

use bennu_isa::Family;
use half::bf16;

use super::compiler::op::{Arg, Modes};
use super::compiler::registers::Kind;
use super::product::FLOAT_MODE;
use super::trace::{self, Held, compute, compute_in};
use super::variable::has_width;
use super::vector::joined;
use super::{Element, HALF_BYTES, Int, Integer, Sum, Value, Vector};

const HALF: Kind = Kind::Any(Family::Bm);
const WHOLE: Kind = Kind::Any(Family::Cm);

/// Sums: 32 lanes of `i32`, or 16 of `i64` or `f32`. Conversions also take half of an integer one.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator<A>(Held, PhantomData<A>);

/// Which way an inexact result goes. The `Half` modes go to the nearest, and say where a tie goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Rounding {
    Down = 0,
    Up = 1,
    TowardZero = 2,
    AwayFromZero = 3,
    HalfDown = 8,
    HalfUp = 9,
    HalfTowardZero = 10,
    HalfAwayFromZero = 11,
    HalfEven = 12,
    HalfOdd = 13,
}

/// What becomes of a result that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saturation {
    /// Its low bits are kept.
    Wrap = 0,
    /// It becomes the nearest that does.
    Clamp = 1,
    /// The same, but never the most negative.
    Symmetric = 3,
}

/// How sums are narrowed. A plain shift rounds down and clamps.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    shift: Int,
    rounding: Rounding,
    saturation: Saturation,
}

impl Scale {
    /// A right shift by `shift` bits, from 0 to 59.
    #[track_caller]
    pub fn new(shift: impl Into<Int>, rounding: Rounding, saturation: Saturation) -> Self {
        Self { shift: shift.into(), rounding, saturation }
    }
}

impl<T: Into<Int>> From<T> for Scale {
    #[track_caller]
    fn from(shift: T) -> Self {
        Self::new(shift, Rounding::Down, Saturation::Clamp)
    }
}

impl<A: Sum> Value for Accumulator<A> {
    fn held(self) -> Held {
        self.0
    }

    fn in_register(self, held: Held) -> Self {
        Self::of(held)
    }
}

impl<A: Sum> Accumulator<A> {
    pub(super) const IS_FLOAT: bool = matches!(A::ELEMENT, Element::F32);
    pub(super) const KIND: Kind = if Self::IS_FLOAT { HALF } else { WHOLE };

    /// Zero in every lane.
    #[track_caller]
    pub fn zero() -> Self {
        Self::of(compute("vclr", Self::KIND, &[]))
    }

    /// How many lanes it has.
    pub fn lanes(self) -> usize {
        self.0.width() * HALF_BYTES / A::ELEMENT.bytes()
    }

    /// The two halves of an integer accumulator.
    #[track_caller]
    pub fn halves(self) -> [Self; 2] {
        let is_whole = has_width(self.0, 4);
        [0, 1].map(|half| if is_whole { Self::of(self.0.piece(half, 2)) } else { self })
    }

    /// An integer accumulator from two halves.
    #[track_caller]
    pub fn join([low, high]: [Self; 2]) -> Self {
        Self::of(joined(WHOLE, &[low.0, high.0]))
    }

    /// The bits of a vector, as a float accumulator or half of an integer one.
    #[track_caller]
    pub fn from_bits(vector: Vector<A>) -> Self {
        Self::of(joined(HALF, &[vector.held()]))
    }

    /// The reverse of [`from_bits`](Self::from_bits).
    #[track_caller]
    pub fn to_bits(self) -> Vector<A> {
        Vector::of(joined(Kind::X, &[self.0]))
    }

    /// Shifts each integer lane right, and narrows it to a half or a quarter of its width.
    #[track_caller]
    pub fn narrow<T: Integer>(self, scale: impl Into<Scale>) -> Vector<T> {
        let Scale { shift, rounding, saturation } = scale.into();
        let name = format!("vsrs.{}.{}", T::ELEMENT.suffix(), A::ELEMENT.suffix());
        let kind = if self.lanes() * T::ELEMENT.bytes() > HALF_BYTES { Kind::X } else { Kind::W };
        let modes = Modes { rounding: Some(rounding as u8), saturation: Some(saturation as u8) };
        Vector::of(compute_in(modes, &name, kind, &[self.0.read(), shift_register(shift, 0, 59)]))
    }

    pub(super) fn of(held: Held) -> Self {
        Self(held, PhantomData)
    }

    /// An instruction of the `vec` slot, with a configuration word after `inputs`.
    #[track_caller]
    pub(super) fn by(stem: &str, inputs: &[Arg], word: Int) -> Self {
        let name = format!("{stem}{}", if Self::IS_FLOAT { ".f" } else { "" });
        Self::of(compute(&name, Self::KIND, &[inputs, &[word.read()]].concat()))
    }

    /// Its register, which must be a whole accumulator's.
    #[track_caller]
    pub(super) fn whole(self) -> Arg {
        has_width(self.0, if Self::IS_FLOAT { 2 } else { 4 });
        self.0.read()
    }

    fn adder_mode() -> Int {
        match A::ELEMENT {
            Element::F32 => FLOAT_MODE,
            Element::I64 => 2,
            _ => 0,
        }
        .into()
    }
}

impl Accumulator<f32> {
    /// `value` in every lane.
    #[track_caller]
    pub fn splat(value: f32) -> Self {
        Self::from_bits(Vector::splat(value.to_bits().cast_signed()))
    }

    /// Half a vector with the nearest bfloat16 to each lane.
    #[track_caller]
    pub fn to_bf16(self) -> Vector<bf16> {
        self.to_bf16_by(Rounding::HalfEven)
    }

    /// As [`to_bf16`](Self::to_bf16), in any rounding mode.
    #[track_caller]
    pub fn to_bf16_by(self, rounding: Rounding) -> Vector<bf16> {
        let modes = Modes { rounding: Some(rounding as u8), saturation: None };
        Vector::of(compute_in(modes, "vconv.bf16.fp32", Kind::W, &[self.0.read()]))
    }
}

impl<T: Integer> Vector<T> {
    /// Each lane at twice or four times its width, shifted left by `shift` bits and clamped.
    #[track_caller]
    pub fn widen<A: Sum>(self, shift: impl Into<Int>) -> Accumulator<A> {
        let (shift, room) = (shift.into(), A::ELEMENT.bits() as i32 - Self::BITS as i32);
        let name = format!("vups.{}.{}", A::ELEMENT.suffix(), T::ELEMENT.suffix());
        let kind = if self.lanes() * A::ELEMENT.bytes() > 2 * HALF_BYTES { WHOLE } else { HALF };
        if self.lanes() * A::ELEMENT.bytes() > 4 * HALF_BYTES {
            has_width(self.held(), 1);
        }
        let may_overflow = shift.known().is_none_or(|bits| bits >= room);
        let modes =
            Modes { rounding: None, saturation: may_overflow.then_some(Saturation::Clamp as u8) };
        let inputs = [self.held().read(), shift_register(shift, 0, 63)];
        Accumulator::of(compute_in(modes, &name, kind, &inputs))
    }
}

impl Vector<bf16> {
    /// The lanes of half a vector, as `f32`.
    #[track_caller]
    pub fn to_f32(self) -> Accumulator<f32> {
        has_width(self.held(), 1);
        Accumulator::of(compute("vconv.fp32.bf16", HALF, &[self.held().read()]))
    }

    /// The lanes of half a vector, times two to the power `shift`, rounded down and clamped.
    #[track_caller]
    pub fn floor(self, shift: impl Into<Int>) -> Vector<i32> {
        has_width(self.held(), 1);
        let inputs = [self.held().read(), shift_register(shift.into(), -32, 31)];
        Vector::of(compute("vfloor.s32.bf16", Kind::X, &inputs))
    }
}

#[track_caller]
fn shift_register(shift: Int, least: i64, most: i64) -> Arg {
    if let Some(bits) = shift.known() {
        trace::within("the shift", bits.into(), least, most);
    }
    shift.held_as(Kind::Any(Family::S)).read()
}

impl<A: Sum> ops::Add for Accumulator<A> {
    type Output = Self;

    #[track_caller]
    fn add(self, other: Self) -> Self {
        Self::by("vadd", &[self.whole(), other.whole()], Self::adder_mode())
    }
}

impl<A: Sum> ops::Sub for Accumulator<A> {
    type Output = Self;

    #[track_caller]
    fn sub(self, other: Self) -> Self {
        Self::by("vsub", &[self.whole(), other.whole()], Self::adder_mode())
    }
}

impl<A: Sum> ops::Neg for Accumulator<A> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::by("vneg", &[self.whole()], Self::adder_mode())
    }
}
