//! Templates for the bf16 multiplier and the fp32 adder.
//!
//! Silicon rounds every term to a grid set by the largest, sums exactly, and rounds once more. The
//! limits on values are those under which `bennu-vector` does the same in host floats.

use bennu_native::{Arg, Class, Code, Code::*, Value};
use bennu_vector::float_limits::{
    ADDEND_EXPONENTS, FACTOR_EXPONENTS, SMALL_ADDEND_BITS, SMALL_FACTOR_BITS, power_of_two,
};
use bennu_vector::{FloatShape, Geometry, MacControl, MacOp, Width as Lane};

use super::lanes::{ADD, AND, COMPARE_UNSIGNED, OR, Predicate, SUB, XOR};
use super::mac::{Configuration, Factor};
use super::{Compiler, Floats, Reason};

const BF16: Lane = Lane::Bits16;
const FP32: Lane = Lane::Bits32;
const MULTIPLY: Code = EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er;
const TO_INTEGER: Code = EVEX_Vcvtps2dq_zmm_k1z_zmmm512b32_er;
const TO_FLOAT: Code = EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er;
const EXPONENT_FIELD: i64 = 0x7f80_0000;
const FRACTION_BITS: i64 = 23;
/// Makes `vrangeps` give the larger magnitude, without a sign.
const LARGER_MAGNITUDE: i32 = 0b1011;

impl Compiler<'_> {
    pub(super) fn float_mac(&mut self, op: MacOp) -> Option<()> {
        let Configuration { word, kept } = self.configuration(4)?;
        let (control, shape) = (op.control(word), FloatShape::decode(word));
        let addends =
            self.float_addends(op, control, kept, 5).filter(|_| control.negated_slots() == 0)?;
        let (a, b) = (self.vector(2), self.vector(3));
        let factors = [self.negated_if(control.negates_product(), BF16, a), b];
        let exact =
            self.job.caution.floats == Floats::SmallIntegers && shape == FloatShape::Matrix4x8x4;
        let result = if exact && addends.len() < 2 {
            self.exact_sum(&shape.geometry(), factors, addends.first().copied())
        } else {
            factors
                .into_iter()
                .for_each(|factor| self.expect_moderate(BF16, FACTOR_EXPONENTS, factor));
            let terms = self.terms(&shape.geometry(), factors);
            self.aligned_sum(&terms, &addends)
        };
        self.set_vectors(self.output(0), &[result]);
        Some(())
    }

    pub(super) fn float_accumulate(&mut self, op: MacOp) -> Option<()> {
        let Configuration { word, kept } = self.configuration(2)?;
        let control = op.control(word);
        let addends = self.float_addends(op, control, kept, 3)?;
        let result = self.aligned_sum(&[], &addends);
        self.set_vectors(self.output(0), &[result]);
        Some(())
    }

    /// The accumulator inputs with their signs, unless the flags in input `mask` are wanted.
    fn float_addends(
        &mut self,
        op: MacOp,
        control: MacControl,
        kept: Option<Value>,
        mask: usize,
    ) -> Option<Vec<Value>> {
        if self.job.caution.floats == Floats::Any
            || control.first_shift() != 0
            || self.mode(mask)? != 0
        {
            return None;
        }
        let inputs = [
            (!control.zeroes_first(), control.negates_first()),
            (op.has_second_addend(), control.negates_second()),
        ];
        let used = inputs.into_iter().enumerate().filter(|(_, (used, _))| *used);
        let signed = used.map(|(input, (_, negated))| {
            let addend = if input == 0 { self.first_addend(0, kept) } else { self.vector(1) };
            self.negated_if(negated, FP32, addend)
        });
        Some(signed.collect())
    }

    fn negated_if(&mut self, negated: bool, lane: Lane, value: Value) -> Value {
        if negated { self.apply_with(XOR, lane, value, 1 << (lane.bits() - 1)) } else { value }
    }

    /// The even and the odd bf16 elements of a vector, as fp32.
    fn elements(&mut self, vector: Value) -> [Value; 2] {
        [self.shift_left(FP32, vector, 16), self.apply_with(AND, FP32, vector, 0xffff_0000)]
    }

    /// The two factors of each term, as fp32.
    fn terms(&mut self, geometry: &Geometry, [a, b]: [Value; 2]) -> Vec<[Value; 2]> {
        let term = |term| {
            let a = self.spread(a, (BF16, FP32), true, |lane| Some(geometry.factors(lane, term).0));
            [a, self.spread(b, (BF16, FP32), true, |lane| Some(geometry.factors(lane, term).1))]
        };
        (0..geometry.terms).map(term).collect()
    }

    /// Leaves unless both masks are clear. Masks that were found clear before are not tested again.
    fn expect_clear(&mut self, masks: [Value; 2], assumed: Floats) {
        if !self.proven.contains(&masks) {
            self.proven.push(masks);
            let flags = self.neither(masks[0], masks[1]);
            self.leave_if(Jne_rel32_64, flags, Reason::Floats(assumed));
        }
    }

    /// The lanes whose magnitude is `2^exponent` or more, and the lanes doubled to drop their sign.
    fn too_large(&mut self, lane: Lane, exponent: i32, value: Value) -> (Value, Value) {
        let doubled = self.apply(ADD.of(lane), value, value);
        let limit = self.splat(lane, 2 * power_of_two(lane, exponent));
        (self.test(COMPARE_UNSIGNED.of(lane), Predicate::AtLeast, doubled, limit), doubled)
    }

    fn expect_moderate(&mut self, lane: Lane, (low, high): (i32, i32), value: Value) {
        let (large, doubled) = self.too_large(lane, high, value);
        // Taking one off makes zero the largest value.
        let lowered = self.apply_with(SUB.of(lane), lane, doubled, 1);
        let limit = self.splat(lane, 2 * power_of_two(lane, low) - 1);
        let tiny = self.test(COMPARE_UNSIGNED.of(lane), Predicate::Less, lowered, limit);
        self.expect_clear([large, tiny], Floats::Moderate);
    }

    fn expect_small_integers(&mut self, lane: Lane, bits: i32, value: Value) {
        let fraction = |it: &mut Self, value: Value| {
            it.program.compute(
                Class::Vector,
                EVEX_Vreduceps_zmm_k1z_zmmm512b32_imm8_sae,
                &[value.into(), Arg::Immediate(0)],
            )
        };
        let fractions = if lane == FP32 {
            fraction(self, value)
        } else {
            let [even, odd] = self.elements(value).map(|part| fraction(self, part));
            self.apply(OR, even, odd)
        };
        let magnitude = self.splat(FP32, i32::MAX.into());
        let fractional = self.program.compute(
            Class::Mask,
            EVEX_Vptestmd_kr_k1_zmm_zmmm512b32,
            &[fractions.into(), magnitude.into()],
        );
        let (large, _) = self.too_large(lane, bits, value);
        self.expect_clear([large, fractional], Floats::SmallIntegers);
    }

    /// When no term is rounded, the sum is that of the factors as integers.
    fn exact_sum(
        &mut self,
        geometry: &Geometry,
        factors: [Value; 2],
        addend: Option<Value>,
    ) -> Value {
        let [a, b] = factors.map(|factor| {
            self.expect_small_integers(BF16, SMALL_FACTOR_BITS, factor);
            let [even, odd] = self.elements(factor).map(|part| self.unary(TO_INTEGER, part));
            let (even, odd) =
                (self.apply_with(AND, FP32, even, 0xffff), self.shift_left(FP32, odd, 16));
            self.apply(OR, even, odd)
        });
        let factors = [(a, false), (b, true)].map(|(vector, is_b)| Factor {
            vector,
            element: BF16,
            signed: true,
            is_b,
        });
        let zero = self.splat(FP32, 0);
        let sum = self.pair_products(geometry, factors, |lane| lane, 0..geometry.terms, zero);
        let sum = self.unary(TO_FLOAT, sum);
        let Some(addend) = addend else { return sum };
        self.expect_small_integers(FP32, SMALL_ADDEND_BITS, addend);
        self.apply(EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, sum, addend)
    }

    /// Scales every term so that the device's grid is the integers, and sums them as integers.
    fn aligned_sum(&mut self, terms: &[[Value; 2]], addends: &[Value]) -> Value {
        let limits = ADDEND_EXPONENTS;
        addends.iter().for_each(|&addend| self.expect_moderate(FP32, limits, addend));
        // The device aligns on the sum of the exponents, without any carry from the significands.
        let mut sizes: Vec<Value> = Vec::new();
        for &[a, b] in terms {
            let power = self.apply_with(AND, FP32, a, EXPONENT_FIELD);
            sizes.push(self.apply(MULTIPLY, power, b));
        }
        // The floor only matters where every term is zero.
        let floor = self.splat(FP32, power_of_two(FP32, limits.0));
        let largest = sizes.iter().chain(addends).fold(floor, |largest, &size| {
            let args = [largest.into(), size.into(), Arg::Immediate(LARGER_MAGNITUDE)];
            self.program.compute(
                Class::Vector,
                EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae,
                &args,
            )
        });
        let power = self.apply_with(AND, FP32, largest, EXPONENT_FIELD);
        let grid = self.apply_with(SUB.of(FP32), FP32, power, FRACTION_BITS << FRACTION_BITS);
        let twice_bias = self.splat(FP32, 2 * power_of_two(FP32, 0));
        let scale = self.apply(SUB.of(FP32), twice_bias, grid);

        let products: Vec<_> = terms.iter().map(|&[a, b]| self.apply(MULTIPLY, a, b)).collect();
        let mut total = None;
        for &term in products.iter().chain(addends) {
            let scaled = self.apply(MULTIPLY, term, scale);
            let units = self.unary(TO_INTEGER, scaled);
            total = Some(total.map_or(units, |total| self.apply(ADD.of(FP32), total, units)));
        }
        let Some(total) = total else { return self.splat(FP32, 0) };
        let rounded = self.unary(TO_FLOAT, total);
        self.apply(MULTIPLY, rounded, grid)
    }
}
