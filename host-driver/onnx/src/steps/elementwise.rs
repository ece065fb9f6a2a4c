//! Element-wise operators, and the activations that other steps take in.

use super::{Claim, Scan, Step, gelu, require};
use crate::error::Result;
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Element, Tensor, broadcast};

/// An activation, as the metacommands name it.
pub(super) type Activation = &'static str;
pub(super) const NONE: Activation = "none";

pub(super) fn operator<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    let function = match &*node.op {
        "Add" | "Sum" => "add",
        "Sub" => "subtract",
        "Mul" => "multiply",
        "Div" => "divide",
        "Max" => "max",
        "Min" => "min",
        "Neg" => "negate",
        "Abs" => "abs",
        "Sqrt" => "sqrt",
        "Exp" => "exp",
        "Relu" => "relu",
        "Gelu" => "gelu",
        "Sigmoid" => "sigmoid",
        "Tanh" => "tanh",
        "Erf" => "erf",
        "Pow" if scan.graph.scalar(&node.inputs[1]) == Some(2.0) => "multiply",
        "LeakyRelu" => return leaky_relu(scan, node),
        "Clip" => return clip(scan, node),
        other => return spelled_gelu(scan, node).ok_or(format!("no metacommand computes {other}")),
    };
    scan.plain_floats(node)?;
    if let Some(step) = spelled_gelu(scan, node) {
        return Ok(step);
    }
    let (own, mut nodes) = (node.clone(), vec![node]);
    if !matches!(function, "add" | "subtract" | "multiply" | "divide" | "max" | "min") {
        return Ok(Step::new("an element-wise function", &nodes, move |machine| {
            unary(machine, function, &machine.input(&own, 0)?)
        }));
    }
    require(node.inputs.len() == 2, "it has not two inputs")?;
    let (activation, second) = (scan.activation(&mut nodes), usize::from(node.op != "Pow"));
    Ok(Step::new("an element-wise function", &nodes, move |machine| {
        binary(
            machine,
            function,
            [&machine.input(&own, 0)?, &machine.input(&own, second)?],
            activation,
        )
    }))
}

/// The GELU that starts at `node`, if one does.
fn spelled_gelu(scan: &Scan, node: &Node) -> Option<Step> {
    let (x, nodes) = node.inputs.iter().find_map(|x| Some((x.clone(), gelu::of(scan, x)?)))?;
    (nodes[0].index == node.index && scan.plain_floats(node).is_ok()).then(|| {
        Step::new("a GELU", &nodes, move |machine| unary(machine, "gelu", &machine.get(&x)?))
    })
}

fn leaky_relu(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let (own, slope) = (node.clone(), node.real("alpha").unwrap_or(0.01));
    Ok(Step::new("an element-wise function", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        let scaled = binary(machine, "multiply", [&x, &Tensor::number(slope)], NONE)?;
        binary(machine, if slope <= 1.0 { "max" } else { "min" }, [&x, &scaled], NONE)
    }))
}

fn clip(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let own = node.clone();
    Ok(Step::new("an element-wise function", &[node], move |machine| {
        let mut x = machine.input(&own, 0)?;
        for (at, attribute, function) in [(1, "min", "max"), (2, "max", "min")] {
            let given = own.real(attribute).map(Tensor::number);
            if let Some(limit) = machine.optional(&own, at)?.or(given) {
                x = binary(machine, function, [&x, &limit], NONE)?;
            }
        }
        Ok(x)
    }))
}

impl<'a> Scan<'a> {
    /// Adds to `nodes` the activation that follows the last of them, if one does.
    pub(super) fn activation(&self, nodes: &mut Vec<&'a Node>) -> Activation {
        let last = nodes[nodes.len() - 1];
        if let Some(next) = self.follower(last, &["Relu", "Gelu"]) {
            nodes.push(next);
            return if next.op == "Relu" { "relu" } else { "gelu" };
        }
        let is_all = |inner: &Vec<&Node>| {
            let is_inner = |user: &Node| inner.iter().any(|it| it.index == user.index);
            !self.graph.value(last.output()).is_output
                && self.graph.consumers(last.output()).all(is_inner)
        };
        let Some(inner) = gelu::of(self, last.output()).filter(is_all) else { return NONE };
        nodes.extend(inner);
        "gelu"
    }
}

pub(super) fn unary(machine: &mut Machine, function: &str, x: &Tensor) -> Result<Tensor> {
    let call = Call::new("elementwise").with("function", function);
    in_memory_order(machine, call, &[("a", x)], x.element)
}

pub(super) fn binary(
    machine: &mut Machine,
    function: &str,
    [a, b]: [&Tensor; 2],
    activation: Activation,
) -> Result<Tensor> {
    let call = Call::new("elementwise").with("function", function).with("activation", activation);
    // A constant number becomes part of the program.
    let number = |it: &Tensor| match it.is_constant() && it.element.is_float() {
        true => it.scalar().ok().filter(|it| it.is_finite()),
        false => None,
    };
    let (rank, commutes) = (a.rank().max(b.rank()), !matches!(function, "subtract" | "divide"));
    let (x, value) = match (number(a).filter(|_| commutes), number(b)) {
        (_, Some(value)) => (a, value),
        (Some(value), _) => (b, value),
        _ => return in_memory_order(machine, call, &[("a", a), ("b", b)], a.element),
    };
    in_memory_order(machine, call.with("value", value), &[("a", &x.ranked(rank))], x.element)
}

/// Runs an element-wise call, for a result of `element`s, with the axes in the order in which an
/// input lies on the device.
pub(super) fn in_memory_order(
    machine: &mut Machine,
    call: Call,
    inputs: &[(&'static str, &Tensor)],
    element: Element,
) -> Result<Tensor> {
    let shape = inputs.iter().try_fold(Vec::new(), |shape, it| broadcast(&shape, &it.1.shape))?;
    let leader = inputs.iter().find(|it| it.1.buffer().is_some() && it.1.shape == shape);
    let order = leader.map_or_else(|| (0..shape.len()).collect(), |it| it.1.memory_order());
    let lengths = Vec::from_iter(order.iter().map(|&axis| shape[axis]));
    let mut run = |spreads: bool| {
        let mut call = call.clone();
        for &(name, tensor) in inputs {
            let mut tensor = tensor.ranked(shape.len()).permute(&order);
            if spreads && tensor.shape != lengths {
                tensor =
                    Tensor::of(tensor.element, &lengths, tensor.broadcast(&lengths)?.values()?);
            }
            call = call.input(name, &tensor);
        }
        machine.run(call, element, &lengths)
    };
    // Repeating each of very many elements takes more descriptors than a run has.
    let out = run(false).or_else(|error| if error.is_limit() { run(true) } else { Err(error) })?;
    Ok(out.unpermute(&order))
}
