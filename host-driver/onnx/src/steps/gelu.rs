//! Finds a GELU that is spelled out in simpler operators.
//!
//! Exporters write it with `Erf` or with `Tanh`, and in many orders. So no order is matched: the
//! nodes that depend on one value alone are evaluated at sample points, and compared with it.

use std::collections::HashMap;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::sync::LazyLock;

use super::Scan;
use crate::graph::Node;

const MOST_NODES: usize = 12;
/// The two forms differ by half of this.
const TOLERANCE: f64 = 1e-3;
const SAMPLES: [f64; 13] =
    [-30.0, -5.0, -2.7, -1.9, -1.0, -0.4, 0.0, 0.3, 0.9, 1.7, 2.6, 6.0, 30.0];

type Curve = [f64; SAMPLES.len()];

static GELU: LazyLock<Curve> =
    LazyLock::new(|| SAMPLES.map(|it| it * (1.0 + erf(it * FRAC_1_SQRT_2)) / 2.0));

/// The nodes, in order, that make GELU of `x` and nothing else.
pub(super) fn of<'a>(scan: &Scan<'a>, x: &str) -> Option<Vec<&'a Node>> {
    let graph = scan.graph;
    let (mut curves, mut nodes) = (HashMap::from([(x, SAMPLES)]), Vec::<&Node>::new());
    while nodes.len() < MOST_NODES {
        let users = curves.keys().flat_map(|it| graph.consumers(it));
        let new = users.filter(|it| scan.can_fuse(it) && !curves.contains_key(it.output()));
        let known = new.filter_map(|node| {
            let curve = |name: &String| {
                curves.get(&**name).copied().or_else(|| Some([graph.scalar(name)?; SAMPLES.len()]))
            };
            Some((
                node,
                evaluated(node, &node.inputs.iter().map(curve).collect::<Option<Vec<_>>>()?)?,
            ))
        });
        let (node, curve) = known.min_by_key(|it| it.0.index)?;
        if curve.iter().zip(*GELU).all(|(a, b)| (a - b).abs() < TOLERANCE) {
            let is_inner =
                |user: &Node| user.index == node.index || curves.contains_key(user.output());
            let is_private = |it: &&Node| {
                let mut users = graph.consumers(it.output()).peekable();
                !graph.value(it.output()).is_output && users.peek().is_some() && users.all(is_inner)
            };
            return nodes.iter().all(is_private).then(|| [&nodes[..], &[node]].concat());
        }
        curves.insert(node.output(), curve);
        nodes.push(node);
    }
    None
}

fn evaluated(node: &Node, inputs: &[Curve]) -> Option<Curve> {
    let function: fn(f64, f64) -> f64 = match &*node.op {
        "Add" => |a, b| a + b,
        "Mul" => |a, b| a * b,
        "Div" => |a, b| a / b,
        "Pow" => f64::powf,
        "Erf" => |a, _| erf(a),
        "Tanh" => |a, _| a.tanh(),
        _ => return None,
    };
    let (first, last) = (inputs.first()?, inputs.last()?);
    Some(std::array::from_fn(|at| function(first[at], last[at])))
}

/// By its Taylor series, which is within 1e-7 up to where it is 1 to that precision.
fn erf(x: f64) -> f64 {
    let x = x.clamp(-4.0, 4.0);
    let terms = (0..80).scan(x, |term, n| {
        let (own, n) = (*term, f64::from(n));
        *term *= -x * x / (n + 1.0);
        Some(own / (2.0 * n + 1.0))
    });
    terms.sum::<f64>() * FRAC_2_SQRT_PI
}
