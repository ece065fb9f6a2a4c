//! One bit for each lane of a vector.

use std::ops;

use bennu_isa::Family;

use super::compiler::op::Arg;
use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::{Int, Lane, Value, Vector};

/// The result of a comparison, with lane 0 in bit 0.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    register: Held,
    lanes: usize,
}

impl Value for Mask {
    fn held(self) -> Held {
        self.register
    }

    fn in_register(self, register: Held) -> Self {
        Self { register, ..self }
    }
}

impl Mask {
    /// A mask for whole vectors of `T`, from its low 32 bits and its high ones.
    #[track_caller]
    pub fn from_bits<T: Lane>(bits: [Int; 2]) -> Self {
        Self::blank::<T>(super::VECTOR_BYTES * 8 / Vector::<T>::BITS).filled(bits)
    }

    /// Its low 32 bits, and its high ones.
    #[track_caller]
    pub fn bits(self) -> [Int; 2] {
        let used = u64::MAX >> (64 - self.lanes.min(64));
        let [low, high] = self.words();
        [low & used as i32, high & (used >> 32) as i32]
    }

    /// `chosen` in the lanes whose bit is set, and `otherwise` in the rest.
    #[track_caller]
    pub fn select<T: Lane>(self, chosen: Vector<T>, otherwise: Vector<T>) -> Vector<T> {
        otherwise.lanewise(&format!("vsel.{}", Vector::<T>::BITS), chosen, Some(self))
    }

    #[track_caller]
    pub(super) fn fresh<T: Lane>(like: Vector<T>) -> Self {
        Self::blank::<T>(like.lanes())
    }

    #[track_caller]
    pub(super) fn for_lanes<T: Lane>(self, vector: Vector<T>) -> Arg {
        self.expect(vector.lanes());
        self.register.read()
    }

    #[track_caller]
    fn expect(self, expected: usize) {
        if self.lanes != expected {
            trace::refuse(super::KernelErrorKind::WrongLanes { expected, found: self.lanes });
        }
    }

    #[track_caller]
    fn blank<T: Lane>(lanes: usize) -> Self {
        let kind = if Vector::<T>::BITS == 8 { Kind::Any(Family::Pair) } else { Kind::R };
        Self { register: Held::fresh(kind), lanes }
    }

    fn words(self) -> [Int; 2] {
        let word = |index| Int::of(self.register.piece(index, 1));
        [word(0), if self.register.width() > 1 { word(1) } else { 0.into() }]
    }

    #[track_caller]
    fn filled(self, words: [Int; 2]) -> Self {
        for (index, word) in words.into_iter().enumerate().take(self.register.width()) {
            word.put_in(self.register.part.piece(index, 1));
        }
        self
    }

    #[track_caller]
    fn combine(self, other: Self, word: fn(Int, Int) -> Int) -> Self {
        other.expect(self.lanes);
        let ([a, b], [c, d]) = (self.words(), other.words());
        let kind = if self.register.width() > 1 { Kind::Any(Family::Pair) } else { Kind::R };
        self.in_register(Held::fresh(kind)).filled([word(a, c), word(b, d)])
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl ops::$name for Mask {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                self.combine(other, ops::$name::$method)
            }
        }
    )*};
}

operators!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl ops::Not for Mask {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.combine(self, |word, _| !word)
    }
}
