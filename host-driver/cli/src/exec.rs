//! `bennu exec`: an unmodified XRT program, with the model for its NPU.

use std::ffi::OsString;

use anyhow::Result;
use bennu::DeviceOptions;
use bennu_preload::Request;

use crate::check;
use crate::model::Model;

const AFTER_HELP: &str = "\
Examples:
  bennu exec -- xrt-smi examine
  bennu exec -- ./test.exe -x final.xclbin -i insts.bin -k MLIR_AIE
  bennu exec --check -- make run

The program and all that it starts share one modelled NPU. A command that fails there is explained
on standard error.
Exit status: the program's; 2 if it cannot be started; 3 if it succeeds and --check finds an error.";

/// Run an unmodified XRT program, with the model for its NPU
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    #[command(flatten)]
    model: Model,
}

pub fn execute(Arguments { mut words, model }: Arguments) -> Result<()> {
    let ending = bennu_preload::run(Request {
        program: words.remove(0),
        arguments: words,
        device: model.device_options(DeviceOptions::default()),
        context: model.context_options(),
    })?;
    if ending.status.success() {
        check::conclude(ending.errors)?;
    }
    bennu_preload::exit_like(ending.status)
}
