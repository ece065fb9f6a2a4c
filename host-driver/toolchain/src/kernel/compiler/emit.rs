//! Turns a schedule into bundles with addresses, and reports on it.

use bennu_isa::{Operand, OperandKind};
use foldhash::HashMap;

use super::layout::Sizer;
use super::op::{Arg, LoopNumber, Number, Site};
use super::program::{Label, LoopId, Program};
use super::registers::name_in;
use super::schedule::Schedule;
use super::timeline::Timeline;
use super::timing::Placed;
use crate::Symbol;
use crate::kernel::output::{Field, Row};
use crate::kernel::{Bound, Compiled, KernelError, KernelErrorKind, LoopReport};

const PROGRAM_BYTES: u32 = bennu_regs::TileKind::Compute.program_bytes();
const VECTOR_ALIGNMENT: u32 = 32;

/// The bundles of the program, and where things are among them.
#[derive(Default)]
struct Listing<'a> {
    /// The address, size and instructions of each.
    bundles: Vec<(u32, usize, Vec<&'a Placed>)>,
    bytes: u32,
    labels: HashMap<Label, u32>,
    /// The first and last bundle of each hardware loop.
    loops: HashMap<LoopId, (u32, u32)>,
}

impl<'a> Listing<'a> {
    fn add(&mut self, label: Label, timeline: &'a Timeline) {
        // Only the first pass of each loop is code.
        let position = |cycle: i32| {
            let earlier = timeline.loops.iter().filter(|it| it.end <= cycle);
            (cycle - earlier.map(|it| it.end - it.first_pass.end).sum::<i32>()) as usize
        };
        let is_repeat =
            |cycle| timeline.loops.iter().any(|it| (it.first_pass.end..it.end).contains(&cycle));
        let mut bundles = vec![Vec::new(); position(timeline.length)];
        for placed in timeline.placed.iter().filter(|placed| !is_repeat(placed.cycle)) {
            bundles[position(placed.cycle)].push(placed);
        }
        let slot = |placed: &&Placed| placed.timed.op.specs[placed.choice].slot;
        let mut sizer = Sizer::new(bundles.iter().map(|bundle| bundle.iter().map(slot).collect()));
        let body =
            |it: &super::timeline::HardwareLoop| position(it.first_pass.start)..position(it.end);
        timeline.loops.iter().for_each(|it| sizer.add_loop(position(it.setup), body(it)));

        self.labels.insert(label, self.bytes);
        let first = self.bundles.len();
        for (bundle, size) in bundles.into_iter().zip(sizer.sizes()) {
            self.bundles.push((self.bytes, size, bundle));
            self.bytes += size as u32;
        }
        for it in &timeline.loops {
            let address = |position: usize| self.bundles[first + position].0;
            self.loops.insert(it.id, (address(body(it).start), address(body(it).end - 1)));
        }
    }

    /// A stretch begins where the last instruction of those before it has issued.
    fn symbols(&self, program: &Program) -> Vec<Symbol> {
        let mut symbols: Vec<(usize, u32)> = Vec::new();
        let mut earliest = usize::MAX;
        for (address, _, bundle) in self.bundles.iter().rev() {
            earliest = bundle.iter().map(|it| it.timed.op.site.stretch).fold(earliest, usize::min);
            symbols.pop_if(|(stretch, _)| *stretch == earliest || *stretch == usize::MAX);
            symbols.push((earliest, *address));
        }
        let named = symbols.into_iter().rev().filter_map(|(stretch, address)| {
            Some(Symbol { name: program.stretches.get(stretch)?.clone(), address })
        });
        let mut symbols: Vec<_> = named.collect();
        symbols.dedup_by(|later, earlier| later.name == earlier.name);
        symbols
    }
}

struct Emitter<'a> {
    program: &'a Program,
    schedule: &'a Schedule,
    listing: Listing<'a>,
    scratch_offset: u32,
    stack_pointer_offset: u32,
}

pub fn emit(program: &Program, schedule: &Schedule) -> Result<Compiled, KernelError> {
    let mut listing = Listing::default();
    for (block, timeline) in program.blocks.iter().zip(&schedule.timelines) {
        listing.add(block.label, timeline);
    }
    if listing.bytes > PROGRAM_BYTES {
        let kind = KernelErrorKind::ProgramTooLarge { bytes: listing.bytes, limit: PROGRAM_BYTES };
        return Err(KernelError::new(kind, None));
    }
    let mut data = program.constants.clone();
    for &(offset, label) in &program.code_pointers {
        data[offset..offset + 4].copy_from_slice(&listing.labels[&label].to_le_bytes());
    }
    let spill_bytes =
        program.vector_spill_bytes + program.scalar_spill_bytes.next_multiple_of(VECTOR_ALIGNMENT);
    let scratch_offset = (data.len() as u32).next_multiple_of(VECTOR_ALIGNMENT);
    let stack_pointer_offset = scratch_offset + program.scratch_bytes + spill_bytes;
    let emitter = Emitter { program, schedule, listing, scratch_offset, stack_pointer_offset };
    let rows = emitter.listing.bundles.iter().map(|(_, size, bundle)| Row {
        size: *size,
        instructions: bundle
            .iter()
            .map(|it| (it.timed.op.specs[it.choice], emitter.fields(it)))
            .collect(),
    });
    Ok(Compiled {
        rows: rows.collect(),
        data,
        memory_bytes: stack_pointer_offset + program.external_stack_bytes,
        stack_bytes: spill_bytes + program.external_stack_bytes,
        loops: emitter.reports(),
        symbols: emitter.listing.symbols(program),
        imports: program.symbols.clone(),
    })
}

impl Emitter<'_> {
    fn fields(&self, placed: &Placed) -> Vec<Field> {
        let op = &placed.timed.op;
        let field = |(arg, operand): (&Arg, &bennu_isa::OperandSpec)| match (*arg, operand.kind) {
            (Arg::Number(number), _) => self.number(number),
            (
                Arg::Read(part) | Arg::Write(part) | Arg::Update(part),
                OperandKind::Register(class),
            ) => {
                let whole =
                    self.schedule.colours[part.of.index()].expect("every operand has a lifetime");
                let name =
                    name_in(class, whole, part.leaves).expect("allocation keeps to the classes");
                Field::Known(Operand::Register(name))
            }
            _ => unreachable!("selection matches operands"),
        };
        op.args.iter().zip(op.specs[placed.choice].operands).map(field).collect()
    }

    fn number(&self, number: Number) -> Field {
        let scalar_bytes = self.program.scalar_spill_bytes.next_multiple_of(VECTOR_ALIGNMENT);
        Field::Known(Operand::Immediate(match number {
            Number::Symbol(index) | Number::Lock(index) => return Field::Import(index),
            Number::Constants(offset) => return Field::Private(offset),
            Number::Scratch(offset) => return Field::Private(self.scratch_offset + offset),
            Number::StackPointer => return Field::Private(self.stack_pointer_offset),
            Number::Known(value) => value,
            Number::Label(label) => self.listing.labels[&label] as i32,
            Number::ScalarSlot(offset) => offset as i32 - scalar_bytes as i32,
            Number::VectorSlot(offset) => {
                offset as i32 - (scalar_bytes + self.program.vector_spill_bytes) as i32
            }
            Number::Loop(id, LoopNumber::Start) => self.listing.loops[&id].0 as i32,
            Number::Loop(id, LoopNumber::End) => self.listing.loops[&id].1 as i32,
            Number::Loop(id, LoopNumber::MinusLead) => -self.schedule.plans[&id].lead(),
            Number::Loop(id, LoopNumber::MinusUnrollShift) => {
                -(self.schedule.plans[&id].unroll.ilog2() as i32)
            }
            Number::Loop(id, LoopNumber::UnrollMask) => self.schedule.plans[&id].unroll - 1,
        }))
    }

    fn reports(&self) -> Vec<LoopReport> {
        let report = |site: Site, address| LoopReport {
            kernel: self.program.stretches[site.stretch].clone(),
            location: site.location,
            address,
            interval: None,
            stages: 1,
            bound: Bound::Control,
        };
        let mut reports = Vec::new();
        for block in &self.program.blocks {
            let start = self.listing.labels[&block.label];
            let outer = self.program.outer_loops.iter().filter(|it| it.0 == block.label);
            reports.extend(outer.map(|&(_, site)| report(site, start)));
            for it in block.loops().filter(|it| !it.is_remainder) {
                let plan = &self.schedule.plans[&it.id];
                reports.push(LoopReport {
                    interval: Some(plan.interval as u32),
                    stages: plan.stages as u32,
                    bound: plan.bound.clone(),
                    ..report(
                        it.site,
                        self.listing.loops.get(&it.id).map_or(start, |bundles| bundles.0),
                    )
                });
            }
        }
        reports
    }
}
