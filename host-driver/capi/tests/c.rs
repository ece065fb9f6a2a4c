//! The header, and C programs that are built against it with the compiler that links Rust.

#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use bennu_tests::fixtures::{Fixture, pattern};
use tempfile::TempDir;

const PKG_CONFIG_FILE: &str = include_str!("../bennu.pc");

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn pkg_config_field(name: &str) -> &'static str {
    PKG_CONFIG_FILE.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap()
}

/// A folder with some applications, and `program` built against `library`, which cargo leaves beside this test.
fn build(program: &str, library: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let fixtures = [
        ("copy", Fixture::copy(1)),
        ("deadlock", Fixture::deadlock()),
        ("spin", Fixture::spin()),
        ("fault", Fixture::fault()),
    ];
    for (name, fixture) in fixtures {
        fs::write(folder.path().join(name).with_extension("xclbin"), fixture.xclbin()).unwrap();
        fs::write(folder.path().join(name).with_extension("bin"), fixture.transaction()).unwrap();
    }
    let mut compiler = Command::new("cc");
    compiler
        .args(["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I"])
        .arg(source("include"));
    compiler.arg(source(program)).arg(env::current_exe().unwrap().with_file_name(library));
    compiler.args(pkg_config_field("Libs.private").split(' '));
    assert!(compiler.current_dir(&folder).status().unwrap().success());
    folder
}

fn run(folder: &TempDir, arguments: &str) -> Output {
    let mut program = Command::new(folder.path().join("a.out"));
    program.args(arguments.split_whitespace()).current_dir(folder).output().unwrap()
}

#[test]
fn the_header_is_what_the_source_gives() {
    let config = cbindgen::Config::from_file(source("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source("src/lib.rs"));
    let (mut fresh, header) = (Vec::new(), source("include/bennu.h"));
    builder.generate().unwrap().write(&mut fresh);
    if env::var_os("BENNU_WRITE_HEADER").is_some() {
        fs::write(&header, &fresh).unwrap();
    }
    let is_current =
        fs::read_to_string(header).unwrap().lines().eq(str::from_utf8(&fresh).unwrap().lines());
    assert!(is_current, "the header is stale: run this test with BENNU_WRITE_HEADER=1");
}

#[test]
fn the_example_runs_on_either_library() {
    for library in ["libbennu_c.so", "libbennu_c.a"] {
        let folder = build("examples/run.c", library);
        fs::write(folder.path().join("in"), pattern(3)).unwrap();
        let output = run(&folder, "copy.xclbin copy.bin in out");
        assert!(output.status.success(), "{library}: {output:?}");
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), pattern(3), "{library}");

        let output = run(&folder, "deadlock.xclbin deadlock.bin in never");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("deadlock"),
            "{library}: {output:?}"
        );
        assert_eq!((output.status.code(), folder.path().join("never").exists()), (Some(1), false));
    }
}

#[test]
fn the_library_keeps_the_promises_of_the_header() {
    let output = run(&build("tests/contract.c", "libbennu_c.so"), "");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), pkg_config_field("Version"));
}

#[test]
fn the_metacommand_example_multiplies_and_reports_a_refusal() {
    let folder = build("examples/gemm.c", "libbennu_c.so");
    let said = String::from_utf8(run(&folder, "").stdout).unwrap();
    assert!(said.contains("mha: q k v [mask]") && said.contains("31 -28, 64 -55 in "), "{said}");
    let refusal = String::from_utf8(run(&folder, "activation=gelu").stderr).unwrap();
    assert!(refusal.contains("gelu with int8 inputs"), "{refusal}");
}
