//! Lane-wise host instructions on 512 bits, for AVX-512 and for AVX2.

use bennu_native::{Arg, Class, Code, Code::*, Value};
use bennu_vector::Width as Lane;

use super::Compiler;
use super::masks::Predicate;
use super::state::immediate;

/// 512 bits: their two halves with AVX2, and one value twice with AVX-512. Equal instructions are
/// shared, so doing something to both parts is right for either.
pub(super) type Wide = [Value; 2];

/// One host instruction in its AVX-512 and its AVX2 form.
#[derive(Clone, Copy)]
pub(super) struct Op(pub Code, pub Code);

/// An [`Op`] for lanes of 8, 16, 32 and 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Forms([Op; 4]);

macro_rules! forms {
    ($($name:ident: $($evex:ident $vex:ident),+;)+) => {
        $(pub(super) const $name: Forms = Forms([$(Op($evex, $vex)),+]);)+
    };
}

forms! {
    ADD: EVEX_Vpaddb_zmm_k1z_zmm_zmmm512 VEX_Vpaddb_ymm_ymm_ymmm256,
        EVEX_Vpaddw_zmm_k1z_zmm_zmmm512 VEX_Vpaddw_ymm_ymm_ymmm256,
        EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32 VEX_Vpaddd_ymm_ymm_ymmm256,
        EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64 VEX_Vpaddq_ymm_ymm_ymmm256;
    SUB: EVEX_Vpsubb_zmm_k1z_zmm_zmmm512 VEX_Vpsubb_ymm_ymm_ymmm256,
        EVEX_Vpsubw_zmm_k1z_zmm_zmmm512 VEX_Vpsubw_ymm_ymm_ymmm256,
        EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32 VEX_Vpsubd_ymm_ymm_ymmm256,
        EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64 VEX_Vpsubq_ymm_ymm_ymmm256;
    MIN: EVEX_Vpminsb_zmm_k1z_zmm_zmmm512 VEX_Vpminsb_ymm_ymm_ymmm256,
        EVEX_Vpminsw_zmm_k1z_zmm_zmmm512 VEX_Vpminsw_ymm_ymm_ymmm256,
        EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32 VEX_Vpminsd_ymm_ymm_ymmm256,
        EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64 INVALID;
    MAX: EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512 VEX_Vpmaxsb_ymm_ymm_ymmm256,
        EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512 VEX_Vpmaxsw_ymm_ymm_ymmm256,
        EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32 VEX_Vpmaxsd_ymm_ymm_ymmm256,
        EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64 INVALID;
    MIN_UNSIGNED: EVEX_Vpminub_zmm_k1z_zmm_zmmm512 VEX_Vpminub_ymm_ymm_ymmm256,
        EVEX_Vpminuw_zmm_k1z_zmm_zmmm512 VEX_Vpminuw_ymm_ymm_ymmm256,
        EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32 VEX_Vpminud_ymm_ymm_ymmm256,
        EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64 INVALID;
    MAX_UNSIGNED: EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512 VEX_Vpmaxub_ymm_ymm_ymmm256,
        EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512 VEX_Vpmaxuw_ymm_ymm_ymmm256,
        EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32 VEX_Vpmaxud_ymm_ymm_ymmm256,
        EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64 INVALID;
    BROADCAST: EVEX_Vpbroadcastb_zmm_k1z_r32 VEX_Vpbroadcastb_ymm_xmmm8,
        EVEX_Vpbroadcastw_zmm_k1z_r32 VEX_Vpbroadcastw_ymm_xmmm16,
        EVEX_Vpbroadcastd_zmm_k1z_r32 VEX_Vpbroadcastd_ymm_xmmm32,
        INVALID INVALID;
    SHIFT_LEFT: INVALID INVALID,
        EVEX_Vpsllw_zmm_k1z_zmmm512_imm8 VEX_Vpsllw_ymm_ymm_imm8,
        EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8 VEX_Vpslld_ymm_ymm_imm8,
        EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8 VEX_Vpsllq_ymm_ymm_imm8;
    SHIFT_RIGHT: INVALID INVALID,
        EVEX_Vpsraw_zmm_k1z_zmmm512_imm8 VEX_Vpsraw_ymm_ymm_imm8,
        EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8 VEX_Vpsrad_ymm_ymm_imm8,
        EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8 INVALID;
    SHIFT_RIGHT_UNSIGNED: INVALID INVALID,
        EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8 VEX_Vpsrlw_ymm_ymm_imm8,
        EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8 VEX_Vpsrld_ymm_ymm_imm8,
        EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8 VEX_Vpsrlq_ymm_ymm_imm8;
}

pub(super) const AND: Op = Op(EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32, VEX_Vpand_ymm_ymm_ymmm256);
pub(super) const OR: Op = Op(EVEX_Vpord_zmm_k1z_zmm_zmmm512b32, VEX_Vpor_ymm_ymm_ymmm256);
pub(super) const XOR: Op = Op(EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, VEX_Vpxor_ymm_ymm_ymmm256);

impl Forms {
    pub fn of(self, lane: Lane) -> Op {
        self.0[lane.bytes().ilog2() as usize]
    }
}

impl Op {
    /// An instruction for code that only AVX-512 hosts reach.
    pub const fn avx512(code: Code) -> Self {
        Self(code, INVALID)
    }

    /// An instruction for code that only AVX2 hosts reach.
    pub const fn avx2(code: Code) -> Self {
        Self(INVALID, code)
    }
}

impl Compiler<'_> {
    /// The class of the parts of a [`Wide`].
    pub(super) fn part(&self) -> Class {
        if self.job.avx512 { Class::Vector } else { Class::Half }
    }

    /// Applies `op` to each part of `vectors`, and then of `last`.
    pub(super) fn each(&mut self, op: Op, vectors: &[Wide], last: Option<u32>) -> Wide {
        let (class, code) = (self.part(), if self.job.avx512 { op.0 } else { op.1 });
        [0, 1].map(|part| {
            let vectors = vectors.iter().map(|vector| vector[part].into());
            let args: heapless::Vec<Arg, 4> = vectors.chain(last.map(immediate)).collect();
            self.program.compute(class, code, &args)
        })
    }

    pub(super) fn apply(&mut self, op: Op, a: Wide, b: Wide) -> Wide {
        self.each(op, &[a, b], None)
    }

    pub(super) fn unary(&mut self, op: Op, a: Wide) -> Wide {
        self.each(op, &[a], None)
    }

    /// Applies `op` to `a` and a constant in every lane.
    pub(super) fn apply_with(&mut self, op: Op, lane: Lane, a: Wide, constant: i64) -> Wide {
        let b = self.splat(lane, constant);
        self.apply(op, a, b)
    }

    /// `a + b`, which is no instruction if `a` is the constant zero.
    pub(super) fn add_lanes(&mut self, lane: Lane, a: Wide, b: Wide) -> Wide {
        if a == self.splat(lane, 0) { b } else { self.apply(ADD.of(lane), a, b) }
    }

    pub(super) fn splat(&mut self, lane: Lane, value: i64) -> Wide {
        self.constant(lane, |_| value)
    }

    /// The vector whose lane `i` is `value(i)`.
    pub(super) fn constant(&mut self, lane: Lane, value: impl Fn(usize) -> i64) -> Wide {
        let class = self.part();
        [0, if self.job.avx512 { 0 } else { 32 }].map(|first| {
            let byte = |at: usize| value(at / lane.bytes()).to_le_bytes()[at % lane.bytes()];
            let length = usize::from(class.bytes());
            self.program.constant(class, std::array::from_fn(|at| byte(first + at % length)))
        })
    }

    /// The low bits of a scalar in every lane.
    pub(super) fn broadcast(&mut self, lane: Lane, word: Value) -> Wide {
        let mut source = [word; 2];
        if !self.job.avx512 {
            source = self.unary(Op::avx2(VEX_Vmovd_xmm_rm32), source);
        }
        self.unary(BROADCAST.of(lane), source)
    }

    pub(super) fn shift_left(&mut self, lane: Lane, a: Wide, bits: u32) -> Wide {
        self.shifted(SHIFT_LEFT.of(lane), a, bits)
    }

    pub(super) fn shift_right(&mut self, lane: Lane, signed: bool, a: Wide, bits: u32) -> Wide {
        if signed && lane == Lane::Bits64 && !self.job.avx512 && bits > 0 {
            let (moved, sign) = (self.shift_right(lane, false, a, bits), 1 << (63 - bits));
            let offset = self.apply_with(XOR, lane, moved, sign);
            return self.apply_with(SUB.of(lane), lane, offset, sign);
        }
        self.shifted(if signed { SHIFT_RIGHT } else { SHIFT_RIGHT_UNSIGNED }.of(lane), a, bits)
    }

    fn shifted(&mut self, op: Op, a: Wide, bits: u32) -> Wide {
        if bits == 0 { a } else { self.each(op, &[a], Some(bits)) }
    }

    /// Signed lanes, brought into `least..=greatest`.
    pub(super) fn clamp(&mut self, lane: Lane, a: Wide, (least, greatest): (i64, i64)) -> Wide {
        if self.job.avx512 || lane != Lane::Bits64 {
            let floored = self.apply_with(MAX.of(lane), lane, a, least);
            return self.apply_with(MIN.of(lane), lane, floored, greatest);
        }
        let [least, greatest] = [least, greatest].map(|limit| self.splat(lane, limit));
        let below = self.test(lane, true, Predicate::Less, a, least);
        let floored = self.blend(below, a, least);
        let above = self.test(lane, true, Predicate::Less, greatest, a);
        self.blend(above, floored, greatest)
    }
}
