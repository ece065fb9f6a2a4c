//! Register conformance, system tests and benchmarks.

pub mod bench;
pub mod conformance;
pub mod corpus;
pub mod dataflow;
pub mod fixtures;
pub mod gallery;
pub mod ops;
pub mod silicon;
pub mod stress;

pub use bennu_harness::elf;

/// Says that a test has skipped, and why. The test harness would swallow `eprintln!`.
pub fn skip(reason: impl std::fmt::Display) {
    use std::io::Write;
    let thread = std::thread::current();
    drop(writeln!(std::io::stderr(), "skipped {}: {reason}", thread.name().unwrap_or("a test")));
}

/// The manual's examples, which run as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/tutorial.md")]
    struct Tutorial;

    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;

    #[doc = include_str!("../../docs/dataflow.md")]
    struct Dataflow;
}
