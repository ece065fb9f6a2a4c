//! Turns straight-line code on single-assignment values into x86-64 machine code.
//!
//! The caller chooses the host instructions. This crate shares equal computations, drops dead ones,
//! assigns registers and encodes. It knows nothing of the AIE2 beyond a *file*: the block of memory
//! in which values live before and after the code, and which is up to date at every exit.
//!
//! The code follows the System V calling convention, so the crate is empty on other hosts.
#![cfg(all(target_arch = "x86_64", unix))]

mod allocate;
mod emit;
mod executable;
mod program;
mod prune;

pub use executable::{Executable, Outcome};
pub use iced_x86::Code;
pub use program::{Address, Arg, Base, Class, Program, Span, Value};
