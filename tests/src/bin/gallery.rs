//! Writes the gallery of broken applications, for `bennu run`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bennu_tests::fixtures::pattern;
use bennu_tests::gallery::{BYTES, Mistake, cases};
use clap::Parser;

/// Write small applications with one mistake each, and print the command that runs each.
#[derive(Parser)]
#[command(bin_name = "cargo xtask gallery")]
struct Options {
    /// Where to put them
    #[arg(default_value = "target/gallery")]
    folder: PathBuf,
}

fn main() -> Result<()> {
    let Options { folder } = Options::parse();
    let write = |name: &str, bytes: &[u8]| {
        let written =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), bytes));
        written.with_context(|| format!("cannot write {name} in {}", folder.display()))
    };
    write("in.bin", &pattern(0))?;
    println!("cd {}", folder.display());
    for case in cases() {
        let [xclbin, code] =
            ["xclbin", "txn"].map(|extension| format!("{}.{extension}", case.name));
        write(&xclbin, &case.fixture.xclbin())?;
        write(&code, &case.fixture.transaction())?;
        let flag = if matches!(case.mistake, Mistake::Silent(..)) { " --check" } else { "" };
        println!("bennu run {xclbin} {code} in=in.bin out=out.bin:{BYTES}{flag}");
    }
    Ok(())
}
