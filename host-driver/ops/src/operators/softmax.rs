//! Softmax. A core goes through a row for its greatest value, for the sum of the exponentials of
//! the differences from that, and for the result.

use bennu_toolchain::graph::Node;
use bennu_toolchain::kernel::{self, Input, Kernel, Output, Pointer, Var, Vector, bf16};

use super::rows::{Core, Job, Row};
use crate::contract::{Declared, Role};
use crate::kernels::real::{self, LANES, Real};
use crate::plan::Plan;
use crate::settings::{Given, invalid};
use crate::{DataType, Kind, Metacommand, Result, Stage};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "softmax",
    summary: "out = exp(x) / the sum of exp(x) along an axis, in bf16",
    parameters: &[
        Declared::required("x", Role::Input, "any shape; it may hold minus infinity"),
        Declared::required("out", Role::Output, "the shape of x"),
        Declared::setting("axis", Kind::Integer, "by default the last"),
    ],
    plan,
};

/// Where the sum is, in `f32`s. The greatest value comes before it, as a vector of bfloat16.
const SUM: usize = LANES;

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let tensor = given.typed("x", &[DataType::Bf16], 1)?;
    let rank = tensor.shape.len();
    let axis = given.integer("axis").unwrap_or(rank - 1);
    if axis >= rank {
        return Err(invalid("axis", axis, format!("an axis of x, which is {tensor}")));
    }
    let order = Vec::from_iter((0..rank).filter(|&it| it != axis).chain([axis]));
    let x = plan.input(given, "x", Stage::Execution).permute(&order);
    let out = plan.output("out", tensor.clone())?.permute(&order);
    let one_row = |node: &mut Node, core: &Core| {
        let Core { x, state, .. } = core;
        node.call(&start(), &[state]);
        core.read(node, |node, _| node.call(&greatest(), &[x, state]));
        core.read(node, |node, _| node.call(&add_up(), &[x, state]));
        core.write(node, &divide());
    };
    let (row, filler) = (Row::of(tensor.shape[axis]), bf16::NEG_INFINITY);
    Job { name: "softmax", row, filler, weights: None, one_row: &one_row }.run(plan, &x, &out)
}

fn start() -> Kernel {
    Kernel::new("start", |state: Output<f32>| {
        state.pointer().cast().store(0, Vector::splat_f32(bf16::MIN.into()));
        state.pointer().store_accumulator(SUM, Real::zero());
    })
}

fn greatest() -> Kernel {
    Kernel::new("greatest", |x: Input<bf16>, state: Output<bf16>| {
        let (from, top) = (x.pointer(), Var::new(state.pointer().load(0)));
        kernel::repeat(x.vectors(), |_| top.set(top.get().max(from.next())));
        let across = |top: Vector<bf16>, lanes| top.max(top.window(top, lanes));
        state.pointer().store(0, [16, 8, 4, 2, 1].into_iter().fold(top.get(), across));
    })
}

/// Gives `each` the exponentials of a chunk, relative to the greatest value.
fn exponentials(x: Input<bf16>, state: Pointer<f32>, each: impl Fn(Real)) {
    let (from, top) = (x.pointer(), state.cast::<bf16>().load_half(0).to_f32());
    kernel::repeat(x.length() / LANES, |_| each(real::exp(from.next_half().to_f32() - top)));
}

fn add_up() -> Kernel {
    Kernel::new("add_up", |x: Input<bf16>, state: Output<f32>| {
        let sum = Var::new(state.pointer().load_accumulator(SUM));
        exponentials(x, state.pointer(), |it| sum.set(sum.get() + it));
        state.pointer().store_accumulator(SUM, sum.get());
    })
}

fn divide() -> Kernel {
    Kernel::new("divide", |x: Input<bf16>, _: Input<bf16>, state: Input<f32>, out: Output<bf16>| {
        let by = real::reciprocal(real::total(state.pointer().load_accumulator(SUM)));
        let to = out.pointer();
        exponentials(x, state.pointer(), |it| to.put(real::product(it, by).to_bf16()));
    })
}
