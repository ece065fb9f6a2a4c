//! What one bundle reads, writes and occupies, and when.

use bennu_isa::{
    Access, Bundle, Bypass, Family, Instruction, Operand, Register, ResourceUse, Target,
};

/// A read or write of a register that has no parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Touch {
    /// The index of the instruction in its bundle.
    pub by: usize,
    pub register: Register,
    /// The register as the instruction names it, of which `register` may be a part.
    pub named: Register,
    /// Cycle 1 is the one in which the bundle issues.
    pub cycle: i32,
    pub bypass: Option<Bypass>,
}

impl Touch {
    /// The fewest bundles after this write at which `read` gets its value. It may be below zero.
    pub fn latency(&self, read: &Touch) -> i32 {
        let is_forwarded = self.bypass.is_some() && self.bypass == read.bypass;
        self.cycle - read.cycle + i32::from(!is_forwarded)
    }
}

pub(super) struct Usage {
    pub address: u32,
    pub bundle: Bundle,
    pub reads: Vec<Touch>,
    pub writes: Vec<Touch>,
    /// With the index of the instruction.
    pub units: Vec<(usize, &'static ResourceUse)>,
}

impl Usage {
    pub fn new(address: u32, bundle: Bundle) -> Self {
        let (mut reads, mut writes, mut units) = (Vec::new(), Vec::new(), Vec::new());
        for (by, instruction) in bundle.instructions().iter().enumerate() {
            for access in instruction.spec.timing {
                let Some(named) = register_of(instruction, access) else { continue };
                let has_bypass = access.bypass_only_for.is_none_or(|it| it == named.family());
                let (cycle, bypass) = (access.cycle.into(), access.bypass.filter(|_| has_bypass));
                let touch = |register| Touch { by, register, named, cycle, bypass };
                let touches = if access.write { &mut writes } else { &mut reads };
                touches.extend(parts(named).into_iter().map(touch));
            }
            let applies = |used: &&ResourceUse| {
                used.only_if.is_none_or(|(position, families)| {
                    let register = instruction.operands()[position].register();
                    register.is_some_and(|it| families.contains(&it.family()))
                })
            };
            units.extend(instruction.spec.resources.iter().filter(applies).map(|used| (by, used)));
        }
        Self { address, bundle, reads, writes, units }
    }

    pub fn instruction(&self, index: usize) -> &Instruction {
        &self.bundle.instructions()[index]
    }

    pub fn end(&self) -> u32 {
        self.address + self.bundle.size() as u32
    }

    pub fn reads_of(&self, register: Register) -> impl Iterator<Item = &Touch> {
        self.reads.iter().filter(move |read| read.register == register)
    }

    pub fn writes_of(&self, register: Register) -> impl Iterator<Item = &Touch> {
        self.writes.iter().filter(move |write| write.register == register)
    }

    /// The constant that the bundle moves into `register`.
    pub fn constant_for(&self, register: Register) -> Option<u32> {
        self.writes_of(register).find_map(|write| {
            let instruction = self.instruction(write.by);
            match *instruction.operands() {
                [_, Operand::Immediate(value)] if instruction.spec.mnemonic.starts_with("mov") => {
                    Some(value as u32)
                }
                _ => None,
            }
        })
    }
}

fn register_of(instruction: &Instruction, access: &Access) -> Option<Register> {
    let counter = |index| {
        let walk = parts(instruction.operand("mod")?.register()?);
        walk.into_iter().filter(|part| part.family() == Family::Dc).nth(index)
    };
    match access.target {
        Target::Operand(position) => instruction.operands()[position].register(),
        Target::Register(register) => Some(register),
        Target::Memory => None,
        Target::Counter => counter(0),
        Target::OuterCounter => counter(1),
    }
}

fn parts(register: Register) -> Vec<Register> {
    match register.parts() {
        [] => vec![register],
        larger => larger.iter().flat_map(|&part| parts(part)).collect(),
    }
}
