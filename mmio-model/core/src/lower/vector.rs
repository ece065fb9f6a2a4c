//! Vector and accumulator instructions.

use bennu_isa::{Family, Register};
use bennu_vector::{FloatOp, LaneOp, MacOp, Width as Lane};

use super::Lowering;
use super::operands::{ZERO, sticky_at};
use crate::operation::{Half, Keep, Memory, Operation, Scalar, Span, Vector};
use crate::registers::Width;
use crate::step::{Input, Output, Phase};

impl Lowering<'_> {
    /// A vector instruction outside the `vec` slot.
    pub(super) fn vector(&mut self, words: &[&str]) {
        let (s0, s1, s2) = (self.read("s0"), self.read("s1"), self.read("s2"));
        let lane = || lane_named(self.instruction.spec.mnemonic);
        let (operation, inputs): (_, &[_]) = match *words {
            ["vmov"] => return self.copy(),
            ["vups" | "vsrs" | "vsrsm" | "vpack" | "vunpack" | "vconv", ..] => {
                let conversion = [words[0][1..].trim_end_matches('m'), words[1], words[2]];
                return self.convert(&conversion, self.read("src"), self.write("dst"));
            }
            ["vfloor", ..] => {
                let inputs =
                    [self.read("src"), self.read("shift"), self.control(Register::CR_F2I_MASK)];
                let outputs = [self.write("dst"), self.sticky(Register::SR_F2I_FLAGS)];
                self.step(Vector::Floor, &inputs, &outputs);
                return;
            }
            ["vextract", _] => return self.extract(lane()),
            ["vaddsub", _] => (Vector::AddSub(lane()), &[s1, s2, self.read("sel")]),
            ["vsel", _] => (Vector::Select(lane()), &[s1, s2, self.read("sel")]),
            ["vbcst", _] => (Vector::Broadcast(lane()), &[s0]),
            ["vbcstshfl", _] => (Vector::BroadcastShuffle(lane()), &[s0, self.read("mode")]),
            ["vextbcst", _] => {
                (Vector::ExtractBroadcast(lane()), &[self.read("src"), self.read("idx")])
            }
            ["vinsert", _] => (Vector::Insert(lane()), &[s1, self.read("idx"), s0]),
            ["vpush", "lo", _] => (Vector::Push(lane(), Half::Low), &[s2, s1]),
            ["vpush", "hi", _] => (Vector::Push(lane(), Half::High), &[s1, s2]),
            ["vshift"] => (Vector::Shift, &[s1, s2, self.read("shift")]),
            ["vshift", "align"] => {
                (Vector::ShiftAlign, &[s1, s2, self.read("shift"), self.read("pre")])
            }
            ["vshuffle"] => (Vector::Shuffle, &[s1, s2, self.read("mode")]),
            _ => return self.lanes(words),
        };
        self.step(operation, inputs, &[self.write("dst")]).immediate = self.immediate("idx");
    }

    fn copy(&mut self) {
        let (mut source, result) = (self.read("src"), self.write("dst"));
        // A mask's unit is zero above it, and a mask takes the low half of a vector.
        source.place.bytes = result.place.bytes;
        self.step(Memory::Copy(result.place.bytes), &[source], &[result]);
    }

    fn extract(&mut self, lane: Lane) {
        let inputs = [self.read("s1"), self.read("idx"), self.sign(Register::CR_VADD_SIGN)];
        let (result, width) = (self.write("dst"), Width::of(self.register("dst")));
        if width == Width::WORD {
            self.step(Vector::Extract(lane), &inputs, &[result]);
        } else {
            let (extracted, value) = self.latch(4, 1);
            self.step(Vector::Extract(lane), &inputs, &[extracted]);
            self.step(Scalar::Move(width), &[value, ZERO], &[result]);
        }
    }

    /// The lane adder and comparator.
    fn lanes(&mut self, words: &[&str]) {
        let op = match words[0].trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            "vadd" => LaneOp::Add,
            "vsub" => LaneOp::Sub,
            "vband" => LaneOp::And,
            "vbor" => LaneOp::Or,
            "vlt" | "vsub_lt" => LaneOp::SubLt,
            "vge" | "vsub_ge" => LaneOp::SubGe,
            "vmax_lt" => LaneOp::MaxLt,
            "vmin_ge" => LaneOp::MinGe,
            "vmaxdiff_lt" => LaneOp::MaxDiffLt,
            "vabs_gtz" => LaneOp::AbsGtz,
            "vneg_gtz" => LaneOp::NegGtz,
            "vbneg_ltz" => LaneOp::NotLtz,
            "veqz" => LaneOp::Eqz,
            _ => self.unknown(),
        };
        let (keep, outputs): (_, &[_]) = match (self.has("dst"), self.has("cmp")) {
            (true, true) => (Keep::Both, &[self.write("dst"), self.write("cmp")]),
            (true, false) => (Keep::Value, &[self.write("dst")]),
            (false, _) => (Keep::Mask, &[self.write("cmp")]),
        };
        let operation = match (op, words.last()) {
            (LaneOp::SubLt | LaneOp::MaxLt, Some(&"bf16")) => {
                Vector::FloatLanes(FloatOp::MaxLt, keep)
            }
            (_, Some(&"bf16")) => Vector::FloatLanes(FloatOp::MinGe, keep),
            (LaneOp::And | LaneOp::Or, _) => Vector::Lanes(op, Lane::Bits32, keep),
            _ => Vector::Lanes(op, lane_named(self.instruction.spec.mnemonic), keep),
        };
        let a = self.read(if self.has("s1") { "s1" } else { "s2" });
        let b = self.read(if self.has("s2") { "s2" } else { "s1" });
        self.step(operation, &[a, b, self.sign(Register::CR_VADD_SIGN)], outputs);
    }

    /// A conversion, by itself or as part of a load or store: its kind, then the types to and from.
    pub(super) fn convert(&mut self, words: &[&str], source: Input, result: Output) {
        let span = || match (
            source.place.bytes.min(result.place.bytes),
            source.place.bytes.max(result.place.bytes),
        ) {
            (32, 64) => Span::WAndBm,
            (32, _) => Span::WAndCm,
            _ => Span::XAndCm,
        };
        let shift = self.read("shift");
        let (operation, inputs, flags): (_, &[_], _) = match *words {
            // Silicon departs from the table here: it reads `crSat` with the shift, and raises the
            // flag with the result.
            ["ups", _, from] => {
                let saturation = Input { time: shift.time, ..self.control(Register::CR_SAT) };
                (
                    Vector::Ups(lane_named(from), span()),
                    &[source, shift, self.sign(Register::CR_UPS_SIGN), saturation],
                    Some(sticky_at(Register::SR_UPS_OF, result.time)),
                )
            }
            ["srs", to, _] => {
                let modes = [Register::CR_SAT, Register::CR_RND].map(|it| self.control(it));
                (
                    Vector::Srs(lane_named(to), span()),
                    &[source, shift, self.sign(Register::CR_SRS_SIGN), modes[0], modes[1]],
                    Some(self.sticky(Register::SR_SRS_OF)),
                )
            }
            ["pack", to, _] => (
                Vector::Pack(lane_named(to)),
                &[source, self.sign(Register::CR_PACK_SIGN), self.control(Register::CR_SAT)],
                None,
            ),
            ["unpack", _, from] => (
                Vector::Unpack(lane_named(from)),
                &[source, self.sign(Register::CR_UNPACK_SIGN)],
                None,
            ),
            ["conv", "fp32", _] => (Vector::ToFp32, &[source], None),
            ["conv", "bf16", _] => (
                Vector::ToBf16,
                &[source, self.control(Register::CR_RND), self.control(Register::CR_F2F_MASK)],
                Some(self.sticky(Register::SR_F2F_FLAGS)),
            ),
            _ => self.unknown(),
        };
        self.step(operation, inputs, &[&[result], flags.as_slice()].concat());
    }

    /// An instruction of the `vec` slot.
    pub(super) fn accumulator(&mut self, words: &[&str]) {
        let result = self.write("dst");
        let float = self.register("dst").family() == Family::Bm;
        let op = match words[0] {
            "vmov" => return self.copy(),
            "vclr" => {
                self.step(Vector::Clear(result.place.bytes), &[], &[result]);
                return;
            }
            word => mac_named(word).unwrap_or_else(|| self.unknown()),
        };
        let mut inputs = vec![self.read("acc1"), self.read("acc2")];
        let configuration = self.read("conf");
        let operation: Operation = if !self.has("s1") {
            inputs.push(configuration);
            if float { Vector::FloatAccumulate(op) } else { Vector::Accumulate(op) }.into()
        } else if self.register("s2").family() == Family::Qx {
            let [stored, mask] =
                [0, 1].map(|i| self.read_part("s2", self.register("s2").parts()[i]));
            inputs.extend([self.read("s1"), stored, configuration, mask]);
            let wide = self.register("s1").family() == Family::Y;
            if float { Vector::SparseFloatMac(op, wide) } else { Vector::SparseMac(op, wide) }
                .into()
        } else {
            inputs.extend([self.read("s1"), self.read("s2"), configuration]);
            if float { Operation::FloatMac(op) } else { Operation::Mac(op) }
        };
        if float {
            // The table has the mask read a cycle after the result lands; a step must read first.
            let time = result.time.in_phase(Phase::Read);
            inputs.push(Input { time, ..self.control(Register::CR_FP_MASK) });
        }
        let flags = float.then(|| self.sticky(Register::SR_FP_FLAGS));
        self.step(operation, &inputs, &[&[result], flags.as_slice()].concat());
    }
}

/// The lane whose width a name ends in, as in `d16`, `4x32` or `vneg_gtz8`.
pub(super) fn lane_named(name: &str) -> Lane {
    let digits = name.rsplit(|letter: char| !letter.is_ascii_digit()).next();
    Lane::of(digits.and_then(|digits| digits.parse().ok()).expect("the name ends in a width"))
}

fn mac_named(word: &str) -> Option<MacOp> {
    Some(match word {
        "vmul" => MacOp::Mul,
        "vnegmul" => MacOp::NegMul,
        "vmac" => MacOp::Mac,
        "vmsc" => MacOp::Msc,
        "vnegmac" => MacOp::NegMac,
        "vnegmsc" => MacOp::NegMsc,
        "vaddmac" => MacOp::AddMac,
        "vaddmsc" => MacOp::AddMsc,
        "vsubmac" => MacOp::SubMac,
        "vsubmsc" => MacOp::SubMsc,
        "vadd" => MacOp::Add,
        "vsub" => MacOp::Sub,
        "vnegadd" => MacOp::NegAdd,
        "vnegsub" => MacOp::NegSub,
        "vneg" => MacOp::Neg,
        _ => return None,
    })
}
