//! Normalisations and softmax.

use super::elementwise::{NONE, binary};
use super::layout::{axes_of, flattened};
use super::{Claim, Scan, Step, require};
use crate::error::Result;
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Element, Tensor};

const USUAL_EPSILON: f32 = 1e-5;
/// ONNX's mean-variance normalisation adds this to the deviation.
const SMALL_DEVIATION: f32 = 1e-9;

pub(super) fn layer(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let (own, epsilon) = (node.clone(), node.real("epsilon").unwrap_or(USUAL_EPSILON));
    Ok(Step::new("a layer norm", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        let axes = Vec::from_iter(x.axis(own.integer("axis", -1))?..x.rank());
        let affine = [machine.optional(&own, 1)?, machine.optional(&own, 2)?];
        normalise(machine, &x, &axes, epsilon, affine)
    }))
}

/// A layer norm that is spelled out, as it is before operator set 17, from its first mean on.
pub(super) fn fused<'a>(scan: &Scan<'a>, mean: &'a Node) -> Option<Step> {
    let (graph, x) = (scan.graph, mean.inputs[0].clone());
    scan.plain_floats(mean).ok()?;
    let axes = |mean: &Node| {
        let listed = mean.input(1).map(|it| graph.value(it).constant.as_ref());
        let axes = match listed {
            Some(raw) => Tensor::copy_of(raw?, true).integers().ok()?,
            None => mean.integers("axes")?.into(),
        };
        (mean.integer("keepdims", 1) == 1 && !axes.is_empty()).then_some(axes)
    };
    let centre = scan.follower(mean, &["Sub"]).filter(|it| it.inputs[0] == x)?;
    let users = Vec::from_iter(graph.consumers(centre.output()).filter(|it| scan.can_fuse(it)));
    let centred = graph.value(centre.output());
    let (&[square, divide], 2, false) = (&users[..], centred.consumers.len(), centred.is_output)
    else {
        return None;
    };
    let is_square = match &*square.op {
        "Pow" => graph.scalar(&square.inputs[1]) == Some(2.0),
        op => op == "Mul" && square.inputs[0] == square.inputs[1],
    };
    let variance = scan.follower(square, &["ReduceMean"]).filter(|it| axes(it) == axes(mean))?;
    let (add, epsilon) = scan.with_constant(variance, "Add")?;
    let (root, epsilon) = (scan.follower(add, &["Sqrt"])?, graph.scalar(&epsilon)? as f32);
    let divides = scan.follower(root, &["Div"])?.index == divide.index;
    (is_square && divides && divide.inputs[0] == centre.output() && epsilon >= 0.0).then_some(())?;

    let (mut nodes, axes) = (vec![mean, centre, square, variance, add, root, divide], axes(mean)?);
    let affine = ["Mul", "Add"].map(|op| {
        let (node, constant) = scan.with_constant(nodes[nodes.len() - 1], op)?;
        nodes.push(node);
        Some(constant)
    });
    Some(Step::new("a layer norm", &nodes, move |machine| {
        let x = machine.get(&x)?;
        let [scale, bias] =
            affine.each_ref().map(|it| it.as_ref().map(|it| machine.get(it)).transpose());
        normalise(machine, &x, &axes_of(&axes, x.rank())?, epsilon, [scale?, bias?])
    }))
}

/// Instance and mean-variance normalisation.
pub(super) fn channels(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let (own, is_instance) = (node.clone(), node.op == "InstanceNormalization");
    let epsilon = node.real("epsilon");
    require(
        is_instance || epsilon <= Some(SMALL_DEVIATION),
        "it adds its epsilon to the deviation",
    )?;
    Ok(Step::new("a normalisation", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        if !is_instance {
            let axes = axes_of(own.integers("axes").unwrap_or(&[0, 2, 3]), x.rank())?;
            return normalise(machine, &x, &axes, SMALL_DEVIATION.powi(2), [None, None]);
        }
        let affine =
            [machine.input(&own, 1)?, machine.input(&own, 2)?].map(|it| Some(by_channel(it, &x)));
        normalise(
            machine,
            &x,
            &Vec::from_iter(2..x.rank()),
            epsilon.unwrap_or(USUAL_EPSILON),
            affine,
        )
    }))
}

pub(super) fn batch<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    scan.plain_floats(node)?;
    let is_plain = !node.flag("training_mode") && node.integer("spatial", 1) == 1;
    require(is_plain && node.outputs.len() == 1, "it is for training")?;
    let known = node.inputs.iter().all(|it| scan.element(it).is_some());
    require(known, "its statistics are float64")?;
    let (own, mut nodes) = (node.clone(), vec![node]);
    let activation = scan.activation(&mut nodes);
    let epsilon = f64::from(node.real("epsilon").unwrap_or(USUAL_EPSILON));
    Ok(Step::new("a scale and a bias", &nodes, move |machine| {
        let input = |at| machine.input(&own, at);
        let scale = input(1)?
            .zip(&input(4)?, Element::F32, |it, variance| it / (variance + epsilon).sqrt())?;
        let shift = scale.zip(&input(3)?, Element::F32, |scale, mean| scale * mean)?;
        let (x, bias) = (input(0)?, input(2)?.zip(&shift, Element::F32, |it, shift| it - shift)?);
        let scaled = binary(machine, "multiply", [&x, &by_channel(scale, &x)], NONE)?;
        binary(machine, "add", [&scaled, &by_channel(bias, &x)], activation)
    }))
}

/// A vector, turned to lie along the second axis of `x`.
pub(super) fn by_channel(vector: Tensor, x: &Tensor) -> Tensor {
    (2..x.rank()).fold(vector, |it, _| it.with_axis(it.rank()))
}

/// `affine` is the scale and the bias, which are broadcast.
fn normalise(
    machine: &mut Machine,
    x: &Tensor,
    axes: &[usize],
    epsilon: f32,
    affine: [Option<Tensor>; 2],
) -> Result<Tensor> {
    let lengths = Vec::from_iter(axes.iter().map(|&it| x.shape[it]));
    let is_trailing = axes.first() == Some(&(x.rank() - axes.len()));
    let is_weight = |it: &Tensor| it.buffer().is_none() && it.shape == lengths && is_trailing;
    let call = Call::new("mvn").input("x", x).with_list("axes", axes).with("epsilon", epsilon);
    if affine.iter().flatten().all(is_weight) {
        return machine.run(
            call.input("scale", &affine[0]).input("bias", &affine[1]),
            x.element,
            &x.shape,
        );
    }
    let normal = machine.run(call, x.element, &x.shape)?;
    ["multiply", "add"].iter().zip(&affine).try_fold(normal, |x, (function, operand)| match operand
    {
        Some(operand) => binary(machine, function, [&x, operand], NONE),
        None => Ok(x),
    })
}

pub(super) fn softmax(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let own = node.clone();
    Ok(Step::new("a softmax", &[node], move |machine| {
        Along::of(&own).softmax(machine, &machine.input(&own, 0)?)
    }))
}

/// What a softmax sums over.
#[derive(Clone, Copy)]
pub(super) struct Along {
    axis: i64,
    /// Before operator set 13, all the axes from that one on.
    takes_the_rest: bool,
}

impl Along {
    pub const LAST: Self = Self { axis: -1, takes_the_rest: false };

    pub fn of(node: &Node) -> Self {
        let takes_the_rest = node.version < 13;
        Self { axis: node.integer("axis", if takes_the_rest { 1 } else { -1 }), takes_the_rest }
    }

    pub fn is_last_of(self, rank: usize) -> bool {
        self.axis == -1 || self.axis == rank as i64 - 1
    }

    pub fn softmax(self, machine: &mut Machine, x: &Tensor) -> Result<Tensor> {
        let (rows, axis) = match self.takes_the_rest {
            true => (machine.reshape(x, &flattened(x, self.axis)?)?, 1),
            false => (x.clone(), x.axis(self.axis)?),
        };
        let rows = if rows.buffer().is_none() { below_zero(&rows, axis)? } else { rows };
        machine.run(Call::new("softmax").input("x", &rows).with("axis", axis), x.element, &x.shape)
    }
}

/// Scores from the host, less the greatest of each row. That changes no softmax, and large scores
/// that are close together then stay apart in bf16.
fn below_zero(x: &Tensor, axis: usize) -> Result<Tensor> {
    let order = Vec::from_iter((0..x.rank()).filter(|&it| it != axis).chain([axis]));
    let rows = x.permute(&order);
    let mut values = rows.values()?;
    for row in values.chunks_mut(x.shape[axis].max(1)) {
        let top = row.iter().copied().fold(f32::MIN.into(), f64::max);
        row.iter_mut().for_each(|it| *it -= top);
    }
    Ok(Tensor::of(Element::F32, &rows.shape, values).unpermute(&order))
}
