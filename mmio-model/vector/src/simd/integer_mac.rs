//! The integer multiplier and adder.

use zerocopy::IntoBytes;

use super::plan::{Kernel, Plan};
use super::{Outlined, Simd, lanes};
use crate::mac::{Addends, MacControl, MacShape, integer};
use crate::value::Width::{self, Bits4, Bits8, Bits16, Bits32, Bits64};
use crate::value::{Acc, X};

/// 1024 bits in host registers.
pub(super) type Pair<S> = [<S as Simd>::V; 2];

#[inline(always)]
pub(super) fn dense<S: Outlined>(
    s: S,
    shape: MacShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, Acc>,
) -> Pair<S> {
    let (Some(plan), 0) = (Plan::dense(shape), control.negated_slots()) else {
        std::hint::cold_path();
        return s.unusual_mac(shape, control, a, b, addends).load(s);
    };
    if shape == MacShape::I16xI16Elements {
        // With one term to a lane, widening both factors beats correcting for unsigned ones.
        let (a, b) = (widen(s, control.a_signed(), a), widen(s, control.b_signed(), b));
        let products = [s.multiply_words(a[0], b[0]), s.multiply_words(a[1], b[1])];
        return add(s, Bits32, control, products, addends);
    }
    multiply_add(s, plan, control, [s.load(a), s.zero()], [s.load(b), s.zero()], addends)
}

#[inline(always)]
fn widen<S: Simd>(s: S, signed: bool, [low, high]: &X) -> Pair<S> {
    if signed {
        [s.widen(Bits16, Bits32, true, &low.0), s.widen(Bits16, Bits32, true, &high.0)]
    } else {
        [s.widen(Bits16, Bits32, false, &low.0), s.widen(Bits16, Bits32, false, &high.0)]
    }
}

/// A whole operation whose word negates no slots.
#[inline(always)]
pub(super) fn multiply_add<S: Simd>(
    s: S,
    plan: &Plan,
    control: MacControl,
    a: Pair<S>,
    b: Pair<S>,
    addends: Addends<'_, Acc>,
) -> Pair<S> {
    let products = multiply(s, plan, (control.a_signed(), control.b_signed()), a, b, None);
    add(s, accumulator_width(plan), control, products, addends)
}

/// A reserved shape, or negated slots, whose products come off the whole sum twice.
#[inline(always)]
pub(super) fn unusual<S: Simd>(
    s: S,
    shape: MacShape,
    control: MacControl,
    a: &X,
    b: &X,
    addends: Addends<'_, Acc>,
) -> Acc {
    let Some(plan) = Plan::dense(shape) else {
        return integer::dense(shape, control, a, b, addends);
    };
    let (a, b) = ([s.load(a), s.zero()], [s.load(b), s.zero()]);
    let (width, signed) = (accumulator_width(plan), (control.a_signed(), control.b_signed()));
    let mut products = multiply(s, plan, signed, a, b, None);
    let negated = multiply(s, plan, signed, a, b, Some(control.negated_slots()));
    for (product, negated) in products.iter_mut().zip(negated) {
        *product = s.sub(width, *product, s.add(width, negated, negated));
    }
    lanes::store_all(s, add(s, width, control, products, addends))
}

#[inline(always)]
fn accumulator_width(plan: &Plan) -> Width {
    if plan.geometry.lanes == 32 { Bits32 } else { Bits64 }
}

/// The sums of all products, or of those that enter `only_slots`.
#[inline(always)]
fn multiply<S: Simd>(
    s: S,
    plan: &Plan,
    signed: (bool, bool),
    a: Pair<S>,
    b: Pair<S>,
    only_slots: Option<u8>,
) -> Pair<S> {
    let low = multiply_vector(s, plan, 0, signed, a, b, only_slots);
    if plan.vectors == 2 {
        return [low, multiply_vector(s, plan, 1, signed, a, b, only_slots)];
    }
    // Products with a byte fit 32 bits, even where the accumulator has 64.
    let [first, second] = s.store(low);
    [
        s.widen(Bits32, Bits64, true, first.as_bytes()),
        s.widen(Bits32, Bits64, true, second.as_bytes()),
    ]
}

#[inline(always)]
fn multiply_vector<S: Simd>(
    s: S,
    plan: &Plan,
    vector: usize,
    signed: (bool, bool),
    mut a: Pair<S>,
    b: Pair<S>,
    only_slots: Option<u8>,
) -> S::V {
    // The host multiplies an unsigned byte by a signed one. If A and B are alike, offsetting A by
    // 128 makes it the other kind, and the offset's own products come off at the end.
    let offsets = plan.kernel == Kernel::Bytes && signed.0 == signed.1;
    let offset = s.splat(Bits8, if offsets { 0x80 } else { 0 });
    a = [s.xor(a[0], offset), s.xor(a[1], offset)];

    let (mut sum, mut excess) = (s.zero(), s.zero());
    unrolled!(index in 0..plan.steps_per_vector, first [0 1 2 3] {
        let step = &plan.steps[vector * plan.steps_per_vector + index];
        let mut a = s.permute(&step.a, a[0], a[1]);
        let mut b = s.permute(&step.b, b[0], b[1]);
        if let Some(slots) = only_slots {
            let chosen = s.and(s.load_whole(&step.slots), s.splat(Bits8, i64::from(slots)));
            let factor = if plan.kernel == Kernel::Bytes { &mut b } else { &mut a };
            *factor = s.blend(Bits8, s.less(Bits8, false, s.zero(), chosen), s.zero(), *factor);
        }
        sum = match plan.kernel {
            Kernel::Bytes => {
                if plan.geometry.b == Bits4 {
                    // Odd columns are the high nibbles.
                    let low = s.blend(Bits32, 0xaaaa, b, s.shift_right(Bits32, false, b, 4));
                    b = lanes::extend_nibbles(s, signed.1, low);
                }
                if offsets {
                    excess = dot_bytes(s, excess, offset, b, signed.1);
                }
                dot_bytes(s, sum, a, b, signed.1)
            }
            Kernel::Pairs => s.add(Bits32, sum, pairs(s, plan, signed, a, b)),
            Kernel::Quads => s.add(Bits64, sum, quads(s, signed, a, b)),
            Kernel::Singles | Kernel::Floats => s.add(Bits64, sum, singles(s, plan, signed, a, b)),
        };
    });
    s.sub(Bits32, sum, excess)
}

#[inline(always)]
fn dot_bytes<S: Simd>(s: S, sum: S::V, a: S::V, b: S::V, b_signed: bool) -> S::V {
    if b_signed { s.dot_bytes(sum, a, b) } else { s.dot_bytes(sum, b, a) }
}

#[inline(always)]
fn pairs<S: Simd>(s: S, plan: &Plan, signed: (bool, bool), a: S::V, b: S::V) -> S::V {
    let a = s.shift_right(Bits16, signed.0, a, 16 - plan.geometry.a.bits());
    let b = s.shift_right(Bits16, signed.1, b, 16 - plan.geometry.b.bits());
    // The host reads an unsigned element with its top bit set as 2^16 too small.
    let mut excess = s.zero();
    if plan.geometry.a == Bits16 && !signed.0 {
        excess = s.dot_pairs(s.shift_right(Bits16, true, a, 15), b);
    }
    if plan.geometry.b == Bits16 && !signed.1 {
        excess = s.add(Bits32, excess, s.dot_pairs(a, s.shift_right(Bits16, true, b, 15)));
    }
    s.sub(Bits32, s.dot_pairs(a, b), s.shift_left(Bits32, excess, 16))
}

#[inline(always)]
fn quads<S: Simd>(s: S, signed: (bool, bool), mut a: S::V, mut b: S::V) -> S::V {
    // An unsigned element is a signed one plus 2^15; `cross` collects what that multiplies.
    let (top, one) = (s.splat(Bits16, 0x8000), s.splat(Bits16, 1));
    let mut cross = s.splat(Bits32, if signed == (false, false) { 2 << 15 } else { 0 });
    if !signed.1 {
        b = s.xor(b, top);
    }
    if !signed.0 {
        a = s.xor(a, top);
        cross = s.add(Bits32, cross, s.dot_pairs(one, b));
    }
    if !signed.1 {
        cross = s.add(Bits32, cross, s.dot_pairs(a, one));
    }
    let cross = s.shift_left(Bits64, add_halves(s, cross), 15);
    s.add(Bits64, add_halves(s, s.dot_pairs(a, b)), cross)
}

/// Adds the halves of each 64-bit lane, which lie in `1 - 2^31..=2^31` as a sum of two products
/// does.
#[inline(always)]
fn add_halves<S: Simd>(s: S, v: S::V) -> S::V {
    let bias = i64::from(i32::MAX);
    let unsigned = s.add(Bits32, v, s.splat(Bits32, bias));
    let low = s.and(unsigned, s.splat(Bits64, i64::from(u32::MAX)));
    let sum = s.add(Bits64, low, s.shift_right(Bits64, false, unsigned, 32));
    s.sub(Bits64, sum, s.splat(Bits64, 2 * bias))
}

#[inline(always)]
fn singles<S: Simd>(s: S, plan: &Plan, signed: (bool, bool), a: S::V, b: S::V) -> S::V {
    let a = s.shift_right(Bits32, signed.0, a, 32 - plan.geometry.a.bits());
    let b = s.shift_right(Bits32, signed.1, b, 32 - plan.geometry.b.bits());
    let product = s.multiply_low_halves(a, b);
    if plan.geometry.a != Bits32 || signed.0 {
        return product;
    }
    // The host reads an unsigned element with its top bit set as 2^32 too small.
    let missing = s.and(s.shift_right(Bits32, true, a, 31), b);
    s.add(Bits64, product, s.shift_left(Bits64, missing, 32))
}

/// Gives `products` their sign and adds the accumulators.
#[inline(always)]
pub(super) fn add<S: Simd>(
    s: S,
    width: Width,
    control: MacControl,
    products: Pair<S>,
    addends: Addends<'_, Acc>,
) -> Pair<S> {
    let mut sum =
        if control.zeroes_first() { [s.zero(); 2] } else { lanes::load_all(s, addends.first) };
    if control.alters_first() {
        std::hint::cold_path();
        let shift = control.first_shift();
        let shifted = [s.shift_left(width, sum[0], shift), s.shift_left(width, sum[1], shift)];
        sum = add_or_sub(s, width, control.negates_first(), [s.zero(); 2], shifted);
    }
    if let Some(second) = addends.second {
        sum = add_or_sub(s, width, control.negates_second(), sum, lanes::load_all(s, second));
    }
    add_or_sub(s, width, control.negates_product(), sum, products)
}

#[inline(always)]
fn add_or_sub<S: Simd>(s: S, width: Width, subtract: bool, a: Pair<S>, b: Pair<S>) -> Pair<S> {
    if subtract {
        [s.sub(width, a[0], b[0]), s.sub(width, a[1], b[1])]
    } else {
        [s.add(width, a[0], b[0]), s.add(width, a[1], b[1])]
    }
}
