//! Packs one block into bundles.
//!
//! Each instruction, in program order, takes the first cycle that its operands and its units allow.
//! A loop's schedule is rigid, and slides in as a whole: its prologue overlaps the code before it,
//! and its epilogue the code after. Its body appears for a few passes, enough to show every overlap
//! of the real loop. All is finished when the block ends, so blocks can follow one another freely.

use std::ops::Range;
use std::rc::Rc;

use bennu_isa::{Effect, Register};
use foldhash::HashMap;

use super::op::{LoopNumber, Number, Op};
use super::order::Touch;
use super::pipeline::Plan;
use super::program::{Count, Loop, LoopId};
use super::registers::{File, Leaf, Part, Registers};
use super::resources::Units;
use super::timing::{Access, Placed, TICKS, Timed};

/// A hardware loop's registers are written this many whole lines of code before its last bundle.
pub const SETUP_LINES: i32 = 7;
const NEVER: i32 = i32::MIN / 2;

/// How far an instruction may overtake others of its block, which costs registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restraint(u8);

impl Restraint {
    /// A result lands only once all but this many of the instructions before it are done with its
    /// file. With none, no two values are live together unless they are so in program order.
    fn window(self) -> Option<usize> {
        [None, Some(24), Some(8), Some(0)][usize::from(self.0)]
    }

    pub fn tighter(self) -> Option<Self> {
        (self.window() != Some(0)).then_some(Self(self.0 + 1))
    }
}

/// Where a hardware loop lies in a timeline.
pub struct HardwareLoop {
    pub id: LoopId,
    /// The last cycle that writes one of its registers.
    pub setup: i32,
    pub first_pass: Range<i32>,
    /// The passes after the first are not emitted.
    pub end: i32,
}

pub struct Timeline {
    pub placed: Vec<Placed>,
    pub loops: Vec<HardwareLoop>,
    /// The first cycle at which everything has finished.
    pub length: i32,
    restraint: Restraint,
    units: Vec<Units>,
    /// For each leaf, the last tick that a read must follow, and that a write must.
    leaves: HashMap<Leaf, (i32, i32)>,
    touches: Vec<(i32, Touch)>,
    /// After each instruction, the last tick at which each file is in use.
    files: Vec<[i32; File::COUNT]>,
    /// Nothing more may issue before this cycle.
    floor: i32,
    last_issue: i32,
}

impl Timeline {
    pub fn new(restraint: Restraint) -> Self {
        let (placed, loops, units, leaves, touches) = Default::default();
        let files = vec![[NEVER; File::COUNT]];
        Self {
            placed,
            loops,
            length: 0,
            restraint,
            units,
            leaves,
            touches,
            files,
            floor: 0,
            last_issue: -1,
        }
    }

    /// Adds an instruction, and returns its cycle. A jump ends the block, and its delay slots hold
    /// the end of the work.
    pub fn place(&mut self, timed: Rc<Timed>, registers: &Registers) -> i32 {
        let bundles_to_end = 1 + i32::from(timed.op.specs[0].delay_slots);
        let mut first = self.earliest(&timed);
        if let Some(window) = self.restraint.window() {
            let busy = self.files[(self.files.len() - 1).saturating_sub(window)];
            for write in timed.accesses.iter().filter(|access| access.write) {
                let tick = registers.file(write.leaf).map_or(NEVER, |file| busy[file as usize]);
                first = first.max(write.first_cycle_after(tick));
            }
        }
        let ends_block = matches!(timed.op.effect(), Effect::Branch | Effect::Halt);
        if ends_block {
            first = first.max(self.length - if bundles_to_end > 1 { bundles_to_end } else { 0 });
        }
        let choices = 0..timed.usages.len();
        let mut options =
            (first..).flat_map(|cycle| choices.clone().map(move |choice| (cycle, choice)));
        let (cycle, choice) = options
            .find(|&(cycle, choice)| self.has_room(&timed, cycle, choice))
            .expect("cycles past the end are empty");
        self.length = self.length.max(cycle + bundles_to_end);
        self.commit(Placed { cycle, choice, timed: timed.clone() }, registers);
        cycle
    }

    pub fn place_loop(&mut self, it: &Loop, plan: &Plan, registers: &Registers) {
        let layout = plan.layout(it.count);
        let pass = plan.unroll * plan.interval;
        let lead = plan.lead() * plan.interval;
        let mut origin = 0;
        let setup = (layout.shown_passes > 0).then(|| self.set_up(it, layout.passes, registers));
        if let Some(setup) = setup {
            let first_pass_end = self.length.max(setup + SETUP_LINES + 2);
            origin = (self.last_issue + 1 - lead).max(first_pass_end - pass - lead);
        }
        let is_strict = self.restraint.window() == Some(0);
        if is_strict {
            self.floor = self.length;
        }
        let instances: Vec<_> = plan.instances(layout.shown_iterations).collect();
        for placed in &instances {
            origin = origin.max(self.earliest(&placed.timed) - placed.cycle);
        }
        origin = origin.max(self.floor);
        while !instances.iter().all(|it| self.has_room(&it.timed, origin + it.cycle, it.choice)) {
            origin += 1;
        }
        let reads = instances.iter().flat_map(|it| &it.timed.accesses).filter(|it| !it.write);
        let latest_read = reads.map(|read| read.late / TICKS).max().unwrap_or(0);
        for placed in instances {
            self.commit(Placed { cycle: origin + placed.cycle, ..placed }, registers);
        }
        if let Some(setup) = setup {
            let (start, end) = (origin + lead, origin + lead + layout.shown_passes * pass);
            self.loops.push(HardwareLoop {
                id: it.id,
                setup,
                first_pass: start..start + pass,
                end,
            });
            // After a single pass, the first iteration may not yet have read what it was given.
            self.floor = end + if layout.passes.is_none() { latest_read } else { 0 };
            self.length = self.length.max(self.floor);
        }
        if is_strict {
            self.floor = self.length;
        }
    }

    /// Writes the loop's registers, and returns the cycle of the last write.
    fn set_up(&mut self, it: &Loop, passes: Option<i32>, registers: &Registers) -> i32 {
        let count = passes.filter(|_| matches!(it.count, Count::Constant(_)));
        let bounds = [(Register::LS, LoopNumber::Start), (Register::LE, LoopNumber::End)];
        let bounds = bounds.map(|(register, number)| (register, Number::Loop(it.id, number)));
        let mut last = 0;
        for (register, number) in
            bounds.into_iter().chain(count.map(|it| (Register::LC, Number::Known(it))))
        {
            let op = Op::constant(Part::pinned(register), number, registers, it.site);
            last = last.max(self.place(Timed::new(op, registers), registers));
        }
        last.max(self.leaves[&Part::pinned(Register::LC).first()].0 / TICKS)
    }

    fn earliest(&self, timed: &Timed) -> i32 {
        let by_registers = timed.accesses.iter().filter_map(|access: &Access| {
            let &(written, busy) = self.leaves.get(&access.leaf)?;
            Some(access.first_cycle_after(if access.write { busy } else { written }))
        });
        let by_order = timed.touch.into_iter().flat_map(|touch| {
            self.touches
                .iter()
                .filter_map(move |(cycle, earlier)| Some(cycle + earlier.gap_to(touch)?))
        });
        by_registers.chain(by_order).fold(self.floor, i32::max)
    }

    fn has_room(&self, timed: &Timed, cycle: i32, choice: usize) -> bool {
        timed.usages[choice].0.iter().all(|&(offset, units)| {
            self.units.get((cycle + offset) as usize).is_none_or(|taken| !taken.clashes(units))
        })
    }

    fn commit(&mut self, placed: Placed, registers: &Registers) {
        self.length = self.length.max(placed.cycle + placed.timed.duration);
        self.last_issue = self.last_issue.max(placed.cycle);
        self.units.resize(self.length as usize, Units::default());
        for &(offset, units) in &placed.timed.usages[placed.choice].0 {
            self.units[(placed.cycle + offset) as usize].add(units);
        }
        let mut files = self.files[self.files.len() - 1];
        for access in placed.accesses() {
            let (written, busy) = self.leaves.entry(access.leaf).or_insert((NEVER, NEVER));
            *busy = access.guarded_until().max(*busy);
            if access.write {
                *written = access.late.max(*written);
            }
            if let Some(file) = registers.file(access.leaf) {
                files[file as usize] = files[file as usize].max(*busy);
            }
        }
        self.files.push(files);
        self.touches.extend(placed.timed.touch.map(|touch| (placed.cycle, touch)));
        self.placed.push(placed);
    }
}
