//! Finds the instructions that matter.

use crate::program::{Arg, Instruction, Kind, Span};

/// For each instruction that is needed, the positions of those that use it, last first.
///
/// A write to the file is needed unless another replaces it before anything can look.
pub(crate) fn uses(instructions: &[Instruction]) -> Vec<Option<Vec<usize>>> {
    let mut uses: Vec<Option<Vec<usize>>> = vec![None; instructions.len()];
    let mut replaced: Vec<Span> = Vec::new();
    for (position, instruction) in instructions.iter().enumerate().rev() {
        let has_effect = match instruction.kind {
            Kind::Write(span) => {
                let is_replaced = replaced.iter().any(|later| later.contains(span));
                replaced.extend((!is_replaced).then_some(span));
                !is_replaced
            }
            Kind::Read(span) if uses[position].is_some() => {
                replaced.retain(|later| !later.overlaps(span));
                true
            }
            Kind::Exit(..) | Kind::Call { .. } | Kind::Repeat(_) => {
                replaced.clear();
                true
            }
            Kind::Changed(_) => true,
            Kind::Perform(_) => matches!(instruction.args[..], [Arg::Memory(_), Arg::Value(_)]),
            Kind::Read(_) | Kind::Compute { .. } | Kind::Constant(_) => false,
        };
        if has_effect {
            uses[position].get_or_insert_default();
        }
        if uses[position].is_some() {
            for value in instruction.uses() {
                uses[value.index()].get_or_insert_default().push(position);
            }
        }
    }
    uses
}
