//! `cargo xtask conformance`: runs the conformance suite on the model, and prints its table.

use std::process::ExitCode;

use bennu_model::{Executor, Options};
use bennu_tests::conformance::{self, ModelBus, ModelFunction, Report};
use clap::Parser;

/// Check the model against AMD's register reference, and print a table by block.
#[derive(Parser)]
#[command(name = "conformance", bin_name = "cargo xtask conformance")]
struct Arguments {
    /// Run only the array's behaviour checks whose names contain this
    filter: Option<String>,
    /// Use the reference executor instead of the fast path
    #[arg(long)]
    reference: bool,
    /// List the registers that no behaviour check relies on
    #[arg(long, conflicts_with = "filter")]
    stored: bool,
}

fn main() -> ExitCode {
    let Arguments { filter, reference, stored } = Arguments::parse();
    let executor = if reference { Executor::Reference } else { Executor::Fast };
    let mut bus = ModelBus::new(Options { executor, ..Options::default() });
    let mut report = Report::default();
    conformance::check_behaviour(&mut bus, filter.as_deref().unwrap_or_default(), &mut report);
    if filter.is_none() {
        conformance::check_fields(&mut bus, &mut report);
        conformance::check_mailbox(&mut ModelFunction::default(), &mut report);
    }

    if stored {
        report.stored.iter().for_each(|register| println!("stored  {register}"));
    }
    report.failures.iter().for_each(|failure| println!("FAIL  {failure}"));
    let checks = report.total().checks;
    match filter {
        Some(_) => println!("{checks} checks hold"),
        None => print!("{report}"),
    }
    if report.failures.is_empty() && checks.total > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
