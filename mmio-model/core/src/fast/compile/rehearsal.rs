//! Finds what a block's scalar inputs will be, by going through it on a copy of the registers.

use crate::execute::{Operands, Slots, memory, scalar};
use crate::operation::Operation;
use crate::outside::{Line, Outside, line_index};
use crate::registers::RegisterFile;
use crate::step::{MAX_INPUTS, Step};
use crate::{Answer, Memories, Request, Window};

/// The first word of each input of a step, and of its last output before it runs.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub inputs: [u32; MAX_INPUTS],
    pub flags: u32,
}

/// Memory that can be read but not changed.
struct Stage<'a, 'm> {
    memories: &'a Memories<'m>,
    line: Line,
}

impl Outside for Stage<'_, '_> {
    type Interruption = ();

    fn line(&mut self, address: u32, _bytes: u8, _store: bool) -> Result<&mut Line, ()> {
        let memory = self.memories[Window::of(address) as usize].as_deref().ok_or(())?;
        self.line = memory.bytes().as_chunks().0[line_index(address)];
        Ok(&mut self.line)
    }

    fn ask(&mut self, _request: Request) -> Result<Answer, ()> {
        Err(())
    }
}

/// A guess for each step. It leaves out stores and the vector unit, which seldom decide a mode; the
/// compiled code checks whatever it relies on.
pub(super) fn rehearse(steps: &[Step], file: &RegisterFile, memories: &Memories) -> Vec<Forecast> {
    let (mut file, mut stage) = (Box::new(file.clone()), Stage { memories, line: [0; _] });
    let forecast = |step: &Step| {
        let slots = Slots::of(step);
        let flags = step.outputs.last().map_or(0, |output| file.scalar(output.place.offset));
        let forecast = Forecast { inputs: slots.inputs.map(|offset| file.scalar(offset)), flags };
        let operands = &mut Operands { slots: &slots, file: &mut file };
        match step.operation {
            Operation::Scalar(operation) => scalar::execute(operation, operands),
            Operation::Memory(operation) => _ = memory::execute(operation, operands, &mut stage),
            _ => {}
        }
        forecast
    };
    steps.iter().map(forecast).collect()
}
