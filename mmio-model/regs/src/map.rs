//! The address map of a tile: offsets to named registers, and back.

mod compute;
mod dma;
mod events;
mod layout;
mod switch;
mod tile;

pub use self::compute::{CoreRegister, FileRegister};
pub use self::dma::{DmaRegister, LockRegister};
pub use self::events::{BroadcastSwitch, EventRegister, InterruptRegister, MaskAccess};
pub use self::switch::SwitchRegister;
pub use self::tile::{ShimRegister, TileRegister};
use crate::fields::core::program_memory;
use crate::{Module, TileKind};

/// Bytes in a register, and so the stride of most that repeat.
const WORD: u32 = 4;

/// A word of a tile's address space, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// The word at this byte address of the data memory.
    DataMemory(u32),
    /// The word at this byte address of the program memory.
    ProgramMemory(u32),
    /// Descriptors and channels.
    Dma(DmaRegister),
    /// Locks.
    Lock(LockRegister),
    /// The stream switch and the control-packet handler.
    Switch(SwitchRegister),
    /// A core's control, status and debug registers.
    Core(CoreRegister),
    /// A core's own registers, as a debugger sees them.
    File(FileRegister),
    /// A module's events, timer, counters and trace unit.
    Events(Module, EventRegister),
    /// An interface tile's interrupt controllers.
    Interrupt(InterruptRegister),
    /// Isolation, clocks and memory control.
    Tile(TileRegister),
    /// What only an interface tile has: stream multiplexers, and control of its column.
    Shim(ShimRegister),
}

impl Register {
    /// The register at `offset`, or `None` if there is none or `offset` is not a multiple of 4.
    pub fn decode(kind: TileKind, offset: u32) -> Option<Self> {
        if !offset.is_multiple_of(WORD) {
            return None;
        }
        if offset < kind.data_bytes() {
            return Some(Self::DataMemory(offset));
        }
        let in_program = offset.wrapping_sub(program_memory::OFFSET);
        if in_program < kind.program_bytes() {
            return Some(Self::ProgramMemory(in_program));
        }
        let events =
            |&module| EventRegister::decode(module, offset).map(|it| Self::Events(module, it));
        DmaRegister::decode(kind, offset)
            .map(Self::Dma)
            .or_else(|| LockRegister::decode(kind, offset).map(Self::Lock))
            .or_else(|| SwitchRegister::decode(kind, offset).map(Self::Switch))
            .or_else(|| kind.modules().iter().find_map(events))
            .or_else(|| TileRegister::decode(kind, offset).map(Self::Tile))
            .or_else(|| match kind {
                TileKind::Compute => CoreRegister::decode((), offset)
                    .map(Self::Core)
                    .or_else(|| FileRegister::decode((), offset).map(Self::File)),
                TileKind::Interface => InterruptRegister::decode((), offset)
                    .map(Self::Interrupt)
                    .or_else(|| ShimRegister::decode((), offset).map(Self::Shim)),
                TileKind::Memory => None,
            })
    }

    /// The register's offset, or `None` if a tile of this kind does not have it.
    pub fn offset(self, kind: TileKind) -> Option<u32> {
        let within = |address: u32, size| address.is_multiple_of(WORD) && address < size;
        match (self, kind) {
            (Self::DataMemory(address), _) => within(address, kind.data_bytes()).then_some(address),
            (Self::ProgramMemory(address), _) => {
                within(address, kind.program_bytes()).then(|| program_memory::OFFSET + address)
            }
            (Self::Dma(register), _) => register.offset(kind),
            (Self::Lock(register), _) => register.offset(kind),
            (Self::Switch(register), _) => register.offset(kind),
            (Self::Tile(register), _) => register.offset(kind),
            (Self::Events(module, register), _) if module.kind() == kind => register.offset(module),
            (Self::Core(register), TileKind::Compute) => register.offset(()),
            (Self::File(register), TileKind::Compute) => register.offset(()),
            (Self::Interrupt(register), TileKind::Interface) => register.offset(()),
            (Self::Shim(register), TileKind::Interface) => register.offset(()),
            _ => None,
        }
    }
}
