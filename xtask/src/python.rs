//! `cargo xtask python`: the wheel, installed in a clean environment, with its lints and tests.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::shell::{self, Succeed, fresh};

/// Keeps a cargo command off the one crate that needs Python.
pub const WITHOUT_PYTHON: &str = "--exclude=bennu-python";

#[derive(Args)]
pub struct Arguments {
    /// They go to pytest
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn execute(Arguments { arguments }: Arguments) -> Result<()> {
    let (package, outside) =
        (shell::checkout().join("host-driver/python"), fresh(shell::cache()?.join("python"))?);
    let interpreter = env::var_os("PYTHON").unwrap_or("python3".into());
    Command::new(interpreter).args(["-m", "venv"]).arg(&outside).run()?;
    let module = |name: &str| {
        let mut command = Command::new(outside.join("bin/python"));
        command.args(["-m", name]).current_dir(&package);
        command
    };

    let wheels = fresh(shell::target().join("wheel"))?;
    module("pip").args(["wheel", "--quiet", "--no-deps", ".", "--wheel-dir"]).arg(&wheels).run()?;
    let mut wheel =
        fs::read_dir(&wheels)?.next().context("pip made no wheel")??.path().into_os_string();
    println!("ok    {}", wheel.display());
    wheel.push("[test]");
    module("pip").args(["install", "--quiet"]).arg(wheel).run()?;

    module("ruff").args(["format", "--check"]).current_dir(shell::checkout()).run()?;
    module("ruff").arg("check").current_dir(shell::checkout()).run()?;
    module("mypy").run()?;
    module("pytest").args(arguments).run()
}
