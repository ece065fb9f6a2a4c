//! Decides which nodes the array runs, and fuses them into steps.
//!
//! A step is claimed from types and attributes alone. Shapes are met when it runs.

mod attention;
mod elementwise;
mod gelu;
mod layout;
mod lstm;
mod norm;
mod product;
mod quantised;
mod window;

use std::collections::HashSet;

use crate::error::Result;
use crate::graph::{Graph, Length, Node};
use crate::machine::Machine;
use crate::precision;
use crate::tensor::{Element, Tensor};

/// The newest operator set whose meanings are known here.
const NEWEST_OPSET: i32 = 29;
/// The limits of a metacommand's tensor.
const MAX_RANK: usize = 8;
const MAX_ELEMENTS: usize = 1 << 28;

type Work = dyn Fn(&mut Machine) -> Result<Vec<Tensor>> + Send;

/// Some nodes that run as one. Only the outputs of the last are used by others.
pub(crate) struct Step {
    /// The first is the one that the rest are fused into.
    pub nodes: Vec<usize>,
    pub outputs: Vec<String>,
    pub work: Box<Work>,
    /// What they run as.
    what: &'static str,
}

/// A step, or why there is none.
type Claim = Result<Step, String>;

/// The graph, and what has been claimed of it.
struct Scan<'a> {
    graph: &'a Graph<'a>,
    /// For each node that can no longer be claimed, where it went and why.
    reasons: Vec<Option<String>>,
    /// The values that steps make.
    on_array: HashSet<String>,
}

/// The steps, and for each node why it is in one or is not.
pub(crate) fn claim(graph: &Graph, barred: &[String]) -> (Vec<Step>, Vec<String>) {
    let reasons = graph.nodes.iter().map(|it| obstacle(graph, it, barred)).collect();
    let mut scan = Scan { graph, reasons, on_array: HashSet::new() };
    let (exact, mut steps) = (precision::reasons(graph), Vec::new());
    // These reach back for dequantisations and scalings, so they go first.
    for node in &graph.nodes {
        if scan.is_free(node) && exact[node.index].is_none() {
            let step = quantised::group(&scan, node).or_else(|| attention::fused(&scan, node));
            steps.extend(step.map(|it| scan.take(it)));
        }
    }
    for node in &graph.nodes {
        if scan.is_free(node) {
            match (scan.step(node), exact[node.index]) {
                (Ok(step), None) => steps.push(scan.take(step)),
                (Ok(_), Some(why)) => scan.reasons[node.index] = Some(why.into()),
                (Err(why), _) => scan.reasons[node.index] = Some(why),
            }
        }
    }
    (steps, scan.reasons.into_iter().flatten().collect())
}

/// What rules a node out, whatever its operator.
fn obstacle(graph: &Graph, node: &Node, barred: &[String]) -> Option<String> {
    let is_named = |it: &String| it.eq_ignore_ascii_case(&node.op) || it == node.label();
    if barred.iter().any(is_named) {
        return Some("the option cpu_nodes names it".into());
    }
    if !node.outputs.iter().any(|it| graph.is_used(it)) {
        return Some("nothing uses its result".into());
    }
    if node.version > NEWEST_OPSET {
        return Some(format!("it changed in operator set {}, after {NEWEST_OPSET}", node.version));
    }
    let is_too_large = |name: &String| {
        let shape = graph.value(name).shape.as_deref().unwrap_or_default();
        let lengths =
            shape.iter().map(|it| if let &Length::Fixed(length) = it { length } else { 1 });
        shape.len() > MAX_RANK || lengths.fold(1, usize::saturating_mul) > MAX_ELEMENTS
    };
    let large = node.inputs.iter().chain(&node.outputs).find(|it| is_too_large(it));
    large.map(|it| format!("{it:?} has more than {MAX_RANK} axes or {MAX_ELEMENTS} elements"))
}

impl<'a> Scan<'a> {
    fn step(&self, node: &'a Node) -> Claim {
        let step = match &*node.op {
            "MatMul" => product::matmul(self, node),
            "Gemm" => product::gemm(self, node),
            "Conv" => window::convolution(self, node),
            "Attention" => attention::operator(self, node),
            "LSTM" => lstm::operator(self, node),
            "MaxPool" | "AveragePool" => window::pooling(self, node),
            "GlobalMaxPool" | "GlobalAveragePool" => window::reduction(self, node),
            "ReduceMean" => {
                norm::fused(self, node).map_or_else(|| window::reduction(self, node), Ok)
            }
            "LayerNormalization" => norm::layer(self, node),
            "InstanceNormalization" | "MeanVarianceNormalization" => norm::channels(self, node),
            "BatchNormalization" => norm::batch(self, node),
            "Softmax" => norm::softmax(self, node),
            "MatMulInteger" | "ConvInteger" | "QLinearMatMul" | "QLinearConv" => {
                quantised::operator(self, node)
            }
            "QuantizeLinear" | "DequantizeLinear" => quantised::conversion(self, node),
            "Reshape" | "Transpose" | "Flatten" | "Squeeze" | "Unsqueeze" | "Identity"
            | "Split" => layout::view(self, node),
            _ => elementwise::operator(self, node),
        }?;
        match &node.provider {
            Some(other) => Err(format!("{other} has it")),
            None => Ok(step),
        }
    }

    fn take(&mut self, step: Step) -> Step {
        let head = self.graph.nodes[step.nodes[0]].label();
        for &node in &step.nodes[1..] {
            self.reasons[node] = Some(format!("it is fused into {head:?}, as {}", step.what));
        }
        self.reasons[step.nodes[0]] = Some(format!("it runs as {}", step.what));
        self.on_array.extend(step.outputs.iter().cloned());
        step
    }

    fn is_free(&self, node: &Node) -> bool {
        self.reasons[node.index].is_none()
    }

    fn can_fuse(&self, node: &Node) -> bool {
        self.is_free(node) && node.provider.is_none()
    }

    /// The only user of `node`'s output, if it is one of `ops` and uses that once.
    fn follower(&self, node: &Node, ops: &[&str]) -> Option<&'a Node> {
        let next = self.graph.only_consumer(node.output())?;
        let uses = next.inputs.iter().filter(|it| *it == node.output()).count();
        (ops.contains(&&*next.op) && self.can_fuse(next) && uses == 1).then_some(next)
    }

    /// The follower that is an `op` of `node`'s output and a constant, and that constant's name.
    fn with_constant(&self, node: &Node, op: &str) -> Option<(&'a Node, String)> {
        let next = self.follower(node, &[op])?;
        let other = next.other_input(node.output());
        self.graph.value(other).constant.is_some().then(|| (next, other.into()))
    }

    fn element(&self, name: &str) -> Option<Element> {
        self.graph.value(name).element
    }

    /// Refuses a node, unless its first input is of floats and only its first output is used.
    fn plain_floats(&self, node: &Node) -> Result<(), String> {
        let is_float = self.element(&node.inputs[0]).is_some_and(Element::is_float);
        require(is_float, "its elements are not float32, float16 or bfloat16")?;
        self.one_output(node)
    }

    fn known_types(&self, node: &Node) -> Result<(), String> {
        require(node.uses().all(|it| self.element(it).is_some()), "an input has an unusual type")
    }

    fn one_output(&self, node: &Node) -> Result<(), String> {
        let is_only = !node.outputs[1..].iter().any(|it| self.graph.is_used(it));
        require(is_only, "the array makes only its first output")
    }

    /// Refuses a node that would only round or move what is not yet on the array.
    fn follows_array(&self, node: &Node) -> Result<(), String> {
        require(self.on_array.contains(&node.inputs[0]), "its input is not on the array")
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Step {
    /// A step with one output, which is that of the last of `nodes` in the graph's order.
    fn new(
        what: &'static str,
        nodes: &[&Node],
        work: impl Fn(&mut Machine) -> Result<Tensor> + Send + 'static,
    ) -> Self {
        let mut step = Self::with_outputs(what, nodes, move |machine| Ok(vec![work(machine)?]));
        step.outputs.truncate(1);
        step
    }

    fn with_outputs(
        what: &'static str,
        nodes: &[&Node],
        work: impl Fn(&mut Machine) -> Result<Vec<Tensor>> + Send + 'static,
    ) -> Self {
        let outputs =
            nodes.iter().max_by_key(|it| it.index).expect("a step has nodes").outputs.clone();
        Self {
            nodes: nodes.iter().map(|it| it.index).collect(),
            outputs,
            work: Box::new(work),
            what,
        }
    }
}
