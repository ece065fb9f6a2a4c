//! Folds conversions and the steps of pointers into the loads and stores beside them.

use bennu_isa::Effect;
use foldhash::HashMap;

use super::op::{Arg, Op};
use super::program::{Item, Program};
use super::registers::{Leaf, Part, Registers};

/// How far apart two instructions may be and still be combined.
const REACH: usize = 256;

struct Combiner<'a> {
    registers: &'a Registers,
    /// How many instructions read or write each leaf.
    mentions: HashMap<Leaf, u32>,
}

pub fn combine(program: &mut Program) {
    let mut mentions = HashMap::default();
    for leaf in program.ops().flat_map(|op| op.reads().chain(op.writes())).flat_map(Part::each) {
        *mentions.entry(leaf).or_default() += 1;
    }
    let combiner = Combiner { registers: &program.registers, mentions };
    for block in &mut program.blocks {
        let mut run = Vec::new();
        for mut item in std::mem::take(&mut block.items) {
            match &mut item {
                Item::Op(op) => run.push(op.clone()),
                Item::Loop(it) => {
                    it.body = combiner.run(std::mem::take(&mut it.body));
                    block
                        .items
                        .extend(combiner.run(std::mem::take(&mut run)).into_iter().map(Item::Op));
                    block.items.push(item);
                }
            }
        }
        block.items.extend(combiner.run(run).into_iter().map(Item::Op));
    }
}

fn mnemonic(op: &Op) -> &'static str {
    op.specs.first().map_or("", |spec| spec.mnemonic)
}

fn overlaps(a: Part, b: Part) -> bool {
    a.of == b.of && a.leaves & b.leaves != 0
}

/// The last of `ops` to read or write `part`.
fn last_mention(ops: &[Op], part: Part) -> Option<usize> {
    let mentions = |op: &Op| op.reads().chain(op.writes()).any(|it| overlaps(it, part));
    (ops.len().saturating_sub(REACH)..ops.len()).rfind(|&at| mentions(&ops[at]))
}

/// Whether `op` could change places with `others`.
fn commutes(op: &Op, others: &[Op]) -> bool {
    let disturbs = |a: &Op, b: &Op| {
        a.writes().any(|it| b.reads().chain(b.writes()).any(|to| overlaps(it, to)))
    };
    others.iter().all(|other| !disturbs(op, other) && !disturbs(other, op))
}

impl Combiner<'_> {
    fn run(&self, ops: Vec<Op>) -> Vec<Op> {
        [Self::fold_conversion, Self::fold_step].into_iter().fold(ops, |ops, fold| {
            let mut kept = Vec::new();
            for op in ops {
                if fold(self, &op, &mut kept).is_none() {
                    kept.push(op);
                }
            }
            kept
        })
    }

    /// The instruction of `earlier` that makes the half vector `part`, if only one other uses it.
    fn sole_source(&self, part: Part, earlier: &[Op]) -> Option<usize> {
        let at = last_mention(earlier, part)?;
        let is_private = part.width() == 1 && self.mentions[&part.first()] == 2;
        (is_private && earlier[at].args[0] == Arg::Write(part)).then_some(at)
    }

    fn fold_conversion(&self, op: &Op, earlier: &mut Vec<Op>) -> Option<()> {
        let name = mnemonic(op);
        if name == "vst" {
            let at = self.sole_source(op.args[0].part()?, earlier)?;
            let conversion = &earlier[at];
            let name = format!("vst.{}", mnemonic(conversion).strip_prefix('v')?);
            let args = [&conversion.args[1..], &op.args[1..]].concat();
            let store = Op::select(&[&name], &args, self.registers, op.site)?;
            commutes(conversion, &earlier[at + 1..]).then_some(())?;
            let modes = earlier.remove(at).modes;
            earlier.push(Op { modes, place: op.place, ..store });
        } else if name.starts_with("vups") || name == "vconv.fp32.bf16" {
            let at = self.sole_source(op.args[1].part()?, earlier)?;
            let load = Some(&earlier[at]).filter(|it| matches!(mnemonic(it), "vlda" | "vldb"))?;
            let args = [&op.args[..1], &op.args[2..], &load.args[1..]].concat();
            let fused =
                Op::select(&[&format!("vlda.{}", &name[1..])], &args, self.registers, load.site)?;
            commutes(op, &earlier[at + 1..]).then_some(())?;
            earlier[at] = Op { modes: op.modes, place: load.place, ..fused };
        } else {
            return None;
        }
        Some(())
    }

    fn fold_step(&self, op: &Op, earlier: &mut Vec<Op>) -> Option<()> {
        let form = mnemonic(op).strip_prefix("padd")?.get(1..)?;
        let &[Arg::Update(pointer), step] = &op.args[..] else { return None };
        let at = last_mention(earlier, pointer)?;
        let access = &earlier[at];
        let data = access.args.strip_suffix(&[Arg::Read(pointer), Arg::known(0)])?;
        let is_access = matches!(access.effect(), Effect::Load | Effect::Store | Effect::LoadStore);
        (is_access && commutes(op, &earlier[at + 1..])).then_some(())?;
        let names = Vec::from_iter(access.specs.iter().map(|spec| {
            let (stem, rest) =
                spec.mnemonic.split_at(spec.mnemonic.find('.').unwrap_or(spec.mnemonic.len()));
            format!("{stem}{form}{rest}")
        }));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let args = [data, &[Arg::Update(pointer), step]].concat();
        let fused = Op::select(&names, &args, self.registers, access.site)?;
        let folded = Op { modes: access.modes, place: access.place, ..fused };
        earlier.splice(at..=at, [folded]);
        Some(())
    }
}
