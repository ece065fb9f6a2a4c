//! Convolution and pooling, of one spatial axis or two, and reductions.

use super::elementwise::Activation;
use super::layout::axes_of;
use super::{Claim, Scan, Step, require};
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Element, Tensor};

/// From ONNX's order of axes to the array's.
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// How a window slides down and across. A picture of one axis is a line.
struct Window {
    stride: [usize; 2],
    dilation: [usize; 2],
    /// Top, left, bottom and right.
    padding: [usize; 4],
    outputs: [usize; 2],
}

/// An attribute with a number for each spatial axis, in the `part`th run of them.
fn pair(node: &Node, name: &str, parts: usize, part: usize, default: usize) -> [usize; 2] {
    let all = node.integers(name).unwrap_or_default();
    let own = all.chunks((all.len() / parts).max(1)).nth(part).unwrap_or_default();
    [1, 0]
        .map(|back| own.iter().nth_back(back).map_or(default, |&it| it.clamp(0, 1 << 28) as usize))
}

impl Window {
    /// Over `x`, whose channels are last.
    fn new(node: &Node, x: &Tensor, taps: [usize; 2]) -> Result<Self> {
        let [stride, dilation] =
            ["strides", "dilations"].map(|it| pair(node, it, 1, 0, 1).map(|it| it.max(1)));
        let pads = [0, 1].map(|part| pair(node, "pads", 2, part, 0));
        let mut window = Self { stride, dilation, padding: [0; 4], outputs: [0; 2] };
        for axis in 0..2 {
            let (length, stride) = (x.shape[1 + axis], stride[axis]);
            let span = taps[axis].saturating_sub(1) * dilation[axis] + 1;
            let same =
                (length.div_ceil(stride).saturating_sub(1) * stride + span).saturating_sub(length);
            let [before, after] = match node.text("auto_pad") {
                "SAME_UPPER" => [same / 2, same.div_ceil(2)],
                "SAME_LOWER" => [same.div_ceil(2), same / 2],
                "VALID" => [0, 0],
                _ => pads.map(|it| it[axis]),
            };
            let room =
                length + before + after + if node.flag("ceil_mode") { stride - 1 } else { 0 };
            let room = room.checked_sub(span);
            let room =
                room.ok_or_else(|| Error::shapes(&x.shape, &taps, "are no picture and window"))?;
            let mut outputs = room / stride + 1;
            if node.flag("ceil_mode") && outputs > 1 && (outputs - 1) * stride >= length + before {
                outputs -= 1;
            }
            let needed = ((outputs - 1) * stride + span).saturating_sub(length + before);
            (window.padding[axis], window.padding[2 + axis]) = (before, after.max(needed));
            window.outputs[axis] = outputs;
        }
        Ok(window)
    }

    /// Runs a call on `x`, which it has as it was before [`channels_last`].
    fn run(
        &self,
        machine: &mut Machine,
        call: Call,
        x: &Tensor,
        channels: usize,
        element: Element,
    ) -> Result<Tensor> {
        let call = call.with_list("stride", &self.stride).with_list("padding", &self.padding);
        let shape = [x.shape[0], self.outputs[0], self.outputs[1], channels];
        let out = machine.run(call, element, &shape)?.unpermute(&CHANNELS_LAST);
        Ok(if x.rank() == 3 { out.without_axis(2) } else { out })
    }
}

fn channels_last(x: &Tensor) -> Result<Tensor> {
    match x.rank() {
        3 => Ok(x.with_axis(2).permute(&CHANNELS_LAST)),
        4 => Ok(x.permute(&CHANNELS_LAST)),
        _ => Err(Error::Model(format!("{:?} has not one spatial axis or two", x.shape))),
    }
}

/// Refuses a window of three axes or more. `weights` is the input that has its shape, if any does.
pub(super) fn check_axes(scan: &Scan, node: &Node, weights: &str) -> Result<(), String> {
    let declared = || scan.graph.rank(weights)?.checked_sub(2);
    let axes = node.integers("kernel_shape").map(<[_]>::len).or_else(declared);
    require(matches!(axes, Some(1 | 2)), "its window is not known to have one axis or two")
}

pub(super) fn convolution<'a>(scan: &Scan<'a>, node: &'a Node) -> Claim {
    scan.plain_floats(node)?;
    check_axes(scan, node, &node.inputs[1])?;
    let (own, mut nodes) = (node.clone(), vec![node]);
    let activation = scan.activation(&mut nodes);
    Ok(Step::new("a convolution", &nodes, move |machine| {
        let [x, w] = [machine.input(&own, 0)?, machine.input(&own, 1)?];
        convolve(machine, &own, [&x, &w], machine.optional(&own, 2)?, activation)
    }))
}

/// Of floats or of bytes, with the attributes of `node`.
pub(super) fn convolve(
    machine: &mut Machine,
    node: &Node,
    [x, w]: [&Tensor; 2],
    bias: Option<Tensor>,
    activation: Activation,
) -> Result<Tensor> {
    let (pictures, filters) = (channels_last(x)?, channels_last(w)?);
    let window = Window::new(node, &pictures, [filters.shape[1], filters.shape[2]])?;
    machine.tally.macs +=
        (x.shape[0] * window.outputs[0] * window.outputs[1] * w.elements()) as u64;
    let call =
        Call::new("convolution").input("x", &pictures).input("w", &filters).input("bias", &bias);
    let call =
        call.with_list("dilation", &window.dilation).with("groups", node.integer("group", 1));
    window.run(machine, call.with("activation", activation), x, w.shape[0], x.element.of_sums())
}

pub(super) fn pooling(scan: &Scan, node: &Node) -> Claim {
    let is_max = node.op == "MaxPool";
    match scan.element(&node.inputs[0]) {
        Some(element) if element.is_byte() && is_max => scan.one_output(node),
        _ => scan.plain_floats(node),
    }?;
    check_axes(scan, node, "")?;
    require(pair(node, "dilations", 1, 0, 1) == [1; 2], "its window is dilated")?;
    let is_padded = node.text("auto_pad").starts_with("SAME")
        || node.integers("pads").is_some_and(|pads| pads.iter().any(|&it| it > 0));
    let counts_padding = is_padded && node.flag("count_include_pad");
    require(!(counts_padding && node.flag("ceil_mode")), "it counts only some of its padding")?;
    let (own, taps) = (node.clone(), pair(node, "kernel_shape", 1, 0, 1));
    Ok(Step::new("a pooling", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        let pictures = channels_last(&x)?;
        let call = pool(is_max, &pictures)
            .with_list("window", &taps)
            .with("count_padding", counts_padding);
        Window::new(&own, &pictures, taps)?.run(machine, call, &x, x.shape[1], x.element)
    }))
}

fn pool(is_max: bool, x: &Tensor) -> Call {
    Call::new("pooling").input("x", x).with("mode", if is_max { "max" } else { "average" })
}

/// A global pooling, or a mean along any axes.
pub(super) fn reduction(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    let own = node.clone();
    Ok(Step::new("a pooling", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        let axes = match machine.list(&own, "axes")?.filter(|it| !it.is_empty()) {
            Some(axes) => axes_of(&axes, x.rank())?,
            None if own.flag("noop_with_empty_axes") => return Ok(x),
            None => (if own.op == "ReduceMean" { 0 } else { 2 }..x.rank()).collect(),
        };
        let out = reduce(machine, &x, &axes, own.op == "GlobalMaxPool")?;
        let dropped = axes.iter().rev().filter(|_| own.integer("keepdims", 1) == 0);
        Ok(dropped.fold(out, |out, &axis| out.without_axis(axis)))
    }))
}

/// Pools `axes` down to one index each. The axes that lie after them in memory are the channels.
fn reduce(machine: &mut Machine, x: &Tensor, axes: &[usize], is_max: bool) -> Result<Tensor> {
    let mut outer = x.memory_order();
    let end = outer.iter().rposition(|it| axes.contains(it)).map_or(0, |it| it + 1);
    let mut inner = outer.split_off(end);
    let pooled = Vec::from_iter(outer.extract_if(.., |it| axes.contains(it)));
    let count = |axes: &[usize]| axes.iter().map(|&it| x.shape[it]).product();
    // With no channels, a core would get a word at a time.
    if count(&inner) == 1 {
        inner.append(&mut outer);
    }
    let order = [&outer[..], &pooled, &inner].concat();
    let pictures =
        machine.reshape(&x.permute(&order), &[count(&outer), count(&pooled), 1, count(&inner)])?;
    let shape =
        Vec::from_iter(order.iter().map(|it| if axes.contains(it) { 1 } else { x.shape[*it] }));
    Ok(machine.run(pool(is_max, &pictures), x.element, &shape)?.unpermute(&order))
}
