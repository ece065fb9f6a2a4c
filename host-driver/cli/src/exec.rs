//! `bennu exec`: an unmodified XRT program, with the model for its NPU.

use std::ffi::OsString;
use std::num::NonZeroU64;

use anyhow::Result;
use bennu::{ContextOptions, DeviceOptions};
use bennu_preload::Request;

const AFTER_HELP: &str = "\
Examples:
  bennu exec -- xrt-smi examine
  bennu exec -- ./test.exe -x final.xclbin -i insts.bin -k MLIR_AIE
  bennu exec -- make run

The program and all that it starts share one modelled NPU. A command that fails there is explained
on standard error.
Exit status: the program's, or 2 if it cannot be started.";

/// Run an unmodified XRT program, with the model for its NPU
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Call a command a timeout after this many modelled cycles [default: 2000000000]
    #[arg(long, value_name = "CYCLES")]
    cycle_budget: Option<NonZeroU64>,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn execute(Arguments { cycle_budget, mut words }: Arguments) -> Result<()> {
    let mut context = ContextOptions::default();
    context.cycle_budget = cycle_budget.map(u64::from);
    let (program, device) = (words.remove(0), DeviceOptions::default());
    let ending = bennu_preload::run(Request { program, arguments: words, device, context })?;
    bennu_preload::exit_like(ending.status)
}
