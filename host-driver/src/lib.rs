//! A queue API for the Ryzen AI NPU that needs no NPU.
//!
//! Open a [`Device`], and load an [`Xclbin`] into a [`Context`]. One of its [`Kernel`]s, some [`ControlCode`] and
//! [`Buffer`]s make a [`Command`]. Submit that to the context's [`Queue`] as often as you like; each time you get a
//! [`Fence`], which tells how the command ended.
//!
//! ```
//! use bennu::{ControlCode, Device, Xclbin};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // The bytes of an .xclbin and of its control code. This application copies 16 KiB.
//!     let files = bennu_toolchain::samples::stream_copy(16384)?;
//!     let xclbin = Xclbin::from_bytes(&files.xclbin)?;
//!     let code = ControlCode::from_bytes(&files.control_code)?;
//!
//!     let device = Device::open()?;
//!     let context = device.create_context(&xclbin)?;
//!     let input = device.create_buffer_from(vec![7; 16384])?;
//!     let output = device.create_buffer(16384)?;
//!     let command = context.default_kernel()?.command(&code).buffers([&input, &output]).build()?;
//!
//!     let fence = context.queue().submit(&command)?;
//!     println!("{} modelled cycles", fence.wait()?.cycles);
//!     assert_eq!(output.read()?[..], input.read()?[..]);
//!     Ok(())
//! }
//! ```
//!
//! Up to six contexts share a device. They are ordered by the buffers that they share, and by [`Timeline`]s.
//!
//! Every type is `Send` and `Sync`, and may be dropped in any order.

mod backend;
mod backlog;
mod buffer;
mod choice;
mod command;
mod completion;
mod context;
mod control;
mod device;
pub mod diagnosis;
mod driver;
mod error;
#[cfg(feature = "fault-injection")]
#[doc(hidden)]
pub mod faults;
mod fence;
mod footprint;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod kernel;
mod memory;
mod names;
mod options;
mod parameters;
pub mod profile;
mod queue;
mod status;
mod timeline;
mod xclbin;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

pub use buffer::{Buffer, BufferView, BufferViewMut, Residency};
pub use choice::DeviceChoice;
pub use command::{Command, CommandBuilder, Opcode};
pub use context::{Context, Kernel};
pub use control::ControlCode;
pub use device::Device;
#[doc(hidden)]
pub use driver::raw;
pub use error::{Diagnosis, Error, Result};
pub use fence::{Fence, Statistics};
pub use footprint::BufferUse;
pub use options::{ContextOptions, DeviceOptions, Executor, PowerMode, Priority, Simd};
pub use parameters::Parameters;
pub use queue::Queue;
pub use status::{ArrayError, ContextInfo, CoreStatus, DeviceInfo, Telemetry, TileStatus};
pub use timeline::Timeline;
pub use xclbin::Xclbin;

/// Destructors take our locks, so poisoning would only turn one panic into two.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a device's thread to end. A task that the thread wakes may hold the last reference to the device, so
/// this can be that very thread.
fn join_unless_current(thread: Option<JoinHandle<()>>) {
    // Had the thread panicked, it would have said so already.
    thread.filter(|it| it.thread().id() != thread::current().id()).map(JoinHandle::join);
}
