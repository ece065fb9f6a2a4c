//! Moves values to memory until the program, run one instruction at a time, fits the registers.

use foldhash::HashMap;

use super::colour::{Colours, Crowd, colour};
use super::live::Sequential;
use super::op::{Arg, Number, Op, Site};
use super::order::{Place, Region};
use super::program::{Item, LoopId, Program};
use super::registers::{File, Info, Kind, Part, Registers, Spilled, Virtual};
use crate::kernel::{KernelError, KernelErrorKind};

/// A scalar load reaches this far below the stack pointer.
const MAX_SCALAR_SPILL_BYTES: u32 = 8192 - 32;
const VECTOR_LEAF_BYTES: u32 = 32;

pub fn spill_until_fit(program: &mut Program) -> Result<(Sequential, Colours), KernelError> {
    loop {
        super::check_size(program)?;
        let sequential = Sequential::of(program);
        let crowd = match colour(&program.registers, &sequential.ranges, program.ops()) {
            Ok(colours) => return Ok((sequential, colours)),
            Err(crowd) => crowd,
        };
        let crowded = sequential.loops.iter().find(|(_, ticks)| ticks.contains(&crowd.tick));
        let crowded = crowded.map(|(&id, _)| id);
        match cheapest(program, &sequential, &crowd, crowded) {
            Some(victim) if program.scalar_spill_bytes < MAX_SCALAR_SPILL_BYTES => {
                Spill::new(program, victim).rewrite(program, crowded);
            }
            _ => {
                let mut ops = program.ops();
                let user = ops.find(|op| op.writes().any(|part| crowd.members.contains(&part.of)));
                let kind = KernelErrorKind::OutOfRegisters { file: crowd.file.name() };
                return Err(KernelError::new(kind, user.map(|op| op.site.location)));
            }
        }
    }
}

/// The member whose loads and stores would cost least for the time that it frees a register.
fn cheapest(
    program: &Program,
    sequential: &Sequential,
    crowd: &Crowd,
    crowded: Option<LoopId>,
) -> Option<Virtual> {
    let registers = &program.registers;
    let can_spill = |&&member: &&Virtual| {
        !member.is_pinned()
            && registers[member].spilled != Spilled::AroundUse
            && registers.whole(member).each().all(|leaf| registers.file(leaf) != Some(File::Q))
    };
    let mut scores: HashMap<_, _> =
        crowd.members.iter().filter(can_spill).map(|&it| (it, (0.0, 0.0))).collect();
    for block in &program.blocks {
        for item in &block.items {
            let weight = match item {
                Item::Loop(it) if Some(it.id) == crowded => 16.0,
                Item::Loop(it) => 1.0 / it.body.len() as f64,
                Item::Op(_) => 1.0,
            } * 4f64.powi(block.depth as i32);
            for op in item.ops() {
                // A constant is made again rather than stored.
                let written = op.writes().filter(|_| op.args.len() > 2 || op.reads().count() > 0);
                for part in op.reads().chain(written) {
                    scores
                        .entry(part.of)
                        .and_modify(|score| score.0 += weight * part.width() as f64);
                }
            }
        }
    }
    for range in &sequential.ranges {
        scores
            .entry(range.leaf.0)
            .and_modify(|score| score.1 += f64::from(range.to - range.from + 1));
    }
    let ratios = scores.into_iter().map(|(member, (cost, ticks))| (cost / ticks, member));
    ratios.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).map(|it| it.1)
}

/// Where a spilled value is found again.
enum Home {
    /// In the instruction that made it.
    Constant(Op),
    Scalars(u32),
    Vectors(u32),
}

struct Spill {
    victim: Virtual,
    home: Home,
    /// Loops may keep it in a register of their own, since it is also used outside them.
    may_split: bool,
}

impl Spill {
    fn new(program: &mut Program, victim: Virtual) -> Self {
        let whole = program.registers.whole(victim);
        let writers: Vec<_> =
            program.ops().filter(|op| op.writes().any(|it| it.of == victim)).collect();
        let claim =
            |used: &mut u32, bytes| std::mem::replace(used, *used + bytes * whole.width() as u32);
        let home = match (&writers[..], program.registers.file(whole.first())) {
            ([only], _)
                if matches!(*only.args, [Arg::Write(_), Arg::Number(_)])
                    && only.place.is_none() =>
            {
                Home::Constant((*only).clone())
            }
            (_, Some(File::W | File::Am)) => {
                Home::Vectors(claim(&mut program.vector_spill_bytes, VECTOR_LEAF_BYTES))
            }
            _ => Home::Scalars(claim(&mut program.scalar_spill_bytes, 4)),
        };
        let mut items = program.blocks.iter().flat_map(|block| &block.items);
        let outside = items.any(|item| matches!(item, Item::Op(_)) && mentions(item.ops(), victim));
        Self {
            victim,
            home,
            may_split: outside && program.registers[victim].spilled == Spilled::Never,
        }
    }

    fn rewrite(&self, program: &mut Program, crowded: Option<LoopId>) {
        let registers = &mut program.registers;
        for block in &mut program.blocks {
            for mut item in std::mem::take(&mut block.items) {
                match &mut item {
                    Item::Op(op) => {
                        block.items.extend(
                            self.around_use(op.clone(), registers).into_iter().map(Item::Op),
                        );
                    }
                    Item::Loop(it) if self.may_split && Some(it.id) != crowded => {
                        let (before, after) =
                            self.around(&mut it.body, Spilled::AroundLoop, registers);
                        block.items.extend(before.into_iter().map(Item::Op).chain([item]));
                        block.items.extend(after.into_iter().map(Item::Op));
                    }
                    Item::Loop(it) => {
                        let body = std::mem::take(&mut it.body).into_iter();
                        it.body = body.flat_map(|op| self.around_use(op, registers)).collect();
                        block.items.push(item);
                    }
                }
            }
        }
    }

    fn around_use(&self, op: Op, registers: &mut Registers) -> Vec<Op> {
        if matches!(self.home, Home::Constant(_)) && op.writes().any(|it| it.of == self.victim) {
            return Vec::new();
        }
        let mut ops = [op];
        let (before, after) = self.around(&mut ops, Spilled::AroundUse, registers);
        before.into_iter().chain(ops).chain(after).collect()
    }

    /// Gives `ops` a register of their own, and returns the code that fills and saves it.
    fn around(
        &self,
        ops: &mut [Op],
        spilled: Spilled,
        registers: &mut Registers,
    ) -> (Vec<Op>, Vec<Op>) {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if !mentions(ops, self.victim) {
            return (before, after);
        }
        let of = registers.fresh(Info { spilled, ..registers[self.victim] }).of;
        let (mut wanted, mut written, site) = (0, 0, ops[0].site);
        for op in ops {
            op.parts_mut().filter(|part| part.of == self.victim).for_each(|part| part.of = of);
            op.reads()
                .filter(|part| part.of == of)
                .for_each(|part| wanted |= part.leaves & !written);
            op.writes().filter(|part| part.of == of).for_each(|part| written |= part.leaves);
        }
        if let Home::Constant(op) = &self.home {
            let mut op = Op { site, ..op.clone() };
            op.parts_mut().for_each(|part| part.of = of);
            before.extend((wanted != 0).then_some(op));
            return (before, after);
        }
        for (leaves, store, ops) in [(wanted, false, &mut before), (written, true, &mut after)] {
            for (of, leaf) in (Part { of, leaves }).each() {
                ops.extend(self.transfer(Part { of, leaves: 1 << leaf }, store, site, registers));
            }
        }
        (before, after)
    }

    fn transfer(&self, leaf: Part, store: bool, site: Site, registers: &mut Registers) -> Vec<Op> {
        if registers.file(leaf.first()) == Some(File::S) {
            // No load or store names a shift register.
            let scalar = registers.fresh(Info { spilled: Spilled::AroundUse, ..Kind::R.into() });
            let (to, from) = if store { (scalar, leaf) } else { (leaf, scalar) };
            let mut ops = self.transfer(scalar, store, site, registers);
            let position = if store { 0 } else { ops.len() };
            ops.insert(
                position,
                Op::new(&["mov"], &[Arg::Write(to), Arg::Read(from)], registers, site),
            );
            return ops;
        }
        let index = u32::from(leaf.first().1);
        let (names, number, offset) = match self.home {
            Home::Vectors(first) => {
                let byte = first + index * VECTOR_LEAF_BYTES;
                (["vlda", "vst"], Number::VectorSlot(byte), byte as i32)
            }
            Home::Scalars(first) => {
                let byte = first + index * 4;
                (["lda", "st"], Number::ScalarSlot(byte), -1 - byte as i32)
            }
            Home::Constant(_) => unreachable!("constants have no slot"),
        };
        let value = if store { Arg::Read(leaf) } else { Arg::Write(leaf) };
        let op =
            Op::new(&[names[usize::from(store)]], &[value, Arg::Number(number)], registers, site);
        vec![Op { place: Some(Place { region: Region::Spills, slot: Some(offset) }), ..op }]
    }
}

fn mentions(ops: &[Op], register: Virtual) -> bool {
    ops.iter().flat_map(|op| &op.args).any(|arg| arg.part().is_some_and(|part| part.of == register))
}
