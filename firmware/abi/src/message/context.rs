//! Messages of a context's own channel.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Status;

/// The most compute units that a context can have.
pub const MAX_COMPUTE_UNITS: usize = 32;

/// A kernel as the firmware knows it: an overlay, and a way to read its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct ComputeUnit(u32);

impl ComputeUnit {
    const ADDRESS_SHIFT: u32 = 15;
    const FUNCTION_SHIFT: u32 = 17;
    /// The alignment of a PDI in the heap.
    pub const PDI_ALIGNMENT: u32 = 1 << Self::ADDRESS_SHIFT;

    /// A unit with its PDI at an aligned device address, and the xclbin's `functional` value.
    pub const fn new(pdi_address: u32, function: u8) -> Self {
        Self(pdi_address >> Self::ADDRESS_SHIFT | (function as u32) << Self::FUNCTION_SHIFT)
    }

    /// The device address of the PDI.
    pub const fn pdi_address(self) -> u32 {
        self.0 << Self::ADDRESS_SHIFT
    }

    /// The xclbin's `functional` value.
    pub const fn function(self) -> u8 {
        (self.0 >> Self::FUNCTION_SHIFT) as u8
    }
}

wire! {
    /// Registers a context's compute units.
    struct ConfigureCu[132] {
        /// How many of `units` are valid.
        count: u32,
        /// The units, by index.
        units: [ComputeUnit; MAX_COMPUTE_UNITS],
    }

    /// Runs a kernel whose arguments name the control code.
    struct ExecuteBuffer[80] {
        /// The compute unit's index.
        unit: u32,
        /// The kernel's arguments, laid out as the xclbin says.
        arguments: [u32; 19],
    }

    /// Runs a transaction in which the host has already put the buffers' addresses.
    struct ExecuteDpu[160] {
        /// The transaction's device address.
        code_address: u64,
        /// Its size.
        code_bytes: u32,
        /// How many words of `payload` precede the kernel's arguments.
        properties: u32,
        /// The compute unit's index.
        unit: u32,
        /// Properties, then arguments.
        payload: [u32; 35],
    }

    /// Where a list of commands lies in the heap.
    struct Chain[16] {
        /// Its device address.
        address: u64,
        /// Its size, at most [`MAX_CHAIN_BYTES`](crate::command::MAX_CHAIN_BYTES).
        bytes: u32,
        /// The number of commands.
        count: u32,
    }

    /// Runs a list of [`BufferSlot`](crate::command::BufferSlot)s.
    struct ChainExecuteBuffer[16] {
        /// The list.
        chain: Chain,
    }

    /// Runs a list of [`DpuSlot`](crate::command::DpuSlot)s.
    struct ChainExecuteDpu[16] {
        /// The list.
        chain: Chain,
    }

    /// Runs a list of [`NpuSlot`](crate::command::NpuSlot)s.
    struct ChainExecuteNpu[24] {
        /// Zero.
        flags: u32,
        /// Zero.
        reserved: u32,
        /// The list.
        chain: Chain,
    }

    /// How a list of commands ended.
    struct ChainResponse[12] {
        /// Success only if every command succeeded.
        status: Status,
        /// The command that failed; those after it were not run.
        failed_index: u32,
        /// Why it failed.
        failed_status: Status,
    }

    /// Makes a heap buffer coherent with the host.
    struct SyncBuffer[24] {
        /// An offset in the heap, or 0 for the host's side.
        source: u64,
        /// Likewise.
        destination: u64,
        /// The buffer's size.
        bytes: u32,
        /// The source's kind in bits 3:0 and the destination's in 7:4: 0 device, 2 host.
        kinds: u32,
    }

    /// Says where register dumps and timer records go.
    struct ConfigureDebugBuffer[20] {
        /// The buffer's offset in the heap.
        offset: u64,
        /// Its size.
        bytes: u64,
        /// 1 to use the buffer, 0 to stop.
        register: u32,
    }
}
