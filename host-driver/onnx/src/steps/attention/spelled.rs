//! Finds an attention that is spelled out in simpler operators.

use super::Attention;
use super::mask::{self, Mask};
use crate::graph::Node;
use crate::steps::norm::Along;
use crate::steps::{Scan, Step};

/// A `Mul` or a `Div` of one value by a single number.
struct Scaling<'a> {
    node: &'a Node,
    of: &'a str,
}

impl<'a> Scaling<'a> {
    fn new(scan: &Scan, node: &'a Node) -> Option<Self> {
        let of = match (&*node.op, &node.inputs[..]) {
            ("Mul" | "Div", [of, by]) if scan.graph.is_single(by) => of,
            ("Mul", [by, of]) if scan.graph.is_single(by) => of,
            _ => return None,
        };
        Some(Self { node, of })
    }

    /// The number's name, and the power of it that is the factor.
    fn factor(&self) -> (String, i32) {
        (self.node.other_input(self.of).into(), if self.node.op == "Div" { -1 } else { 1 })
    }
}

/// The attention whose scores `product` makes, if it does.
pub(in crate::steps) fn fused<'a>(scan: &Scan<'a>, product: &'a Node) -> Option<Step> {
    (product.op == "MatMul" && scan.can_fuse(product) && scan.plain_floats(product).is_ok())
        .then_some(())?;
    let (mut nodes, mut factors, mut masks) = (vec![product], Vec::new(), Vec::new());
    // The queries, the keys and the scores may each be scaled.
    let [q, k] = [&product.inputs[0], &product.inputs[1]].map(|name| {
        let source = scan
            .graph
            .producer(name)
            .filter(|it| scan.can_fuse(it) && scan.follower(it, &["MatMul"]).is_some());
        let Some(scaling) = source.and_then(|it| Scaling::new(scan, it)) else {
            return name.as_str();
        };
        nodes.push(scaling.node);
        factors.push(scaling.factor());
        scaling.of
    });
    let mut last = product;
    if let Some(scaling) =
        scan.follower(last, &["Mul", "Div"]).and_then(|it| Scaling::new(scan, it))
    {
        (scaling.of == last.output()).then_some(())?;
        factors.push(scaling.factor());
        last = scaling.node;
        nodes.push(last);
    }
    while let Some(node) = scan.follower(last, &["Add", "Where"]) {
        masks.push(Mask::of(scan.graph, node, last.output())?);
        last = node;
        nodes.push(last);
    }
    let softmax = scan.follower(last, &["Softmax"])?;
    let guard = guard(scan, softmax);
    let weights = guard.map_or(softmax, |it| it[1]);
    let gather =
        scan.follower(weights, &["MatMul"]).filter(|it| it.inputs[0] == weights.output())?;
    nodes.extend(guard.into_iter().flatten().chain([softmax, gather]));

    let names = [q, k, &gather.inputs[1]].map(String::from);
    // A vector has no axis of queries or of keys.
    names.iter().all(|it| scan.graph.rank(it) != Some(1)).then_some(())?;
    let (along, is_guarded) = (Along::of(softmax), guard.is_some());
    Some(Step::new("an attention", &nodes, move |machine| {
        let [q, k, v] = names.each_ref().map(|it| machine.get(it));
        let mut scale = 1.0;
        for (by, power) in &factors {
            scale *= machine.get(by)?.scalar()?.powi(*power) as f32;
        }
        let mask =
            masks.iter().try_fold(None, |sum, it| mask::added(sum, it.penalties(machine)?))?;
        Attention { operands: [q?, k?.transposed_if(true), v?], scale, mask, along, is_guarded }
            .run(machine)
    }))
}

/// The `IsNaN` and the `Where` with which PyTorch turns the weights of a query that sees nothing to zeros.
fn guard<'a>(scan: &Scan<'a>, softmax: &Node) -> Option<[&'a Node; 2]> {
    let (graph, weights) = (scan.graph, softmax.output());
    let [test, choice] = Vec::from_iter(graph.consumers(weights))[..] else { return None };
    let is_guard = test.op == "IsNaN"
        && scan.can_fuse(test)
        && scan.follower(test, &["Where"])?.index == choice.index
        && graph.scalar(&choice.inputs[1]) == Some(0.0)
        && choice.inputs[2] == weights;
    (is_guard && !graph.value(weights).is_output).then_some([test, choice])
}
