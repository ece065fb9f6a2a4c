//! Loads, stores and pointer arithmetic.

use bennu_isa::{Family, Operand, Register};
use bennu_vector::Compression;

use super::Lowering;
use super::operands::{ZERO, at_issue, place, sticky_at};
use super::scalar::width_named;
use super::vector::lane_named;
use crate::memory::LINE_BYTES;
use crate::operation::{Memory, Scalar};
use crate::place::Place;
use crate::registers::Width;
use crate::step::{Input, Output, Phase, Step, Time};

const LINE: u8 = LINE_BYTES as u8;

impl Lowering<'_> {
    pub(super) fn access(&mut self, words: &[&str]) {
        // The operands tell the addressing form.
        let words: heapless::Vec<&str, 6> =
            words.iter().copied().filter(|word| !matches!(*word, "2d" | "3d")).collect();
        match *words {
            ["lda"] if self.register("dst").family() != Family::Q => {
                self.load(Memory::LoadScalar(Width::of(self.register("dst"))), self.write("dst"));
            }
            ["lda", kind] => {
                self.load(Memory::LoadScalar(width_named(kind)), self.write("dst"));
            }
            ["lda"] => {
                // The load fills the unused top half of the mask's unit with the zeros that it has.
                let mask = self.write("dst");
                let place = Place { bytes: LINE, ..mask.place };
                self.load(Memory::LoadVector { half: true }, Output { place, ..mask });
            }
            ["vlda" | "vldb"] => {
                self.load(Memory::LoadVector { half: false }, self.write("dst"));
            }
            ["vlda" | "vldb", "128"] => {
                self.load(Memory::LoadVector { half: true }, self.write("dst"));
            }
            ["vldb", entries, half @ ("lo" | "hi")] => {
                let gather = Memory::Gather { lane: lane_named(entries), high: half == "hi" };
                let outside = Some(Time::new(self.memory_cycle(false), Phase::Read));
                let step = self.step(gather, &[self.read("src")], &[self.write("dst")]);
                (step.outside, step.is_fetch) = (outside, true);
            }
            ["vldb", "compr", action] => self.compressed(action, Compression::Bytes),
            ["vldb", "sparse", action, "16"] => {
                self.compressed(action, Compression::SparseHalfWords)
            }
            ["vldb", "sparse", action, _] => self.compressed(action, Compression::SparseBytes),
            ["vlda" | "vldb", ref conversion @ ..] => {
                let (loaded, source) = self.latch(LINE, self.memory_cycle(false));
                self.load(Memory::LoadVector { half: false }, loaded);
                self.convert(conversion, source, self.write("dst"));
            }
            ["st" | "vst"] => {
                let value = self.read("src");
                self.store(Memory::Store(value.place.bytes), &[value]);
            }
            ["st", kind] => {
                let (loaded, word) = self.latch(4, self.memory_cycle(false));
                self.load(Memory::LoadScalar(Width::WORD), loaded).is_fetch = true;
                self.store(
                    Memory::StorePart(width_named(kind).bits / 8),
                    &[self.read("src"), word],
                );
            }
            ["vst", "128"] => self.store(Memory::Store(LINE / 2), &[self.read("src")]),
            ["vst", ref conversion @ ..] => {
                let (converted, value) = self.latch(LINE, 1);
                self.convert(conversion, self.read("src"), converted);
                self.store(Memory::Store(LINE), &[value]);
            }
            _ => self.unknown(),
        }
        if self.modifies_afterwards() {
            self.post_modify();
        }
    }

    fn modifies_afterwards(&self) -> bool {
        self.instruction.spec.syntax.contains("], ")
    }

    /// The `pointer` and `index` of an access, and its immediate offset.
    fn address(&self) -> ([Input; 2], u32) {
        let offset = if self.modifies_afterwards() { 0 } else { self.immediate("imm") };
        ([at_issue(self.pointer()), self.read("dj")], offset)
    }

    fn pointer(&self) -> Register {
        self.instruction.operand("ptr").and_then(Operand::register).unwrap_or(Register::SP)
    }

    fn load(&mut self, operation: Memory, result: Output) -> &mut Step {
        let (address, offset) = self.address();
        let time = Time::new(self.memory_cycle(false), Phase::Read);
        let step = self.step(operation, &address, &[result]);
        (step.immediate, step.outside) = (offset, Some(time));
        step
    }

    fn store(&mut self, operation: Memory, values: &[Input]) {
        let (address, offset) = self.address();
        let time = Time::new(self.memory_cycle(true), Phase::Write);
        let step = self.step(operation, &[&address, values].concat(), &[]);
        (step.immediate, step.outside) = (offset, Some(time));
    }

    /// Moves the pointer on by an immediate, a modifier, or a step of a 2-D or 3-D walk.
    pub(super) fn post_modify(&mut self) {
        let walk = self.instruction.operand("mod").and_then(Operand::register);
        let (operation, inner, outer): (_, &[_], &[_]) = match walk.map(Register::parts) {
            Some([inner, outer]) => (Scalar::Walk3, inner.parts(), &outer.parts()[1..]),
            Some(inner @ [_, ..]) => (Scalar::Walk2, inner, &[]),
            _ => return self.add_to_pointer(self.read("mod"), self.immediate("imm")),
        };
        let registers = [&[self.pointer()], inner, outer].concat();
        let inputs: Vec<_> = registers.iter().map(|&register| at_issue(register)).collect();
        let changed = registers.iter().filter(|it| matches!(it.family(), Family::P | Family::Dc));
        let outputs: Vec<_> = changed.map(|&register| written_at_issue(register)).collect();
        self.step(operation, &inputs, &outputs);
    }

    fn add_to_pointer(&mut self, modifier: Input, immediate: u32) {
        let (pointer, add) = (self.pointer(), Scalar::Move(Width::POINTER));
        self.step(add, &[at_issue(pointer), modifier], &[written_at_issue(pointer)]).immediate =
            immediate;
    }

    /// A load through the decompressor. It is timed as a whole by `dp`, which chains one to the next.
    fn compressed(&mut self, action: &str, compression: Compression) {
        let (pointer, position) = (self.read("ptr"), self.control(Register::DP));
        let time = position.time;
        let moved = Output::new(position.place, time.in_phase(Phase::Write));
        let step = match action {
            "reset" => self.step(Memory::StartStream, &[pointer], &[moved]),
            "fill" => self.step(Memory::FillStream, &[pointer], &[]),
            _ => {
                let (data, mask) = match *self.register("dst").parts() {
                    [mask, data] => (self.write_part("dst", data), self.write_part("dst", mask)),
                    _ => (self.write("dst"), Output::new(Place::SINK, moved.time)),
                };
                let flags =
                    [Register::SR_COMPR_UF, Register::SR_SPARSE_OF].map(|it| sticky_at(it, time));
                let read = Memory::ReadStream { compression, pop: action == "pop" };
                self.step(read, &[pointer, position], &[data, mask, moved, flags[0], flags[1]])
            }
        };
        (step.outside, step.is_fetch) = (Some(time), true);
        self.add_to_pointer(ZERO, LINE.into());
    }
}

fn written_at_issue(register: Register) -> Output {
    Output::new(place(register), Time::new(1, Phase::Write))
}
