//! Why a command fails. The host gets AMD's [`Status`]; the detail goes to the event log.

use core::fmt;

use bennu_abi::code::{DecodeError, Step};
use bennu_abi::command::SlotKind;
use bennu_abi::message::Status;
use bennu_regs::management::{ErrorRecord, FaultKind};
use bennu_regs::{Module, TileCoord};

/// The failure of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What went wrong.
    pub cause: Cause,
    /// The operation in hand, if there was one.
    pub location: Option<Location>,
    /// The command's position in its chain; 0 for a single command.
    pub command: u32,
}

impl Failure {
    /// The status in the response.
    pub fn status(&self) -> Status {
        match (self.cause.status(), self.location) {
            (Status::INVALID_INSTRUCTION, Some(Location { program: Program::Overlay, .. })) => {
                Status::LOAD_PDI_FAILED
            }
            (status, _) => status,
        }
    }
}

/// An operation, and the program that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The program.
    pub program: Program,
    /// The operation.
    pub step: Step,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Step { index, offset, operation } = self.step;
        write!(f, "operation {index} of the {}, at byte {offset:#x} ({operation})", self.program)
    }
}

/// The two programs of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// The PDI that configures the array.
    Overlay,
    /// The control code.
    ControlCode,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overlay => "overlay",
            Self::ControlCode => "control code",
        })
    }
}

/// What went wrong with a command. Columns count from the start of the partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The operation waits for something that cannot happen.
    #[error("nothing in the partition can advance")]
    Deadlock,
    /// The command has used its budget, or certainly would.
    #[error("the command does not end within {budget} cycles")]
    Timeout {
        /// The cycles that it was allowed.
        budget: u64,
        /// Whether it was cut short because its cores were in loops that nothing can end.
        spinning: bool,
    },
    /// The message has spent more than this many cycles on overlays.
    #[error("overlays take more than {0} cycles to load")]
    LoadTime(u64),
    /// A tile has stopped.
    #[error("a tile has faulted")]
    Fault(FaultKind),
    /// The array raised an error interrupt.
    #[error("the {} module of tile {} raised error event {}", .0.module, .0.tile, .0.event)]
    ErrorEvent(ErrorRecord),
    /// A program does not decode.
    #[error("the {0} is malformed {1}")]
    Malformed(Program, DecodeError),
    /// The transaction was built for another device.
    #[error("the control code is for device generation {0}, and Phoenix is generation 3")]
    Generation(u8),
    /// An operation names a tile that the context does not have.
    #[error("tile {tile} is outside the partition, which is {columns} wide")]
    OutsidePartition {
        /// The tile.
        tile: TileCoord,
        /// The partition's number of columns.
        columns: u8,
    },
    /// An operation names an address at which there is nothing.
    #[error("tile {tile} has no register at {offset:#x}")]
    Register {
        /// The tile.
        tile: TileCoord,
        /// The offset within it.
        offset: u32,
    },
    /// An address is not in the context's heap or its other host memory.
    #[error("address {0:#x} is not mapped")]
    Unmapped(u64),
    /// An operation names a buffer beyond those that a kernel can have.
    #[error("there is no buffer {0}")]
    Buffer(u32),
    /// An operation reaches past the end of the scratchpad's state table.
    #[error("the state table has no entry {0}")]
    StateEntry(u32),
    /// The compute unit has not been configured.
    #[error("there is no compute unit {0}")]
    ComputeUnit(u32),
    /// The kernel's first argument selects a kind of control code that is not known.
    #[error("kernel opcode {0} is not 2 or 3")]
    KernelOpcode(u64),
    /// The chain holds a kind of command that Phoenix does not have.
    #[error("Phoenix cannot run a command of kind {0}")]
    SlotKind(SlotKind),
    /// The message, the chain or the arguments end too soon, or the chain is too long.
    #[error("the command has the wrong size")]
    Size,
}

impl Cause {
    /// The nearest of AMD's statuses.
    fn status(self) -> Status {
        match self {
            Self::Deadlock | Self::Timeout { .. } => Status::APPLICATION_ERROR,
            Self::Fault(FaultKind::Core)
            | Self::ErrorEvent(ErrorRecord { module: Module::Core, .. }) => {
                Status::ARRAY_INSTRUCTION_ERROR
            }
            Self::Fault(FaultKind::Dma) | Self::ErrorEvent(_) => Status::ARRAY_DMA_ERROR,
            Self::Fault(FaultKind::Other) => Status::ARRAY_ACCESS_ERROR,
            Self::Malformed(Program::Overlay, _) | Self::LoadTime(_) => Status::LOAD_PDI_FAILED,
            Self::Malformed(Program::ControlCode, _)
            | Self::Generation(_)
            | Self::OutsidePartition { .. }
            | Self::Register { .. }
            | Self::Buffer(_)
            | Self::StateEntry(_) => Status::INVALID_INSTRUCTION,
            Self::Unmapped(_) | Self::Size => Status::INVALID_INPUT_BUFFER,
            Self::ComputeUnit(_) | Self::KernelOpcode(_) => Status::INVALID_PARAMETER,
            Self::SlotKind(_) => Status::INVALID_OPERATION,
        }
    }
}
