//! Register conformance, system tests and benchmarks.

pub mod bench;
pub mod conformance;
pub mod corpus;
pub mod fixtures;
pub mod gallery;
pub mod silicon;
pub mod stress;

pub use bennu_harness::elf;
