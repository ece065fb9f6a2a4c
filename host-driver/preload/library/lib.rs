//! The library that `bennu exec` preloads. It leads the paths by which XRT finds an NPU into its own folder, and
//! passes calls on the node to the `bennu` process.
//!
//! It enters every process that the program starts, and may run after `fork` or in a signal handler. So it has no
//! allocator, lock or thread, and keeps no state but addresses that the dynamic linker gave it.

// Cargo's own build of this file, which is only for lints, unwinds.
#![cfg_attr(panic = "abort", no_std)]
#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
#![allow(unsafe_code)]

#[macro_use]
mod linker;

mod node;
mod paths;
mod sys;
#[path = "../src/wire.rs"]
mod wire;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::abort()
}
