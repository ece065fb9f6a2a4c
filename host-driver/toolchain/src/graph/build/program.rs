//! Writes each core's main program in the kernel language, and compiles it.
//!
//! The program finds its parameters and the addresses of its objects in a frame at the start of its
//! memory, and its locks by symbols. So cores can share it, it can be compiled before memory is allocated, and allocation knows its stack.

use bennu_regs::{TileCoord, TileKind};

use super::design::{Core, CorePort};
use super::externals::Externals;
use super::placement::windows;
use super::trace::closes;
use super::{ALIGNMENT, Plan, WORD};
use crate::graph::describe::{Operator, Passed, Place, Scalar, Slice, Step, Term, Value};
use crate::graph::error::{GraphError, Resource, Result};
use crate::kernel::{self, Argument, Buffer, Compiled, Compiler, Int, Kernel, Pointer, Port, Var};

/// Where a core's address space shows the first of the four memories that it reaches.
const FIRST_WINDOW: usize = 0x4_0000;

/// The place of `tile` among those that the core at `core` reaches.
fn window(core: TileCoord, tile: TileCoord) -> usize {
    windows(core).iter().position(|&it| it == Some(tile)).expect("queues lie within reach")
}

/// The address at which the core at `core` sees the byte `address` of `tile`.
pub(super) fn seen_from(core: TileCoord, tile: TileCoord, address: usize) -> u32 {
    (FIRST_WINDOW + window(core, tile) * TileKind::Compute.data_bytes() as usize + address) as u32
}

/// The symbol that stands for the address of a node's own block of memory.
pub(super) fn block_symbol(block: usize) -> String {
    format!("memory.{block}")
}

/// A port's part of the frame: the addresses of its queue's objects, with enough of them repeated
/// at both ends that any object in use is a fixed distance from the oldest.
#[derive(Clone, Debug)]
pub(super) struct Ring {
    pub queue: usize,
    /// The slot that each word names.
    pub slots: Vec<usize>,
    /// The byte offset in the frame of the word for the first object of all.
    origin: usize,
    depth: usize,
    /// The symbols of the locks that it takes, and of those that it gives.
    locks: Vec<(String, String)>,
}

pub(super) struct Program {
    pub compiled: Compiled,
    pub externals: Externals,
    /// They follow the parameters in the frame.
    pub rings: Vec<Ring>,
    pub frame_bytes: usize,
    /// The symbol of each lock, and its number as the core sees it.
    pub locks: Vec<(String, u32)>,
}

struct Writer<'a> {
    core: &'a Core,
    closes: Vec<usize>,
    rings: &'a [Ring],
    frame: i32,
    /// For each port with several objects, the address of the word for the oldest.
    cursors: Vec<Option<Var<Int>>>,
}

pub(super) fn compile(plan: &Plan, index: usize, compiler: &mut Compiler) -> Result<Program> {
    let (core, tile) = (&plan.design.cores[index], plan.placement.tiles[index]);
    let mut numbers = Vec::new();
    let mut symbol = |lock: usize| {
        let (lock, name) = (plan.locks.all[lock], format!("lock.{}", numbers.len()));
        let first = window(tile, lock.tile) as u32 * u32::from(TileKind::Compute.locks());
        numbers.push((name.clone(), first + u32::from(lock.number)));
        name
    };
    let start = plan.locks.starts[index].map(&mut symbol);
    let mut words = core.parameters.len();
    let ring = |(port, usage): (usize, &super::trace::Usage)| {
        let (queue, handovers) = plan.locks.of_port(&plan.queues, CorePort { core: index, port });
        let depth = plan.queues[queue].depth;
        let count = usage.behind + depth + usage.held.saturating_sub(1);
        let slots = (0..count).map(|word| (word + depth - usage.behind) % depth).collect();
        let locks = handovers.iter().map(|it| (symbol(it.take), symbol(it.give))).collect();
        let origin = (words + usage.behind) * WORD;
        words += count;
        Ring { queue, slots, origin, depth, locks }
    };
    let rings: Vec<_> = core.trace.ports.iter().enumerate().map(ring).collect();

    let (closes, frame) = (closes(&core.node)?, seen_from(tile, tile, 0) as i32);
    let compiled = compiler.compile(|| {
        let cursor =
            |it: &Ring| (it.depth > 1).then(|| Var::new(Int::from(frame + it.origin as i32)));
        let cursors = rings.iter().map(cursor).collect();
        let writer = Writer { core, closes, rings: &rings, frame, cursors };
        kernel::forever(|| {
            start.iter().for_each(|start| kernel::hand_over(start, true));
            writer.steps(0, core.node.steps.len(), &[]);
        });
    });
    let compiled = compiled.map_err(|error| core.refusal(error))?;
    let room = TileKind::Compute.program_bytes();
    let externals = Externals::of(core)?;
    let bytes = compiled.code_bytes().saturating_add(externals.code_bytes);
    Resource::ProgramMemory.check(Some(tile), bytes, room, || core.kernels.join(", "))?;
    Ok(Program {
        compiled,
        externals,
        locks: numbers,
        rings,
        frame_bytes: (words * WORD).next_multiple_of(ALIGNMENT),
    })
}

impl Program {
    /// The data of its external kernels, and then its own tables and stack.
    pub fn private_bytes(&self) -> usize {
        self.externals.memory_bytes
            + (self.compiled.memory_bytes() as usize).next_multiple_of(ALIGNMENT)
    }
}

impl Core {
    pub fn refusal(&self, error: kernel::KernelError) -> GraphError {
        GraphError::Kernel { node: self.node.title(), error: error.into() }
    }
}

impl Writer<'_> {
    fn steps(&self, mut at: usize, end: usize, indices: &[Int]) {
        while at < end {
            let close = self.closes[at];
            match &self.core.node.steps[at] {
                Step::Repeat(count) => kernel::repeat(value(count, indices), |index| {
                    self.steps(at + 1, close, &[indices, &[index]].concat());
                }),
                Step::When(condition) => {
                    kernel::when(value(condition, indices), || self.steps(at + 1, close, indices));
                }
                Step::Close => {}
                &Step::Acquire(port) => {
                    self.rings[port]
                        .locks
                        .iter()
                        .for_each(|(take, _)| kernel::hand_over(take, true));
                }
                &Step::Release(port) => self.release(port),
                Step::Call(kernel, operands) => self.call(kernel, operands, indices),
            }
            at = at.max(close) + 1;
        }
    }

    fn release(&self, port: usize) {
        let ring = &self.rings[port];
        ring.locks.iter().for_each(|(_, give)| kernel::hand_over(give, false));
        if let Some(cursor) = self.cursors[port] {
            let first = self.frame + ring.origin as i32;
            let last = first + ((ring.depth - 1) * WORD) as i32;
            let now = cursor.get();
            cursor.set(match ring.depth {
                2 => now ^ (first ^ last),
                _ => now.eq(last).select(Int::from(first), now + WORD as i32),
            });
        }
    }

    fn call(&self, kernel: &Kernel, operands: &[Passed], indices: &[Int]) {
        // The compiler takes two buffers to be apart, so the same bytes must be the same buffer.
        let mut made: Vec<(&Slice, Buffer)> = Vec::new();
        let mut arguments = Vec::new();
        for (port, operand) in kernel.ports().iter().zip(operands) {
            arguments.push(match (port, operand) {
                (
                    Port::Input { element, .. } | Port::Output { element },
                    Passed::Buffers(slices),
                ) => {
                    let mut buffers = Vec::new();
                    for slice in slices {
                        let known = made.iter().find(|it| it.0 == slice);
                        let buffer = known.map(|it| it.1.cast(*element)).unwrap_or_else(|| {
                            let length = slice.bytes / element.bytes();
                            Buffer::at(self.address(slice, indices), *element, length)
                        });
                        made.push((slice, buffer));
                        buffers.push(buffer);
                    }
                    match buffers[..] {
                        [only] => Argument::Buffer(only),
                        _ => Argument::Rows(buffers),
                    }
                }
                (_, Passed::Scalar(scalar)) => Argument::Scalar(self.scalar(scalar, indices)),
                (_, Passed::Buffers(_)) => unreachable!("the trace has checked the signature"),
            });
        }
        kernel.call(&arguments);
        kernel::fence();
    }

    fn address(&self, slice: &Slice, indices: &[Int]) -> Int {
        let start = match slice.place {
            Place::Block(block) => kernel::symbol(&block_symbol(block)),
            Place::Object { port, ref index } => {
                let origin = Int::from(self.frame + self.rings[port].origin as i32);
                let oldest = self.cursors[port].map_or(origin, |cursor| cursor.get());
                Pointer::<i32>::at(oldest).read(value(index, indices))
            }
        };
        start + value(&slice.offset, indices)
    }

    fn scalar(&self, scalar: &Scalar, indices: &[Int]) -> Int {
        match scalar {
            Scalar::Value(it) => value(it, indices),
            Scalar::Parameter(name, _) => {
                let word = self.core.parameters.iter().take_while(|it| it.0 != *name).count();
                Pointer::<i32>::at(self.frame).read(word as i32)
            }
        }
    }
}

/// The trace has evaluated all that a run does, so whatever is invalid here is never reached.
fn value(it: &Value, indices: &[Int]) -> Int {
    match &it.0 {
        &Term::Constant(constant) => constant.into(),
        &Term::Index(level) => indices.get(level).copied().unwrap_or_else(|| 0.into()),
        Term::Invalid => 0.into(),
        Term::Operation(operator, operands, _) => {
            let (a, b) = (value(&operands[0], indices), value(&operands[1], indices));
            match operator {
                Operator::Add => a + b,
                Operator::Sub => a - b,
                Operator::Mul => a * b,
                Operator::Div => a / b,
                Operator::Rem => a % b,
                Operator::Min => a.min(b),
                Operator::Max => a.max(b),
                Operator::Less => a.lt(b),
            }
        }
    }
}
