//! Hardware loops, which the core decides on when it fetches, well ahead of what issues.

use std::collections::HashSet;

use bennu_isa::Register;

use super::flow::Flow;
use super::usage::Touch;
use super::{Findings, HazardKind, LOOP_SETUP_BYTES};
use crate::assembler::FETCH_LINE_BYTES;

pub(super) fn check(flow: &Flow, findings: &mut Findings) {
    for last in flow.loops.keys().filter_map(|&end| flow.usage_at(end)) {
        let (address, size) = (last.address, last.bundle.size());
        if size < FETCH_LINE_BYTES {
            findings.add(HazardKind::LoopEnd, (address, address), true, || {
                format!(
                    "a hardware loop repeats all 16 bytes at `le`, but this bundle has {size}; \
                     put `.align 16` after it"
                )
            });
        }
    }
    for node in 0..flow.nodes.len() {
        let is_setup =
            |it: &&Touch| [Register::LS, Register::LE, Register::LC].contains(&it.register);
        for write in flow.usage(node).writes.iter().filter(is_setup) {
            let Some((bytes, end)) = nearest_end(flow, node, write) else { continue };
            findings.add(HazardKind::LoopSetup, (flow.usage(node).address, end), true, || {
                format!(
                    "`{}` is set {bytes} bytes of code before the loop's last bundle; \
                     it takes {LOOP_SETUP_BYTES} for the core to see it in time",
                    write.register
                )
            });
        }
    }
}

/// The fewest bytes that run from where `write` lands to the end of a loop, if too few, and that end.
fn nearest_end(flow: &Flow, start: usize, write: &Touch) -> Option<(u32, u32)> {
    let (mut seen, mut paths) = (HashSet::new(), vec![(start, write.cycle, 0)]);
    let mut found = Vec::new();
    while let Some(path @ (node, lands, bytes)) = paths.pop() {
        let usage = flow.usage(node);
        if bytes >= LOOP_SETUP_BYTES || !seen.insert(path) {
            continue;
        } else if flow.loops.contains_key(&usage.address) {
            found.push((bytes, usage.address));
            continue;
        }
        let bytes = if lands > 1 { 0 } else { bytes + usage.bundle.size() as u32 };
        paths.extend(flow.nodes[node].next.iter().map(|&next| (next, (lands - 1).max(1), bytes)));
    }
    found.into_iter().min()
}
