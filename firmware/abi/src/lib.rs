//! The formats that cross between host and firmware on the Ryzen AI NPU. All of them are AMD's.
//!
//! - [`pci`]: the BARs, and the power and security processors' handshakes.
//! - [`mailbox`]: the rings in which messages travel.
//! - [`message`]: opcodes, statuses and message bodies; [`command`]: kernel arguments and chains.
//! - [`code`]: PDI, CDO and control code, which all decode to one kind of [`code::Operation`].
//!
//! The firmware links this crate, so nothing here allocates or can panic.

#![no_std]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

#[macro_use]
mod macros;

pub mod code;
pub mod command;
pub mod mailbox;
pub mod message;
pub mod pci;

#[cfg(target_endian = "big")]
compile_error!("the wire structures hold native integers, so the target must be little-endian");
