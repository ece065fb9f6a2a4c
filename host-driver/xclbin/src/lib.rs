//! Reads and writes xclbin containers and control-code files.
//!
//! An application is two files. The [`Xclbin`] holds the overlay, one or more PDIs that configure the array, and
//! describes the kernels that run on it. The [`ControlFile`] holds the operations of one run. This crate unpacks both;
//! what is inside a PDI or the control code is the firmware's business.
//!
//! ```
//! use bennu_xclbin::{Convention, Kernel, Pdi, Xclbin};
//!
//! let kernel = Kernel::new("invert", 0x901, Convention::Opcode, 2);
//! let pdi = Pdi::new(vec![0; 64], vec![kernel.id]);
//! let xclbin = Xclbin::new(1, vec![kernel], vec![pdi]);
//! assert_eq!(Xclbin::parse(&xclbin.to_bytes()?)?, xclbin);
//! # Ok::<(), bennu_xclbin::XclbinError>(())
//! ```

mod container;
mod control;
mod elf;
mod error;
mod kernel;
mod layout;
mod metadata;
mod partition;
mod symbols;
mod xclbin;

pub use control::{ControlFile, Encoding, MAX_CONTROL_FILE_BYTES};
pub use elf::{Relocation, RelocationSite, RelocationTarget};
pub use error::{ControlFileError, XclbinError};
pub use kernel::{Argument, Convention, Kernel};
pub use partition::{Partition, Pdi};
pub use symbols::{Symbol, Symbols};
pub use uuid::Uuid;
pub use xclbin::{MAX_XCLBIN_BYTES, Xclbin};
