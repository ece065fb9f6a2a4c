//! Finds the arithmetic that bf16 would spoil: on shapes, positions, masks and scales.

use std::collections::HashSet;

use crate::graph::{Graph, Node};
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
    let mut reasons = vec![None; graph.nodes.len()];
    let is_data =
        |name: &str| graph.value(name).element.is_some_and(|it| it.is_float() || it.is_byte());
    let mut activations = HashSet::new();
    for node in &graph.nodes {
        let is_input = |name: &str| {
            graph.producer(name).is_none() && graph.value(name).constant.is_none() && is_data(name)
        };
        let is_embedding = node.op.contains("Gather") && graph.rank(&node.inputs[0]) >= Some(2);
        let is_fed = node.uses().any(|it| activations.contains(it) || is_input(it));
        if !is_fed && !is_embedding && node.captures.is_empty() && !node.op.starts_with("Random") {
            reasons[node.index] =
                Some("it works on integers, masks or constants, which bf16 would round");
            continue;
        }
        // The other outputs of a dynamic quantisation are its scale and its zero point.
        let count = if node.op == "DynamicQuantizeLinear" { 1 } else { node.outputs.len() };
        let is_exact =
            |name: &str| matches!(graph.value(name).element, Some(Element::I64 | Element::Bool));
        activations.extend(node.outputs[..count].iter().filter(|it| !is_exact(it)));
    }

    let mut delicate = HashSet::new();
    let is_sensitive = |node: &Node| {
        let to = graph.value(node.output()).element;
        SENSITIVE.contains(&&*node.op)
            || node.op == "Cast" && matches!(to, Some(Element::I32 | Element::I64))
    };
    for node in graph.nodes.iter().rev() {
        if is_sensitive(node) {
            delicate.extend(&node.inputs);
        } else if TRANSPARENT.contains(&&*node.op)
            && node.outputs.iter().any(|it| delicate.contains(it))
        {
            delicate.extend(&node.inputs);
            reasons[node.index].get_or_insert(
                "its result becomes an integer or an angle, which bf16 would change",
            );
        }
    }
    reasons
}
