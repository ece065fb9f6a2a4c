//! An execution provider for ONNX Runtime 1.24 and later, as a plugin library.
//!
//! Register the shared library with `RegisterExecutionProviderLibrary`, and add the device of
//! `BennuExecutionProvider` to a session's options. It has no Rust API: it exports the two
//! functions that ONNX Runtime looks for. Bennu's Python package holds it, and has its tests.

mod error;
mod graph;
mod machine;
mod macs;
#[allow(unsafe_code)]
mod ort;
mod partition;
mod precision;
mod provider;
mod report;
mod steps;
mod tensor;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic becomes the error of one call, and must not fail the later ones too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
