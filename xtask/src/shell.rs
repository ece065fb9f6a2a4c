//! Running other programs, and the folders that tasks use.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the checkout")
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    checkout().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where to keep what is slow to make and does not depend on the checkout.
pub fn cache() -> Result<PathBuf> {
    let usual = || env::home_dir().map(|home| home.join(".cache"));
    let all = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(usual);
    Ok(all.context("there is no home folder for the cache")?.join("bennu"))
}

/// Makes `folder` anew.
pub fn fresh(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The cargo that started us.
pub fn cargo() -> Command {
    Command::new(env!("CARGO"))
}

/// Running a command that must succeed.
pub trait Succeed {
    /// Runs it with our own output.
    fn run(&mut self) -> Result<()>;
    /// Runs it, and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Succeed for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run {self:?}"))?;
        ensure!(status.success(), "{self:?} ended with {status}");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {self:?}"))?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(output.status.success(), "{self:?} ended with {}\n{text}", output.status);
        Ok(text)
    }
}
