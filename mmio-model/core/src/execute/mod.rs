//! What each operation computes: the one definition that both executors use.
//!
//! Everything is inlined, so that the fast path gets a small handler by passing a constant
//! operation.

pub(crate) mod exchange;
pub(crate) mod mac;
pub(crate) mod memory;
pub(crate) mod scalar;
pub(crate) mod vector;

use bennu_vector::{Datapath, FloatShape, MacShape, W};

use crate::operation::Operation;
use crate::outside::Outside;
use crate::place::Place;
use crate::registers::RegisterFile;
use crate::step::{MAX_INPUTS, MAX_OUTPUTS, Step};

/// Where in the register file a step's operands are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slots {
    pub inputs: [u16; MAX_INPUTS],
    pub outputs: [u16; MAX_OUTPUTS],
    pub immediate: u32,
}

impl Slots {
    /// The step's own places.
    pub fn of(step: &Step) -> Self {
        Self::with(step, |place| place)
    }

    /// Places that stand in for the step's.
    pub fn with(step: &Step, mut stand_in: impl FnMut(Place) -> Place) -> Self {
        let mut slots = Self { immediate: step.immediate, ..Self::default() };
        for (slot, input) in slots.inputs.iter_mut().zip(&step.inputs) {
            *slot = stand_in(input.place).offset;
        }
        for (slot, output) in slots.outputs.iter_mut().zip(&step.outputs) {
            *slot = stand_in(output.place).offset;
        }
        slots
    }
}

/// A step's operands by position. An output may be one of the inputs, so an operation reads all
/// that it needs before it writes.
pub(crate) struct Operands<'a> {
    pub slots: &'a Slots,
    pub file: &'a mut RegisterFile,
}

impl Operands<'_> {
    #[inline(always)]
    pub fn scalar(&self, input: usize) -> u32 {
        self.file.scalar(self.slots.inputs[input])
    }

    /// An operand that is a register or an immediate.
    #[inline(always)]
    fn scalar_or_immediate(&self, input: usize) -> u32 {
        self.scalar(input).wrapping_add(self.slots.immediate)
    }

    /// The low bit of a control register or a condition.
    #[inline(always)]
    fn flag(&self, input: usize) -> bool {
        self.scalar(input) & 1 == 1
    }

    /// A scalar, or a pair of them.
    #[inline(always)]
    fn scalars(&self, input: usize, pair: bool) -> u64 {
        let offset = self.slots.inputs[input];
        if pair { u64::from_le_bytes(self.file.part(offset)) } else { self.scalar(input).into() }
    }

    #[inline(always)]
    fn vector<const N: usize>(&self, input: usize) -> &[W; N] {
        self.file.vector(self.slots.inputs[input])
    }

    #[inline(always)]
    fn set_scalar(&mut self, output: usize, value: u32) {
        self.file.set_scalar(self.slots.outputs[output], value);
    }

    #[inline(always)]
    fn set_scalars(&mut self, output: usize, pair: bool, value: u64) {
        if pair {
            self.file.set_part(self.slots.outputs[output], value.to_le_bytes());
        } else {
            self.set_scalar(output, value as u32);
        }
    }

    #[inline(always)]
    fn set_vector<const N: usize>(&mut self, output: usize, value: [W; N]) {
        self.file.set_vector(self.slots.outputs[output], value);
    }

    /// ORs sticky flags into a status register.
    #[inline(always)]
    fn raise(&mut self, output: usize, flags: u32) {
        let offset = self.slots.outputs[output];
        self.file.set_scalar(offset, self.file.scalar(offset) | flags);
    }
}

/// Performs any operation.
pub(crate) fn execute<O: Outside>(
    datapath: impl Datapath,
    operation: Operation,
    slots: &Slots,
    file: &mut RegisterFile,
    outside: &mut O,
) -> Result<(), O::Interruption> {
    let operands = &mut Operands { slots, file };
    match operation {
        Operation::Scalar(operation) => scalar::execute(operation, operands),
        Operation::Memory(operation) => memory::execute(operation, operands, outside)?,
        Operation::Exchange(operation) => exchange::execute(operation, operands, outside)?,
        Operation::Vector(operation) => vector::execute(datapath, operation, operands),
        Operation::Mac(op) => {
            mac::integer(datapath, op, MacShape::decode(mac::configuration(operands)), operands);
        }
        Operation::FloatMac(op) => {
            mac::float(datapath, op, FloatShape::decode(mac::configuration(operands)), operands);
        }
    }
    Ok(())
}
