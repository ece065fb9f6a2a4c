//! Makes explicit what the machine needs: particular registers, moves and mode settings.

use bennu_isa::{OperandKind, Register, Target};
use foldhash::HashMap;

use super::op::{Arg, Number, Op};
use super::program::{Item, Program};
use super::registers::{File, Part, Registers};

/// Narrows each register to those that its instructions can name, with a copy where none is left.
pub fn constrain(program: &mut Program) {
    program.rewrite(|mut op, registers, ops| {
        for position in 0..op.specs.first().map_or(0, |spec| spec.operands.len()) {
            let operands = op.specs[0].operands;
            let (Some(mut part), OperandKind::Register(class)) =
                (op.args[position].part(), operands[position].kind)
            else {
                continue;
            };
            let fitting = |part: Part, registers: &Registers| {
                let info = registers[part.of];
                info.allowed & info.kind.fitting(part.leaves, class)
            };
            let shares_result = position > 0 && operands[position].bits == operands[0].bits;
            let stand_in = match (op.args[position], op.args[0], class.registers().count()) {
                (Arg::Read(_), _, 1) => class.registers().next().map(Part::pinned),
                (Arg::Read(_), Arg::Write(result), _) if shares_result => Some(result),
                (Arg::Read(_), ..) if fitting(part, registers) == 0 => {
                    Some(registers.fresh(registers.kind_like(part)))
                }
                _ => None,
            };
            if let Some(stand_in) = stand_in {
                ops.push(Op::copy(stand_in, part, op.site));
                (op.args[position], part) = (Arg::Read(stand_in), stand_in);
            }
            registers[part.of].allowed = fitting(part, registers);
        }
        ops.push(op);
    });
}

/// Turns the copies that coalescing left into moves.
pub fn lower_copies(program: &mut Program) {
    program.rewrite(|op, registers, ops| {
        let Some((to, from)) = op.as_copy() else { return ops.push(op) };
        let (name, widest) = match [to, from].map(|part| registers.file(part.first())) {
            [Some(File::Am), Some(File::Am)] => ("vmov", 4),
            [Some(File::W | File::Am | File::Q), _] => ("vmov", 2),
            _ => ("mov", 1),
        };
        let width = to.width().min(widest);
        for index in 0..to.width() / width {
            let args = [Arg::Write(to.piece(index, width)), Arg::Read(from.piece(index, width))];
            ops.push(Op::new(&[name], &args, registers, op.site));
        }
    });
}

/// The values that `op` needs in control registers. Unsigned lanes use the instructions that ask a
/// register for the sign, and signed lanes those that do not.
fn needed_modes(op: &Op) -> impl Iterator<Item = (Register, u8)> {
    let fixed = op.specs[0].timing.iter().filter_map(|access| match access.target {
        Target::Register(
            register @ (Register::CR_VADD_SIGN
            | Register::CR_SRS_SIGN
            | Register::CR_UPS_SIGN
            | Register::CR_PACK_SIGN
            | Register::CR_UNPACK_SIGN),
        ) => Some((register, 0)),
        Target::Register(register @ (Register::CR_SCD_EN | Register::CR_MCD_EN)) => {
            Some((register, 1))
        }
        _ => None,
    });
    let chosen = [(Register::CR_RND, op.modes.rounding), (Register::CR_SAT, op.modes.saturation)];
    fixed.chain(chosen.into_iter().filter_map(|(register, value)| Some((register, value?))))
}

/// What the control registers are known to hold.
#[derive(Default)]
struct Settings(HashMap<Register, u8>);

impl Settings {
    fn set(
        &mut self,
        (register, value): (Register, u8),
        user: &Op,
        registers: &Registers,
    ) -> Option<Op> {
        let number = Number::Known(value.into());
        (self.0.insert(register, value) != Some(value))
            .then(|| Op::constant(Part::pinned(register), number, registers, user.site))
    }

    fn with_settings(&mut self, op: Op, registers: &Registers) -> Vec<Op> {
        let mut ops: Vec<_> =
            needed_modes(&op).filter_map(|it| self.set(it, &op, registers)).collect();
        ops.push(op);
        ops
    }
}

/// Sets each control register before the first instruction of a block that needs it changed.
pub fn set_modes(program: &mut Program) {
    let registers = &program.registers;
    for block in &mut program.blocks {
        let mut settings = Settings::default();
        for item in std::mem::take(&mut block.items) {
            match item {
                Item::Op(op) => {
                    block
                        .items
                        .extend(settings.with_settings(op, registers).into_iter().map(Item::Op));
                }
                Item::Loop(mut it) => {
                    // The first iteration starts with the settings that each leaves for the next.
                    let mut seen = Vec::new();
                    for op in it.body.iter().rev() {
                        for mode in needed_modes(op) {
                            if !seen.contains(&mode.0) {
                                seen.push(mode.0);
                                block.items.extend(settings.set(mode, op, registers).map(Item::Op));
                            }
                        }
                    }
                    let body = it.body.into_iter();
                    it.body = body.flat_map(|op| settings.with_settings(op, registers)).collect();
                    block.items.push(Item::Loop(it));
                }
            }
        }
    }
}
