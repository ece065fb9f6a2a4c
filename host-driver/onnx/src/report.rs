//! Where each node of a session ran, and why.

use std::collections::HashMap;

use serde::Serialize;

use crate::graph::{Graph, Node};
use crate::macs::Count;
use crate::partition::Slot;

const VERSION: u32 = 1;

/// What is known of a node before any run.
#[derive(Clone)]
pub(crate) struct Entry {
    /// The key of its graph, and its place there.
    place: (String, usize),
    name: String,
    op: String,
    why: String,
    count: Count,
}

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    version: u32,
    npu_mac_fraction: f64,
    macs: u64,
    is_estimate: bool,
    cycles: u64,
    load_cycles: u64,
    nodes: Vec<Line<'a>>,
}

#[derive(Default, Serialize)]
struct Line<'a> {
    name: &'a str,
    op_type: &'a str,
    #[serde(rename = "where")]
    place: &'static str,
    why: &'a str,
    macs: u64,
    cycles: u64,
    metacommands: Vec<&'static str>,
}

impl Entry {
    pub fn new(graph: &Graph, node: &Node, why: String) -> Self {
        let (place, count) = ((graph.key.clone(), node.index), Count::of(graph, node));
        Self { place, name: node.label().into(), op: node.op.clone(), why, count }
    }

    pub fn describe(&self) -> String {
        format!("the {} node {:?}", self.op, self.name)
    }

    fn line(&self, place: &'static str) -> Line<'_> {
        Line { name: &self.name, op_type: &self.op, place, why: &self.why, ..Line::default() }
    }
}

impl<'a> Report<'a> {
    /// Of the latest run, in which the named axes had the lengths in `names`; or of none.
    pub fn new(
        on_cpu: impl Iterator<Item = &'a Entry>,
        slots: impl Iterator<Item = &'a Slot>,
        names: Option<&HashMap<String, usize>>,
    ) -> Self {
        let (mut lines, mut is_estimate, mut load_cycles) = (Vec::new(), false, 0);
        let mut declared = |entry: &'a Entry, place| {
            let (macs, is_guess) = entry.count.value(names.unwrap_or(&HashMap::new()));
            is_estimate |= is_guess;
            Line { macs, ..entry.line(place) }
        };
        lines.extend(on_cpu.map(|it| (&it.place, declared(it, "cpu"))));
        for Slot { entries, tally, .. } in slots {
            load_cycles += tally.statistics.load_cycles;
            for (at, entry) in entries.iter().enumerate() {
                let line = match (names, at) {
                    (None, _) => declared(entry, "npu"),
                    (_, 0) => Line {
                        macs: tally.macs,
                        cycles: tally.statistics.cycles,
                        metacommands: tally.metacommands.iter().copied().collect(),
                        ..entry.line("npu")
                    },
                    _ => entry.line("npu"),
                };
                lines.push((&entry.place, line));
            }
        }
        lines.sort_by_key(|it| it.0);
        let nodes = Vec::from_iter(lines.into_iter().map(|it| it.1));
        let macs_on = |place| {
            nodes
                .iter()
                .filter(|it| it.place == place)
                .map(|it| it.macs)
                .fold(0, u64::saturating_add)
        };
        let macs = macs_on("npu").saturating_add(macs_on("cpu"));
        let npu_mac_fraction = macs_on("npu") as f64 / macs.max(1) as f64;
        let cycles = nodes.iter().map(|it| it.cycles).sum();
        Self { version: VERSION, npu_mac_fraction, macs, is_estimate, cycles, load_cycles, nodes }
    }
}
