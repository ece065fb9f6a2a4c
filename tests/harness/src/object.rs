//! ELF files for cores: reading, listing, linking and finding hazards.

use bennu_toolchain::{Assembly, Linker, Object, Program, disassemble_elf};

use crate::accepted;

/// Takes `input` as a program and as an object. What links must be written and read back.
pub fn check(input: &[u8]) {
    accepted(disassemble_elf(input));
    if let Some(program) = accepted(Program::from_elf(input)) {
        program.hazards();
    }
    let Some(objects) = accepted(Object::read("input", input)) else { return };
    let linker = accepted(Linker::new(&objects, &["start"]));
    if let Some(program) = linker.and_then(|it| accepted(it.link(16, 0x7_0000, |_| Some(32)))) {
        let again = accepted(Program::from_elf(&program.to_elf()));
        assert!(again.is_none_or(|it| it.bytes() == program.bytes()));
    }
}

/// One source, as an object and as a program.
pub fn seeds() -> Vec<Vec<u8>> {
    const SOURCE: &str = "
        .globl start
        .type start, @function
        start: movxm p0, #table + 4
        j #start
        .rept 5
        nop
        .endr
        .size start, . - start
        .data
        table: .word 7, 9
        .comm count, 8";
    let assembly = Assembly::new(SOURCE).unwrap();
    vec![assembly.object("").unwrap().0.to_elf(), assembly.program().unwrap().0.to_elf()]
}
