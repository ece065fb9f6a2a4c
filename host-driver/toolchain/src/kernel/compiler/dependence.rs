//! What each instruction of a loop must wait for, in its own iteration and in earlier ones.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::registers::{Leaf, Virtual};
use super::timing::{Access, Timed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Iterations(i32),
    /// To the next iteration that uses the same copy of a register.
    Unroll,
}

/// `to` issues at least `gap` bundles after `from` did in an iteration `distance` earlier.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub gap: i32,
    pub distance: Distance,
}

impl Edge {
    pub fn is_within_iteration(&self) -> bool {
        self.distance == Distance::Iterations(0)
    }

    /// The gap between the two within one iteration's schedule.
    pub fn weight(&self, interval: i32, unroll: i32) -> i32 {
        let iterations = match self.distance {
            Distance::Iterations(iterations) => iterations,
            Distance::Unroll => unroll,
        };
        self.gap - iterations * interval
    }
}

/// The edges of a loop's body, sorted by `from`. Local registers hold nothing between iterations.
pub fn edges(
    ops: &[Rc<Timed>],
    is_local: impl Fn(Virtual) -> bool,
    independent: bool,
) -> Vec<Edge> {
    let mut gaps = BTreeMap::new();
    let mut add = |from: usize, to: usize, distance, gap: i32| {
        if from != to || distance != Distance::Iterations(0) {
            gaps.entry((from, to, distance)).and_modify(|it| *it = gap.max(*it)).or_insert(gap);
        }
    };
    let mut by_leaf = BTreeMap::<Leaf, Vec<(usize, Access)>>::new();
    for (index, timed) in ops.iter().enumerate() {
        timed.accesses.iter().for_each(|&it| by_leaf.entry(it.leaf).or_default().push((index, it)));
    }
    for (leaf, accesses) in by_leaf.iter().filter(|(_, all)| all.iter().any(|it| it.1.write)) {
        let round_the_loop =
            if is_local(leaf.0) { Distance::Unroll } else { Distance::Iterations(1) };
        for (position, &(to, later)) in accesses.iter().enumerate() {
            let this_iteration =
                accesses[..position].iter().rev().map(|it| (it, Distance::Iterations(0)));
            let the_last = accesses[position..].iter().rev().map(|it| (it, round_the_loop));
            for (&(from, earlier), distance) in this_iteration.chain(the_last) {
                if earlier.write || later.write {
                    add(from, to, distance, earlier.gap_to(later));
                }
                if earlier.write {
                    break;
                }
            }
        }
    }
    let touches: Vec<_> =
        (0..).zip(ops).filter_map(|(index, it)| Some((index, it.touch?))).collect();
    for &(from, earlier) in &touches {
        for &(to, later) in &touches {
            if let Some(gap) = earlier.gap_to(later).filter(|_| from < to) {
                add(from, to, Distance::Iterations(0), gap);
            } else if let Some(gap) = earlier.gap_across_iterations(later, independent) {
                add(from, to, Distance::Iterations(1), gap);
            }
        }
    }
    gaps.into_iter().map(|((from, to, distance), gap)| Edge { from, to, gap, distance }).collect()
}

/// Whether no chain of dependences round the loop is too long for `interval`.
pub fn is_feasible(ops: usize, edges: &[Edge], interval: i32, unroll: i32) -> bool {
    let mut cycles = vec![0; ops];
    // Each round follows every forward edge, so a path needs one for each time that it turns back.
    (0..=ops.min(64) + 1).any(|_| {
        let mut settled = true;
        for edge in edges {
            let least = cycles[edge.from] + edge.weight(interval, unroll);
            if cycles[edge.to] < least {
                (cycles[edge.to], settled) = (least, false);
            }
        }
        settled
    })
}
