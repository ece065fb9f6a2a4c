//! The datapath in host SIMD.
//!
//! Each operation is written once, in safe code, over the 512-bit primitives of [`Simd`]. Only
//! `avx2` and `avx512`, which supply those, are unsafe. Everything is inlined into the caller, which
//! has the host's features enabled; so there are no closures on the hot paths, since a closure would
//! be compiled without them.

/// Runs `$body` with `$index` over `0..$count`. The first few passes are written out, so that tables
/// indexed by `$index` fold to constants whether or not the compiler would unroll the loop.
macro_rules! unrolled {
    ($index:ident in 0..$count:expr, first [$($pass:literal)*] $body:block) => {{
        let count: usize = $count;
        $(if $pass < count {
            let $index: usize = $pass;
            $body
        })*
        for pass in [$($pass),*].len()..count {
            let $index = pass;
            $body
        }
    }};
}

/// Defines methods of a token whose bodies call the intrinsics that the token vouches for.
macro_rules! intrinsics {
    ($(fn $name:ident($this:ident $(, $argument:ident: $kind:ty)* $(,)?) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($this $(, $argument: $kind)*) -> $result {
            // SAFETY: a token is only made once its features have been detected. No body uses an
            // intrinsic that takes a pointer, so the features are all that is required.
            unsafe { $body }
        }
    )*};
}

#[allow(unsafe_code)]
mod avx2;
#[allow(unsafe_code)]
mod avx512;
mod convert;
mod datapath;
mod float_mac;
mod integer_mac;
mod lanes;
mod plan;
mod route;
mod sparse;

pub use avx2::Avx2;
pub use avx512::Avx512;
use route::Route;

use crate::value::{Width, X};

/// Operations on 512 bits. A value of the type proves that the host can run them.
pub trait Simd: Copy {
    /// 512 bits in host registers.
    type V: Copy;

    /// Calls `work`, which must be `#[inline(always)]`, in a function of its own that has the
    /// host's features.
    fn outlined<R>(self, work: impl FnOnce() -> R) -> R;

    /// Reads a register, which may just have been written as two halves.
    fn load(self, x: &X) -> Self::V;
    /// Reads a table.
    fn constant(self, bytes: &[u8; 64]) -> Self::V;
    fn store(self, v: Self::V) -> X;
    fn splat(self, width: Width, value: i64) -> Self::V;
    /// Extends as many of the first lanes of `source` as fill the result.
    fn widen(self, from: Width, to: Width, signed: bool, source: &[u8]) -> Self::V;

    /// The bytes of `high:low` that `route` picks.
    fn permute(self, route: &Route, low: Self::V, high: Self::V) -> Self::V;
    /// 64 bytes from `offset`, at most 128, of `low`, `high` and zeros.
    fn window(self, low: Self::V, high: Self::V, offset: usize) -> Self::V;
    /// `b` in the lanes of `mask`, and `a` in the others. Not for 64-bit lanes.
    fn blend(self, width: Width, mask: u64, a: Self::V, b: Self::V) -> Self::V;

    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn or(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    fn is_zero(self, a: Self::V) -> bool;

    fn add(self, width: Width, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, width: Width, a: Self::V, b: Self::V) -> Self::V;
    /// 64-bit lanes must be signed.
    fn min(self, width: Width, signed: bool, a: Self::V, b: Self::V) -> Self::V;
    /// 64-bit lanes must be signed.
    fn max(self, width: Width, signed: bool, a: Self::V, b: Self::V) -> Self::V;
    /// The lanes in which `a < b`. Not for 64-bit lanes.
    fn less(self, width: Width, signed: bool, a: Self::V, b: Self::V) -> u64;
    /// `count` is less than the width, which is at least 16.
    fn shift_left(self, width: Width, a: Self::V, count: u32) -> Self::V;
    /// `count` is less than the width, which is at least 16.
    fn shift_right(self, width: Width, signed: bool, a: Self::V, count: u32) -> Self::V;

    /// Adds four products of bytes to each 32-bit lane of `sum`.
    fn dot_bytes(self, sum: Self::V, unsigned: Self::V, signed: Self::V) -> Self::V;
    /// The sum of two products of signed 16-bit lanes in each 32-bit lane. It wraps.
    fn dot_pairs(self, a: Self::V, b: Self::V) -> Self::V;
    /// The product of the signed low halves of each 64-bit lane.
    fn multiply_low_halves(self, a: Self::V, b: Self::V) -> Self::V;

    fn float_add(self, a: Self::V, b: Self::V) -> Self::V;
    fn float_multiply(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`.
    fn float_multiply_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// The larger of `|a|` and `|b|`, neither of which is NaN.
    fn float_max_magnitude(self, a: Self::V, b: Self::V) -> Self::V;
    /// Zero, of either sign, where `a` is an integer, and not zero where it is any other finite value.
    fn float_fraction(self, a: Self::V) -> Self::V;
    fn float_floor(self, a: Self::V) -> Self::V;
    /// Rounds to nearest even. Out of range gives `i32::MIN`.
    fn float_to_integer(self, a: Self::V) -> Self::V;
    /// Rounds to nearest even.
    fn integer_to_float(self, a: Self::V) -> Self::V;

    #[inline(always)]
    fn zero(self) -> Self::V {
        self.splat(Width::Bits64, 0)
    }
}

/// Keeps a rare case, which the plain definition serves, out of the caller's code.
#[cold]
#[inline(never)]
fn rarely<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// A host vector from the start of `bytes`.
#[inline(always)]
fn first_bytes<T: zerocopy::FromBytes>(bytes: &[u8]) -> T {
    T::read_from_prefix(bytes).expect("the caller passes enough bytes").0
}

#[cold]
fn no_such_width() -> ! {
    panic!("no instruction has lanes of that width")
}
