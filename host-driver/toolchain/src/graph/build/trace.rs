//! Follows a node through one run, to check it and to learn the order of its lock operations.

use crate::graph::describe::{Graph, Node, Passed, Place, Scalar, Slice, Step, Value};
use crate::graph::error::{Problem, Resource, Result, inside, whole};
use crate::kernel::{Kernel, Port};

const MAX_STEPS: u64 = 1 << 26;
const MAX_NESTING: usize = 32;
/// Vector loads and stores round their addresses down to this.
const VECTOR_ALIGNMENT: i32 = 32;

/// A core's acquiring or releasing of one object.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub port: u16,
    pub is_release: bool,
}

/// What a node does with one of its ports.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    /// In a run.
    pub objects: u64,
    /// The most that it holds at once.
    pub held: usize,
    /// The most objects that it has sent and reads again.
    pub behind: usize,
    /// The most that must be in the queue together: those held, and those sent and still read.
    pub span: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Trace {
    pub events: Vec<Event>,
    pub ports: Vec<Usage>,
}

struct Tracer<'a> {
    graph: &'a Graph,
    node: &'a Node,
    /// For each step that opens a loop or condition, the step that closes it.
    closes: Vec<usize>,
    indices: Vec<i32>,
    holding: Vec<usize>,
    steps: u64,
    trace: Trace,
}

pub(super) fn trace(graph: &Graph, node: &Node) -> Result<Trace> {
    Resource::Streams.check(None, node.ports.len(), u16::MAX, || node.title())?;
    for step in &node.steps {
        if let Step::Call(kernel, operands) = step {
            check_signature(node, kernel, operands)?;
        }
    }
    let mut tracer = Tracer {
        graph,
        node,
        closes: closes(node)?,
        indices: Vec::new(),
        holding: vec![0; node.ports.len()],
        steps: 0,
        trace: Trace { events: Vec::new(), ports: vec![Usage::default(); node.ports.len()] },
    };
    tracer.run(0, node.steps.len())?;
    match tracer.holding.iter().position(|&objects| objects > 0) {
        Some(port) => {
            let (stream, objects) = (tracer.stream_name(port), tracer.holding[port] as u64);
            Err(Problem::StillHeld { stream, objects }.of(node.title()))
        }
        None => Ok(tracer.trace),
    }
}

/// For each step that opens a loop or condition, the step that closes it.
pub(super) fn closes(node: &Node) -> Result<Vec<usize>> {
    let (mut closes, mut open) = (vec![0; node.steps.len()], Vec::new());
    let (mut opened, mut closed, mut is_nested) = (0, 0, true);
    for (at, step) in node.steps.iter().enumerate() {
        match step {
            Step::Repeat(_) | Step::When(_) => {
                opened += 1;
                open.push(at);
                Resource::Nesting.check(None, open.len(), MAX_NESTING, || node.title())?;
            }
            Step::Close => {
                closed += 1;
                is_nested &= open.pop().map(|start| closes[start] = at).is_some();
            }
            _ => {}
        }
    }
    if is_nested && open.is_empty() {
        Ok(closes)
    } else {
        Err(Problem::Nesting { opened, closed }.of(node.title()))
    }
}

fn check_signature(node: &Node, kernel: &Kernel, operands: &[Passed]) -> Result<()> {
    let title = || format!("kernel {:?} in {}", kernel.name(), node.title());
    let (expected, given) = (kernel.ports().len(), operands.len());
    if expected != given {
        return Err(Problem::Count { what: "operands", expected, given }.of(title()));
    }
    for (position, (port, operand)) in kernel.ports().iter().zip(operands).enumerate() {
        let wrong = |expected| Err(Problem::Argument { position, expected }.of(title()));
        let (element, rows, slices) = match (port, operand) {
            (Port::Scalar { .. }, Passed::Scalar(_)) => continue,
            (Port::Scalar { .. }, _) => return wrong("a scalar"),
            (_, Passed::Scalar(_)) => return wrong("an object or memory"),
            (Port::Input { element, rows }, Passed::Buffers(slices)) => (element, *rows, slices),
            (Port::Output { element }, Passed::Buffers(slices)) => (element, 1, slices),
        };
        if slices.len() != rows {
            let problem = Problem::Count { what: "rows", expected: rows, given: slices.len() };
            return Err(problem.of(format!("argument {position} of {}", title())));
        }
        for slice in slices {
            if slice.node != node.id {
                return Err(Problem::Foreign.of(format!("argument {position} of {}", title())));
            }
            let what = || format!("the size of argument {position} of {}", title());
            whole(slice.bytes as u64, element.bytes() as u64, what)?;
        }
    }
    Ok(())
}

impl Tracer<'_> {
    fn run(&mut self, mut at: usize, end: usize) -> Result<()> {
        let node = self.node;
        while at < end {
            self.count(1)?;
            match &node.steps[at] {
                Step::Repeat(count) => {
                    let count = self.evaluate(count)?.max(0);
                    self.count(count as u64)?;
                    for index in 0..count {
                        self.indices.push(index);
                        self.run(at + 1, self.closes[at])?;
                        self.indices.pop();
                    }
                    at = self.closes[at];
                }
                Step::When(condition) if self.evaluate(condition)? == 0 => at = self.closes[at],
                Step::When(_) | Step::Close => {}
                &Step::Acquire(port) => {
                    self.holding[port] += 1;
                    let usage = &mut self.trace.ports[port];
                    usage.objects += 1;
                    usage.held = usage.held.max(self.holding[port]);
                    usage.span = usage.span.max(usage.held);
                    self.trace.events.push(Event { port: port as u16, is_release: false });
                }
                &Step::Release(port) => {
                    let not_held = || Problem::NotHeld(self.stream_name(port)).of(node.title());
                    self.holding[port] = self.holding[port].checked_sub(1).ok_or_else(not_held)?;
                    self.trace.events.push(Event { port: port as u16, is_release: true });
                }
                Step::Call(kernel, operands) => self.call(kernel, operands)?,
            }
            at += 1;
        }
        Ok(())
    }

    fn call(&mut self, kernel: &Kernel, operands: &[Passed]) -> Result<()> {
        for (port, operand) in kernel.ports().iter().zip(operands) {
            match operand {
                Passed::Buffers(slices) => {
                    let is_read = matches!(port, Port::Input { .. });
                    slices.iter().try_for_each(|slice| self.reach(kernel, slice, is_read))?;
                }
                Passed::Scalar(Scalar::Value(value)) => _ = self.evaluate(value)?,
                Passed::Scalar(Scalar::Parameter(..)) => {}
            }
        }
        Ok(())
    }

    /// Checks that the core may use `slice` now.
    fn reach(&mut self, kernel: &Kernel, slice: &Slice, is_read: bool) -> Result<()> {
        let node = self.node;
        let user = || format!("kernel {:?} in {}", kernel.name(), node.title());
        let size = match slice.place {
            Place::Block(block) => node.blocks[block].bytes,
            Place::Object { port, ref index } => {
                let (index, holding) = (i64::from(self.evaluate(index)?), self.holding[port]);
                let usage = &mut self.trace.ports[port];
                let behind = usize::try_from(-index).unwrap_or(0);
                // Only the core itself overwrites what it has sent, so it may still read that.
                let may_look_back = is_read && node.ports[port].is_output;
                if may_look_back && (1..=usage.objects as usize - holding).contains(&behind) {
                    usage.behind = usage.behind.max(behind);
                    usage.span = usage.span.max(behind + holding);
                } else {
                    inside(index, index + 1, holding, || {
                        let stream = self.stream_name(port);
                        format!("among the held objects of {stream}, the one for {}", user())
                    })?;
                }
                node.ports[port].stream.bytes
            }
        };
        let offset = self.evaluate(&slice.offset)?;
        let end = i128::from(offset) + slice.bytes as i128;
        inside(offset, end, size, || format!("the part for {}", user()))?;
        if offset > 0 {
            let what = || format!("the offset of a part for {}", user());
            whole(offset as u64, VECTOR_ALIGNMENT as u64, what)?;
        }
        Ok(())
    }

    fn evaluate(&self, value: &Value) -> Result<i32> {
        value.evaluate(&self.indices).ok_or_else(|| Problem::Arithmetic.of(self.node.title()))
    }

    fn count(&mut self, steps: u64) -> Result<()> {
        self.steps += steps;
        Ok(Resource::Steps.check(None, self.steps, MAX_STEPS, || self.node.title())?)
    }

    fn stream_name(&self, port: usize) -> String {
        self.graph.name_of(self.node.ports[port].stream)
    }
}
