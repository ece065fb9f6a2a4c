//! Why a kernel does not compile.

use std::fmt;
use std::panic::Location;

/// A mistake in a kernel, or a limit that it exceeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelError {
    kind: KernelErrorKind,
    location: Option<&'static Location<'static>>,
}

impl KernelError {
    pub(super) fn new(kind: KernelErrorKind, location: Option<&'static Location<'static>>) -> Self {
        Self { kind, location }
    }

    /// What is wrong.
    pub fn kind(&self) -> &KernelErrorKind {
        &self.kind
    }

    /// The line of Rust that caused it, if one did.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }
}

impl fmt::Display for KernelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location {
            write!(f, "{location}: ")?;
        }
        self.kind.fmt(f)
    }
}

impl std::error::Error for KernelError {}

/// The kinds of [`KernelError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what each kind and field is")]
pub enum KernelErrorKind {
    #[error(
        "this value was made in a loop, branch or function that it cannot leave; pass it in a `Var`"
    )]
    OutOfScope,
    #[error("this value was not made during this compilation")]
    ForeignValue,
    #[error("expected a value of {expected} bits, found one of {found}")]
    WrongWidth { expected: usize, found: usize },
    #[error("expected a mask of {expected} lanes, found one of {found}")]
    WrongLanes { expected: usize, found: usize },
    #[error("there is no {0}")]
    Unsupported(String),
    #[error("{what} is {value}, but must be from {least} to {most}")]
    OutOfRange { what: &'static str, value: i64, least: i64, most: i64 },
    #[error("the address or offset {address} is not a multiple of {alignment} bytes")]
    Misaligned { address: i32, alignment: usize },
    #[error("division by zero")]
    DivisionByZero,
    #[error("`{kernel}` takes {expected} arguments, not {given}")]
    ArgumentCount { kernel: String, expected: usize, given: usize },
    #[error("argument {} of `{kernel}` must be {expected}", position + 1)]
    WrongArgument { kernel: String, position: usize, expected: String },
    #[error("`{kernel}` names more parameters than its {scalars} scalars")]
    TooManyParameters { kernel: String, scalars: usize },
    #[error("a buffer of {bytes} bytes is not a whole number of steps of {step}")]
    Ragged { bytes: usize, step: usize },
    #[error("a buffer has {bytes} bytes where {expected} are needed")]
    WrongLength { bytes: usize, expected: usize },
    #[error("there are too few {file} registers, and these values cannot be kept in memory")]
    OutOfRegisters { file: &'static str },
    #[error(
        "the program has more than {limit} instructions, so it cannot fit program memory; unroll less"
    )]
    TooManyInstructions { limit: usize },
    #[error(
        "the program takes {bytes} bytes, and program memory has {limit}; unroll or pipeline less"
    )]
    ProgramTooLarge { bytes: u32, limit: u32 },
    #[error("the symbol `{0}` has no value")]
    UndefinedSymbol(String),
    #[error("the function `{symbol}` is at {address:#x}, which is not a line of program memory")]
    BadFunctionAddress { symbol: String, address: u32 },
}
