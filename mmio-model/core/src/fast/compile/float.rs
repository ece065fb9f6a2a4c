//! Templates for the bf16 multiplier and the fp32 adder.
//!
//! Silicon rounds every term to a grid set by the largest, sums exactly, and rounds once more. The
//! limits on values are those under which `bennu-vector` does the same in host floats.

use bennu_native::{Code::*, Value};
use bennu_vector::float_limits::{
    ADDEND_EXPONENTS, FACTOR_EXPONENTS, SMALL_ADDEND_BITS, SMALL_FACTOR_BITS, power_of_two,
};
use bennu_vector::{FloatShape, Geometry, MacControl, MacOp, Width as Lane};

use super::host::{ADD, AND, MAX, OR, Op, SUB, Wide, XOR};
use super::mac::{Configuration, Factor};
use super::masks::{Alarm, Predicate};
use super::{Compiler, Floats, Reason};

const BF16: Lane = Lane::Bits16;
const FP32: Lane = Lane::Bits32;
const FLOAT_ADD: Op = Op(EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vaddps_ymm_ymm_ymmm256);
const MULTIPLY: Op = Op(EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vmulps_ymm_ymm_ymmm256);
const TO_INTEGER: Op = Op(EVEX_Vcvtps2dq_zmm_k1z_zmmm512b32_er, VEX_Vcvtps2dq_ymm_ymmm256);
const TO_FLOAT: Op = Op(EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, VEX_Vcvtdq2ps_ymm_ymmm256);
const EXPONENT_FIELD: i64 = 0x7f80_0000;
const FRACTION_BITS: i64 = 23;
/// Makes `vrangeps` give the larger magnitude, without a sign.
const LARGER_MAGNITUDE: u32 = 0b1011;
/// Makes `vroundps` round toward zero, quietly.
const TRUNCATE: u32 = 0b1011;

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
    ) -> Option<Vec<Wide>> {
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

    fn negated_if(&mut self, negated: bool, lane: Lane, value: Wide) -> Wide {
        if negated { self.apply_with(XOR, lane, value, 1 << (lane.bits() - 1)) } else { value }
    }

    /// The even and the odd bf16 elements of a vector, as fp32.
    fn elements(&mut self, vector: Wide) -> [Wide; 2] {
        [self.shift_left(FP32, vector, 16), self.apply_with(AND, FP32, vector, 0xffff_0000)]
    }

    /// The two factors of each term, as fp32.
    fn terms(&mut self, geometry: &Geometry, [a, b]: [Wide; 2]) -> Vec<[Wide; 2]> {
        let term = |term| {
            let a = self.spread(a, (BF16, FP32), true, |lane| Some(geometry.factors(lane, term).0));
            [a, self.spread(b, (BF16, FP32), true, |lane| Some(geometry.factors(lane, term).1))]
        };
        (0..geometry.terms).map(term).collect()
    }

    /// Leaves unless both alarms are clear. Those that were found clear before are not tested again.
    fn expect_clear(&mut self, alarms: [Alarm; 2], assumed: Floats) {
        if !self.proven.contains(&alarms) {
            self.proven.push(alarms);
            let flags = self.neither(alarms);
            self.leave_if(Jne_rel32_64, flags, Reason::Floats(assumed));
        }
    }

    /// An alarm for any magnitude of `2^exponent` or more, and the lanes doubled to drop their sign.
    fn too_large(&mut self, lane: Lane, exponent: i32, value: Wide) -> (Alarm, Wide) {
        let doubled = self.apply(ADD.of(lane), value, value);
        let limit = power_of_two(lane, exponent);
        let large = if self.job.avx512 {
            let limit = self.splat(lane, 2 * limit);
            self.test(lane, false, Predicate::AtLeast, doubled, limit)
        } else {
            let magnitude = self.apply_with(AND, lane, value, (1 << (lane.bits() - 1)) - 1);
            let greatest = self.splat(lane, limit - 1);
            self.test(lane, true, Predicate::Less, greatest, magnitude)
        };
        (self.alarm_if(large), doubled)
    }

    fn expect_moderate(&mut self, lane: Lane, (low, high): (i32, i32), value: Wide) {
        let (large, doubled) = self.too_large(lane, high, value);
        // Taking one off makes zero the largest value. AVX2 is quicker to compare signed lanes.
        let offset = if self.job.avx512 { 0 } else { 1 << (lane.bits() - 1) };
        let lowered = self.apply_with(SUB.of(lane), lane, doubled, 1 + offset);
        let limit = self.splat(lane, 2 * power_of_two(lane, low) - 1 - offset);
        let tiny = self.test(lane, offset != 0, Predicate::Less, lowered, limit);
        let tiny = self.alarm_if(tiny);
        self.expect_clear([large, tiny], Floats::Moderate);
    }

    fn expect_small_integers(&mut self, lane: Lane, bits: i32, value: Wide) {
        let fraction = |it: &mut Self, value: Wide| {
            if it.job.avx512 {
                let reduce = Op::avx512(EVEX_Vreduceps_zmm_k1z_zmmm512b32_imm8_sae);
                return it.each(reduce, &[value], Some(0));
            }
            let whole = it.each(Op::avx2(VEX_Vroundps_ymm_ymmm256_imm8), &[value], Some(TRUNCATE));
            it.apply(XOR, whole, value)
        };
        let fractions = if lane == FP32 {
            fraction(self, value)
        } else {
            let [even, odd] = self.elements(value).map(|part| fraction(self, part));
            self.apply(OR, even, odd)
        };
        // A difference of zero may have a sign.
        let magnitude = if self.job.avx512 { i32::MAX.into() } else { -1 };
        let fractional = self.alarm_if_any(FP32, fractions, magnitude);
        let (large, _) = self.too_large(lane, bits, value);
        self.expect_clear([large, fractional], Floats::SmallIntegers);
    }

    /// When no term is rounded, the sum is that of the factors as integers.
    fn exact_sum(&mut self, geometry: &Geometry, factors: [Wide; 2], addend: Option<Wide>) -> Wide {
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
        self.apply(FLOAT_ADD, sum, addend)
    }

    /// Scales every term so that the device's grid is the integers, and sums them as integers.
    fn aligned_sum(&mut self, terms: &[[Wide; 2]], addends: &[Wide]) -> Wide {
        let limits = ADDEND_EXPONENTS;
        addends.iter().for_each(|&addend| self.expect_moderate(FP32, limits, addend));
        // The device aligns on the sum of the exponents, without any carry from the significands.
        let mut sizes: Vec<Wide> = Vec::new();
        for &[a, b] in terms {
            let power = self.apply_with(AND, FP32, a, EXPONENT_FIELD);
            sizes.push(self.apply(MULTIPLY, power, b));
        }
        // The floor only matters where every term is zero.
        let floor = self.splat(FP32, power_of_two(FP32, limits.0));
        let largest = sizes.iter().chain(addends).fold(floor, |largest, &size| {
            if self.job.avx512 {
                let range = Op::avx512(EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae);
                return self.each(range, &[largest, size], Some(LARGER_MAGNITUDE));
            }
            let power = self.apply_with(AND, FP32, size, EXPONENT_FIELD);
            self.apply(MAX.of(FP32), largest, power)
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
