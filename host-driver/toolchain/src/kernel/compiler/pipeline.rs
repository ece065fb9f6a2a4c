//! Finds the shortest interval at which a loop can be scheduled and still fit the registers.
//!
//! A value that must live longer than the interval needs several registers, used in turn. The
//! hardware loop then runs several iterations in a pass, each with its own copy of every local.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::colour::colour;
use super::dependence::{edges, is_feasible};
use super::live::{self, Sequential};
use super::modulo::Problem;
use super::op::MAX_LEAD;
use super::program::{Count, Loop};
use super::registers::{File, Leaf, Registers, Virtual};
use super::resources::least_cycles;
use super::timeline::{Restraint, Timeline};
use super::timing::{Placed, Timed};
use crate::kernel::Bound;

/// Larger bodies would not fit program memory with their prologues and epilogues.
const MAX_PIPELINED_OPS: usize = 1200;
/// Unrolling stops where a pass would have more bundles than this.
const MAX_UNROLLED_PASS: i32 = 96;
/// No instruction does anything this many cycles after it issues.
const LONGEST_INSTRUCTION: i32 = 12;

/// The schedule of a loop.
pub struct Plan {
    pub interval: i32,
    pub unroll: i32,
    pub stages: i32,
    pub bound: Bound,
    pub is_pipelined: bool,
    /// One iteration for each copy of the local registers.
    copies: Vec<Vec<Placed>>,
}

/// How a loop's iterations divide among its prologue, its hardware loop and its epilogue.
pub struct Layout {
    /// The passes of the hardware loop, if the count is constant.
    pub passes: Option<i32>,
    /// The passes that a timeline shows. With none, the loop is too short to need any.
    pub shown_passes: i32,
    pub shown_iterations: i32,
}

impl Plan {
    /// Each iteration finishes before the next begins.
    pub fn plain(it: &Loop, restraint: Restraint, bound: Bound, registers: &Registers) -> Self {
        let mut timeline = Timeline::new(restraint);
        for op in &it.body {
            timeline.place(Timed::new(op.clone(), registers), registers);
        }
        let (interval, copies) = (timeline.length, vec![timeline.placed]);
        Self { interval, unroll: 1, stages: 1, bound, is_pipelined: false, copies }
    }

    /// The iterations that begin before the hardware loop.
    pub fn lead(&self) -> i32 {
        self.stages - 1
    }

    pub fn layout(&self, count: Count) -> Layout {
        let spread = if self.is_pipelined { LONGEST_INSTRUCTION / self.interval + 2 } else { 0 };
        let enough = 2 + spread / self.unroll;
        let (passes, shown_passes, left_over) = match count {
            Count::Constant(count) => {
                let beyond_lead = count as i32 - self.lead();
                let passes = beyond_lead / self.unroll;
                let shown = if passes < 2 { 0 } else { passes.min(enough) };
                (
                    Some(passes),
                    shown,
                    beyond_lead - if shown == 0 { 0 } else { passes * self.unroll },
                )
            }
            _ => (None, enough, 0),
        };
        let shown_iterations = self.lead() + shown_passes * self.unroll + left_over;
        Layout { passes, shown_passes, shown_iterations }
    }

    /// Every instruction of so many iterations.
    pub fn instances(&self, iterations: i32) -> impl Iterator<Item = Placed> {
        (0..iterations).zip(self.copies.iter().cycle()).flat_map(move |(iteration, copy)| {
            copy.iter()
                .map(move |it| Placed { cycle: it.cycle + iteration * self.interval, ..it.clone() })
        })
    }

    fn cycles(&self, count: Count) -> i64 {
        let iterations = if let Count::Constant(count) = count { count.into() } else { 1 << 20 };
        let last = self.copies[0].iter().map(|it| it.cycle + it.timed.duration).max();
        (iterations - 1) * i64::from(self.interval) + i64::from(last.unwrap_or(0))
    }
}

struct Search<'a> {
    it: &'a Loop,
    ops: Vec<Rc<Timed>>,
    live_out: BTreeSet<Leaf>,
    /// The registers that hold something before or after the loop.
    lasting: BTreeSet<Virtual>,
}

/// The best plan with an interval of at least `floor`, which is raised when `crowded` does not fit.
pub fn pipeline(
    it: &Loop,
    sequential: &Sequential,
    floor: Option<(i32, File)>,
    registers: &mut Registers,
) -> Result<Plan, Bound> {
    if !it.pipelined {
        return Err(Bound::NotPipelined);
    } else if it.body.len() > MAX_PIPELINED_OPS {
        return Err(Bound::Size);
    }
    let ticks = &sequential.loops[&it.id];
    let (live_in, live_out) =
        (sequential.live_at(*ticks.start()), sequential.live_at(*ticks.end()));
    let lasting = live_in.union(&live_out).map(|leaf| leaf.0).collect();
    let ops = it.body.iter().map(|op| Timed::new(op.clone(), registers)).collect();
    Search { it, ops, live_out, lasting }.run(floor, registers)
}

impl Search<'_> {
    fn is_local(&self, register: Virtual) -> bool {
        !register.is_pinned() && !self.lasting.contains(&register)
    }

    fn run(&self, floor: Option<(i32, File)>, registers: &mut Registers) -> Result<Plan, Bound> {
        let plain = Plan::plain(self.it, Restraint::default(), Bound::NotPipelined, registers);
        let edges = edges(&self.ops, |register| self.is_local(register), self.it.independent);
        let problem = Problem::new(&self.ops, &edges);
        let usages: Vec<_> = self.ops.iter().map(|timed| &timed.usages[..]).collect();
        let (mut least, mut bound) = least_cycles(&usages);
        if let Some((floor, file)) = floor {
            (least, bound) = (floor, Bound::Registers(file.name()));
        }
        let variants = (2400 / self.ops.len() as u64).clamp(4, 12);
        let mut interval = least;
        let mut failures = 0;
        while interval < plain.interval {
            let mut reason = Bound::Recurrence;
            for unroll in [1, 2, 4] {
                if unroll > 1 && unroll * interval > MAX_UNROLLED_PASS
                    || !is_feasible(self.ops.len(), &edges, interval, unroll)
                {
                    continue;
                }
                if reason == Bound::Recurrence {
                    reason = Bound::Packing;
                }
                for variant in 0..variants {
                    let Some(cycles) = problem.solve(interval, unroll, variant) else { continue };
                    let stages = cycles.iter().map(|it| it.0 / interval + 1).max().unwrap_or(1);
                    if stages > MAX_LEAD {
                        reason = Bound::Count;
                        continue;
                    }
                    let known = registers.count();
                    let copies = (0..unroll).map(|_| self.copy(&cycles, registers)).collect();
                    let bound = bound.clone();
                    let plan = Plan { interval, unroll, stages, bound, is_pipelined: true, copies };
                    match self.check_registers(&plan, registers) {
                        Err(file) => reason = Bound::Registers(file.name()),
                        Ok(()) if plan.cycles(self.it.count) >= plain.cycles(self.it.count) => {
                            reason = Bound::Count;
                        }
                        Ok(()) => return Ok(plan),
                    }
                    registers.0.truncate(known);
                }
            }
            failures += i32::from(reason != Bound::Recurrence);
            bound = reason;
            interval += 1 + failures / 4 * (1 + interval / 32);
        }
        Err(bound)
    }

    /// An iteration with local registers of its own.
    fn copy(&self, cycles: &[(i32, usize)], registers: &mut Registers) -> Vec<Placed> {
        let mut names = HashMap::default();
        let place = |(op, &(cycle, choice)): (&super::op::Op, _)| {
            let mut op = op.clone();
            for part in op.parts_mut().filter(|part| self.is_local(part.of)) {
                part.of =
                    *names.entry(part.of).or_insert_with(|| registers.fresh(registers[part.of]).of);
            }
            Placed { timed: Timed::new(op, registers), cycle, choice }
        };
        self.it.body.iter().zip(cycles).map(place).collect()
    }

    /// Allocates registers for the loop by itself, to learn whether they suffice.
    fn check_registers(&self, plan: &Plan, registers: &Registers) -> Result<(), File> {
        let mut accesses = Vec::new();
        for placed in plan.instances(plan.layout(self.it.count).shown_iterations) {
            accesses.extend(placed.accesses());
        }
        let end = accesses.iter().map(|access| access.guarded_until()).max().unwrap_or(0) + 1;
        live::sort(&mut accesses, registers);
        let ranges = live::ranges(&accesses, self.live_out.clone(), end);
        let ops = plan.copies.iter().flatten().map(|placed| &placed.timed.op);
        colour(registers, &ranges, ops).map(drop).map_err(|crowd| crowd.file)
    }
}
