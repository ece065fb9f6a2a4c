//! `bennu exec`, with programs that need no XRT. `cargo xtask clients` has those that do.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use bennu_tests::fixtures::{Fixture, pattern};

use crate::{Folder, broken};

const SIGSEGV: i32 = 11;

/// A shell under `bennu exec`, in which `$0` is `bennu` again and the temporary folder is `temporary`.
fn shell(folder: &Folder, options: &str, script: &str) -> Command {
    fs::create_dir_all(folder.path("temporary")).unwrap();
    let mut command = folder.command(&format!("exec {options} -- sh -c"));
    command.args([script, env!("CARGO_BIN_EXE_bennu")]).env("TMPDIR", folder.path("temporary"));
    command
}

/// The exit code and the standard error of an application that a child runs through the node.
fn run_through_node(
    folder: &Folder,
    options: &str,
    variables: &[(&str, &str)],
) -> (Option<i32>, String) {
    let script = r#"env -i LD_PRELOAD=$LD_PRELOAD BENNU_DEVICE=accel0 "$0" run app.xclbin code in=in.bin out=out.bin"#;
    let output = shell(folder, options, script).envs(variables.iter().copied()).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_program_finds_the_device_where_linux_would_have_it() {
    let script = "ls /dev/accel; cd /; cat /sys/class/accel/accel0/device/vbnv; \
                  cat /sys/bus/pci/drivers/amdxdna/0*/device; test -e /dev/accelerator || echo no other";
    let output = shell(&Folder::new(&Fixture::copy(1)), "", script).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "accel0\nRyzenAI-npu1\n0x1502\nno other\n",
        "{output:?}"
    );
}

#[test]
fn a_client_of_the_node_gets_the_right_bytes() {
    let folder = Folder::new(&Fixture::copy(4));
    assert_eq!(run_through_node(&folder, "", &[]), (Some(0), String::new()));
    assert_eq!(folder.read("out.bin"), pattern(0));
}

#[test]
fn a_failure_reaches_the_program_and_is_explained() {
    for (fixture, options, kind) in [
        (Fixture::deadlock(), "", "deadlock"),
        (Fixture::spin(), "--cycle-budget 50000", "timeout"),
        (Fixture::fault(), "", "fault"),
    ] {
        let (code, said) = run_through_node(&Folder::new(&fixture), options, &[]);
        assert!(code != Some(0) && said.starts_with("bennu: command 1 of context "), "{said}");
        assert!(said.contains(kind), "{said}");
    }
}

#[test]
fn a_hang_is_traced_to_its_root() {
    let (_, said) = run_through_node(&broken("missing-release"), "", &[]);
    assert!(said.contains("lock 3") && said.contains("(0, 2)"), "{said}");
}

#[test]
fn checking_fails_a_program_that_noticed_nothing_only_for_errors() {
    let (code, said) = run_through_node(&broken("odd-pointer"), "--check", &[]);
    assert!(code == Some(3) && said.contains("misaligned"), "{said}");
    let (code, said) = run_through_node(&broken("spare-token"), "--check", &[]);
    assert!(code == Some(0) && said.contains("warning"), "{said}");
}

#[test]
fn it_ends_as_the_program_does_and_leaves_nothing() {
    let folder = Folder::new(&Fixture::copy(1));
    assert_eq!(shell(&folder, "", "exit 42").status().unwrap().code(), Some(42));
    assert_eq!(
        shell(&folder, "", "ulimit -c 0; kill -SEGV $$").status().unwrap().signal(),
        Some(SIGSEGV)
    );

    let script = "trap 'exit 7' TERM; echo ready; while sleep 0.05; do :; done";
    let mut bennu = shell(&folder, "", script).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(bennu.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", "kill $0", &bennu.id().to_string()]).status().unwrap();
    assert_eq!(bennu.wait().unwrap().code(), Some(7));
    assert_eq!(fs::read_dir(folder.path("temporary")).unwrap().count(), 0);
}

#[test]
fn what_cannot_start_is_bad_input() {
    let folder = Folder::new(&Fixture::copy(1));
    folder.fails("exec", 2, &["PROGRAM"]);
    folder.fails("exec -- ./missing --help", 2, &["cannot run ./missing", "No such file"]);
    fs::create_dir(folder.path("two words")).unwrap();
    for (variable, value) in [("TMPDIR", "two words"), ("BENNU_EXECUTOR", "quick")] {
        let output = folder.command("exec true").env(variable, value).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(variable), "{output:?}");
    }
}
