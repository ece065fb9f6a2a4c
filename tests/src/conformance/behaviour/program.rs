//! Small programs for the core checks, and the core's registers as the bus sees them.

use crate::conformance::probe::Probe;
use crate::conformance::reference::Register;
use crate::conformance::report::Block;
use crate::conformance::transfer::{SOURCE, TARGET, pattern};
use crate::conformance::unit::{CORE, Unit};

checks! {
    the_bus_sees_what_a_program_loads: &[CORE],
    a_program_sees_what_the_bus_writes: &[CORE],
    control_and_status_bits_are_packed: &[CORE],
}

/// Where a core sees the memory and the locks of each side (AM020, chapter 4). Its own are east.
pub const WINDOWS: [(&str, u32, u32); 4] = [
    ("South", 0x4_0000, 0),
    ("West", 0x5_0000, 16),
    ("North", 0x6_0000, 32),
    ("East", OWN_MEMORY, OWN_LOCKS),
];
pub const OWN_MEMORY: u32 = 0x7_0000;
pub const OWN_LOCKS: u32 = 48;

/// Points `p0` at a word of the core's own memory.
pub fn point_at(word: u32) -> String {
    format!("movxm p0, #{}", OWN_MEMORY + 4 * word)
}

impl Probe<'_> {
    /// Assembles `source` into program memory, and takes the core out of reset.
    pub fn install(&mut self, core: Unit, source: &str) {
        let program = bennu_toolchain::assemble(source).unwrap_or_else(|error| panic!("{error}"));
        let memory = core.register("Program_Memory");
        self.rely_on(memory);
        for (offset, bytes) in (memory.offset..).step_by(4).zip(program.bytes().chunks(4)) {
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            self.write_offset(core, offset, word);
        }
        self.write(core, "Core_Control", 0);
    }

    /// Installs instructions with enough nops between them for each to finish, and then `done`.
    pub fn install_steps(&mut self, core: Unit, steps: &[&str]) {
        let spacing = "\nnop".repeat(8) + "\n";
        self.install(core, &[steps, &["done", "nop"]].concat().join(&spacing));
    }

    /// Enables the core, and lets it run.
    pub fn enable(&mut self, core: Unit) {
        self.set(core, "Core_Control", &[("Enable", 1)]);
        self.settle();
    }

    pub fn run(&mut self, core: Unit, steps: &[&str]) {
        self.install_steps(core, steps);
        self.enable(core);
    }

    #[track_caller]
    pub fn expect_core(&mut self, core: Unit, fields: &[(&str, u32)]) {
        self.expect_fields(core, "Core_Status", fields);
    }
}

/// A register that a program can load and store.
struct Visible {
    /// Its name in assembly.
    name: String,
    /// AM025 splits the 256-bit registers in two.
    parts: Vec<&'static Register>,
}

impl Visible {
    fn all() -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for register in
            CORE.family("Core_").into_iter().filter(|it| Block::of(it) == Block::CoreRegisters)
        {
            let name = register.name.split('_').nth(1).expect("Core_NAME").to_lowercase();
            match all.last_mut() {
                Some(last) if last.name == name => last.parts.push(register),
                _ if ["pc", "fc", "cr", "sr"].contains(&&*name) => {}
                _ => all.push(Self { name, parts: vec![register] }),
            }
        }
        all
    }

    fn offsets(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().flat_map(|part| (part.offset..).step_by(4).take(part.words as usize))
    }

    /// Values for its words, which stay clear of the top bit so that none is sign-extended.
    fn values(&self, salt: u32) -> Vec<u32> {
        let max = self.parts[0].fields[0].max() >> 1;
        pattern(salt, self.offsets().count() as u32)
            .iter()
            .map(|word| (word + 0x1235) & max)
            .collect()
    }

    /// A pointer to use that is not the register itself.
    fn pointer(&self) -> &'static str {
        if self.name == "p0" { "p1" } else { "p0" }
    }

    /// The instructions that move it to (`store`) or from the word that its pointer names.
    fn moves(&self, store: bool) -> Vec<String> {
        let (name, pointer) = (&self.name, self.pointer());
        let scratch = if name == "r0" { "r1" } else { "r0" };
        let access =
            |mnemonic: &str, register: &str| format!("{mnemonic} {register}, [{pointer}, #0]");
        match (self.offsets().count(), store) {
            (8, true) => vec![access("vst", name)],
            (8, false) => vec![access("vlda", name)],
            (4, true) => vec![access("st", name)],
            (4, false) => vec![access("lda", name)],
            (_, true) => vec![format!("mov {scratch}, {name}"), access("st", scratch)],
            (_, false) => vec![access("lda", scratch), format!("mov {name}, {scratch}")],
        }
    }

    fn run(&self, p: &mut Probe, word: u32, store: bool, before: impl FnOnce(&mut Probe)) {
        let mut steps = vec![point_at(word).replace("p0", self.pointer())];
        steps.extend(self.moves(store));
        p.case(&self.name);
        p.set(CORE, "Core_Control", &[("Reset", 1)]);
        p.install_steps(CORE, &steps.iter().map(String::as_str).collect::<Vec<_>>());
        before(p);
        p.enable(CORE);
        self.parts.iter().for_each(|part| p.rely_on(part));
    }
}

fn the_bus_sees_what_a_program_loads(p: &mut Probe, core: Unit) {
    for (salt, register) in (0..).zip(Visible::all()) {
        let values = register.values(salt);
        register.run(p, SOURCE, false, |p| p.fill(core, SOURCE, &values));
        let seen = register.offsets().map(|offset| p.read_offset(core, offset)).collect();
        p.expect_eq("the register", seen, values);
    }
}

fn a_program_sees_what_the_bus_writes(p: &mut Probe, core: Unit) {
    for (salt, register) in (0..).zip(Visible::all()) {
        let values = register.values(salt);
        register.run(p, TARGET, true, |p| {
            register
                .offsets()
                .zip(&values)
                .for_each(|(at, &value)| p.write_offset(core, at, value));
        });
        p.expect_memory(core, TARGET, &values);
    }
}

fn control_and_status_bits_are_packed(p: &mut Probe, core: Unit) {
    let cases = [
        ("crSat", "Core_CR", "Saturation_Mode", 3),
        ("crRnd", "Core_CR", "Round_Mode", 9),
        ("crSRSSign", "Core_CR", "SRS_Sign", 1),
        ("crUPSSign", "Core_CR", "UPS_Sign", 1),
        ("crPackSign", "Core_CR", "Pack_Sign", 1),
        ("crUnpackSign", "Core_CR", "Unpack_Sign", 1),
        ("crVaddSign", "Core_CR", "Vadd_Sign", 1),
        ("srCarry", "Core_SR", "Carry", 1),
        ("srSRS_of", "Core_SR", "SRS_Overflow", 1),
        ("srUPS_of", "Core_SR", "UPS_Overflow", 1),
    ];
    for (name, register, field, value) in cases {
        p.fresh_case(name);
        p.run(core, &[&format!("movx r1, #{value}"), &format!("mov {name}, r1")]);
        let register = core.register(register);
        p.expect(core, register.name, register.reset() | value << register.field(field).lowest);
    }
}
