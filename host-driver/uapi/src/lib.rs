//! The interface of Linux's amdxdna driver, as data: ioctl numbers, their arguments, and command packets.
//!
//! It serves both sides: the backend that calls the kernel, and the preload library that answers in its place.
//! Fields have their C names, and the headers document them: [`amdxdna`] follows `drm/amdxdna_accel.h`, [`drm`]
//! follows `drm/drm.h`, and [`ert`] follows XRT's `ert.h`.
//!
//! Sizes and request numbers are asserted at compile time. [`header_check`] gives a C program that holds every size,
//! offset and constant to the installed headers.

#[macro_use]
mod macros;

pub mod amdxdna;
mod check;
pub mod drm;
pub mod ert;
mod request;

pub use check::header_check;
pub use request::{Ioctl, Request};
