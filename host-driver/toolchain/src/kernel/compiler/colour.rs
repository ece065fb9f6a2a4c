//! Register allocation: gives each virtual register one of the core's, so that no two values share
//! a leaf at the same time.
//!
//! Registers are taken in order of first use. One that finds no room turns out the cheapest of its
//! rivals, and becomes dearer to turn out itself. That search copes with the nearly full, circular
//! lifetimes of a pipelined loop, where a greedy choice often fails.

use std::cmp::Reverse;

use bennu_isa::Register;

use super::live::Range;
use super::op::{Arg, Op};
use super::registers::{File, Registers, Virtual, bits, leaves_of};

/// The search gives up when one register has found no room this many times.
const PATIENCE: u32 = 24;
const IMMOVABLE: u32 = 1 << 20;

/// The register that each virtual one gets.
pub type Colours = Vec<Option<Register>>;

/// Values that do not fit.
pub struct Crowd {
    pub file: File,
    pub tick: i32,
    pub members: Vec<Virtual>,
}

#[derive(Clone, Default)]
struct Node {
    /// Its own leaf, and the register and leaf that are live at the same time.
    rivals: Vec<(u8, Virtual, u8)>,
    /// Registers that it would do well to share with.
    friends: Vec<Virtual>,
    first_tick: Option<i32>,
    /// The most leaves that are live with one of its own, and when.
    peak: (usize, i32, Option<File>),
    evictions: u32,
}

pub fn colour<'a>(
    registers: &Registers,
    ranges: &[Range],
    ops: impl Iterator<Item = &'a Op>,
) -> Result<Colours, Crowd> {
    let mut nodes = conflicts(registers, ranges)?;
    for op in ops {
        if let [Arg::Write(result), Arg::Read(source), ..] = *op.args
            && registers[result.of].kind == registers[source.of].kind
        {
            nodes[result.of.index()].friends.push(source.of);
            nodes[source.of.index()].friends.push(result.of);
        }
    }
    let mut colours: Colours = Register::all().map(Some).collect();
    colours.resize(registers.count(), None);
    let used = (Register::COUNT..nodes.len()).filter(|&index| nodes[index].first_tick.is_some());
    let mut waiting: Vec<_> = used.map(|index| Virtual(index as u32)).collect();
    waiting.sort_by_key(|&it| {
        let scarce = registers[it].allowed.count_ones() <= 8;
        (scarce, registers.whole(it).width(), Reverse(nodes[it.index()].first_tick))
    });
    let mut random = fastrand::Rng::with_seed(1);
    while let Some(next) = waiting.pop() {
        let (node, info) = (&nodes[next.index()], registers[next]);
        let mut prices = vec![[0; Register::COUNT]; registers.whole(next).width()];
        for &(own, rival, leaf) in &node.rivals {
            if let Some(taken) = colours[rival.index()] {
                let price =
                    if rival.is_pinned() { IMMOVABLE } else { 1 + nodes[rival.index()].evictions };
                let total = &mut prices[usize::from(own)][leaves_of(taken)[usize::from(leaf)].id()];
                *total = price.saturating_add(*total);
            }
        }
        let offers = bits(info.allowed).map(|index| {
            let candidate = info.kind.candidates()[index];
            let leaves = leaves_of(candidate).iter().zip(&prices);
            let price =
                leaves.fold(0u32, |sum, (leaf, prices)| sum.saturating_add(prices[leaf.id()]));
            let friends = node.friends.iter().filter(|it| colours[it.index()] == Some(candidate));
            let tie = if price == 0 { index } else { random.usize(..64) };
            (price, Reverse(friends.count()), tie, candidate)
        });
        let (price, .., chosen) = offers.min().expect("constraints leave a candidate");
        colours[next.index()] = Some(chosen);
        if price == 0 {
            continue;
        }
        if price >= IMMOVABLE || node.evictions == PATIENCE {
            return Err(crowd_round(next, node, registers));
        }
        for &(own, rival, leaf) in &node.rivals {
            let wanted = leaves_of(chosen)[usize::from(own)];
            let clashes = |taken: &mut Register| leaves_of(*taken)[usize::from(leaf)] == wanted;
            if colours[rival.index()].take_if(clashes).is_some() {
                waiting.push(rival);
            }
        }
        nodes[next.index()].evictions += 1;
    }
    Ok(colours)
}

/// `loser`, and those of its rivals that could take a leaf that it wants.
fn crowd_round(loser: Virtual, node: &Node, registers: &Registers) -> Crowd {
    let leaves = |of: Virtual| {
        let info = registers[of];
        bits(info.allowed).flat_map(move |index| leaves_of(info.kind.candidates()[index]))
    };
    let rivals = node.rivals.iter().map(|it| it.1);
    let mut members: Vec<_> = rivals.chain([loser]).collect();
    members.sort_unstable();
    members.dedup();
    members.retain(|&rival| leaves(rival).any(|leaf| leaves(loser).any(|own| own == leaf)));
    Crowd { file: node.peak.2.unwrap_or(File::R), tick: node.peak.1, members }
}

fn conflicts(registers: &Registers, ranges: &[Range]) -> Result<Vec<Node>, Crowd> {
    let mut sorted: Vec<_> =
        ranges.iter().filter_map(|range| Some((registers.file(range.leaf)?, *range))).collect();
    sorted.sort_unstable_by_key(|(file, range)| (*file, range.from, range.leaf));
    // Counting is cheap, and settles most failures.
    sweep(&sorted, |_, _, _| {})?;
    let mut nodes = vec![Node::default(); registers.count()];
    sweep(&sorted, |file, range, live| {
        let (own, own_leaf) = range.leaf;
        nodes[own.index()].first_tick.get_or_insert(range.from);
        let peak = (live.len(), range.from, Some(file));
        for &Range { leaf: (other, other_leaf), .. } in live.iter().filter(|it| it.leaf.0 != own) {
            for (node, rival) in
                [(own, (own_leaf, other, other_leaf)), (other, (other_leaf, own, own_leaf))]
            {
                if !node.is_pinned() {
                    let node = &mut nodes[node.index()];
                    node.rivals.push(rival);
                    node.peak = node.peak.max(peak);
                }
            }
        }
    })?;
    for node in &mut nodes {
        node.rivals.sort_unstable();
        node.rivals.dedup();
    }
    Ok(nodes)
}

/// Visits each range with those of its file that are live as it starts, while they could fit.
fn sweep(
    sorted: &[(File, Range)],
    mut visit: impl FnMut(File, &Range, &[Range]),
) -> Result<(), Crowd> {
    for ranges in sorted.chunk_by(|a, b| a.0 == b.0) {
        let (file, mut live) = (ranges[0].0, Vec::<Range>::new());
        let capacity = file.capacity();
        for (_, range) in ranges {
            live.retain(|other| other.to >= range.from);
            visit(file, range, &live);
            live.push(*range);
            if live.len() > capacity {
                let all = ranges
                    .iter()
                    .map(|it| it.1)
                    .filter(|it| (it.from..=it.to).contains(&range.from));
                return Err(Crowd {
                    file,
                    tick: range.from,
                    members: all.map(|it| it.leaf.0).collect(),
                });
            }
        }
    }
    Ok(())
}
