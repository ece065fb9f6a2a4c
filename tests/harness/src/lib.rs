//! What the fuzz targets in `tests/fuzz` run, and their seeds.
//!
//! A harness takes any bytes, and panics only if it finds a bug. `docs/reliability.md` says how
//! to run the fuzzer; this crate's tests run each harness briefly without it.

pub mod assembly;
pub mod cdo;
pub mod control_code;
pub mod elf;
#[cfg(feature = "device")]
pub mod mailbox;
pub mod object;
pub mod pdi;
#[cfg(feature = "device")]
pub mod registers;
mod samples;
pub mod xclbin;

/// A harness, and well-formed inputs for it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The name of its fuzz target.
    pub name: &'static str,
    /// Tries one input.
    pub check: fn(&[u8]),
    /// Makes the inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! target {
    ($module:ident) => {
        Target { name: stringify!($module), check: $module::check, seeds: $module::seeds }
    };
}

/// Every harness.
pub const TARGETS: &[Target] = &[
    target!(xclbin),
    target!(pdi),
    target!(cdo),
    target!(control_code),
    target!(assembly),
    target!(object),
    #[cfg(feature = "device")]
    target!(mailbox),
    #[cfg(feature = "device")]
    target!(registers),
];

/// The little-endian words of `bytes`, less any partial one at the end.
fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().copied().flat_map(u32::to_le_bytes).collect()
}

/// Passes on what was accepted. A refusal must have something to say.
fn accepted<T>(result: Result<T, impl std::error::Error>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}
