//! Register map, descriptors and geometry of the AIE2 array: facts, and no behaviour.
//!
//! The model decodes an address into a named [`Register`]; the firmware and the packager encode
//! one. Contents are plain values, such as [`Descriptor`] and [`MasterConfig`], or are reached
//! through the constants of [`fields`]. [`table`] lists all of AMD's register reference, AM025.
//!
//! ```
//! use bennu_regs::{Channel, DmaRegister, Geometry, Register, Task, TileCoord};
//!
//! let queue = Register::Dma(DmaRegister::Queue(Channel::mm2s(0)));
//! let address = Geometry::PHOENIX.address(TileCoord::new(1, 0), queue).unwrap();
//! assert_eq!(address, 0x201_D214);
//! assert_eq!(Geometry::PHOENIX.decode(address), Some((TileCoord::new(1, 0), queue)));
//! assert_eq!(Task { descriptor: 3, repeats: 0, token: true }.encode(), 0x8000_0003);
//! ```

#![no_std]

mod channel;
mod descriptor;
pub mod events;
mod field;
mod geometry;
mod lock;
pub mod management;
mod map;
mod packet;
mod switch;
pub mod table;

/// The offset and the fields of every register, under AM025's names.
///
/// Registers that repeat share a layout, so the first stands for all: `memory::dma_bd0_5`
/// describes word 5 of each descriptor.
pub mod fields {
    include!(concat!(env!("OUT_DIR"), "/fields.rs"));
}

pub use channel::{
    Channel, ChannelControl, ChannelFlags, ChannelState, ChannelStatus, Direction, FinishOnTlast,
    FinishedTransfer, Task,
};
pub use descriptor::{
    AxiAttributes, Descriptor, DescriptorWords, Dimension, FieldOverflow, Iteration, PacketTag,
};
pub use field::Field;
pub use geometry::{Geometry, Module, Reach, Side, TileCoord, TileKind};
pub use lock::{LockAction, LockOperand, MAX_LOCK_VALUE};
pub use map::{
    BroadcastSwitch, CoreRegister, DmaRegister, EventRegister, FileRegister, InterruptRegister,
    LockRegister, MaskAccess, Register, ShimRegister, SwitchRegister, TileRegister,
};
pub use packet::{ControlHeader, ControlOperation, PacketHeader, has_odd_parity};
pub use switch::{MasterConfig, Port, ShimLink, SlaveConfig, Slot};
