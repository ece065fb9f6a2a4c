//! Conversions between lanes of different widths and types.

use zerocopy::IntoBytes;

use super::{Route, Simd, lanes, rarely};
use crate::float::{self, INFINITY, SIGN};
use crate::scale::{self, Direction, Rounding, Saturation, Scaling};
use crate::value::W;
use crate::value::Width::{self, Bits4, Bits8, Bits16, Bits32, Bits64};

/// The low bits of every lane of two vectors.
#[inline(always)]
fn truncate<S: Simd>(s: S, from: Width, to: Width, [low, high]: [S::V; 2]) -> S::V {
    let route = match (from, to) {
        (Bits16, Bits8) => const { &Route::strided(2, 0, 1) },
        (Bits32, Bits8) => const { &Route::strided(4, 0, 1) },
        (Bits32, Bits16) => const { &Route::strided(4, 0, 2) },
        (Bits64, Bits16) => const { &Route::strided(8, 0, 2) },
        (Bits64, Bits32) => const { &Route::strided(8, 0, 4) },
        _ => unreachable!("no instruction narrows lanes so"),
    };
    s.permute(route, low, high)
}

#[inline(always)]
fn clamp<S: Simd>(s: S, width: Width, signed: bool, v: S::V, (min, max): (i64, i64)) -> S::V {
    s.min(width, signed, s.max(width, signed, v, s.splat(width, min)), s.splat(width, max))
}

#[inline(always)]
pub(super) fn upshift<S: Simd, const N: usize, const M: usize>(
    s: S,
    scaling: Scaling,
    source: &[W; N],
) -> ([S::V; 2], bool) {
    let Scaling { narrow, signed, .. } = scaling;
    let (wide, shift) = (scaling.wide(M / N), scaling.shift % 64);
    if shift + narrow.bits() + u32::from(!signed) > wide.bits() {
        let (result, overflow) = rarely(move || scale::upshift::<N, M>(scaling, source));
        return (result.load(s), overflow);
    }
    let bytes = source.as_bytes();
    let low = s.widen(narrow, wide, signed, bytes);
    let high = if M == 4 { s.widen(narrow, wide, signed, &bytes[bytes.len() / 2..]) } else { low };
    ([s.shift_left(wide, low, shift), s.shift_left(wide, high, shift)], false)
}

/// What to add to the `shift` bits that are dropped, so that they carry where the value goes up.
/// `negative` and `odd` are 1 or 0 in each lane, and `shift` is not zero.
#[inline(always)]
fn rounding_bias<S: Simd>(
    s: S,
    width: Width,
    (nearest, direction): (bool, Direction),
    shift: u32,
    negative: S::V,
    odd: S::V,
) -> S::V {
    let one = s.splat(width, 1);
    let up = match direction {
        Direction::Down => s.zero(),
        Direction::Up => one,
        Direction::TowardZero => negative,
        Direction::AwayFromZero => s.xor(negative, one),
        Direction::ToEven => odd,
        Direction::ToOdd => s.xor(odd, one),
    };
    if nearest {
        s.add(width, up, s.splat(width, (1 << (shift - 1)) - 1))
    } else {
        s.sub(width, s.shift_left(width, up, shift), up)
    }
}

#[inline(always)]
fn divide<S: Simd>(s: S, width: Width, rounding: Rounding, shift: u32, v: S::V) -> S::V {
    let floor = s.shift_right(width, true, v, shift);
    let negative = s.shift_right(width, false, v, width.bits() - 1);
    let odd = s.and(floor, s.splat(width, 1));
    let mode = (rounding.is_nearest(), rounding.direction());
    let bias = rounding_bias(s, width, mode, shift, negative, odd);
    let dropped = s.and(v, s.splat(width, (1 << shift) - 1));
    s.add(width, floor, s.shift_right(width, false, s.add(width, dropped, bias), shift))
}

#[inline(always)]
pub(super) fn shift_round_saturate<S: Simd, const M: usize, const N: usize>(
    s: S,
    scaling: Scaling,
    rounding: Rounding,
    source: &[W; M],
) -> (S::V, bool) {
    let (wide, shift) = (scaling.wide(M / N), scaling.shift % 64);
    let [low, high] = lanes::load_all(s, source);
    let (wrapped, exact);
    if shift >= scale::FIRST_LEFT_SHIFT {
        // A bound far outside any result's range keeps the shift from overflowing the lane.
        let (left, bound) = (64 - shift, 1 << (wide.bits() - 6));
        let range = (-bound, bound);
        let bounded = [clamp(s, wide, true, low, range), clamp(s, wide, true, high, range)];
        wrapped = [s.shift_left(wide, low, left), s.shift_left(wide, high, left)];
        exact = [s.shift_left(wide, bounded[0], left), s.shift_left(wide, bounded[1], left)];
    } else if shift >= wide.bits() {
        let (result, overflow) =
            rarely(move || scale::shift_round_saturate::<M, N>(scaling, rounding, source));
        return (result.load(s)[0], overflow);
    } else {
        exact = if rounding == Rounding::FLOOR || shift == 0 {
            [s.shift_right(wide, true, low, shift), s.shift_right(wide, true, high, shift)]
        } else {
            [divide(s, wide, rounding, shift, low), divide(s, wide, rounding, shift, high)]
        };
        wrapped = exact;
    }
    let range = scaling.saturation.range(scaling.narrow, scaling.signed);
    let clamped = [clamp(s, wide, true, exact[0], range), clamp(s, wide, true, exact[1], range)];
    let overflow = !s.is_zero(s.or(s.xor(clamped[0], exact[0]), s.xor(clamped[1], exact[1])));
    let chosen = if scaling.saturation == Saturation::Wrap { wrapped } else { clamped };
    (truncate(s, wide, scaling.narrow, chosen), overflow)
}

#[inline(always)]
pub(super) fn pack<S: Simd>(
    s: S,
    narrow: Width,
    signed: bool,
    saturation: Saturation,
    mut v: S::V,
) -> W {
    if saturation.clamps_pack(signed) {
        v = clamp(s, Width::of(2 * narrow.bits()), signed, v, saturation.range(narrow, signed));
    }
    if narrow == Bits4 {
        let nibbles = s.and(v, s.splat(Bits8, 0xf));
        v = s.or(nibbles, s.shift_right(Bits16, false, nibbles, 4));
    }
    s.store(truncate(s, Bits16, Bits8, [v, v]))[0]
}

#[inline(always)]
pub(super) fn unpack<S: Simd>(s: S, narrow: Width, signed: bool, source: &W) -> S::V {
    if narrow == Bits8 {
        return s.widen(Bits8, Bits16, signed, &source.0);
    }
    let bytes = s.widen(Bits8, Bits16, false, &source.0);
    lanes::extend_nibbles(s, signed, s.or(bytes, s.shift_left(Bits16, bytes, 4)))
}

#[inline(always)]
pub(super) fn to_fp32<S: Simd>(s: S, source: &W) -> S::V {
    s.shift_left(Bits32, s.widen(Bits16, Bits32, false, &source.0), 16)
}

#[inline(always)]
pub(super) fn to_bf16<S: Simd>(s: S, rounding: Rounding, v: S::V) -> W {
    let direction = rounding.direction().of_magnitude();
    let negative = s.shift_right(Bits32, false, v, 31);
    let odd = s.and(s.shift_right(Bits32, false, v, 16), s.splat(Bits32, 1));
    let bias = rounding_bias(s, Bits32, (rounding.is_nearest(), direction), 16, negative, odd);
    let mut rounded = s.add(Bits32, v, bias);

    let magnitude = s.and(v, s.splat(Bits32, i64::from(!SIGN)));
    let not_a_number = s.less(Bits32, true, s.splat(Bits32, i64::from(INFINITY)), magnitude);
    if not_a_number != 0 {
        std::hint::cold_path();
        let kept = s.max(Bits32, true, magnitude, s.splat(Bits32, i64::from(INFINITY + (1 << 16))));
        rounded = s.blend(Bits32, not_a_number, rounded, s.or(kept, s.xor(v, magnitude)));
    }
    s.store(s.permute(const { &Route::strided(4, 2, 2) }, rounded, rounded))[0]
}

#[inline(always)]
pub(super) fn floor<S: Simd>(s: S, source: &W, shift: u32) -> S::V {
    let value = to_fp32(s, source);
    let scale = s.splat(Bits32, i64::from(float::floor_scale(shift).to_bits()));
    let scaled = s.float_multiply(value, scale);
    let result = s.float_to_integer(s.float_floor(scaled));

    // A negative value may have underflowed to zero, and the host does not clamp upwards.
    let negative = s.less(Bits32, false, s.splat(Bits32, i64::from(SIGN)), value);
    let result =
        s.blend(Bits32, negative, result, s.min(Bits32, true, result, s.splat(Bits32, -1)));
    let limit = s.splat(Bits32, i64::from((i32::MAX as f32).to_bits() - 1));
    let negative_nan = s.less(Bits32, false, s.splat(Bits32, i64::from(SIGN | INFINITY)), value);
    let too_large = s.less(Bits32, true, limit, scaled) | negative_nan;
    s.blend(Bits32, too_large, result, s.splat(Bits32, i64::from(i32::MAX)))
}
