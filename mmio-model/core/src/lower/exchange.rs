//! Instructions that need an answer from the array, and when each holds the core.

use bennu_isa::{Effect, Register};

use super::operands::{ONE, at_issue};
use super::{Flow, Lowering};
use crate::operation::{Exchange, Half, Scalar};
use crate::place::Place;
use crate::step::{Input, Output, PIPELINE_CYCLES, Phase, Time};

/// A lock request holds the fourth bundle after it.
const LOCK: Time = Time::new(5, Phase::Stall);
/// A read of the stream or the cascade holds the fifth bundle after it.
const RECEIVE: Time = Time::new(6, Phase::Stall);
/// A value leaves in the cycle in which it is read.
const SEND: Time = Time::new(1, Phase::Raise);
/// `done` waits until the pipeline is empty.
const DRAINED: Time = Time::new(PIPELINE_CYCLES, Phase::Stall);

impl Lowering<'_> {
    pub(super) fn exchange(&mut self, words: &[&str]) {
        let blocking = !words.contains(&"nb");
        let immediate = self.immediate("lock") + self.immediate("imm");
        let (time, step) = match self.instruction.spec.effect {
            Effect::Lock => {
                let operation =
                    if words[0] == "acq" { Exchange::Acquire } else { Exchange::Release };
                let condition = if self.has("cond") { self.read("cond") } else { ONE };
                (
                    LOCK,
                    self.step(operation, &[self.read("lock"), self.read("value"), condition], &[]),
                )
            }
            Effect::TileLoad => (
                Time::new(self.memory_cycle(false), Phase::Read),
                self.step(Exchange::ReadRegister, &[self.read("ptr")], &[self.write("dst")]),
            ),
            Effect::TileStore => (
                Time::new(self.memory_cycle(true), Phase::Write),
                self.step(Exchange::WriteRegister, &[self.read("ptr"), self.read("src")], &[]),
            ),
            Effect::StreamIn => {
                let before = Input { place: Place::STREAM_LATCH, time: RECEIVE };
                let after = Output::new(Place::STREAM_LATCH, RECEIVE);
                let outputs = [after, self.write("dst"), self.write_implicit(Register::SR_SS0)];
                (RECEIVE, self.step(Exchange::ReadStream { blocking }, &[before], &outputs))
            }
            Effect::StreamOut => {
                let word = self.outgoing_word(words);
                let last = if words.contains(&"tlast") { ONE } else { self.read("tlast") };
                let status = (!blocking).then(|| self.write_implicit(Register::SR_MS0));
                (
                    SEND,
                    self.step(Exchange::WriteStream { blocking }, &[word, last], status.as_slice()),
                )
            }
            Effect::CascadeIn => {
                let half =
                    words.get(1).map(|&half| if half == "lo" { Half::Low } else { Half::High });
                let enabled = self.control(Register::CR_SCD_EN);
                (RECEIVE, self.step(Exchange::ReadCascade(half), &[enabled], &[self.write("dst")]))
            }
            Effect::CascadeOut => {
                let inputs = [self.read("src"), self.control(Register::CR_MCD_EN)];
                (SEND, self.step(Exchange::WriteCascade, &inputs, &[]))
            }
            Effect::Event => (SEND, self.step(Exchange::Event, &[], &[])),
            Effect::Halt => {
                self.bundle.flow = Flow::Done;
                (DRAINED, self.step(Exchange::Done, &[], &[]))
            }
            _ => self.unknown(),
        };
        (step.immediate, step.outside) = (immediate, Some(time));
    }

    /// A register, or a header that the core builds.
    fn outgoing_word(&mut self, words: &[&str]) -> Input {
        let (operation, inputs) = match words.get(1) {
            Some(&"ph") => (Scalar::PacketHeader, [self.read("id"), at_issue(Register::CORE_ID)]),
            Some(&"cph") => {
                let (extra_words, operation) =
                    (self.immediate("nw") as u8, self.immediate("op") as u8);
                (
                    Scalar::ControlHeader { extra_words, operation },
                    [self.read("addr"), self.read("id")],
                )
            }
            _ => return self.read("src"),
        };
        let (built, header) = self.latch(4, 1);
        self.step(operation, &inputs, &[built]).immediate = self.immediate("type");
        header
    }
}
