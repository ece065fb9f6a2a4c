//! Pooling. DMA brings a core the same piece of the output's shape once for each tap of the window.

use bennu_toolchain::graph::{Index, Node, Operand, Pattern, Value};
use bennu_toolchain::kernel::{
    self, Accumulator, Input, Int, Kernel, Lane, Output, VECTOR_BYTES, Vector, bf16,
};

use super::window::{self, LAYOUT, PADDING, STRIDE, Slide};
use crate::contract::{Declared, Role};
use crate::kernels::{self, real};
use crate::plan::{HOST_CHANNELS, Plan, SCRATCH, Sketch, WORD, largest_divisor, shares, word_of};
use crate::settings::{Given, invalid};
use crate::{DataType, Kind, Metacommand, Result, Stage};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "pooling",
    summary: "out = the greatest or the average of each window of x, in int8 or bf16",
    parameters: &[
        Declared::required("x", Role::Input, "[n, h, w, c], or [n, c, h, w]"),
        Declared::required("out", Role::Output, "[n, h', w', c], or [n, c, h', w']"),
        Declared::required(
            "mode",
            Role::Setting(Kind::Choice(&["max", "average"])),
            "an integer average rounds halves up",
        ),
        Declared::setting(
            "window",
            Kind::Integers,
            "down and across, or one for both; by default all of x",
        ),
        LAYOUT,
        STRIDE,
        PADDING,
        Declared::setting("count_padding", Kind::Flag, "an average counts the padding, as zeros"),
    ],
    plan,
};

const PIECE_BYTES: usize = 2048;

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let x = window::channels_last(given, plan, "x", Stage::Execution)?;
    let (data_type, is_max) = (given.tensor("x").data_type, given.choice("mode") == Some("max"));
    let taps =
        if given.has("window") { window::pair(given, "window")? } else { [x.len(1), x.len(2)] };
    let slides @ [down, across] = Slide::both(given, &x, taps)?;
    let widest = slides.map(|it| it.padding[0].max(it.padding[1]));
    if widest[0] >= taps[0] || widest[1] >= taps[1] {
        return Err(invalid(
            "padding",
            format!("{widest:?}"),
            format!("less than the window, {taps:?}"),
        ));
    }
    let (pictures, height, width) = (x.len(0), down.outputs(), across.outputs());
    let out = window::output(given, plan, data_type, [pictures, height, width, x.len(3)])?;

    let per_word = WORD / x.element;
    let channels = x.len(3).next_multiple_of(per_word);
    let nothing = match data_type {
        _ if !is_max => 0,
        DataType::Int8 => i8::MIN.cast_unsigned().into(),
        _ => bf16::NEG_INFINITY.to_bits().into(),
    };
    let shape = [pictures, down.room(height), across.room(width), channels];
    let x =
        plan.surrounded(&x, &shape, SCRATCH, &[0, down.padding[0], across.padding[0]], nothing)?;
    let roomy = plan.roomy(&out, &[pictures, height, width, channels])?;

    // A piece has one divisor, so it is one pixel where those differ.
    let is_uneven = !is_max && widest != [0; 2] && !given.flag("count_padding", false);
    let deep = per_word * largest_divisor(channels / per_word, PIECE_BYTES / WORD);
    let wide = if is_uneven { 1 } else { largest_divisor(width, PIECE_BYTES / (deep * x.element)) };
    let x = down.taps_of(&across.taps_of(&x.split(3, deep), 2, 0, width), 1, 0, height);
    // Picture, line, piece across, piece of channels; tap down, tap across; pixel, channel.
    let reads = x.split(4, wide).permute(&[0, 2, 4, 6, 1, 3, 5, 7]).words();
    let writes = roomy.split(3, deep).split(2, wide).permute(&[0, 1, 2, 4, 3, 5]).words();
    let (bytes, area) = (wide * deep * x.element, taps[0] * taps[1]);
    let (object, words) = (bytes.next_multiple_of(VECTOR_BYTES), bytes / WORD);

    let mut sketch = Sketch::new("pooling", Stage::Execution);
    for share in shares(writes.elements() / words, HOST_CHANNELS) {
        let part = |each: usize| share.start * each..share.end * each;
        let read = sketch.read(&reads.run(part(area * words)), bytes)?;
        let start = Pattern::new(&[bytes], 1)?;
        let pieces = sketch.graph.stored_as(read.regroup(object), start.clone());
        let results = sketch.graph.stream("results", object);
        let mut node = Node::new("pool");
        let sums = node.scratch(object / x.element * WORD);
        node.repeat(share.len(), |node, piece| {
            let result = node.reserve(results);
            let kept = if is_max { &result } else { &sums };
            node.call(&kernels::fill(word_of(nothing, x.element)), &[kept]);
            node.repeat(area, |node, _| {
                let tap = node.take(pieces);
                node.call(&fold(data_type, is_max), &[&tap, kept]);
                node.release(pieces);
            });
            if !is_max {
                let pixel = |piece: Index| (piece + share.start) / (channels / deep);
                let counts = match is_uneven {
                    true => [
                        inside(down, pixel(piece) / width % height),
                        inside(across, pixel(piece) % width),
                    ],
                    false => taps.map(Value::from),
                };
                let [lines, columns] = counts.map(Operand::from);
                node.call(&divide(data_type), &[&sums, &result, &lines, &columns]);
            }
            node.send(results);
        });
        sketch.graph.add(node);
        let results = sketch.graph.sent_as(results, start);
        sketch.write(plan, results, &writes.run(part(words)), bytes)?;
    }
    sketch.finish(plan)?;
    plan.crop(&roomy, &out)
}

/// The taps of an output's window that are not padding.
fn inside(slide: Slide, output: Value) -> Value {
    let start = output * slide.stride - slide.padding[0];
    (start.clone() + slide.taps).min(slide.length) - start.max(0)
}

/// Takes one tap into the greatest values, or into the sums.
fn fold(data_type: DataType, is_max: bool) -> Kernel {
    fn greatest<T: Lane>(tap: Input<T>, kept: Output<T>) {
        let (from, old, new) = (tap.pointer(), kept.pointer(), kept.pointer());
        kernel::repeat_independent(tap.vectors(), |_| new.put(old.next().max(from.next())));
    }
    fn add<T: Lane, S: kernel::Sum>(
        tap: Input<T>,
        sums: Output<S>,
        widen: fn(Vector<T>) -> Accumulator<S>,
    ) {
        let (from, old, new) = (tap.pointer(), sums.pointer(), sums.pointer());
        kernel::repeat_independent(2 * tap.vectors(), |_| {
            let sum = old.load_accumulator(0) + widen(from.next_half());
            new.store_accumulator(0, sum);
            [old, new].iter().for_each(|it| it.advance(sum.lanes()));
        });
    }
    match (data_type, is_max) {
        (DataType::Int8, true) => Kernel::new("greatest", greatest::<i8>),
        (_, true) => Kernel::new("greatest", greatest::<bf16>),
        (DataType::Int8, _) => {
            Kernel::new("add", |tap: Input<i8>, sums: Output<i32>| add(tap, sums, |it| it.widen(0)))
        }
        _ => {
            Kernel::new("add", |tap: Input<bf16>, sums: Output<f32>| add(tap, sums, Vector::to_f32))
        }
    }
}

fn divide(data_type: DataType) -> Kernel {
    if data_type == DataType::Bf16 {
        return Kernel::new("divide", |sums: Input<f32>, out: Output<bf16>, taps: [Int; 2]| {
            let by = real::reciprocal(real::from_ints(Vector::splat(taps[0] * taps[1])));
            let (from, to) = (sums.pointer(), out.pointer());
            kernel::repeat(sums.vectors(), |_| {
                to.put(real::product(Accumulator::from_bits(from.next()), by).to_bf16());
            });
        });
    }
    // The average of bytes has eight bits, so long division is exact and short.
    Kernel::new("divide", |sums: Input<i32>, out: Output<i8>, taps: [Int; 2]| {
        let (count, from, to) = (taps[0] * taps[1], sums.pointer(), out.pointer());
        kernel::repeat(sums.vectors() / 2, |_| {
            let halves = [(); 2].map(|()| {
                let mut rest = from.next() + Vector::splat(count * 128 + (count >> 1));
                let (mut quotient, divisor) = (Vector::zero(), Vector::splat(count << 7));
                for _ in 0..8 {
                    let fits = rest.ge(divisor);
                    rest = fits.select(rest - divisor, rest);
                    (rest, quotient) = (rest + rest, quotient + quotient);
                    quotient = fits.select(quotient + Vector::splat(1), quotient);
                }
                Accumulator::from_bits(quotient - Vector::splat(128))
            });
            to.put(Accumulator::<i32>::join(halves).narrow(0));
        });
    })
}
