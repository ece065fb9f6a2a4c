//! What normalisation and softmax share: a core goes through each row three times, and writes
//! its result on the last. A short row is read once and held.

use bennu_toolchain::graph::{Node, Operand, Stream, Value};
use bennu_toolchain::kernel::{Kernel, VECTOR_BYTES, bf16};

use crate::plan::{HOST_CHANNELS, Plan, SCRATCH, Sketch, View, shares};
use crate::{Result, Stage};

/// The most elements of a row in one object.
const MOST_CHUNK: usize = 3072;
const VISITS: usize = 3;
const STATE_BYTES: usize = 3 * VECTOR_BYTES;

/// How a row of bfloat16s is cut into objects.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub length: usize,
    pub chunk: usize,
    pub chunks: usize,
}

/// The work on every row.
pub(super) struct Job<'a> {
    pub name: &'static str,
    pub row: Row,
    /// What fills the last chunk up.
    pub filler: bf16,
    /// Two chunks of weights for each of a row's.
    pub weights: Option<View>,
    pub one_row: &'a dyn Fn(&mut Node, &Core),
}

/// What one core has.
pub(super) struct Core {
    /// The chunk in hand.
    pub x: Operand,
    /// Three vectors of its own.
    pub state: Operand,
    /// The weights of the chunk in hand, or else `x`.
    weights: Operand,
    row: Row,
    streams: [Stream; 2],
    weight_stream: Option<Stream>,
}

impl Row {
    pub fn of(length: usize) -> Self {
        let chunks = length.div_ceil(MOST_CHUNK);
        Self { length, chunk: length.div_ceil(chunks).next_multiple_of(VECTOR_BYTES / 2), chunks }
    }
}

impl Job<'_> {
    /// From `x` to `out`, whose last axes are those of a row.
    pub fn run(&self, plan: &mut Plan, x: &View, out: &View) -> Result<()> {
        let Row { length, chunk, chunks } = self.row;
        let rows = x.elements() / length;
        let shape = [rows, chunks * chunk];
        let x = plan.padded(x, &x.shape(), SCRATCH)?.reshape(&[rows, length]);
        let x = plan.surrounded(&x, &shape, SCRATCH, &[], self.filler.to_bits().into())?;
        let in_order = plan.roomy(out, &out.shape())?;
        let roomy = plan.roomy(&in_order.reshape(&[rows, length]), &shape)?;

        let mut sketch = Sketch::new(self.name, Stage::Execution);
        for share in shares(rows, HOST_CHANNELS / (1 + usize::from(self.weights.is_some()))) {
            let [visits, uses] = if chunks == 1 { [1, 1] } else { [VISITS, share.len()] };
            let input = sketch.read(&[x.slice(0, share.clone()).repeat(1, visits)], 2 * chunk)?;
            let weights =
                self.weights.as_ref().map(|it| sketch.read(&[it.repeat(0, uses)], 4 * chunk));
            let output = sketch.graph.stream("results", 2 * chunk);
            sketch.graph.add(self.node(share.len(), [input, output], weights.transpose()?));
            sketch.write(plan, output, &[roomy.slice(0, share)], 2 * chunk)?;
        }
        sketch.finish(plan)?;
        plan.crop(&roomy, &in_order.reshape(&[rows, length]))?;
        plan.crop(&in_order, out)
    }

    fn node(&self, rows: usize, streams: [Stream; 2], weight_stream: Option<Stream>) -> Node {
        let mut node = Node::new(self.name);
        let (state, x) = (node.scratch(STATE_BYTES), node.input(streams[0]));
        let weights = weight_stream.map_or_else(|| x.clone(), |it| node.input(it));
        let core = Core { x, state, weights, row: self.row, streams, weight_stream };
        let is_held = self.row.chunks == 1;
        holding(&mut node, &[weight_stream], is_held, |node| {
            node.repeat(rows, |node, _| {
                holding(node, &[Some(streams[0])], is_held, |node| (self.one_row)(node, &core));
            });
        });
        node
    }
}

impl Core {
    /// One of the first two visits. `body` is told how many elements are left, from the chunk's first on.
    pub fn read(&self, node: &mut Node, body: impl FnOnce(&mut Node, Value)) {
        self.visit(node, None, body);
    }

    /// The last visit, by a kernel `(x, weights, state, out)`.
    pub fn write(&self, node: &mut Node, kernel: &Kernel) {
        self.visit(node, self.weight_stream, |node, _| {
            let result = node.reserve(self.streams[1]);
            node.call(kernel, &[&self.x, &self.weights, &self.state, &result]);
            node.send(self.streams[1]);
        });
    }

    fn visit(&self, node: &mut Node, weights: Option<Stream>, body: impl FnOnce(&mut Node, Value)) {
        let Row { length, chunk, chunks } = self.row;
        node.repeat(chunks, |node, index| {
            let left = Value::from(length) - index * chunk;
            holding(node, &[Some(self.streams[0]), weights], chunks > 1, |node| body(node, left));
        });
    }
}

/// Does `body`, with an object of each of `streams` in hand if `takes`.
fn holding(node: &mut Node, streams: &[Option<Stream>], takes: bool, body: impl FnOnce(&mut Node)) {
    let streams = || streams.iter().flatten().filter(|_| takes);
    streams().for_each(|&it| _ = node.take(it));
    body(node);
    streams().for_each(|&it| node.release(it));
}
