//! Register conformance and system tests.

pub mod corpus;
