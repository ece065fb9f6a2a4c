//! The files beside an xclbin, and `--set`.

use bennu_tests::fixtures::{BYTES, Fixture, pattern};
use bennu_toolchain::library::threshold;
use bennu_toolchain::templates::{Frame, pipeline};

use crate::Folder;

/// A folder with `cut.xclbin`, `cut.seq` and `cut.json`.
fn folder() -> Folder {
    let folder = Folder::new(&Fixture::copy(1));
    let graph = pipeline("cut", Frame::grey(BYTES / 4, 4), |graph, rows| {
        graph.call(&threshold(), &[rows]).output()
    });
    graph.build().unwrap().save(folder.path("")).unwrap();
    folder
}

#[test]
fn parameters_have_their_defaults_until_they_are_set() {
    let folder = folder();
    for (words, level, high) in [
        ("", 127, 255),
        ("cut.seq --set level=10", 10, 255),
        ("--set Threshold.LEVEL=0x20 --set high=9", 32, 9),
    ] {
        folder.succeeds(&format!("run cut.xclbin {words} in=in.bin out=out.bin"));
        let expected = pattern(0).into_iter().map(|it| if it > level { high } else { 0 });
        assert_eq!(folder.read("out.bin"), Vec::from_iter(expected), "{words}");
    }
    assert!(folder.succeeds("inspect cut.xclbin").contains("threshold.level = 127"));
}

#[test]
fn mistakes_are_refused_before_the_run() {
    let folder = folder();
    folder.write("broken.json", "{\"kernels\": {");
    for (words, phrase) in [
        (
            "cut.xclbin in=in.bin out=out.bin --set lvl=1",
            "there are threshold.high, threshold.level",
        ),
        ("cut.xclbin in=in.bin out=out.bin --set level=high", "not an integer"),
        ("cut.xclbin in=in.bin out=out.bin --set level", "NAME=VALUE"),
        ("cut.xclbin in=in.bin out=out.bin --handoff broken.json", "broken.json"),
        ("cut.xclbin in=in.bin out=out.bin --stats cut.json", "part of the application"),
        ("cut.xclbin in= out=out.bin", "a file name is missing"),
        ("app.xclbin code in=in.bin out=out.bin --set level=1", "app.json, which is missing"),
        ("app.xclbin in=in.bin out=out.bin", "cannot read app.seq"),
    ] {
        folder.fails(&format!("run {words}"), 2, &[phrase]);
    }
}

#[test]
fn statistics_may_take_the_name_of_a_description() {
    let folder = folder();
    for _ in 0..2 {
        folder.succeeds("run app.xclbin code in=in.bin out=out.bin --stats app.json");
    }
}
