//! Lowers instructions into steps, with the times that the instruction table gives.
//!
//! An instruction is told by the words of its mnemonic and the names of its operands, so the many
//! addressing forms of one access share their code. A test lowers every row of the table.

mod exchange;
mod memory;
mod operands;
mod scalar;
mod vector;

use bennu_isa::{Bundle, Effect, Instruction, Register, Slot};

use crate::Classes;
use crate::operation::{Operation, Scalar};
use crate::place::{FIRST_TEMPORARY, Place};
use crate::step::{Input, Output, Step};

/// The steps of one bundle, in order.
pub(crate) struct Lowered {
    pub steps: Vec<Step>,
    pub flow: Flow,
    pub classes: Classes,
    pub loop_setup: LoopSetup,
    /// The steps of one instruction pass values through temporaries below this offset.
    pub temporaries_end: u16,
}

/// What a bundle tells the sequencer.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Next,
    /// A jump to this address.
    Jump(u32),
    /// A jump whose target, or that it is not taken, one of the steps works out.
    Branch,
    Done,
}

/// Which registers of the hardware loop a bundle writes.
#[derive(Clone, Copy, Default)]
pub(crate) struct LoopSetup {
    pub start_or_count: bool,
    /// `le`, with its value if that is a constant.
    pub end: Option<Option<u32>>,
}

/// One instruction being lowered into its bundle's steps.
struct Lowering<'a> {
    instruction: &'a Instruction,
    bundle: &'a mut Lowered,
    pc: u32,
}

/// Lowers the bundle at `pc` in `program`. A branch leaves its outcome in `jump_target`.
pub(crate) fn lower(bundle: &Bundle, program: &[u8], pc: u32, jump_target: Place) -> Lowered {
    let mut lowered = Lowered {
        steps: Vec::new(),
        flow: Flow::Next,
        classes: Classes::empty(),
        loop_setup: LoopSetup::default(),
        temporaries_end: FIRST_TEMPORARY,
    };
    for instruction in bundle.instructions().iter().filter(|it| !it.spec.is_nop()) {
        lowered.classes |= Classes::of(instruction);
        let mut lowering = Lowering { instruction, bundle: &mut lowered, pc };
        let words: heapless::Vec<&str, 6> = instruction.spec.mnemonic.split('.').collect();
        match instruction.spec.effect {
            Effect::Branch => {
                let delay_slots = instruction.spec.delay_slots;
                let after = address_after(program, pc + bundle.size() as u32, delay_slots);
                lowering.jump(words[0], jump_target, after);
            }
            Effect::Load | Effect::Store | Effect::LoadStore => lowering.access(&words),
            Effect::None if words[0].starts_with("padd") => lowering.post_modify(),
            Effect::None if instruction.spec.slot == Slot::Vec => lowering.accumulator(&words),
            Effect::None if words[0].starts_with('v') => lowering.vector(&words),
            Effect::None => lowering.scalar(&words),
            _ => lowering.exchange(&words),
        }
    }
    lowered.loop_setup = loop_setup(&lowered.steps);
    lowered
}

/// Where the `bundles` bundles from `address` end. Bytes that do not decode fault when they issue.
fn address_after(program: &[u8], address: u32, bundles: u8) -> u32 {
    (0..bundles).fold(address, |address, _| {
        let bundle = program.get(address as usize..).and_then(|bytes| Bundle::decode(bytes).ok());
        address + bundle.map_or(0, |bundle| bundle.size() as u32)
    })
}

fn loop_setup(steps: &[Step]) -> LoopSetup {
    let writer = |register| {
        let writes =
            |step: &&Step| step.outputs.iter().any(|it| Some(it.place) == Place::of(register));
        steps.iter().rfind(writes)
    };
    let constant = |step: &Step| match step.operation {
        Operation::Scalar(Scalar::Move(width))
            if step.inputs.iter().all(|it| it.place == Place::ZERO) =>
        {
            Some(width.fit(step.immediate))
        }
        _ => None,
    };
    LoopSetup {
        start_or_count: writer(Register::LS).or(writer(Register::LC)).is_some(),
        end: writer(Register::LE).map(constant),
    }
}

impl Lowering<'_> {
    /// Adds a step, and returns it for its immediate and its time outside.
    fn step(
        &mut self,
        operation: impl Into<Operation>,
        inputs: &[Input],
        outputs: &[Output],
    ) -> &mut Step {
        self.bundle
            .steps
            .push_mut(Step { pc: self.pc as u16, ..Step::new(operation, inputs, outputs) })
    }

    /// The table has a row that this module does not know.
    fn unknown(&self) -> ! {
        unreachable!("no lowering for {}", self.instruction)
    }
}

#[cfg(test)]
mod tests {
    use bennu_isa::Spec;

    use super::*;
    use crate::step::{PIPELINE_CYCLES, Phase, Time};

    #[test]
    fn every_instruction_lowers_to_steps_that_read_before_they_write() {
        let mut seed = 1u64;
        let mut random = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            seed.rotate_left(32)
        };
        for spec in Spec::all().iter().filter(|spec| !spec.is_nop()).flat_map(|spec| [spec; 20]) {
            let instruction = Instruction::random(spec, &mut random);
            let lowered =
                lower(&Bundle::new(&[instruction]).unwrap(), &[], 0, Place::jump_target(0));
            assert!(
                !lowered.steps.is_empty() || matches!(lowered.flow, Flow::Jump(_)),
                "{instruction}"
            );
            for step in &lowered.steps {
                let execution = step.execution();
                assert!(
                    step.outputs.iter().all(|output| output.time >= execution),
                    "{instruction}"
                );
                assert!(step.outside.is_none_or(|time| time == execution), "{instruction}");
                assert!(step.last() <= Time::new(PIPELINE_CYCLES, Phase::Stall), "{instruction}");
            }
        }
    }
}
