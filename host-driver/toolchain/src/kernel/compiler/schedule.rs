//! Schedules the whole program, and allocates registers for that schedule.
//!
//! The schedule comes first, since a value needs a register only from the cycle in which it lands.
//! Where the values then do not fit, that place is scheduled again with more restraint. At the limit
//! nothing is live together that is not so in program order, for which an allocation is known.

use foldhash::HashMap;

use super::colour::{Colours, Crowd, colour};
use super::live::{Sequential, lifetimes};
use super::pipeline::{Plan, pipeline};
use super::program::{Block, Item, Loop, LoopId, Program};
use super::registers::{File, Registers};
use super::timeline::{Restraint, Timeline};
use super::timing::{Placed, TICKS, Timed};

pub struct Schedule {
    /// One for each block.
    pub timelines: Vec<Timeline>,
    pub plans: HashMap<LoopId, Plan>,
    pub colours: Colours,
}

struct Scheduler<'a> {
    sequential: &'a Sequential,
    restraints: Vec<Restraint>,
    plans: HashMap<LoopId, Plan>,
    /// The least interval of each loop that did not fit, and the file that it overfilled.
    floors: HashMap<LoopId, (i32, File)>,
}

pub fn schedule(program: &mut Program, sequential: &Sequential, in_order: Colours) -> Schedule {
    let restraints = vec![Restraint::default(); program.blocks.len()];
    let mut scheduler =
        Scheduler { sequential, restraints, plans: HashMap::default(), floors: HashMap::default() };
    let mut timelines: Vec<_> = (0..program.blocks.len())
        .map(|index| scheduler.pack(index, &program.blocks[index], &mut program.registers))
        .collect();
    let colours = loop {
        let accesses =
            timelines.iter().map(|it| it.placed.iter().flat_map(Placed::accesses).collect());
        let found = lifetimes(program, accesses.collect());
        let ops = timelines.iter().flat_map(|it| &it.placed).map(|placed| &placed.timed.op);
        let crowd = match colour(&program.registers, &found.ranges, ops) {
            Ok(colours) => break colours,
            Err(crowd) => crowd,
        };
        let worst =
            found.starts.partition_point(|&start| start - 1 <= crowd.tick).saturating_sub(1);
        let cycle = (crowd.tick - found.starts[worst]) / TICKS;
        let in_loop =
            timelines[worst].loops.iter().find(|it| (it.first_pass.start..it.end).contains(&cycle));
        let relieved = if in_loop.is_some_and(|it| scheduler.slow_down(it.id, &crowd)) {
            Some(worst)
        } else {
            let mut nearest: Vec<_> = (0..timelines.len()).collect();
            nearest.sort_by_key(|index| index.abs_diff(worst));
            nearest
                .into_iter()
                .find(|&index| scheduler.restrain(index, &program.blocks[index], &crowd))
        };
        let Some(index) = relieved else { break in_order };
        timelines[index] = scheduler.pack(index, &program.blocks[index], &mut program.registers);
    };
    Schedule { timelines, plans: scheduler.plans, colours }
}

impl Scheduler<'_> {
    fn pack(&mut self, index: usize, block: &Block, registers: &mut Registers) -> Timeline {
        let restraint = self.restraints[index];
        let mut timeline = Timeline::new(restraint);
        for item in &block.items {
            match item {
                Item::Op(op) => {
                    timeline.place(Timed::new(op.clone(), registers), registers);
                }
                Item::Loop(it) => {
                    let plan = self.plan(it, restraint, registers);
                    timeline.place_loop(it, &plan, registers);
                    self.plans.insert(it.id, plan);
                }
            }
        }
        timeline
    }

    fn plan(&mut self, it: &Loop, restraint: Restraint, registers: &mut Registers) -> Plan {
        let pipelined = match self.plans.remove(&it.id) {
            Some(plan) if plan.is_pipelined => Ok(plan),
            Some(plain) => Err(plain.bound),
            None => pipeline(it, self.sequential, self.floors.get(&it.id).copied(), registers),
        };
        pipelined.unwrap_or_else(|bound| Plan::plain(it, restraint, bound, registers))
    }

    /// Has a pipelined loop planned again with a longer interval.
    fn slow_down(&mut self, id: LoopId, crowd: &Crowd) -> bool {
        let Plan { is_pipelined: true, interval, .. } = self.plans[&id] else { return false };
        self.floors.insert(id, (interval + 1 + interval / 16, crowd.file));
        self.plans.remove(&id);
        true
    }

    /// Whether there was anything left to give up in the block.
    fn restrain(&mut self, index: usize, block: &Block, crowd: &Crowd) -> bool {
        match self.restraints[index].tighter() {
            Some(tighter) => {
                self.restraints[index] = tighter;
                true
            }
            None => block.loops().any(|it| self.slow_down(it.id, crowd)),
        }
    }
}
