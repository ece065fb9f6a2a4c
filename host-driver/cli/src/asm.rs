//! `bennu asm`: assembly to raw program memory.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bennu_toolchain::{MAX_SOURCE_BYTES, assemble};

use crate::files::{self, OutputFile};

/// Assemble a program for one core
#[derive(clap::Args)]
pub struct Arguments {
    /// Assembly for one core: a bundle on each line, its slots separated by `;`
    #[arg(value_name = "FILE.s")]
    source: PathBuf,
    /// Where to write the program memory
    #[arg(short, long, value_name = "FILE.bin")]
    output: PathBuf,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let output = OutputFile::check(&arguments.output)?;
    let source = files::read(&arguments.source, MAX_SOURCE_BYTES)?;
    let overwrites_source =
        OutputFile::check(&arguments.source).is_ok_and(|source| source.collides_with(&output));
    ensure!(!overwrites_source, "{} is the source; choose another output", output.name().display());
    let program = assemble(&String::from_utf8_lossy(&source))
        .with_context(|| format!("cannot assemble {}", arguments.source.display()))?;
    ensure!(!program.bytes().is_empty(), "{} holds no code", arguments.source.display());
    output.write(program.bytes())
}
