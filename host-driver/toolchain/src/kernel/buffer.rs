//! The memory that a kernel is given, or has of its own.

use std::marker::PhantomData;

use super::compiler::op::Number;
use super::compiler::order::Region;
use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::{Element, HALF_BYTES, Int, KernelErrorKind, Lane, Pointer, VECTOR_BYTES};

/// A tile's data memory.
const MAX_PRIVATE_BYTES: i64 = bennu_regs::TileKind::Compute.data_bytes() as i64;

/// Elements in a row, which start at a multiple of 32 bytes and overlap no other buffer.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    start: Start,
    element: Element,
    bytes: usize,
    pub(super) region: Region,
}

#[derive(Clone, Copy, Debug)]
enum Start {
    At(Int),
    Private(Number),
}

impl Buffer {
    /// `length` elements from `address`, as the core sees it.
    #[track_caller]
    pub fn at(address: impl Into<Int>, element: Element, length: usize) -> Self {
        let address = address.into();
        aligned(address, HALF_BYTES);
        let bytes = length.saturating_mul(element.bytes());
        Self { start: Start::At(address), element, bytes, region: fresh_region() }
    }

    /// The type of its elements.
    pub fn element(self) -> Element {
        self.element
    }

    /// Its size.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The same bytes as other elements. The compiler knows that the two are one.
    #[must_use]
    pub fn cast(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// How many steps of `step` bytes it has, which must be a whole number.
    #[track_caller]
    pub(super) fn steps(self, step: usize) -> usize {
        if !self.bytes.is_multiple_of(step) {
            trace::refuse(KernelErrorKind::Ragged { bytes: self.bytes, step });
        }
        self.bytes / step
    }

    #[track_caller]
    pub(super) fn address(self, kind: Kind) -> Held {
        match self.start {
            Start::At(address) => address.held_as(kind),
            Start::Private(number) => Held::constant(kind, number),
        }
    }

    #[track_caller]
    pub(super) fn pointer<T: Lane>(self) -> Pointer<T> {
        Pointer::of(self.address(Kind::P), self.region)
    }
}

#[track_caller]
pub(super) fn aligned(address: Int, alignment: usize) {
    if let Some(address) = address.known().filter(|it| it % alignment as i32 != 0) {
        trace::refuse(KernelErrorKind::Misaligned { address, alignment });
    }
}

fn fresh_region() -> Region {
    trace::with(|it| {
        it.buffers += 1;
        Region::Buffer(it.buffers)
    })
}

macro_rules! typed_buffers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T>(pub(super) Buffer, pub(super) PhantomData<T>);

        impl<T: Lane> $name<T> {
            /// `length` elements from `address`, as the core sees it.
            #[track_caller]
            pub fn at(address: impl Into<Int>, length: usize) -> Self {
                Self(Buffer::at(address, T::ELEMENT, length), PhantomData)
            }

            /// How many elements it has.
            pub fn length(self) -> usize {
                self.0.bytes / T::ELEMENT.bytes()
            }

            /// How many vectors it has, which must be a whole number.
            #[track_caller]
            pub fn vectors(self) -> usize {
                self.0.steps(VECTOR_BYTES)
            }

            /// Refuses to compile unless it has so many elements.
            #[track_caller]
            pub fn expect_length(self, length: usize) {
                let (bytes, expected) = (self.0.bytes, length.saturating_mul(T::ELEMENT.bytes()));
                if bytes != expected {
                    trace::refuse(KernelErrorKind::WrongLength { bytes, expected });
                }
            }

            /// A new pointer to its first element.
            #[track_caller]
            pub fn pointer(self) -> Pointer<T> {
                self.0.pointer()
            }
        }

        impl<T> From<$name<T>> for super::Argument {
            fn from(buffer: $name<T>) -> Self {
                Self::Buffer(buffer.0)
            }
        }
    )*};
}

typed_buffers! {
    /// A buffer that a kernel reads.
    Input;
    /// A buffer that a kernel writes, and may read too.
    Output;
}

/// Constants in the core's memory.
#[track_caller]
pub fn table<T: Lane>(values: &[T]) -> Input<T> {
    let contents: Vec<u8> = values.iter().flat_map(|value| value.bytes()).collect();
    let (offset, total) = trace::with(|it| {
        let first = it.program.shareable_from.next_multiple_of(HALF_BYTES);
        let constants = &mut it.program.constants;
        let mut starts = (first..constants.len()).step_by(HALF_BYTES);
        let offset =
            starts.find(|&at| constants[at..].starts_with(&contents)).unwrap_or_else(|| {
                let offset = constants.len().next_multiple_of(HALF_BYTES);
                constants.resize(offset, 0);
                constants.extend(&contents);
                offset
            });
        (offset, constants.len())
    });
    trace::within("the size of the tables", total as i64, 0, MAX_PRIVATE_BYTES);
    let (start, bytes) = (Start::Private(Number::Constants(offset as u32)), contents.len());
    Input(Buffer { start, element: T::ELEMENT, bytes, region: Region::Constants }, PhantomData)
}

/// Memory of the program's own. What it starts with is not defined.
#[track_caller]
pub fn scratch<T: Lane>(length: usize) -> Output<T> {
    let bytes = length.saturating_mul(T::ELEMENT.bytes()).min(u32::MAX as usize);
    let offset = trace::with(|it| it.program.scratch_bytes);
    let end = (offset as usize + bytes).next_multiple_of(HALF_BYTES);
    if trace::within("the size of the scratch memory", end as i64, 0, MAX_PRIVATE_BYTES) {
        trace::with(|it| it.program.scratch_bytes = end as u32);
    }
    let start = Start::Private(Number::Scratch(offset));
    Output(Buffer { start, element: T::ELEMENT, bytes, region: fresh_region() }, PhantomData)
}
