//! Transaction control code, versions 0.1 and 1.0, after `xaie_txn.h` in Xilinx/aie-rt.

mod read;
mod write;

pub(super) use self::read::{decode, open};
pub use self::write::write;

const HEADER_WORDS: u32 = 4;

const WRITE: u8 = 0;
const BLOCK_WRITE: u8 = 1;
const BLOCK_SET: u8 = 2;
const MASK_WRITE: u8 = 3;
const POLL: u8 = 4;
const NOP: u8 = 5;
const PREEMPT: u8 = 6;
const BUSY_POLL: u8 = 7;
const LOAD_PDI: u8 = 8;
const LOAD_PROGRAM: u8 = 9;
const CREATE_SCRATCHPAD: u8 = 10;
const UPDATE_STATE: u8 = 11;
const UPDATE_REGISTER: u8 = 12;
const STORE_SCRATCHPAD: u8 = 13;
const CONFIGURE_DESCRIPTOR: u8 = 14;
const CONFIGURE_DMABUF_DESCRIPTOR: u8 = 15;
const WAIT_TOKENS: u8 = 0x80;
const PATCH: u8 = 0x81;
const READ_REGISTERS: u8 = 0x82;
const RECORD_TIMER: u8 = 0x83;
const WAIT_ANY_TOKENS: u8 = 0x84;

const MULTIPLY: u8 = 0;
const ADD: u8 = 1;
const SUBTRACT: u8 = 2;

/// The layout of a transaction's operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// 64-bit addresses, and a size in each register operation.
    V0_1,
    /// The compact layout.
    V1_0,
}

impl core::fmt::Display for Version {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::V0_1 => "0.1",
            Self::V1_0 => "1.0",
        })
    }
}

/// What a transaction says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The layout of its operations.
    pub version: Version,
    /// The device that it was built for, such as [`Header::PHOENIX`].
    pub generation: u8,
    /// The rows of that device.
    pub rows: u8,
    /// The columns that it was built for.
    pub columns: u8,
    /// The rows of memory tiles.
    pub memory_rows: u8,
    /// The number of operations.
    pub operations: u32,
    /// Its size, header included.
    pub bytes: u32,
}

impl Header {
    /// The generation of Phoenix and Hawk Point.
    pub const PHOENIX: u8 = 3;
    /// The generation of Strix.
    pub const STRIX: u8 = 4;

    /// A header for [`write()`], which fills in the operation count and the size.
    pub const fn phoenix(version: Version, columns: u8) -> Self {
        let generation = Self::PHOENIX;
        Self { version, generation, rows: 6, columns, memory_rows: 1, operations: 0, bytes: 0 }
    }
}
