//! Compiles the preload library. It has no dependencies, so rustc alone does that in a moment.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=library");
    println!("cargo::rerun-if-changed=src/wire.rs");
    println!("cargo::rustc-check-cfg=cfg(has_library)");
    let target = env::var("TARGET").expect("cargo names the target");
    if !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()) {
        return;
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    let mut rustc = Command::new(env::var_os("RUSTC").expect("cargo names the compiler"));
    rustc.args(["library/lib.rs", "--edition=2024", "--crate-type=cdylib", "--target", &target]);
    rustc.args(["-Cpanic=abort", "-Copt-level=2", "-Clto", "-Cstrip=symbols"]);
    // A symbol that is missing must fail here, and not in the user's program.
    rustc.arg("-Clink-arg=-Wl,-z,defs");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.arg("-o").arg(folder.join("library.so")).status().expect("rustc starts");
    assert!(status.success(), "the preload library does not compile");
    println!("cargo::rustc-cfg=has_library");
}
