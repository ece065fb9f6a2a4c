//! Bennu's queue API for C. The header `include/bennu.h` is generated from this crate, and is its reference.
//!
//! Each module wraps one kind of object. A function's whole body runs within `status::guard`, and takes its
//! arguments through `arguments`, so that no panic, null pointer or foreign enum value reaches either side.

#![allow(unsafe_code)]

mod arguments;
mod status;

mod device;
mod files;

mod context;

mod buffer;
mod mapping;

mod command;

mod fence;
mod timeline;

mod metacommand;

mod list;
