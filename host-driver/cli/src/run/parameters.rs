//! Run-time parameters, from the application's `.json` and from `--set`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use bennu::{ControlCode, Parameters};

use super::spec::integer;
use crate::files;

/// The options that give parameters their values.
#[derive(clap::Args)]
pub struct Settings {
    /// Give a run-time parameter another value than its default; `bennu inspect` lists them
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,
    /// The description that names the parameters; by default APP.json, if there is one
    #[arg(long, value_name = "FILE")]
    handoff: Option<PathBuf>,
}

#[derive(Clone)]
struct Assignment(String, i64);

impl FromStr for Assignment {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.rsplit_once('=').context("write NAME=VALUE")?;
        let number = integer(value.trim()).and_then(|it| it.try_into().ok());
        Ok(Self(
            name.trim().into(),
            number.with_context(|| format!("{value:?} is not an integer of 32 bits"))?,
        ))
    }
}

/// The parameters that a description finds in `code`.
pub fn described(description: Option<&Path>, code: &ControlCode) -> Result<Parameters> {
    let Some(path) = description else { return Ok(code.clone().into()) };
    files::load(path, Parameters::MAX_JSON_BYTES, |json| Parameters::from_json(json, code))
}

impl Settings {
    /// The file that names the parameters.
    pub fn description(&self, xclbin: &Path) -> Option<PathBuf> {
        self.handoff.clone().or_else(|| files::beside(xclbin, "json"))
    }

    /// The parameters of `code`, with their defaults and then what was set.
    pub fn apply(&self, xclbin: &Path, code: &ControlCode) -> Result<Parameters> {
        let description = self.description(xclbin);
        ensure!(
            description.is_some() || self.set.is_empty(),
            "--set needs the names in {}, which is missing; or give --handoff FILE",
            xclbin.with_extension("json").display()
        );
        let mut parameters = described(description.as_deref(), code)?;
        for Assignment(name, value) in &self.set {
            parameters.set(name, *value)?;
        }
        Ok(parameters)
    }
}
