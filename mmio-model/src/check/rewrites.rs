//! Finds descriptors that are written while a task needs them.
//!
//! A descriptor is written in several steps, and control code first clears the address that it then
//! patches in. So a rewrite is judged as a whole, when the descriptor could next be used.

use bennu_abi::code::Operation;
use bennu_regs::{Descriptor, Iteration};

use super::Checker;
use super::session::{Deed, Draft};
use crate::Array;
use crate::account::{FindingKind, Severity, listed};
use crate::dma::{Phase, descriptor};
use crate::memory::WORD_BYTES;
use crate::observe::Writer;

/// A descriptor that is being written, and has not been judged.
pub(super) struct Rewrite {
    pub tile: usize,
    pub id: u8,
    before: Descriptor,
    /// The channel that needs it, and whether it has it in hand.
    channel: usize,
    is_running: bool,
    deed: Deed,
}

impl Checker {
    /// Takes in a write that is about to land.
    pub(super) fn descriptor_written(&mut self, array: &Array, tile: usize, id: u8) {
        if let Writer::Core(core) = self.writer {
            self.cores[core].stack.programs_dma = true;
        }
        let Some(session) = self.sessions.of(array, tile) else { return };
        match session.operation().filter(|_| self.writer == Writer::Firmware) {
            Some(Operation::Patch { buffer, .. }) => session.host.aim((tile, id), buffer),
            Some(Operation::WriteDescriptor { buffer, .. }) => {
                session.host.aim((tile, id), buffer.into())
            }
            _ => {}
        }
        if self.rewrites.iter().any(|it| (it.tile, it.id) == (tile, id)) {
            return;
        }
        let (view, state) = (session.view(array), &array.tiles[tile]);
        let needs = |&channel: &usize| {
            !matches!(array.channels[channel].phase, Phase::Failed)
                && !array.channels[channel].control.out_of_order
                && view.descriptors_ahead(channel).iter().any(|it| it.0 == id)
        };
        let Some(channel) = state.channels.clone().find(needs) else { return };
        // Only the decoded copy has counted the iterations.
        let cached =
            state.descriptors.get(usize::from(id)).and_then(|it| Some(it.as_ref()?.descriptor));
        let before = cached.unwrap_or_else(|| descriptor::read(state, id));
        let is_running = array.channels[channel].descriptor == id
            && !matches!(array.channels[channel].phase, Phase::Loading(_));
        let deed = (session.writer(array, self.writer, tile), array.now());
        self.rewrites.push(Rewrite { tile, id, before, channel, is_running, deed });
    }

    pub(super) fn judge_rewrites(&mut self, array: &Array, is_due: impl Fn(&Rewrite) -> bool) {
        for rewrite in self.rewrites.extract_if(.., |it| is_due(it)) {
            let Rewrite { tile, id, before, channel, is_running, deed: (party, time) } = rewrite;
            let Some(session) = self.sessions.of(array, tile) else { continue };
            let (after, view) = (descriptor::read(&array.tiles[tile], id), session.view(array));
            let (severity, help) = match after == before {
                true => (
                    Severity::Warning,
                    "this is harmless only while the values stay the same; write it once, or after the task has ended",
                ),
                false => (
                    Severity::Error,
                    "wait for that task's token before using the descriptor again, or use another descriptor",
                ),
            };
            let subject = array.channels[channel].id.position(array.tiles[tile].kind);
            session.report(
                array,
                (FindingKind::DescriptorRewritten, severity, tile, subject),
                || {
                    let state = if is_running { "is running it" } else { "has it queued" };
                    let (tile, name) = (view.tile(tile), array.channels[channel].id);
                    let message = format!(
                        "descriptor {id} of tile {tile:?} is rewritten while {name} {state}"
                    );
                    Draft { party, time, message, notes: vec![changes(&before, &after)], help }
                },
            );
        }
    }
}

fn changes(old: &Descriptor, new: &Descriptor) -> String {
    let bytes = |it: &Descriptor| u64::from(it.length) * WORD_BYTES;
    let steps = |it: &Descriptor| (it.dimensions, Iteration { current: 0, ..it.iteration });
    let distance = new.address.abs_diff(old.address);
    let direction = if new.address > old.address { "up" } else { "down" };
    let parts = [
        (distance > 0, format!("its address ({direction} by {distance:#x})")),
        (
            old.length != new.length,
            format!("its length (from {} to {} bytes)", bytes(old), bytes(new)),
        ),
        (steps(old) != steps(new), "its steps".into()),
        (old.iteration.current != new.iteration.current, "its count of iterations".into()),
        ((old.acquire, old.release) != (new.acquire, new.release), "its locks".into()),
        (old.next != new.next, "its next descriptor".into()),
        (old.valid != new.valid, "its valid bit".into()),
    ];
    match listed(parts.into_iter().filter(|it| it.0).map(|it| it.1)) {
        _ if old == new => "no value changes".into(),
        list if list.is_empty() => "that changes its packet header or its attributes".into(),
        list => format!("that changes {list}"),
    }
}
