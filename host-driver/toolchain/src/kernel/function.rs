//! Real calls: of functions in the kernel language, through tables, and of code that Peano compiled.

use bennu_isa::{Family, Register};

use super::compiler::op::{Arg, Number};
use super::compiler::order::Region;
use super::compiler::program::Label;
use super::compiler::registers::{File, Kind, Part};
use super::control::{jump, label};
use super::scalar::import;
use super::trace::{self, Held, compute, emit};
use super::{Argument, HALF_BYTES, Int, KernelErrorKind, Pointer};

/// Peano passes so many integers from `r0` on, and so many pointers from `p0` on.
const SCALAR_ARGUMENTS: usize = 8;
const POINTER_ARGUMENTS: usize = 6;

/// Code that is in the program once, however often it is called. It takes `N` integers, up to eight.
///
/// It sees no value from outside, and every value that lives across a call is kept in memory.
#[derive(Clone, Copy, Debug)]
pub struct Function<const N: usize> {
    entry: Label,
    /// Only ties it to its compilation.
    witness: Held,
}

impl<const N: usize> Function<N> {
    /// Compiles `body` as the function `name`.
    #[track_caller]
    pub fn new(name: &str, body: impl FnOnce([Int; N]) -> Int) -> Self {
        trace::within("the number of arguments", N as i64, 0, SCALAR_ARGUMENTS as i64);
        let after = label();
        jump("j", None, after);
        let (entry, outer) = trace::with(|it| {
            it.block().given = (0..N).map(|index| numbered(Kind::R, index)).collect();
            let outer = std::mem::take(&mut it.scopes);
            it.open_scope();
            (it.block().label, outer)
        });
        trace::named(name, || {
            let link = compute("mov", Kind::R, &[Arg::Read(Part::pinned(Register::LR))]);
            body(std::array::from_fn(received)).put_in(numbered(Kind::R, 0));
            emit("mov", &[Arg::Write(Part::pinned(Register::LR)), link.read()]);
            emit("ret", &[]);
        });
        trace::with(|it| {
            (it.block().passed, it.block().falls_through) = (vec![numbered(Kind::R, 0)], false);
            it.scopes = outer;
            it.start_block(after);
        });
        Self { entry, witness: Held::fresh(Kind::R) }
    }

    /// Calls it.
    #[track_caller]
    pub fn call(self, arguments: [Int; N]) -> Int {
        self.witness.refuse_if_foreign();
        call(Arg::Number(Number::Label(self.entry)), &arguments, &[], |_| true)
    }

    /// Calls `table[index]` by way of its address in data memory. An index outside calls the last.
    #[track_caller]
    pub fn call_from(table: &[Self], index: Int, arguments: [Int; N]) -> Int {
        trace::within("the length of a table", table.len() as i64, 1, 1024);
        table.iter().for_each(|it| it.witness.refuse_if_foreign());
        let offset = trace::with(|it| {
            let offset = it.program.constants.len().next_multiple_of(HALF_BYTES);
            it.program.constants.resize(offset + 4 * table.len(), 0);
            it.program
                .code_pointers
                .extend((offset..).step_by(4).zip(table.iter().map(|it| it.entry)));
            it.program.shareable_from = it.program.constants.len();
            offset as u32
        });
        let entries = Pointer::<i32>::of(
            Held::constant(Kind::P, Number::Constants(offset)),
            Region::Constants,
        );
        let address =
            entries.read(index.below(table.len()).select(index, Int::from(table.len()) - 1));
        call(address.held_as(Kind::P).read(), &arguments, &[], |_| true)
    }
}

/// Calls a function that keeps to Peano's convention, with a pointer for each buffer.
#[track_caller]
pub(super) fn call_external(symbol: &str, arguments: &[Argument], stack_bytes: u32) {
    let (mut scalars, mut pointers) = (Vec::new(), Vec::new());
    for argument in arguments {
        match argument {
            Argument::Scalar(value) => scalars.push(*value),
            Argument::Buffer(buffer) => pointers.push(buffer.address(Kind::P)),
            Argument::Rows(rows) => pointers.extend(rows.iter().map(|row| row.address(Kind::P))),
        }
    }
    if scalars.len() > SCALAR_ARGUMENTS || pointers.len() > POINTER_ARGUMENTS {
        let limits = format!("{POINTER_ARGUMENTS} buffers and {SCALAR_ARGUMENTS} scalars");
        return trace::refuse(KernelErrorKind::Unsupported(format!(
            "call with more than {limits}"
        )));
    }
    trace::with(|it| {
        let bytes = &mut it.program.external_stack_bytes;
        *bytes = stack_bytes.next_multiple_of(HALF_BYTES as u32).max(*bytes);
    });
    // C++ that never sets these expects them as they are at reset.
    for mode in [Register::CR_RND, Register::CR_SAT] {
        trace::set(Part::pinned(mode), Number::Known(0));
    }
    let is_kept = |it: Register| match it.family() {
        Family::R => (Register::R16.id()..=Register::R23.id()).contains(&it.id()),
        _ => [Register::P6, Register::P7].contains(&it),
    };
    call(Arg::Number(Number::Symbol(import(symbol))), &scalars, &pointers, |it| !is_kept(it));
}

#[track_caller]
fn call(
    target: Arg,
    scalars: &[Int],
    pointers: &[Held],
    is_lost: impl Fn(Register) -> bool,
) -> Int {
    let mut passed = Vec::new();
    for (index, scalar) in scalars.iter().enumerate() {
        passed.push(numbered(Kind::R, index));
        scalar.put_in(numbered(Kind::R, index));
    }
    for (index, &pointer) in pointers.iter().enumerate() {
        passed.push(numbered(Kind::P, index));
        trace::copy(numbered(Kind::P, index), pointer);
    }
    emit("jl", &[target]);
    trace::with(|it| {
        it.block().passed = passed;
        it.next_block();
        let lost = Register::all().filter(|&it| File::of(it).is_some() && is_lost(it));
        it.block().given = lost.map(Part::pinned).collect();
    });
    received(0)
}

fn numbered(kind: Kind, index: usize) -> Part {
    Part::pinned(kind.candidates()[index.min(SCALAR_ARGUMENTS - 1)])
}

fn received(index: usize) -> Int {
    Int::of(compute("mov", Kind::R, &[Arg::Read(numbered(Kind::R, index))]))
}
