//! Moves invariant code out of innermost loops, merges repeated code and drops what is unused.

use foldhash::{HashMap, HashSet};

use super::op::{Arg, Modes, Op};
use super::program::{Count, Item, Program};
use super::registers::{Leaf, Part, Registers, Virtual};

pub fn optimise(program: &mut Program) {
    remove_unused(program);
    let reassigned = reassigned_leaves(program);
    hoist_invariants(program, &reassigned);
    merge_repeats(program, &reassigned);
    remove_unused(program);
}

/// For each register, the leaves that more than one instruction writes.
fn reassigned_leaves(program: &Program) -> Vec<u8> {
    let mut written = vec![0; program.registers.count()];
    let mut again = written.clone();
    for part in program.ops().flat_map(Op::writes) {
        again[part.of.index()] |= written[part.of.index()] & part.leaves;
        written[part.of.index()] |= part.leaves;
    }
    again
}

fn is_movable(op: &Op, registers: &Registers, reassigned: &[u8]) -> bool {
    op.is_pure(registers) && op.writes().all(|it| reassigned[it.of.index()] & it.leaves == 0)
}

fn hoist_invariants(program: &mut Program, reassigned: &[u8]) {
    for block in &mut program.blocks {
        for mut item in std::mem::take(&mut block.items) {
            if let Item::Loop(it) = &mut item {
                let mut varying: HashSet<Leaf> =
                    it.body.iter().flat_map(Op::writes).flat_map(Part::each).collect();
                let hoisted = it.body.extract_if(.., |op| {
                    let invariant = is_movable(op, &program.registers, reassigned)
                        && op.reads().flat_map(Part::each).all(|leaf| !varying.contains(&leaf));
                    for leaf in op.writes().flat_map(Part::each).filter(|_| invariant) {
                        varying.remove(&leaf);
                    }
                    invariant
                });
                block.items.extend(hoisted.map(Item::Op));
            }
            block.items.push(item);
        }
    }
}

/// An instruction, its operands other than results, and how often each register had been written.
type Expression = (usize, Vec<(Arg, u32)>, Vec<super::registers::Kind>, Modes);

/// What is known at a point of a block.
struct Numbering<'a> {
    registers: &'a Registers,
    reassigned: &'a [u8],
    versions: Vec<u32>,
    merged: HashMap<Virtual, Virtual>,
    computed: HashMap<Expression, Vec<Virtual>>,
    /// The leaf that each is a copy of, while that keeps its version.
    sources: HashMap<Leaf, (Leaf, u32)>,
}

fn merge_repeats(program: &mut Program, reassigned: &[u8]) {
    let (merged, computed, sources) = Default::default();
    let (registers, versions) = (&program.registers, vec![0; program.registers.count()]);
    let mut known = Numbering { registers, reassigned, versions, merged, computed, sources };
    for block in &mut program.blocks {
        known.sources.clear();
        known.computed.clear();
        block.items.retain_mut(|item| match item {
            Item::Op(op) => known.visit(op),
            Item::Loop(it) => {
                if let Count::Register(count) = &mut it.count {
                    known.rename(count);
                }
                // Reusing a value across a loop would cost the loop a register.
                known.computed.clear();
                it.body.iter().for_each(|op| known.note_writes(op));
                it.body.retain_mut(|op| known.visit(op));
                it.body.iter().for_each(|op| known.note_writes(op));
                known.computed.clear();
                true
            }
        });
    }
}

impl Numbering<'_> {
    fn rename(&self, part: &mut Part) {
        part.of = self.merged.get(&part.of).copied().unwrap_or(part.of);
    }

    /// Simplifies `op`, and says whether it is still needed.
    fn visit(&mut self, op: &mut Op) -> bool {
        for arg in &mut op.args {
            if let Arg::Read(part) = arg {
                self.rename(part);
                *part = self.source_of(*part).unwrap_or(*part);
            }
        }
        let movable = is_movable(op, self.registers, self.reassigned);
        if movable && op.writes().all(|part| part == self.registers.whole(part.of)) {
            let results: Vec<_> = op.writes().map(|part| part.of).collect();
            let inputs = op.args.iter().filter(|arg| !matches!(arg, Arg::Write(_)));
            let version = |arg: Arg| arg.part().map_or(0, |part| self.versions[part.of.index()]);
            let expression = (
                op.specs.first().map_or(usize::MAX, |spec| spec.id()),
                inputs.map(|&arg| (arg, version(arg))).collect(),
                results.iter().map(|&result| self.registers[result].kind).collect(),
                op.modes,
            );
            if let Some(earlier) = self.computed.get(&expression) {
                self.merged.extend(results.into_iter().zip(earlier.iter().copied()));
                return false;
            }
            self.computed.insert(expression, results);
        }
        self.note_writes(op);
        if let Some((to, from)) = op.as_copy().filter(|_| movable) {
            let alike =
                |&(to, from): &(Leaf, Leaf)| self.registers.file(to) == self.registers.file(from);
            for (to, from) in to.each().zip(from.each()).filter(alike) {
                self.sources.insert(to, (from, self.versions[from.0.index()]));
            }
        }
        true
    }

    fn note_writes(&mut self, op: &Op) {
        for part in op.writes() {
            self.versions[part.of.index()] += 1;
        }
    }

    /// The register that `part` is a copy of, if an operand could name it instead.
    fn source_of(&self, part: Part) -> Option<Part> {
        let current = |leaf| {
            let &(source, version) = self.sources.get(&leaf)?;
            (self.versions[source.0.index()] == version).then_some(source)
        };
        let (of, first) = current(part.first())?;
        let source =
            Part { of, leaves: (part.leaves >> part.first().1).checked_shl(first.into())? };
        let aligned = usize::from(first).is_multiple_of(part.width());
        let same = part.each().map(current).eq(source.each().map(Some));
        (aligned && same && self.registers.kind_like(source) == self.registers.kind_like(part))
            .then_some(source)
    }
}

fn remove_unused(program: &mut Program) {
    let mut needed = vec![0u8; program.registers.count()];
    let counts =
        program.blocks.iter().flat_map(|block| block.loops()).filter_map(|it| match it.count {
            Count::Register(count) => Some(count),
            _ => None,
        });
    for part in program.blocks.iter().flat_map(|block| block.passed.iter().copied()).chain(counts) {
        needed[part.of.index()] |= part.leaves;
    }
    let is_needed = |op: &Op, needed: &[u8], registers: &Registers| {
        op.writes().any(|part| needed[part.of.index()] & part.leaves != 0)
            || op.has_side_effect(registers)
    };
    let mut waiting: Vec<_> = program.ops().collect();
    waiting.reverse();
    loop {
        let before = waiting.len();
        waiting.retain(|op| {
            let wanted = is_needed(op, &needed, &program.registers);
            op.reads().filter(|_| wanted).for_each(|part| needed[part.of.index()] |= part.leaves);
            !wanted
        });
        if waiting.len() == before {
            break;
        }
    }
    program.rewrite(|op, registers, kept| {
        kept.extend(is_needed(&op, &needed, registers).then_some(op))
    });
    for block in &mut program.blocks {
        block.items.retain(|item| !item.ops().is_empty());
    }
}
