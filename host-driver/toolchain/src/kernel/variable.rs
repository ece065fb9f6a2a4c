//! Values that change.

use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::{Int, KernelErrorKind};

/// What registers hold: an [`Int`], a [`Vector`](super::Vector), a [`Mask`](super::Mask) or an
/// [`Accumulator`](super::Accumulator).
pub trait Value: Copy {
    #[doc(hidden)]
    fn held(self) -> Held;

    /// A value like this one, in another register.
    #[doc(hidden)]
    fn in_register(self, held: Held) -> Self;
}

impl Value for Int {
    #[track_caller]
    fn held(self) -> Held {
        self.held_as(Kind::R)
    }

    fn in_register(self, held: Held) -> Self {
        Self::of(held)
    }
}

/// A variable: the way to carry a value round a loop, or out of a loop or a branch.
#[derive(Clone, Copy, Debug)]
pub struct Var<T> {
    register: Held,
    like: T,
}

impl<T: Value> Var<T> {
    /// A variable that starts as `value`.
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self { register: value.held().copied(), like: value }
    }

    /// What it holds at this point of the program.
    #[track_caller]
    pub fn get(self) -> T {
        self.like.in_register(self.register.copied())
    }

    /// Changes it.
    #[track_caller]
    pub fn set(self, value: T) {
        let value = value.held();
        if same_width(self.register, value) {
            trace::copy(self.register.checked(), value);
        }
    }
}

/// Refuses two values of which one has more lanes.
#[track_caller]
pub(super) fn same_width(a: Held, b: Held) -> bool {
    has_width(b, a.width())
}

/// Refuses a vector or an accumulator that is not so many halves of a vector wide.
#[track_caller]
pub(super) fn has_width(value: Held, halves: usize) -> bool {
    let [expected, found] = [halves, value.width()].map(|it| it * super::HALF_BYTES * 8);
    if expected != found {
        trace::refuse(KernelErrorKind::WrongWidth { expected, found });
    }
    expected == found
}
