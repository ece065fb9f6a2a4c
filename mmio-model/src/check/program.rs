//! A core's instructions, reduced to the way that values flow through them.

use bennu_core::PROGRAM_BYTES;
use bennu_isa::{
    Bundle, Bypass, Direction, Effect, Family, Instruction, Operand, Register, Target,
};

/// Operations in which each part of the result comes from the same part of the vector operands.
const LANEWISE: [&str; 19] = [
    "vabs_gtz",
    "vadd",
    "vaddsub",
    "vband",
    "vbneg_ltz",
    "vbor",
    "vconv",
    "vmax_lt",
    "vmaxdiff_lt",
    "vmin_ge",
    "vmov",
    "vneg",
    "vneg_gtz16",
    "vneg_gtz32",
    "vneg_gtz8",
    "vsel",
    "vsub",
    "vsub_ge",
    "vsub_lt",
];

/// A read or a write of a register that has no parts.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub register: Register,
    pub cycle: u8,
    pub bypass: Option<Bypass>,
    /// Which part of its operand it is, if the result's parts depend on their own alone.
    pub lane: Option<u8>,
    /// A read of a vector of which the instruction keeps only some lanes, or a write of loaded data.
    pub is_data: bool,
}

pub(super) struct Flow {
    pub reads: Vec<Touch>,
    pub writes: Vec<Touch>,
    /// Whether it makes an [`AccessKind::Load`](bennu_core::AccessKind::Load).
    pub loads: bool,
    /// Whether its operands leave the core or steer it. A spill to the stack does neither.
    pub is_sink: bool,
}

#[derive(Default)]
pub(super) struct Decoded {
    pub flows: Vec<Flow>,
    /// Whether it stores at an offset from `sp`.
    pub spills: bool,
    /// Whether it reads a register of the tile.
    pub reads_tile: bool,
    /// Whether it is a lock request or a return, across which no vector is kept for later.
    pub ends_kernel: bool,
}

/// The bundles that have been decoded, by address.
#[derive(Default)]
pub(super) struct Program(Vec<Option<Box<Decoded>>>);

impl Program {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    pub fn at(&mut self, bytes: &[u8; PROGRAM_BYTES], pc: u32) -> &Decoded {
        let pc = pc as usize % PROGRAM_BYTES;
        if self.0.is_empty() {
            self.0.resize_with(PROGRAM_BYTES / 2, || None);
        }
        self.0[pc / 2].get_or_insert_with(|| {
            Box::new(
                Bundle::decode(&bytes[pc..])
                    .map(|it| decode(it.instructions()))
                    .unwrap_or_default(),
            )
        })
    }
}

fn decode(instructions: &[Instruction]) -> Decoded {
    let any = |test: fn(&Instruction) -> bool| instructions.iter().any(test);
    Decoded {
        flows: instructions.iter().filter(|it| !it.spec.is_nop()).map(flow).collect(),
        spills: any(is_spill),
        reads_tile: any(|it| it.spec.effect == Effect::TileLoad),
        ends_kernel: any(|it| it.spec.effect == Effect::Lock || it.spec.mnemonic == "ret"),
    }
}

fn is_spill(instruction: &Instruction) -> bool {
    instruction.spec.effect == Effect::Store && instruction.spec.syntax.contains("[sp")
}

fn flow(instruction: &Instruction) -> Flow {
    let spec = instruction.spec;
    let mut words = spec.mnemonic.split('.');
    let (verb, variant) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let is_fetch = ["4x", "compr", "sparse"].iter().any(|it| variant.starts_with(it));
    let loads = spec.effect == Effect::Load && !is_fetch;
    let operand =
        |position: usize| instruction.operands().get(position).copied().and_then(Operand::register);
    let result_parts = operand(0).map_or(0, |it| leaves(it).len());

    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for access in spec.timing {
        let Target::Operand(position) = access.target else { continue };
        let Some(whole) =
            operand(position).filter(|it| !matches!(it.family(), Family::Cr | Family::Sr))
        else {
            continue;
        };
        let (parts, is_vector) = (leaves(whole), is_vector(whole));
        let is_lanewise = is_vector && parts.len() == result_parts && LANEWISE.contains(&verb);
        let is_data = match access.write {
            true => spec.operands[position].direction == Direction::Out,
            false => is_vector && matches!(verb, "vshift" | "vsel"),
        };
        let touches = (0..).zip(parts).map(|(part, register)| Touch {
            register,
            cycle: access.cycle,
            bypass: access.bypass,
            lane: is_lanewise.then_some(part),
            is_data,
        });
        if access.write { &mut writes } else { &mut reads }.extend(touches);
    }
    let is_sink = match spec.effect {
        Effect::Store => !is_spill(instruction),
        Effect::LoadStore | Effect::TileStore | Effect::StreamOut | Effect::CascadeOut => true,
        Effect::Lock | Effect::Branch => true,
        _ => writes.iter().any(|it| it.register == Register::LC),
    };
    Flow { reads, writes, loads, is_sink }
}

pub(super) fn is_vector(register: Register) -> bool {
    register.bits() >= u128::BITS && register.family() != Family::Dim3
}

fn leaves(register: Register) -> Vec<Register> {
    match register.parts() {
        [] => vec![register],
        parts => parts.iter().copied().flat_map(leaves).collect(),
    }
}
