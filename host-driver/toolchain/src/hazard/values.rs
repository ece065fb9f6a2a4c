//! Reads and writes of a register that happen in another order than they are written in.
//!
//! Software pipelining does that on purpose. What gives a mistake away is a value that nothing
//! ever reads, or a read of a register that nothing has written.

use std::collections::HashSet;

use bennu_isa::{Effect, Family, Register};

use super::flow::{Arrival, Destination, Flow};
use super::usage::Touch;
use super::{Findings, HazardKind, bundles};

pub(super) fn check(flow: &Flow, findings: &mut Findings) {
    let mut values = Values { flow, read_by_earlier: HashSet::new(), diverted: HashSet::new() };
    let overwritten = values.overwritten_sources();
    for (reader, read, writer, write, distance) in overwritten {
        let (first, second) = (flow.usage(reader), flow.usage(writer));
        let (sources, _) = values.sources(reader, read.register);
        let is_lost = |&(node, write): &(usize, Touch)| !values.is_read(node, &write, None);
        let is_likely = !sources.is_empty() && sources.iter().all(is_lost);
        findings.add(HazardKind::LateRead, (second.address, first.address), is_likely, || {
            let (mnemonic, early) =
                (first.instruction(read.by).spec.mnemonic, read.cycle - write.cycle);
            format!(
                "`{}` is overwritten {} too soon: `{mnemonic}` reads it in its cycle {}",
                read.named,
                bundles(early - distance),
                read.cycle
            )
        });
    }
    for node in 0..flow.nodes.len() {
        for write in &flow.usage(node).writes {
            values.early_reads(node, write, findings);
            if write.register.family() != Family::Sr {
                values.rival_writes(node, write, findings);
            }
        }
    }
}

struct Values<'a> {
    flow: &'a Flow,
    /// The writes whose value an instruction that issued before them gets.
    read_by_earlier: HashSet<(usize, Register)>,
    /// The late reads that get such a value, and so not the one from before them.
    diverted: HashSet<(usize, Register, i32)>,
}

impl Values<'_> {
    /// Each late read that gets the result of an instruction that issues with or after it.
    fn overwritten_sources(&mut self) -> Vec<(usize, Touch, usize, Touch, i32)> {
        let (flow, mut found) = (self.flow, Vec::new());
        for node in 0..flow.nodes.len() {
            for read in flow.usage(node).reads.iter().filter(|read| read.cycle > 1) {
                let mut visit = |later: usize, distance: i32| {
                    for write in flow.usage(later).writes_of(read.register) {
                        if -distance >= write.latency(read) {
                            found.push((node, *read, later, *write, distance));
                            self.diverted.insert((node, read.register, read.cycle));
                            self.read_by_earlier.insert((later, read.register));
                        }
                    }
                    true
                };
                visit(node, 0);
                flow.walk(node, read.cycle - 2, visit);
            }
        }
        found
    }

    fn early_reads(&self, node: usize, write: &Touch, findings: &mut Findings) {
        let (flow, first) = (self.flow, self.flow.usage(node));
        let mut evidence = None;
        flow.walk(node, write.cycle - 1, |later, distance| {
            let second = flow.usage(later);
            for read in second.reads_of(write.register).filter(|it| distance < write.latency(it)) {
                let evidence = *evidence.get_or_insert_with(|| self.evidence(node, write));
                let addresses = (second.address, first.address);
                findings.add(HazardKind::EarlyRead, addresses, evidence.is_some(), || {
                    format!(
                        "`{}` reads `{}` {} before the result of `{}` lands, and gets the old value{}",
                        second.instruction(read.by).spec.mnemonic,
                        write.named,
                        bundles(write.latency(read) - distance),
                        first.instruction(write.by).spec.mnemonic,
                        evidence.unwrap_or("")
                    )
                });
            }
            second.writes_of(write.register).next().is_none()
        });
    }

    /// Why reading the old value of what `write` writes is unlikely to be meant.
    fn evidence(&self, node: usize, write: &Touch) -> Option<&'static str> {
        if !self.is_read(node, write, None) {
            return Some("; nothing reads the new one");
        }
        self.sources(node, write.register).1.then_some(", which nothing has written")
    }

    fn rival_writes(&self, node: usize, write: &Touch, findings: &mut Findings) {
        let (flow, first) = (self.flow, self.flow.usage(node));
        let mut visit = |later: usize, distance: i32| {
            let (second, lands) = (flow.usage(later), write.cycle - distance);
            let is_rival = |it: &&Touch| it.cycle <= lands && (distance > 0 || it.by != write.by);
            for rival in second.writes_of(write.register).filter(is_rival) {
                let (slow, quick) = (first.instruction(write.by), second.instruction(rival.by));
                let addresses = (second.address, first.address);
                if rival.cycle == lands {
                    findings.add(HazardKind::WriteOrder, addresses, true, || {
                        format!("`{quick}` and `{slow}` write `{}` in the same cycle", rival.named)
                    });
                    continue;
                }
                let is_side_result = quick.operand("dst").and_then(|it| it.register())
                    != Some(rival.named)
                    || quick.spec.effect == Effect::Branch;
                let is_likely = !is_side_result && !self.is_read(later, rival, Some(lands));
                findings.add(HazardKind::WriteOrder, addresses, is_likely, || {
                    format!("the result of `{quick}` is overwritten by `{slow}`, which lands later")
                });
            }
            true
        };
        visit(node, 0);
        flow.walk(node, write.cycle - 1, visit);
    }

    /// Whether anything may get the value of `write`. `lost` is the cycle in which an earlier instruction overwrites it.
    fn is_read(&self, start: usize, write: &Touch, lost: Option<i32>) -> bool {
        let register = write.register;
        let mut seen = HashSet::new();
        // Cycles count from the bundle that a path has reached.
        let mut paths = vec![(start, write.cycle, lost)];
        while let Some(path @ (node, lands, lost)) = paths.pop() {
            if !seen.insert(path) {
                continue;
            }
            let usage = self.flow.usage(node);
            let later = usage.writes_of(register).map(|it| it.cycle).filter(|&it| it > lands);
            let is_sticky = register.family() == Family::Sr && register != Register::SR_CARRY;
            let lost = later.filter(|_| !is_sticky).chain(lost).min();
            let gets_it = |read: &Touch| {
                Touch { cycle: lands, ..*write }.latency(read) <= 0
                    && lost.is_none_or(|lost| read.cycle <= lost)
                    && !self.diverted.contains(&(node, register, read.cycle))
            };
            let survives = lost.is_none_or(|lost| lost > 1);
            let escapes = match self.flow.nodes[node].exit {
                Some(Destination::Return) => outlives_return(register),
                exit => exit.is_some(),
            };
            if usage.reads_of(register).any(gets_it) || survives && escapes {
                return true;
            } else if survives {
                let (lands, lost) = ((lands - 1).max(0), lost.map(|lost| lost - 1));
                paths.extend(self.flow.nodes[node].next.iter().map(|&next| (next, lands, lost)));
            }
        }
        self.read_by_earlier.contains(&(start, register))
    }

    /// The last write of `register` on each path to `start`, and whether some path has none at all.
    fn sources(&self, start: usize, register: Register) -> (Vec<(usize, Touch)>, bool) {
        let (mut seen, mut paths) = (HashSet::new(), vec![start]);
        let (mut writes, mut is_unwritten) = (Vec::new(), false);
        while let Some(node) = paths.pop() {
            let node = &self.flow.nodes[node];
            is_unwritten |= match node.arrival {
                Some(Arrival::Reset) => !matches!(register.family(), Family::Cr | Family::Sr),
                Some(Arrival::Call) => !may_be_passed(register),
                _ => false,
            };
            for &earlier in node.previous.iter().filter(|&&earlier| seen.insert(earlier)) {
                match self.flow.usage(earlier).writes_of(register).next() {
                    Some(write) => writes.push((earlier, *write)),
                    None => paths.push(earlier),
                }
            }
        }
        (writes, is_unwritten)
    }
}

/// The number in the name of a scalar or pointer register.
fn number(register: Register, first: Register) -> usize {
    register.id() - first.id()
}

/// Whether a function's caller relies on it.
fn outlives_return(register: Register) -> bool {
    match register.family() {
        Family::R => (16..=23).contains(&number(register, Register::R0)),
        Family::P => number(register, Register::P0) >= 6,
        family => matches!(family, Family::Special | Family::Cr | Family::Sr),
    }
}

/// Whether it means something when a function that takes scalars and pointers starts.
fn may_be_passed(register: Register) -> bool {
    match register.family() {
        Family::R if number(register, Register::R0) < 8 => true,
        family => family == Family::P || outlives_return(register),
    }
}
