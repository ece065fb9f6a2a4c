//! What the assembler reports.

use std::fmt;

use bennu_isa::ParseError;

use super::source::MAX_LINE_BYTES;
use super::{MAX_SOURCE_BYTES, PROGRAM_MEMORY_BYTES};

/// The most characters of a line that a message quotes.
const QUOTED_CHARACTERS: usize = 200;

/// The first mistake in a source, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    /// The number of the line, from 1; none if the source as a whole is at fault.
    pub line: Option<usize>,
    /// The start of that line, with control characters replaced.
    pub text: String,
    /// What is wrong.
    pub kind: AssemblyErrorKind,
}

/// What can be wrong with a source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AssemblyErrorKind {
    /// A bundle is wrong.
    #[error(transparent)]
    Bundle(#[from] ParseError),
    /// The source is past [`MAX_SOURCE_BYTES`].
    #[error("the source has {bytes} bytes; the limit is {MAX_SOURCE_BYTES}")]
    SourceTooLong {
        /// Its length.
        bytes: usize,
    },
    /// A line is unreasonably long.
    #[error("the line is longer than {MAX_LINE_BYTES} bytes")]
    LineTooLong,
    /// The source holds NUL characters.
    #[error("this is not UTF-8 text; it may be machine code, or saved as UTF-16")]
    NotText,
    /// The code does not fit a core.
    #[error("the program reaches {bytes} bytes here; program memory holds {PROGRAM_MEMORY_BYTES}")]
    ProgramTooLarge {
        /// Its size up to the end of this line.
        bytes: usize,
    },
    /// A `/*` has no `*/`.
    #[error("this comment is never closed")]
    OpenComment,
    /// The directive does not exist.
    #[error("unknown directive `{}`; there are .align, .p2align, .org, .byte, .word and .equ", .0.escape_debug())]
    UnknownDirective(String),
    /// An `.equ` lacks its name or its value.
    #[error("expected `.equ NAME, VALUE`")]
    MalformedConstant,
    /// An expression cannot be read, or overflows 64 bits.
    #[error("cannot evaluate `{}`; expected numbers and names joined by +, - or *", .0.escape_debug())]
    MalformedExpression(String),
    /// A name is used but never defined.
    #[error("`{0}` is not defined")]
    Undefined(String),
    /// A directive that affects the layout uses a label, or a constant defined later.
    #[error("`{0}` must be a constant defined above this line")]
    NotConstant(String),
    /// A name is defined twice.
    #[error("`{0}` is already defined (names ignore letter case)")]
    Redefined(String),
    /// An alignment is not a power of two, or is too large.
    #[error("cannot align to {0} bytes; expected a power of two up to {PROGRAM_MEMORY_BYTES}")]
    BadAlignment(i64),
    /// An `.org` points backwards.
    #[error("cannot go back to address {wanted}; the program already reaches {reached}")]
    OriginPassed {
        /// The address asked for.
        wanted: i64,
        /// The address of the directive.
        reached: usize,
    },
    /// Data of odd length stands before a bundle.
    #[error("a bundle cannot start at the odd address {0:#x}; put `.align 2` before it")]
    OddAddress(usize),
    /// A value does not fit its `.byte` or `.word`.
    #[error("{value} does not fit in {bits} bits")]
    DataOutOfRange {
        /// The value.
        value: i64,
        /// The room for it.
        bits: usize,
    },
    /// The core would drop the low four bits of a jump target or loop bound.
    #[error(
        "`{label}` is at {address:#x}, but jumps and loops need a multiple of 16; put `.align 16` before it"
    )]
    MisalignedTarget {
        /// The label.
        label: String,
        /// Its address.
        address: usize,
    },
}

/// A line of the source as it was written.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub number: usize,
    pub text: &'a str,
}

impl Origin<'_> {
    pub fn error(self, kind: AssemblyErrorKind) -> AssemblyError {
        let quoted = self.text.trim().chars().take(QUOTED_CHARACTERS);
        let text = quoted.map(|c| if c.is_control() { ' ' } else { c }).collect();
        AssemblyError { line: Some(self.number), text, kind }
    }
}

impl AssemblyError {
    pub(super) fn of_file(kind: AssemblyErrorKind) -> Self {
        Self { line: None, text: String::new(), kind }
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}\n{line:>5} | {}", self.kind, self.text),
            None => self.kind.fmt(f),
        }
    }
}

impl std::error::Error for AssemblyError {}
