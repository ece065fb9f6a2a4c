//! The operations that host SIMD speeds up.

use super::{Outlined, Route, convert, float_mac, integer_mac, lanes, rarely};
use crate::permute::{self, SHUFFLE_MODES, SHUFFLES};
use crate::{
    Acc, Addends, Datapath, FloatFlags, FloatOp, FloatShape, LaneOp, MacControl, MacShape,
    Rounding, Saturation, Scaling, Sparse, W, Width, X, Y, float,
};

static SHUFFLE_ROUTES: [Route; SHUFFLE_MODES] = {
    let mut routes = [Route::EMPTY; SHUFFLE_MODES];
    let mut mode = 0;
    while mode < SHUFFLE_MODES {
        routes[mode] = Route::new(&SHUFFLES[mode]);
        mode += 1;
    }
    routes
};

impl<S: Outlined> Datapath for S {
    #[inline(always)]
    fn alu(self, op: LaneOp, width: Width, signed: bool, a: &X, b: &X) -> (X, u64) {
        let (value, mask) = lanes::integer(self, op, width, signed, self.load(a), self.load(b));
        (self.store(value), mask)
    }

    #[inline(always)]
    fn alu_bf16(self, op: FloatOp, a: &X, b: &X) -> (X, u64) {
        let (value, mask) = lanes::bf16(self, op, self.load(a), self.load(b));
        (self.store(value), mask)
    }

    #[inline(always)]
    fn add_sub(self, width: Width, a: &X, b: &X, subtract: u64) -> X {
        let (a, b) = (self.load(a), self.load(b));
        self.store(self.blend(width, subtract, self.add(width, a, b), self.sub(width, a, b)))
    }

    #[inline(always)]
    fn select(self, width: Width, a: &X, b: &X, take_b: u64) -> X {
        self.store(self.blend(width, take_b, self.load(a), self.load(b)))
    }

    #[inline(always)]
    fn broadcast(self, width: Width, value: u64) -> X {
        self.store(self.splat(width, value as i64))
    }

    #[inline(always)]
    fn insert(self, width: Width, a: &X, index: u32, value: u64) -> X {
        let index = index as usize % width.lanes();
        let (unit, mask) = if width == Width::Bits64 {
            (Width::Bits32, 3 << (2 * index))
        } else {
            (width, 1 << index)
        };
        self.store(self.blend(unit, mask, self.load(a), self.splat(width, value as i64)))
    }

    #[inline(always)]
    fn shift(self, a: &X, b: &X, bytes: u32) -> X {
        self.store(self.window(self.load(a), self.load(b), bytes.min(128) as usize))
    }

    #[inline(always)]
    fn shift_align(self, a: &X, step: u32, b: &X, bytes: u32) -> X {
        let shifted = self.shift(a, b, bytes);
        let Some(offset) = permute::alignment_offset(step, bytes) else { return shifted };
        let advanced = self.window(self.load(a), self.zero(), offset as usize);
        self.store(self.blend(Width::Bits8, u64::MAX >> bytes, self.load(&shifted), advanced))
    }

    #[inline(always)]
    fn shuffle(self, a: &X, b: &X, mode: u32) -> X {
        let route = &SHUFFLE_ROUTES[mode as usize % SHUFFLE_MODES];
        self.store(self.permute(route, self.load(a), self.load(b)))
    }

    #[inline(always)]
    fn ups<const N: usize, const M: usize>(
        self,
        scaling: Scaling,
        source: &[W; N],
    ) -> ([W; M], bool) {
        let (value, overflow) = convert::upshift::<S, N, M>(self, scaling, source);
        (lanes::store_all(self, value), overflow)
    }

    #[inline(always)]
    fn srs<const M: usize, const N: usize>(
        self,
        scaling: Scaling,
        rounding: Rounding,
        source: &[W; M],
    ) -> ([W; N], bool) {
        let (value, overflow) =
            convert::shift_round_saturate::<S, M, N>(self, scaling, rounding, source);
        (lanes::store_all(self, [value; 2]), overflow)
    }

    #[inline(always)]
    fn pack(self, narrow: Width, signed: bool, saturation: Saturation, source: &X) -> W {
        convert::pack(self, narrow, signed, saturation, self.load(source))
    }

    #[inline(always)]
    fn unpack(self, narrow: Width, signed: bool, source: &W) -> X {
        self.store(convert::unpack(self, narrow, signed, source))
    }

    #[inline(always)]
    fn to_fp32(self, source: &W) -> X {
        self.store(convert::to_fp32(self, source))
    }

    #[inline(always)]
    fn to_bf16(self, rounding: Rounding, source: &X, enabled: FloatFlags) -> (W, FloatFlags) {
        let flags = match enabled {
            FloatFlags::NONE => FloatFlags::NONE,
            _ => rarely(move || ([], float::to_bf16(rounding, source, enabled).1)).1,
        };
        (convert::to_bf16(self, rounding, self.load(source)), flags)
    }

    #[inline(always)]
    fn floor(self, source: &W, shift: u32, enabled: FloatFlags) -> (X, FloatFlags) {
        let flags = match enabled {
            FloatFlags::NONE => FloatFlags::NONE,
            _ => rarely(move || float::floor(source, shift, enabled)).1,
        };
        (self.store(convert::floor(self, source, shift)), flags)
    }

    #[inline(always)]
    fn mac(
        self,
        shape: MacShape,
        control: MacControl,
        a: &X,
        b: &X,
        addends: Addends<'_, Acc>,
    ) -> Acc {
        lanes::store_all(self, integer_mac::dense(self, shape, control, a, b, addends))
    }

    #[inline(always)]
    fn sparse_mac(
        self,
        control: MacControl,
        a: &Y,
        b: Sparse<'_>,
        addends: Addends<'_, Acc>,
    ) -> Acc {
        self.any_sparse_mac(control, a, b, addends)
    }

    #[inline(always)]
    fn accumulate(self, control: MacControl, addends: Addends<'_, Acc>) -> Acc {
        let none = [self.zero(); 2];
        let sum = match control.accumulator_width() {
            Width::Bits64 => integer_mac::add(self, Width::Bits64, control, none, addends),
            _ => integer_mac::add(self, Width::Bits32, control, none, addends),
        };
        lanes::store_all(self, sum)
    }

    #[inline(always)]
    fn float_mac(
        self,
        shape: FloatShape,
        control: MacControl,
        a: &X,
        b: &X,
        addends: Addends<'_, X>,
        enabled: FloatFlags,
    ) -> (X, FloatFlags) {
        let (value, flags) = float_mac::dense(self, shape, control, a, b, addends, enabled);
        (self.store(value), flags)
    }

    #[inline(always)]
    fn sparse_float_mac(
        self,
        control: MacControl,
        a: &Y,
        b: Sparse<'_>,
        addends: Addends<'_, X>,
        enabled: FloatFlags,
    ) -> (X, FloatFlags) {
        self.any_sparse_float_mac(control, a, b, addends, enabled)
    }
}
