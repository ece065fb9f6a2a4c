//! The lane adder and comparator.

use crate::value::{Width, X, from_lanes, lane};

/// An operation on integer lanes `a` and `b`. Results wrap. Each also gives a mask with one bit for
/// each lane, which is zero where no condition is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a - b`, and `a < b`. `vlt` keeps only the mask.
    SubLt,
    /// `a - b`, and `a >= b`. `vge` keeps only the mask.
    SubGe,
    /// The larger, and `a < b`.
    MaxLt,
    /// The smaller, and `a >= b`.
    MinGe,
    /// `a - b` or zero, whichever is larger, and `a < b`.
    MaxDiffLt,
    /// `|a|`, and `a > 0`.
    AbsGtz,
    /// `-a`, and `a > 0`.
    NegGtz,
    /// `!a`, and `a < 0`.
    NotLtz,
    /// `a`, and `a == 0`.
    Eqz,
}

/// An operation on bf16 lanes `a` and `b`. A comparison with NaN is false, and -0 is below +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    /// `b` where `a < b`, else `a`. `vlt.bf16` keeps only the mask.
    MaxLt,
    /// `b` where `a >= b`, else `a`. `vge.bf16` keeps only the mask.
    MinGe,
}

#[inline(always)]
pub(crate) fn integer(op: LaneOp, width: Width, signed: bool, a: &X, b: &X) -> (X, u64) {
    let mut mask = 0;
    let result = from_lanes(width, |i| {
        let (a, b) = (lane(a, width, signed, i), lane(b, width, signed, i));
        let (value, condition) = match op {
            LaneOp::Add => (a + b, false),
            LaneOp::Sub => (a - b, false),
            LaneOp::And => (a & b, false),
            LaneOp::Or => (a | b, false),
            LaneOp::SubLt => (a - b, a < b),
            LaneOp::SubGe => (a - b, a >= b),
            LaneOp::MaxLt => (a.max(b), a < b),
            LaneOp::MinGe => (a.min(b), a >= b),
            LaneOp::MaxDiffLt => ((a - b).max(0), a < b),
            LaneOp::AbsGtz => (a.abs(), a > 0),
            LaneOp::NegGtz => (-a, a > 0),
            LaneOp::NotLtz => (!a, a < 0),
            LaneOp::Eqz => (a, a == 0),
        };
        mask |= u64::from(condition) << i;
        value
    });
    (result, mask)
}

#[inline(always)]
pub(crate) fn bf16(op: FloatOp, a: &X, b: &X) -> (X, u64) {
    let value =
        |vector: &X, i| f32::from_bits((lane(vector, Width::Bits16, false, i) << 16) as u32);
    let mut mask = 0;
    for i in 0..Width::Bits16.lanes() {
        let (a, b) = (value(a, i), value(b, i));
        let holds = a.total_cmp(&b).is_lt() == (op == FloatOp::MaxLt);
        mask |= u64::from(holds && !a.is_nan() && !b.is_nan()) << i;
    }
    (select(Width::Bits16, a, b, mask), mask)
}

#[inline(always)]
pub(crate) fn add_sub(width: Width, a: &X, b: &X, subtract: u64) -> X {
    from_lanes(width, |i| {
        let (a, b) = (lane(a, width, false, i), lane(b, width, false, i));
        if subtract >> i & 1 == 1 { a - b } else { a + b }
    })
}

#[inline(always)]
pub(crate) fn select(width: Width, a: &X, b: &X, take_b: u64) -> X {
    from_lanes(width, |i| {
        let (a, b) = (lane(a, width, false, i), lane(b, width, false, i));
        if take_b >> i & 1 == 1 { b } else { a }
    })
}
