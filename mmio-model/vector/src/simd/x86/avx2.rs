//! The primitives in AVX2, on two registers at a time.

use std::arch::x86_64::*;

use zerocopy::transmute;

use super::{first_bytes, no_such_width};
use crate::permute::ZEROED;
use crate::simd::route::{MAX_PICKS, Pick};
use crate::simd::{Route, Simd};
use crate::value::Width::{self, Bits8, Bits16, Bits32, Bits64};
use crate::value::X;

/// Proof that the host has [`SimdLevel::Avx2`](crate::SimdLevel::Avx2).
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    /// The token, if the host has the features.
    pub fn detect() -> Option<Avx2> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2");
        present.then_some(Avx2(()))
    }
}

#[target_feature(enable = "avx2,fma,bmi2")]
#[inline(never)]
fn with_features<R>(work: impl FnOnce() -> R) -> R {
    work()
}

type Halves = [__m256i; 2];

/// Evaluates `$body` for each half of the named vectors.
macro_rules! halves {
    (|$($vector:ident),*| $body:expr) => {
        [{ $(let $vector = $vector[0];)* $body }, { $(let $vector = $vector[1];)* $body }]
    };
}

/// Applies an intrinsic on floats to each half of the named vectors.
macro_rules! as_floats {
    ($operation:expr, $($vector:ident),*) => {
        halves!(|$($vector),*| _mm256_castps_si256($operation($(_mm256_castsi256_ps($vector)),*)))
    };
}

/// The 16 bytes from offset `16 + n` shuffle a chunk down by `n`; those from `n`, up by `16 - n`.
const SLIDE: [u8; 48] = {
    let mut bytes = [ZEROED; 48];
    let mut index = 0;
    while index < 16 {
        bytes[16 + index] = index as u8;
        index += 1;
    }
    bytes
};

/// This has the features itself, so the compiler boils it down once and not at each of its many
/// uses.
#[target_feature(enable = "avx2")]
#[inline]
fn or_pick(others: __m256i, pick: &Pick, chunks: &[__m128i; 8]) -> __m256i {
    let [low, high] = pick.chunks;
    let pair = _mm256_set_m128i(chunks[usize::from(high % 8)], chunks[usize::from(low % 8)]);
    _mm256_or_si256(others, _mm256_shuffle_epi8(pair, transmute!(pick.control)))
}

impl Avx2 {
    intrinsics! {
        fn picked(self, route: &Route, half: usize, chunks: &[__m128i; 8]) -> __m256i {
            let mut result = _mm256_setzero_si256();
            unrolled!(index in 0..route.pick_counts[half].min(MAX_PICKS), first [0 1 2 3] {
                result = or_pick(result, &route.picks[half][index], chunks);
            });
            result
        }

        fn widened(self, from: Width, to: Width, signed: bool, source: &[u8]) -> __m256i {
            let source = match to.bits() / from.bits() {
                2 => first_bytes(source),
                _ => _mm_cvtsi64_si128(first_bytes(source)),
            };
            match (from, to, signed) {
                (Bits8, Bits16, true) => _mm256_cvtepi8_epi16(source),
                (Bits8, Bits16, false) => _mm256_cvtepu8_epi16(source),
                (Bits8, Bits32, true) => _mm256_cvtepi8_epi32(source),
                (Bits8, Bits32, false) => _mm256_cvtepu8_epi32(source),
                (Bits16, Bits32, true) => _mm256_cvtepi16_epi32(source),
                (Bits16, Bits32, false) => _mm256_cvtepu16_epi32(source),
                (Bits16, Bits64, true) => _mm256_cvtepi16_epi64(source),
                (Bits16, Bits64, false) => _mm256_cvtepu16_epi64(source),
                (Bits32, Bits64, true) => _mm256_cvtepi32_epi64(source),
                (Bits32, Bits64, false) => _mm256_cvtepu32_epi64(source),
                _ => no_such_width(),
            }
        }

        fn lanes_of_mask(self, width: Width, mask: u64) -> __m256i {
            match width {
                Bits8 => {
                    let byte = 0x0101_0101_0101_0101;
                    let spread = _mm256_setr_epi64x(0, byte, 2 * byte, 3 * byte);
                    let bytes = _mm256_shuffle_epi8(_mm256_set1_epi32(mask as i32), spread);
                    let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
                    _mm256_cmpeq_epi8(_mm256_and_si256(bytes, bits), bits)
                }
                Bits16 => {
                    let bits = _mm256_setr_epi16(
                        1, 2, 4, 8, 16, 32, 64, 128,
                        256, 512, 1024, 2048, 4096, 8192, 16384, i16::MIN,
                    );
                    _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(mask as i16), bits), bits)
                }
                Bits32 => {
                    let bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
                    _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(mask as i32), bits), bits)
                }
                _ => no_such_width(),
            }
        }
    }
}

impl Simd for Avx2 {
    type V = Halves;

    #[inline(always)]
    fn with_features<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves that the host has the features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn load(self, x: &X) -> Halves {
        halves!(|x| transmute!(x))
    }

    #[inline(always)]
    fn load_whole(self, bytes: &[u8; 64]) -> Halves {
        transmute!(*bytes)
    }

    #[inline(always)]
    fn store(self, v: Halves) -> X {
        halves!(|v| transmute!(v))
    }

    #[inline(always)]
    fn widen(self, from: Width, to: Width, signed: bool, source: &[u8]) -> Halves {
        let sources = [source, &source[32 * from.bytes() / to.bytes()..]];
        halves!(|sources| self.widened(from, to, signed, sources))
    }

    #[inline(always)]
    fn permute(self, route: &Route, low: Halves, high: Halves) -> Halves {
        let chunks = transmute!([low, high]);
        [self.picked(route, 0, &chunks), self.picked(route, 1, &chunks)]
    }

    intrinsics! {
        fn splat(self, width: Width, value: i64) -> Halves {
            [match width {
                Bits8 => _mm256_set1_epi8(value as i8),
                Bits16 => _mm256_set1_epi16(value as i16),
                Bits32 => _mm256_set1_epi32(value as i32),
                Bits64 => _mm256_set1_epi64x(value),
                _ => no_such_width(),
            }; 2]
        }

        fn window(self, low: Halves, high: Halves, offset: usize) -> Halves {
            // In registers: a load across two recent stores would stall.
            let [zero, _] = self.zero();
            let [v0, v1, v2] = match offset / 32 {
                0 => [low[0], low[1], high[0]],
                1 => [low[1], high[0], high[1]],
                2 => [high[0], high[1], zero],
                3 => [high[1], zero, zero],
                _ => [zero; 3],
            };
            let between = [
                _mm256_permute2x128_si256::<0x21>(v0, v1),
                _mm256_permute2x128_si256::<0x21>(v1, v2),
            ];
            let (first, next) =
                if offset % 32 < 16 { ([v0, v1], between) } else { (between, [v1, v2]) };
            let down = _mm256_broadcastsi128_si256(first_bytes(&SLIDE[16 + offset % 16..]));
            let up = _mm256_broadcastsi128_si256(first_bytes(&SLIDE[offset % 16..]));
            halves!(|first, next| {
                _mm256_or_si256(_mm256_shuffle_epi8(first, down), _mm256_shuffle_epi8(next, up))
            })
        }

        fn blend(self, width: Width, mask: u64, a: Halves, b: Halves) -> Halves {
            let mask = [mask, mask >> (width.lanes() / 2)];
            halves!(|a, b, mask| _mm256_blendv_epi8(a, b, self.lanes_of_mask(width, mask)))
        }

        fn and(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_and_si256(a, b))
        }

        fn or(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_or_si256(a, b))
        }

        fn xor(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_xor_si256(a, b))
        }

        fn is_zero(self, a: Halves) -> bool {
            let either = _mm256_or_si256(a[0], a[1]);
            _mm256_testz_si256(either, either) == 1
        }

        fn add(self, width: Width, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| match width {
                Bits8 => _mm256_add_epi8(a, b),
                Bits16 => _mm256_add_epi16(a, b),
                Bits32 => _mm256_add_epi32(a, b),
                Bits64 => _mm256_add_epi64(a, b),
                _ => no_such_width(),
            })
        }

        fn sub(self, width: Width, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| match width {
                Bits8 => _mm256_sub_epi8(a, b),
                Bits16 => _mm256_sub_epi16(a, b),
                Bits32 => _mm256_sub_epi32(a, b),
                Bits64 => _mm256_sub_epi64(a, b),
                _ => no_such_width(),
            })
        }

        fn min(self, width: Width, signed: bool, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| match (width, signed) {
                (Bits8, true) => _mm256_min_epi8(a, b),
                (Bits8, false) => _mm256_min_epu8(a, b),
                (Bits16, true) => _mm256_min_epi16(a, b),
                (Bits16, false) => _mm256_min_epu16(a, b),
                (Bits32, true) => _mm256_min_epi32(a, b),
                (Bits32, false) => _mm256_min_epu32(a, b),
                (Bits64, true) => _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b)),
                _ => no_such_width(),
            })
        }

        fn max(self, width: Width, signed: bool, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| match (width, signed) {
                (Bits8, true) => _mm256_max_epi8(a, b),
                (Bits8, false) => _mm256_max_epu8(a, b),
                (Bits16, true) => _mm256_max_epi16(a, b),
                (Bits16, false) => _mm256_max_epu16(a, b),
                (Bits32, true) => _mm256_max_epi32(a, b),
                (Bits32, false) => _mm256_max_epu32(a, b),
                (Bits64, true) => _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b)),
                _ => no_such_width(),
            })
        }

        fn less(self, width: Width, signed: bool, a: Halves, b: Halves) -> u64 {
            // The host compares only signed lanes.
            let flip = self.splat(width, i64::from(!signed) << (width.bits() - 1));
            let (a, b) = (self.xor(a, flip), self.xor(b, flip));
            let [low, high] = match width {
                Bits8 => halves!(|a, b| _mm256_movemask_epi8(_mm256_cmpgt_epi8(b, a))),
                Bits16 => {
                    let [low, high] = halves!(|a, b| _mm256_cmpgt_epi16(b, a));
                    let bytes = _mm256_packs_epi16(low, high);
                    [_mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(bytes)), 0]
                }
                Bits32 => halves!(|a, b| {
                    _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(b, a)))
                }),
                _ => no_such_width(),
            };
            u64::from(low as u32) | u64::from(high as u32) << (width.lanes() / 2)
        }

        fn shift_left(self, width: Width, a: Halves, count: u32) -> Halves {
            let count = _mm_cvtsi64_si128(count.into());
            halves!(|a| match width {
                Bits16 => _mm256_sll_epi16(a, count),
                Bits32 => _mm256_sll_epi32(a, count),
                Bits64 => _mm256_sll_epi64(a, count),
                _ => no_such_width(),
            })
        }

        fn shift_right(self, width: Width, signed: bool, a: Halves, count: u32) -> Halves {
            let count = _mm_cvtsi64_si128(count.into());
            halves!(|a| match (width, signed) {
                (Bits16, true) => _mm256_sra_epi16(a, count),
                (Bits16, false) => _mm256_srl_epi16(a, count),
                (Bits32, true) => _mm256_sra_epi32(a, count),
                (Bits32, false) => _mm256_srl_epi32(a, count),
                (Bits64, true) => {
                    let sign = _mm256_srl_epi64(_mm256_set1_epi64x(i64::MIN), count);
                    _mm256_sub_epi64(_mm256_xor_si256(_mm256_srl_epi64(a, count), sign), sign)
                }
                (Bits64, false) => _mm256_srl_epi64(a, count),
                _ => no_such_width(),
            })
        }

        fn dot_pairs(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_madd_epi16(a, b))
        }

        fn multiply_words(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_mullo_epi32(a, b))
        }

        fn multiply_low_halves(self, a: Halves, b: Halves) -> Halves {
            halves!(|a, b| _mm256_mul_epi32(a, b))
        }

        fn float_add(self, a: Halves, b: Halves) -> Halves {
            as_floats!(_mm256_add_ps, a, b)
        }

        fn float_multiply(self, a: Halves, b: Halves) -> Halves {
            as_floats!(_mm256_mul_ps, a, b)
        }

        fn float_multiply_add(self, a: Halves, b: Halves, c: Halves) -> Halves {
            as_floats!(_mm256_fmadd_ps, a, b, c)
        }

        fn float_floor(self, a: Halves) -> Halves {
            as_floats!(_mm256_floor_ps, a)
        }

        fn float_to_integer(self, a: Halves) -> Halves {
            halves!(|a| _mm256_cvtps_epi32(_mm256_castsi256_ps(a)))
        }

        fn integer_to_float(self, a: Halves) -> Halves {
            halves!(|a| _mm256_castps_si256(_mm256_cvtepi32_ps(a)))
        }
    }
}
