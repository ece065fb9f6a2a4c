//! Comparisons, and choices between lanes.

use bennu_native::{Arg, Class, Code, Code::*, Value};
use bennu_vector::Width as Lane;

use super::Compiler;
use super::host::{AND, MAX_UNSIGNED, OR, Op, Wide, XOR};
use super::state::piece;
use crate::place::Place;

/// The predicates of AVX-512's comparisons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Predicate {
    Equal = 0,
    Less = 1,
    Unordered = 3,
    NotEqual = 4,
    AtLeast = 5,
}

/// A truth for each lane: a mask register with AVX-512, and lanes of all ones with AVX2.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mask {
    parts: Wide,
    pub lane: Lane,
    /// AVX2 has few predicates, so its lanes may say the opposite.
    inverted: bool,
}

/// Bits that are all clear unless something is amiss.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Alarm(Wide);

const COMPARE: [Code; 4] = [
    EVEX_Vpcmpb_kr_k1_zmm_zmmm512_imm8,
    EVEX_Vpcmpw_kr_k1_zmm_zmmm512_imm8,
    EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
    EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
];
const COMPARE_UNSIGNED: [Code; 4] = [
    EVEX_Vpcmpub_kr_k1_zmm_zmmm512_imm8,
    EVEX_Vpcmpuw_kr_k1_zmm_zmmm512_imm8,
    EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
    EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8,
];
const BLEND: [Code; 4] = [
    EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512,
    EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512,
    EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32,
    EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64,
];
const EQUAL: [Code; 4] = [
    VEX_Vpcmpeqb_ymm_ymm_ymmm256,
    VEX_Vpcmpeqw_ymm_ymm_ymmm256,
    VEX_Vpcmpeqd_ymm_ymm_ymmm256,
    VEX_Vpcmpeqq_ymm_ymm_ymmm256,
];
const GREATER: [Code; 4] = [
    VEX_Vpcmpgtb_ymm_ymm_ymmm256,
    VEX_Vpcmpgtw_ymm_ymm_ymmm256,
    VEX_Vpcmpgtd_ymm_ymm_ymmm256,
    VEX_Vpcmpgtq_ymm_ymm_ymmm256,
];
/// Makes `vpermq` swap the middle two of its four lanes.
const MIDDLE_SWAPPED: i32 = 0b11_01_10_00;

fn form(forms: [Code; 4], lane: Lane) -> Code {
    forms[lane.bytes().ilog2() as usize]
}

impl Compiler<'_> {
    /// Compares integers. With AVX2, lanes of 64 bits must be signed.
    pub(super) fn test(
        &mut self,
        lane: Lane,
        signed: bool,
        predicate: Predicate,
        a: Wide,
        b: Wide,
    ) -> Mask {
        if self.job.avx512 {
            let code = form(if signed { COMPARE } else { COMPARE_UNSIGNED }, lane);
            let args = [a[0].into(), b[0].into(), Arg::Immediate(predicate as i32)];
            let parts = [self.program.compute(Class::Mask, code, &args); 2];
            return Mask { parts, lane, inverted: false };
        }
        let equal = Op::avx2(form(EQUAL, lane));
        let (parts, found) = match predicate {
            Predicate::Equal | Predicate::NotEqual => (self.apply(equal, a, b), Predicate::Equal),
            _ if signed => (self.apply(Op::avx2(form(GREATER, lane)), b, a), Predicate::Less),
            _ => {
                let larger = self.apply(MAX_UNSIGNED.of(lane), a, b);
                (self.apply(equal, larger, a), Predicate::AtLeast)
            }
        };
        Mask { parts, lane, inverted: found != predicate }
    }

    /// The lanes of `b` where `mask` is true, and of `a` elsewhere.
    pub(super) fn blend(&mut self, mask: Mask, a: Wide, b: Wide) -> Wide {
        if self.job.avx512 {
            let (code, args) = (form(BLEND, mask.lane), [a[0].into(), b[0].into()]);
            return [self.program.masked(code, false, &args, mask.parts[0], false); 2];
        }
        let (a, b) = if mask.inverted { (b, a) } else { (a, b) };
        self.each(Op::avx2(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm), &[a, b, mask.parts], None)
    }

    /// `a`, or zero, as all the bits of `word` say.
    pub(super) fn gate(&mut self, word: Value, a: Wide) -> Wide {
        if self.job.avx512 {
            let kept = self.program.compute(Class::Mask, VEX_Kmovq_kr_r64, &[word.into()]);
            let copy = EVEX_Vmovdqu32_zmm_k1z_zmmm512;
            return [self.program.masked(copy, false, &[a[0].into()], kept, true); 2];
        }
        let kept = self.broadcast(Lane::Bits32, word);
        self.apply(AND, a, kept)
    }

    pub(super) fn alarm_if(&mut self, mask: Mask) -> Alarm {
        Alarm(if mask.inverted {
            self.apply_with(XOR, mask.lane, mask.parts, -1)
        } else {
            mask.parts
        })
    }

    /// An alarm if `value` has any of `bits` in any lane.
    pub(super) fn alarm_if_any(&mut self, lane: Lane, value: Wide, bits: i64) -> Alarm {
        if !self.job.avx512 {
            return Alarm(if bits == -1 { value } else { self.apply_with(AND, lane, value, bits) });
        }
        let args = [value[0].into(), self.splat(lane, bits)[0].into()];
        Alarm([self.program.compute(Class::Mask, EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, &args); 2])
    }

    pub(super) fn alarm_if_not_a_number(&mut self, floats: Wide) -> Alarm {
        let unordered = Predicate::Unordered as u32;
        if !self.job.avx512 {
            let compare = Op::avx2(VEX_Vcmpps_ymm_ymm_ymmm256_imm8);
            return Alarm(self.each(compare, &[floats; 2], Some(unordered)));
        }
        let args = [floats[0].into(), floats[0].into(), Arg::Immediate(unordered as i32)];
        let compare = EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae;
        Alarm([self.program.compute(Class::Mask, compare, &args); 2])
    }

    /// Flags that say "equal" if neither alarm is raised.
    pub(super) fn neither(&mut self, [Alarm(a), Alarm(b)]: [Alarm; 2]) -> Value {
        if self.job.avx512 {
            return self.program.compare(VEX_Kortestq_kr_kr, a[0].into(), b[0].into());
        }
        let [low, high] = if a == b { a } else { self.apply(OR, a, b) };
        let any = self.program.compute(Class::Half, OR.1, &[low.into(), high.into()]);
        self.program.compare(VEX_Vptest_ymm_ymmm256, any.into(), any.into())
    }

    /// The mask in a scalar or a pair.
    pub(super) fn mask_from_bits(&mut self, place: Place, lane: Lane) -> Mask {
        let low = self.word_at(piece(place, 4, 0));
        let high = (place.bytes == 8).then(|| self.word_at(piece(place, 4, 1)));
        if self.job.avx512 {
            let bits = high.map_or(low, |high| {
                let args = [high.into(), Arg::Immediate(32)];
                let high = self.program.update(Class::Quad, Shl_rm64_imm8, &args);
                self.program.update(Class::Quad, Or_r64_rm64, &[high.into(), low.into()])
            });
            let parts = [self.program.compute(Class::Mask, VEX_Kmovq_kr_r64, &[bits.into()]); 2];
            return Mask { parts, lane, inverted: false };
        }
        // Each byte of a lane gets the byte of the word that has the lane's bit, and tests it.
        let words = [low, high.unwrap_or(low)].map(|word| self.broadcast(Lane::Bits32, word)[0]);
        let bit_of = |byte: usize| (byte / lane.bytes() % 32) as i64;
        let route = self.constant(Lane::Bits8, |byte| bit_of(byte) / 8);
        let bits = self.constant(Lane::Bits8, |byte| 1 << (bit_of(byte) % 8));
        let bytes = self.apply(Op::avx2(VEX_Vpshufb_ymm_ymm_ymmm256), words, route);
        let chosen = self.apply(AND, bytes, bits);
        Mask { lane, ..self.test(Lane::Bits8, true, Predicate::Equal, chosen, bits) }
    }

    /// Writes a mask to a scalar or a pair.
    pub(super) fn set_mask_bits(&mut self, place: Place, mask: Mask) {
        let Mask { parts: [low, high], lane, inverted } = mask;
        if self.job.avx512 {
            return self.set(place, Class::Mask, low);
        }
        let signs = |it: &mut Self, code, part: Value| {
            it.program.compute(Class::Word, code, &[part.into()])
        };
        let words = match lane {
            Lane::Bits8 => [low, high].map(|part| signs(self, VEX_Vpmovmskb_r32_ymm, part)),
            Lane::Bits16 => {
                let args = [low.into(), high.into()];
                let packed =
                    self.program.compute(Class::Half, VEX_Vpacksswb_ymm_ymm_ymmm256, &args);
                let args = [packed.into(), Arg::Immediate(MIDDLE_SWAPPED)];
                let ordered = self.program.compute(Class::Half, VEX_Vpermq_ymm_ymmm256_imm8, &args);
                [signs(self, VEX_Vpmovmskb_r32_ymm, ordered); 2]
            }
            _ => {
                let [low, high] = [low, high].map(|it| signs(self, VEX_Vmovmskps_r32_ymm, it));
                let high = self.with_immediate(Shl_rm32_imm8, high, 8);
                [self.program.update(Class::Word, Or_r32_rm32, &[high.into(), low.into()]); 2]
            }
        };
        let used = u32::MAX >> 32_usize.saturating_sub(64 / lane.bytes());
        for (index, word) in (0..u16::from(place.bytes / 4)).zip(words) {
            let word =
                if inverted { self.with_immediate(Xor_rm32_imm32, word, used) } else { word };
            self.set_scalar(piece(place, 4, index), word.into());
        }
    }
}
