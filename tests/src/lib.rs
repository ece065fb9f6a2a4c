//! Register conformance and system tests.
