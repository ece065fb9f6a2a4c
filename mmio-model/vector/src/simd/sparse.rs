//! Sparse multiplications: B gets its zeros back, and a dense plan of twice the depth follows.

use super::integer_mac::Pair;
use super::plan::Plan;
use super::{Route, Simd, float_mac, integer_mac, lanes};
use crate::float::FloatFlags;
use crate::mac::{self, Addends, FloatShape, MacControl, MacShape, Sparse};
use crate::value::Width::Bits8;
use crate::value::{Acc, X, Y};

/// A sparse mode.
struct Mode {
    plan: Plan,
    /// The bytes in an element of B, or in a pair of nibbles.
    size: usize,
    /// For each half of the expanded B and each stored slot: the byte that its group has there.
    slots: [[Route; 2]; 2],
}

impl Mode {
    const fn new(plan: Plan) -> Mode {
        let (size, inner) = (plan.geometry.b.bits().div_ceil(8) as usize, plan.geometry.terms);
        let columns = 128 / size / inner;
        let mut sources = [[[0; 64]; 2]; 2];
        let mut byte = 0;
        while byte < 128 {
            let (column, group) = (byte / size / inner, byte / size % inner / 4);
            let first = (2 * group * columns + column) * size + byte % size;
            sources[byte / 64][0][byte % 64] = first as u8;
            sources[byte / 64][1][byte % 64] = (first + columns * size) as u8;
            byte += 1;
        }
        let [low, high] = &sources;
        let slots = [
            [Route::new(&low[0]), Route::new(&low[1])],
            [Route::new(&high[0]), Route::new(&high[1])],
        ];
        Mode { plan, size, slots }
    }

    #[inline(always)]
    fn expand<S: Simd>(&self, s: S, b: Sparse<'_>) -> Pair<S> {
        let stored = s.load(b.stored);
        let mut expanded = [s.zero(); 2];
        for (half, expanded) in expanded.iter_mut().enumerate() {
            let masks = slot_masks((b.mask >> (64 * half)) as u64, self.size);
            for (route, mask) in self.slots[half].iter().zip(masks) {
                *expanded = s.blend(Bits8, mask, *expanded, s.permute(route, stored, stored));
            }
        }
        expanded
    }
}

#[inline(always)]
fn load_y<S: Simd>(s: S, a: &Y) -> Pair<S> {
    let halves = a.as_chunks().0;
    [s.load(&halves[0]), s.load(&halves[1])]
}

/// The bytes that come from each stored slot: `stored_positions` for all groups at once.
#[inline(always)]
fn slot_masks(mask: u64, size: usize) -> [u64; 2] {
    let (kept, groups, element) = match size {
        1 => (mask, 0x1111_1111_1111_1111, 0b1),
        _ => (mask | mask >> 1, 0x0101_0101_0101_0101, 0b11),
    };
    let [p0, p1, p2, p3] = [0, 1, 2, 3].map(|position| kept >> (position * size) & groups);
    let valid = !(p0 & p1 & (p2 | p3) | p2 & p3 & (p0 | p1));
    let at = |position: usize, groups: u64| ((groups & valid) * element) << (position * size);
    [at(0, p0) | at(1, p1 & !p0) | at(2, p2 & p3), at(1, p1 & p0) | at(2, p2 & !p3) | at(3, p3)]
}

#[inline(always)]
pub(super) fn integer<S: Simd>(
    s: S,
    control: MacControl,
    a: &Y,
    b: Sparse<'_>,
    addends: Addends<'_, Acc>,
) -> Acc {
    macro_rules! modes {
        ($($shape:ident)*) => {
            match MacShape::of_sparse_key(control.key()) {
                $(Some(MacShape::$shape) if control.negated_slots() == 0 => {
                    const { &Mode::new(Plan::integer(MacShape::$shape, true)) }
                })*
                _ => return mac::integer::sparse(control, a, b, addends),
            }
        };
    }
    let mode = modes! {
        I8xI4Matrix4x16x8 I8xI8Matrix4x8x8 WideI16xI8Matrix2x8x8 WideI16xI16Matrix2x4x8
    };
    let (a, b) = (load_y(s, a), mode.expand(s, b));
    lanes::store_all(s, integer_mac::multiply_add(s, &mode.plan, control, a, b, addends))
}

const FLOAT_MODE: &Mode = &Mode::new(Plan::float(FloatShape::Matrix4x8x4, true));

struct SparseMatrix;

impl float_mac::Mode for SparseMatrix {
    const PLAN: &'static Plan = &FLOAT_MODE.plan;
}

#[inline(always)]
pub(super) fn float<S: Simd>(
    s: S,
    control: MacControl,
    a: &Y,
    b: Sparse<'_>,
    addends: Addends<'_, X>,
    enabled: FloatFlags,
) -> (X, FloatFlags) {
    // A zero differs from an absent element only against infinity or NaN, which are not moderate.
    if enabled == FloatFlags::NONE
        && control.negated_slots() == 0
        && FloatShape::of_sparse_key(control.key()).is_some()
    {
        let factors = [load_y(s, a), FLOAT_MODE.expand(s, b)];
        if let Some(result) = float_mac::sum::<S, SparseMatrix, 2>(s, control, factors, addends) {
            return (s.store(result), FloatFlags::NONE);
        }
    }
    mac::float::sparse(control, a, b, addends, enabled)
}
