//! The datapath in host SIMD.
//!
//! Each operation is written once, in safe code, over the 512-bit primitives of [`Simd`]. Only
//! `x86`, which supplies those, is unsafe. Everything is inlined into the caller, which
//! has the host's features enabled; so there are no closures on the hot paths, since a closure
//! would be compiled without them.

/// Runs `$body` with `$index` over `0..$count`. The first few passes are written out, so that
/// tables indexed by `$index` fold to constants whether or not the compiler would unroll the loop.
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

mod convert;
mod datapath;
pub mod float_limits;
mod float_mac;
mod integer_mac;
mod lanes;
mod outlined;
mod plan;
mod portable;
mod route;
mod sparse;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use outlined::Outlined;
pub use portable::Portable;
use route::Route;
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx512};

use crate::value::Width::{self, Bits16, Bits32, Bits64};
use crate::value::{W, X};

/// Operations on 512 bits. A value of the type proves that the host can run them.
pub trait Simd: Copy {
    /// 512 bits in host registers.
    type V: Copy;

    /// Calls `work`, which must be `#[inline(always)]`, in a function that has the host's features.
    fn with_features<R>(self, work: impl FnOnce() -> R) -> R;

    /// Reads a register, which may just have been written as two halves.
    fn load(self, x: &X) -> Self::V;
    /// Reads a table, or an accumulator, which is usually written whole.
    fn load_whole(self, bytes: &[u8; 64]) -> Self::V;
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
    #[inline(always)]
    fn dot_bytes(self, sum: Self::V, unsigned: Self::V, signed: Self::V) -> Self::V {
        let even = self.dot_pairs(
            self.and(unsigned, self.splat(Bits16, 0xff)),
            self.shift_right(Bits16, true, self.shift_left(Bits16, signed, 8), 8),
        );
        let odd = self.dot_pairs(
            self.shift_right(Bits16, false, unsigned, 8),
            self.shift_right(Bits16, true, signed, 8),
        );
        self.add(Bits32, sum, self.add(Bits32, even, odd))
    }

    /// The sum of two products of signed 16-bit lanes in each 32-bit lane. It wraps.
    fn dot_pairs(self, a: Self::V, b: Self::V) -> Self::V;
    /// The low half of the product of 32-bit lanes.
    fn multiply_words(self, a: Self::V, b: Self::V) -> Self::V;
    /// The product of the signed low halves of each 64-bit lane.
    fn multiply_low_halves(self, a: Self::V, b: Self::V) -> Self::V;

    fn float_add(self, a: Self::V, b: Self::V) -> Self::V;
    fn float_multiply(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`, where the product is exact.
    fn float_multiply_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// The larger of `|a|` and `|b|`, neither of which is NaN.
    #[inline(always)]
    fn float_max_magnitude(self, a: Self::V, b: Self::V) -> Self::V {
        let magnitude = self.splat(Bits32, i32::MAX.into());
        self.max(Bits32, true, self.and(a, magnitude), self.and(b, magnitude))
    }

    /// Zero, of either sign, where `a` is an integer, and not zero where it is any other finite
    /// value.
    #[inline(always)]
    fn float_fraction(self, a: Self::V) -> Self::V {
        self.xor(a, self.float_floor(a))
    }

    fn float_floor(self, a: Self::V) -> Self::V;
    /// Rounds to nearest even. Below the range gives `i32::MIN`; above it, or NaN, any value.
    fn float_to_integer(self, a: Self::V) -> Self::V;
    /// Rounds to nearest even.
    fn integer_to_float(self, a: Self::V) -> Self::V;

    #[inline(always)]
    fn zero(self) -> Self::V {
        self.splat(Bits64, 0)
    }
}

/// A result on its way back from a call. Were it aligned like [`W`], the caller would have to
/// realign its stack, and could then no longer end in a jump to the next handler.
#[derive(Clone, Copy)]
pub struct Unaligned<const N: usize>([[u8; 32]; N]);

impl<const N: usize> From<[W; N]> for Unaligned<N> {
    #[inline(always)]
    fn from(value: [W; N]) -> Self {
        Unaligned(value.map(|quarter| quarter.0))
    }
}

impl<const N: usize> Unaligned<N> {
    /// The value in host registers. If it is short of 1024 bits, it repeats.
    #[inline(always)]
    fn load<S: Simd>(&self, s: S) -> [S::V; 2] {
        let quarter = |index: usize| W(self.0[index % N]);
        [s.load(&[quarter(0), quarter(1)]), s.load(&[quarter(2), quarter(3)])]
    }
}

/// Keeps a rare case, which the plain definition serves, out of the caller's code.
#[cold]
#[inline(never)]
fn rarely<const N: usize, F>(work: impl FnOnce() -> ([W; N], F)) -> (Unaligned<N>, F) {
    let (value, flags) = work();
    (value.into(), flags)
}
