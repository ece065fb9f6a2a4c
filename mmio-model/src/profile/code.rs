//! Counts for each bundle of a core's program.

use bennu_core::{Classes, Core, Issue};

use super::multiplier::{FULL_LOAD, MULTIPLIERS, Multiplication, Products};
use super::recording::CoreRecord;

/// The most programs of one core whose bundles are counted.
pub const MOST_PROGRAMS: usize = 8;

/// Every bundle starts at a multiple of this.
const ALIGNMENT: usize = 2;

/// A jump lands this many bundles after its own.
const LANDING: u32 = 6;

/// What a core's program memory held, and how it ran.
#[derive(Clone, Debug)]
pub struct Program {
    /// The program memory.
    pub bytes: Vec<u8>,
    lines: Vec<Line>,
}

/// The counts of one bundle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    /// How often it issued.
    pub issues: u64,
    /// The cycles that it lost to bank conflicts.
    pub conflicts: u64,
    /// The cycles that it waited for a lock, a stream or the cascade.
    pub waits: u64,
    /// Its work for the multiplier, at [`FULL_LOAD`] for a cycle at the peak.
    pub load: u64,
    /// How often a call landed on it.
    pub calls: u64,
    /// How often the core went back after it, other than by a call or a return.
    pub repeats: u64,
    /// The address to which it last did.
    pub loop_start: u16,
    /// The outer `None` is a bundle that has yet to be decoded.
    multiplication: Option<Option<Multiplication>>,
}

impl Program {
    /// The bundles that have issued, each with its address.
    pub fn lines(&self) -> impl Iterator<Item = (u32, &Line)> {
        (0..).step_by(ALIGNMENT).zip(&self.lines).filter(|(_, line)| line.issues > 0)
    }

    pub(super) fn line(&mut self, pc: u32) -> Option<&mut Line> {
        let index = pc as usize / ALIGNMENT;
        if index >= self.lines.len() && (pc as usize) < self.bytes.len() {
            self.lines.resize(index + 1, Line::default());
        }
        self.lines.get_mut(index)
    }
}

/// Follows a core through its program.
#[derive(Default)]
pub(super) struct Follower {
    /// Its place among the core's programs. `None` after program memory may have changed.
    program: Option<usize>,
    previous: Option<u32>,
    /// A bit for each of the last bundles that was a call, and for each that was a return.
    calls: u32,
    returns: u32,
    /// The next bundle's address and work. A bundle may overwrite its own configuration register.
    next: Option<(u32, Option<Products>)>,
}

impl Follower {
    pub fn program<'a>(
        &mut self,
        record: &'a mut CoreRecord,
        core: &Core,
    ) -> Option<&'a mut Program> {
        let CoreRecord { programs, has_more_programs, .. } = record;
        let index = *self.program.get_or_insert_with(|| {
            let known = programs.iter().position(|it| it.bytes == core.program());
            known.unwrap_or_else(|| {
                if programs.len() == MOST_PROGRAMS {
                    *has_more_programs = true;
                    return MOST_PROGRAMS;
                }
                programs.push(Program { bytes: core.program().to_vec(), lines: Vec::new() });
                programs.len() - 1
            })
        });
        programs.get_mut(index)
    }

    pub fn count(&mut self, record: &mut CoreRecord, core: &Core, Issue { pc, classes }: Issue) {
        let mut program = self.program(record, core);
        let mut products_at = |pc: u32| {
            let decode = || Multiplication::of(core.program().get(pc as usize..)?);
            match program.as_mut().and_then(|program| program.line(pc)) {
                Some(line) => {
                    line.multiplication.get_or_insert_with(decode).as_ref()?.products(core)
                }
                None => decode()?.products(core),
            }
        };
        let products = match self.next {
            _ if !classes.contains(Classes::MULTIPLY) => None,
            Some((foreseen, products)) if foreseen == pc => products,
            _ => products_at(pc),
        };
        self.next = Some((core.pc(), products_at(core.pc())));

        self.calls = self.calls << 1 | u32::from(classes.contains(Classes::CALL));
        self.returns = self.returns << 1 | u32::from(classes.contains(Classes::RETURN));
        let [is_called, has_returned] = [self.calls, self.returns].map(|it| it >> LANDING & 1 != 0);
        // While the pipeline drains, the address stands still and no instruction issues.
        let has_gone_back = |&from: &u32| pc < from || pc == from && !classes.is_empty();
        let from = self.previous.replace(pc).filter(has_gone_back);
        if let Some(program) = program {
            if let Some(line) = program.line(pc) {
                line.issues += 1;
                line.calls += u64::from(is_called);
                line.load +=
                    products.map_or(0, |it| it.count * FULL_LOAD / MULTIPLIERS[it.multiplier].peak);
            }
            let from = from.filter(|_| !is_called && !has_returned);
            if let Some(last) = from.and_then(|from| program.line(from)) {
                (last.repeats, last.loop_start) = (last.repeats + 1, pc as u16);
            }
        }
        if let Some(Products { multiplier, count }) = products {
            record.macs[multiplier] += count;
        }
    }
}
