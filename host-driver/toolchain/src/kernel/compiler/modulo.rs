//! Modulo scheduling: cycles for one iteration, such that another can start every `interval`.
//!
//! This is Rau's iterative method, which turns out instructions that are in the way, with Huff's
//! choice of direction to keep lifetimes short: work is placed as early as it can be, and then the
//! loads that feed it as late as they can be.

use std::collections::BTreeSet;
use std::rc::Rc;

use bennu_isa::Effect;

use super::dependence::Edge;
use super::resources::{Units, busiest_unit, cycles_holding};
use super::timing::Timed;

/// An attempt may place each instruction this many times, on average.
const PLACEMENTS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Work,
    /// A load or scalar instruction that waits for no work, and that work waits for.
    Feeder,
    /// One that nothing in its iteration waits for, such as a pointer's last step.
    Trailer,
}

/// A loop's body, ready for attempts at any interval.
pub struct Problem<'a> {
    ops: &'a [Rc<Timed>],
    incoming: Vec<Vec<Edge>>,
    outgoing: Vec<Vec<Edge>>,
    roles: Vec<Role>,
    /// When each would issue if the busiest unit worked through the body in program order.
    /// Work that runs ahead of this only fills registers.
    pace: Vec<i32>,
    /// The longest chain from each to the end of its iteration.
    heights: Vec<i32>,
}

impl<'a> Problem<'a> {
    pub fn new(ops: &'a [Rc<Timed>], edges: &[Edge]) -> Self {
        let (mut incoming, mut outgoing) =
            (vec![Vec::new(); ops.len()], vec![Vec::new(); ops.len()]);
        for &edge in edges.iter().filter(|edge| edge.from != edge.to) {
            incoming[edge.to].push(edge);
            outgoing[edge.from].push(edge);
        }
        let within = |edge: &&Edge| edge.is_within_iteration();
        let mut roles = vec![Role::Work; ops.len()];
        for (index, timed) in ops.iter().enumerate() {
            let is_light = match timed.op.effect() {
                Effect::Load | Effect::StreamIn | Effect::CascadeIn => true,
                Effect::None => !timed.op.specs[0].mnemonic.starts_with('v'),
                _ => false,
            };
            if is_light
                && incoming[index].iter().filter(within).all(|it| roles[it.from] != Role::Work)
            {
                roles[index] = Role::Feeder;
            }
        }
        let mut heights = vec![0; ops.len()];
        for index in (0..ops.len()).rev() {
            let next = outgoing[index].iter().filter(within);
            heights[index] = next.clone().map(|it| heights[it.to] + it.gap).fold(0, i32::max);
            if roles[index] == Role::Feeder && next.clone().all(|it| roles[it.to] == Role::Trailer)
            {
                roles[index] = Role::Trailer;
            }
        }
        let work = ops.iter().zip(&roles).filter(|it| *it.1 == Role::Work);
        let (unit, _) = busiest_unit(work.map(|it| &it.0.usages[..]));
        let pace = ops.iter().zip(&roles).scan(0, |cycle, (timed, &role)| {
            let held = if role == Role::Work { cycles_holding(&timed.usages, unit) } else { 0 };
            Some(std::mem::replace(cycle, *cycle + held))
        });
        Self { ops, incoming, outgoing, pace: pace.collect(), roles, heights }
    }

    /// The cycle and the choice of spec for each instruction. Each `variant` searches differently.
    pub fn solve(&self, interval: i32, unroll: i32, variant: u64) -> Option<Vec<(i32, usize)>> {
        let count = self.ops.len();
        let mut random = fastrand::Rng::with_seed(variant);
        let noise = if variant < 2 { 0 } else { variant as i32 / 2 + 1 };
        let by_height = variant % 3 == 1;
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_cached_key(|&op| match self.roles[op] {
            Role::Work if by_height => (Role::Work, random.i32(0..=noise) - self.heights[op]),
            Role::Feeder => (Role::Feeder, -(op as i32)),
            role => (role, op as i32 + random.i32(0..=noise)),
        });
        let mut ranks = vec![0; count];
        order.iter().enumerate().for_each(|(rank, &op)| ranks[op] = rank);
        let mut attempt = Attempt {
            problem: self,
            interval,
            unroll,
            placed: vec![None; count],
            previous: vec![None; count],
            rows: vec![Vec::new(); interval as usize],
            waiting: (0..count).collect(),
            ranks,
            random,
        };
        for _ in 0..PLACEMENTS * count + 32 {
            let Some(rank) = attempt.waiting.pop_first() else {
                return attempt.finish();
            };
            attempt.place(order[rank], by_height);
        }
        None
    }
}

struct Attempt<'a> {
    problem: &'a Problem<'a>,
    interval: i32,
    unroll: i32,
    placed: Vec<Option<(i32, usize)>>,
    previous: Vec<Option<i32>>,
    /// Who uses what in each cycle of the interval.
    rows: Vec<Vec<(usize, Units)>>,
    ranks: Vec<usize>,
    waiting: BTreeSet<usize>,
    random: fastrand::Rng,
}

impl Attempt<'_> {
    /// The cycles that the instructions already placed leave to `op`.
    fn window(&self, op: usize) -> (Option<i32>, Option<i32>) {
        let weight = |edge: &Edge| edge.weight(self.interval, self.unroll);
        let after = self.problem.incoming[op]
            .iter()
            .filter_map(|it| Some(self.placed[it.from]?.0 + weight(it)));
        let before = self.problem.outgoing[op]
            .iter()
            .filter_map(|it| Some(self.placed[it.to]?.0 - weight(it)));
        (after.max(), before.min())
    }

    fn place(&mut self, op: usize, by_height: bool) {
        let (first, last) = self.window(op);
        let pace = if by_height { -self.problem.heights[op] } else { self.problem.pace[op] };
        let (wish, direction) = match self.problem.roles[op] {
            Role::Feeder => (last.or(first).unwrap_or(pace), -1),
            Role::Trailer => (first.or(last).unwrap_or(pace), 1),
            Role::Work => (pace.min(last.unwrap_or(pace)).max(first.unwrap_or(i32::MIN)), 1),
        };
        let allowed = first.unwrap_or(i32::MIN)..=last.unwrap_or(i32::MAX);
        let towards = |direction: i32| {
            let cycles = (0..self.interval).map(move |step| wish + direction * step);
            cycles.take_while(|cycle| allowed.contains(cycle))
        };
        let mut cycles = towards(direction).chain(towards(-direction));
        if let Some((cycle, choice)) =
            cycles.find_map(|cycle| Some((cycle, self.free_choice(op, cycle)?)))
        {
            return self.insert(op, cycle, choice);
        }
        let cycle = match self.previous[op] {
            Some(previous) if (previous - wish) * direction >= 0 => previous + direction,
            _ => wish,
        };
        let choice = self.free_choice(op, cycle);
        let choice =
            choice.unwrap_or_else(|| self.random.usize(..self.problem.ops[op].usages.len()));
        self.make_room(op, cycle, choice);
        self.insert(op, cycle, choice);
    }

    fn row(&self, cycle: i32) -> usize {
        cycle.rem_euclid(self.interval) as usize
    }

    fn clashing(&self, op: usize, cycle: i32, choice: usize) -> impl Iterator<Item = usize> {
        self.problem.ops[op].usages[choice].0.iter().flat_map(move |&(offset, units)| {
            let users = self.rows[self.row(cycle + offset)].iter();
            users.filter(move |(_, taken)| taken.clashes(units)).map(|user| user.0)
        })
    }

    fn free_choice(&self, op: usize, cycle: i32) -> Option<usize> {
        (0..self.problem.ops[op].usages.len())
            .find(|&it| self.clashing(op, cycle, it).next().is_none())
    }

    fn make_room(&mut self, op: usize, cycle: i32, choice: usize) {
        let weight = |edge: &Edge| edge.weight(self.interval, self.unroll);
        let at = |other: usize| self.placed[other].map(|it| it.0);
        let too_late = self.problem.incoming[op]
            .iter()
            .filter(|it| at(it.from).is_some_and(|from| from + weight(it) > cycle));
        let too_early = self.problem.outgoing[op]
            .iter()
            .filter(|it| at(it.to).is_some_and(|to| cycle + weight(it) > to));
        let others = too_late.map(|it| it.from).chain(too_early.map(|it| it.to));
        for other in others.chain(self.clashing(op, cycle, choice)).collect::<Vec<_>>() {
            self.remove(other);
            self.waiting.insert(self.ranks[other]);
        }
    }

    fn insert(&mut self, op: usize, cycle: i32, choice: usize) {
        (self.placed[op], self.previous[op]) = (Some((cycle, choice)), Some(cycle));
        for &(offset, units) in &self.problem.ops[op].usages[choice].0 {
            let row = self.row(cycle + offset);
            self.rows[row].push((op, units));
        }
    }

    fn remove(&mut self, op: usize) -> Option<(i32, usize)> {
        let (cycle, choice) = self.placed[op].take()?;
        for &(offset, _) in &self.problem.ops[op].usages[choice].0 {
            let row = self.row(cycle + offset);
            self.rows[row].retain(|user| user.0 != op);
        }
        Some((cycle, choice))
    }

    /// Moves feeders as late as there is now room for, and starts the iteration at cycle 0.
    fn finish(mut self) -> Option<Vec<(i32, usize)>> {
        for op in (0..self.placed.len()).rev().filter(|&op| self.problem.roles[op] == Role::Feeder)
        {
            let (was, _) = self.remove(op)?;
            let mut later = (was..=self.window(op).1.unwrap_or(was)).rev();
            let (cycle, choice) =
                later.find_map(|cycle| Some((cycle, self.free_choice(op, cycle)?)))?;
            self.insert(op, cycle, choice);
        }
        let start = self.placed.iter().flatten().map(|it| it.0).min()?;
        self.placed
            .iter()
            .map(|placed| placed.map(|(cycle, choice)| (cycle - start, choice)))
            .collect()
    }
}
