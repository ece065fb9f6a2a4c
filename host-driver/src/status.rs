//! What a device tells of itself.

use std::fmt;
use std::ops::Range;

use crate::{ContextOptions, PowerMode, Priority};

/// What a device is, and its limits. [`Device::info`](crate::Device::info) gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The chip's name.
    pub name: &'static str,
    /// Whether it is the model. Only that counts cycles and explains failures.
    pub is_modelled: bool,
    /// The clock that turns the model's cycles into time.
    pub modelled_mhz: Option<u32>,
    /// The PCI vendor id.
    pub vendor_id: u16,
    /// The PCI device id.
    pub device_id: u16,
    /// The array's columns.
    pub columns: u8,
    /// The array's rows, of every kind of tile.
    pub rows: u8,
    /// Major, minor, patch and build.
    pub firmware_version: [u32; 4],
    /// The mailbox protocol's major and minor version; zeros on a real NPU, whose driver does not tell.
    pub protocol_version: [u32; 2],
    /// The most contexts at once.
    pub max_contexts: usize,
    /// The size of the largest buffer.
    pub max_buffer_bytes: usize,
    /// The room for the commands of one [chain](crate::Command::chain).
    pub max_chain_bytes: usize,
    /// Each context's room for overlays and control code.
    pub heap_bytes: u64,
    /// The most bytes of buffers that may be resident, if there is a limit.
    pub residency_budget: Option<u64>,
}

/// What a device is doing, and what has befallen it since it was opened.
/// [`Device::telemetry`](crate::Device::telemetry) gives it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Telemetry {
    /// Whether it is suspended.
    pub is_suspended: bool,
    /// Its power mode.
    pub power_mode: PowerMode,
    /// The array's clock; 0 without power.
    pub array_mhz: u32,
    /// The microcontroller's clock; 0 without power.
    pub controller_mhz: u32,
    /// Its contexts, oldest first.
    pub contexts: Vec<ContextInfo>,
    /// The bytes of the buffers that a command on the device or a [`Residency`](crate::Residency) refers to.
    pub resident_bytes: u64,
    /// Times that an idle buffer has had to make room for another.
    pub evictions: u64,
    /// Times that the firmware has stopped answering and been started again.
    pub firmware_restarts: u64,
    /// Times that a context's rings have been corrupt and been made anew.
    pub channel_resets: u64,
    /// Times that the watchdog has found responses whose interrupt never came.
    pub missed_interrupts: u64,
    /// Error interrupts that the firmware has reported.
    pub array_errors: u64,
    /// The last of those.
    pub last_array_error: Option<ArrayError>,
}

/// A context, as the driver sees it. It prints as its id, name and columns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ContextInfo {
    /// Its [id](crate::Context::id).
    pub id: u64,
    /// Its [name](crate::ContextOptions::name).
    pub name: String,
    /// Its columns of the array.
    pub columns: Range<u8>,
    /// Its priority.
    pub priority: Priority,
    /// Whether it has the columns to itself.
    pub is_exclusive: bool,
    /// Commands submitted. A chain is one.
    pub submitted: u64,
    /// Those that have ended, well or not.
    pub completed: u64,
    /// Those that have failed.
    pub failed: u64,
    /// Times that it has had to clear its columns of another context.
    pub switches: u64,
}

impl ContextInfo {
    pub(crate) fn new(id: u64, name: &str, columns: Range<u8>, options: &ContextOptions) -> Self {
        Self {
            id,
            name: name.into(),
            columns,
            priority: options.priority,
            is_exclusive: options.exclusive,
            submitted: 0,
            completed: 0,
            failed: 0,
            switches: 0,
        }
    }
}

impl fmt::Display for ContextInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, name, columns: Range { start, end }, .. } = self;
        let manner = if self.is_exclusive { "alone in" } else { "in" };
        write!(formatter, "context {id} ({name:?}) {manner} ")?;
        match self.columns.len() {
            ..=1 => write!(formatter, "column {start}"),
            _ => write!(formatter, "columns {start} to {}", end - 1),
        }
    }
}

/// An error event that reached the driver as one of AMD's asynchronous events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayError {
    /// The tile's column of the array.
    pub column: u8,
    /// Its row.
    pub row: u8,
    /// As AMD numbers them: 0 a memory module or a memory tile, 1 a core, 2 an interface tile.
    pub module: u32,
    /// The event's number in that module.
    pub event: u32,
}

/// A tile's registers, from the firmware's column status dump. AMD's manual AM025 gives their fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileStatus {
    /// Its column of the array.
    pub column: u8,
    /// Its row.
    pub row: u8,
    /// Its core, if it has one.
    pub core: Option<CoreStatus>,
    /// The status of each DMA channel that writes to memory.
    pub s2mm: Vec<u32>,
    /// The status of each DMA channel that reads from memory.
    pub mm2s: Vec<u32>,
    /// The event status words; in a compute tile, the core's and then the memory module's.
    pub events: Vec<u32>,
    /// The value of each lock.
    pub locks: Vec<u8>,
}

/// A core's registers, in a [`TileStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreStatus {
    /// Whether it is enabled, stalled, halted or done.
    pub status: u32,
    /// The program counter.
    pub pc: u32,
    /// The stack pointer.
    pub sp: u32,
    /// The link register.
    pub lr: u32,
}
