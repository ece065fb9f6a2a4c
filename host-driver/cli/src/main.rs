//! The bennu command: run, inspect and assemble Ryzen AI applications.

mod asm;
mod check;
mod control;
mod demo;
mod device;
mod disasm;
mod examine;
mod exec;
mod files;
mod inspect;
mod model;
mod npy;
mod op;
mod picture;
mod run;
#[cfg(target_os = "linux")]
mod serve;
mod statistics;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const BAD_INPUT: u8 = 2;
const DEVICE_FAILED: u8 = 3;
const EXIT_STATUS: &str = "Exit status: 0 on success, 2 for bad input, \
                           3 when the device faults, deadlocks or times out.";

/// Runs unmodified Ryzen AI (Phoenix) applications without an NPU.
#[derive(Parser)]
#[command(name = "bennu", version, after_help = EXIT_STATUS)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Arguments>),
    Exec(exec::Arguments),
    Op(op::Arguments),
    Inspect(inspect::Arguments),
    Asm(asm::Arguments),
    Disasm(disasm::Arguments),
    Demo(demo::Arguments),
    Examine(examine::Arguments),
    Validate(validate::Arguments),
    #[cfg(target_os = "linux")]
    Serve(serve::Arguments),
}

fn main() -> ExitCode {
    let result = match CommandLine::parse().command {
        Command::Run(arguments) => run::execute(*arguments),
        Command::Exec(arguments) => exec::execute(arguments),
        Command::Op(arguments) => op::execute(arguments),
        Command::Inspect(arguments) => inspect::execute(arguments),
        Command::Asm(arguments) => asm::execute(arguments),
        Command::Disasm(arguments) => disasm::execute(arguments),
        Command::Demo(arguments) => demo::execute(arguments),
        Command::Examine(arguments) => examine::execute(arguments),
        Command::Validate(arguments) => validate::execute(arguments),
        #[cfg(target_os = "linux")]
        Command::Serve(arguments) => serve::execute(arguments),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(exit_status(&error))
}

fn exit_status(error: &anyhow::Error) -> u8 {
    use bennu::Error::{Abandoned, Deadlock, Device, Fault, Reset, Timeout};
    match error.downcast_ref() {
        Some(
            Fault(_) | Deadlock(_) | Timeout(_) | Abandoned { .. } | Reset { .. } | Device { .. },
        ) => DEVICE_FAILED,
        _ if error.is::<demo::WrongResult>() || error.is::<check::CheckFailed>() => DEVICE_FAILED,
        _ => BAD_INPUT,
    }
}
