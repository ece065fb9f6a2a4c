//! Rust's `core` for the microcontroller: from rustup, or else compiled from its source.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::TARGET;
use crate::shell::{self, Succeed};

/// The flags with which rustc finds the target's libraries, once they are there.
pub fn rustflags() -> Result<OsString> {
    let rustc = |arguments: &[&str]| Command::new("rustc").args(arguments).read();
    if Path::new(rustc(&["--print=target-libdir", "--target", TARGET])?.trim()).exists() {
        return Ok(OsString::new());
    }
    let version = rustc(&["--version"])?;
    let version = version.split(' ').nth(1).context("rustc does not tell its version")?;
    let sysroot = shell::cache()?.join(format!("sysroot-{version}"));
    if !sysroot.exists() {
        let rustup = Command::new("rustup").args(["target", "add", TARGET]).output();
        if rustup.is_ok_and(|output| output.status.success()) {
            return Ok(OsString::new());
        }
        println!("rustup cannot add {TARGET}; compiling it into {}", sysroot.display());
        compile(version, &sysroot)
            .with_context(|| format!("{TARGET} takes either rustup or micromamba"))?;
    }
    Ok(["--sysroot=".into(), sysroot.into_os_string()].into_iter().collect())
}

/// Works beside `sysroot`, which appears only when it is complete.
fn compile(version: &str, sysroot: &Path) -> Result<()> {
    let work = sysroot.with_added_extension(std::process::id().to_string());
    fs::create_dir_all(&work)?;
    let result =
        compile_in(version, &work).and_then(|()| Ok(fs::rename(work.join("new"), sysroot)?));
    fs::remove_dir_all(work)?;
    result
}

fn compile_in(version: &str, work: &Path) -> Result<()> {
    let (source, built) = (work.join("source"), work.join("built"));
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    micromamba.arg(&source).arg(format!("rust-src={version}")).run()?;

    // `alloc` is the smallest package that brings `core` and the compiler's built-in functions.
    let mut cargo = shell::cargo();
    cargo.args(["build", "--release", "--locked", "--package=alloc", "--target", TARGET]);
    cargo.arg("--features=compiler-builtins-mem").arg("--target-dir").arg(&built);
    cargo.arg("--manifest-path").arg(source.join("lib/rustlib/src/rust/library/Cargo.toml"));
    cargo.env("RUSTC_BOOTSTRAP", "1").env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.env("RUSTFLAGS", "-Zforce-unstable-if-unmarked -Cembed-bitcode=yes").run()?;

    let libraries = work.join("new/lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&libraries)?;
    for entry in fs::read_dir(built.join(TARGET).join("release/deps"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "rlib") {
            fs::copy(entry.path(), libraries.join(entry.file_name()))?;
        }
    }
    Ok(())
}
