//! The primitives in ordinary Rust, for the compiler to vectorise as it can.

use std::array;

use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use super::{Route, Simd};
use crate::permute;
use crate::value::Width::{self, Bits8, Bits16, Bits32};
use crate::value::{W, X, from_lanes, lane};

/// The datapath for any host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Portable;

/// Applies `operation` to lanes of a host type, which is what the vectoriser handles best.
#[inline(always)]
fn zip<T: FromBytes + IntoBytes + Immutable + Copy>(
    mut a: X,
    b: X,
    operation: impl Fn(T, T) -> T,
) -> X {
    let a_lanes = <[T]>::mut_from_bytes(a.as_mut_bytes()).expect("a register is aligned");
    let b_lanes = <[T]>::ref_from_bytes(b.as_bytes()).expect("a register is aligned");
    for (a, b) in a_lanes.iter_mut().zip(b_lanes) {
        *a = operation(*a, *b);
    }
    a
}

/// `zip` on the integer type of a width and a sign.
macro_rules! zip_integers {
    ($width:expr, $signed:expr, $a:expr, $b:expr, $operation:expr) => {
        match ($width, $signed) {
            (Bits8, true) => zip::<i8>($a, $b, $operation),
            (Bits8, false) => zip::<u8>($a, $b, $operation),
            (Bits16, true) => zip::<i16>($a, $b, $operation),
            (Bits16, false) => zip::<u16>($a, $b, $operation),
            (Bits32, true) => zip::<i32>($a, $b, $operation),
            (Bits32, false) => zip::<u32>($a, $b, $operation),
            (_, true) => zip::<i64>($a, $b, $operation),
            (_, false) => zip::<u64>($a, $b, $operation),
        }
    };
}

// Lanes are read as host integers.
const _: () = assert!(cfg!(target_endian = "little"), "the host must be little-endian");

// The primitives stay out of line: a multiplication makes hundreds of calls to them, and inlining
// those loops takes the compiler many minutes.
impl Simd for Portable {
    type V = X;

    #[inline]
    fn with_features<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline]
    fn load(self, x: &X) -> X {
        *x
    }

    #[inline]
    fn load_whole(self, bytes: &[u8; 64]) -> X {
        transmute!(*bytes)
    }

    #[inline]
    fn store(self, v: X) -> X {
        v
    }

    #[inline]
    fn splat(self, width: Width, value: i64) -> X {
        let ones = u64::MAX >> (64 - width.bits());
        transmute!([(value as u64 & ones) * (u64::MAX / ones); 8])
    }

    #[inline(never)]
    fn widen(self, from: Width, to: Width, signed: bool, source: &[u8]) -> X {
        let (mut narrow, length) = ([W::ZERO], to.lanes() * from.bytes());
        narrow.as_mut_bytes()[..length].copy_from_slice(&source[..length]);
        from_lanes(to, |i| lane(&narrow, from, signed, i))
    }

    #[inline(never)]
    fn permute(self, route: &Route, low: X, high: X) -> X {
        let padded: [u8; 256] = transmute!([low, high, self.zero(), self.zero()]);
        let bytes: [u8; 64] = array::from_fn(|i| padded[usize::from(route.sources[i])]);
        transmute!(bytes)
    }

    #[inline(never)]
    fn window(self, low: X, high: X, offset: usize) -> X {
        permute::shift(&low, &high, offset as u32)
    }

    #[inline(never)]
    fn blend(self, width: Width, mask: u64, a: X, b: X) -> X {
        // Multiplying by `spread` copies the mask bits of one word to each of its lanes.
        let (lanes, ones) = (width.lanes() / 8, u64::MAX >> (64 - width.bits()));
        let spread = u64::MAX / ones;
        let own_bit = (0..lanes as u32).fold(0, |bits, i| bits | 1 << (i * (width.bits() + 1)));
        let words: [u64; 8] =
            array::from_fn(|i| (u64::from((mask >> (i * lanes)) as u8) * spread) & own_bit);
        let bits: X = transmute!(words);
        let take_b = zip_integers!(width, true, bits, bits, |bit, _| if bit == 0 { 0 } else { !0 });
        self.xor(a, self.and(take_b, self.xor(a, b)))
    }

    #[inline(never)]
    fn and(self, a: X, b: X) -> X {
        zip::<u64>(a, b, |a, b| a & b)
    }

    #[inline(never)]
    fn or(self, a: X, b: X) -> X {
        zip::<u64>(a, b, |a, b| a | b)
    }

    #[inline(never)]
    fn xor(self, a: X, b: X) -> X {
        zip::<u64>(a, b, |a, b| a ^ b)
    }

    #[inline(never)]
    fn is_zero(self, a: X) -> bool {
        a == self.zero()
    }

    #[inline(never)]
    fn add(self, width: Width, a: X, b: X) -> X {
        zip_integers!(width, false, a, b, |a, b| a.wrapping_add(b))
    }

    #[inline(never)]
    fn sub(self, width: Width, a: X, b: X) -> X {
        zip_integers!(width, false, a, b, |a, b| a.wrapping_sub(b))
    }

    #[inline(never)]
    fn min(self, width: Width, signed: bool, a: X, b: X) -> X {
        zip_integers!(width, signed, a, b, Ord::min)
    }

    #[inline(never)]
    fn max(self, width: Width, signed: bool, a: X, b: X) -> X {
        zip_integers!(width, signed, a, b, Ord::max)
    }

    #[inline(never)]
    fn less(self, width: Width, signed: bool, a: X, b: X) -> u64 {
        let less = zip_integers!(width, signed, a, b, |a, b| (a < b).into());
        // Multiplying by `gather` brings the lowest bits of a word's lanes together at its top.
        let lanes = width.lanes() as u32 / 8;
        let gather =
            (0..lanes).fold(0u64, |bits, i| bits | 1 << (64 - lanes - i * (width.bits() - 1)));
        let words: [u64; 8] = transmute!(less);
        words
            .iter()
            .rfold(0, |mask, word| mask << lanes | word.wrapping_mul(gather) >> (64 - lanes))
    }

    #[inline(never)]
    fn shift_left(self, width: Width, a: X, count: u32) -> X {
        zip_integers!(width, false, a, a, |a, _| a << count)
    }

    #[inline(never)]
    fn shift_right(self, width: Width, signed: bool, a: X, count: u32) -> X {
        zip_integers!(width, signed, a, a, |a, _| a >> count)
    }

    #[inline(never)]
    fn dot_pairs(self, a: X, b: X) -> X {
        zip::<i32>(a, b, |a, b| {
            let low = i32::from(a as i16) * i32::from(b as i16);
            low.wrapping_add((a >> 16) * (b >> 16))
        })
    }

    #[inline(never)]
    fn multiply_words(self, a: X, b: X) -> X {
        zip(a, b, u32::wrapping_mul)
    }

    #[inline(never)]
    fn multiply_low_halves(self, a: X, b: X) -> X {
        zip::<i64>(a, b, |a, b| i64::from(a as i32) * i64::from(b as i32))
    }

    #[inline(never)]
    fn float_add(self, a: X, b: X) -> X {
        zip::<f32>(a, b, |a, b| a + b)
    }

    #[inline(never)]
    fn float_multiply(self, a: X, b: X) -> X {
        zip::<f32>(a, b, |a, b| a * b)
    }

    #[inline(never)]
    fn float_multiply_add(self, a: X, b: X, c: X) -> X {
        self.float_add(self.float_multiply(a, b), c)
    }

    #[inline(never)]
    fn float_floor(self, a: X) -> X {
        zip::<f32>(a, a, |a, _| {
            let nearest = nearest_integer(a);
            if nearest > a { nearest - 1.0 } else { nearest }
        })
    }

    #[inline(never)]
    fn float_to_integer(self, a: X) -> X {
        zip::<u32>(a, a, |bits, _| nearest_integer(f32::from_bits(bits)) as i32 as u32)
    }

    #[inline(never)]
    fn integer_to_float(self, a: X) -> X {
        zip::<u32>(a, a, |value, _| (value as i32 as f32).to_bits())
    }
}

/// `round_ties_even`, which on baseline x86-64 would be a call into the C library for each lane.
#[inline(always)]
fn nearest_integer(value: f32) -> f32 {
    const ALL_INTEGERS: f32 = (1 << 23) as f32;
    let rounded = (value.abs() + ALL_INTEGERS - ALL_INTEGERS).copysign(value);
    if value.abs() < ALL_INTEGERS { rounded } else { value }
}
