//! The values for which the host's floats can stand in for the device's.

use crate::Width;

/// Factors that are zero or have exponents in this range, with addends in the next, meet no
/// underflow or overflow in the host's arithmetic or in the device's.
pub const FACTOR_EXPONENTS: (i32, i32) = (-51, 61);
/// See [`FACTOR_EXPONENTS`].
pub const ADDEND_EXPONENTS: (i32, i32) = (-102, 121);

/// With integer factors below this power of two, and an addend below the next, every partial sum is
/// below 2^24 and no term is rounded.
pub const SMALL_FACTOR_BITS: i32 = 9;
/// See [`SMALL_FACTOR_BITS`].
pub const SMALL_ADDEND_BITS: i32 = 22;

/// The bits of `2^exponent` as bf16 or fp32.
#[inline(always)]
pub const fn power_of_two(width: Width, exponent: i32) -> i64 {
    ((127 + exponent) as i64) << (width.bits() - 9)
}
