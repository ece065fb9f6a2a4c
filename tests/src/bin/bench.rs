//! `cargo xtask bench`: measures the model beside native code. [`bennu_tests::bench`] has the method.

use std::env;
use std::process::ExitCode;

use bennu_core::SimdLevel;
use bennu_tests::bench::{Benchmark, Host, Row};
use bennu_tests::corpus::SourceError;
use clap::Parser;

/// Measure the model's speed beside native code, and verify every result.
///
/// The corpus's applications are read from clones under $BENNU_CORPUS, and skipped without them.
/// BENNU_SIMD, BENNU_EXECUTOR and BENNU_THREADS apply to the model.
#[derive(Parser)]
#[command(name = "bench", bin_name = "cargo xtask bench")]
struct Options {
    /// Run only the benchmarks whose group/name contains one of these
    filters: Vec<String>,
    /// Name the benchmarks, and run none
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    let Options { filters, list } = Options::parse();
    let mut benchmarks = Benchmark::all();
    let matches =
        |benchmark: &Benchmark, filter: &str| benchmark.name.contains(&filter.to_lowercase());
    if let Some(filter) = filters.iter().find(|it| !benchmarks.iter().any(|each| matches(each, it)))
    {
        eprintln!("error: no benchmark has {filter:?} in its name; --list names them");
        return ExitCode::from(2);
    }
    benchmarks.retain(|each| filters.is_empty() || filters.iter().any(|it| matches(each, it)));
    if list {
        benchmarks.iter().for_each(|benchmark| println!("{}", benchmark.name));
        return ExitCode::SUCCESS;
    }

    let host = Host::measure();
    describe(&host);
    println!("\n{}", Row::heading());
    let mut status = ExitCode::SUCCESS;
    for benchmark in &benchmarks {
        let name = &benchmark.name;
        match benchmark.run(&host) {
            Ok(rows) => rows.iter().for_each(|row| println!("{}", row.line(name))),
            Err(error) => {
                let remark = match error.downcast_ref() {
                    Some(SourceError::NoClone(repository)) => {
                        format!("skipped: no clone of {repository} under $BENNU_CORPUS")
                    }
                    Some(lack @ (SourceError::Git(_) | SourceError::Missing { .. })) => {
                        format!("skipped: {lack}")
                    }
                    _ => {
                        status = ExitCode::FAILURE;
                        format!("FAILED: {error:#}")
                    }
                };
                println!("{}", Row::remark(name, &remark));
            }
        }
    }
    status
}

/// Prints what the figures depend on.
fn describe(host: &Host) {
    println!("Host: {:.2} GHz as measured, {:?}", host.hertz / 1e9, SimdLevel::best());
    for variable in ["BENNU_SIMD", "BENNU_EXECUTOR", "BENNU_THREADS"] {
        if let Ok(value) = env::var(variable) {
            println!("Model: {variable}={value}");
        }
    }
    if cfg!(debug_assertions) {
        println!("This is not a release build, so its figures mean little.");
    }
}
