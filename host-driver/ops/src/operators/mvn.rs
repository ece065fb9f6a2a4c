//! Mean-variance normalisation, which covers layer norm.
//!
//! A core goes through a row three times: for a rough mean, for the sums of the differences from
//! that and of their squares, and for the result. A short row is read once and held.

use bennu_toolchain::graph::{Node, Operand, Stream, Value};
use bennu_toolchain::kernel::{self, Input, Int, Kernel, Output, Shape, Var, Vector, bf16};

use crate::contract::{Declared, Role};
use crate::kernels;
use crate::kernels::real::{self, Real};
use crate::plan::{HOST_CHANNELS, Move, Plan, SCRATCH, Sketch, Space, View, shares};
use crate::settings::{Given, invalid};
use crate::{DataType, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "mvn",
    summary: "out = (x - mean) / sqrt(variance + epsilon) * scale + bias, in bf16",
    parameters: &[
        Declared::required("x", Role::Input, "any shape"),
        Declared::optional("scale", Role::Weight, "the lengths of the axes"),
        Declared::optional("bias", Role::Weight, "the lengths of the axes"),
        Declared::required("out", Role::Output, "the shape of x"),
        Declared::setting(
            "axes",
            Kind::Integers,
            "those of the mean and variance; by default the last",
        ),
        Declared::setting("epsilon", Kind::Real, "0.00001 by default"),
        Declared::setting("variance", Kind::Flag, "false leaves out the division"),
    ],
    plan,
};

/// The most elements of a row in one object.
const MOST_CHUNK: usize = 3072;
const LANES: usize = 16;
/// Where the running values are, in `f32`s.
const SUM: usize = 0;
const SQUARES: usize = LANES;
const ROUGH_MEAN: usize = 2 * LANES;
const STATE_BYTES: usize = 4 * 3 * LANES;

#[derive(Clone, Copy)]
struct Row {
    length: usize,
    chunk: usize,
    chunks: usize,
    /// None if the variance is left as it is.
    epsilon: Option<f32>,
}

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let tensor = given.typed("x", &[DataType::Bf16], 1)?;
    let (rank, epsilon) = (tensor.shape.len(), given.real("epsilon", 1e-5));
    let last = [rank - 1];
    let axes = given.integers("axes").unwrap_or(&last);
    let (mut order, inner): (Vec<_>, Vec<_>) = (0..rank).partition(|axis| !axes.contains(axis));
    if inner.len() != axes.len() || axes.is_empty() {
        return Err(invalid(
            "axes",
            format!("{axes:?}"),
            format!("different axes of x, which is {tensor}"),
        ));
    }
    if epsilon < 0.0 {
        return Err(invalid("epsilon", epsilon, "0 or more"));
    }
    let lengths =
        Tensor::new(DataType::Bf16, &Vec::from_iter(inner.iter().map(|&it| tensor.shape[it])));
    ["scale", "bias"].into_iter().try_for_each(|name| given.expect(name, &lengths, "x"))?;
    order.extend(inner);
    let x = plan.input(given, "x", Stage::Execution).permute(&order);
    let out = plan.output("out", tensor.clone())?.permute(&order);

    let (length, rows) = (lengths.elements(), x.elements() / lengths.elements());
    let chunks = length.div_ceil(MOST_CHUNK);
    let chunk = length.div_ceil(chunks).next_multiple_of(2 * LANES);
    let row =
        Row { length, chunk, chunks, epsilon: given.flag("variance", true).then_some(epsilon) };
    let weights = weights(given, plan, row)?;
    let shape = [rows, chunks * chunk];
    let x = plan.padded(&x, &x.shape(), SCRATCH)?.reshape(&[rows, length]);
    let x = plan.padded(&x, &shape, SCRATCH)?;
    let in_order = plan.roomy(&out, &out.shape())?;
    let roomy = plan.roomy(&in_order.reshape(&[rows, length]), &shape)?;

    let mut sketch = Sketch::new("mvn", Stage::Execution);
    for share in shares(rows, HOST_CHANNELS / (1 + usize::from(weights.is_some()))) {
        let [visits, uses] = if chunks == 1 { [1, 1] } else { [3, share.len()] };
        let input = sketch.read(&[x.slice(0, share.clone()).repeat(1, visits)], 2 * chunk)?;
        let weights = weights.as_ref().map(|it| sketch.read(&[it.repeat(0, uses)], 4 * chunk));
        let output = sketch.graph.stream("normal", 2 * chunk);
        sketch.graph.add(node(row, share.len(), [input, output], weights.transpose()?));
        sketch.write(plan, output, &[roomy.slice(0, share)], 2 * chunk)?;
    }
    sketch.finish(plan)?;
    plan.crop(&roomy, &in_order.reshape(&[rows, length]))?;
    plan.crop(&in_order, &out)
}

/// For each chunk its scale and then its bias, if either is given.
fn weights(given: &Given, plan: &mut Plan, row: Row) -> Result<Option<View>> {
    if !given.has("scale") && !given.has("bias") {
        return Ok(None);
    }
    let both = plan.allocate(Space::Persistent, &[row.chunks, 2, row.chunk], 2)?;
    let mut moves = Vec::new();
    for (at, (name, neutral)) in
        [("scale", bf16::ONE), ("bias", bf16::ZERO)].into_iter().enumerate()
    {
        moves.push(match plan.optional(given, name, Stage::Initialization) {
            Some(it) => {
                let (flat, space) = (it.reshape(&[row.length]), it.place.space.meanwhile());
                Move::Copy(plan.padded(&flat, &[row.chunks * row.chunk], space)?, both.at(1, at))
            }
            None => Move::Fill(neutral.to_bits().into(), both.at(1, at)),
        });
    }
    plan.arrange(&moves, &both)?;
    Ok(Some(both))
}

fn node(row: Row, rows: usize, [input, output]: [Stream; 2], weights: Option<Stream>) -> Node {
    let mut node = Node::new("normalise");
    let (state, x, is_held) = (node.scratch(STATE_BYTES), node.input(input), row.chunks == 1);
    let affine = weights.map(|it| node.input(it));
    let holding =
        |node: &mut Node, streams: &[Option<Stream>], does: bool, body: &dyn Fn(&mut Node)| {
            let streams = || streams.iter().flatten().filter(|_| does);
            streams().for_each(|&it| _ = node.take(it));
            body(node);
            streams().for_each(|&it| node.release(it));
        };
    let each_chunk = |node: &mut Node, weights, body: &dyn Fn(&mut Node, Value)| {
        node.repeat(row.chunks, |node, chunk| {
            let left = Value::from(row.length) - chunk * row.chunk;
            holding(node, &[Some(input), weights], !is_held, &|node| body(node, left.clone()));
        });
    };
    let one_row = |node: &mut Node| {
        node.call(&kernels::fill(0), &[&state]);
        each_chunk(node, None, &|node, _| node.call(&add_up(), &[&x, &state]));
        node.call(&rough_mean(row), &[&state]);
        each_chunk(node, None, &|node, left| {
            node.call(&spread(), &[&x, &state, &Operand::from(left)])
        });
        node.call(&conclude(row), &[&state]);
        each_chunk(node, weights, &|node, _| {
            let result = node.reserve(output);
            node.call(
                &normalise(affine.is_some()),
                &[&x, affine.as_ref().unwrap_or(&x), &state, &result],
            );
            node.send(output);
        });
    };
    holding(&mut node, &[weights], is_held, &|node| {
        node.repeat(rows, |node, _| holding(node, &[Some(input)], is_held, &one_row));
    });
    node
}

fn mean_of(sums: Real, row: Row) -> Real {
    real::product(real::total(sums), Real::splat(1.0 / row.length as f32))
}

fn add_up() -> Kernel {
    Kernel::new("add_up", |x: Input<bf16>, state: Output<f32>| {
        let (from, state) = (x.pointer(), state.pointer());
        let sum = Var::new(state.load_accumulator(SUM));
        kernel::repeat(x.vectors(), |_| {
            sum.set(sum.get() + from.next().times(Vector::splat_f32(1.0), Shape::Pairs));
        });
        state.store_accumulator(SUM, sum.get());
    })
}

fn rough_mean(row: Row) -> Kernel {
    Kernel::new("rough_mean", move |state: Output<f32>| {
        let state = state.pointer();
        let mean = mean_of(state.load_accumulator(SUM), row).to_bf16().to_f32();
        state.store_accumulator(ROUGH_MEAN, mean);
        state.store_accumulator(SUM, Real::zero());
    })
}

/// Adds up the differences from the rough mean, and their squares, of the first `left` elements.
fn spread() -> Kernel {
    Kernel::new("spread", |x: Input<bf16>, state: Output<f32>, left: Int| {
        let (from, state) = (x.pointer(), state.pointer());
        let [sum, squares] = [SUM, SQUARES].map(|it| Var::new(state.load_accumulator(it)));
        let mean = state.load_accumulator(ROUGH_MEAN);
        let lanes = Vector::constant(&Vec::from_iter(0..LANES as i32));
        kernel::repeat(x.length() / LANES, |at| {
            let difference = real::bits(from.next_half().to_f32() - mean);
            let is_inside = lanes.lt(Vector::splat(left - at * LANES));
            let difference = real::from_bits(is_inside.select(difference, Vector::zero()));
            sum.set(sum.get() + difference);
            squares.set(squares.get() + real::product(difference, difference));
        });
        state.store_accumulator(SUM, sum.get());
        state.store_accumulator(SQUARES, squares.get());
    })
}

/// Leaves the rest of the mean in place of the sum, and the factor in place of the squares.
fn conclude(row: Row) -> Kernel {
    Kernel::new("conclude", move |state: Output<f32>| {
        let state = state.pointer();
        let [rest, squares] = [SUM, SQUARES].map(|it| mean_of(state.load_accumulator(it), row));
        let factor = row.epsilon.map_or(Real::splat(1.0), |epsilon| {
            let variance = real::relu(squares - real::product(rest, rest));
            real::reciprocal_root(variance + Real::splat(epsilon.max(f32::MIN_POSITIVE * 1e8)))
        });
        state.store_accumulator(SUM, rest);
        state.store_accumulator(SQUARES, factor);
    })
}

fn normalise(is_affine: bool) -> Kernel {
    let body = move |x: Input<bf16>, weights: Input<bf16>, state: Input<f32>, out: Output<bf16>| {
        let [rest, factor, mean] =
            [SUM, SQUARES, ROUGH_MEAN].map(|it| state.pointer().load_accumulator(it));
        let (from, to, scales) = (x.pointer(), out.pointer(), weights.pointer());
        let biases = scales.offset(x.length());
        kernel::repeat(x.length() / LANES, |_| {
            let mut normal = real::product(from.next_half().to_f32() - mean - rest, factor);
            if is_affine {
                normal = biases.next_half().to_f32() + real::scaled(normal, scales.next_half());
            }
            to.put(normal.to_bf16());
        });
    };
    Kernel::new("normalise", body)
}
