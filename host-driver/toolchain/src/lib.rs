//! An open toolchain for the Ryzen AI NPU. It yields files, and knows no device.
//!
//! - [`kernel`] is a language for cores, embedded in Rust, and [`library`] has kernels for pictures.
//! - A [`graph`] joins kernels into an application, and [`templates`] has the usual shapes.
//! - [`assemble`] and [`disassemble`] turn assembly into a core's program memory, and back.
//! - An [`Object`] or a [`Program`] is read from ELF and written to it, and a [`Linker`] joins objects.
//! - An [`Overlay`] holds programs, data, locks, descriptors and routes, and becomes an xclbin.
//! - A [`Script`] lists register operations, and becomes control code.
//! - [`samples`] has whole applications made from these.
//!
//! ```
//! use bennu_regs::{Channel, Descriptor, TileCoord};
//! use bennu_toolchain::{Convention, Endpoint, Overlay, Script, Version};
//!
//! // Copies 1024 words from buffer 0 to buffer 1, by way of one stream switch.
//! let shim = TileCoord::new(0, 0);
//! let mut overlay = Overlay::new(1)?;
//! overlay.route(Endpoint::dma(shim, 0), &[Endpoint::dma(shim, 0)])?;
//! let xclbin = overlay.to_xclbin("copy", Convention::Opcode, 2)?;
//!
//! let mut script = Script::new(1)?;
//! for (buffer, channel) in [(0, Channel::mm2s(0)), (1, Channel::s2mm(0))] {
//!     script.transfer(0, channel, buffer, buffer, &Descriptor::new(0, 1024))?;
//! }
//! script.wait(shim, Channel::s2mm(0))?;
//! let control_code = script.to_transaction(Version::V0_1)?;
//! # Ok::<(), bennu_toolchain::PackError>(())
//! ```

mod assembler;
mod disassembler;
mod elf;
pub mod graph;
mod hazard;
pub mod kernel;
pub mod library;
mod object;
mod package;
pub mod samples;
pub mod templates;

pub use assembler::{
    Assembly, AssemblyError, AssemblyErrorKind, MAX_SOURCE_BYTES, Warning, assemble,
};
pub use bennu_abi::code::txn::Version;
pub use bennu_xclbin::{Convention, Symbol};
pub use disassembler::{disassemble, disassemble_elf, disassemble_with};
pub use elf::{ElfError, MAX_ELF_BYTES};
pub use hazard::{Hazard, HazardKind, hazards};
pub use object::{LinkError, Linker, Object, Program};
pub use package::{Endpoint, Overlay, PackError, Script, programs_in};
