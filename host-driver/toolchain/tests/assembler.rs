//! Source in; bytes or a message out.

use bennu_isa::Bundle;
use bennu_toolchain::{
    Assembly, HazardKind, Linker, MAX_SOURCE_BYTES, Object, Program, assemble, disassemble,
};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};

const COUNTDOWN: &str = "\
.equ TURNS, 2 * 5 - 1
        mova r0, #TURNS; movx r1, #0
        .align 16
again:  add r0, r0, #-1; vbcst.64 x0, r17:r16
        jnz r0, #again
        nop
        .p2align 4
table:  .word again + 4, -1
        .byte 0x12, 255";

#[track_caller]
fn bytes(source: &str) -> Vec<u8> {
    assemble(source).unwrap_or_else(|error| panic!("{error}")).bytes().to_vec()
}

/// The instructions of each bundle, without nops.
fn schedule(mut code: &[u8]) -> Vec<String> {
    let mut bundles = Vec::new();
    while !code.is_empty() {
        let bundle = Bundle::decode(code).unwrap();
        let working = bundle.instructions().iter().filter(|instruction| !instruction.spec.is_nop());
        bundles.push(working.map(ToString::to_string).collect::<Vec<_>>().join("; "));
        code = &code[bundle.size()..];
    }
    bundles
}

#[test]
fn labels_constants_and_data() {
    let program = assemble(COUNTDOWN).unwrap();
    assert_eq!(
        (program.label("again"), program.label("table"), program.label("turns")),
        (Some(16), Some(32), None)
    );
    let (code, data) = program.bytes().split_at(32);
    assert_eq!(
        schedule(code),
        ["mova r0, #9; movx r1, #0", "add r0, r0, #-1; vbcst.64 x0, r17:r16", "jnz r0, #16", ""]
    );
    assert_eq!(data, [20, 0, 0, 0, 255, 255, 255, 255, 0x12, 255]);
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    for variant in [
        COUNTDOWN.to_uppercase(),
        COUNTDOWN.replace("again:", "Again :"),
        COUNTDOWN.replace('\n', "\r\n"),
        COUNTDOWN.replace('\n', "\r"),
        COUNTDOWN.replace(' ', "\t"),
        COUNTDOWN.replace(' ', "\u{a0}"),
        COUNTDOWN.replace(", ", ","),
        COUNTDOWN.replace('\n', "  // a /* remark; #1\n\n# another\n/* and\n a // third */ "),
        format!("\u{feff}{COUNTDOWN}\n\n"),
    ] {
        assert_eq!(bytes(&variant), bytes(COUNTDOWN), "{variant}");
    }
}

#[test]
fn alignment_adds_no_cycles() {
    let kinds = [
        "nop",
        "vclr cm0",
        "j #0",
        "mov r0, r1; vclr cm0",
        "lda r0, [p0], m0; st r0, [p1], m0; mov r0, r1; vclr cm0",
    ];
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for _ in 0..500 {
        let lines: Vec<_> =
            (0..rng.random_range(1..6)).map(|_| kinds[rng.random_range(0..kinds.len())]).collect();
        let (plain, aligned) =
            (bytes(&lines.join("\n")), bytes(&(lines.join("\n") + "\n.align 16")));
        assert_eq!(
            (aligned.len(), schedule(&aligned)),
            (plain.len().next_multiple_of(16), schedule(&plain))
        );
    }
}

#[test]
fn alignment_falls_back_on_nops() {
    assert_eq!(schedule(&bytes("done\n.align 64")), ["done", "", "", ""]);
    let after_data = bytes(".byte 7\n.align 16");
    assert_eq!(
        (&after_data[..2], schedule(&after_data[2..]), after_data.len()),
        (&[7, 0][..], vec![String::new()], 16)
    );
}

#[test]
fn mistakes_name_their_line_and_cause() {
    for (source, line, message) in [
        ("nop\r\n\r\nfrob r0", 3, "unknown instruction `frob`"),
        ("j #nowhere", 1, "`nowhere` is not defined"),
        ("a: nop\nA: nop", 2, "`A` is already defined"),
        ("j #odd\nodd: nop", 1, "`odd` is at 0x6, but jumps and loops need a multiple of 16"),
        ("movxm le, #odd\nodd: nop", 1, "`odd` is at 0x6"),
        ("add r0, r0, #far\n.org 64\nfar:", 1, "from #-64 to #63"),
        (".byte 256", 1, "256 does not fit in 8 bits"),
        (".byte 1,", 1, "cannot evaluate ``"),
        (".word 1 +", 1, "cannot evaluate `1 +`"),
        (".word 0x7fffffffffffffff * 2", 1, "cannot evaluate"),
        (".byte 1\nnop", 2, "odd address 0x1"),
        (".align 12", 1, "cannot align to 12 bytes"),
        (".p2align 99", 1, "cannot align"),
        ("done\n.org 2", 2, "cannot go back to address 2"),
        (".org end\nend:", 1, "`end` must be a constant"),
        (".org 0x4000\nnop", 2, "reaches 16386 bytes here; program memory holds 16384"),
        (".org 0x7fffffffffff", 1, "program memory holds 16384"),
        (".equ 4", 1, "expected `.equ NAME, VALUE`"),
        (".frob", 1, "unknown directive `.frob`"),
        (".macro m", 1, "this has no `.endm`"),
        ("nop\n.endr", 2, "nothing to end"),
        (".macro m a\n.endm\nm 1, 2", 3, "takes 1 arguments, and has 2"),
        (".macro m a\nadd r0, r0, #\\a\n.endm\nm 1\nm 99", 2, "called from line 5"),
        (".macro m\nm\n.endm\nm", 2, "nested more than 64 deep"),
        (".rept 1 << 40\n.endr", 1, "expands to more than"),
        (&format!(".word {}1", "(".repeat(999)), 1, "cannot evaluate"),
        (".word 1 / 0", 1, "cannot evaluate"),
        (".data\nnop", 2, "cannot hold instructions"),
        (".bss\n.byte 1", 2, "anything but zeros"),
        (".data\n.zero 1 << 40", 2, "there is room for 65536"),
        ("nop\n/* never\nclosed", 2, "never closed"),
        ("n\0o\0p\0", 1, "not UTF-8 text"),
        (&"nop;".repeat(2000), 1, "longer than 4096 bytes"),
    ] {
        let error = assemble(source).unwrap_err();
        assert_eq!(error.line, Some(line), "{error}");
        assert!(error.to_string().contains(message), "{error}");
    }
    let error = assemble(&"\n".repeat(MAX_SOURCE_BYTES + 1)).unwrap_err();
    assert_eq!(error.to_string(), "the source has 4194305 bytes; the limit is 4194304");
}

#[test]
fn a_message_quotes_its_line_as_plain_text() {
    let error = assemble("nop\n\t\x1b[2Jx // é").unwrap_err();
    assert_eq!(error.to_string(), "line 2: unknown instruction `\\u{1b}`\n    2 |  [2Jx // é");
}

#[test]
fn damaged_source_never_panics() {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let alphabet: Vec<char> = "#[],;:.*/+-()0x9é \n".chars().collect();
    let refused = (0..5000).filter(|_| {
        let mut source: Vec<char> = COUNTDOWN.chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..source.len());
            source[at] = alphabet[rng.random_range(0..alphabet.len())];
        }
        assemble(&String::from_iter(source)).is_err()
    });
    assert!(refused.count() > 2500);
}

#[test]
fn a_listing_shows_addresses_labels_and_what_cannot_be_written_as_assembly() {
    let source = "movxm ls, #16\nj #6\nmova r0, #1\nnopa; movxm p0, #0x70400\n.byte 0x11, 0\n.org 64\n.byte 0x19";
    let expected = "\
/* 0000 */  movxm ls, #L0010
/* 0006 */  j #6
/* 000c */  mova r0, #1

L0010:
/* 0010 */  nopa; movxm p0, #0x70400
/* 001a */  .byte 0x11, 0x00  // nop, with spare bits set
/* 001c */  .org 0x0040
/* 0040 */  .byte 0x19  // the code ends after 1 of the bundle's 4 bytes
";
    assert_eq!(disassemble(&bytes(source)), expected);
}

#[test]
fn a_listing_finds_the_code_after_a_gap() {
    let listing = disassemble(&bytes("done\ndone\n.org 16\npaddb [sp], #32\nnop\nnop"));
    assert!(listing.contains("// padding\n/* 0010 */  paddb [sp], #32\n"), "{listing}");
}

#[test]
fn the_listing_of_any_memory_assembles_back_to_it() {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for round in 0..200 {
        let mut memory = vec![0; if round == 0 { 16 << 10 } else { rng.random_range(0..600) }];
        for chunk in memory.chunks_mut(rng.random_range(1..40)) {
            if rng.random_bool(0.7) {
                rng.fill_bytes(chunk);
            }
        }
        assert_eq!(bytes(&disassemble(&memory)), memory);
    }
}

#[test]
fn the_manual_s_example_assembles() {
    let manual = include_str!("../../../docs/assembly.md");
    let example = manual.split("```").find_map(|block| block.strip_prefix("asm")).unwrap();
    let (program, warnings) = Assembly::new(example).unwrap().program().unwrap();
    assert_eq!((program.label("again"), warnings), (Some(16), Vec::new()));
}

#[test]
fn macros_repeat_choose_and_take_arguments() {
    let source = r"
        .set n, 0
        .macro put register, by=1 + 1
        .set n, n + 1
        .if n % 2 == 1
        add \register, \register, #(\by) * n
        .else
here\@: mov \register\(), #~n << 1 | 1
        .endif
        .endm
        .irp which, r1, r2
        .rept 2
        put \which
        .endr
        .endr
        PUT r3, -1";
    let plain = "add r1, r1, #2\nmov r1, #-5\nadd r2, r2, #6\nmov r2, #-9\nadd r3, r3, #-5";
    assert_eq!(bytes(source), bytes(plain));
}

/// As clang writes it for Peano's target.
const COMPILED: &str = r#"
	.text
	.file	"pick.cc"
	.section	.text.pick,"ax",@progbits
	.globl	pick                            // -- Begin function pick
	.p2align	4
	.type	pick,@function
pick:                                   // @pick
	.cfi_startproc
// %bb.0:
	nopb	;		nopa	;		nops	;		movxm	p0, #(.L.str+2);		nopv	
	j	#elsewhere
	nop	                                //  Delay Slot 5
	nop
	nop
	nop
	nop
.Lfunc_end0:
	.size	pick, .Lfunc_end0-pick
	.type	.L.str,@object
	.section	.rodata.str1.4,"aMS",@progbits,1
	.p2align	2, 0x0
.L.str:
	.asciz	"a//b\n\101"
	.size	.L.str, 7
	.p2align	2
	.long	pick
	.short	-2
	.float 1.5
	.comm	count,4,4
	.section	.debug_info,"",@progbits
	.uleb128 3
	.ident	"clang version 19.0.0"
	.section	".note.GNU-stack","",@progbits
	.addrsig
"#;

#[test]
fn a_compiler_s_output_is_assembled_written_read_and_linked() {
    let (object, warnings) = Assembly::new(COMPILED).unwrap().object("pick.s").unwrap();
    assert_eq!(warnings, []);
    let objects = Object::read("pick.o", &object.to_elf()).unwrap();
    let linker = Linker::new(&objects, &["pick"]).unwrap();
    let error = linker.link(0x40, 0x7_1000, |_| None).unwrap_err();
    assert_eq!(error.to_string(), r#""pick.o" uses "elsewhere", which no object defines"#);

    let linked = linker.link(0x40, 0x7_1000, |_| Some(0x300)).unwrap();
    for program in [Program::from_elf(&linked.to_elf()).unwrap(), linked] {
        assert_eq!(schedule(&program.bytes()[0x40..])[..2], ["movxm p0, #462850", "j #768"]);
        let data = b"a//b\nA\0\0\x40\0\0\0\xfe\xff\0\0\xc0\x3f";
        assert_eq!(Vec::from_iter(program.data()), [(0x7_1000, &data[..])]);
        assert_eq!(program.label("pick"), Some(0x40));
    }
    let error = Assembly::new("movxm r0, #far * 2").unwrap().object("").unwrap_err();
    assert!(error.to_string().contains("a linker cannot fill in `far * 2`"), "{error}");
}

#[test]
fn each_hazard_is_warned_of_at_its_line() {
    use HazardKind::*;
    let warnings = |source: &str| {
        let (_, warnings) = Assembly::new(&format!("{source}\ndone")).unwrap().program().unwrap();
        Vec::from_iter(warnings.iter().map(|it| (it.hazard.kind, it.line)))
    };
    let wait = "nop\n".repeat(7);
    for (source, expected) in [
        ("lda r0, [p0, #0]\nadd r1, r0, #1", (EarlyRead, 2)),
        (&format!("mova r0, #1\nst.s8 r0, [p0, #0]\nmova r0, #2\n{wait}"), (LateRead, 3)),
        (&format!("lda r0, [p0, #0]\nmova r0, #1\n{wait}st r0, [p0, #0]"), (WriteOrder, 2)),
        ("acq #48, r0\nrel #49, r1", (Resource, 2)),
        ("st.s8 r0, [p0, #0]\nrel #49, r1", (LateStore, 2)),
        ("movxm ls, #a\nmovxm le, #a\nmova lc, #3\n.align 16\na: nop\n.align 16", (LoopSetup, 3)),
        (&format!("j #a\nj #a\n{wait}.align 16\na:"), (DelaySlot, 2)),
    ] {
        assert!(warnings(source).contains(&expected), "{source}: {:?}", warnings(source));
    }
    assert_eq!(warnings(&format!("lda r0, [p0, #0]\n{wait}add r1, r0, #1")), []);
    assert_eq!(warnings("lda r0, [p0, #0]\nadd r1, r0, #1 // allow(early-read)"), []);
}
