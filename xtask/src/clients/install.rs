//! What cargo makes of the project elsewhere: from a git URL, from packaged crates, and as documentation.
//!
//! The builds share one target folder, and are not optimised, as a dependent crate's first build is not.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::xrt::Xrt;
use crate::python::WITHOUT_PYTHON;
use crate::shell::{self, Succeed, fresh};

/// The crates that are for working on Bennu or go into its wheel, and are never published.
const UNPUBLISHED: [&str; 4] =
    ["--exclude=xtask", "--exclude=bennu-tests", "--exclude=bennu-harness", WITHOUT_PYTHON];

pub(super) fn check(bench: &Bench) -> Result<()> {
    // Outside the checkout, so that cargo finds nothing of the workspace.
    let outside = shell::cache()?.join("install");
    let url = format!("file://{}", snapshot(&outside)?.display()).replace(' ', "%20");

    let root = bench.folder.join("from-git");
    install(&outside, &root).args(["--git", &url, "bennu-cli"]).run()?;
    use_command(bench, &root)?;
    use_library(bench, &outside, &url)?;

    let (root, crates) = (bench.folder.join("from-packages"), package(&outside)?);
    let patches =
        crates.iter().map(|(name, path)| format!("--config=patch.crates-io.{name}.path={path:?}"));
    let (_, cli) = crates
        .iter()
        .find(|(name, _)| name == "bennu-cli")
        .context("bennu-cli was not packaged")?;
    install(&outside, &root).args(patches).arg("--path").arg(cli).run()?;
    use_command(bench, &root)?;

    let mut rustdoc = shell::cargo();
    rustdoc.args(["doc", "--quiet", "--workspace", "--no-deps", "--lib"]).args(UNPUBLISHED);
    rustdoc.env("RUSTDOCFLAGS", "--deny=warnings").current_dir(shell::checkout()).run()?;
    println!("ok    rustdoc");
    Ok(())
}

/// A repository with the checkout as it is now, committed or not. The same files give the same commit.
fn snapshot(outside: &Path) -> Result<PathBuf> {
    let repository = fresh(outside.join("bennu.git"))?;
    Command::new("git").args(["init", "--quiet", "--bare"]).arg(&repository).run()?;
    for step in [
        &["add", "--all"][..],
        &["commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=Snapshot"],
    ] {
        let mut git = Command::new("git");
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = [("NAME", "xtask"), ("EMAIL", "xtask@localhost"), ("DATE", "@0 +0000")];
            git.envs(identity.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
        }
        git.arg("--git-dir")
            .arg(&repository)
            .arg("--work-tree=.")
            .args(step)
            .current_dir(shell::checkout())
            .run()?;
    }
    // Cargo takes what it built from one commit of a URL for that of any other.
    let commit =
        Command::new("git").arg("--git-dir").arg(&repository).args(["rev-parse", "HEAD"]).read()?;
    let built = outside.join("target/commit");
    if !fs::read_to_string(&built).is_ok_and(|it| it == commit) {
        fresh(outside.join("target"))?;
        fs::write(built, commit)?;
    }
    Ok(repository)
}

/// Packages every published crate, and returns the name of each and the folder in which it is unpacked.
fn package(outside: &Path) -> Result<Vec<(String, PathBuf)>> {
    let target = fresh(outside.join("packages"))?;
    let mut cargo = shell::cargo();
    cargo
        .args(["package", "--quiet", "--workspace", "--no-verify", "--allow-dirty"])
        .args(UNPUBLISHED);
    cargo.arg("--target-dir").arg(&target).current_dir(shell::checkout()).run()?;
    let (version, mut crates) = (concat!("-", env!("CARGO_PKG_VERSION")), Vec::new());
    for file in fs::read_dir(target.join("package"))? {
        let file = file?.file_name();
        let Some(folder) = file.to_str().and_then(|it| it.strip_suffix(".crate")) else { continue };
        // Without their fixed dates, the files are newer than an earlier build.
        Command::new("tar")
            .arg("-xmf")
            .arg(Path::new("package").join(&file))
            .current_dir(&target)
            .run()?;
        crates.push((folder.trim_end_matches(version).into(), target.join(folder)));
    }
    Ok(crates)
}

/// The installed command must run its demo, and an XRT program.
fn use_command(bench: &Bench, root: &Path) -> Result<()> {
    let bennu = root.join("bin/bennu");
    // The chroot has nothing of the checkout or of the build.
    let xrt = Xrt::prepare(bench, &bennu)?;
    xrt.debian.command(&bennu).args(["demo", "--output"]).arg(root.join("demo.png")).read()?;
    ensure!(fs::read(root.join("demo.png"))?.starts_with(b"\x89PNG"), "the demo saved no picture");
    println!("ok    demo, with {}", bennu.display());
    xrt.examine()?;
    xrt.python(&bench.applications[0])
}

/// A crate elsewhere depends on `bennu` by its git URL.
fn use_library(bench: &Bench, outside: &Path, url: &str) -> Result<()> {
    let (folder, output) = (fresh(outside.join("dependent"))?, bench.folder.join("output.bin"));
    let manifest = format!(
        "package = {{ name = \"dependent\", edition = \"2024\" }}\n\
         bin = [{{ name = \"dependent\", path = \"dependent.rs\" }}]\n\
         dependencies.bennu.git = {url:?}\n\
         workspace = {{}}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(shell::checkout().join("tests/clients/dependent.rs"), folder.join("dependent.rs"))?;
    for application in bench.applications.iter().take(2) {
        let mut run = cargo(outside);
        run.args(["run", "--quiet"])
            .args(application.files())
            .arg(&output)
            .current_dir(&folder)
            .run()?;
        application.verify("a dependent crate", &output)?;
    }
    Ok(())
}

fn install(outside: &Path, root: &Path) -> Command {
    let mut install = cargo(outside);
    install.args(["install", "--quiet", "--debug", "--root"]).arg(root);
    install
}

fn cargo(outside: &Path) -> Command {
    let mut cargo = shell::cargo();
    cargo
        .current_dir(outside)
        .env("CARGO_TARGET_DIR", outside.join("target"))
        .env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}
