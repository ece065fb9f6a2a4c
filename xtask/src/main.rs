//! Project tasks: tests, corpus, conformance, recordings and benchmarks.
//!
//! This is only a launcher, so that it builds in a moment. Tasks that run the model are binaries
//! of the `tests` crate, which it builds optimised.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use clap::{Args, Parser};

/// Tasks for working on Bennu. Add --help after a task for its own options.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test and doctest of the workspace; arguments go to `cargo test`
    Test(Arguments),
    /// Check the model against AMD's register reference, and print a table by block
    Conformance(Arguments),
    /// Run AMD's twelve Riallto applications against references written in Rust
    Corpus(Arguments),
    /// Replay instruction results recorded on silicon, on both executors
    Silicon(Arguments),
    /// Measure the model's speed beside native code
    Bench(Arguments),
    /// Verify work from many threads and contexts while faults are injected
    Stress(Arguments),
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The arguments of cargo that run one of the `tests` crate's binaries.
fn optimised(binary: &str) -> Vec<&str> {
    vec!["run", "--release", "--package", "bennu-tests", "--bin", binary, "--"]
}

fn main() -> ExitCode {
    let (cargo_arguments, Arguments { arguments }) = match Task::parse() {
        Task::Test(rest) => (vec!["test", "--workspace"], rest),
        Task::Conformance(rest) => (optimised("conformance"), rest),
        Task::Corpus(rest) => (optimised("corpus"), rest),
        Task::Stress(rest) => (optimised("stress"), rest),
        Task::Silicon(rest) => (optimised("silicon"), rest),
        Task::Bench(rest) => (optimised("bench"), rest),
    };
    match Command::new(env!("CARGO")).args(cargo_arguments).args(arguments).status() {
        Ok(status) => {
            ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
        }
        Err(error) => {
            eprintln!("error: cannot run cargo: {error}");
            ExitCode::FAILURE
        }
    }
}
