//! What the assembler reports.

use std::fmt;

use bennu_isa::ParseError;

use super::MAX_SOURCE_BYTES;
use super::directives::MAX_SECTIONS;
use super::macros::{MAX_EXPANDED_BYTES, MAX_NESTING};
use super::source::MAX_LINE_BYTES;
use crate::hazard::Hazard;
use crate::object::PROGRAM_MEMORY_BYTES;

/// The most characters of a line that a message quotes.
const QUOTED_CHARACTERS: usize = 200;

/// The first mistake in a source, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    /// The number of the line, from 1; none if the source as a whole is at fault.
    pub line: Option<usize>,
    /// The start of that line, with control characters replaced.
    pub text: String,
    /// If that line is in a macro, the line outside all macros that called it.
    pub caller: Option<usize>,
    /// What is wrong.
    pub kind: AssemblyErrorKind,
}

/// A hazard in a source. A comment such as `// allow(early-read)` on its line silences it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The number of the line, from 1.
    pub line: usize,
    /// What may go wrong.
    pub hazard: Hazard,
    text: String,
    caller: Option<usize>,
    cause: Option<usize>,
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
    #[error("unknown directive `{}`", .0.escape_debug())]
    UnknownDirective(String),
    /// A directive's operands are not of this form.
    #[error("expected `{0}`")]
    Malformed(&'static str),
    /// A block lacks this end.
    #[error("this has no `{0}`")]
    Unclosed(&'static str),
    /// This end has no block.
    #[error("`{0}` has nothing to end here")]
    Unopened(String),
    /// A macro gets too many arguments, or lacks one that has no default.
    #[error("the macro takes {expected} arguments, and has {given}")]
    ArgumentCount {
        /// Its parameters.
        expected: usize,
        /// The arguments.
        given: usize,
    },
    /// Blocks or calls of macros are nested too deeply.
    #[error("macros and blocks are nested more than {MAX_NESTING} deep")]
    TooDeep,
    /// Macros or repetitions make too much text.
    #[error("the source expands to more than {MAX_EXPANDED_BYTES} bytes")]
    ExpandsTooFar,
    /// There are too many sections.
    #[error("there are more than {MAX_SECTIONS} sections")]
    TooManySections,
    /// The section is not for this.
    #[error("this section cannot hold {0}")]
    WrongSection(&'static str),
    /// The data does not fit.
    #[error("the data reaches {bytes} bytes; there is room for {limit}")]
    DataTooLarge {
        /// Its size.
        bytes: usize,
        /// The room.
        limit: usize,
    },
    /// A linker could not compute this, or could not put it here.
    #[error("a linker cannot fill in `{}`; it takes an address plus a number, in a move, a jump or a .word", .0.escape_debug())]
    NotRelocatable(String),
    /// An expression cannot be read, or overflows 64 bits.
    #[error("cannot evaluate `{}`; expected numbers and names with C's operators, within 64 bits", .0.escape_debug())]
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
    pub caller: Option<usize>,
}

impl Origin<'_> {
    pub fn error(self, kind: AssemblyErrorKind) -> AssemblyError {
        AssemblyError { line: Some(self.number), text: self.quoted(), caller: self.caller, kind }
    }

    /// `None` if the line allows the hazard.
    pub fn warning(self, hazard: Hazard, cause: Option<usize>) -> Option<Warning> {
        let is_allowed =
            self.text.to_lowercase().contains(&format!("allow({})", hazard.kind.name()));
        let (line, caller, cause) =
            (self.number, self.caller, cause.filter(|&it| it != self.number));
        (!is_allowed).then(|| Warning { line, hazard, text: self.quoted(), caller, cause })
    }

    fn quoted(self) -> String {
        let start = self.text.trim().chars().take(QUOTED_CHARACTERS);
        start.map(|it| if it.is_control() { ' ' } else { it }).collect()
    }
}

impl AssemblyError {
    pub(super) fn of_file(kind: AssemblyErrorKind) -> Self {
        Self { line: None, text: String::new(), caller: None, kind }
    }
}

fn quote(
    f: &mut fmt::Formatter<'_>,
    line: usize,
    text: &str,
    caller: Option<usize>,
) -> fmt::Result {
    write!(f, "\n{line:>5} | {text}")?;
    caller.map_or(Ok(()), |caller| write!(f, "\n  note: in a macro called from line {caller}"))
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(line) = self.line else { return self.kind.fmt(f) };
        write!(f, "line {line}: {}", self.kind)?;
        quote(f, line, &self.text, self.caller)
    }
}

impl std::error::Error for AssemblyError {}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {} [{}]", self.line, self.hazard.message, self.hazard.kind.name())?;
        quote(f, self.line, &self.text, self.caller)?;
        self.cause.map_or(Ok(()), |cause| write!(f, "\n  note: see line {cause}"))
    }
}
