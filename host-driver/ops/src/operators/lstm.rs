//! LSTM, with ONNX's layouts and order of gates.
//!
//! One GEMM gives what the input adds to the gates at every step. Then each core takes four
//! sequences in one direction through time, with their state in its memory and the recurrent
//! weights streaming past, a *chunk* of 16 units at a time.

use bennu_toolchain::graph::{Node, Stream};
use bennu_toolchain::kernel::{self, Input, Kernel, Output, Vector, bf16};

use crate::contract::{Declared, Role};
use crate::kernels;
use crate::kernels::finish::Finish;
use crate::kernels::multiply::{BLOCK_ROWS, End, STRIP_BYTES, Start, Tile, by_rows, multiply};
use crate::kernels::real::{self, Real};
use crate::plan::{
    HOST_CHANNELS, Plan, SCRATCH, Sketch, Space, View, check_pieces, largest_divisor, shares,
};
use crate::product::{Matrices, Wishes};
use crate::settings::{Given, invalid};
use crate::{DataType, Error, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "lstm",
    summary: "a layer of long short-term memory, in bf16, with the gates in the order i, o, f, c",
    parameters: &[
        Declared::required("x", Role::Input, "[steps, batch, inputs]"),
        Declared::required("w", Role::Weight, "[directions, 4 * units, inputs]"),
        Declared::required("r", Role::Weight, "[directions, 4 * units, units]"),
        Declared::optional(
            "bias",
            Role::Weight,
            "[directions, 8 * units]: that of w, then that of r",
        ),
        Declared::optional("initial_h", Role::Input, "[directions, batch, units]"),
        Declared::optional("initial_c", Role::Input, "[directions, batch, units]"),
        Declared::required("out", Role::Output, "[steps, directions, batch, units]"),
        Declared::required("final_h", Role::Output, "[directions, batch, units]"),
        Declared::required("final_c", Role::Output, "[directions, batch, units]"),
        Declared::setting(
            "direction",
            Kind::Choice(&["forward", "reverse", "both"]),
            "forward by default",
        ),
    ],
    plan,
};

const GATES: usize = 4;
const CHUNK: usize = 16;
const MAX_UNITS: usize = 1024;
const MOST_DEPTH: usize = 64;
/// The lanes of a block: four sequences by four units.
const BLOCK: usize = 16;
/// The values of one gate, or of the state, for a chunk.
const VALUES: usize = BLOCK_ROWS * CHUNK;

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let bf16 = |shape: &[usize]| Tensor::new(DataType::Bf16, shape);
    let (x, r) = (given.typed("x", &[DataType::Bf16], 3)?, given.typed("r", &[DataType::Bf16], 3)?);
    let &[steps, batch, inputs] = &x.shape[..] else { return Err(invalid("x", x, "of 3 axes")) };
    let is_reversed: &[bool] = match given.choice("direction") {
        Some("both") => &[false, true],
        other => &[other == Some("reverse")],
    };
    let (directions, units) = (is_reversed.len(), r.shape[r.shape.len() - 1]);
    let expected = bf16(&[directions, GATES * units, units]);
    if *r != expected {
        return Err(invalid("r", r, format!("{expected} for this direction")));
    }
    given.expect("w", &bf16(&[directions, GATES * units, inputs]), "x")?;
    given.expect("bias", &bf16(&[directions, 2 * GATES * units]), "r")?;
    let state = bf16(&[directions, batch, units]);
    ["initial_h", "initial_c"].into_iter().try_for_each(|name| given.expect(name, &state, "x"))?;
    if units > MAX_UNITS {
        return Err(Error::Unsupported(format!(
            "{units} units; a core holds the state of {MAX_UNITS}"
        )));
    }
    let (rows, width) = (batch.next_multiple_of(BLOCK_ROWS), units.next_multiple_of(CHUNK));
    check_pieces(steps * directions * rows / BLOCK_ROWS, "steps of four sequences")?;
    let gates = from_inputs(given, plan, [steps, rows, directions, GATES, width])?;
    let depth = CHUNK * largest_divisor(width / CHUNK, MOST_DEPTH / CHUNK);
    let weights = pack(given, plan, width, depth)?;
    let mut initial = Vec::new();
    for name in ["initial_h", "initial_c"] {
        let padded = plan.optional(given, name, Stage::Execution);
        let padded = padded.map(|it| plan.padded(&it, &[directions, rows, width], SCRATCH));
        initial.push(padded.transpose()?.map(|it| plan.widened(&it)).transpose()?);
    }
    let out = plan.output("out", bf16(&[steps, directions, batch, units]))?;
    let finals = [plan.output("final_h", state.clone())?, plan.output("final_c", state)?];
    let hidden = plan.roomy(&out, &[steps, directions, rows, width])?;
    let lasts = [
        plan.roomy(&finals[0], &[directions, rows, width])?,
        plan.roomy(&finals[1], &[directions, rows, width])?,
    ];

    let mut sketch = Sketch::new("lstm", Stage::Execution);
    for share in shares(directions * rows / BLOCK_ROWS, HOST_CHANNELS / 2) {
        let (mut of_gates, mut of_weights, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (direction, first) in
            share.clone().map(|it| (it % directions, it / directions * BLOCK_ROWS))
        {
            // From sequence, gate and unit to chunk, sequence, gate and unit.
            let chunked = |view: View| {
                view.slice(0, first..first + BLOCK_ROWS).split(2, CHUNK).permute(&[2, 0, 1, 3])
            };
            let of_state = |view: &View, gates| chunked(view.at(0, direction).repeat(1, gates));
            for state in &initial {
                let zeros = || View::filler(0, 4 * GATES * BLOCK_ROWS * width);
                of_gates.extend(state.as_ref().map_or_else(zeros, |it| vec![of_state(it, GATES)]));
            }
            for step in
                (0..steps).map(|it| if is_reversed[direction] { steps - 1 - it } else { it })
            {
                of_gates.push(chunked(gates.at(2, direction).at(0, step)));
                results.push(of_state(&hidden.at(0, step), 1));
            }
            of_weights.push(weights.at(0, direction).repeat(0, steps));
            results.extend(lasts.iter().map(|it| of_state(it, 1)));
        }
        let read = sketch.read(&of_gates, 4 * GATES * VALUES)?;
        let gates = sketch.graph.stored_as(read, by_rows(BLOCK_ROWS, 4 * GATES * CHUNK, 16)?);
        let weights = sketch.read(&of_weights, 2 * GATES * CHUNK * depth)?;
        let states = sketch.graph.stream("states", 2 * VALUES);
        sketch.graph.add(node([share.len(), steps, width, depth], [gates, weights, states]));
        let states = sketch.graph.sent_as(states, by_rows(BLOCK_ROWS, 2 * CHUNK, STRIP_BYTES)?);
        sketch.write(plan, states, &results, 2 * VALUES)?;
    }
    sketch.finish(plan)?;
    plan.crop(&hidden, &out)?;
    lasts.iter().zip(&finals).try_for_each(|(last, to)| plan.crop(last, to))
}

/// A weight with the axes direction, gate, unit and the rest, padded to `width` units and `rest`.
fn by_gate(
    given: &Given,
    plan: &mut Plan,
    name: &'static str,
    [width, rest]: [usize; 2],
) -> Result<View> {
    let view = plan.input(given, name, Stage::Initialization);
    let view = view.split(1, view.len(1) / GATES);
    plan.padded(&view, &[view.len(0), GATES, width, rest], view.place.space.meanwhile())
}

/// The input's products with `w`, and both biases, as `f32` in `shape`.
fn from_inputs(given: &Given, plan: &mut Plan, shape: [usize; 5]) -> Result<View> {
    let [steps, rows, directions, _, width] = shape;
    let x = plan.input(given, "x", Stage::Execution);
    let (inputs, columns) = (x.len(2), directions * GATES * width);
    let a = plan.padded(&x, &[steps, rows, inputs], SCRATCH)?;
    let b = by_gate(given, plan, "w", [width, inputs])?
        .reshape(&[1, columns, inputs])
        .permute(&[0, 2, 1]);
    let bias = plan.optional(given, "bias", Stage::Initialization).map(|both| -> Result<View> {
        let both = both.reshape(&[directions, 2, GATES, both.len(1) / (2 * GATES)]);
        let space = both.place.space.meanwhile();
        let both = plan.padded(&both, &[directions, 2, GATES, width], space)?;
        let sum = plan.allocate(space, &[1, columns], 4)?;
        let add = Kernel::map("add", |w: Vector<bf16>, r: Vector<bf16>| {
            [0, 1].map(|half| (w.halves()[half].to_f32() + r.halves()[half].to_f32()).to_bits())
        });
        plan.map(&add, &[&both.at(1, 0), &both.at(1, 1)], &sum)?;
        Ok(sum)
    });
    let (bias, out) = (bias.transpose()?, plan.allocate(SCRATCH, &shape, 4)?);
    let matrices = Matrices { a, b, bias, out };
    plan.multiply(&matrices, DataType::Bf16, Finish::plain(DataType::Float32), Wishes::NONE)?;
    Ok(matrices.out)
}

/// For each direction and chunk, `r` as objects of B, whose columns are the chunk's four gates.
fn pack(given: &Given, plan: &mut Plan, width: usize, depth: usize) -> Result<View> {
    let r = by_gate(given, plan, "r", [width, width])?;
    // Direction, gate, chunk, strip, unit, step of depth, row.
    let r = r.split(3, depth).split(2, CHUNK).split(3, 4).permute(&[0, 2, 5, 1, 3, 6, 4]);
    let packed = plan.allocate(Space::Persistent, &r.shape(), 2)?;
    plan.copy(&r, &packed)?;
    Ok(packed)
}

fn node([runs, steps, width, depth]: [usize; 4], [gates, weights, states]: [Stream; 3]) -> Node {
    let mut node = Node::new("recur");
    // The output of the step before as A, that of this step in blocks, and the cells.
    let [before, now, cells] = [2, 2, 4].map(|bytes| node.scratch(bytes * BLOCK_ROWS * width));
    let sums = node.scratch(4 * GATES * VALUES);
    let recur = Kernel::new("recur", move |h: Input<u8>, r: Input<u8>, sums: Output<u8>| {
        let (tile, sums) = (Tile::new(BLOCK_ROWS, depth, GATES * CHUNK), sums.pointer());
        multiply::<f32>(tile, [h.pointer(), r.pointer()], Start::Memory(sums), End::Memory(sums));
    });
    let narrow = Kernel::map("narrow", |x: [Vector<f32>; 2]| {
        Vector::join(x.map(|it| Real::from_bits(it).to_bf16()))
    });
    let copy = Kernel::map("copy", |x: Vector<u8>| x);
    let as_rows = Kernel::map("as_rows", |x: Vector<bf16>| {
        Vector::interleave(x.halves().map(|half| Vector::join([half; 2])), 4)[0]
    });
    let chunks = width / CHUNK;
    node.repeat(runs, |node, _| {
        for (kernel, memory, bytes) in [(&narrow, &now, 2 * VALUES), (&copy, &cells, 4 * VALUES)] {
            node.repeat(chunks, |node, chunk| {
                let start = node.take(gates).part(0, 4 * VALUES);
                node.call(kernel, &[&start, &memory.part(chunk * bytes, bytes)]);
                node.release(gates);
            });
        }
        let send = |node: &mut Node, kernel: &Kernel, from| {
            let state = node.reserve(states);
            node.call(kernel, &[&from, &state]);
            node.send(states);
        };
        node.repeat(steps, |node, _| {
            node.call(&as_rows, &[&now, &before]);
            node.repeat(chunks, |node, chunk| {
                node.call(&kernels::fill(0), &[&sums]);
                node.repeat(width / depth, |node, step| {
                    let (r, bytes) = (node.take(weights), 2 * BLOCK_ROWS * depth);
                    node.call(&recur, &[&before.part(step * bytes, bytes), &r, &sums]);
                    node.release(weights);
                });
                let [h, c] = [(&now, 2 * VALUES), (&cells, 4 * VALUES)]
                    .map(|(it, bytes)| it.part(chunk * bytes, bytes));
                let inputs = node.take(gates);
                node.call(&cell(), &[&inputs, &sums, &c, &h]);
                node.release(gates);
                send(node, &copy, h);
            });
        });
        for (kernel, memory, bytes) in [(&copy, &now, 2 * VALUES), (&narrow, &cells, 4 * VALUES)] {
            node.repeat(chunks, |node, chunk| {
                send(node, kernel, memory.part(chunk * bytes, bytes))
            });
        }
    });
    node
}

/// One step of a chunk's cells.
fn cell() -> Kernel {
    Kernel::new("cell", |inputs: Input<f32>, sums: Output<f32>, c: Output<f32>, h: Output<bf16>| {
        let gates = sums.pointer();
        // The candidate's tanh is a logistic function too, so one loop serves all four gates.
        kernel::repeat_independent(GATES * VALUES / BLOCK, |block| {
            let at = block * BLOCK;
            let x = inputs.pointer().load_accumulator(at) + gates.load_accumulator(at);
            let twice = Vector::<i32>::splat(at.ge(3 * VALUES).select(-1, 0)) & real::bits(x);
            gates.store_accumulator(at, real::sigmoid(x + real::from_bits(twice), 1.0));
        });
        kernel::repeat_independent(VALUES / BLOCK, |block| {
            let at = block * BLOCK;
            let [input, output, forget, half] =
                [0, 1, 2, 3].map(|it| gates.load_accumulator(at + it * VALUES));
            let candidate = half + half - Real::splat(1.0);
            let kept = real::product(forget, c.pointer().load_accumulator(at));
            let new = kept + real::product(input, candidate);
            c.pointer().store_accumulator(at, new);
            h.pointer().store(at, real::product(output, real::tanh(new)).to_bf16());
        });
    })
}
