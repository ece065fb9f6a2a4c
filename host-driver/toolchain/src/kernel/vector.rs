//! Vectors, and what the lane adder does to them.

use std::marker::PhantomData;
use std::ops;

use half::bf16;

use super::compiler::op::{Arg, Modes};
use super::compiler::registers::Kind;
use super::trace::{self, Held, compute, compute_in, emit};
use super::variable::{has_width, same_width};
use super::{HALF_BYTES, Int, Integer, Lane, Mask, Saturation, Value, table};

/// Lanes of `T` that fill 512 bits, or half of that.
#[derive(Clone, Copy, Debug)]
pub struct Vector<T>(Held, PhantomData<T>);

impl<T: Lane> Value for Vector<T> {
    fn held(self) -> Held {
        self.0
    }

    fn in_register(self, held: Held) -> Self {
        Self::of(held)
    }
}

impl<T: Lane> Vector<T> {
    pub(super) const BITS: usize = T::ELEMENT.bits();

    /// The low bits of `value` in every lane.
    #[track_caller]
    pub fn splat(value: impl Into<Int>) -> Self {
        Self::of(compute(&format!("vbcst.{}", Self::BITS), Kind::X, &[value.into().read()]))
    }

    /// Zero in every lane.
    #[track_caller]
    pub fn zero() -> Self {
        Vector::<i32>::splat(0).cast()
    }

    /// These lanes, and zeros after them.
    #[track_caller]
    pub fn constant(lanes: &[T]) -> Self {
        let mut bytes: Vec<u8> = lanes.iter().flat_map(|lane| lane.bytes()).collect();
        trace::within("the size of a vector", bytes.len() as i64, 0, 2 * HALF_BYTES as i64);
        bytes.resize(2 * HALF_BYTES, 0);
        table(&bytes).pointer().load(0).cast()
    }

    /// How many lanes it has.
    pub fn lanes(self) -> usize {
        self.0.width() * HALF_BYTES * 8 / Self::BITS
    }

    /// The same bits, as other lanes.
    pub fn cast<U: Lane>(self) -> Vector<U> {
        Vector::of(self.0)
    }

    /// Its two halves.
    #[track_caller]
    pub fn halves(self) -> [Self; 2] {
        let is_whole = has_width(self.0, 2);
        [0, 1].map(|half| if is_whole { Self::of(self.0.piece(half, 1)) } else { self })
    }

    /// A whole vector from two halves.
    #[track_caller]
    pub fn join([low, high]: [Self; 2]) -> Self {
        Self::of(joined(Kind::X, &[low.0, high.0]))
    }

    /// The lesser of each two lanes.
    #[track_caller]
    pub fn min(self, other: Self) -> Self {
        self.with_mask("vmin_ge", &[other]).0
    }

    /// The greater of each two lanes.
    #[track_caller]
    pub fn max(self, other: Self) -> Self {
        self.with_mask("vmax_lt", &[other]).0
    }

    /// Where `self < other`.
    #[track_caller]
    pub fn lt(self, other: Self) -> Mask {
        self.compare("vlt", other)
    }

    /// Where `self >= other`.
    #[track_caller]
    pub fn ge(self, other: Self) -> Mask {
        self.compare("vge", other)
    }

    /// Where `self > other`.
    #[track_caller]
    pub fn gt(self, other: Self) -> Mask {
        other.lt(self)
    }

    /// Where `self <= other`.
    #[track_caller]
    pub fn le(self, other: Self) -> Mask {
        other.ge(self)
    }

    /// Each lane of half a vector, at twice the width: from 4 bits to 8, or from 8 to 16.
    #[track_caller]
    pub fn unpack<U: Integer>(self) -> Vector<U> {
        has_width(self.0, 1);
        let from = T::ELEMENT.suffix();
        let name = format!("vunpack.{}{}.{from}", &from[..1], Vector::<U>::BITS);
        Vector::of(compute(&name, Kind::X, &[self.0.read()]))
    }

    pub(super) fn of(held: Held) -> Self {
        Self(held, PhantomData)
    }

    /// Its register, which must be a whole vector's.
    #[track_caller]
    pub(super) fn whole(self) -> Arg {
        has_width(self.0, 2);
        self.0.read()
    }

    /// The adder always fills a whole register, of which half a vector keeps the low half.
    #[track_caller]
    pub(super) fn lanewise(self, name: &str, other: Self, mask: Option<Mask>) -> Self {
        same_width(self.0, other.0);
        let (operands, mask) = ([self.0.read(), other.0.read()], mask.map(|it| it.for_lanes(self)));
        Self::of(
            compute(name, Kind::X, &[&operands, mask.as_slice()].concat()).piece(0, self.0.width()),
        )
    }

    #[track_caller]
    fn with_mask(self, stem: &str, others: &[Self]) -> (Self, Mask) {
        let (result, mask) = (Held::fresh(Kind::X), Mask::fresh(self));
        let mut args = vec![result.write(), mask.held().write(), self.0.read()];
        for other in others {
            same_width(self.0, other.0);
            args.push(other.0.read());
        }
        emit(&format!("{stem}.{}", T::ELEMENT.suffix()), &args);
        (Self::of(result.piece(0, self.0.width())), mask)
    }

    #[track_caller]
    fn compare(self, stem: &str, other: Self) -> Mask {
        same_width(self.0, other.0);
        let (mask, name) = (Mask::fresh(self), format!("{stem}.{}", T::ELEMENT.suffix()));
        emit(&name, &[mask.held().write(), self.0.read(), other.0.read()]);
        mask
    }
}

impl<T: Integer> Vector<T> {
    /// Where the lanes are equal.
    #[track_caller]
    pub fn eq(self, other: Self) -> Mask {
        (self - other).is_zero()
    }

    /// Where the lanes are zero.
    #[track_caller]
    pub fn is_zero(self) -> Mask {
        let mask = Mask::fresh(self);
        emit(&format!("veqz.{}", Self::BITS), &[mask.held().write(), self.0.read()]);
        mask
    }

    /// The magnitude of each lane.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.with_mask("vabs_gtz", &[]).0
    }

    /// By how much each lane exceeds that of `other`, or zero.
    #[track_caller]
    pub fn excess_over(self, other: Self) -> Self {
        self.with_mask("vmaxdiff_lt", &[other]).0
    }

    /// `self - other` in the lanes of `subtract`, and `self + other` in the rest.
    #[track_caller]
    pub fn add_or_sub(self, other: Self, subtract: Mask) -> Self {
        self.lanewise(&format!("vaddsub.{}", Self::BITS), other, Some(subtract))
    }

    /// Each lane at half the width, in half a vector: from 16 bits to 8, or from 8 to 4. The lanes
    /// are read as signed if `U` is.
    #[track_caller]
    pub fn pack<U: Lane>(self, saturation: Saturation) -> Vector<U> {
        let to = U::ELEMENT.suffix();
        let name = format!("vpack.{to}.{}{}", &to[..1], Self::BITS);
        let modes = Modes { saturation: Some(saturation as u8), rounding: None };
        Vector::of(compute_in(modes, &name, Kind::W, &[self.whole()]))
    }
}

impl Vector<bf16> {
    /// The nearest bfloat16 to `value`, in every lane.
    #[track_caller]
    pub fn splat_f32(value: f32) -> Self {
        Self::splat(i32::from(bf16::from_f32(value).to_bits()))
    }
}

/// Equal `pieces` side by side, in a register of `kind`.
#[track_caller]
pub(super) fn joined(kind: Kind, pieces: &[Held]) -> Held {
    let result = Held::fresh(kind);
    let width = result.width() / pieces.len();
    for (index, &piece) in pieces.iter().enumerate() {
        if has_width(piece, width) {
            trace::copy(result.part.piece(index, width), piece);
        }
    }
    result
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: Integer> ops::$name for Vector<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $body
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.lanewise(&format!("vadd.{}", Self::BITS), b, None);
    Sub sub |a, b| a.lanewise(&format!("vsub.{}", Self::BITS), b, None);
    BitAnd bitand |a, b| a.lanewise("vband", b, None);
    BitOr bitor |a, b| a.lanewise("vbor", b, None);
    BitXor bitxor |a, b| a.lanewise("vbor", b, None).lanewise("vsub.32", a.lanewise("vband", b, None), None);
}

impl<T: Integer> ops::Not for Vector<T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.cast::<i32>().with_mask("vbneg_ltz", &[]).0.cast()
    }
}

impl<T: Integer> ops::Neg for Vector<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        let (result, mask) = (Held::fresh(Kind::X), Mask::fresh(self));
        emit(
            &format!("vneg_gtz{}", Self::BITS),
            &[result.write(), mask.held().write(), self.0.read()],
        );
        Self::of(result.piece(0, self.0.width()))
    }
}
