//! Products of matrices, with their biases and activations.

use super::elementwise::{Activation, NONE, binary};
use super::layout::reshaped;
use super::{Claim, Scan, Step};
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Tensor, broadcast};

/// What becomes of a product's sums.
pub(super) struct Finish {
    pub alpha: f32,
    pub bias: Option<Tensor>,
    pub activation: Activation,
}

impl Finish {
    pub const PLAIN: Self = Self { alpha: 1.0, bias: None, activation: NONE };
}

pub(super) fn matmul<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    scan.plain_floats(node)?;
    let (own, mut nodes) = (node.clone(), vec![node]);
    let (add, bias) = scan.with_constant(node, "Add").unzip();
    nodes.extend(add);
    let activation = scan.activation(&mut nodes);
    Ok(Step::new("a product of matrices", &nodes, move |machine| {
        let bias = bias.as_ref().map(|it| machine.get(it)).transpose()?;
        let [a, b] = [machine.input(&own, 0)?, machine.input(&own, 1)?];
        multiply(machine, &a, &b, Finish { alpha: 1.0, bias, activation })
    }))
}

pub(super) fn gemm<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    scan.plain_floats(node)?;
    let (own, mut nodes) = (node.clone(), vec![node]);
    // ONNX Runtime makes a batch's product and bias into a `Gemm` between two of these.
    let reshape = scan.with_constant(node, "Reshape").map(|it| it.0);
    nodes.extend(reshape);
    let (activation, reshape) = (scan.activation(&mut nodes), reshape.cloned());
    let [alpha, beta] = ["alpha", "beta"].map(|it| node.real(it).unwrap_or(1.0));
    Ok(Step::new("a product of matrices", &nodes, move |machine| {
        let a = machine.input(&own, 0)?.transposed_if(own.flag("transA"));
        let b = machine.input(&own, 1)?.transposed_if(own.flag("transB"));
        let mut bias = machine.optional(&own, 2)?.filter(|_| beta != 0.0);
        if let Some(c) = bias.as_mut().filter(|_| beta != 1.0) {
            *c = binary(machine, "multiply", [c, &Tensor::number(beta)], NONE)?;
        }
        let out = multiply(machine, &a, &b, Finish { alpha, bias, activation })?;
        let Some(reshape) = &reshape else { return Ok(out) };
        machine.reshape(&out, &reshaped(machine, reshape, &out)?)
    }))
}

/// numpy's `matmul`, of floats or of bytes.
pub(super) fn multiply(
    machine: &mut Machine,
    a: &Tensor,
    b: &Tensor,
    finish: Finish,
) -> Result<Tensor> {
    let (left, right) = (a.ranked(2), if b.rank() == 1 { b.with_axis(1) } else { b.ranked(2) });
    let (Some((a_batch, &[rows, depth])), Some((b_batch, &[b_depth, columns]))) =
        (left.shape.split_last_chunk(), right.shape.split_last_chunk())
    else {
        unreachable!("both have two axes or more")
    };
    if depth != b_depth {
        return Err(Error::shapes(&a.shape, &b.shape, "differ in depth"));
    }
    let batch = broadcast(a_batch, b_batch)?;
    let kept = [(a, rows), (b, columns)].into_iter().filter(|it| it.0.rank() > 1).map(|it| it.1);
    let shape = Vec::from_iter(batch.iter().copied().chain(kept));
    let (left, right) = match b_batch.iter().product() {
        1 => (left.clone(), machine.reshape(&right, &[depth, columns])?),
        _ => (
            left.broadcast(&[&batch[..], &[rows, depth]].concat())?,
            right.broadcast(&[&batch[..], &[depth, columns]].concat())?,
        ),
    };
    machine.tally.macs += (shape.iter().product::<usize>() * depth) as u64;

    let Finish { alpha, bias, activation } = finish;
    let call = Call::new("gemm").input("a", &left).input("b", &right).with("alpha", alpha);
    let call = call.with("constant_b", right.is_constant());
    let element = a.element.of_sums();
    let is_row = |it: &Tensor| {
        let is_wide = it.elements() == columns && it.shape.last() == Some(&columns);
        it.is_constant() && is_wide && it.rank() <= shape.len() && b.rank() > 1 && depth > 0
    };
    match bias {
        Some(bias) if !is_row(&bias) => {
            let sums = machine.run(call, element, &shape)?;
            binary(machine, "add", [&sums, &bias], activation)
        }
        _ => {
            let bias = bias.map(|it| machine.reshape(&it, &[columns])).transpose()?;
            machine.run(call.input("bias", &bias).with("activation", activation), element, &shape)
        }
    }
}
