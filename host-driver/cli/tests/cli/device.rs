//! `bennu examine` and `bennu validate`.

use bennu_tests::fixtures::Fixture;
use serde_json::{Value, json};

use crate::Folder;

#[test]
fn examine_shows_the_device_its_firmware_its_contexts_and_its_limits() {
    let text = Folder::new(&Fixture::copy(1)).succeeds("examine");
    for phrase in ["modelled", "1022:1502", "5 columns of 6 tiles", "5.8", "0 of 6", "1024 MiB"] {
        assert!(text.contains(phrase), "{phrase} in {text}");
    }
}

#[test]
fn examine_gives_the_same_as_versioned_json() {
    let text = Folder::new(&Fixture::copy(1)).succeeds("examine --json");
    let report: Value = serde_json::from_str(&text).unwrap();
    for (pointer, expected) in [
        ("/version", json!(1)),
        ("/device/device_id", json!(0x1502)),
        ("/device/columns", json!(5)),
        ("/device/power_mode", json!("default")),
        ("/firmware/version", json!(concat!(env!("CARGO_PKG_VERSION"), ".0"))),
        ("/firmware/protocol", json!("5.8")),
        ("/contexts", json!([])),
        ("/limits/contexts", json!(6)),
        ("/limits/buffer_bytes", json!(1 << 30)),
    ] {
        assert_eq!(report.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn validate_passes_three_tests_and_gives_a_figure_for_each() {
    let text = Folder::new(&Fixture::copy(1)).succeeds("validate");
    let results = text.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>());
    let passed = results.filter(|words| words[1] == "passed" && words[2].parse::<f64>().is_ok());
    assert!(passed.map(|words| words[0]).eq(["latency", "throughput", "bandwidth"]), "{text}");
}

#[test]
fn both_name_a_setting_that_makes_no_sense() {
    let folder = Folder::new(&Fixture::copy(1));
    for line in ["examine", "validate"] {
        let output = folder.command(line).env("BENNU_SIMD", "mmx").output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]));
        assert!(String::from_utf8_lossy(&output.stderr).contains("BENNU_SIMD"));
    }
}

#[test]
fn a_device_that_cannot_be_used_is_named_with_the_reason() {
    let folder = Folder::new(&Fixture::copy(1));
    // An image in the environment would be refused first.
    let refused = |line: &str, phrases: &[&str]| {
        folder.command_fails(folder.command(line).env_remove("BENNU_FIRMWARE"), 2, phrases);
    };
    for line in ["examine", "validate", "run app.xclbin code in=in.bin out=out.bin"] {
        refused(&format!("{line} --device ./accel9"), &["cannot use ./accel9"]);
        refused(&format!("{line} --device gpu"), &["\"gpu\"", "accel0"]);
    }
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    refused("demo --device ./in.bin", &["not a node of the amdxdna driver"]);
    refused("run app.xclbin code --log --device ./accel9", &["log needs the model"]);
}

#[test]
fn the_flag_wins_over_the_variable() {
    let folder = Folder::new(&Fixture::copy(1));
    let status =
        |line| folder.command(line).env("BENNU_DEVICE", "./accel9").output().unwrap().status;
    assert_eq!(
        ["examine", "examine --device model"].map(|it| status(it).code()),
        [Some(2), Some(0)]
    );
}
