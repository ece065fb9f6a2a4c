//! The code round a loop whose count is known only at run time.
//!
//! A pipelined loop needs a few iterations to fill, and may run several in a pass. So it is entered
//! only if there are enough, and a plain copy of it runs those that are left.

use bennu_isa::Register;

use super::op::{Arg, LoopNumber, Number, Op, Site};
use super::program::{Block, Count, Item, Label, Loop, Program};
use super::registers::{Kind, Part};

struct Builder<'a> {
    program: &'a mut Program,
    block: Block,
    site: Site,
}

pub fn check_counts(program: &mut Program) {
    for mut original in std::mem::take(&mut program.blocks) {
        let items = std::mem::take(&mut original.items);
        let Some(site) = items.iter().flat_map(Item::ops).next().map(|op| op.site) else {
            program.blocks.push(original);
            continue;
        };
        let first = Block { given: original.given, ..Block::new(original.label, original.depth) };
        let mut builder = Builder { program, block: first, site };
        for item in items {
            match item {
                Item::Loop(it @ Loop { count: Count::Register(count), .. }) => {
                    builder.site = it.site;
                    builder.run_time_loop(it, count);
                }
                other => builder.block.items.push(other),
            }
        }
        let Block { label, items, given, .. } = builder.block;
        program.blocks.push(Block { label, items, given, ..original });
    }
}

impl Builder<'_> {
    fn run_time_loop(&mut self, it: Loop, count: Part) {
        let left = self.program.registers.fresh(Kind::R);
        self.push(Op::copy(left, count, self.site));
        let is_remainder = it.pipelined;
        if it.pipelined {
            let id = self.program.loop_id();
            let [lead, shift, mask] =
                [LoopNumber::MinusLead, LoopNumber::MinusUnrollShift, LoopNumber::UnrollMask]
                    .map(|number| Number::Loop(id, number));
            let beyond_lead = self.compute("add", count, Arg::Number(lead));
            let shift = self.constant(shift);
            let passes = self.compute("ashl", beyond_lead, shift);
            // A count near the most negative one wraps when the lead is taken off.
            let (enough, any) = (self.is_positive(passes), self.is_positive(count));
            let enter = self.compute("and", enough, Arg::Read(any));
            let after = self.skip_unless(enter);
            let mask = self.constant(mask);
            self.emit("and", &[Arg::Write(left), Arg::Read(beyond_lead), mask]);
            self.emit("mov", &[Arg::Write(Part::pinned(Register::LC)), Arg::Read(passes)]);
            self.block.items.push(Item::Loop(Loop { id, count: Count::Checked, ..it.clone() }));
            self.start(after);
        }
        let any = self.is_positive(left);
        let after = self.skip_unless(any);
        self.emit("mov", &[Arg::Write(Part::pinned(Register::LC)), Arg::Read(left)]);
        let plain = Loop { count: Count::Checked, pipelined: false, is_remainder, ..it };
        self.block.items.push(Item::Loop(plain));
        self.start(after);
    }

    fn skip_unless(&mut self, condition: Part) -> Label {
        let (next, after) = (self.program.label(), self.program.label());
        self.emit("jz", &[Arg::Read(condition), Arg::Number(Number::Label(after))]);
        self.block.jumps_to = Some(after);
        self.start(next);
        after
    }

    fn start(&mut self, label: Label) {
        let next = Block::new(label, self.block.depth);
        self.program.blocks.push(std::mem::replace(&mut self.block, next));
    }

    fn is_positive(&mut self, value: Part) -> Part {
        let one = self.constant(Number::Known(1));
        self.compute("ge", value, one)
    }

    fn constant(&mut self, number: Number) -> Arg {
        let result = self.program.registers.fresh(Kind::R);
        self.push(Op::constant(result, number, &self.program.registers, self.site));
        Arg::Read(result)
    }

    fn compute(&mut self, name: &str, a: Part, b: Arg) -> Part {
        let result = self.program.registers.fresh(Kind::R);
        self.emit(name, &[Arg::Write(result), Arg::Read(a), b]);
        result
    }

    fn emit(&mut self, name: &str, args: &[Arg]) {
        self.push(Op::new(&[name], args, &self.program.registers, self.site));
    }

    fn push(&mut self, op: Op) {
        self.block.items.push(Item::Op(op));
    }
}
