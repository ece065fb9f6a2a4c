//! `bennu inspect`.

use bennu_tests::fixtures::{Fixture, two_kernels};

use crate::Folder;

#[track_caller]
fn assert_says(report: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(report.contains(phrase), "{phrase:?} is not in:\n{report}");
    }
}

#[test]
fn it_shows_kernel_routes_descriptors_and_control_code() {
    let report = Folder::new(&Fixture::fill(1)).succeeds("inspect app.xclbin code");
    assert_says(
        &report,
        &[
            "partition: 1 column\n",
            "kernel \"fixture\"",
            "argument 4: bo1        8 bytes at 0x1c, buffer 1\n",
            "(0, 1) MM2S 0 -> (0, 0) S2MM 0\n",
            "descriptor 0: 256 words at 0x80000\n",
            "transaction (TXN) 0.1",
            "buffer 1: 1024 bytes, written\n",
            "(0, 0) descriptor 1 points at buffer 1 + 0x0\n",
            "wait for a token from S2MM 0",
        ],
    );
}

#[test]
fn it_shows_programs_and_every_pdi() {
    let folder = Folder::new(&Fixture::spin());
    assert_says(&folder.succeeds("inspect app.xclbin"), &["compute tile (0, 2)", "core enabled"]);
    folder.write("app.xclbin", two_kernels());
    assert_says(&folder.succeeds("inspect app.xclbin"), &["PDI 1", "for the kernels [\"twos\"]"]);
}

#[test]
fn names_from_the_file_cannot_steer_the_terminal() {
    let copy = Fixture::copy(1);
    let folder = Folder::new(&copy);
    let convention = bennu_toolchain::Convention::Opcode;
    folder.write("app.xclbin", copy.overlay.to_xclbin("a\x1B[2Jb", convention, 2).unwrap());
    let report = folder.succeeds("inspect app.xclbin");
    assert!(report.contains(r"a\u{1b}[2Jb") && !report.contains('\x1B'), "{report}");
}
