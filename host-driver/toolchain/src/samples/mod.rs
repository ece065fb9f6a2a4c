//! Whole applications, for the demo, the tests and the benchmarks. None has run on a real NPU.
//!
//! Each builds an [`Application`] that can be submitted any number of times, and those that compute
//! have a reference in plain Rust.
//!
//! ```
//! use bennu_toolchain::samples::{Neon, landscape};
//!
//! let neon = Neon::new(64, 32)?;
//! let application = neon.build()?;
//! let expected = neon.reference(&landscape(64, 33));
//! assert_eq!(application.buffer_bytes, [64 * 33 * 4, expected.len()]);
//! # Ok::<(), bennu_toolchain::samples::SampleError>(())
//! ```

mod copy;
mod fifo;
mod gemm;
mod gemm_kernel;
mod landscape;
mod neon;
mod vision;

use std::ops::RangeInclusive;

use bennu_regs::TileCoord;

pub use copy::stream_copy;
pub use gemm::{Element, Gemm};
pub use landscape::landscape;
pub use neon::Neon;
pub use vision::Vision;

use crate::{AssemblyError, Convention, Overlay, PackError, Script, Version};

/// The files of an application.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Application {
    /// The xclbin, which has one kernel.
    pub xclbin: Vec<u8>,
    /// The control code of one run.
    pub control_code: Vec<u8>,
    /// The size of each buffer that the kernel takes: the inputs, and then the output.
    pub buffer_bytes: Vec<usize>,
}

/// Why a sample cannot be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SampleError {
    /// The sample does not come in this size.
    #[error("the {what} must be from {} to {} in steps of {}, not {value}", range.start(), range.end(), range.start())]
    Size {
        /// Which size.
        what: &'static str,
        /// What was asked for.
        value: usize,
        /// The least, which is also the step, and the most.
        range: RangeInclusive<usize>,
    },
    /// Its program does not assemble.
    #[error(transparent)]
    Assembly(#[from] AssemblyError),
    /// It does not fit the array.
    #[error(transparent)]
    Pack(#[from] PackError),
}

/// An application that does nothing, to measure what a command itself costs.
pub fn empty() -> Result<Application, SampleError> {
    Application::pack("empty", &Overlay::new(1)?, &Script::new(1)?, Vec::new())
}

impl Application {
    fn pack(
        name: &str,
        overlay: &Overlay,
        script: &Script,
        buffer_bytes: Vec<usize>,
    ) -> Result<Self, SampleError> {
        Ok(Self {
            xclbin: overlay.to_xclbin(name, Convention::Opcode, buffer_bytes.len())?,
            control_code: script.to_transaction(Version::V0_1)?,
            buffer_bytes,
        })
    }
}

/// Checks that `value` is in `range` and a multiple of its start.
fn size(
    what: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<u32, SampleError> {
    if range.contains(&value) && value.is_multiple_of(*range.start()) {
        Ok(value as u32)
    } else {
        Err(SampleError::Size { what, value, range })
    }
}

fn interface_tile(column: u8) -> TileCoord {
    TileCoord::new(column, 0)
}

fn memory_tile(column: u8) -> TileCoord {
    TileCoord::new(column, 1)
}

/// The tile of a column's core number `index`.
fn compute_tile(column: u8, index: u8) -> TileCoord {
    TileCoord::new(column, 2 + index)
}
