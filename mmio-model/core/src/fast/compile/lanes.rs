//! Templates for the lane adder and for the instructions that move lanes.

use bennu_native::{Class, Code::*};
use bennu_vector::{Datapath, LaneOp, Plain, Width as Lane, X};

use super::Compiler;
use super::host::{ADD, AND, BROADCAST, MAX, MAX_UNSIGNED, MIN, MIN_UNSIGNED, OR, Op, SUB, Wide};
use super::masks::Predicate;
use super::permute::route_of;
use crate::operation::{Half, Keep, Vector};

impl Compiler<'_> {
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
                let (a, b, mask) = (self.vector(0), self.vector(1), self.mask(2, lane));
                self.blend(mask, a, b)
            }
            Vector::Broadcast(lane) => self.broadcast_input(lane, 0)?,
            Vector::Insert(lane) if lane != Lane::Bits64 => self.insert(lane),
            Vector::ExtractBroadcast(lane) => {
                let index = self.mode(1)?.wrapping_add(self.step().immediate);
                let a = self.vector(0);
                self.permute(&route_of(|a, _| Plain.extract_broadcast(lane, a, index)), [a; 2])
            }
            Vector::Push(lane, half) => {
                let (a, pushed, bytes) =
                    (self.vector(0), self.broadcast_input(lane, 1)?, lane.bytes() as u32);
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
                let (signed, source) = (self.flag(1)?, self.short_vector(0));
                match (self.job.avx512, signed) {
                    (true, true) => self.unary(Op::avx512(EVEX_Vpmovsxbw_zmm_k1z_ymmm256), source),
                    (true, false) => self.unary(Op::avx512(EVEX_Vpmovzxbw_zmm_k1z_ymmm256), source),
                    (false, _) => self.widen(source, (Lane::Bits8, Lane::Bits16), signed, Some),
                }
            }
            Vector::ToFp32 => {
                let source = self.short_vector(0);
                self.spread(source, (Lane::Bits16, Lane::Bits32), true, Some)
            }
            _ => return None,
        };
        self.set_vectors(self.output(0), &[result]);
        Some(())
    }

    /// An operation that moves the bytes of two vectors as its third input says.
    fn rearrange(&mut self, operation: impl FnOnce(&X, &X, u32) -> X) -> Option<Wide> {
        let mode = self.mode(2)?;
        let sources = [self.vector(0), self.vector(1)];
        Some(self.permute(&route_of(|a, b| operation(a, b, mode)), sources))
    }

    fn broadcast_input(&mut self, lane: Lane, input: usize) -> Option<Wide> {
        let value = (lane != Lane::Bits64).then(|| self.word(input))?;
        Some(self.broadcast(lane, value))
    }

    fn insert(&mut self, lane: Lane) -> Wide {
        let (a, index, value, one) = (self.vector(0), self.word(1), self.word(2), self.number(1));
        let index = self.with_immediate(And_rm32_imm32, index, 64 / lane.bytes() as u32 - 1);
        if !self.job.avx512 {
            let [index, value] = [index, value].map(|word| self.broadcast(lane, word));
            let indices = self.constant(lane, |index| index as i64);
            let mask = self.test(lane, true, Predicate::Equal, index, indices);
            return self.blend(mask, a, value);
        }
        let bit =
            self.program.compute(Class::Quad, VEX_Shlx_r64_rm64_r64, &[one.into(), index.into()]);
        let mask = self.program.compute(Class::Mask, VEX_Kmovq_kr_r64, &[bit.into()]);
        let args = [a[0].into(), value.into()];
        [self.program.masked(BROADCAST.of(lane).0, true, &args, mask, false); 2]
    }

    fn lanes(&mut self, op: LaneOp, lane: Lane, keep: Keep) -> Option<()> {
        let signed = self.flag(2)?;
        let (min, max) = if signed { (MIN, MAX) } else { (MIN_UNSIGNED, MAX_UNSIGNED) };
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
            let mask = self.test(lane, signed, predicate, a, b);
            self.set_mask(self.output(usize::from(keep == Keep::Both)), mask);
        }
        Some(())
    }
}
