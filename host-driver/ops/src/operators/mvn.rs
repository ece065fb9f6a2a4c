//! Mean-variance normalisation, which covers layer norm.
//!
//! A core goes through a row three times: for a rough mean, for the sums of the differences from
//! that and of their squares, and for the result.

use bennu_toolchain::graph::{Node, Operand};
use bennu_toolchain::kernel::{self, Input, Int, Kernel, Output, Shape, Var, Vector, bf16};

use super::rows::{Core, Job, Row};
use crate::contract::{Declared, Role};
use crate::kernels;
use crate::kernels::real::{self, LANES, Real};
use crate::plan::{Move, Plan, Space, View};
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

/// Where the running values are, in `f32`s.
const SUM: usize = 0;
const SQUARES: usize = LANES;
const ROUGH_MEAN: usize = 2 * LANES;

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

    let row = Row::of(lengths.elements());
    let (weights, epsilon) =
        (weights(given, plan, row)?, given.flag("variance", true).then_some(epsilon));
    let is_affine = weights.is_some();
    let one_row = |node: &mut Node, core: &Core| {
        let Core { x, state, .. } = core;
        node.call(&kernels::fill(0), &[state]);
        core.read(node, |node, _| node.call(&add_up(), &[x, state]));
        node.call(&rough_mean(row), &[state]);
        core.read(node, |node, left| node.call(&spread(), &[x, state, &Operand::from(left)]));
        node.call(&conclude(row, epsilon), &[state]);
        core.write(node, &normalise(is_affine));
    };
    Job { name: "mvn", row, filler: bf16::ZERO, weights, one_row: &one_row }.run(plan, &x, &out)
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

/// Leaves the rest of the mean in place of the sum, and the factor in place of the squares. With no
/// `epsilon`, the variance stays as it is.
fn conclude(row: Row, epsilon: Option<f32>) -> Kernel {
    Kernel::new("conclude", move |state: Output<f32>| {
        let state = state.pointer();
        let [rest, squares] = [SUM, SQUARES].map(|it| mean_of(state.load_accumulator(it), row));
        let factor = epsilon.map_or(Real::splat(1.0), |epsilon| {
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
