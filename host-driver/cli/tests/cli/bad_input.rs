//! Each way in which a run can fail names its cause and leaves every file alone.

use bennu_tests::fixtures::{BYTES, Fixture, pattern};
use bennu_toolchain::Convention;

use crate::{Folder, hexadecimal};

const RUN: &str = "run app.xclbin code in=in.bin out=out.bin --stats stats.json";

#[test]
fn a_bad_xclbin() {
    let copy = Fixture::copy(1);
    let (folder, whole) = (Folder::new(&copy), copy.xclbin());
    let mut scrambled = whole.clone();
    let pdi_header = whole.windows(4).position(|bytes| bytes == b"IDPP").unwrap();
    scrambled[pdi_header] ^= 1;
    for (file, cause) in [
        (&[][..], "empty"),
        (&whole[..whole.len() / 2], "truncated"),
        (&copy.transaction(), "not an xclbin"),
        (&scrambled, "checksum"),
    ] {
        folder.write("app.xclbin", file);
        folder.fails(RUN, 2, &["app.xclbin", cause]);
        folder.fails("inspect app.xclbin", 2, &["app.xclbin", cause]);
    }
    folder.fails("run absent.xclbin code", 2, &["cannot read absent.xclbin"]);
}

#[test]
fn bad_control_code() {
    let copy = Fixture::copy(1);
    let (folder, whole) = (Folder::new(&copy), copy.transaction());
    let changed = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    for (file, cause) in [
        (vec![], "empty"),
        (whole[..40].into(), "truncated"),
        (whole[..41].into(), "truncated"),
        (changed(2, 4), "Strix"),
        (changed(16, 0x55), "unknown opcode 0x55"),
        ("06030100\n0000O105\n".into(), "line 2"),
        (copy.xclbin(), "is an xclbin"),
        (copy.script.to_legacy().unwrap(), "takes transaction"),
    ] {
        folder.write("code", file);
        folder.fails(RUN, 2, &[cause]);
    }
}

#[test]
fn legacy_control_code_cut_anywhere() {
    let copy = Fixture::copy(1);
    let folder = Folder::new(&copy);
    folder.write("app.xclbin", copy.overlay.to_xclbin("old", Convention::Legacy, 3).unwrap());
    let text = hexadecimal(&copy.script.to_legacy().unwrap());
    for length in (1..text.len() - 1).step_by(9).chain((9..text.len()).step_by(9)) {
        folder.write("code", &text[..length]);
        folder.fails("run app.xclbin code in=in.bin out=out.bin:1024", 2, &["truncated"]);
    }
}

#[test]
fn bad_buffers() {
    let folder = Folder::new(&Fixture::copy(1));
    folder.write("short.bin", [0; BYTES - 24]);
    folder.write("broken.png", "not a picture");
    image::RgbaImage::new(20, 20).save(folder.path("large.png")).unwrap();
    image::RgbaImage::new(16, 16).save(folder.path("right.png")).unwrap();
    let noise = image::RgbImage::from_raw(16, 16, pattern(0)[..768].into()).unwrap();
    for name in ["cut.jpg", "cut.png"] {
        noise.save(folder.path(name)).unwrap();
        let whole = folder.read(name);
        folder.write(name, &whole[..whole.len() - 40]);
    }
    for (buffers, phrases) in [
        ("in=in.bin", &["buffer 1 is missing", "1024 bytes"][..]),
        ("in=short.bin out=out.bin", &["short.bin", "1000 bytes", "needs 1024"]),
        ("in=in.bin out=out.bin:8", &["buffer 1", "8 bytes", "needs 1024"]),
        ("in=absent.bin out=out.bin", &["cannot read absent.bin"]),
        ("in=in.bin zero=1024 out=out.bin", &["buffer 2", "does not use"]),
        ("in=in.bin out=out.bin zero=4 zero=4", &["at most 3"]),
        ("in=in.bin out.bin", &["out=FILE"]),
        ("in=in.bin out=out.bin --repeat 0", &["--repeat"]),
        ("in=broken.png out=out.bin", &["cannot decode", "broken.png"]),
        ("in=cut.jpg out=out.bin", &["cut.jpg", "truncated"]),
        ("in=cut.png out=out.bin", &["cannot decode", "cut.png"]),
        ("in=large.png out=out.bin", &["20x20", "needs 1024"]),
        ("in=in.bin out=out.png", &["input picture"]),
        ("in=right.png out=out.png:1028", &["1028 bytes", "16x16"]),
        ("in=right.png out=out.jpg", &[".png only"]),
    ] {
        folder.fails(&format!("run app.xclbin code {buffers}"), 2, phrases);
    }
}

#[test]
fn sizes_past_the_limits() {
    let folder = Folder::new(&Fixture::copy(1));
    std::fs::File::create(folder.path("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    for (arguments, limit) in [
        ("huge code", "134217728"),
        ("app.xclbin huge", "67108864"),
        ("app.xclbin code in=huge out=out.bin", "1073741824"),
        ("app.xclbin code in=in.bin out=out.bin:99999999999999999999", "1073741824"),
    ] {
        folder.fails(&format!("run {arguments}"), 2, &["limit", limit]);
    }
}

/// The application would spin for a long time, so these must be found out before it starts.
#[test]
fn outputs_that_cannot_be_written() {
    let folder = Folder::new(&Fixture::spin());
    for (outputs, cause) in [
        ("--stats absent/stats.json", "cannot write absent/stats.json"),
        ("--stats .", "directory"),
        ("out=absent/more.bin:4", "cannot write absent/more.bin"),
        ("--stats ./out.bin", "two outputs"),
        ("--stats app.xclbin", "part of the application"),
    ] {
        folder.fails(&format!("run app.xclbin code zero=0 out=out.bin {outputs}"), 2, &[cause]);
    }
}

#[test]
fn failures_of_the_device() {
    Folder::new(&Fixture::deadlock()).fails(RUN, 3, &["deadlock", "S2MM 0"]);
    Folder::new(&Fixture::fault()).fails(RUN, 3, &["fault", "0xbad00000000"]);
    let line = format!("{RUN} --cycle-budget 50000 --repeat 3");
    Folder::new(&Fixture::spin()).fails(&line, 3, &["submission 1 of 3", "50000"]);
}
