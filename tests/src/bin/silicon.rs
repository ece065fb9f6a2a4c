//! `cargo xtask silicon`: replays instruction results recorded on silicon.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Replay instruction results recorded on silicon, on the reference interpreter and on the fast
/// path at every SIMD level of this host. Exits with 1 if a row differs, and 2 if a file is bad.
#[derive(Parser)]
#[command(bin_name = "cargo xtask silicon")]
struct Arguments {
    /// Recordings, with one JSON object a line; rows marked `disagrees` are skipped
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    match bennu_tests::silicon::replay(&Arguments::parse().files) {
        Ok(report) => {
            println!("{report}");
            ExitCode::from(u8::from(!report.differences.is_empty()))
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
