//! Nodes: a core with its own loop nest, which takes and sends objects at any rates.

use bennu_regs::TileCoord;

use super::operand::{Passed, Place};
use super::{Graph, Index, Operand, Stream, Value, fresh_id};
use crate::graph::error::Problem;
use crate::kernel::{Kernel, Port};

/// What one core does in a run: loops, objects taken and sent, and calls of kernels.
///
/// The builder follows these steps itself, so it refuses a node that takes more than it is sent,
/// uses an object that it does not hold, or would deadlock.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) id: u32,
    pub(crate) name: String,
    pub(crate) tile: Option<TileCoord>,
    pub(crate) ports: Vec<NodePort>,
    pub(crate) blocks: Vec<Block>,
    /// Flat, with each loop and condition ended by a [`Step::Close`].
    pub(crate) steps: Vec<Step>,
    /// For each loop or condition that is open, whether it is a loop.
    open: Vec<bool>,
}

/// A node of a graph, for joining it to another by cascade or stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId {
    graph: u32,
    index: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NodePort {
    pub stream: Stream,
    pub is_output: bool,
}

/// Memory of the node's own, and what it starts with.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub bytes: usize,
    pub contents: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(crate) enum Scalar {
    Value(Value),
    /// Its name and its default.
    Parameter(String, i32),
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Repeat(Value),
    When(Value),
    Close,
    Acquire(usize),
    Release(usize),
    Call(Kernel, Vec<Passed>),
}

/// A connection between two cores that their kernels use directly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub from: usize,
    pub to: usize,
    pub is_cascade: bool,
}

impl Scalar {
    /// The run-time parameter that a scalar becomes when nothing is said of it.
    pub fn implied(kernel: &Kernel, scalar: &str, default: i32) -> Self {
        Self::Parameter(format!("{}.{scalar}", kernel.name()), default)
    }
}

impl Node {
    /// A node that does nothing yet.
    pub fn new(name: &str) -> Self {
        Self {
            id: fresh_id(),
            name: name.into(),
            tile: None,
            ports: Vec::new(),
            blocks: Vec::new(),
            steps: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Pins the node to a compute tile.
    pub fn on(&mut self, column: u8, row: u8) {
        self.tile = Some(TileCoord::new(column, row));
    }

    /// Memory that keeps its contents between calls and runs. What it starts with is not defined.
    pub fn scratch(&mut self, bytes: usize) -> Operand {
        self.block(Block { bytes, contents: Vec::new() })
    }

    /// Memory that holds `contents` when the application is loaded.
    pub fn table(&mut self, contents: &[u8]) -> Operand {
        self.block(Block { bytes: contents.len(), contents: contents.into() })
    }

    /// The oldest object of `stream` that the node holds at the time of a call.
    pub fn input(&mut self, stream: Stream) -> Operand {
        self.oldest(NodePort { stream, is_output: false })
    }

    /// The oldest object of `stream` that the node has reserved and not sent at the time of a call.
    pub fn output(&mut self, stream: Stream) -> Operand {
        self.oldest(NodePort { stream, is_output: true })
    }

    /// Waits for the next object of `stream` and holds it. Returns [`input`](Self::input).
    pub fn take(&mut self, stream: Stream) -> Operand {
        self.step(Step::Acquire, NodePort { stream, is_output: false })
    }

    /// Gives back the oldest object that the node holds of `stream`.
    pub fn release(&mut self, stream: Stream) {
        self.step(Step::Release, NodePort { stream, is_output: false });
    }

    /// Waits for room for one more object of `stream`. Returns [`output`](Self::output).
    pub fn reserve(&mut self, stream: Stream) -> Operand {
        self.step(Step::Acquire, NodePort { stream, is_output: true })
    }

    /// Sends the oldest object that the node has reserved of `stream`.
    pub fn send(&mut self, stream: Stream) {
        self.step(Step::Release, NodePort { stream, is_output: true });
    }

    /// Calls `kernel` with an operand for each of its ports. One object stands for the first of a
    /// window, and scalars that are left off the end become run-time parameters, `KERNEL.SCALAR`.
    pub fn call(&mut self, kernel: &Kernel, operands: &[&Operand]) {
        let ports = kernel.ports();
        let given = operands.iter().enumerate().map(|(position, &operand)| {
            match (ports.get(position), &operand.0) {
                (Some(&Port::Input { rows: rows @ 2.., .. }), Passed::Buffers(slices))
                    if matches!(&slices[..], [only] if !matches!(only.place, Place::Block(_))) =>
                {
                    Operand::rows(&(0..rows).map(|row| operand.later(row)).collect::<Vec<_>>()).0
                }
                (_, passed) => passed.clone(),
            }
        });
        let implied = ports.iter().skip(operands.len()).map_while(|port| match port {
            Port::Scalar { name, default } => {
                Some(Passed::Scalar(Scalar::implied(kernel, name, *default)))
            }
            _ => None,
        });
        self.steps.push(Step::Call(kernel.clone(), given.chain(implied).collect()));
    }

    /// Does what `body` describes `count` times.
    pub fn repeat(&mut self, count: impl Into<Value>, body: impl FnOnce(&mut Self, Index)) {
        let index = self.open_repeat(count.into());
        body(self, index);
        self.close();
    }

    /// Does what `body` describes if `condition` is not zero.
    pub fn when(&mut self, condition: impl Into<Value>, body: impl FnOnce(&mut Self)) {
        self.open_when(condition.into());
        body(self);
        self.close();
    }

    /// Starts a [`repeat`](Self::repeat) that lasts until [`close`](Self::close), for callers without closures.
    pub fn open_repeat(&mut self, count: Value) -> Index {
        let level = self.open.iter().filter(|&&is_loop| is_loop).count();
        self.steps.push(Step::Repeat(count));
        self.open.push(true);
        Index(level)
    }

    /// Starts a [`when`](Self::when) that lasts until [`close`](Self::close).
    pub fn open_when(&mut self, condition: Value) {
        self.steps.push(Step::When(condition));
        self.open.push(false);
    }

    /// Ends the innermost loop or condition.
    pub fn close(&mut self) {
        self.steps.push(Step::Close);
        self.open.pop();
    }

    pub(crate) fn title(&self) -> String {
        format!("node {:?}", self.name)
    }

    /// The number of the port, which is added if it is new.
    pub(crate) fn port(&mut self, port: NodePort) -> usize {
        let is_same =
            |it: &NodePort| it.is_output == port.is_output && it.stream.is_like(port.stream);
        let number = self.ports.iter().position(is_same).unwrap_or_else(|| {
            self.ports.push(port);
            self.ports.len() - 1
        });
        let depth = &mut self.ports[number].stream.depth;
        *depth = port.stream.depth.max(*depth);
        number
    }

    fn step(&mut self, step: fn(usize) -> Step, port: NodePort) -> Operand {
        let number = self.port(port);
        self.steps.push(step(number));
        self.oldest(port)
    }

    fn oldest(&mut self, port: NodePort) -> Operand {
        let place = Place::Object { port: self.port(port), index: 0.into() };
        Operand::whole(self.id, place, port.stream.bytes)
    }

    fn block(&mut self, block: Block) -> Operand {
        let operand = Operand::whole(self.id, Place::Block(self.blocks.len()), block.bytes);
        self.blocks.push(block);
        operand
    }
}

impl Graph {
    /// Adds a node, which gets a core to itself.
    pub fn add(&mut self, node: Node) -> NodeId {
        for &NodePort { stream, is_output } in &node.ports {
            let bytes = self.source_mut(stream).map(|source| source.bytes);
            if stream.shift != 0 {
                self.refuse(Problem::Only("for the input of a call").of("`shifted`"));
            } else if is_output && (bytes != Some(stream.bytes) || stream.store.is_some()) {
                let subject = format!("producing {}", self.name_of(stream));
                self.refuse(Problem::Only("in the objects that it was declared with").of(subject));
            }
        }
        self.nodes.push(node);
        NodeId { graph: self.id, index: self.nodes.len() - 1 }
    }

    /// Leads the cascade of `from` into `to`, which is then placed just south or east of it.
    pub fn cascade(&mut self, from: NodeId, to: NodeId) {
        self.link(from, to, true);
    }

    /// Routes the stream that the core of `from` writes word by word to the core of `to`.
    pub fn wire(&mut self, from: NodeId, to: NodeId) {
        self.link(from, to, false);
    }

    fn link(&mut self, from: NodeId, to: NodeId, is_cascade: bool) {
        if [from, to].iter().any(|node| node.graph != self.id || node.index >= self.nodes.len()) {
            return self.refuse(Problem::Foreign.of("a node"));
        }
        let (from, to) = (from.index, to.index);
        let mut alike = self.links.iter().filter(|link| link.is_cascade == is_cascade);
        if let Some(other) = alike.find(|link| link.from == from || link.to == to) {
            let node = &self.nodes[if other.from == from { from } else { to }];
            let what =
                if is_cascade { "cascade in one direction" } else { "wire in one direction" };
            self.refuse(Problem::Several(what).of(node.title()));
        }
        self.links.push(Link { from, to, is_cascade });
    }
}
