//! The compiler: from traced instructions on virtual registers to bundles.

mod coalesce;
mod colour;
mod combine;
mod counts;
mod dependence;
mod emit;
mod layout;
mod live;
mod lower;
mod modulo;
pub mod op;
mod optimise;
pub mod order;
mod pipeline;
pub mod program;
pub mod registers;
mod resources;
mod schedule;
mod spill;
mod timeline;
mod timing;

use bennu_isa::Register;

use super::{Compiled, KernelError, KernelErrorKind};
use op::{Number, Op};
use program::{Item, Program};
use registers::Part;

/// Program memory holds no more instructions than this, at six to a line.
pub const MAX_INSTRUCTIONS: usize = 6 * 1024;

pub fn compile(mut program: Program) -> Result<Compiled, KernelError> {
    optimise::optimise(&mut program);
    combine::combine(&mut program);
    lower::constrain(&mut program);
    coalesce::coalesce(&mut program);
    counts::check_counts(&mut program);
    lower::lower_copies(&mut program);
    lower::set_modes(&mut program);
    let (sequential, colours) = spill::spill_until_fit(&mut program)?;
    set_stack_pointer(&mut program);
    let schedule = schedule::schedule(&mut program, &sequential, colours);
    emit::emit(&program, &schedule)
}

fn check_size(program: &Program) -> Result<(), KernelError> {
    match program.ops().nth(MAX_INSTRUCTIONS) {
        Some(op) => {
            let kind = KernelErrorKind::TooManyInstructions { limit: MAX_INSTRUCTIONS };
            Err(KernelError::new(kind, Some(op.site.location)))
        }
        None => Ok(()),
    }
}

/// Spills lie below the stack pointer, which never moves; external functions build upwards from it.
fn set_stack_pointer(program: &mut Program) {
    let bytes =
        program.scalar_spill_bytes + program.vector_spill_bytes + program.external_stack_bytes;
    let site = program.ops().next().map(|op| op.site);
    if let Some(site) = site.filter(|_| bytes > 0) {
        let op = Op::constant(
            Part::pinned(Register::SP),
            Number::StackPointer,
            &program.registers,
            site,
        );
        program.blocks[0].items.insert(0, Item::Op(op));
    }
}
