//! Integers in scalar registers. Those that are known while compiling are folded.

use std::ops;

use bennu_isa::Register;

use super::KernelErrorKind;
use super::compiler::op::{Arg, Number};
use super::compiler::registers::{Kind, Part};
use super::trace::{self, Held, compute, emit};

/// The constants that `add` holds.
const SMALL_ADDENDS: ops::Range<i32> = -64..64;

/// A 32-bit integer. Arithmetic wraps, and a comparison gives 1 or 0.
#[derive(Clone, Copy, Debug)]
pub struct Int(Form);

#[derive(Clone, Copy, Debug)]
enum Form {
    Known(i32),
    Held(Held),
}

/// A number that is given when the program is [linked](super::Compiled::link).
#[track_caller]
pub fn symbol(name: &str) -> Int {
    Int::of(Held::constant(Kind::R, Number::Symbol(import(name))))
}

#[track_caller]
pub(super) fn import(name: &str) -> usize {
    trace::with(|it| {
        let symbols = &mut it.program.symbols;
        symbols.iter().position(|known| known == name).unwrap_or_else(|| {
            symbols.push(name.into());
            symbols.len() - 1
        })
    })
}

impl From<i32> for Int {
    fn from(value: i32) -> Self {
        Self(Form::Known(value))
    }
}

impl From<usize> for Int {
    #[track_caller]
    fn from(value: usize) -> Self {
        trace::within("a number", value.try_into().unwrap_or(i64::MAX), 0, i32::MAX.into());
        (value as i32).into()
    }
}

impl From<bool> for Int {
    fn from(value: bool) -> Self {
        i32::from(value).into()
    }
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $method:ident $name:literal |$a:ident, $b:ident| $fold:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, other: impl Into<Self>) -> Self {
            self.binary($name, other.into(), |$a, $b| i32::from($fold))
        }
    )*};
}

impl Int {
    /// Its value, if that is known while compiling.
    pub fn known(self) -> Option<i32> {
        match self.0 {
            Form::Known(value) => Some(value),
            Form::Held(_) => None,
        }
    }

    comparisons! {
        /// `self == other`.
        eq "eq" |a, b| a == b;
        /// `self != other`.
        ne "ne" |a, b| a != b;
        /// `self < other`.
        lt "lt" |a, b| a < b;
        /// `self >= other`.
        ge "ge" |a, b| a >= b;
        /// `self < other`, with both taken as unsigned.
        below "ltu" |a, b| a.cast_unsigned() < b.cast_unsigned();
    }

    /// `self > other`.
    #[track_caller]
    pub fn gt(self, other: impl Into<Self>) -> Self {
        other.into().lt(self)
    }

    /// `self <= other`.
    #[track_caller]
    pub fn le(self, other: impl Into<Self>) -> Self {
        other.into().ge(self)
    }

    /// `chosen` if this is not zero, and else `otherwise`.
    #[track_caller]
    pub fn select(self, chosen: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let (a, b) = (chosen.into(), otherwise.into());
        match self.known() {
            Some(0) => b,
            Some(_) => a,
            None => Self::of(compute("sel.nez", Kind::R, &[a.read(), b.read(), self.read()])),
        }
    }

    /// The lesser of the two.
    #[track_caller]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.lt(other).select(self, other)
    }

    /// The greater of the two.
    #[track_caller]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.lt(other).select(other, self)
    }

    /// Its magnitude.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.unary("abs", i32::wrapping_abs)
    }

    /// The zeros above its highest one.
    #[track_caller]
    pub fn leading_zeros(self) -> Self {
        self.unary("clz", |it| it.leading_zeros() as i32)
    }

    /// A right shift that brings in zeros. Like every shift, it is by 0 to 31 bits.
    #[track_caller]
    pub fn logical_shr(self, bits: impl Into<Self>) -> Self {
        let fold = |a: i32, b: i32| a.cast_unsigned().wrapping_shr(b.wrapping_neg() as u32) as i32;
        self.binary("lshl", -bits.into().shift_amount(), fold)
    }

    pub(super) fn of(held: Held) -> Self {
        Self(Form::Held(held))
    }

    /// In a register of `kind`.
    #[track_caller]
    pub(super) fn held_as(self, kind: Kind) -> Held {
        match self.0 {
            Form::Known(value) => Held::constant(kind, Number::Known(value)),
            Form::Held(held) if kind == Kind::R => held,
            Form::Held(held) => held.moved_to(kind),
        }
    }

    #[track_caller]
    pub(super) fn read(self) -> Arg {
        self.held_as(Kind::R).read()
    }

    #[track_caller]
    pub(super) fn put_in(self, part: Part) {
        match self.0 {
            Form::Known(value) => trace::set(part, Number::Known(value)),
            Form::Held(held) => trace::copy(part, held),
        }
    }

    #[track_caller]
    fn shift_amount(self) -> Self {
        if let Some(bits) = self.known() {
            trace::within("a shift", bits.into(), 0, 31);
        }
        self
    }

    #[track_caller]
    fn unary(self, name: &str, fold: fn(i32) -> i32) -> Self {
        match self.known() {
            Some(value) => fold(value).into(),
            None => Self::of(compute(name, Kind::R, &[self.read()])),
        }
    }

    #[track_caller]
    fn binary(self, name: &str, other: Self, fold: fn(i32, i32) -> i32) -> Self {
        match (name, self.known(), other.known()) {
            (_, Some(a), Some(b)) => fold(a, b).into(),
            ("add" | "mul" | "and" | "or" | "xor", Some(_), _) => other.binary(name, self, fold),
            ("add" | "or" | "xor" | "ashl" | "lshl", _, Some(0))
            | ("mul", _, Some(1))
            | ("and", _, Some(-1)) => self,
            ("mul" | "and", _, Some(0)) => other,
            ("sub", _, Some(b)) => self + b.wrapping_neg(),
            ("mul", _, Some(b)) if b.count_ones() == 1 => self << b.trailing_zeros() as i32,
            ("add", _, Some(b)) if SMALL_ADDENDS.contains(&b) => {
                Self::of(compute(name, Kind::R, &[self.read(), Arg::known(b)]))
            }
            _ => Self::of(compute(name, Kind::R, &[self.read(), other.read()])),
        }
    }

    /// The quotient, rounded towards zero. The divider yields one bit a step.
    #[track_caller]
    fn quotient(self, divisor: Self) -> Self {
        match (self.known(), divisor.known()) {
            (_, Some(0)) => {
                trace::refuse(KernelErrorKind::DivisionByZero);
                self
            }
            (Some(a), Some(b)) => a.wrapping_div(b).into(),
            (_, Some(b @ 1..)) if b.count_ones() == 1 => {
                (self + ((self >> 31) & (b - 1))) >> b.trailing_zeros() as i32
            }
            _ => {
                let (state, by) = (Part::pinned(Register::R31), divisor.abs().read());
                self.abs().put_in(state);
                let mut remainder = Self::from(0).read();
                for _ in 0..i32::BITS {
                    let next = Held::fresh(Kind::R);
                    emit("divs", &[next.write(), Arg::Update(state), remainder, by]);
                    remainder = next.read();
                }
                let magnitude = Self::of(compute("mov", Kind::R, &[Arg::Read(state)]));
                let sign = (self ^ divisor) >> 31;
                (magnitude ^ sign) - sign
            }
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: Into<Int>> ops::$name<T> for Int {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: T) -> Self {
                let ($a, $b): (Self, Self) = (self, other.into());
                $body
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.binary("add", b, i32::wrapping_add);
    Sub sub |a, b| a.binary("sub", b, i32::wrapping_sub);
    Mul mul |a, b| a.binary("mul", b, i32::wrapping_mul);
    Div div |a, b| a.quotient(b);
    Rem rem |a, b| a.binary("sub", a.quotient(b).binary("mul", b, i32::wrapping_mul), i32::wrapping_sub);
    BitAnd bitand |a, b| a.binary("and", b, i32::bitand);
    BitOr bitor |a, b| a.binary("or", b, i32::bitor);
    BitXor bitxor |a, b| a.binary("xor", b, i32::bitxor);
    Shl shl |a, b| a.binary("ashl", b.shift_amount(), |a, b| a.wrapping_shl(b as u32));
    Shr shr |a, b| a.binary("ashl", -b.shift_amount(), |a, b| a.wrapping_shr(b.wrapping_neg() as u32));
}

impl ops::Neg for Int {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::from(0) - self
    }
}

impl ops::Not for Int {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self ^ -1
    }
}
