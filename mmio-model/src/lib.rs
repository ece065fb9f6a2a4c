//! A register-level model of the Phoenix NPU.
//!
//! An [`Array`] is driven as the hardware is: through 32-bit reads and writes at AMD's addresses.
//! Its time moves only inside [`Array::advance`], by one queue of wakes that orders every lock
//! request, register access and arbitration. Nothing ticks. Whatever is blocked sleeps on what it
//! waits for, streams move in bursts, and cores run ahead until they need the outside.

pub mod account;
mod agenda;
mod array;
mod bus;
mod check;
mod cores;
mod dma;
mod events;
mod locks;
pub mod management;
mod memory;
mod observe;
pub mod pci;
mod power;
pub mod profile;
mod signal;
mod stream;
mod tile;
mod waits;

pub use agenda::Time;
pub use array::{Array, Options, Pause, RUN_AHEAD};
pub use bennu_core::{Executor, SimdLevel};
pub use check::Checked;
pub use memory::HostMemory;
pub use signal::{AccessError, Cause, ErrorInterrupt, Fault, Token};
pub use waits::{Obstacle, Progress, StreamEnd, Wait, Waiter};
