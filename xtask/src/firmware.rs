//! `cargo xtask firmware`: the firmware, linked for a bare microcontroller.

#[path = "../../firmware/src/envelope.rs"]
mod envelope;
mod sysroot;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::python::WITHOUT_PYTHON;
use crate::shell::{self, Succeed};

const TARGET: &str = "riscv32imac-unknown-none-elf";

#[derive(Args)]
pub struct Arguments {
    /// Also lint the image's crate, and run the board's and the system's tests on the image
    #[arg(long)]
    check: bool,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let image = build()?;
    if arguments.check {
        image_cargo("fmt")?.arg("--check").run()?;
        image_cargo("clippy")?.args(["--release", "--", "-D", "warnings"]).run()?;
        tests(&["board", "cli", "system"]).env("BENNU_FIRMWARE", image).run()?;
    }
    Ok(())
}

/// Links the image, and returns its path.
pub fn build() -> Result<PathBuf> {
    image_cargo("build")?.arg("--release").run()?;
    let elf = fs::read(folder().join("build").join(TARGET).join("release/npu"))?;
    let image: Vec<u8> = envelope::seal(&elf).collect();
    envelope::open(&image)?;

    let path = folder().join("npu.sbin");
    fs::write(&path, &image).with_context(|| format!("cannot write {}", path.display()))?;
    let (bytes, limit) = (image.len(), envelope::MAX_BYTES);
    println!("{}: {bytes} of {limit} bytes; no allocator, no reachable panic", path.display());
    Ok(path)
}

/// Holds the emulated processor to the QEMU in a chroot.
pub fn check_processor(chroot: &Path) -> Result<()> {
    tests(&["processor"]).env("BENNU_QEMU_ROOT", chroot).run()
}

fn folder() -> PathBuf {
    shell::target().join("firmware")
}

/// Cargo, in the image's own workspace.
fn image_cargo(subcommand: &str) -> Result<Command> {
    let mut cargo = shell::cargo();
    cargo.arg(subcommand).current_dir(shell::checkout().join("firmware/image"));
    cargo.env("CARGO_TARGET_DIR", folder().join("build"));
    // Setting this also keeps out any flags that were meant for the host.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", sysroot::rustflags()?);
    Ok(cargo)
}

/// Some test binaries, built as `cargo xtask test` builds them.
fn tests(names: &[&str]) -> Command {
    let mut cargo = shell::cargo();
    cargo
        .args(["test", "--workspace", WITHOUT_PYTHON])
        .args(names.iter().map(|name| format!("--test={name}")));
    cargo
}
