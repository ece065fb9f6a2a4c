//! A compiled program, its reports, and linking.

use std::fmt;
use std::panic::Location;

use bennu_isa::{Bundle, Instruction, Operand, OperandKind, Spec};

use super::{KernelError, KernelErrorKind};
use crate::Symbol;

/// An operand, which may wait for linking.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Known(Operand),
    /// The address of this byte of the private memory.
    Private(u32),
    Import(usize),
}

/// A bundle.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub size: usize,
    pub instructions: Vec<(&'static Spec, Vec<Field>)>,
}

/// A program for one core, ready to be [linked](Self::link).
///
/// Its constant tables, scratch buffers and stack form one block of *private memory*, which can be
/// put anywhere that the core reaches.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(super) rows: Vec<Row>,
    pub(super) data: Vec<u8>,
    pub(super) memory_bytes: u32,
    pub(super) stack_bytes: u32,
    pub(super) loops: Vec<LoopReport>,
    pub(super) symbols: Vec<Symbol>,
    pub(super) imports: Vec<String>,
}

/// What a core's memories must be loaded with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Program memory, from address 0.
    pub code: Vec<u8>,
    /// The start of the private memory. The rest of it may hold anything.
    pub data: Vec<u8>,
}

/// How well a loop was scheduled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopReport {
    /// The kernel that it is in.
    pub kernel: String,
    /// The line that began it.
    pub location: &'static Location<'static>,
    /// Its address in program memory.
    pub address: u32,
    /// The cycles from one iteration to the next. Only innermost loops have a fixed interval.
    pub interval: Option<u32>,
    /// How many iterations are under way at once.
    pub stages: u32,
    /// Why the interval is not shorter.
    pub bound: Bound,
}

/// What keeps a loop's interval from being shorter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// These issue slots are full.
    Slot(String),
    /// This port, as the instruction table names it, is always busy.
    Port(&'static str),
    /// One memory bank is accessed in every cycle.
    Bank,
    /// Each iteration waits for a result, or a register, of an earlier one.
    Recurrence,
    /// A tighter schedule needs more registers of this kind than there are.
    Registers(&'static str),
    /// The search found no tighter way to share the slots and ports.
    Packing,
    /// It has too few iterations to fill a deeper pipeline.
    Count,
    /// Its body is too long to pipeline.
    Size,
    /// Pipelining is turned off.
    NotPipelined,
    /// It holds another loop, a branch, a call or a lock, or has no count.
    Control,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slot(slots) => write!(f, "bound by issue in {slots}"),
            Self::Port(port) => write!(f, "bound by the {port} port"),
            Self::Bank => f.write_str("bound by a memory bank"),
            Self::Recurrence => f.write_str("bound by a dependence between iterations"),
            Self::Registers(file) => write!(f, "bound by the {file} registers"),
            Self::Packing => f.write_str("no tighter packing was found"),
            Self::Count => f.write_str("too few iterations for a deeper pipeline"),
            Self::Size => f.write_str("too long to pipeline"),
            Self::NotPipelined => f.write_str("pipelining is off"),
            Self::Control => f.write_str("not pipelined: it has a loop, branch, call or lock"),
        }
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{}): ", self.kernel, self.location.file(), self.location.line())?;
        if let Some(interval) = self.interval {
            write!(f, "interval {interval}, {} in flight, ", self.stages)?;
        }
        self.bound.fmt(f)
    }
}

impl Compiled {
    /// The size of its code, a multiple of 16.
    pub fn code_bytes(&self) -> u32 {
        self.rows.iter().map(|row| row.size as u32).sum()
    }

    /// The size of its private memory, a multiple of 32.
    pub fn memory_bytes(&self) -> u32 {
        self.memory_bytes
    }

    /// How much of the private memory, at its end, holds spilled values and external functions' stacks.
    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes
    }

    /// A report on each loop, in order of address.
    pub fn loops(&self) -> &[LoopReport] {
        &self.loops
    }

    /// Where each kernel's code is, in order of address.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Encodes the program, for private memory at `memory_address` in the core's address space.
    /// `resolve` gives the value of each [`symbol`](super::symbol) and external function.
    pub fn link(
        &self,
        memory_address: u32,
        resolve: impl Fn(&str) -> Option<u32>,
    ) -> Result<Image, KernelError> {
        let fail = |kind| KernelError::new(kind, None);
        if !memory_address.is_multiple_of(32) {
            return Err(fail(KernelErrorKind::Misaligned {
                address: memory_address as i32,
                alignment: 32,
            }));
        }
        let operand = |field: Field, kind: OperandKind| match field {
            Field::Known(operand) => Ok(operand),
            Field::Private(offset) => {
                Ok(Operand::Immediate(memory_address.wrapping_add(offset) as i32))
            }
            Field::Import(index) => {
                let symbol = self.imports[index].clone();
                let is_line = |it: u32| {
                    it.is_multiple_of(16) && it < bennu_regs::TileKind::Compute.program_bytes()
                };
                match resolve(&symbol) {
                    None => Err(fail(KernelErrorKind::UndefinedSymbol(symbol))),
                    Some(address) if kind == OperandKind::Address && !is_line(address) => {
                        Err(fail(KernelErrorKind::BadFunctionAddress { symbol, address }))
                    }
                    Some(value) => Ok(Operand::Immediate(value as i32)),
                }
            }
        };
        let mut code = Vec::new();
        for row in &self.rows {
            let mut instructions = Vec::new();
            for (spec, fields) in &row.instructions {
                let operands =
                    fields.iter().zip(spec.operands).map(|(&field, it)| operand(field, it.kind));
                let operands = operands.collect::<Result<Vec<_>, _>>()?;
                instructions.push(
                    Instruction::new(spec, &operands).expect("selection checked the operands"),
                );
            }
            let bundle = Bundle::new(&instructions).expect("scheduling gave each its own slot");
            code.extend(
                bundle.resized(row.size).expect("layout chose a size that exists").encode(),
            );
        }
        Ok(Image { code, data: self.data.clone() })
    }
}
