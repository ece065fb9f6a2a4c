//! Locks, streams, the cascade and the timer.

use bennu_isa::Family;

use super::compiler::op::{Arg, Number};
use super::compiler::registers::Kind;
use super::scalar::import;
use super::trace::{self, Held, compute, emit};
use super::{Accumulator, Int, Lane, Sum, Value, Vector};

/// Waits for a lock: if `value` is negative, until it can take that much; else until it holds `value`.
///
/// A core numbers the locks to its south, west and north from 0, 16 and 32, and its own from 48.
#[track_caller]
pub fn acquire(lock: impl Into<Int>, value: impl Into<Int>) {
    request("acq", lock.into(), value.into());
}

/// Adds `value` to a lock, once all earlier accesses to memory have finished.
#[track_caller]
pub fn release(lock: impl Into<Int>, value: impl Into<Int>) {
    request("rel", lock.into(), value.into());
}

/// Takes one from a lock whose number is the symbol `name`, or gives it one.
#[track_caller]
pub(crate) fn hand_over(name: &str, takes: bool) {
    let (instruction, value) = if takes { ("acq", -1) } else { ("rel", 1) };
    emit(instruction, &[Arg::Number(Number::Lock(import(name))), Int::from(value).read()]);
}

#[track_caller]
fn request(name: &str, lock: Int, value: Int) {
    let lock = match lock.known() {
        Some(number) if trace::within("the lock", number.into(), 0, 63) => Arg::known(number),
        _ => lock.read(),
    };
    emit(name, &[lock, value.read()]);
}

/// Waits for a word from the core's own stream.
#[track_caller]
pub fn read_stream() -> Int {
    Int::of(compute("mov", Kind::R, &[]))
}

/// Sends a word on the core's own stream. `is_last` ends a packet.
#[track_caller]
pub fn write_stream(word: impl Into<Int>, is_last: bool) {
    emit(if is_last { "mov.tlast" } else { "mov" }, &[word.into().read()]);
}

/// The low 32 bits of the tile's timer.
#[track_caller]
pub fn cycles() -> Int {
    Int::of(compute("mov", Kind::Any(Family::Pair), &[]).piece(0, 1))
}

/// Raises the instruction event 0 or 1, which the trace unit can record.
#[track_caller]
pub fn event(number: u8) {
    trace::within("the event", number.into(), 0, 1);
    emit("event", &[Arg::known(number.into())]);
}

impl<T: Lane> Vector<T> {
    /// Waits for a vector from the cascade.
    #[track_caller]
    pub fn from_cascade() -> Self {
        Self::of(receive(Kind::X))
    }

    /// Sends a whole vector down the cascade.
    #[track_caller]
    pub fn to_cascade(self) {
        emit("vmov", &[self.whole()]);
    }
}

impl<A: Sum> Accumulator<A> {
    /// Waits for an accumulator from the cascade.
    #[track_caller]
    pub fn from_cascade() -> Self {
        Self::of(receive(Self::KIND))
    }

    /// Sends it down the cascade, which carries 512 bits at a time.
    #[track_caller]
    pub fn to_cascade(self) {
        for half in 0..self.held().width() / 2 {
            emit("vmov", &[self.held().piece(half, 2).read()]);
        }
    }
}

#[track_caller]
fn receive(kind: Kind) -> Held {
    let result = Held::fresh(kind);
    for half in 0..result.width() / 2 {
        emit("vmov", &[result.piece(half, 2).write()]);
    }
    result
}
