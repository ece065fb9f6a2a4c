//! An open assembler and packager for the Ryzen AI NPU.

mod assembler;
mod disassembler;

pub use assembler::{AssemblyError, AssemblyErrorKind, MAX_SOURCE_BYTES, Program, assemble};
pub use disassembler::disassemble;
