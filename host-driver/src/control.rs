//! Control code, checked and measured.

use std::fmt;
use std::sync::Arc;

use bennu_abi::code::{DecodeError, Format, Reader};
use bennu_xclbin::{ControlFile, Convention};

use crate::xclbin::check_generation;
use crate::{BufferUse, Error, Result, footprint};

/// The operations of one run: what to move between the buffers and the array, and what to wait for.
/// Clones share the contents.
#[derive(Clone)]
pub struct ControlCode {
    pub(crate) file: Arc<ControlFile>,
    /// The kind of kernel that takes it.
    pub(crate) convention: Convention,
    uses: Arc<[BufferUse]>,
}

impl ControlCode {
    /// Reads the bytes of a control-code file, and checks that they are whole and meant for this device.
    ///
    /// The code is legacy or a transaction of version 0.1 or 1.0. The file is binary, hexadecimal text, or an ELF
    /// made by aiebu.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = ControlFile::parse(bytes)
            .map_err(|error| Error::InvalidControlCode { reason: error.to_string() })?;
        let reader = Reader::control_code(&mut file.words.as_slice()).map_err(corrupt)?;
        let convention = match reader.format() {
            Format::Transaction(header) => {
                check_generation(header.generation)?;
                Convention::Opcode
            }
            _ => Convention::Legacy,
        };
        let uses = footprint::measure(reader, &file).map_err(corrupt)?.into();
        Ok(Self { file: Arc::new(file), convention, uses })
    }

    /// What the code does with each buffer, in the kernel's order, up to the last one that it names.
    pub fn buffers(&self) -> &[BufferUse] {
        &self.uses
    }
}

impl fmt::Debug for ControlCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ControlCode").field("buffers", &self.uses).finish_non_exhaustive()
    }
}

fn corrupt(error: DecodeError) -> Error {
    Error::InvalidControlCode { reason: format!("the control code is not valid {error}") }
}
