//! An application's overlay, checked and ready to load.

use std::fmt;
use std::sync::Arc;

use bennu_abi::code::{Reader, txn};
use bennu_abi::message::MAX_COMPUTE_UNITS;
use bennu_regs::Geometry;
use bennu_xclbin::{Kernel, Partition};

use crate::{Error, Result};

/// The most data buffers that a kernel may declare. A command with as many still fits a chain.
const MAX_BUFFERS: usize = 64;
const STRIX: &str = "Strix (AIE2P)";
/// The generations by which aie-rt tells the steppings of Strix apart.
const STRIX_A0: u8 = 8;
const STRIX_B0: u8 = 9;

/// An overlay and its kernels. Clones share the contents.
#[derive(Clone)]
pub struct Xclbin {
    /// Holds only the kernels that can be run.
    pub(crate) file: Arc<bennu_xclbin::Xclbin>,
}

impl Xclbin {
    /// Reads the bytes of an `.xclbin` file, and checks that they are whole and meant for this device.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut file = bennu_xclbin::Xclbin::parse(bytes).map_err(invalid)?;
        file.generation.map_or(Ok(()), check_generation)?;
        check_columns(&file.partition)?;
        file.kernels.retain(Kernel::is_conventional);
        if file.kernels.is_empty() {
            return Err(invalid(
                "none of the xclbin's kernels takes control code and then buffers; \
                 AMD's overlays for ONNX models are not supported",
            ));
        }
        Error::at_most(MAX_COMPUTE_UNITS, "compute units", file.kernels.len())?;
        let most_buffers = file.kernels.iter().map(|kernel| kernel.buffers().len()).max();
        Error::at_most(MAX_BUFFERS, "buffer arguments", most_buffers.unwrap_or(0))?;
        for (index, pdi) in file.partition.pdis.iter().enumerate() {
            if file.kernels.iter().any(|kernel| pdi.serves(kernel)) {
                let mut image = pdi.image.as_slice();
                Reader::pdi(&mut image)
                    .and_then(|reader| reader.steps(image).try_for_each(|step| step.map(drop)))
                    .map_err(|error| {
                        invalid(format!("the xclbin's PDI {index} is corrupt {error}"))
                    })?;
            }
        }
        Ok(Self { file: Arc::new(file) })
    }

    /// The names of the kernels that can be run.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.file.kernels.iter().map(|kernel| kernel.name.as_str())
    }
}

impl fmt::Debug for Xclbin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Xclbin").field("uuid", &self.file.uuid).finish_non_exhaustive()
    }
}

/// Refuses a file that says it is for an array of another generation.
pub(crate) fn check_generation(generation: u8) -> Result<()> {
    let target = match generation {
        txn::Header::PHOENIX => return Ok(()),
        txn::Header::STRIX | STRIX_A0 | STRIX_B0 => STRIX,
        _ => "another device",
    };
    let evidence = format!("array generation {generation}, not {}", txn::Header::PHOENIX);
    Err(Error::WrongDevice { target, evidence })
}

fn check_columns(partition: &Partition) -> Result<()> {
    const STRIX_COLUMNS: u16 = 8;
    let available = u16::from(Geometry::PHOENIX.columns);
    match partition.columns {
        columns @ 1.. if columns <= available => Ok(()),
        columns @ 1..=STRIX_COLUMNS => Err(Error::WrongDevice {
            target: STRIX,
            evidence: format!("it is {columns} columns wide, and Phoenix has {available}"),
        }),
        columns => {
            Err(invalid(format!("the xclbin is corrupt: its partition has {columns} columns")))
        }
    }
}

fn invalid(reason: impl fmt::Display) -> Error {
    Error::InvalidXclbin { reason: reason.to_string() }
}
