//! Conversions to and from bf16, and the floating-point status flags.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use crate::scale::Rounding;
use crate::value::{W, Width, X, from_lanes, lane};

/// The sign bit of an fp32 value.
pub(crate) const SIGN: u32 = 1 << 31;
/// The exponent field of an fp32 value, which alone is infinity.
pub(crate) const INFINITY: u32 = 0xff << 23;

/// The bits of `srFPFlags`, `srF2FFlags` and `srF2IFlags`, and of their masks. An operation raises
/// a flag if any lane does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatFlags(u8);

impl FloatFlags {
    /// No flag; the masks at reset.
    pub const NONE: FloatFlags = FloatFlags(0);
    /// The result is zero.
    pub const ZERO: FloatFlags = FloatFlags(1);
    /// The result is infinite.
    pub const INFINITE: FloatFlags = FloatFlags(2);
    /// The result, or the source of an integer, is NaN.
    pub const INVALID: FloatFlags = FloatFlags(4);
    /// The result is zero, but not exactly.
    pub const TINY: FloatFlags = FloatFlags(8);
    /// The result is too large for its type.
    pub const HUGE: FloatFlags = FloatFlags(16);
    /// Every flag.
    pub const ALL: FloatFlags = FloatFlags(31);

    /// The flags in the low five bits of `register`.
    #[inline(always)]
    pub const fn from_bits(register: u32) -> FloatFlags {
        FloatFlags(register as u8 & FloatFlags::ALL.0)
    }

    /// The flags as a register holds them.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0 as u32
    }

    /// The flags for an fp32 `result`, given whether it differs from the true value.
    pub(crate) fn of(result: u32, inexact: bool) -> FloatFlags {
        match (result & !SIGN, inexact) {
            (0, false) => FloatFlags::ZERO,
            (0, true) => FloatFlags::ZERO | FloatFlags::TINY,
            (INFINITY, false) => FloatFlags::INFINITE,
            (INFINITY, true) => FloatFlags::INFINITE | FloatFlags::HUGE,
            (..INFINITY, _) => FloatFlags::NONE,
            _ => FloatFlags::INVALID,
        }
    }
}

impl BitOr for FloatFlags {
    type Output = FloatFlags;

    #[inline(always)]
    fn bitor(self, other: FloatFlags) -> FloatFlags {
        FloatFlags(self.0 | other.0)
    }
}

impl BitOrAssign for FloatFlags {
    #[inline(always)]
    fn bitor_assign(&mut self, other: FloatFlags) {
        self.0 |= other.0;
    }
}

impl BitAnd for FloatFlags {
    type Output = FloatFlags;

    #[inline(always)]
    fn bitand(self, other: FloatFlags) -> FloatFlags {
        FloatFlags(self.0 & other.0)
    }
}

/// The fp32 bits of bf16 lane `index`.
#[inline(always)]
pub(crate) fn widened(vector: &[W], index: usize) -> u32 {
    (lane(vector, Width::Bits16, false, index) << 16) as u32
}

#[inline(always)]
pub(crate) fn to_fp32(source: &W) -> X {
    from_lanes(Width::Bits32, |i| i64::from(widened(&[*source], i)))
}

pub(crate) fn to_bf16(rounding: Rounding, source: &X, enabled: FloatFlags) -> (W, FloatFlags) {
    let mut flags = FloatFlags::NONE;
    let [result] = from_lanes(Width::Bits16, |i| {
        let bits = lane(source, Width::Bits32, false, i) as u32;
        let magnitude = bits & !SIGN;
        let rounded = if magnitude > INFINITY {
            // A NaN is cut short, and kept from turning into infinity.
            (magnitude >> 16).max((INFINITY >> 16) + 1)
        } else {
            let value = if bits & SIGN == 0 { i64::from(magnitude) } else { -i64::from(magnitude) };
            rounding.divide(value, 16).unsigned_abs() as u32
        };
        flags |= FloatFlags::of(rounded << 16, rounded << 16 != magnitude);
        i64::from((bits & SIGN) >> 16 | rounded)
    });
    (result, flags & enabled)
}

/// The factor that a shift register gives `vfloor`: its six bits are signed.
#[inline(always)]
pub(crate) fn floor_scale(shift: u32) -> f32 {
    f32::from_bits(((127 + ((shift as i32) << 26 >> 26)) as u32) << 23)
}

pub(crate) fn floor(source: &W, shift: u32, enabled: FloatFlags) -> (X, FloatFlags) {
    let mut flags = FloatFlags::NONE;
    let result = from_lanes(Width::Bits32, |i| {
        let value = f32::from_bits(widened(&[*source], i));
        let exact = f64::from(value) * f64::from(floor_scale(shift));
        if exact.is_nan() {
            flags |= FloatFlags::INVALID;
            return i64::from(i32::MAX);
        }
        let clamped = exact.floor() as i32;
        if f64::from(clamped) != exact.floor() {
            flags |= FloatFlags::HUGE;
        } else if clamped == 0 {
            flags |= FloatFlags::of(0, exact != 0.0);
        }
        i64::from(clamped)
    });
    (result, flags & enabled)
}
