//! Instructions that meet at a port, a unit or a word of memory.

use bennu_isa::{Effect, Family, Instruction, Operand, ResourceUse, Target};

use super::flow::Flow;
use super::usage::Usage;
use super::{Findings, HazardKind, bundles};

/// A lock request takes effect before this many more bundles have issued.
const LOCK_BUNDLES: i32 = 4;

pub(super) fn check(flow: &Flow, findings: &mut Findings) {
    for node in 0..flow.nodes.len() {
        let first = flow.usage(node);
        compare(first, first, 0, findings);
        let depth = first.units.iter().map(|(_, used)| used.last_cycle.into()).max();
        flow.walk(node, depth.unwrap_or(0) - 1, |later, distance| {
            compare(first, flow.usage(later), distance, findings);
            true
        });
        for store in first.bundle.instructions() {
            follow_store(flow, node, store, findings);
        }
    }
}

fn compare(first: &Usage, second: &Usage, distance: i32, findings: &mut Findings) {
    for &(index, own) in &first.units {
        let rivals = second.units.iter().filter(|&&(other, used)| {
            (distance > 0 || other > index) && clash(own, used, distance)
        });
        for &(other, _) in rivals {
            let (earlier, later) = (first.instruction(index), second.instruction(other));
            // AMD's own compiler ignores the first rule unless pointers move, and the second if words differ.
            let is_likely = match own.unit {
                "P_RM" => moves_pointer(earlier) && moves_pointer(later),
                "PART_WORD_STORE" => false,
                _ => true,
            };
            findings.add(HazardKind::Resource, (second.address, first.address), is_likely, || {
                let when = match distance {
                    0 => "in the same bundle".into(),
                    _ => format!("{} earlier", bundles(distance)),
                };
                format!("`{later}` needs {} together with `{earlier}`, {when}", describe(own.unit))
            });
        }
    }
}

fn clash(earlier: &ResourceUse, later: &ResourceUse, distance: i32) -> bool {
    let shifted = |cycle| i32::from(cycle) + distance;
    earlier.unit == later.unit
        && (earlier.exclusive || later.exclusive)
        && shifted(later.first_cycle) <= earlier.last_cycle.into()
        && shifted(later.last_cycle) >= earlier.first_cycle.into()
}

fn moves_pointer(instruction: &Instruction) -> bool {
    let source = instruction.operand("src").or(instruction.operand("target"));
    source.and_then(Operand::register).is_some_and(|register| register.family() == Family::P)
}

fn describe(unit: &str) -> String {
    match unit.split_once('_') {
        _ if unit == "SEMAPHORE" => "the unit for locks and streams".into(),
        _ if unit == "PART_WORD_STORE" => "the memory interface".into(),
        Some((_, port)) if port.starts_with('W') => format!("the write port {unit}"),
        Some((_, port)) if port.starts_with('R') => format!("the read port {unit}"),
        _ => format!("the unit {unit}"),
    }
}

/// Looks for what comes before a slow store has reached memory.
fn follow_store(flow: &Flow, node: usize, store: &Instruction, findings: &mut Findings) {
    let Some(lands) = memory_cycle(store, true) else { return };
    let first = flow.usage(node);
    // Addresses can be compared while the pointer keeps its value.
    let pointer = store.operand("ptr").and_then(Operand::register);
    let moves = |usage: &Usage| pointer.is_none_or(|it| usage.writes_of(it).next().is_some());
    let mut report = |later: &Usage, instruction: &Instruction, early: i32, verb: &str| {
        findings.add(HazardKind::LateStore, (later.address, first.address), true, || {
            format!("`{instruction}` {verb} {} before `{store}` is done", bundles(early))
        });
    };
    flow.walk(node, lands - LOCK_BUNDLES - 1, |later, distance| {
        let later = flow.usage(later);
        let is_release = |it: &&Instruction| it.spec.mnemonic.starts_with("rel");
        for release in later.bundle.instructions().iter().filter(is_release) {
            report(later, release, lands - LOCK_BUNDLES - distance, "releases its lock");
        }
        true
    });
    let Some(word) = word_of(store).filter(|_| !moves(first) || is_post_increment(store)) else {
        return;
    };
    let step = offset_of(store).filter(|_| is_post_increment(store)).unwrap_or(0);
    flow.walk(node, lands, |later, distance| {
        let later = flow.usage(later);
        for access in later.bundle.instructions() {
            let early = memory_cycle(access, false).map_or(0, |it| lands + 1 - it - distance);
            let is_same = access.operand("ptr") == store.operand("ptr")
                && word_of(access).is_some_and(|other| (other + step) >> 2 == word >> 2);
            if early > 0 && is_same {
                report(later, access, early, "reads the same word");
            }
        }
        !moves(later)
    });
}

fn memory_cycle(instruction: &Instruction, write: bool) -> Option<i32> {
    let is_data =
        matches!(instruction.spec.effect, Effect::Load | Effect::Store | Effect::LoadStore);
    let mut accesses = instruction.spec.timing.iter();
    let access = accesses.find(|it| is_data && it.target == Target::Memory && it.write == write);
    access.map(|access| access.cycle.into())
}

/// How far from its pointer an access is, if a constant says so.
fn word_of(access: &Instruction) -> Option<i32> {
    offset_of(access).map(|offset| if is_post_increment(access) { 0 } else { offset })
}

fn offset_of(access: &Instruction) -> Option<i32> {
    access.operands().iter().find_map(|operand| operand.immediate())
}

fn is_post_increment(access: &Instruction) -> bool {
    access.spec.syntax.contains("{ptr}],")
}
