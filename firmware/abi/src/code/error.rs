//! What can be wrong with a program.

/// A fault in a PDI or in control code, and where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset:#x}: {problem}")]
pub struct DecodeError {
    /// The offset in bytes of the header or operation at fault.
    pub offset: u32,
    /// What is wrong with it.
    pub problem: Problem,
}

/// The kinds of [`DecodeError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// Something is longer than what holds it.
    #[error("truncated: {needed_words} words are needed but {words} remain")]
    Truncated {
        /// The length that it needs.
        needed_words: u32,
        /// The length that is there.
        words: u32,
    },
    /// The source could not supply a word.
    #[error("the memory is not mapped")]
    Unreadable,
    /// The named header does not start as it must.
    #[error("not a {0} header")]
    Header(&'static str),
    /// The named header's checksum is wrong.
    #[error("the checksum of the {0} is wrong")]
    Checksum(&'static str),
    /// A transaction's version is neither 0.1 nor 1.0.
    #[error("transaction version {major}.{minor} is not 0.1 or 1.0")]
    Version {
        /// The first number.
        major: u8,
        /// The second number.
        minor: u8,
    },
    /// A PDI has other than one partition.
    #[error("the PDI has {0} partitions, and the NPU takes exactly one")]
    Partitions(u32),
    /// No operation has this opcode.
    #[error("unknown opcode {0:#x}")]
    UnknownOpcode(u32),
    /// AMD names the operation, but does not publish enough to carry it out.
    #[error("operation {opcode:#x} ({name}) is not supported")]
    Unsupported {
        /// Its opcode.
        opcode: u8,
        /// Its name.
        name: &'static str,
    },
    /// A size field is unaligned or too small for its operation.
    #[error("an operation cannot be {0} bytes long")]
    Size(u32),
    /// A field has a value with no meaning.
    #[error("{value} is not a valid {field}")]
    Field {
        /// The field's name.
        field: &'static str,
        /// Its value.
        value: u32,
    },
    /// An address does not fit the array's address space.
    #[error("{0:#x} is not an address in the array")]
    Address(u64),
}

/// Why a program could not be written. Nothing has been emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// The format has no such operation, or a field or span of it is out of range.
    #[error("operation {index} cannot be written in this format")]
    Operation {
        /// Its position in the list.
        index: usize,
    },
    /// The program's size does not fit its header.
    #[error("the program is larger than 4 GiB")]
    TooLong,
}
