//! The model against the recordings, and the replay against rows that are wrong on purpose.

use std::io::Write;
use std::path::Path;

use bennu_tests::silicon::{ReplayError, Report, replay};

#[test]
fn every_recorded_row_agrees() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/silicon");
    if !folder.is_dir() {
        writeln!(std::io::stderr(), "skipped: no recordings in {}", folder.display()).unwrap();
        return;
    }
    let files = ["instructions.jsonl", "carried.jsonl", "float_edges.jsonl"];
    let report = replay(&files.map(|file| folder.join(file))).unwrap();
    assert!(report.differences.is_empty() && report.agreed > 0, "{report}");
}

fn replay_text(text: &str) -> Result<Report, ReplayError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    replay(&[file])
}

fn addition(sum: &str, more: &str) -> String {
    let before = r#""before":{"r1":"02000000","r2":"03000000"}"#;
    format!(r#"{{"asm":"add r0, r1, r2",{before},"after":{{"r0":"{sum}"}}{more}}}"#)
}

#[test]
fn a_wrong_row_is_named_and_counted() {
    let rows = [
        addition("05000000", ""),
        addition("06000000", ""),
        addition("0500FFFF", r#","mask":"ffff0000""#),
        addition("07000000", r#","note":"reserved, disagrees""#),
        r#"{"op":"bf16_to_fp32","a":"803f","out":"0000803f"}"#.into(),
    ];
    let report =
        replay_text(&format!("\u{feff}{}\r\n\r\n", rows.join("\r\n"))).unwrap().to_string();
    assert!(report.contains(":2: `add r0, r1, r2` gives r0 = 05000000"), "{report}");
    assert!(report.ends_with("\nskipped 1 marked `disagrees`\n3 of 4 rows agree"), "{report}");
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    let cases = [
        ("{".into(), ":2: not a row"),
        (r#"{"op":"sqrt"}"#.into(), ":2: not a row: unknown variant `sqrt`"),
        (r#"{"asm":"nop","after":{}}"#.into(), "nothing to compare"),
        (r#"{"asm":"nop","after":{"r99":"00"}}"#.into(), "\"r99\" is neither"),
        (r#"{"asm":"nop","after":{"mem@100":"00"}}"#.into(), "\"mem@100\" is neither"),
        (r#"{"asm":"nop","after":{"mem@7ffff":"0000"}}"#.into(), "has 2 bytes, but takes 1 to 1"),
        (r#"{"asm":"frob","after":{"r0":"00"}}"#.into(), "cannot assemble"),
        (addition("5", ""), "\"r0\" is not hexadecimal"),
    ];
    for (row, expected) in cases {
        let message = replay_text(&format!("\n{row}")).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(matches!(replay_text("\n"), Err(ReplayError::Empty(_))));
}
