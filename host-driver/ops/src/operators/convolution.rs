//! Convolution, as a matrix product whose rows are pixels.
//!
//! DMA cuts the operands out of the padded picture, so no unrolled copy of it is ever stored. With
//! a vertical stride of one, a core gets each line once for all the rows of the filter.

use super::gemm::{self, ACTIVATION, OUT_TYPE, SHIFT};
use super::window::{self, LAYOUT, PADDING, STRIDE, Slide};
use crate::contract::{Declared, Role};
use crate::kernels::multiply::BLOCK_ROWS;
use crate::plan::{Move, Plan, SCRATCH, View, largest_divisor};
use crate::product::{Band, Edges, Job, Problem, Rows, Tiling, Wishes};
use crate::settings::Given;
use crate::{Kind, Metacommand, Result, Stage};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "convolution",
    summary: "out = activation(x convolved with w + bias), in int8 or bf16",
    parameters: &[
        Declared::required("x", Role::Input, "[n, h, w, c], or [n, c, h, w]"),
        Declared::required("w", Role::Weight, "[k, r, s, c / groups], or [k, c / groups, r, s]"),
        Declared::optional("bias", Role::Weight, "[k], of int32 or bf16"),
        Declared::required("out", Role::Output, "[n, h', w', k], or [n, k, h', w']"),
        LAYOUT,
        STRIDE,
        PADDING,
        Declared::setting("dilation", Kind::Integers, "down and across, or one for both"),
        Declared::setting("groups", Kind::Integer, "1 by default; c for a depthwise one"),
        SHIFT,
        ACTIVATION,
        OUT_TYPE,
    ],
    plan,
};

/// Narrow groups are multiplied together, up to so many channels, with zeros between them.
const MERGED_CHANNELS: usize = 32;

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let x = window::channels_last(given, plan, "x", Stage::Execution)?;
    let w = window::channels_last(given, plan, "w", Stage::Initialization)?;
    let (factor, pair) = (given.tensor("x").data_type, ["x", "w"]);
    given.agree(pair, factor == given.tensor("w").data_type, "they must have one type")?;
    let (groups, channels, filters) = (given.integer("groups").unwrap_or(1), x.len(3), w.len(0));
    let rule =
        format!("x has {channels} channels, and w takes {} in each of {groups} groups", w.len(3));
    given.agree(pair, channels == groups * w.len(3), &rule)?;
    let rule = format!("{filters} filters do not make {groups} equal groups");
    given.agree(pair, filters.is_multiple_of(groups), &rule)?;
    let [down, across] = Slide::both(given, &x, [w.len(1), w.len(2)])?;
    let (pictures, height, width) = (x.len(0), down.outputs(), across.outputs());
    let finish = gemm::finish(given, factor)?;
    let out = window::output(given, plan, finish.output, [pictures, height, width, filters])?;
    let bias = gemm::bias(given, plan, "w", filters)?;

    let merged = largest_divisor(groups, MERGED_CHANNELS / w.len(3).max(filters / groups));
    let matrices = groups / merged;
    let problem = |(taps, edges): (usize, Option<Edges>)| Problem {
        factor,
        finish,
        has_bias: bias.is_some(),
        matrices,
        rows: Rows::Pixels { pictures, height, width, taps, dilation: down.dilation, edges },
        depth: channels / matrices,
        repeats: down.taps * across.taps / taps,
        columns: filters / matrices,
    };
    let edges = Edges {
        before: [down.padding[0], across.padding[0]],
        taps: across.taps,
        dilation: across.dilation,
    };
    let can_clear_edges = [down.stride, across.stride] == [1, 1]
        && (width, width % BLOCK_ROWS) == (across.length, 0)
        && across.padding.iter().all(|&it| it <= width)
        && [down.padding, across.padding] != [[0; 2]; 2]
        && x.is_contiguous();
    let tiled =
        |form| Tiling::best(&problem(form), Wishes::NONE).map(|tiling| (problem(form), tiling));
    let forms = [(can_clear_edges, Some(edges)), (down.stride == 1, None)];
    let sharing_lines = forms.iter().filter(|it| it.0).find_map(|it| tiled((down.taps, it.1)).ok());
    let (problem, tiling) = sharing_lines.map_or_else(|| tiled((1, None)), Ok)?;
    let tile = tiling.tile;

    let b = filters_as_matrices(plan, &w, &problem, merged)?;
    let bias = bias.map(|it| it.split(0, problem.columns));
    let packed = plan.pack(&problem, &tiling, &b, bias.as_ref())?;

    let (lines, pixels) = (tile.rows / tiling.width, tiling.width);
    let (height, width) = (height.max(lines), width.max(pixels));
    let shape = [pictures, down.room(height), across.room(width), matrices, tiling.depth(&problem)];
    let before = [0, down.padding[0], across.padding[0]];
    let mut x = x.split(3, problem.depth);
    if problem.edges().is_none() {
        x = plan.surrounded(&x, &shape, SCRATCH, &before, 0)?;
    }
    let out = out.split(3, problem.columns);
    let roomy = plan.roomy(&out, &[pictures, height, width, matrices, tiling.columns(&problem)])?;

    let band = |matrix: usize, picture: usize, top: usize, left: usize| {
        let [x, out] = [&x, &roomy].map(|it| it.at(3, matrix).at(0, picture));
        // Line, tap across, pixel, step of depth, channel.
        let taps = || across.taps_of(&x.split(2, tile.depth), 1, left, pixels);
        let a = match (problem.edges(), tile.taps) {
            (Some(edges), _) => edges.objects(&x, top, tile),
            (_, 1) => vec![down.taps_of(&taps(), 0, top, lines).permute(&[0, 2, 4, 1, 3, 5])],
            _ => vec![taps().slice(0, top..top + down.span(lines)).permute(&[1, 3, 0, 2, 4])],
        };
        Band { a, out: out.slice(0, top..top + lines).slice(1, left..left + pixels) }
    };
    // The last band overlaps the one before it, and both write the same values there.
    let starts = |all: usize, size: usize| (0..all).step_by(size).map(move |it| it.min(all - size));
    let bands = |matrix| {
        let tops = (0..pictures).flat_map(|it| starts(height, lines).map(move |top| (it, top)));
        let corners = tops.flat_map(|it| starts(width, pixels).map(move |left| (it, left)));
        corners.map(|((picture, top), left)| band(matrix, picture, top, left)).collect()
    };
    let bands = (0..matrices).map(bands).collect();
    Job { problem: &problem, tiling, bands, packed }.run(plan, "convolution")?;
    plan.crop(&roomy, &out)
}

/// The filters as B, with the axes matrix, repeat, tap, depth and column.
fn filters_as_matrices(
    plan: &mut Plan,
    w: &View,
    problem: &Problem,
    merged: usize,
) -> Result<View> {
    let (channels, filters) = (w.len(3), problem.columns / merged);
    let mut w = w.permute(&[0, 2, 1, 3]);
    if problem.repeats > w.len(1) {
        // Both layouts have a filter's rows one after another.
        let spacing = if w.len(1) == 1 { w.axes[2].1 } else { w.axes[1].1 };
        w.axes.splice(1..3, [(problem.repeats, spacing), (1, 0)]);
    }
    // Matrix, group, repeat, tap, channel, filter.
    let groups = w.split(0, filters).split(0, merged).permute(&[0, 1, 3, 4, 5, 2]);
    if merged == 1 {
        return Ok(groups.at(1, 0));
    }
    let shape = [problem.matrices, problem.repeats, groups.len(3), problem.depth, problem.columns];
    let diagonal = plan.allocate(w.place.space.meanwhile(), &shape, w.element)?;
    let moves = (0..merged).flat_map(|group| {
        let rows = diagonal.slice(3, group * channels..(group + 1) * channels);
        Move::surround(&groups.at(1, group), &rows, &[0, 0, 0, 0, group * filters], 0)
    });
    plan.arrange(&Vec::from_iter(moves), &diagonal)?;
    Ok(diagonal)
}
