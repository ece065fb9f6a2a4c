//! Project tasks: tests, corpus, conformance, recordings, benchmarks, firmware and real clients.
//!
//! This is only a launcher, so that it builds in a moment. Tasks that run the model are binaries
//! of the `tests` crate, which it builds optimised.

mod capi;
mod clients;
mod firmware;
mod python;
mod shell;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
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
    /// Write the small broken applications of docs/debugging.md
    Gallery(Arguments),
    /// Measure the model's speed beside native code
    Bench(Arguments),
    /// Verify work from many threads and contexts while faults are injected
    Stress(Arguments),
    /// Link the firmware for a bare RV32 microcontroller, into target/firmware/npu.sbin
    Firmware(firmware::Arguments),
    /// Build the C libraries, and install them with their header and pkg-config file
    Capi(capi::Arguments),
    /// Build the Python wheel, install it in a new environment, and run ruff, mypy and pytest
    Python(python::Arguments),
    /// Run programs that others wrote against Bennu: XRT, Linux's driver, C and cargo
    Clients(clients::Arguments),
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Runs cargo, and passes its exit status on.
fn launch(command: &[&str], Arguments { arguments }: Arguments) -> Result<ExitCode> {
    let status =
        shell::cargo().args(command).args(arguments).status().context("cannot run cargo")?;
    Ok(ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)))
}

/// Runs one of the `tests` crate's binaries.
fn optimised(binary: &str, arguments: Arguments) -> Result<ExitCode> {
    launch(&["run", "--release", "--package", "bennu-tests", "--bin", binary, "--"], arguments)
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test(rest) => launch(&["test", "--workspace", python::WITHOUT_PYTHON], rest),
        Task::Conformance(rest) => optimised("conformance", rest),
        Task::Corpus(rest) => optimised("corpus", rest),
        Task::Stress(rest) => optimised("stress", rest),
        Task::Silicon(rest) => optimised("silicon", rest),
        Task::Gallery(rest) => optimised("gallery", rest),
        Task::Bench(rest) => optimised("bench", rest),
        Task::Firmware(arguments) => firmware::execute(arguments).map(|()| ExitCode::SUCCESS),
        Task::Capi(arguments) => capi::execute(arguments).map(|()| ExitCode::SUCCESS),
        Task::Python(arguments) => python::execute(arguments).map(|()| ExitCode::SUCCESS),
        Task::Clients(arguments) => clients::execute(arguments).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
