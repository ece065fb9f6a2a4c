//! Multi-head attention.
//!
//! Each column of the array is a *team* that shares a stream of keys and one of values. It takes
//! one block of one head's queries at a time, which comes ahead of the keys on their stream.

use std::f32::consts::LOG2_E;

use bennu_toolchain::graph::{Node, Operand, Stream, Value};
use bennu_toolchain::kernel::{Kernel, Vector, bf16};

use crate::contract::{Declared, Role};
use crate::kernels;
use crate::kernels::multiply::{STRIP_BYTES, by_rows};
use crate::kernels::softmax::{Attention, MASKED, NO_LEVEL};
use crate::plan::{Move, Plan, SCRATCH, Sketch, View, check_pieces};
use crate::settings::{Given, invalid};
use crate::{DataType, Error, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "mha",
    summary: "out = softmax(scale * q * transposed k) * v for each head, in bf16",
    parameters: &[
        Declared::required("q", Role::Input, "[batch..., heads, queries, depth]"),
        Declared::required(
            "k",
            Role::Input,
            "[batch..., groups, keys, depth]; neighbouring heads share a group",
        ),
        Declared::required("v", Role::Input, "[batch..., groups, keys, value depth]"),
        Declared::optional("mask", Role::Input, "[batch..., keys] of int32, with 0 for padding"),
        Declared::required("out", Role::Output, "[batch..., heads, queries, value depth]"),
        Declared::setting("causal", Kind::Flag, "query i sees only keys 0 to i"),
        Declared::setting("scale", Kind::Real, "1 / sqrt(depth) by default"),
    ],
    plan,
};

const TEAMS: usize = 4;
const TEAM: usize = 4;
/// A block of queries is as large as this many tiles of keys.
const QUERY_OBJECTS: usize = 2;
const DEEP: usize = 8;
const CORE_BYTES: usize = 62 << 10;

/// How the blocks of queries are numbered: by block, and within that by head.
#[derive(Clone, Copy)]
struct Work {
    core: Attention,
    /// Of all batches.
    heads: usize,
    keys: usize,
    is_causal: bool,
    teams: usize,
}

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let [q, k, v] = ["q", "k", "v"].map(|name| given.typed(name, &[DataType::Bf16], 3));
    let ((batch, &[heads, queries, depth]), (k_batch, &[groups, keys, k_depth])) =
        (last_three(q?), last_three(k?));
    let (v_batch, &[v_groups, v_keys, value_depth]) = last_three(v?);
    given.agree(
        ["q", "k"],
        (batch, depth) == (k_batch, k_depth),
        "they must have one batch and depth",
    )?;
    given.agree(
        ["q", "k"],
        heads.is_multiple_of(groups),
        "the heads of k must divide those of q",
    )?;
    let is_alike = (batch, groups, keys) == (v_batch, v_groups, v_keys);
    given.agree(["k", "v"], is_alike, "they may differ only in depth")?;
    given.expect("mask", &Tensor::new(DataType::Int32, &[batch, &[keys]].concat()), "k")?;
    let scale = given.real("scale", (depth as f32).sqrt().recip());
    if !(1e-12..=1e12).contains(&scale) {
        return Err(invalid("scale", scale, "from 1e-12 to 1e12"));
    }
    let batches = batch.iter().product();
    let [q, k, v] = ["q", "k", "v"].map(|name| {
        let (view, sizes) =
            (plan.input(given, name, Stage::Execution), last_three(given.tensor(name)).1);
        view.reshape(&[&[batches][..], sizes].concat())
    });
    let mask =
        plan.optional(given, "mask", Stage::Execution).map(|it| it.reshape(&[batches, keys]));
    let shape = [batch, &[heads, queries, value_depth]].concat();
    let out = plan.output("out", Tensor::new(DataType::Bf16, &shape))?;
    let out = out.reshape(&[batches, heads, queries, value_depth]);

    // A mask takes one more word of depth.
    let wanted = depth.next_multiple_of(2) + if mask.is_some() { 2 } else { 0 };
    let depths = [wanted, value_depth].map(|it| it.next_multiple_of(DEEP));
    let core =
        tile(depths, keys.max(queries / QUERY_OBJECTS), scale * LOG2_E).ok_or_else(|| {
            Error::Unsupported(format!(
                "heads of depths {depth} and {value_depth}; 256 always fits a core"
            ))
        })?;
    let block = QUERY_OBJECTS * core.keys;
    let (all_queries, all_keys) =
        (queries.next_multiple_of(block), keys.next_multiple_of(core.keys));
    let blocks = batches * heads * all_queries / block;
    check_pieces(blocks, "blocks of queries")?;
    let shapes =
        [[batches, heads, all_queries, core.depth], [batches, groups, all_keys, core.depth]];
    let [q, k] = match mask {
        Some(mask) => with_mask(plan, [&q, &k], &mask, shapes)?,
        None => [plan.padded(&q, &shapes[0], SCRATCH)?, plan.padded(&k, &shapes[1], SCRATCH)?],
    };
    let v = plan.padded(&v, &[batches, groups, all_keys, core.value_depth], SCRATCH)?;
    let roomy = plan.roomy(&out, &[batches, heads, all_queries, core.value_depth])?;

    let is_causal = given.flag("causal", false);
    let work = Work { core, heads: batches * heads, keys, is_causal, teams: blocks.min(TEAMS) };
    let mut sketch = Sketch::new("attention", Stage::Execution);
    for team in 0..work.teams {
        let (mut of_keys, mut of_values, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for number in (team..blocks).step_by(work.teams) {
            let (first, head) = (number / work.heads * block, number % work.heads);
            let of_head =
                |view: &View| view.at(0, head / heads).at(0, head % heads * view.len(1) / heads);
            let seen = 0..if is_causal { all_keys.min(first + block) } else { all_keys };
            of_keys.extend([
                of_head(&q).slice(0, first..first + block),
                of_head(&k).slice(0, seen.clone()),
            ]);
            of_values.push(of_head(&v).slice(0, seen));
            results.push(of_head(&roomy).slice(0, first..first + block));
        }
        let mut in_strips = |views: &[View], depth: usize, strip| -> Result<Stream> {
            let read = sketch.read(views, 2 * core.keys * depth)?;
            Ok(sketch.graph.stored_as(read, by_rows(core.keys, 2 * depth, strip)?))
        };
        let keys = in_strips(&of_keys, core.depth, 2 * DEEP)?;
        let values = in_strips(&of_values, core.value_depth, STRIP_BYTES)?;
        let mut parts = Vec::new();
        for member in 0..TEAM {
            let part = sketch.graph.stream("attended", 2 * core.queries * core.value_depth);
            sketch.graph.add(node(
                work,
                [team, member],
                results.len(),
                [keys.depth(2), values.depth(2), part.depth(1)],
            ));
            parts.push(
                sketch
                    .graph
                    .sent_as(part, by_rows(core.queries, 2 * core.value_depth, STRIP_BYTES)?),
            );
        }
        let joined = sketch.graph.join(&parts);
        sketch.write(plan, joined, &results, joined.bytes())?;
    }
    sketch.finish(plan)?;
    plan.crop(&roomy, &out)
}

fn last_three(tensor: &Tensor) -> (&[usize], &[usize; 3]) {
    tensor.shape.split_last_chunk().expect("the rank is checked")
}

/// The largest tile that fits a core, and is not mostly padding for `rows` rows.
fn tile([depth, value_depth]: [usize; 2], rows: usize, slope: f32) -> Option<Attention> {
    let tiles = [64, 32, 16].into_iter().filter(|&keys| keys < 2 * rows.max(16));
    let mut tiles = tiles.map(|keys| Attention {
        keys,
        queries: QUERY_OBJECTS * keys / TEAM,
        depth,
        value_depth,
        slope,
    });
    tiles.find(|it| {
        let own = 2 * depth + 6 * it.keys + 6 * value_depth + 32;
        4 * it.keys * (depth + value_depth) + it.queries * own <= CORE_BYTES
            && depth.max(value_depth) <= 264
    })
}

/// Padded queries and keys, whose product is far below any score where the mask is zero. The
/// queries get ones after their depth, and the keys a word that is made of the mask.
fn with_mask(
    plan: &mut Plan,
    [q, k]: [&View; 2],
    mask: &View,
    shapes: [[usize; 4]; 2],
) -> Result<[View; 2]> {
    let penalty = Kernel::map("penalty", |mask: Vector<i32>| {
        mask.is_zero().select(Vector::splat_f32(MASKED).cast(), Vector::<i32>::zero())
    });
    let words = plan.allocate(SCRATCH, &mask.shape(), mask.element)?;
    plan.map(&penalty, &[mask], &words)?;
    let pairs = View::dense(words.place, &[mask.len(0), mask.len(1), 2], 2).repeat(1, k.len(1));

    let (own, all) = (q.len(3).next_multiple_of(2), shapes[0][3]);
    let [queries, keys] =
        [plan.allocate(SCRATCH, &shapes[0], 2)?, plan.allocate(SCRATCH, &shapes[1], 2)?];
    let mut moves = Move::surround(q, &queries.slice(3, 0..own), &[], 0);
    moves.push(Move::Fill(bf16::ONE.to_bits().into(), queries.slice(3, own..all)));
    plan.arrange(&moves, &queries)?;
    let mut moves = Move::surround(k, &keys.slice(3, 0..own), &[], 0);
    moves.extend(Move::surround(&pairs, &keys.slice(3, own..all), &[], 0));
    plan.arrange(&moves, &keys)?;
    Ok([queries, keys])
}

fn node(
    work: Work,
    [team, member]: [usize; 2],
    blocks: usize,
    [keys, values, out]: [Stream; 3],
) -> Node {
    let core = work.core;
    let mut node = Node::new("attend");
    node.on(team as u8, 2 + member as u8);
    let [queries, scores, weights, sums, levels, totals] =
        [2 * core.depth, 4 * core.keys, 2 * core.keys, 4 * core.value_depth, 16, 16]
            .map(|bytes| node.scratch(core.queries * bytes));
    node.repeat(blocks, |node, round| {
        let own = member * core.queries;
        for object in 0..QUERY_OBJECTS {
            let rows = node.take(keys);
            if object == own / core.keys {
                node.call(&core.take_queries(own % core.keys), &[&rows, &queries]);
            }
            node.release(keys);
        }
        for (memory, start) in [(&sums, 0.0), (&totals, 0.0), (&levels, NO_LEVEL)] {
            node.call(&kernels::fill(f32::to_bits(start)), &[memory]);
        }
        let block = (round * work.teams + team) / work.heads;
        let all = Value::from(work.keys.div_ceil(core.keys));
        let tiles = if work.is_causal { all.min((block.clone() + 1) * QUERY_OBJECTS) } else { all };
        node.repeat(tiles, |node, tile| {
            let end = Value::from(work.keys) - tile * core.keys;
            let ahead = (block.clone() * QUERY_OBJECTS - tile) * core.keys + (own + 1);
            let seen = if work.is_causal { end.clone().min(ahead.clone()) } else { end.clone() };
            let rows = node.take(keys);
            node.call(&core.score(), &[&rows, &queries, &scores]);
            node.release(keys);
            if work.is_causal || !work.keys.is_multiple_of(core.keys) {
                node.when(seen.less_than(core.keys), |node| {
                    node.call(&core.hide(work.is_causal), &[&scores, &end.into(), &ahead.into()]);
                });
            }
            let is_first = Operand::from(Value::from(tile).less_than(1));
            node.call(&core.weigh(), &[&scores, &weights, &levels, &totals, &sums, &is_first]);
            let rows = node.take(values);
            node.call(&core.gather(), &[&weights, &rows, &sums]);
            node.release(values);
        });
        let result = node.reserve(out);
        node.call(&core.conclude(), &[&sums, &totals, &result]);
        node.send(out);
    });
    node
}
