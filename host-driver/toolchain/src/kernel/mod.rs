//! The kernel language: Rust closures that write a core's program.
//!
//! A kernel's body runs once, while it is compiled. Each operation on an [`Int`], a [`Vector`], an
//! [`Accumulator`] or a [`Pointer`] adds instructions to the program. So Rust's own `for` and `if`
//! unroll and specialise, while [`repeat`] and [`when`] are loops and branches on the core.
//!
//! ```
//! use bennu_toolchain::kernel::{self, Input, Int, Kernel, Output, Vector};
//!
//! let add = Kernel::new("add", |from: Input<i32>, amount: Int, to: Output<i32>| {
//!     let (source, target) = (from.pointer(), to.pointer());
//!     kernel::repeat(from.vectors(), |_| target.put(source.next() + Vector::splat(amount)));
//! });
//!
//! let compiled = kernel::compile(&kernel::Options::default(), || {
//!     let (from, to) = (Input::<i32>::at(0x70000, 1024), Output::<i32>::at(0x74000, 1024));
//!     add.call(&[from.into(), Int::from(7).into(), to.into()]);
//! })?;
//! assert_eq!(compiled.loops()[0].interval, Some(2));
//! # Ok::<(), kernel::KernelError>(())
//! ```
//!
//! No operation fails where it is written. The first mistake is kept, with its line, and
//! [`compile`] returns it.

mod accumulator;
mod buffer;
mod compiler;
mod control;
mod element;
mod error;
mod exchange;
mod formal;
mod function;
mod intrinsic;
mod lookup;
mod map;
mod mask;
mod output;
mod permute;
mod pointer;
mod product;
mod scalar;
mod signature;
mod trace;
mod variable;
mod vector;

pub use accumulator::{Accumulator, Rounding, Saturation, Scale};
pub use buffer::{Buffer, Input, Output, scratch, table};
pub use control::{either, fence, forever, repeat, repeat_independent, repeat_while, when};
pub use element::{Element, I4, Integer, Lane, Sum, U4};
pub use error::{KernelError, KernelErrorKind};
pub(crate) use exchange::hand_over;
pub use exchange::{acquire, cycles, event, read_stream, release, write_stream};
pub use formal::{Body, Formal};
pub use function::Function;
pub use half::bf16;
pub use intrinsic::Intrinsic;
pub use lookup::Lookup;
pub use map::{MapBody, MapFormal};
pub use mask::Mask;
pub use output::{Bound, Compiled, Image, LoopReport};
pub use pointer::{Pointer, Walk};
pub use product::{Product, Shape, Sparse};
pub use scalar::{Int, symbol};
pub use signature::{Argument, Kernel, Port};
pub use variable::{Value, Var};
pub use vector::Vector;

/// The size of a whole vector.
pub const VECTOR_BYTES: usize = 64;

/// What one load or store moves, and so the alignment of every vector in memory.
const HALF_BYTES: usize = 32;

/// How a program is compiled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Whether the iterations of innermost loops overlap; they do by default.
    pub pipelining: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { pipelining: true }
    }
}

impl Options {
    /// Sets [`pipelining`](Self::pipelining).
    #[must_use]
    pub fn pipelining(self, pipelining: bool) -> Self {
        Self { pipelining }
    }
}

/// Compiles `main` as a core's whole program. A [graph](crate::graph) does this for each of its cores.
#[track_caller]
pub fn compile(options: &Options, main: impl FnOnce()) -> Result<Compiled, KernelError> {
    compiler::compile(trace::record(options, main)?)
}

/// Compiles each different program once, since the cores of a graph often run the same.
#[derive(Default)]
pub(crate) struct Compiler {
    pub options: Options,
    known: foldhash::HashMap<compiler::program::Program, Compiled>,
}

impl Compiler {
    pub fn compile(&mut self, main: impl FnOnce()) -> Result<Compiled, KernelError> {
        let program = trace::record(&self.options, main)?;
        if let Some(compiled) = self.known.get(&program) {
            return Ok(compiled.clone());
        }
        let compiled = compiler::compile(program.clone())?;
        self.known.insert(program, compiled.clone());
        Ok(compiled)
    }
}
