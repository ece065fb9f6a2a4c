//! The packager: from a description of tiles to an xclbin and its control code.

mod overlay;
mod programs;
mod router;
mod script;

use bennu_abi::code::EncodeError;
use bennu_regs::{FieldOverflow, Geometry, Port, Register, TileCoord};
use bennu_xclbin::XclbinError;

pub use overlay::Overlay;
pub use programs::programs_in;
pub use router::Endpoint;
pub(crate) use router::{Hop, Place, shortest_path};
pub use script::Script;

/// The device that everything is packed for.
pub(crate) const DEVICE: Geometry = Geometry::PHOENIX;

/// Why a description cannot be packed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PackError {
    /// A program has data in a memory that its core does not have beside it.
    #[error("the core of tile {tile} has no memory at {address:#x}")]
    NoNeighbour {
        /// The core.
        tile: TileCoord,
        /// The address of the data.
        address: u32,
    },
    /// The partition does not fit the device.
    #[error("a partition has 1 to {} columns, not {}", DEVICE.columns, .0)]
    Width(u8),
    /// The tile is outside the partition.
    #[error("there is no tile {tile} in a partition of {columns} columns and {} rows", DEVICE.rows())]
    NoTile {
        /// The tile.
        tile: TileCoord,
        /// The partition's width.
        columns: u8,
    },
    /// The tile has no such register, or the address is misaligned or past the end of its memory.
    #[error("tile {tile} has no {register:?}")]
    NoRegister {
        /// The tile.
        tile: TileCoord,
        /// The register.
        register: Register,
    },
    /// The tile's switch has no such port.
    #[error("the switch of tile {tile} has no port {port} in that direction")]
    NoPort {
        /// The tile.
        tile: TileCoord,
        /// The port.
        port: Port,
    },
    /// The switch has no path between the ports, or the second already carries a stream.
    #[error("the switch of tile {tile} has no free path from {from} to {to}")]
    NoPath {
        /// The tile.
        tile: TileCoord,
        /// The slave port.
        from: Port,
        /// The master port.
        to: Port,
    },
    /// Earlier routes have taken the ports that this one needs.
    #[error("no free ports lead from {from} to {to}")]
    NoRoute {
        /// Where the stream starts.
        from: Endpoint,
        /// Where it should end.
        to: Endpoint,
    },
    /// A number is too large for its register.
    #[error("{what} goes up to {max} in tile {tile}, not {value}")]
    TooLarge {
        /// The tile.
        tile: TileCoord,
        /// What the number is.
        what: &'static str,
        /// The number.
        value: u8,
        /// The most that fits.
        max: u8,
    },
    /// A descriptor does not fit its registers.
    #[error(transparent)]
    Descriptor(#[from] FieldOverflow),
    /// The format asked for lacks one of the operations.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The container cannot be written.
    #[error(transparent)]
    Xclbin(#[from] XclbinError),
}
