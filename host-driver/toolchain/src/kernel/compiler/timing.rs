//! When an instruction reads and writes each leaf, from the instruction table.

use std::rc::Rc;

use bennu_isa::{Bypass, Family, Register, Target};

use super::op::{COUNTER_LEAF, OUTER_COUNTER_LEAF, Op};
use super::order::Touch;
use super::registers::{File, Leaf, Part, Registers};
use super::resources::Usage;

/// A cycle has four ticks: plain reads, writes to a bypass, reads from it, and plain writes.
pub const TICKS: i32 = 4;
const READ: i32 = 0;
const BYPASS_WRITE: i32 = 1;
const BYPASS_READ: i32 = 2;
pub const WRITE: i32 = 3;

/// A read or write that happens at some tick from `early` to `late`. They differ where the
/// register that is allocated decides whether there is a bypass.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub leaf: Leaf,
    pub write: bool,
    pub early: i32,
    pub late: i32,
}

impl Access {
    pub fn in_cycle(self, cycle: i32) -> Self {
        Self { early: self.early + cycle * TICKS, late: self.late + cycle * TICKS, ..self }
    }

    /// The last tick at which no other value may be written to the leaf.
    pub fn guarded_until(self) -> i32 {
        if self.write { self.late | WRITE } else { self.late }
    }

    /// How many bundles after this one's the instruction of `later` must issue.
    pub fn gap_to(self, later: Self) -> i32 {
        later.first_cycle_after(if later.write { self.guarded_until() } else { self.late })
    }

    /// The first cycle of issue that puts it after `tick`.
    pub fn first_cycle_after(self, tick: i32) -> i32 {
        (tick - self.early).div_euclid(TICKS) + 1
    }
}

/// An instruction with all that a scheduler must know of it.
pub struct Timed {
    pub op: Op,
    /// Reads first.
    pub accesses: Vec<Access>,
    pub touch: Option<Touch>,
    /// What each of its specs occupies.
    pub usages: Vec<Usage>,
    /// The cycles from its issue until it has finished with everything.
    pub duration: i32,
}

/// An instruction in a schedule.
#[derive(Clone)]
pub struct Placed {
    pub timed: Rc<Timed>,
    pub cycle: i32,
    /// Which of its specs.
    pub choice: usize,
}

impl Placed {
    pub fn accesses(&self) -> impl Iterator<Item = Access> {
        self.timed.accesses.iter().map(|access| access.in_cycle(self.cycle))
    }
}

impl Timed {
    pub fn new(op: Op, registers: &Registers) -> Rc<Self> {
        let mut accesses = Vec::new();
        let mut duration = 1;
        for row in op.specs[0].timing {
            let part = match row.target {
                Target::Operand(position) => op.args[position].part(),
                Target::Register(register) if is_ignored(register) => continue,
                Target::Register(register) => Some(Part::pinned(register)),
                Target::Counter => op.counter(COUNTER_LEAF),
                Target::OuterCounter => op.counter(OUTER_COUNTER_LEAF),
                Target::Memory => None,
            };
            duration = duration.max(row.cycle.into());
            for leaf in part.into_iter().flat_map(Part::each) {
                let (early, late) = ticks(row, registers.file(leaf));
                accesses.push(Access { leaf, write: row.write, early, late });
            }
        }
        accesses.sort_by_key(|access| access.write);
        let usages: Vec<_> = op.specs.iter().map(|spec| Usage::of(spec, &op, registers)).collect();
        let duration = usages.iter().map(Usage::cycles).fold(duration, i32::max);
        Rc::new(Self { touch: Touch::of(&op), op, accesses, usages, duration })
    }
}

/// Flags that compiled code never reads, and the masks that gate them.
fn is_ignored(register: Register) -> bool {
    match register {
        Register::SR_SS0 | Register::SR_MS0 => false,
        Register::CR_FP_MASK | Register::CR_F2F_MASK | Register::CR_F2I_MASK => true,
        _ => register.family() == Family::Sr,
    }
}

fn ticks(row: &bennu_isa::Access, file: Option<File>) -> (i32, i32) {
    let start = (i32::from(row.cycle) - 1) * TICKS;
    let (plain, bypassed) = if row.write { (WRITE, BYPASS_WRITE) } else { (READ, BYPASS_READ) };
    let (plain, bypassed) = (start + plain, start + bypassed);
    match row.bypass {
        // Silicon's `vlda.ups` reads `crSat` a cycle sooner than the table says.
        None if row.target == Target::Register(Register::CR_SAT) && row.cycle > 1 => {
            (plain - TICKS, plain)
        }
        None => (plain, plain),
        Some(Bypass::Vec) => (bypassed, bypassed),
        Some(Bypass::Mov) if file == Some(File::W) && row.bypass_only_for.is_none() => {
            (bypassed, bypassed)
        }
        Some(Bypass::Mov) => (plain.min(bypassed), plain.max(bypassed)),
    }
}
