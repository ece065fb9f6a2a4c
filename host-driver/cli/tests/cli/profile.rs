//! `bennu run --trace` and `--report`.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::process::Command;

use bennu_tests::fixtures::pattern;
use bennu_tests::gallery::Pipeline;
use serde_json::{Value, json};

use crate::{Folder, broken};

const BUFFERS: &str = "code in=in.bin out=out.bin";

/// Shows the report in frames of two widths, and writes what the browser has made of it.
const PROBE: &str = r#"<iframe src=report.html width=1280></iframe><iframe src=report.html width=400></iframe>
<script>onload = () => document.body.textContent = JSON.stringify([0, 1].map(index => {
  const page = frames[index].document, root = page.documentElement;
  return {
    title: page.querySelector('h1').textContent,
    foreign: page.querySelectorAll('script, img, link').length,
    overflows: root.scrollWidth > root.clientWidth,
    drawn: page.querySelector('svg').getBoundingClientRect().height > 100,
  };
}))</script>"#;

fn sound() -> Folder {
    Folder::new(&Pipeline::default().build())
}

#[test]
fn the_trace_has_a_track_for_each_core_channel_and_lock() {
    let folder = sound();
    folder.succeeds(&format!("run app.xclbin {BUFFERS} --trace trace.json --stats stats.json"));
    assert_eq!(folder.read("out.bin"), pattern(0));
    let (trace, statistics) = (folder.json("trace.json"), folder.json("stats.json"));
    assert_eq!(trace["otherData"]["cycles"], statistics["cycles"]);

    let events = trace["traceEvents"].as_array().unwrap();
    let of = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
    let locks: BTreeSet<_> = of("C").map(|event| event["name"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(locks), ["lock 0", "lock 1", "lock 2", "lock 3"]);
    let threads = of("M").filter(|event| event["name"] == "thread_name");
    assert_eq!(threads.count(), 7, "the firmware's two, a core and four channels");

    let sum = |key: &str| of("X").filter_map(|event| event["args"][key].as_u64()).sum::<u64>();
    assert_eq!(sum("moved"), 4 * 1024, "each of four channels moves the whole buffer");
    assert!(sum("bundles") > 0 && Some(sum("bundles")) <= statistics["bundles"].as_u64());
}

#[test]
fn a_failed_run_still_gets_its_profile() {
    let folder = broken("missing-release");
    let output = folder.bennu(&format!("run app.xclbin {BUFFERS} --trace t.json --report r.html"));
    assert_eq!((output.status.code(), folder.read("out.bin")), (Some(3), b"precious".into()));
    assert!(folder.json("t.json")["otherData"]["failure"].as_str().unwrap().contains("deadlock"));
    assert!(String::from_utf8(folder.read("r.html")).unwrap().contains("A command failed"));
}

#[test]
fn a_profile_that_cannot_be_saved_is_refused_before_the_run() {
    sound().fails(&format!("run app.xclbin {BUFFERS} --report no/r.html"), 2, &["no/r.html"]);
}

#[cfg(unix)]
#[test]
fn a_browser_draws_the_report_at_any_width_and_names_stay_text() {
    let (folder, name) = (sound(), "<img src=x>&amp;.xclbin");
    folder.write(name, folder.read("app.xclbin"));
    let mut run = folder.command("run --report report.html");
    assert!(run.arg(name).args(BUFFERS.split(' ')).status().unwrap().success());
    let page = String::from_utf8(folder.read("report.html")).unwrap();
    assert!(page.contains("The bottleneck is") && !page.contains("<img"));

    folder.write("probe.html", PROBE);
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--allow-file-access-from-files", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", folder.path("browser").display()));
    // Chromium's sandbox refuses root, which owns the folder if it runs the tests.
    if std::os::unix::fs::MetadataExt::uid(&folder.path("").metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = match chromium.arg(folder.path("probe.html")).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return bennu_tests::skip("chromium is not on PATH");
        }
        output => String::from_utf8(output.unwrap().stdout).unwrap(),
    };
    let body = output.split_once("<body>").and_then(|it| it.1.split_once("</body>")).unwrap().0;
    let title = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let frame = json!({"title": title, "foreign": 0, "overflows": false, "drawn": true});
    assert_eq!(serde_json::from_str::<Value>(body).unwrap(), json!([frame, frame]));
}
