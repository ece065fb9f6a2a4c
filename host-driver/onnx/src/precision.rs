//! Finds the arithmetic that bf16 would spoil: on shapes, positions, masks and scales.

use std::collections::HashSet;

use crate::graph::{Graph, Node};
use crate::macs::Count;
use crate::tensor::Element;

/// A small error in their input is a large one in their output.
const SENSITIVE: &[&str] =
    &["Sin", "Cos", "Tan", "Floor", "Ceil", "Round", "Mod", "Range", "Equal"];
/// An error passes straight through these.
const TRANSPARENT: &[&str] = &[
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Max",
    "Min",
    "Clip",
    "Neg",
    "Abs",
    "Sqrt",
    "Exp",
    "Cast",
    "Concat",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Slice",
    "Identity",
];

/// For each node, why it must keep all its bits, if it must.
pub(crate) fn reasons(graph: &Graph) -> Vec<Option<&'static str>> {
    let (delicate, mut activations) = (delicate(graph), HashSet::new());
    let element = |name: &str| graph.value(name).element;
    let is_input = |name: &str| {
        let is_data = element(name).is_some_and(|it| it.is_float() || it.is_byte());
        is_data && graph.producer(name).is_none() && graph.value(name).constant.is_none()
    };
    let reasons = graph.nodes.iter().map(|node| {
        let is_delicate = node.outputs.iter().any(|it| delicate.contains(it));
        // These make activations even of integers, unless they multiply positions by frequencies.
        let is_source = node.op.contains("Gather") && graph.rank(&node.inputs[0]) >= Some(2)
            || Count::of(graph, node).exists() && !is_delicate
            || node.op.starts_with("Random")
            || !node.captures.is_empty();
        if !is_source && !node.uses().any(|it| activations.contains(it) || is_input(it)) {
            return Some("it works on integers, masks or constants, which bf16 would round");
        }
        // The other outputs of a dynamic quantisation are its scale and its zero point.
        let count = if node.op == "DynamicQuantizeLinear" { 1 } else { node.outputs.len() };
        let is_exact = |name: &str| matches!(element(name), Some(Element::I64 | Element::Bool));
        activations.extend(node.outputs[..count].iter().filter(|it| !is_exact(it)));
        (is_delicate && TRANSPARENT.contains(&&*node.op))
            .then_some("its result becomes an integer or an angle, which bf16 would change")
    });
    reasons.collect()
}

/// The values whose errors reach a sensitive node as they are.
fn delicate<'a>(graph: &'a Graph) -> HashSet<&'a String> {
    let is_sensitive = |node: &Node| {
        let to = graph.value(node.output()).element;
        SENSITIVE.contains(&&*node.op)
            || node.op == "Cast" && matches!(to, Some(Element::I32 | Element::I64))
    };
    let mut delicate = HashSet::new();
    for node in graph.nodes.iter().rev() {
        let passes_on = node.outputs.iter().any(|it| delicate.contains(it));
        if is_sensitive(node) || passes_on && TRANSPARENT.contains(&&*node.op) {
            delicate.extend(node.uses());
        }
    }
    delicate
}
