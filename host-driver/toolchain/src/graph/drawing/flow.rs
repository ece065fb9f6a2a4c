//! The graph, in layers from the reads at the top to the writes at the bottom.

use super::{Canvas, LETTER, LINE, Point, colour, lines, paint, shortened};
use crate::graph::Layout;

const GAP: Point = (14.0, 46.0);
const PADDING: f32 = 8.0;
const LONGEST_LINE: usize = 24;
const SWEEPS: usize = 4;

/// A part's box, or the place where a connection crosses a layer.
struct Spot {
    layer: usize,
    lines: Vec<String>,
    size: Point,
    /// Of the middle of its top.
    at: Point,
}

pub(super) fn draw(layout: &Layout) -> Canvas {
    let layers = layers(layout);
    let boxed = |(part, &layer): (usize, &usize)| {
        let mut lines: Vec<_> =
            lines(layout, part).iter().map(|it| shortened(it, LONGEST_LINE)).collect();
        lines.push(layout.parts[part].tile.to_string());
        let letters = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        let size = (letters as f32 * LETTER + 2.0 * PADDING, lines.len() as f32 * LINE + PADDING);
        Spot { layer, lines, size, at: (0.0, 0.0) }
    };
    let mut spots: Vec<_> = layers.iter().enumerate().map(boxed).collect();
    let mut chains = Vec::new();
    for connection in &layout.connections {
        let (from, to) = (layers[connection.from], layers[connection.to]);
        // One that feeds back goes up beside every layer from its own to its consumer's.
        let crossed: Vec<_> =
            if from < to { (from + 1..to).collect() } else { (to..=from).rev().collect() };
        let first = spots.len();
        let crossing = |layer| Spot { layer, lines: Vec::new(), size: (0.0, 0.0), at: (0.0, 0.0) };
        spots.extend(crossed.into_iter().map(crossing));
        let chain = [connection.from].into_iter().chain(first..spots.len()).chain([connection.to]);
        chains.push(chain.collect::<Vec<_>>());
    }
    let mut canvas = arrange(&mut spots, &chains);

    for (index, (connection, chain)) in layout.connections.iter().zip(&chains).enumerate() {
        let (start, end) =
            (port(&spots, &chains, index, true), port(&spots, &chains, index, false));
        let goes_up = layers[connection.from] >= layers[connection.to];
        let (mut path, mut last) = (format!("M{:.1} {:.1}", start.0, start.1), start);
        let mut bend = |path: &mut String, (x, y): Point, next: Point, is_turning: bool| {
            let middle = (last.1 + y) / 2.0;
            let turn = if next.1 < y { y + GAP.1 / 2.0 } else { y - GAP.1 / 2.0 };
            let pull = if is_turning { turn } else { middle };
            *path +=
                &format!("C{:.1} {pull:.1} {x:.1} {pull:.1} {x:.1} {y:.1}V{:.1}", last.0, next.1);
            last = next;
        };
        for (at, &spot) in chain[1..chain.len() - 1].iter().enumerate() {
            let Spot { at: top, size, .. } = spots[spot];
            let bottom = (top.0, top.1 + size.1);
            let (near, far) = if goes_up { (bottom, top) } else { (top, bottom) };
            bend(&mut path, near, far, goes_up && at == 0);
        }
        bend(&mut path, (end.0, end.1 - 6.0), (end.0, end.1 - 5.0), goes_up);
        let (colour, bytes) = (colour(layout, connection), connection.bytes);
        canvas.line(&path, colour, connection.carrier, &connection.stream);
        canvas.arrow((end.0, end.1 - 1.0), (end.0, end.1 - 1.0 + f32::EPSILON.sqrt()), colour);
        let mut outputs = layout.connections.iter().filter(|it| it.from == connection.from);
        if bytes > 0 && outputs.next_back().is_some_and(|it| std::ptr::eq(it, connection)) {
            canvas.text((start.0 + 6.0, start.1 + 12.0), "note", &format!("{bytes} B"));
        }
    }
    for (spot, part) in spots.iter().zip(&layout.parts) {
        let ((fill, stroke), left) = (paint(part.tile), spot.at.0 - spot.size.0 / 2.0);
        canvas.rectangle((left, spot.at.1), spot.size, fill, stroke);
        for (row, line) in (1_u16..).zip(&spot.lines) {
            let class = if usize::from(row) == spot.lines.len() { "note" } else { "name" };
            canvas.text((left + PADDING, spot.at.1 + f32::from(row) * LINE), class, line);
        }
    }
    canvas
}

/// The length of the longest way to each part, not counting connections that close a cycle.
fn layers(layout: &Layout) -> Vec<usize> {
    let mut layers = vec![None; layout.parts.len()];
    let inputs =
        |part| layout.connections.iter().filter(move |it| it.to == part && it.from != part);
    for _ in 0..layers.len() {
        let waiting = (0..layers.len()).filter(|&part| layers[part].is_none());
        let count = |part, is_placed| {
            inputs(part).filter(|it| layers[it.from].is_some() == is_placed).count()
        };
        let next = waiting.min_by_key(|&part| (count(part, false) > 0, count(part, true) == 0));
        let Some(next) = next else { break };
        let after = inputs(next).filter_map(|it| layers[it.from]).max();
        layers[next] = Some(after.map_or(0, |layer: usize| layer + 1));
    }
    layers.into_iter().flatten().collect()
}

/// Orders each layer by the mean position of what its spots are joined to, and spaces it out.
fn arrange(spots: &mut [Spot], chains: &[Vec<usize>]) -> Canvas {
    let count = spots.iter().map(|spot| spot.layer + 1).max().unwrap_or(0);
    let members = |layer| (0..spots.len()).filter(|&spot| spots[spot].layer == layer).collect();
    let mut layers: Vec<Vec<usize>> = (0..count).map(members).collect();
    let width_of = |layer: &[usize]| layer.iter().map(|&it| spots[it].size.0 + GAP.0).sum::<f32>();
    let width = layers.iter().map(|layer| width_of(layer)).fold(0.0, f32::max) + 2.0 * GAP.0;
    let mut joined = vec![Vec::new(); spots.len()];
    for pair in chains.iter().flat_map(|chain| chain.windows(2)) {
        joined[pair[0]].push(pair[1]);
        joined[pair[1]].push(pair[0]);
    }
    for sweep in 0..=2 * SWEEPS {
        let is_downward = sweep % 2 == 0;
        for step in 0..count {
            let number = if is_downward { step } else { count - 1 - step };
            let mean = |&spot: &usize| {
                let others = joined[spot].iter().map(|&other| &spots[other]);
                let before =
                    others.filter(|it| it.layer != number && (it.layer < number) == is_downward);
                let (sum, count) =
                    before.fold((0.0, 0.0), |sum, it| (sum.0 + it.at.0, sum.1 + 1.0));
                if count > 0.0 { sum / count } else { spots[spot].at.0 }
            };
            let layer = &mut layers[number];
            layer.sort_by(|a, b| mean(a).total_cmp(&mean(b)));
            let spare = width - layer.iter().map(|&spot| spots[spot].size.0).sum::<f32>();
            let (space, mut left) = (spare / layer.len() as f32, 0.0);
            for &spot in layer.iter() {
                spots[spot].at.0 = left + (space + spots[spot].size.0) / 2.0;
                left += space + spots[spot].size.0;
            }
        }
    }
    let mut top = 0.0;
    for layer in &layers {
        let height = layer.iter().map(|&spot| spots[spot].size.1).fold(0.0, f32::max);
        layer.iter().for_each(|&spot| (spots[spot].at.1, spots[spot].size.1) = (top, height));
        top += height + GAP.1;
    }
    Canvas { width, height: top - GAP.1, ..Canvas::default() }
}

/// Where a connection leaves its producer's box or enters its consumer's, in the order of their ways.
fn port(spots: &[Spot], chains: &[Vec<usize>], connection: usize, is_start: bool) -> Point {
    let ends = |chain: &[usize]| match is_start {
        true => (chain[0], chain[1]),
        false => (chain[chain.len() - 1], chain[chain.len() - 2]),
    };
    let own = ends(&chains[connection]).0;
    let mut sharers: Vec<_> = (0..chains.len()).filter(|&it| ends(&chains[it]).0 == own).collect();
    sharers.sort_by(|&a, &b| {
        spots[ends(&chains[a]).1].at.0.total_cmp(&spots[ends(&chains[b]).1].at.0)
    });
    let rank = sharers.iter().take_while(|&&it| it != connection).count();
    let Spot { at, size, .. } = spots[own];
    let across = (rank + 1) as f32 / (sharers.len() + 1) as f32 - 0.5;
    (at.0 + across * size.0, at.1 + if is_start { size.1 } else { 0.0 })
}
