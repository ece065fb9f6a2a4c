//! The configuration word.

use crate::value::Width;

const ZERO_FIRST: u32 = 1;
const B_SIGNED: u32 = 1 << 8;
const A_SIGNED: u32 = 1 << 9;
const SHIFT_FIRST: u32 = 1 << 10;
const NEGATE_PRODUCT: u32 = 1 << 11;
const NEGATE_FIRST: u32 = 1 << 12;
const NEGATE_SECOND: u32 = 1 << 13;
const NEGATED_SLOTS: u32 = 0xff << 16;

/// An instruction of the `vec` slot, integer or float. `P` is the sum of products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MacOp {
    /// `P`.
    Mul,
    /// `-P`.
    NegMul,
    /// `acc1 + P`.
    Mac,
    /// `acc1 - P`.
    Msc,
    /// `-acc1 - P`.
    NegMac,
    /// `-acc1 + P`.
    NegMsc,
    /// `acc1 + acc2 + P`.
    AddMac,
    /// `acc1 + acc2 - P`.
    AddMsc,
    /// `acc1 - acc2 + P`.
    SubMac,
    /// `acc1 - acc2 - P`.
    SubMsc,
    /// `acc1 + acc2`.
    Add,
    /// `acc1 - acc2`.
    Sub,
    /// `-acc1 - acc2`.
    NegAdd,
    /// `-acc1 + acc2`.
    NegSub,
    /// `-acc1`.
    Neg,
}

impl MacOp {
    /// Whether the instruction has an `acc2`.
    #[inline(always)]
    pub const fn has_second_addend(self) -> bool {
        use MacOp::*;
        matches!(self, AddMac | AddMsc | SubMac | SubMsc | Add | Sub | NegAdd | NegSub)
    }

    /// What the instruction does when its configuration register holds `word`.
    #[inline(always)]
    pub const fn control(self, word: u32) -> MacControl {
        use MacOp::*;
        let negated = match self {
            Mul | Mac | AddMac | Add => 0,
            NegMul | Msc | AddMsc => NEGATE_PRODUCT,
            NegMac => NEGATE_FIRST | NEGATE_PRODUCT,
            NegMsc | NegSub | Neg => NEGATE_FIRST,
            SubMac | Sub => NEGATE_SECOND,
            SubMsc => NEGATE_SECOND | NEGATE_PRODUCT,
            NegAdd => NEGATE_FIRST | NEGATE_SECOND,
        };
        MacControl(word ^ negated | if matches!(self, Mul | NegMul) { ZERO_FIRST } else { 0 })
    }
}

/// A configuration word with the instruction's own signs folded in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MacControl(u32);

impl MacControl {
    /// Whether this plainly adds products to `acc1`, or to zero, with no negation or shift. A
    /// caller that tests this first gets code without the other cases.
    #[inline(always)]
    pub const fn is_ordinary(self) -> bool {
        self.0 & (NEGATED_SLOTS | NEGATE_PRODUCT | SHIFT_FIRST | NEGATE_FIRST) == 0
    }

    /// Whether both factors of an integer product are signed.
    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        self.0 & (A_SIGNED | B_SIGNED) == A_SIGNED | B_SIGNED
    }

    /// The `amode`, `bmode` and `cmode` fields, which choose the shape.
    #[inline(always)]
    pub(crate) const fn key(self) -> (u32, u32, u32) {
        (self.0 >> 1 & 3, self.0 >> 3 & 3, self.0 >> 5 & 7)
    }

    /// The width of the integer adder's lanes.
    #[inline(always)]
    pub const fn accumulator_width(self) -> Width {
        if self.key().0 == 1 { Width::Bits64 } else { Width::Bits32 }
    }

    /// Whether the elements of A are signed.
    #[inline(always)]
    pub const fn a_signed(self) -> bool {
        self.0 & A_SIGNED != 0
    }

    /// Whether the elements of B are signed.
    #[inline(always)]
    pub const fn b_signed(self) -> bool {
        self.0 & B_SIGNED != 0
    }

    /// Whether `acc1` is left out.
    #[inline(always)]
    pub const fn zeroes_first(self) -> bool {
        self.0 & ZERO_FIRST != 0
    }

    /// Whether `acc1` is shifted or negated, which few programs ask for.
    #[inline(always)]
    pub(crate) const fn alters_first(self) -> bool {
        self.0 & (SHIFT_FIRST | NEGATE_FIRST) != 0
    }

    /// How far the bits of `acc1` are shifted left, even if they are a float's.
    #[inline(always)]
    pub const fn first_shift(self) -> u32 {
        if self.0 & SHIFT_FIRST != 0 { 16 } else { 0 }
    }

    /// Whether `acc1` is negated.
    #[inline(always)]
    pub const fn negates_first(self) -> bool {
        self.0 & NEGATE_FIRST != 0
    }

    /// Whether `acc2` is negated.
    #[inline(always)]
    pub const fn negates_second(self) -> bool {
        self.0 & NEGATE_SECOND != 0
    }

    /// Whether the sum of products is negated.
    #[inline(always)]
    pub const fn negates_product(self) -> bool {
        self.0 & NEGATE_PRODUCT != 0
    }

    /// One bit for each input of the post-adder, set if its products are negated.
    #[inline(always)]
    pub const fn negated_slots(self) -> u8 {
        (self.0 >> NEGATED_SLOTS.trailing_zeros()) as u8
    }

    /// Whether a product that enters the post-adder at `slot` ends up negated.
    #[inline(always)]
    pub(crate) const fn negates_slot(self, slot: usize) -> bool {
        self.negates_product() != (self.negated_slots() >> slot & 1 == 1)
    }
}
