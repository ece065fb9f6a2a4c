//! Templates for the lane adder and for the instructions that move lanes.

use bennu_native::{Arg, Class, Code, Code::*, Value};
use bennu_vector::{Datapath, LaneOp, Plain, Width as Lane, X};

use super::Compiler;
use super::permute::route_of;
use super::state::immediate;
use crate::operation::{Half, Keep, Vector};

/// One host instruction in its forms for lanes of 8, 16, 32 and 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Forms([Code; 4]);

macro_rules! forms {
    ($($name:ident: $($code:ident)+;)+) => {$(pub(super) const $name: Forms = Forms([$($code),+]);)+};
}

forms! {
    ADD: EVEX_Vpaddb_zmm_k1z_zmm_zmmm512 EVEX_Vpaddw_zmm_k1z_zmm_zmmm512
        EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64;
    SUB: EVEX_Vpsubb_zmm_k1z_zmm_zmmm512 EVEX_Vpsubw_zmm_k1z_zmm_zmmm512
        EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64;
    MIN: EVEX_Vpminsb_zmm_k1z_zmm_zmmm512 EVEX_Vpminsw_zmm_k1z_zmm_zmmm512
        EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64;
    MAX: EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512 EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512
        EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64;
    MIN_UNSIGNED: EVEX_Vpminub_zmm_k1z_zmm_zmmm512 EVEX_Vpminuw_zmm_k1z_zmm_zmmm512
        EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32 EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64;
    MAX_UNSIGNED: EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512 EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512
        EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32 EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64;
    COMPARE: EVEX_Vpcmpb_kr_k1_zmm_zmmm512_imm8 EVEX_Vpcmpw_kr_k1_zmm_zmmm512_imm8
        EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8 EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8;
    COMPARE_UNSIGNED: EVEX_Vpcmpub_kr_k1_zmm_zmmm512_imm8 EVEX_Vpcmpuw_kr_k1_zmm_zmmm512_imm8
        EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8 EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8;
    BLEND: EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512 EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512
        EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32 EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64;
    BROADCAST: EVEX_Vpbroadcastb_zmm_k1z_r32 EVEX_Vpbroadcastw_zmm_k1z_r32
        EVEX_Vpbroadcastd_zmm_k1z_r32 INVALID;
    SHIFT_LEFT: INVALID EVEX_Vpsllw_zmm_k1z_zmmm512_imm8
        EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8 EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8;
    SHIFT_RIGHT: INVALID EVEX_Vpsraw_zmm_k1z_zmmm512_imm8
        EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8 EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8;
    SHIFT_RIGHT_UNSIGNED: INVALID EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8
        EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8 EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8;
}

pub(super) const AND: Code = EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32;
pub(super) const OR: Code = EVEX_Vpord_zmm_k1z_zmm_zmmm512b32;
pub(super) const XOR: Code = EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32;

/// The predicates of the host's comparisons.
#[derive(Clone, Copy)]
pub(super) enum Predicate {
    Equal = 0,
    Less = 1,
    Unordered = 3,
    NotEqual = 4,
    AtLeast = 5,
}

impl Forms {
    pub fn of(self, lane: Lane) -> Code {
        self.0[lane.bytes().ilog2() as usize]
    }
}

impl Compiler<'_> {
    pub(super) fn apply(&mut self, code: Code, a: Value, b: Value) -> Value {
        self.program.compute(Class::Vector, code, &[a.into(), b.into()])
    }

    pub(super) fn unary(&mut self, code: Code, a: Value) -> Value {
        self.program.compute(Class::Vector, code, &[a.into()])
    }

    /// Applies `code` to `a` and a constant in every lane.
    pub(super) fn apply_with(&mut self, code: Code, lane: Lane, a: Value, constant: i64) -> Value {
        let b = self.splat(lane, constant);
        self.apply(code, a, b)
    }

    pub(super) fn test(
        &mut self,
        compare: Code,
        predicate: Predicate,
        a: Value,
        b: Value,
    ) -> Value {
        self.program.compute(
            Class::Mask,
            compare,
            &[a.into(), b.into(), Arg::Immediate(predicate as i32)],
        )
    }

    /// Flags that say "equal" if neither mask has a bit set.
    pub(super) fn neither(&mut self, a: Value, b: Value) -> Value {
        self.program.compare(VEX_Kortestq_kr_kr, a.into(), b.into())
    }

    pub(super) fn shift_left(&mut self, lane: Lane, a: Value, bits: u32) -> Value {
        self.shifted(SHIFT_LEFT.of(lane), a, bits)
    }

    pub(super) fn shift_right(&mut self, lane: Lane, signed: bool, a: Value, bits: u32) -> Value {
        self.shifted(if signed { SHIFT_RIGHT } else { SHIFT_RIGHT_UNSIGNED }.of(lane), a, bits)
    }

    fn shifted(&mut self, code: Code, a: Value, bits: u32) -> Value {
        if bits == 0 {
            a
        } else {
            self.program.compute(Class::Vector, code, &[a.into(), immediate(bits)])
        }
    }

    pub(super) fn flag(&mut self, input: usize) -> Option<bool> {
        Some(self.mode(input)? & 1 == 1)
    }

    pub(super) fn vector_step(&mut self, operation: Vector) -> Option<()> {
        let result = match operation {
            Vector::Lanes(op, lane, keep) => return self.lanes(op, lane, keep),
            Vector::Ups(lane, _) => return self.ups(lane),
            Vector::Srs(lane, _) => return self.srs(lane),
            Vector::ToBf16 => return self.round_to_bf16(),
            Vector::Accumulate(op) => return self.accumulate(op),
            Vector::FloatAccumulate(op) => return self.float_accumulate(op),
            Vector::Clear(bytes) => {
                let zero = self.splat(Lane::Bits8, 0);
                self.set_vectors(self.output(0), &[zero; 2][..usize::from(bytes / 64)]);
                return Some(());
            }
            Vector::Select(lane) => {
                let (a, b, mask) = (self.vector(0), self.vector(1), self.mask(2));
                self.program.masked(BLEND.of(lane), false, &[a.into(), b.into()], mask, false)
            }
            Vector::Broadcast(lane) => self.broadcast(lane, 0)?,
            Vector::Insert(lane) if lane != Lane::Bits64 => self.insert(lane),
            Vector::ExtractBroadcast(lane) => {
                let index = self.mode(1)?.wrapping_add(self.step().immediate);
                let a = self.vector(0);
                self.permute(&route_of(|a, _| Plain.extract_broadcast(lane, a, index)), [a; 2])
            }
            Vector::Push(lane, half) => {
                let (a, pushed, bytes) =
                    (self.vector(0), self.broadcast(lane, 1)?, lane.bytes() as u32);
                let (sources, shift) = if half == Half::Low {
                    ([pushed, a], 64 - bytes)
                } else {
                    ([a, pushed], bytes)
                };
                self.permute(&route_of(|a, b| Plain.shift(a, b, shift)), sources)
            }
            Vector::Shift => self.rearrange(|a, b, bytes| Plain.shift(a, b, bytes))?,
            Vector::Shuffle => self.rearrange(|a, b, mode| Plain.shuffle(a, b, mode))?,
            Vector::ShiftAlign => {
                let step = self.mode(3)?;
                self.rearrange(|a, b, bytes| Plain.shift_align(a, step, b, bytes))?
            }
            Vector::Unpack(Lane::Bits8) => {
                let (signed, source) = (self.flag(1)?, self.half(self.input(0)));
                let code = if signed {
                    EVEX_Vpmovsxbw_zmm_k1z_ymmm256
                } else {
                    EVEX_Vpmovzxbw_zmm_k1z_ymmm256
                };
                self.unary(code, source)
            }
            Vector::ToFp32 => {
                let source = self.half(self.input(0));
                self.spread(source, (Lane::Bits16, Lane::Bits32), true, Some)
            }
            _ => return None,
        };
        self.set_vectors(self.output(0), &[result]);
        Some(())
    }

    /// An operation that moves the bytes of two vectors as its third input says.
    fn rearrange(&mut self, operation: impl FnOnce(&X, &X, u32) -> X) -> Option<Value> {
        let mode = self.mode(2)?;
        let sources = [self.vector(0), self.vector(1)];
        Some(self.permute(&route_of(|a, b| operation(a, b, mode)), sources))
    }

    fn broadcast(&mut self, lane: Lane, input: usize) -> Option<Value> {
        let value = (lane != Lane::Bits64).then(|| self.word(input))?;
        Some(self.unary(BROADCAST.of(lane), value))
    }

    fn insert(&mut self, lane: Lane) -> Value {
        let (a, index, value, one) = (self.vector(0), self.word(1), self.word(2), self.number(1));
        let index = self.with_immediate(And_rm32_imm32, index, 64 / lane.bytes() as u32 - 1);
        let bit =
            self.program.compute(Class::Quad, VEX_Shlx_r64_rm64_r64, &[one.into(), index.into()]);
        let mask = self.program.compute(Class::Mask, VEX_Kmovq_kr_r64, &[bit.into()]);
        self.program.masked(BROADCAST.of(lane), true, &[a.into(), value.into()], mask, false)
    }

    fn lanes(&mut self, op: LaneOp, lane: Lane, keep: Keep) -> Option<()> {
        let (compare, min, max) = match self.flag(2)? {
            true => (COMPARE, MIN, MAX),
            false => (COMPARE_UNSIGNED, MIN_UNSIGNED, MAX_UNSIGNED),
        };
        let (code, predicate) = match op {
            LaneOp::Add => (ADD.of(lane), Predicate::Equal),
            LaneOp::And => (AND, Predicate::Equal),
            LaneOp::Or => (OR, Predicate::Equal),
            LaneOp::Sub | LaneOp::Eqz => (SUB.of(lane), Predicate::Equal),
            LaneOp::SubLt => (SUB.of(lane), Predicate::Less),
            LaneOp::SubGe => (SUB.of(lane), Predicate::AtLeast),
            LaneOp::MaxLt => (max.of(lane), Predicate::Less),
            LaneOp::MinGe => (min.of(lane), Predicate::AtLeast),
            LaneOp::MaxDiffLt | LaneOp::AbsGtz | LaneOp::NegGtz | LaneOp::NotLtz => return None,
        };
        let a = self.vector(0);
        let b = if op == LaneOp::Eqz { self.splat(lane, 0) } else { self.vector(1) };
        if keep != Keep::Mask {
            let result = self.apply(code, a, b);
            self.set_vectors(self.output(0), &[result]);
        }
        if keep != Keep::Value {
            let mask = self.test(compare.of(lane), predicate, a, b);
            self.set(self.output(usize::from(keep == Keep::Both)), Class::Mask, mask);
        }
        Some(())
    }
}
