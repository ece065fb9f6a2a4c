//! The primitives in AVX-512, with VBMI and VNNI.

use std::arch::asm;
use std::arch::x86_64::*;

use zerocopy::transmute;

use super::{Avx2, first_bytes, no_such_width};
use crate::simd::{Route, Simd};
use crate::value::Width::{self, Bits8, Bits16, Bits32, Bits64};
use crate::value::X;

/// Proof that the host has [`SimdLevel::Avx512`](crate::SimdLevel::Avx512).
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    /// The token, if the host has the features.
    pub fn detect() -> Option<Avx512> {
        let present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Avx512(()))
    }
}

#[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni")]
#[inline(never)]
fn with_features<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Hides where `half` came from. Otherwise the compiler joins the loads of two halves into one,
/// which stalls until both of the stores that wrote them have retired.
#[target_feature(enable = "avx")]
#[inline]
fn opaque(mut half: __m256i) -> __m256i {
    // SAFETY: there are no instructions.
    unsafe {
        asm!("/* {0} */", inout(ymm_reg) half, options(pure, nomem, nostack, preserves_flags))
    };
    half
}

/// Byte `i` is `i`.
const COUNTING: [u8; 192] = {
    let mut bytes = [0; 192];
    let mut index = 0;
    while index < bytes.len() {
        bytes[index] = index as u8;
        index += 1;
    }
    bytes
};

/// Applies an intrinsic on floats to vectors of bits.
macro_rules! as_floats {
    ($operation:expr, $($operand:expr),*) => {
        _mm512_castps_si512($operation($(_mm512_castsi512_ps($operand)),*))
    };
}

impl Simd for Avx512 {
    type V = __m512i;

    #[inline(always)]
    fn with_features<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves that the host has the features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn store(self, v: __m512i) -> X {
        transmute!(v)
    }

    intrinsics! {
        fn load(self, x: &X) -> __m512i {
            let low = _mm512_castsi256_si512(opaque(transmute!(x[0])));
            _mm512_inserti64x4::<1>(low, transmute!(x[1]))
        }

        fn load_whole(self, bytes: &[u8; 64]) -> __m512i {
            // The compiler folds a constant of up to 32 bytes, and otherwise joins the two loads.
            let low = _mm512_castsi256_si512(first_bytes(bytes));
            _mm512_inserti64x4::<1>(low, first_bytes(&bytes[32..]))
        }

        fn splat(self, width: Width, value: i64) -> __m512i {
            match width {
                Bits8 => _mm512_set1_epi8(value as i8),
                Bits16 => _mm512_set1_epi16(value as i16),
                Bits32 => _mm512_set1_epi32(value as i32),
                Bits64 => _mm512_set1_epi64(value),
                _ => no_such_width(),
            }
        }

        fn widen(self, from: Width, to: Width, signed: bool, source: &[u8]) -> __m512i {
            match (from, to, signed) {
                (Bits8, Bits16, true) => _mm512_cvtepi8_epi16(first_bytes(source)),
                (Bits8, Bits16, false) => _mm512_cvtepu8_epi16(first_bytes(source)),
                (Bits8, Bits32, true) => _mm512_cvtepi8_epi32(first_bytes(source)),
                (Bits8, Bits32, false) => _mm512_cvtepu8_epi32(first_bytes(source)),
                (Bits16, Bits32, true) => _mm512_cvtepi16_epi32(first_bytes(source)),
                (Bits16, Bits32, false) => _mm512_cvtepu16_epi32(first_bytes(source)),
                (Bits16, Bits64, true) => _mm512_cvtepi16_epi64(first_bytes(source)),
                (Bits16, Bits64, false) => _mm512_cvtepu16_epi64(first_bytes(source)),
                (Bits32, Bits64, true) => _mm512_cvtepi32_epi64(first_bytes(source)),
                (Bits32, Bits64, false) => _mm512_cvtepu32_epi64(first_bytes(source)),
                _ => no_such_width(),
            }
        }

        fn permute(self, route: &Route, low: __m512i, high: __m512i) -> __m512i {
            let sources = self.load_whole(&route.sources);
            let picked = if route.uses_high {
                _mm512_permutex2var_epi8(low, sources, high)
            } else {
                _mm512_permutexvar_epi8(sources, low)
            };
            if route.present == u64::MAX {
                return picked;
            }
            _mm512_maskz_mov_epi8(route.present, picked)
        }

        fn window(self, low: __m512i, high: __m512i, offset: usize) -> __m512i {
            let sources = first_bytes(&COUNTING[offset..]);
            if offset <= 64 {
                return _mm512_permutex2var_epi8(low, sources, high);
            }
            let present = _mm512_cmpge_epi8_mask(sources, self.zero());
            _mm512_maskz_permutexvar_epi8(present, sources, high)
        }

        fn blend(self, width: Width, mask: u64, a: __m512i, b: __m512i) -> __m512i {
            match width {
                Bits8 => _mm512_mask_blend_epi8(mask, a, b),
                Bits16 => _mm512_mask_blend_epi16(mask as u32, a, b),
                Bits32 => _mm512_mask_blend_epi32(mask as u16, a, b),
                _ => no_such_width(),
            }
        }

        fn and(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_and_si512(a, b)
        }

        fn or(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_or_si512(a, b)
        }

        fn xor(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_xor_si512(a, b)
        }

        fn is_zero(self, a: __m512i) -> bool {
            _mm512_test_epi32_mask(a, a) == 0
        }

        fn add(self, width: Width, a: __m512i, b: __m512i) -> __m512i {
            match width {
                Bits8 => _mm512_add_epi8(a, b),
                Bits16 => _mm512_add_epi16(a, b),
                Bits32 => _mm512_add_epi32(a, b),
                Bits64 => _mm512_add_epi64(a, b),
                _ => no_such_width(),
            }
        }

        fn sub(self, width: Width, a: __m512i, b: __m512i) -> __m512i {
            match width {
                Bits8 => _mm512_sub_epi8(a, b),
                Bits16 => _mm512_sub_epi16(a, b),
                Bits32 => _mm512_sub_epi32(a, b),
                Bits64 => _mm512_sub_epi64(a, b),
                _ => no_such_width(),
            }
        }

        fn min(self, width: Width, signed: bool, a: __m512i, b: __m512i) -> __m512i {
            match (width, signed) {
                (Bits8, true) => _mm512_min_epi8(a, b),
                (Bits8, false) => _mm512_min_epu8(a, b),
                (Bits16, true) => _mm512_min_epi16(a, b),
                (Bits16, false) => _mm512_min_epu16(a, b),
                (Bits32, true) => _mm512_min_epi32(a, b),
                (Bits32, false) => _mm512_min_epu32(a, b),
                (Bits64, true) => _mm512_min_epi64(a, b),
                _ => no_such_width(),
            }
        }

        fn max(self, width: Width, signed: bool, a: __m512i, b: __m512i) -> __m512i {
            match (width, signed) {
                (Bits8, true) => _mm512_max_epi8(a, b),
                (Bits8, false) => _mm512_max_epu8(a, b),
                (Bits16, true) => _mm512_max_epi16(a, b),
                (Bits16, false) => _mm512_max_epu16(a, b),
                (Bits32, true) => _mm512_max_epi32(a, b),
                (Bits32, false) => _mm512_max_epu32(a, b),
                (Bits64, true) => _mm512_max_epi64(a, b),
                _ => no_such_width(),
            }
        }

        fn less(self, width: Width, signed: bool, a: __m512i, b: __m512i) -> u64 {
            match (width, signed) {
                (Bits8, true) => _mm512_cmplt_epi8_mask(a, b),
                (Bits8, false) => _mm512_cmplt_epu8_mask(a, b),
                (Bits16, true) => _mm512_cmplt_epi16_mask(a, b).into(),
                (Bits16, false) => _mm512_cmplt_epu16_mask(a, b).into(),
                (Bits32, true) => _mm512_cmplt_epi32_mask(a, b).into(),
                (Bits32, false) => _mm512_cmplt_epu32_mask(a, b).into(),
                _ => no_such_width(),
            }
        }

        fn shift_left(self, width: Width, a: __m512i, count: u32) -> __m512i {
            let count = _mm_cvtsi64_si128(count.into());
            match width {
                Bits16 => _mm512_sll_epi16(a, count),
                Bits32 => _mm512_sll_epi32(a, count),
                Bits64 => _mm512_sll_epi64(a, count),
                _ => no_such_width(),
            }
        }

        fn shift_right(self, width: Width, signed: bool, a: __m512i, count: u32) -> __m512i {
            let count = _mm_cvtsi64_si128(count.into());
            match (width, signed) {
                (Bits16, true) => _mm512_sra_epi16(a, count),
                (Bits16, false) => _mm512_srl_epi16(a, count),
                (Bits32, true) => _mm512_sra_epi32(a, count),
                (Bits32, false) => _mm512_srl_epi32(a, count),
                (Bits64, true) => _mm512_sra_epi64(a, count),
                (Bits64, false) => _mm512_srl_epi64(a, count),
                _ => no_such_width(),
            }
        }

        fn dot_bytes(self, sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sum, unsigned, signed)
        }

        fn dot_pairs(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_madd_epi16(a, b)
        }

        fn multiply_words(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_mullo_epi32(a, b)
        }

        fn multiply_low_halves(self, a: __m512i, b: __m512i) -> __m512i {
            _mm512_mul_epi32(a, b)
        }

        fn float_add(self, a: __m512i, b: __m512i) -> __m512i {
            as_floats!(_mm512_add_ps, a, b)
        }

        fn float_multiply(self, a: __m512i, b: __m512i) -> __m512i {
            as_floats!(_mm512_mul_ps, a, b)
        }

        fn float_multiply_add(self, a: __m512i, b: __m512i, c: __m512i) -> __m512i {
            as_floats!(_mm512_fmadd_ps, a, b, c)
        }

        fn float_max_magnitude(self, a: __m512i, b: __m512i) -> __m512i {
            const LARGER_MAGNITUDE_UNSIGNED: i32 = 0b1011;
            as_floats!(_mm512_range_ps::<LARGER_MAGNITUDE_UNSIGNED>, a, b)
        }

        fn float_fraction(self, a: __m512i) -> __m512i {
            as_floats!(_mm512_reduce_ps::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>, a)
        }

        fn float_floor(self, a: __m512i) -> __m512i {
            as_floats!(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>, a)
        }

        fn float_to_integer(self, a: __m512i) -> __m512i {
            _mm512_cvtps_epi32(_mm512_castsi512_ps(a))
        }

        fn integer_to_float(self, a: __m512i) -> __m512i {
            _mm512_castps_si512(_mm512_cvtepi32_ps(a))
        }
    }
}
