//! Register conformance and system tests.

pub mod conformance;
pub mod corpus;
pub mod fixtures;
pub mod silicon;

pub use bennu_harness::elf;
