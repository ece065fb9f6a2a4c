//! `cargo xtask clients`: programs that others wrote, run against Bennu.

mod application;
mod c;
mod debian;
mod guest;
mod install;
mod xrt;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use self::application::Application;
use crate::python::WITHOUT_PYTHON;
use crate::shell::{self, Succeed};

#[derive(Args)]
pub struct Arguments {
    /// The parts to run; all of them by default
    parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Debian's XRT, under `bennu exec`
    Xrt,
    /// QEMU's RISC-V processor, beside our emulated microcontroller
    Riscv,
    /// The kernel's and XRT's C headers, beside our declarations
    Headers,
    /// Linux's amdxdna module in QEMU, above `bennu serve`
    Guest,
    /// The C example, built with pkg-config's flags
    C,
    /// Installations by cargo, a dependent crate, and rustdoc
    Install,
}

/// What every part starts from.
struct Bench {
    /// A folder that starts empty. Programs in the chroot see it, and no other of ours, at the same path.
    folder: PathBuf,
    /// The `bennu` command, in that folder.
    bennu: PathBuf,
    /// Applications that work: ours, and others' where there are clones.
    applications: Vec<Application>,
}

pub fn execute(Arguments { parts }: Arguments) -> Result<()> {
    let bench = Bench::prepare()?;
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        let start = Instant::now();
        let result = match part {
            Part::Xrt => xrt::check(&bench),
            Part::Riscv => {
                crate::firmware::check_processor(&debian::Debian::prepare(&bench.folder)?.root)
            }
            Part::Headers => guest::check_headers(&bench),
            Part::Guest => guest::check(&bench),
            Part::C => c::check(&bench),
            Part::Install => install::check(&bench),
        };
        result.with_context(|| format!("the part {part:?} failed"))?;
        println!("{part:?} passed in {:.0?}", start.elapsed());
    }
    Ok(())
}

impl Bench {
    fn prepare() -> Result<Self> {
        let folder = shell::fresh(shell::target().join("clients"))?;
        // With the whole workspace and an example, the features are those of the tests, whose build is then shared.
        let targets = ["--lib", "--bin=bennu", "--bin=applications", "--example=library"];
        shell::cargo().args(["build", "--workspace", WITHOUT_PYTHON]).args(targets).run()?;
        let (built, bennu) = (shell::target().join("debug"), folder.join("bennu"));
        fs::copy(built.join("bennu"), &bennu)?;
        let applications = Application::write_all(&built.join("applications"), &folder)?;
        Ok(Self { folder, bennu, applications })
    }
}
