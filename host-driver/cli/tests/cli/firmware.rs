//! `bennu run --firmware` and `--log`.

#[path = "../../../../mmio-model/board/tests/board/tiny.rs"]
mod tiny;

use bennu_firmware::envelope;
use bennu_tests::fixtures::{Fixture, pattern};

use crate::Folder;

const RUN: &str = "run app.xclbin code in=in.bin out=out.bin";

fn built_image() -> Option<Vec<u8>> {
    let path = std::env::var_os("BENNU_FIRMWARE");
    if path.is_none() {
        bennu_tests::skip("no BENNU_FIRMWARE; `cargo xtask firmware --check` sets it");
    }
    path.map(|path| std::fs::read(path).unwrap())
}

/// The lines of standard error but the first, which says what has been booted.
fn log_of(folder: &Folder, options: &str, booted: &str) -> Vec<String> {
    let mut command = folder.command(&format!("{RUN} --log {options}"));
    let text = String::from_utf8(command.env_remove("BENNU_FIRMWARE").output().unwrap().stderr);
    let mut lines: Vec<String> = text.unwrap().lines().map(Into::into).collect();
    assert!(lines.remove(0).contains(booted), "{lines:#?}");
    lines
}

#[test]
fn the_log_follows_a_command() {
    let log = log_of(&Folder::new(&Fixture::copy(1)), "", "linked in").join("\n");
    assert!(log.starts_with("[         0] info  alive\n"), "{log}");
    for phrase in ["context 0 is created", "context 0 starts", "context 0 completes"] {
        assert!(log.contains(phrase), "{log}");
    }
}

#[test]
fn the_image_gives_the_bytes_cycles_log_and_diagnosis_of_the_linked_in_firmware() {
    let Some(image) = built_image() else { return };
    let folder = Folder::new(&Fixture::copy(1));
    folder.write("npu.sbin", image);
    for (options, phrase) in [("--repeat 3", "completes"), ("--cycle-budget 1", "warn ")] {
        let linked = log_of(&folder, &format!("{options} --stats linked"), "linked in");
        let options = format!("{options} --stats emulated --firmware npu.sbin");
        assert_eq!(log_of(&folder, &options, "RV32"), linked);
        assert!(linked.concat().contains(phrase), "{linked:#?}");
    }
    assert_eq!(folder.read("emulated"), folder.read("linked"));
    folder.write("out.bin", "");
    folder.succeeds(&format!("{RUN} --firmware npu.sbin"));
    assert_eq!(folder.read("out.bin"), pattern(0));
}

#[test]
fn a_bad_image_is_bad_input() {
    let folder = Folder::new(&Fixture::copy(1));
    let line = format!("{RUN} --firmware npu.sbin");
    folder.fails(&line, 2, &["cannot boot npu.sbin"]);
    let sound = tiny::image(&[tiny::SPIN]);
    let cut = &sound[..sound.len() - 1];
    for (file, phrase) in [
        (&[][..], "cargo xtask firmware"),
        (&tiny::elf(0, &[]), "cargo xtask firmware"),
        (cut, "truncated"),
        (&[cut, &[1]].concat(), "checksum"),
    ] {
        folder.write("npu.sbin", file);
        folder.fails(&line, 2, &["cannot boot npu.sbin", phrase]);
    }
}

#[test]
fn an_image_that_hangs_or_crashes_is_a_failed_device() {
    let folder = Folder::new(&Fixture::copy(1));
    for (instruction, phrase) in [(tiny::SPIN, "watchdog"), (tiny::STORE_TO_NULL, "failed store")] {
        folder.write("npu.sbin", tiny::image(&[instruction]));
        folder.fails(&format!("{RUN} --firmware npu.sbin"), 3, &[phrase, "0x80000000"]);
    }
}

#[test]
fn an_image_with_bugs_never_hangs_or_crashes_the_host() {
    let Some(image) = built_image() else { return };
    let folder = Folder::new(&Fixture::copy(1));
    for seed in 0..300_usize {
        let mut elf = envelope::open(&image).unwrap().to_vec();
        // The first half of the file is code.
        let bits = elf.len() / 2 * 8;
        for bit in (8 * seed..8 * seed + 8).map(|index| index * 104_729 % bits) {
            elf[bit / 8] ^= 1 << (bit % 8);
        }
        folder.write("npu.sbin", envelope::seal(&elf).collect::<Vec<_>>());
        let output = folder.bennu(&format!("{RUN} --firmware npu.sbin --cycle-budget 100000"));
        let message = String::from_utf8_lossy(&output.stderr);
        let is_orderly = matches!(output.status.code(), Some(0 | 2 | 3));
        assert!(is_orderly && !message.contains("panicked"), "seed {seed}: {message}");
    }
}
