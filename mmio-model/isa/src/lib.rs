//! The AIE2 instruction set: decode, encode, print, parse and timing.
//!
//! Everything here is driven by the tables in the crate's `tables` directory. What an instruction
//! computes is the core's business.
//!
//! ```
//! use bennu_isa::Bundle;
//!
//! let bundle: Bundle = "lda r1, [p0], #4; add r2, r2, #-1".parse()?;
//! assert_eq!(bundle.size(), 6);
//! assert_eq!(Bundle::decode(&bundle.encode())?, bundle);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod format;
mod instruction;
mod operand;
mod parse;
mod register;
mod spec;
mod timing;

pub use bundle::{Bundle, BundleError, DecodeError};
pub use format::{BitRange, Format, Slot};
pub use instruction::{Instruction, OperandError};
pub use operand::{Direction, Operand, OperandKind, OperandSpec, RegisterClass};
pub use parse::{ParseError, parse_integer};
pub use register::{Family, Register};
pub use spec::{Effect, Spec};
pub use timing::{Access, Bypass, ResourceUse, Target};
