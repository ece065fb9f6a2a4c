//! `cargo xtask stress`: many tenants under injected faults.

use std::time::Instant;

use bennu_tests::stress::{self, Plan};
use clap::Parser;

const COMMANDS_A_FAULT: u64 = 250;

/// Submit and verify work from several threads and contexts, while faults are injected.
#[derive(Parser)]
#[command(name = "stress", bin_name = "cargo xtask stress")]
struct Arguments {
    /// Chooses the work and the faults
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many sound commands to submit
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    commands: u64,
}

fn main() -> anyhow::Result<()> {
    let Arguments { seed, commands } = Arguments::parse();
    let started = Instant::now();
    print!("{}", stress::run(Plan { seed, commands, commands_a_fault: COMMANDS_A_FAULT })?);
    println!(
        "{commands} commands in {:.1?}: no wrong byte, no lost or twice-signalled fence, no harm to a bystander",
        started.elapsed()
    );
    Ok(())
}
