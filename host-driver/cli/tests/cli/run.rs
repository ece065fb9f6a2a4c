//! `bennu run` on sound input.

use bennu_tests::fixtures::{BYTES, Fixture, pattern, two_kernels};
use bennu_toolchain::Convention;
use image::RgbaImage;
use serde_json::Value;

use crate::{Folder, hexadecimal};

#[test]
fn every_form_of_buffer_works() {
    let folder = Folder::new(&Fixture::copy(1));
    folder.write("long.bin", [9; BYTES + 3]);
    for (buffers, expected) in [
        ("in=in.bin out=out.bin", pattern(0)),
        ("in=in.bin out=out.bin:1030 zero=0", [pattern(0), vec![0; 6]].concat()),
        ("in=in.bin inout=long.bin:out.bin in=code", [pattern(0), vec![9; 3]].concat()),
        ("zero=0x400 inout=out.bin:out.bin", [vec![0; BYTES], vec![9; 3]].concat()),
    ] {
        folder.succeeds(&format!("run app.xclbin code {buffers}"));
        assert_eq!(folder.read("out.bin"), expected, "{buffers}");
    }
}

#[test]
fn control_code_is_known_by_its_content() {
    let copy = Fixture::copy(5);
    let folder = Folder::new(&copy);
    let typed = hexadecimal(&copy.transaction()).to_lowercase().replace('\n', " # word\r\n\r\n0x");
    folder.write("text.bin", format!("\u{FEFF}# copy\r\n{}", typed.trim_end_matches("0x")));
    folder.write("binary.txt", copy.transaction());
    folder.write("elf.seq", copy.elf());
    folder.write("legacy", hexadecimal(&copy.script.to_legacy().unwrap()));
    folder.write("old.xclbin", copy.overlay.to_xclbin("old", Convention::Legacy, 3).unwrap());
    for files in
        ["app.xclbin text.bin", "app.xclbin binary.txt", "app.xclbin elf.seq", "old.xclbin legacy"]
    {
        folder.write("out.bin", "");
        folder.succeeds(&format!("run {files} in=in.bin out=out.bin"));
        assert_eq!(folder.read("out.bin"), pattern(0), "{files}");
    }
}

#[test]
fn statistics_are_summed_and_repeat() {
    let folder = Folder::new(&Fixture::copy(1));
    let statistics = |repeat: u64| -> Value {
        folder.succeeds(&format!(
            "run app.xclbin code in=in.bin zero=1024 --repeat {repeat} --stats s"
        ));
        serde_json::from_slice(&folder.read("s")).unwrap()
    };
    let (once, ten) = (statistics(1), statistics(10));
    assert_eq!(ten, statistics(10));
    assert_eq!(
        (&ten["version"], &ten["submissions"], &ten["bundles"]),
        (&1.into(), &10.into(), &0.into())
    );
    assert_eq!(ten["load_cycles"], once["load_cycles"]);
    assert_eq!(ten["cycles"], 10 * once["cycles"].as_u64().unwrap());
}

#[test]
fn a_kernel_is_chosen_by_name() {
    let folder = Folder::new(&Fixture::fill(0));
    folder.write("app.xclbin", two_kernels());
    let line = "run app.xclbin code zero=0 out=out.bin";
    folder.fails(line, 2, &["--kernel", "ones", "twos"]);
    folder.fails(&format!("{line} --kernel threes"), 2, &["threes", "ones", "twos"]);
    folder.succeeds(&format!("{line} --kernel twos"));
    assert_eq!(folder.read("out.bin"), [2; BYTES]);
}

#[test]
fn pictures_go_in_as_rgba_and_come_out_at_their_size() {
    let folder = Folder::new(&Fixture::copy(1));
    let picture = RgbaImage::from_raw(32, 8, pattern(0)).unwrap();
    picture.save(folder.path("in.PNG")).unwrap();
    folder.succeeds("run app.xclbin code in=in.PNG out=out.png");
    assert_eq!(image::open(folder.path("out.png")).unwrap().into_rgba8(), picture);

    image::GrayImage::from_pixel(16, 16, [80].into()).save(folder.path("in.jpeg")).unwrap();
    folder.succeeds("run app.xclbin code in=in.jpeg out=out.bin");
    assert_eq!(folder.read("out.bin"), [80, 80, 80, 255].repeat(256));
}

#[test]
fn an_output_that_nothing_writes_is_pointed_out() {
    let folder = Folder::new(&Fixture::copy(1));
    let output = folder.bennu("run app.xclbin code out=out.bin in=in.bin");
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("no transfer into buffer 0"));
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new(&Fixture::copy(1));
    std::fs::set_permissions(folder.path("out.bin"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("out.bin", folder.path("link")).unwrap();
    let printed = folder.succeeds("run app.xclbin code in=in.bin out=link --stats /dev/stdout");
    assert!(printed.contains("\"cycles\""));
    assert_eq!(folder.read("out.bin"), pattern(0));
    assert_eq!(folder.path("out.bin").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn a_log_behind_standard_output_is_added_to() {
    let folder = Folder::new(&Fixture::copy(1));
    let log = std::fs::File::options().append(true).open(folder.path("out.bin")).unwrap();
    let mut command = folder.command("run app.xclbin code in=in.bin out=/dev/stdout");
    assert!(command.stdout(log).status().unwrap().success());
    assert_eq!(folder.read("out.bin"), [&b"precious"[..], &pattern(0)].concat());
}

#[test]
fn settings_come_from_the_environment() {
    let folder = Folder::new(&Fixture::copy(1));
    for (variable, value, status) in [
        ("BENNU_EXECUTOR", "Reference", 0),
        ("BENNU_EXECUTOR", "quick", 2),
        ("BENNU_SIMD", "", 0),
        ("BENNU_SIMD", "sse", 2),
        ("BENNU_THREADS", "0", 2),
    ] {
        let mut command = folder.command("run app.xclbin code in=in.bin out=out.bin");
        let output = command.env(variable, value).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{variable}={value}");
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains(variable), status != 0);
    }
}
