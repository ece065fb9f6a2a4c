//! Puts the findings about single accesses into words.

use bennu_core::DataMemory;

use super::Checker;
use super::dataflow::{Doubt, Suspect};
use super::order::{Actor, Stamp};
use super::session::Draft;
use super::shadow::{ALL_BYTES, WORD, extent};
use crate::account::{FindingKind, Severity};
use crate::{Array, Time};

/// One side of a race.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub by: Stamp,
    pub writes: bool,
}

impl Checker {
    /// Reports a doubtful load whose value the bundle at `pc` has acted on.
    pub(super) fn used(&mut self, array: &Array, core: usize, suspect: Suspect, pc: u32) {
        let Suspect { tile, time, address, bytes, .. } = suspect;
        let first = (address & !(u32::from(bytes) - 1)) as usize % DataMemory::BYTES / WORD;
        let by = self.order.stamp(Actor::Core(core), suspect.pc);
        match suspect.doubt {
            Doubt::Misaligned => self.report_misaligned(array, core, suspect, Some(pc)),
            Doubt::Unwritten => {
                let mut cells =
                    self.shadow.of(array, tile)[first..].iter().take(usize::from(bytes) / WORD);
                let word = first + cells.position(|it| it.written != ALL_BYTES).unwrap_or(0);
                self.report_unwritten(array, tile, word, by, time, Some(pc));
            }
            Doubt::Unordered(write) => {
                let sides = [Touch { by: write, writes: true }, Touch { by, writes: false }];
                self.report_race(array, tile, first, sides, time);
            }
        }
    }

    pub(super) fn report_misaligned(
        &mut self,
        array: &Array,
        core: usize,
        access: Suspect,
        used_at: Option<u32>,
    ) {
        let tile = array.cores[core].tile;
        let Some(session) = self.sessions.of(array, tile) else { return };
        let identity =
            (FindingKind::MisalignedAccess, Severity::Error, tile, used_at.is_some().into());
        session.report_with(array, identity, |session| {
            let Suspect { address, bytes, .. } = access;
            let (verb, rounded) = (if used_at.is_some() { "load" } else { "store" }, address - address % u32::from(bytes));
            Draft {
                party: session.party(array, Actor::Core(core), Some(access.pc)),
                time: access.time,
                message: format!("a {bytes}-byte vector {verb} has the address {address:#x}, which the hardware rounds down to {rounded:#x}"),
                notes: Vec::from_iter(used_at.map(use_note)),
                help: "align the buffer and the pointer's steps to the vector's size, or use aie::load_unaligned_v and aie::store_unaligned_v",
            }
        });
    }

    pub(super) fn report_unwritten(
        &mut self,
        array: &Array,
        tile: usize,
        word: usize,
        by: Stamp,
        time: Time,
        used_at: Option<u32>,
    ) {
        let Some(session) = self.sessions.of(array, tile) else { return };
        let (actor, cells) = (self.order.actor(by.actor), self.shadow.of(array, tile));
        let identity = (FindingKind::UninitialisedRead, Severity::Warning, tile, by.actor.into());
        session.report_with(array, identity, |session| {
            let (party, view) = (session.party(array, actor, Some(by.place)), session.view(array));
            let gap = extent(cells, word, |it| it.written != ALL_BYTES);
            let gap = (!gap.is_empty()).then(|| format!("nothing has written {:#x}..{:#x} of that memory", gap.start, gap.end));
            Draft {
                message: format!("{party:#} reads {:#x} in the memory of tile {:?}, which was never written", word * WORD, view.tile(tile)),
                party,
                time,
                notes: gap.into_iter().chain(used_at.map(use_note)).collect(),
                help: "the model gives zeros here, and silicon what was there before: fill or clear the whole buffer, or read less of it",
            }
        });
    }

    pub(super) fn report_race(
        &mut self,
        array: &Array,
        tile: usize,
        word: usize,
        sides: [Touch; 2],
        time: Time,
    ) {
        let Some(session) = self.sessions.of(array, tile) else { return };
        let [one, other] = sides.map(|it| usize::from(it.by.actor));
        let pair = one.min(other) << u16::BITS | one.max(other);
        session.report_with(array, (FindingKind::DataRace, Severity::Warning, tile, pair), |session| {
            let [earlier, later] = sides.map(|it| session.party(array, self.order.actor(it.by.actor), Some(it.by.place)));
            let did = if sides[0].writes { "wrote" } else { "read" };
            let does = if sides[1].writes { "writes" } else { "reads" };
            let place = format!("{:#x} in the memory of tile {:?}", word * WORD, session.view(array).tile(tile));
            Draft {
                message: format!("{later:#} {does} {place}, which {earlier:#} {did}, with no lock between them"),
                party: later,
                time,
                notes: vec![format!("the earlier access was by {earlier}")],
                help: "acquire before the first access and release after the last, and start the lock at no more than the number of buffers",
            }
        });
    }
}

fn use_note(pc: u32) -> String {
    format!("the value is used by the instruction at {pc:#x}")
}
