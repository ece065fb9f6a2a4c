//! Conversions between integer lanes of different widths.

use crate::value::{W, Width, X, from_lanes, lane};

/// A shift register from here to 63 means -4 to -1 to `vsrs`, as the AIE API allows.
pub(crate) const FIRST_LEFT_SHIFT: u32 = 60;

/// A value of `crRnd`. Bit 3 chooses rounding to nearest; the other bits say which way a tie goes
/// or, without bit 3, any inexact value. Silicon treats the six unnamed values by the same rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rounding(u8);

/// The way that a value goes when the mode leaves a choice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Towards negative infinity.
    Down,
    /// Towards positive infinity.
    Up,
    /// To the smaller magnitude.
    TowardZero,
    /// To the larger magnitude.
    AwayFromZero,
    /// To the even neighbour.
    ToEven,
    /// To the odd neighbour.
    ToOdd,
}

impl Direction {
    /// The direction that does the same to a float's bits, taken as an integer. Those are a sign and
    /// a magnitude, so the directions by value and by magnitude trade places.
    #[inline(always)]
    pub const fn of_magnitude(self) -> Direction {
        match self {
            Direction::Down => Direction::TowardZero,
            Direction::Up => Direction::AwayFromZero,
            Direction::TowardZero => Direction::Down,
            Direction::AwayFromZero => Direction::Up,
            parity => parity,
        }
    }
}

impl Rounding {
    /// Towards negative infinity; the value at reset.
    pub const FLOOR: Rounding = Rounding(0);
    /// To nearest, with ties to even.
    pub const NEAREST_EVEN: Rounding = Rounding(12);

    /// The mode that the low four bits of `register` select.
    #[inline(always)]
    pub const fn from_bits(register: u32) -> Rounding {
        Rounding(register as u8 & 0xf)
    }

    /// Whether it rounds to nearest, so that the direction only settles ties.
    #[inline(always)]
    pub const fn is_nearest(self) -> bool {
        self.0 & 8 != 0
    }

    /// The way that a value goes when the mode leaves a choice.
    #[inline(always)]
    pub const fn direction(self) -> Direction {
        match self.0 & 7 {
            0 => Direction::Down,
            1 => Direction::Up,
            2 => Direction::TowardZero,
            3 => Direction::AwayFromZero,
            4 | 6 => Direction::ToEven,
            _ => Direction::ToOdd,
        }
    }

    /// `value / 2^shift`, rounded. `shift` is below 63.
    #[inline(always)]
    pub(crate) fn divide(self, value: i64, shift: u32) -> i64 {
        let (floor, dropped) = (value >> shift, value & ((1 << shift) - 1));
        let up = match self.direction() {
            Direction::Down => false,
            Direction::Up => true,
            Direction::TowardZero => value < 0,
            Direction::AwayFromZero => value >= 0,
            Direction::ToEven => floor & 1 == 1,
            Direction::ToOdd => floor & 1 == 0,
        };
        let increment = if self.is_nearest() {
            2 * dropped + i64::from(up) > 1 << shift && dropped != 0
        } else {
            up && dropped != 0
        };
        floor + i64::from(increment)
    }
}

/// A value of `crSat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Saturation {
    /// Keep the low bits; the value at reset.
    Wrap,
    /// Clamp to the range of the lane.
    Clamp,
    /// Undocumented. It acts as `Symmetric`, except that a signed pack wraps.
    Reserved,
    /// Clamp, leaving out the most negative value of a signed lane.
    Symmetric,
}

impl Saturation {
    /// The mode that the low two bits of `register` select.
    #[inline(always)]
    pub const fn from_bits(register: u32) -> Saturation {
        match register & 3 {
            0 => Saturation::Wrap,
            1 => Saturation::Clamp,
            2 => Saturation::Reserved,
            _ => Saturation::Symmetric,
        }
    }

    /// The least and greatest values that a lane of at most 32 bits may take.
    #[inline(always)]
    pub const fn range(self, width: Width, signed: bool) -> (i64, i64) {
        let max = (1 << (width.bits() - signed as u32)) - 1;
        let symmetric = self as i64 >= Saturation::Reserved as i64;
        (if signed { symmetric as i64 - max - 1 } else { 0 }, max)
    }

    /// Whether `vpack` clamps.
    #[inline(always)]
    pub(crate) const fn clamps_pack(self, signed: bool) -> bool {
        !matches!((self, signed), (Saturation::Wrap, _) | (Saturation::Reserved, true))
    }
}

/// How values move between vector lanes and accumulator lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaling {
    /// The width of the vector's lanes.
    pub narrow: Width,
    /// Whether the vector's lanes are signed. The accumulator's always are.
    pub signed: bool,
    /// The shift register, of which six bits count.
    pub shift: u32,
    /// What to do with a result that does not fit.
    pub saturation: Saturation,
}

impl Scaling {
    /// The width of the accumulator's lanes, which must be 32 or 64 bits.
    #[inline(always)]
    pub(crate) const fn wide(self, ratio: usize) -> Width {
        Width::of(self.narrow.bits() * ratio as u32)
    }
}

#[inline(always)]
pub(crate) fn upshift<const N: usize, const M: usize>(
    scaling: Scaling,
    source: &[W; N],
) -> ([W; M], bool) {
    let wide = scaling.wide(M / N);
    let max = i128::from(i64::MAX >> (64 - wide.bits()));
    let mut overflow = false;
    let result = from_lanes(wide, |i| {
        let value = lane(source, scaling.narrow, scaling.signed, i);
        let exact = i128::from(value) << (scaling.shift % 64);
        let clamped = exact.clamp(-max - 1, max);
        overflow |= clamped != exact;
        (if scaling.saturation == Saturation::Wrap { exact } else { clamped }) as i64
    });
    (result, overflow)
}

#[inline(always)]
pub(crate) fn shift_round_saturate<const M: usize, const N: usize>(
    scaling: Scaling,
    rounding: Rounding,
    source: &[W; M],
) -> ([W; N], bool) {
    let wide = scaling.wide(M / N);
    let (min, max) = scaling.saturation.range(scaling.narrow, scaling.signed);
    let mut overflow = false;
    let result = from_lanes(scaling.narrow, |i| {
        let value = lane(source, wide, true, i);
        let (wrapped, exact) = match scaling.shift % 64 {
            left @ FIRST_LEFT_SHIFT.. => {
                (value << (64 - left), value.saturating_mul(1 << (64 - left)))
            }
            right => (rounding.divide(value, right), rounding.divide(value, right)),
        };
        let clamped = exact.clamp(min, max);
        overflow |= clamped != exact;
        if scaling.saturation == Saturation::Wrap { wrapped } else { clamped }
    });
    (result, overflow)
}

#[inline(always)]
pub(crate) fn pack(narrow: Width, signed: bool, saturation: Saturation, source: &X) -> W {
    let (min, max) = saturation.range(narrow, signed);
    let [result] = from_lanes(narrow, |i| {
        let value = lane(source, Width::of(2 * narrow.bits()), signed, i);
        if saturation.clamps_pack(signed) { value.clamp(min, max) } else { value }
    });
    result
}

#[inline(always)]
pub(crate) fn unpack(narrow: Width, signed: bool, source: &W) -> X {
    from_lanes(Width::of(2 * narrow.bits()), |i| lane(&[*source], narrow, signed, i))
}
