//! `bennu asm`, `bennu disasm` and `bennu demo`.

use bennu_tests::fixtures::{Fixture, two_kernels};
use bennu_toolchain::programs_in;
use bennu_toolchain::samples::{Neon, Vision, landscape};
use bennu_xclbin::Xclbin;

use super::Folder;

fn folder_with_neon() -> Folder {
    let folder = Folder::new(&Fixture::copy(1));
    folder.write("neon.xclbin", Neon::new(64, 8).unwrap().build().unwrap().xclbin);
    folder
}

#[test]
fn a_listing_assembles_back_to_the_program_in_the_xclbin() {
    let folder = folder_with_neon();
    let listing = folder.succeeds("disasm neon.xclbin --tile 0,5");
    assert!(listing.contains("vmac cm0, cm0, x4, x10, r3") && listing.contains("jnz r4, #L"));
    folder.write("core.s", &listing);
    folder.succeeds("asm core.s -o out.bin");

    let xclbin = Xclbin::parse(&folder.read("neon.xclbin")).unwrap();
    let (_, program) = programs_in(&xclbin.partition.pdis[0].image).unwrap().pop_last().unwrap();
    assert_eq!(folder.read("out.bin"), program);
    assert_eq!(folder.succeeds("disasm out.bin"), listing);
}

#[test]
fn the_output_s_extension_chooses_its_form() {
    let folder = folder_with_neon();
    folder.write(
        "core.s",
        ".globl start\nstart: movxm p0, #table + 4\ndone\n.data\ntable: .word 1, 2",
    );
    folder.fails("asm core.s -o out.bin", 2, &["has data", "FILE.elf"]);
    folder.succeeds("asm core.s -o core.ELF");
    let listing = folder.succeeds("disasm core.ELF");
    assert!(listing.contains("// start:\n/* 0000 */  movxm p0, #0x70404"), "{listing}");
    folder.succeeds("asm core.s -o core.o");
    assert!(folder.succeeds("disasm core.o").contains("// the linker fills in "));
    folder.write("cut.o", &folder.read("core.o")[..60]);
    folder.fails("disasm cut.o", 2, &["ELF file is damaged"]);
}

#[test]
fn a_hazard_is_a_warning() {
    let folder = folder_with_neon();
    folder.write("early.s", "lda r0, [p0, #0]\nadd r1, r0, #1\ndone");
    let output = folder.bennu("asm early.s -o out.bin");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.starts_with("warning: early.s: line 2:"), "{said}");
}

#[test]
fn a_comment_may_be_in_any_eight_bit_encoding() {
    let folder = folder_with_neon();
    folder.write("latin.s", b"ASHL r7, r12, r13 // d\xe9calage\r\n");
    folder.succeeds("asm latin.s -o out.bin");
    assert_eq!(folder.read("out.bin"), [0x99, 0xDE, 0x0E, 0x13]);
}

#[test]
fn bad_source_is_refused_and_nothing_is_overwritten() {
    let folder = folder_with_neon();
    folder.write("bad.s", "nop\nadd r0, r0, #99\n");
    folder.write("good.s", "done");
    folder.fails("asm bad.s -o out.bin", 2, &["bad.s", "line 2", "#-64 to #63", "add r0, r0, #99"]);
    folder.write("empty.s", "// nothing yet\n");
    folder.fails("asm empty.s -o out.bin", 2, &["holds no code"]);
    folder.fails("asm neon.xclbin -o out.bin", 2, &["not UTF-8 text"]);
    folder.fails("asm good.s -o ./good.s", 2, &["is the source"]);
}

#[test]
fn disasm_says_what_there_is_to_choose_from() {
    let folder = folder_with_neon();
    folder.write("two.xclbin", two_kernels());
    folder.write("large.bin", [1; 16385]);
    folder.fails("disasm neon.xclbin", 2, &["no tile was chosen", "0,2 0,3 0,4 0,5"]);
    folder.fails("disasm neon.xclbin --tile 1,2", 2, &["tile (1, 2) has no program", "0,2"]);
    folder.fails("disasm neon.xclbin --tile 2", 2, &["such as 0,2"]);
    folder.fails("disasm app.xclbin --tile 0,2", 2, &["holds no program"]);
    folder.fails("disasm two.xclbin --kernel threes", 2, &["ones", "twos"]);
    folder.fails("disasm code --tile 0,2", 2, &["not an xclbin"]);
    folder.fails("disasm large.bin", 2, &["16384 bytes"]);
}

#[test]
fn the_demo_saves_its_picture_above_the_filter_s_result() {
    let folder = folder_with_neon();
    assert!(folder.succeeds("demo").contains("All 2073600 bytes equal"));
    let saved = image::open(folder.path("bennu-demo.png")).unwrap().into_rgba8();
    assert_eq!(saved.dimensions(), (960, 1080));
    assert!(saved.ends_with(&Vision::EdgeDetect.reference(960, &landscape(960, 540))));
    folder.fails("demo -o missing/demo.png", 2, &["cannot write"]);
}
