//! Register conformance and system tests.

pub mod conformance;
pub mod corpus;
pub mod elf;
pub mod fixtures;
pub mod silicon;
