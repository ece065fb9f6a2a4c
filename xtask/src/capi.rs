//! `cargo xtask capi`: the C libraries, their header and their pkg-config file, under one prefix.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use crate::shell::{self, Succeed};

#[derive(Args)]
pub struct Arguments {
    /// Where to put the folders include and lib [default: target/capi]
    #[arg(long, value_name = "FOLDER")]
    prefix: Option<PathBuf>,
}

pub fn execute(Arguments { prefix }: Arguments) -> Result<()> {
    let prefix = prefix.unwrap_or_else(|| shell::target().join("capi"));
    shell::cargo().args(["build", "--release", "--package=bennu-capi"]).run()?;
    install(&shell::target().join("release"), &prefix)?;
    println!(
        "installed; pkg-config finds it with PKG_CONFIG_PATH={}",
        prefix.join("lib/pkgconfig").display()
    );
    Ok(())
}

/// Copies the libraries in `built`, and what goes with them.
pub fn install(built: &Path, prefix: &Path) -> Result<()> {
    let source = shell::checkout().join("host-driver/capi");
    let files = [
        (built, &*format!("libbennu_c{DLL_SUFFIX}"), "lib"),
        (built, "libbennu_c.a", "lib"),
        (&source, "bennu.pc", "lib/pkgconfig"),
        (&source.join("include"), "bennu.h", "include"),
    ];
    for (from, name, folder) in files {
        let folder = prefix.join(folder);
        // A program that has the old library loaded must keep it, so that is replaced and not overwritten.
        let (new, place) = (folder.join(format!("{name}.new")), folder.join(name));
        (fs::create_dir_all(&folder).and_then(|()| fs::copy(from.join(name), &new)))
            .and_then(|_| fs::rename(&new, &place))
            .with_context(|| format!("cannot install {}", place.display()))?;
    }
    Ok(())
}
