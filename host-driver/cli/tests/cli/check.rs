//! `bennu run --check`. The gallery's tests have each finding's words.

use bennu_tests::fixtures::pattern;
use bennu_tests::gallery::Pipeline;

use crate::{Folder, broken};

const RUN: &str = "run app.xclbin code in=in.bin out=out.bin:1024 --stats stats.json";

fn checked(folder: &Folder, flags: &str) -> (Option<i32>, String) {
    let output = folder.bennu(&format!("{RUN} --check {flags}"));
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_sound_application_has_no_findings() {
    let folder = Folder::new(&Pipeline::default().build());
    folder.succeeds(&format!("{RUN} --check --repeat 3"));
    assert_eq!(folder.json("stats.json")["findings"], serde_json::json!([]));
    assert_eq!(folder.read("out.bin"), pattern(0));
}

#[test]
fn an_error_exits_with_3_once_for_all_submissions_and_keeps_the_old_output() {
    let folder = broken("odd-pointer");
    let (code, said) = checked(&folder, "--repeat 2");
    assert_eq!((code, said.matches("misaligned").count()), (Some(3), 1), "{said}");
    assert_eq!(folder.read("out.bin"), b"precious");
    let finding = &folder.json("stats.json")["findings"][0];
    assert_eq!(finding["severity"], "error");
    assert_eq!((&finding["tile"], &finding["count"]), (&serde_json::json!([0, 2]), &64.into()));
    assert!(finding["cycle"].is_u64() && finding["pc"].is_u64(), "{finding}");
    folder.succeeds(RUN);
}

#[test]
fn a_warning_leaves_the_exit_status_and_the_output_alone() {
    let folder = broken("spare-token");
    let (code, said) = checked(&folder, "");
    assert!(code == Some(0) && said.starts_with("warning"), "{said}");
    assert_eq!(folder.json("stats.json")["findings"][0]["severity"], "warning");
    assert_eq!(folder.read("out.bin"), pattern(0));
}

#[test]
fn the_variable_does_what_the_flag_does() {
    let output = broken("large-frame").command(RUN).env("BENNU_CHECK", "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), said.matches("error[").count()), (Some(3), 1), "{said}");
}
