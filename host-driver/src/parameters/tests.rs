use bennu_toolchain::samples::Vision;

use super::*;

/// As Riallto writes one. The ports are not in the order of their names.
const JSON: &str = r#"{"application": "app", "kernels": {
    "first": {"name": "cut_0", "tloc": [0, 2], "ports": {
        "rows": {"ctype": null}, "level": {"ctype": "rtp", "value": 40}, "high": {"ctype": "rtp", "value": -2}}},
    "cut_1": {"tloc": [0, 3], "ports": {"level": {"ctype": "rtp", "value": 7}}},
    "buffer": {"tloc": null}}}"#;

/// Legacy code that writes two words of the first kernel's tile and one of the second's.
fn words([a, b, c]: [u32; 3]) -> Vec<u32> {
    vec![1, 0x0200_0200, 0x400, a, 0x0200_0200, 0x404, b, 0x0200_0300, 0x400, c]
}

fn read(json: &str, values: [u32; 3]) -> Result<Parameters> {
    let bytes = Vec::from_iter(words(values).into_iter().flat_map(u32::to_le_bytes));
    Parameters::from_json(json.as_bytes(), &ControlCode::from_bytes(&bytes)?)
}

#[test]
fn numbers_get_the_defaults_and_real_values_stay() {
    for (before, after) in
        [([1, 2, 0], [40, !1, 7]), ([2, 1, 0], [!1, 40, 7]), ([2, 9, 0], [2, 9, 0])]
    {
        assert_eq!(read(JSON, before).unwrap().control_code().file.words, words(after));
    }
    let mut parameters = read(JSON, [2, 9, 0]).unwrap();
    parameters.set("HIGH", 0xFFFF_FFFF).unwrap();
    let all = Vec::from_iter(parameters.iter());
    assert_eq!(all, [("cut_0.high", -1), ("cut_0.level", 2), ("cut_1.level", 0)]);
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let saved = format!("\u{feff}{}\r\n\r\n", JSON.replace('\n', "\r\n"));
    assert_eq!(read(&saved, [1, 2, 0]).unwrap().get("cut_1.level").unwrap(), 7);
}

#[test]
fn other_json_describes_nothing() {
    for json in [r#"{"cycles": 5, "version": "x"}"#, "[1]"] {
        assert_eq!(read(json, [1, 2, 0]).unwrap().control_code().file.words, words([1, 2, 0]));
    }
}

#[test]
fn mistakes_are_named() {
    let set = |name, value| read(JSON, [1, 2, 0]).unwrap().set(name, value).unwrap_err();
    let changed = |from, to| read(&JSON.replace(from, to), [1, 2, 0]).unwrap_err();
    for (error, phrase) in [
        (set("level", 1), "could be cut_0.level or cut_1.level"),
        (set("low", 1), "there are cut_0.high, cut_0.level, cut_1.level"),
        (set("high", 1 << 32), "32 bits"),
        (changed("null}}}", "null}"), "line 5"),
        (changed("40", "4.5"), "cut_0.level is 4.5"),
        (changed("[0, 3]", "null"), "\"cut_1\" has no tloc"),
        (changed("\"application\"", "\"version\": 2, \"application\""), "version 2"),
    ] {
        assert!(error.to_string().contains(phrase), "{error}");
    }
}

#[test]
fn setting_one_of_ours_gives_the_builders_own_code() {
    let mut built = Vision::ColourDetect.graph(128, 16, 2).unwrap().build().unwrap();
    let code = ControlCode::from_bytes(&built.control_code).unwrap();
    let mut parameters = Parameters::from_json(built.json().as_bytes(), &code).unwrap();
    parameters.set("second.lower", 3).unwrap();
    built.set("second.lower", 3).unwrap();
    assert_ne!(parameters.control_code().file, code.file);
    assert_eq!(
        parameters.control_code().file,
        ControlCode::from_bytes(&built.control_code).unwrap().file
    );
}

#[test]
fn ports_that_have_been_sorted_are_refused() {
    let json = r#"{"kernels": {"k": {"tloc": [0, 2], "ports":
        {"a": {"ctype": "rtp"}, "b": {"ctype": "rtp"}, "c": {"ctype": "rtp"}, "rows": {}}}}}"#;
    let text = "1 2000200 400 1 2000200 404 2 2000200 408 3\n";
    let code = ControlCode::from_bytes(text.as_bytes()).unwrap();
    let error = Parameters::from_json(json.as_bytes(), &code).unwrap_err();
    assert!(error.to_string().contains("in another order"), "{error}");
}
