//! Templates for the integer multiplier and adder.
//!
//! Laying a factor out for the host's multipliers depends on that factor alone, so in a kernel that
//! uses each several times the layout is computed once.

use bennu_native::{Class, Code, Value};
use bennu_vector::{Geometry, MacControl, MacOp, MacShape, Width as Lane};

use super::host::{ADD, AND, Op, SUB, Wide, XOR};
use super::{Compiler, Reason};

/// One factor of a multiplication.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub vector: Wide,
    pub element: Lane,
    pub signed: bool,
    pub is_b: bool,
}

/// The bit of a configuration word that leaves `acc1` out.
const ZERO_FIRST: u32 = 1;

const MULTIPLY_WORDS: Op =
    Op(Code::EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32, Code::VEX_Vpmulld_ymm_ymm_ymmm256);
/// Multiplies the signed low halves of 64-bit lanes.
const MULTIPLY_WIDELY: Op =
    Op(Code::EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64, Code::VEX_Vpmuldq_ymm_ymm_ymmm256);

/// What is known of a configuration word.
pub(super) struct Configuration {
    pub word: u32,
    /// All ones if `acc1` counts and else zero, if only the running code knows.
    pub kept: Option<Value>,
}

impl Compiler<'_> {
    /// Kernels often clear their sums on a first pass with a word that is otherwise the same, so a
    /// word that has changed once is still assumed, but for that bit.
    pub(super) fn configuration(&mut self, input: usize) -> Option<Configuration> {
        if let Some(word) = self.mode(input) {
            return Some(Configuration { word, kept: None });
        }
        let place = self.input(input);
        if self.job.caution.changing.iter().filter(|&&other| other == place).count() > 1 {
            return None;
        }
        let (word, actual) =
            (self.forecasts[self.index].inputs[input] & !ZERO_FIRST, self.word(input));
        let others = self.with_immediate(Code::And_rm32_imm32, actual, !ZERO_FIRST);
        let flags = self.compare_with(others, word);
        self.leave_if(Code::Jne_rel32_64, flags, Reason::Changed(place));
        let zeroes = self.with_immediate(Code::And_rm32_imm32, actual, ZERO_FIRST);
        Some(Configuration { word, kept: Some(self.plus(zeroes, u32::MAX)) })
    }

    /// The `half`th 512 bits of `acc1`.
    pub(super) fn first_addend(&mut self, half: u16, kept: Option<Value>) -> Wide {
        let first = self.vector_at(self.input(0), half);
        kept.map_or(first, |kept| self.gate(kept, first))
    }

    pub(super) fn mac(&mut self, op: MacOp) -> Option<()> {
        let Configuration { word, kept } = self.configuration(4)?;
        let (control, geometry) = (op.control(word), MacShape::decode(word).geometry()?);
        let unsigned_words = geometry.a == Lane::Bits32 && !control.a_signed();
        if control.negated_slots() != 0 || geometry.b == Lane::Bits4 || unsigned_words {
            return None;
        }
        let a = Factor {
            vector: self.vector(2),
            element: geometry.a,
            signed: control.a_signed(),
            is_b: false,
        };
        let b = Factor {
            vector: self.vector(3),
            element: geometry.b,
            signed: control.b_signed(),
            is_b: true,
        };
        let lane = control.accumulator_width();
        let addends = self.addends(op, control, kept);

        // Products go straight onto the addends unless they are to be taken off.
        let zero = self.splat(lane, 0);
        let start = if control.negates_product() { [zero; 2] } else { addends };
        let mut sums = match lane {
            Lane::Bits32 => {
                [0, 1].map(|half| self.narrow_products(&geometry, [a, b], 16 * half, start[half]))
            }
            _ => self.wide_products(&geometry, [a, b], start),
        };
        if control.negates_product() {
            sums = [0, 1].map(|half| self.apply(SUB.of(lane), addends[half], sums[half]));
        }
        self.set_vectors(self.output(0), &sums);
        Some(())
    }

    pub(super) fn accumulate(&mut self, op: MacOp) -> Option<()> {
        let Configuration { word, kept } = self.configuration(2)?;
        let sums = self.addends(op, op.control(word), kept);
        self.set_vectors(self.output(0), &sums);
        Some(())
    }

    /// The sum of the accumulator inputs, with their shift and signs.
    fn addends(&mut self, op: MacOp, control: MacControl, kept: Option<Value>) -> [Wide; 2] {
        let lane = control.accumulator_width();
        [0, 1].map(|half| {
            let mut sum = self.splat(lane, 0);
            if !control.zeroes_first() {
                let first = self.first_addend(half, kept);
                let first = self.shift_left(lane, first, control.first_shift());
                sum = if control.negates_first() {
                    self.apply(SUB.of(lane), sum, first)
                } else {
                    first
                };
            }
            if op.has_second_addend() {
                let second = self.vector_at(self.input(1), half);
                sum = self.apply(
                    if control.negates_second() { SUB } else { ADD }.of(lane),
                    sum,
                    second,
                );
            }
            sum
        })
    }

    /// A factor's elements in fields of `field`, `terms` of them to a lane from `term` on. Host lane
    /// `i` serves lane `lane(i)` of the result.
    fn lay_out(
        &mut self,
        geometry: &Geometry,
        factor: Factor,
        field: Lane,
        (term, terms): (usize, usize),
        lane: impl Fn(usize) -> usize,
    ) -> Wide {
        let pick = |index: usize| {
            let term = Some(term + index % terms).filter(|&term| term < geometry.terms)?;
            let (a, b) = geometry.factors(lane(index / terms), term);
            Some(if factor.is_b { b } else { a })
        };
        let lanes = (factor.element, field);
        let repeats = pick(0) == pick(terms);
        if self.job.avx512 || lanes != (Lane::Bits8, Lane::Bits16) || !repeats || !factor.signed {
            return self.widen(factor.vector, lanes, factor.signed, pick);
        }
        // Elements that serve many lanes are cheaper to extend before they are spread.
        let extended = [0, 32]
            .map(|first| self.widen(factor.vector, lanes, true, |element| Some(first + element)));
        let route = std::array::from_fn(|byte| pick(byte / 2).map(|it| (2 * it + byte % 2) as u8));
        self.permute(&route, extended)
    }

    /// Adds to `sum` the 32-bit products for 16 lanes from `first`.
    fn narrow_products(
        &mut self,
        geometry: &Geometry,
        factors: [Factor; 2],
        first: usize,
        mut sum: Wide,
    ) -> Wide {
        if self.job.avx512 && geometry.a == Lane::Bits8 && geometry.terms >= 4 {
            return self.byte_products(geometry, factors, first, sum);
        }
        if factors.iter().all(|factor| factor.fits_signed(Lane::Bits16)) {
            return self.pair_products(
                geometry,
                factors,
                |lane| first + lane,
                0..geometry.terms,
                sum,
            );
        }
        for term in 0..geometry.terms {
            let [a, b] = factors
                .map(|it| self.lay_out(geometry, it, Lane::Bits32, (term, 1), |lane| first + lane));
            let product = self.apply(MULTIPLY_WORDS, a, b);
            sum = self.apply(ADD.of(Lane::Bits32), sum, product);
        }
        sum
    }

    /// AVX-512 multiplies an unsigned byte by a signed one. If the factors are alike, offsetting A
    /// by 128 makes it the other kind, and the offset's own products come off again.
    fn byte_products(
        &mut self,
        geometry: &Geometry,
        [mut a, b]: [Factor; 2],
        first: usize,
        mut sum: Wide,
    ) -> Wide {
        let offset = (a.signed == b.signed).then(|| self.splat(Lane::Bits8, 0x80));
        if let Some(offset) = offset {
            a.vector = self.apply(XOR, a.vector, offset);
        }
        let mut excess = self.splat(Lane::Bits32, 0);
        for term in (0..geometry.terms).step_by(4) {
            let [a, laid_b] = [a, b]
                .map(|it| self.lay_out(geometry, it, Lane::Bits8, (term, 4), |lane| first + lane));
            let mut dot = |sum: Wide, a| {
                let factors = if b.signed { [a, laid_b] } else { [laid_b, a] };
                self.dot(Code::EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32, sum, factors)
            };
            sum = dot(sum, a);
            excess = offset.map_or(excess, |offset| dot(excess, offset));
        }
        if offset.is_some() { self.apply(SUB.of(Lane::Bits32), sum, excess) } else { sum }
    }

    /// One of AVX-512's instructions that add products to their first operand.
    fn dot(&mut self, code: Code, sum: Wide, [a, b]: [Wide; 2]) -> Wide {
        [self.program.update(Class::Vector, code, &[sum, a, b].map(|it| it[0].into())); 2]
    }

    /// Adds `terms` to `sum` two at a time, for factors that fit signed 16-bit fields.
    pub(super) fn pair_products(
        &mut self,
        geometry: &Geometry,
        factors: [Factor; 2],
        lane: impl Fn(usize) -> usize + Copy,
        terms: std::ops::Range<usize>,
        sum: Wide,
    ) -> Wide {
        terms.step_by(2).fold(sum, |sum, term| {
            let [a, b] =
                factors.map(|it| self.lay_out(geometry, it, Lane::Bits16, (term, 2), lane));
            if self.job.avx512 {
                return self.dot(Code::EVEX_Vpdpwssd_zmm_k1z_zmm_zmmm512b32, sum, [a, b]);
            }
            let products = self.apply(Op::avx2(Code::VEX_Vpmaddwd_ymm_ymm_ymmm256), b, a);
            self.add_lanes(Lane::Bits32, sum, products)
        })
    }

    /// Adds the 64-bit products to `sums`.
    fn wide_products(
        &mut self,
        geometry: &Geometry,
        factors: [Factor; 2],
        mut sums: [Wide; 2],
    ) -> [Wide; 2] {
        const WIDE: Lane = Lane::Bits64;
        if !factors.iter().all(|factor| factor.fits_signed(Lane::Bits16)) {
            for (half, term) in
                (0..2).flat_map(|half| (0..geometry.terms).map(move |term| (half, term)))
            {
                let [a, b] = factors
                    .map(|it| self.lay_out(geometry, it, WIDE, (term, 1), |lane| 8 * half + lane));
                let product = self.apply(MULTIPLY_WIDELY, a, b);
                sums[half] = self.apply(ADD.of(WIDE), sums[half], product);
            }
            return sums;
        }
        // Sum as many terms as fit 32 bits, with the halves of the result in the even and the odd
        // lanes. Two products of 16 bits can reach 2^31, so those sums start one short. AVX2 extends
        // only unsigned lanes cheaply, so there every sum starts high enough to be one.
        let batch = if geometry.b == Lane::Bits16 { 2 } else { geometry.terms };
        let short = if self.job.avx512 {
            i64::from(geometry.b == Lane::Bits16)
        } else {
            -i64::from(i32::MAX)
        };
        let start = self.splat(Lane::Bits32, -short);
        for term in (0..geometry.terms).step_by(batch) {
            let both = self.pair_products(
                geometry,
                factors,
                |lane| lane % 2 * 8 + lane / 2,
                term..term + batch,
                start,
            );
            let even = match self.job.avx512 {
                true => self.apply_with(MULTIPLY_WIDELY, WIDE, both, 1),
                false => self.apply_with(AND, WIDE, both, u32::MAX.into()),
            };
            let halves = [even, self.shift_right(WIDE, self.job.avx512, both, 32)];
            sums = [0, 1].map(|half| self.apply(ADD.of(WIDE), sums[half], halves[half]));
        }
        let owed = short * (geometry.terms / batch) as i64;
        if owed == 0 {
            sums
        } else {
            sums.map(|sum| self.apply_with(ADD.of(WIDE), WIDE, sum, owed))
        }
    }
}

impl Factor {
    fn fits_signed(self, field: Lane) -> bool {
        self.element.bits() + u32::from(!self.signed) <= field.bits()
    }
}
