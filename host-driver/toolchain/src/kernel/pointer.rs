//! Loads, stores and the stepping of pointers.

use std::marker::PhantomData;

use bennu_isa::Family;

use super::buffer::aligned;
use super::compiler::op::{Arg, Modes};
use super::compiler::order::{Place, Region};
use super::compiler::registers::{Kind, Part};
use super::trace::{self, Held};
use super::{Accumulator, HALF_BYTES, Int, KernelErrorKind, Lane, Sum, Value, Vector};

/// The steps that every load and store can take by itself. Longer ones go in a register.
const SHORT_STEPS: std::ops::Range<i32> = -256..256;
const VECTOR_LOADS: &[&str] = &["vldb", "vlda"];

/// A pointer variable, as in C: moving it moves every copy of this handle. Indices count elements.
///
/// A vector or an accumulator must lie at a multiple of 32 bytes. A step after an access at index 0
/// costs nothing, since the compiler makes one instruction of the two.
#[derive(Clone, Copy, Debug)]
pub struct Pointer<T> {
    register: Held,
    region: Region,
    element: PhantomData<T>,
}

/// A pointer's way through two or three dimensions, from [`Pointer::walk`].
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    pointer: Held,
    state: Held,
}

impl<T: Lane> Pointer<T> {
    /// A pointer to any address that the core sees. It is taken to overlap every buffer.
    #[track_caller]
    pub fn at(address: impl Into<Int>) -> Self {
        Self::of(address.into().held_as(Kind::P), Region::Unknown)
    }

    /// A new pointer, `index` elements on from where this one is now.
    #[track_caller]
    pub fn offset(self, index: impl Into<Int>) -> Self {
        let pointer = Self::of(self.register.copied(), self.region);
        pointer.advance(index);
        pointer
    }

    /// The same variable, seen as pointing at other elements.
    pub fn cast<U: Lane>(self) -> Pointer<U> {
        Pointer::of(self.register, self.region)
    }

    /// Where it points now.
    #[track_caller]
    pub fn address(self) -> Int {
        Int::of(self.register.moved_to(Kind::R))
    }

    /// Moves it on by `count` elements.
    #[track_caller]
    pub fn advance(self, count: impl Into<Int>) {
        let bytes = Self::bytes(count.into());
        match bytes.known() {
            Some(0) => {}
            Some(bytes) if SHORT_STEPS.contains(&bytes) && bytes % 4 == 0 => {
                step(self.register, "", Arg::known(bytes));
            }
            _ => step(self.register, "", bytes.held_as(Kind::M).read()),
        }
    }

    /// Prepares the hardware to step this pointer through one or two `inner` dimensions, each a
    /// count and a stride, innermost first, within an endless one of the stride `outer`.
    #[track_caller]
    pub fn walk(self, inner: &[(usize, i32)], outer: i32) -> Walk {
        trace::within("the number of inner dimensions", inner.len() as i64, 1, 2);
        let mut state =
            Held::fresh(Kind::Any(if inner.len() == 2 { Family::Dim3 } else { Family::Dim2 }));
        // Each four registers are a modifier, a size, a stride and a counter.
        let mut covered = Int::from(0);
        for (first, &(count, stride)) in [1, 5].into_iter().zip(inner) {
            trace::within("the count of a dimension", count as i64, 1, 1 << 19);
            let (last, stride) = (Int::from(count) - 1, Self::bytes(stride.into()));
            for (leaf, value) in (first..).zip([last, stride - covered, 0.into()]) {
                value.put_in(state.part.piece(leaf, 1));
            }
            covered = covered + last * stride;
        }
        (Self::bytes(outer.into()) - covered).put_in(state.part.piece(0, 1));
        // The outer four have no use for their modifier.
        state.part.leaves &= !(1 << 4);
        Walk { pointer: self.register, state }
    }

    /// The element at `index`: extended by its sign if it has one, and as bits if it is a float.
    #[track_caller]
    pub fn read(self, index: impl Into<Int>) -> Int {
        let sign = if T::ELEMENT.is_signed() { 's' } else { 'u' };
        let result = Held::fresh(Kind::R);
        self.access(&[&Self::scalar("lda", sign)], result.write(), Self::bytes(index.into()));
        Int::of(result)
    }

    /// Writes the low bits of `value` to the element at `index`.
    #[track_caller]
    pub fn write(self, index: impl Into<Int>, value: impl Into<Int>) {
        self.store_to(&Self::scalar("st", 's'), value.into().read(), Self::bytes(index.into()));
    }

    /// The vector that starts at `index`.
    #[track_caller]
    pub fn load(self, index: impl Into<Int>) -> Vector<T> {
        Vector::of(self.fill(Kind::X, index.into()))
    }

    /// The half vector that starts at `index`.
    #[track_caller]
    pub fn load_half(self, index: impl Into<Int>) -> Vector<T> {
        Vector::of(self.fill(Kind::W, index.into()))
    }

    /// Writes a vector, or half of one, from `index` on.
    #[track_caller]
    pub fn store(self, index: impl Into<Int>, vector: Vector<T>) {
        self.save(vector.held(), index.into());
    }

    /// Loads a vector, and moves past it.
    #[track_caller]
    pub fn next(self) -> Vector<T> {
        let vector = self.load(0);
        self.pass(vector.held());
        vector
    }

    /// Loads half a vector, and moves past it.
    #[track_caller]
    pub fn next_half(self) -> Vector<T> {
        let vector = self.load_half(0);
        self.pass(vector.held());
        vector
    }

    /// Stores a vector, or half of one, and moves past it.
    #[track_caller]
    pub fn put(self, vector: Vector<T>) {
        self.store(0, vector);
        self.pass(vector.held());
    }

    pub(super) fn of(register: Held, region: Region) -> Self {
        Self { register, region, element: PhantomData }
    }

    pub(super) fn place(self) -> Option<Place> {
        Some(Place { region: self.region, slot: None })
    }

    #[track_caller]
    pub(super) fn part(self) -> Part {
        self.register.checked()
    }

    /// An access `bytes` on, with the offset in the instruction if it fits.
    #[track_caller]
    pub(super) fn access(self, names: &[&str], data: Arg, bytes: Int) {
        let args = |offset| [data, self.register.read(), offset];
        let fits = |args: &[Arg; 3]| trace::with(|it| it.select(names, args).is_some());
        let args = match bytes.known().map(Arg::known).map(args).filter(fits) {
            Some(args) => args,
            None => args(bytes.held_as(Kind::Any(Family::Dj)).read()),
        };
        trace::with(|it| it.emit(names, &args, Modes::default(), self.place()));
    }

    #[track_caller]
    fn store_to(self, name: &str, data: Arg, bytes: Int) {
        if self.region == Region::Constants {
            trace::refuse(KernelErrorKind::Unsupported("store to a table".into()));
        }
        self.access(&[name], data, bytes);
    }

    #[track_caller]
    fn bytes(count: Int) -> Int {
        count * T::ELEMENT.bytes()
    }

    fn scalar(stem: &str, sign: char) -> String {
        match T::ELEMENT.bytes() {
            4 => stem.into(),
            bytes => format!("{stem}.{sign}{}", 8 * bytes),
        }
    }

    #[track_caller]
    fn pass(self, value: Held) {
        self.cast::<u8>().advance(value.width() * HALF_BYTES);
    }

    /// Each half with its offset. The first comes last, so that it can take the pointer's next step.
    #[track_caller]
    fn halves(value: Held, index: Int) -> Vec<(Held, Int)> {
        let start = Self::bytes(index);
        aligned(start, HALF_BYTES);
        (0..value.width()).rev().map(|it| (value.piece(it, 1), start + it * HALF_BYTES)).collect()
    }

    #[track_caller]
    fn fill(self, kind: Kind, index: Int) -> Held {
        let result = Held::fresh(kind);
        for (half, bytes) in Self::halves(result, index) {
            self.access(VECTOR_LOADS, half.write(), bytes);
        }
        result
    }

    #[track_caller]
    fn save(self, value: Held, index: Int) {
        for (half, bytes) in Self::halves(value, index) {
            self.store_to("vst", half.read(), bytes);
        }
    }
}

impl<A: Sum> Pointer<A> {
    /// The accumulator that starts at `index`: 32 lanes of `i32`, or 16 of `i64` or `f32`.
    #[track_caller]
    pub fn load_accumulator(self, index: impl Into<Int>) -> Accumulator<A> {
        Accumulator::of(self.fill(Accumulator::<A>::KIND, index.into()))
    }

    /// Writes an accumulator from `index` on.
    #[track_caller]
    pub fn store_accumulator(self, index: impl Into<Int>, sums: Accumulator<A>) {
        self.save(sums.held(), index.into());
    }
}

impl Walk {
    /// Moves the pointer to the next place.
    #[track_caller]
    pub fn step(self) {
        step(self.pointer, if self.state.width() > 4 { ".3d" } else { ".2d" }, self.state.read());
    }
}

#[track_caller]
fn step(pointer: Held, form: &str, by: Arg) {
    let names = ["padds", "paddb", "padda"].map(|stem| format!("{stem}{form}"));
    let args = [Arg::Update(pointer.checked()), by];
    trace::with(|it| it.emit(&names.each_ref().map(String::as_str), &args, Modes::default(), None));
}
