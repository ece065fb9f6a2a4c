//! `bennu asm`: assembly to raw program memory, or to ELF.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bennu_toolchain::{Assembly, MAX_SOURCE_BYTES, Warning};

use crate::files::{self, OutputFile};

/// Assemble a program for one core, and warn of pipeline hazards
#[derive(clap::Args)]
pub struct Arguments {
    /// Assembly for one core: a bundle on each line, its slots separated by `;`
    #[arg(value_name = "FILE.s")]
    source: PathBuf,
    /// Where to write it: FILE.elf is a linked program, FILE.o an object, and any other raw program memory
    #[arg(short, long, value_name = "FILE.bin")]
    output: PathBuf,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let output = OutputFile::check(&arguments.output)?;
    let source = files::read(&arguments.source, MAX_SOURCE_BYTES)?;
    let overwrites_source =
        OutputFile::check(&arguments.source).is_ok_and(|source| source.collides_with(&output));
    ensure!(!overwrites_source, "{} is the source; choose another output", output.name().display());
    let extension =
        arguments.output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (bytes, warnings) = translate(&String::from_utf8_lossy(&source), &extension)
        .with_context(|| format!("cannot assemble {}", arguments.source.display()))?;
    warnings
        .iter()
        .for_each(|warning| eprintln!("warning: {}: {warning}", arguments.source.display()));
    output.write(&bytes)
}

fn translate(source: &str, extension: &str) -> Result<(Vec<u8>, Vec<Warning>)> {
    let assembly = Assembly::new(source)?;
    if extension == "o" {
        return Ok(assembly.object("").map(|(object, warnings)| (object.to_elf(), warnings))?);
    }
    let (program, warnings) = assembly.program()?;
    ensure!(!program.bytes().is_empty(), "it holds no code");
    if extension == "elf" {
        return Ok((program.to_elf(), warnings));
    }
    ensure!(
        program.data().next().is_none(),
        "it has data, which raw program memory cannot hold; write FILE.elf"
    );
    Ok((program.bytes().into(), warnings))
}
