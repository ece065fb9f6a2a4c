//! Tables that a vector of indices reads at once.

use super::compiler::op::Modes;
use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::{Input, Int, KernelErrorKind, Lane, Value, Vector, table};

/// The hardware wants each so many bytes of a table twice, once in each bank.
const BANK_BYTES: usize = 16;

/// A constant table with entries of 16 or 32 bits. It takes twice their size in memory.
#[derive(Clone, Copy, Debug)]
pub struct Lookup<T>(Input<T>);

impl<T: Lane> Lookup<T> {
    /// A table of `entries`, with the last repeated up to a multiple of 16 bytes.
    #[track_caller]
    pub fn new(entries: &[T]) -> Self {
        if !matches!(T::ELEMENT.bits(), 16 | 32) {
            trace::refuse(KernelErrorKind::Unsupported(format!("look-up of {}", T::ELEMENT)));
        }
        let each = BANK_BYTES / T::ELEMENT.bytes();
        let twice = |bank: &[T]| {
            Vec::from_iter((0..2 * each).map(|it| bank[(it % each).min(bank.len() - 1)]))
        };
        Self(table(&Vec::from_iter(entries.chunks(each).flat_map(twice))))
    }

    /// The entries at 16 `indices`, which must be inside the table: half a vector, or a whole one.
    #[track_caller]
    pub fn get(self, indices: Vector<i32>) -> Vector<T> {
        let offsets = (0..=T::ELEMENT.bytes().ilog2()).fold(indices, |it, _| it + it);
        let addresses = offsets + Vector::splat(Int::of(self.0.0.address(Kind::R)));
        let place = self.0.pointer().place();
        // Each read gives four entries, at the bottom of 64 bits each.
        let eights = addresses.halves().map(|half| {
            let entries = Held::fresh(Kind::X);
            for (index, four) in ["lo", "hi"].into_iter().enumerate() {
                let name = format!("vldb.4x{}.{four}", T::ELEMENT.bits());
                let args = [entries.piece(index, 1).write(), half.held().read()];
                trace::with(|it| it.emit(&[&name], &args, Modes::default(), place));
            }
            Vector::<i32>::of(entries)
        });
        let words = Vector::deinterleave(eights, 1)[0].cast();
        match T::ELEMENT.bits() {
            16 => Vector::deinterleave([words; 2], 1)[0].halves()[0],
            _ => words,
        }
    }
}
