//! When each leaf holds a value that is still wanted.
//!
//! A value lives from the tick at which it lands to its last read, so one that is still in the
//! pipeline needs no register. The blocks are laid end to end on one line of ticks.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::op::Op;
use super::program::{Block, Count, Item, LoopId, Program};
use super::registers::{Leaf, Part, Registers};
use super::timing::{Access, TICKS, WRITE};

/// A leaf that is occupied from one tick to another, both included.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub leaf: Leaf,
    pub from: i32,
    pub to: i32,
}

pub struct Lifetimes {
    pub ranges: Vec<Range>,
    /// The tick of each block's first cycle.
    pub starts: Vec<i32>,
}

/// The lifetimes that the accesses of each block give, in ticks from its first cycle.
pub fn lifetimes(program: &Program, mut accesses: Vec<Vec<Access>>) -> Lifetimes {
    let blocks = &program.blocks;
    let mut ends = Vec::new();
    for (block, accesses) in blocks.iter().zip(&mut accesses) {
        let end = accesses.iter().map(|it| it.guarded_until()).max().unwrap_or(0) + 1;
        accesses.extend(at(block.given.iter().copied(), true, -1));
        accesses.extend(at(block.passed.iter().copied(), false, end));
        sort(accesses, &program.registers);
        ends.push(end);
    }
    let live_out = live_out(blocks, &accesses);
    let mut found = Lifetimes { ranges: Vec::new(), starts: Vec::new() };
    let mut start = TICKS;
    for ((accesses, live_out), end) in accesses.iter().zip(live_out).zip(ends) {
        let moved =
            |range: Range| Range { from: range.from + start, to: range.to + start, ..range };
        found.ranges.extend(ranges(accesses, live_out, end).into_iter().map(moved));
        found.starts.push(start);
        start += end + TICKS;
    }
    found
}

fn at(parts: impl Iterator<Item = Part>, write: bool, tick: i32) -> impl Iterator<Item = Access> {
    parts.flat_map(Part::each).map(move |leaf| Access { leaf, write, early: tick, late: tick })
}

/// Keeps the accesses of leaves that are allocated, by leaf and then in time.
pub fn sort(accesses: &mut Vec<Access>, registers: &Registers) {
    accesses.retain(|access| registers.file(access.leaf).is_some());
    accesses.sort_unstable_by_key(|access| (access.leaf, access.early));
}

/// The ranges within one block, from its [`sort`]ed accesses.
pub fn ranges(accesses: &[Access], mut live_out: BTreeSet<Leaf>, end: i32) -> Vec<Range> {
    let mut ranges = Vec::new();
    for accesses in accesses.chunk_by(|a, b| a.leaf == b.leaf) {
        let leaf = accesses[0].leaf;
        let mut wanted_until = live_out.remove(&leaf).then_some(end);
        for access in accesses.iter().rev() {
            let to = wanted_until.take().unwrap_or(i32::MIN).max(access.guarded_until());
            if access.write {
                ranges.push(Range { leaf, from: access.early, to });
            } else {
                wanted_until = Some(to);
            }
        }
        ranges.extend(wanted_until.map(|to| Range { leaf, from: -1, to }));
    }
    ranges.extend(live_out.into_iter().map(|leaf| Range { leaf, from: -1, to: end }));
    ranges
}

fn live_out(blocks: &[Block], accesses: &[Vec<Access>]) -> Vec<BTreeSet<Leaf>> {
    let positions: HashMap<_, _> = blocks.iter().map(|block| block.label).zip(0..).collect();
    let mut predecessors = vec![Vec::new(); blocks.len() + 1];
    for (index, block) in blocks.iter().enumerate() {
        let target = block.jumps_to.map(|label| positions[&label]);
        for successor in target.into_iter().chain(block.falls_through.then_some(index + 1)) {
            predecessors[successor].push(index);
        }
    }
    let mut wanted_on_entry = Vec::new();
    for (index, accesses) in accesses.iter().enumerate() {
        let firsts = accesses.chunk_by(|a, b| a.leaf == b.leaf).map(|accesses| accesses[0]);
        wanted_on_entry
            .extend(firsts.filter(|first| !first.write).map(|first| (index, first.leaf)));
    }
    let mut live = vec![BTreeSet::new(); blocks.len()];
    while let Some((index, leaf)) = wanted_on_entry.pop() {
        for &before in &predecessors[index] {
            if live[before].insert(leaf)
                && accesses[before].binary_search_by_key(&leaf, |access| access.leaf).is_err()
            {
                wanted_on_entry.push((before, leaf));
            }
        }
    }
    live
}

/// The lifetimes if each instruction finished before the next began.
pub struct Sequential {
    pub ranges: Vec<Range>,
    /// The ticks of each loop. Its body is there twice, which shows all that is carried round.
    pub loops: HashMap<LoopId, RangeInclusive<i32>>,
}

impl Sequential {
    pub fn of(program: &Program) -> Self {
        let mut loops = Vec::new();
        let mut accesses = Vec::new();
        for (index, block) in program.blocks.iter().enumerate() {
            let (mut tick, mut own) = (0, Vec::new());
            let run = |op: &Op, tick: &mut i32, own: &mut Vec<Access>| {
                own.extend(at(op.reads(), false, *tick).chain(at(
                    op.writes(),
                    true,
                    *tick + WRITE,
                )));
                *tick += TICKS;
            };
            for item in &block.items {
                match item {
                    Item::Op(op) => run(op, &mut tick, &mut own),
                    Item::Loop(it) => {
                        if let Count::Register(count) = it.count {
                            own.extend(at([count].into_iter(), false, tick));
                        }
                        let first = tick + 1;
                        tick += TICKS;
                        it.body.iter().chain(&it.body).for_each(|op| run(op, &mut tick, &mut own));
                        loops.push((it.id, index, first, tick));
                        tick += TICKS;
                    }
                }
            }
            // Values that leave the block must outlast its last loop.
            own.extend(at([Part::pinned(bennu_isa::Register::SP)].into_iter(), false, tick));
            accesses.push(own);
        }
        let Lifetimes { ranges, starts } = lifetimes(program, accesses);
        let ticks = |(id, block, first, last): (_, usize, i32, i32)| {
            (id, starts[block] + first..=starts[block] + last)
        };
        Self { loops: loops.into_iter().map(ticks).collect(), ranges }
    }

    pub fn live_at(&self, tick: i32) -> BTreeSet<Leaf> {
        let covering = self.ranges.iter().filter(|range| (range.from..=range.to).contains(&tick));
        covering.map(|range| range.leaf).collect()
    }
}
