//! `cargo xtask corpus`: runs AMD's Riallto applications through the public API, and compares every
//! byte with a reference written in Rust.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use bennu::{ControlCode, Device, Statistics, Xclbin};
use bennu_tests::corpus::{Case, Riallto, cases};
use clap::Parser;

/// Run AMD's twelve Riallto applications, from a clone under $BENNU_CORPUS, against references
/// written in Rust.
#[derive(Parser)]
#[command(name = "corpus", bin_name = "cargo xtask corpus")]
struct Options {
    /// Run only the cases whose names contain this
    #[arg(default_value = "", hide_default_value = true)]
    filter: String,
    /// Seed of the test picture
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> ExitCode {
    run_all(Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run_all(Options { filter, seed }: Options) -> Result<ExitCode> {
    let riallto = Riallto::find()?;
    let mut cases = cases();
    cases.retain(|case| case.name.contains(&filter));
    ensure!(!cases.is_empty(), "no case has {filter:?} in its name");

    let mut held = 0;
    for case in &cases {
        match run(&riallto, case, seed) {
            Ok(Statistics { cycles, bundles, .. }) => {
                held += 1;
                println!("ok    {:36} {cycles:>9} modelled cycles {bundles:>9} bundles", case.name);
            }
            Err(error) => println!("FAIL  {:36} {error:#}", case.name),
        }
    }
    println!("{held} of {} cases hold", cases.len());
    Ok(if held == cases.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs one case on a device of its own, and returns the statistics of the frame that it checked.
fn run(riallto: &Riallto, case: &Case, seed: u64) -> Result<Statistics> {
    let application = riallto.load(case)?;
    let picture = case.size.picture(seed);
    let expected = case.expected(&picture);

    let device = Device::open()?;
    let context = device.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
    let code = ControlCode::from_bytes(&application.control_code)?;
    let input = device.create_buffer_from(picture)?;
    // Every byte starts wrong, so none passes without being written.
    let output =
        device.create_buffer_from(expected.iter().map(|byte| !byte).collect::<Vec<_>>())?;
    let command = context.default_kernel()?.command(&code).buffers([&input, &output]).build()?;
    let mut statistics = Statistics::default();
    for _ in 0..case.submissions {
        statistics = context.queue().submit(&command)?.wait()?;
    }

    let output = output.read()?;
    let mut wrong = (0..expected.len()).filter(|&index| output[index] != expected[index]);
    if let Some(first) = wrong.next() {
        let (count, got, wanted) = (1 + wrong.count(), output[first], expected[first]);
        bail!("{count} bytes are wrong; the first, at {first}, is {got} instead of {wanted}");
    }
    Ok(statistics)
}
