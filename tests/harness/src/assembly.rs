//! The assembler and the disassembler.

use bennu_toolchain::{Assembly, assemble, disassemble, programs_in};

use crate::{accepted, pdi};

/// How much of an input is also taken as machine code. More would only be slower.
const MACHINE_CODE_BYTES: usize = 64;

/// Assembles `input`, and takes its start as machine code. Either program's listing must assemble
/// back to the same bytes.
pub fn check(input: &[u8]) {
    let source = String::from_utf8_lossy(input);
    if let Some(assembly) = accepted(Assembly::new(&source)) {
        accepted(assembly.object("")).inspect(|(object, _)| drop(object.to_elf()));
        accepted(assembly.program()).inspect(|(program, _)| round_trip(program.bytes()));
    }
    round_trip(&input[..input.len().min(MACHINE_CODE_BYTES)]);
}

/// The programs of our samples, listed and raw, and a source with every directive.
pub fn seeds() -> Vec<Vec<u8>> {
    const DIRECTIVES: &str = "
        .equ ROWS, (3 + 4) * 2 - 1 // a constant
        start: mova r0, #ROWS; movx r1, #-4
        /* a gap */ .p2align 4
        again: jnz r0, #again
        .align 32
        .byte 1, 0x2
        .org 0x40
        .word again + 16
        .macro twice what, by=2
        .rept \\by
        .if \\@ < 3
        \\what
        .else
        .endif
        .endr
        .endm
        twice nop
        .section .rodata.names, \"a\"
        .globl name
        name: .asciz \"a\\n\"
        .size name, . - name
        .comm count, 4, 4";
    let programs = pdi::seeds().into_iter().flat_map(|image| programs_in(&image).unwrap());
    let samples = programs.flat_map(|(_, program)| [disassemble(&program).into_bytes(), program]);
    samples.chain([DIRECTIVES.into()]).collect()
}

fn round_trip(program: &[u8]) {
    let listing = disassemble(program);
    let again = assemble(&listing).unwrap_or_else(|error| panic!("{error} in\n{listing}"));
    assert_eq!(again.bytes(), program, "{listing}");
}
