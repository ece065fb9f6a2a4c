//! Why a file cannot be read or written.

use thiserror::Error;

/// What is wrong with an xclbin.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum XclbinError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file lacks the container's signature.
    #[error("not an xclbin: it does not begin with \"xclbin2\"")]
    NotXclbin,
    /// The file is shorter than its header says.
    #[error("the xclbin is truncated: it has {actual} bytes and needs {expected}")]
    Truncated {
        /// Bytes that the header calls for.
        expected: u64,
        /// Bytes present.
        actual: u64,
    },
    /// Something is larger or more numerous than we accept.
    #[error("the xclbin has {actual} {what}; the limit is {limit}")]
    PastLimit {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        actual: u64,
        /// How many there may be.
        limit: u64,
    },
    /// An offset and size point outside what holds them.
    #[error(
        "the xclbin is corrupt: {what} ({size} bytes at offset {offset}) \
         does not fit in the {available} bytes that hold it"
    )]
    OutOfBounds {
        /// The part that was looked for.
        what: &'static str,
        /// Where it should start.
        offset: u64,
        /// How long it should be.
        size: u64,
        /// The size of the file or section around it.
        available: u64,
    },
    /// The PDIs together are larger than their section.
    #[error("the xclbin is corrupt: its PDIs overlap")]
    OverlappingPdis,
    /// There is no AIE_PARTITION section.
    #[error("the xclbin has no AIE_PARTITION section, so it is not an NPU application")]
    NoPartition,
    /// The kernel XML cannot be understood.
    #[error("the xclbin is corrupt: its kernel XML is not valid: {0}")]
    Metadata(String),
    /// Nothing in the file can be run.
    #[error("the xclbin declares no NPU kernel that one of its PDIs serves")]
    NoKernel,
    /// A kernel to be written does not fit its IP_LAYOUT entry.
    #[error(
        "kernel {name:?} cannot be written: with its instance \
         its name must fit 62 bytes, without a colon"
    )]
    UnwritableKernel {
        /// The kernel's name.
        name: String,
    },
}

/// What is wrong with a control-code file.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlFileError {
    /// The file holds no words.
    #[error("the file is empty: it holds no control code")]
    Empty,
    /// The file is larger than we accept.
    #[error("the control-code file has {actual} bytes; the limit is {limit}")]
    TooLarge {
        /// Bytes present.
        actual: usize,
        /// Bytes allowed.
        limit: usize,
    },
    /// An xclbin was given in place of control code.
    #[error("this is an xclbin, not control code")]
    IsXclbin,
    /// Binary control code ends inside a word.
    #[error("the control code is truncated: {bytes} bytes are not a whole number of 32-bit words")]
    PartialWord {
        /// Bytes present.
        bytes: usize,
    },
    /// Hexadecimal text ends inside a word.
    #[error("the control code is truncated: line {line} ends in the middle of a word, at {text:?}")]
    PartialLine {
        /// The line, from 1.
        line: usize,
        /// What there is of the word.
        text: String,
    },
    /// Text holds something other than words and comments.
    #[error("line {line}: {text:?} is not a 32-bit hexadecimal word of control code")]
    NotHexadecimal {
        /// The line, from 1.
        line: usize,
        /// The start of the offending text.
        text: String,
    },
    /// The ELF structure is broken.
    #[error("the control-code ELF is truncated or corrupt: {0}")]
    Elf(String),
    /// The ELF holds no control code, or several.
    #[error("the ELF has {0} .ctrltext sections; control code for Phoenix has exactly one")]
    ControlSections(usize),
    /// A relocation asks for something other than a buffer's address in a descriptor.
    #[error("the ELF's relocation of {symbol:?} in {section:?}, of type {kind}, is not supported")]
    UnsupportedRelocation {
        /// The symbol whose value is wanted.
        symbol: String,
        /// The section to patch.
        section: String,
        /// aiebu's patch scheme.
        kind: u32,
    },
}
