//! A control-code file, both as the device takes it and as operations to look at.

use std::path::Path;

use anyhow::Result;
use bennu::ControlCode;
use bennu_abi::code::{Format, Operation, Reader, Step};
use bennu_xclbin::{ControlFile, MAX_CONTROL_FILE_BYTES};

use crate::files;

/// Control code that is known to be sound.
pub struct Control {
    /// For the device.
    pub code: ControlCode,
    /// The words, and how they were stored.
    pub file: ControlFile,
    reader: Reader,
}

impl Control {
    /// Reads and checks a file.
    pub fn load(path: &Path) -> Result<Self> {
        files::load(path, MAX_CONTROL_FILE_BYTES, |bytes| -> Result<_> {
            let code = ControlCode::from_bytes(bytes)?;
            let file = ControlFile::parse(bytes)?;
            let reader = Reader::control_code(&mut file.words.as_slice())?;
            Ok(Self { code, file, reader })
        })
    }

    /// Legacy, or a transaction with its header.
    pub fn format(&self) -> Format {
        self.reader.format()
    }

    /// The operations, in order.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.reader.steps(self.file.words.as_slice()).flatten()
    }

    /// Whether the code ever waits for the array.
    pub fn waits(&self) -> bool {
        use Operation::{Poll, WaitAnyTokens, WaitTokens};
        self.steps().any(|step| {
            matches!(step.operation, WaitTokens(_) | WaitAnyTokens { .. } | Poll { .. })
        })
    }
}
