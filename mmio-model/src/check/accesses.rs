//! Checks each access to tile memory: its alignment, whether there is data, and its order.

use std::collections::VecDeque;
use std::ops::Range;

use bennu_core::{Access, AccessKind, Classes, DataMemory, Issue};
use bennu_regs::Direction;

use super::Checker;
use super::dataflow::{Dataflow, Doubt, Suspect};
use super::order::{Actor, Stamp};
use super::program::Program;
use super::reports::Touch;
use super::shadow::{ALL_BYTES, Cell, WORD};
use super::stack::Stack;
use crate::Array;
use crate::memory::{Space, TileMemories};

/// How far from good data a load counts as reading round its edge: two vector registers.
const MARGIN_WORDS: usize = 32;

/// How many misaligned loads back a store may find its own.
const LOADS_KEPT: usize = 8;

#[derive(Default)]
pub(super) struct CoreState {
    pub program: Program,
    pub stack: Stack,
    dataflow: Dataflow,
    /// The last misaligned loads, rounded down. An unaligned store merges its lanes into these.
    misaligned: VecDeque<u32>,
}

impl Checker {
    pub(super) fn issued(&mut self, array: &Array, core: usize, issue: Issue) {
        let (state, bytes) = (&mut self.cores[core], array.cores[core].core.program());
        let pc = Some(issue.pc).filter(|_| issue.classes.contains(Classes::ANY));
        if pc.is_some_and(|pc| state.program.at(bytes, pc).reads_tile) {
            self.order.learn_all(Actor::Core(core));
        }
        let mut used = Vec::new();
        if let Some((pc, suspects)) = state.dataflow.issue(pc) {
            state.dataflow.follow(state.program.at(bytes, pc), suspects, |it| used.push((pc, it)));
        }
        used.into_iter().for_each(|(pc, suspect)| self.used(array, core, suspect, pc));
        self.follow_stack(array, core);
    }

    pub(super) fn accessed(
        &mut self,
        array: &Array,
        core: usize,
        owner: Option<usize>,
        access: Access,
    ) {
        let Access { address, bytes, kind, pc, .. } = access;
        let Some(tile) = owner.map(|it| array.cores[it].tile) else {
            self.check_stack(array, core, None, access);
            if kind == AccessKind::Load {
                self.cores[core].dataflow.load(pc, None);
            }
            return;
        };
        if kind == AccessKind::Fetch {
            return;
        }
        let (actor, rounded) = (Actor::Core(core), address & !(u32::from(bytes) - 1));
        let first = rounded as usize % DataMemory::BYTES;
        let words = first / WORD..(first + usize::from(bytes)).div_ceil(WORD);
        let lanes =
            if bytes < WORD as u8 { ((1 << bytes) - 1) << (first % WORD) } else { ALL_BYTES };
        let is_misaligned = usize::from(bytes) > WORD && rounded != address;
        let suspect = |doubt, is_marginal| Suspect {
            doubt,
            pc: pc as u16,
            time: array.now(),
            address,
            tile,
            bytes,
            is_marginal,
        };
        self.check_stack(array, core, Some((tile, words.clone())), access);
        let stamp = self.order.stamp(actor, pc as u16);

        if kind == AccessKind::Store {
            if is_misaligned && !self.cores[core].misaligned.contains(&rounded) {
                self.report_misaligned(array, core, suspect(Doubt::Misaligned, false), None);
            }
            return self.store(array, tile, words, lanes, stamp);
        }

        let (cells, precedes) = (self.shadow.of(array, tile), self.order.precedes(actor));
        let doubt_of = |cell: &Cell| match cell.written & lanes == lanes {
            false => Some(Doubt::Unwritten),
            true => (!precedes(cell.write)).then_some(Doubt::Unordered(cell.write)),
        };
        let doubt = cells[words.clone()].iter().find_map(doubt_of);
        let around =
            words.start.saturating_sub(MARGIN_WORDS)..cells.len().min(words.end + MARGIN_WORDS);
        let is_marginal = || cells[around].iter().any(|it| doubt_of(it).is_none());
        let mut found = doubt.map(|doubt| suspect(doubt, is_marginal()));
        if doubt.is_none() {
            // Only the first read counts: a later one is often a loop that runs into a buffer
            // which it has given back. If its value is used after the next write, that is found.
            cells[words]
                .iter_mut()
                .filter(|it| it.read.actor != stamp.actor)
                .for_each(|it| it.read = stamp);
        }
        let state = &mut self.cores[core];
        if is_misaligned {
            state.misaligned.push_front(rounded);
            state.misaligned.truncate(LOADS_KEPT);
            found = found.filter(|it| !it.is_marginal).or(Some(suspect(Doubt::Misaligned, true)));
        }
        state.dataflow.load(pc, found);
    }

    pub(super) fn moved(&mut self, array: &Array, index: usize, words: Range<u64>) {
        let (channel, actor) = (&array.channels[index], Actor::Channel(index));
        let writes = channel.id.direction == Direction::S2mm;
        if writes {
            self.order.follow_stream(array, channel.node, actor);
        }
        let own = &array.tiles[channel.tile];
        let stamp = self.order.stamp(actor, channel.descriptor.into());
        let size = match own.space {
            Space::Host(_) => return self.moved_in_host(array, index, words),
            Space::Shared => TileMemories::MEMORY_TILE_WORDS,
            Space::Data(_) => TileMemories::DATA_WORDS,
        };
        // A memory tile's run may go on into its neighbour, which is one column further.
        for part in words.start / size..words.end.div_ceil(size) {
            let columns = part as isize - (own.memory_base / size) as isize;
            let tile =
                channel.tile.wrapping_add_signed(columns * isize::from(array.geometry.rows()));
            let within =
                |word: u64| (word.clamp(part * size, (part + 1) * size) - part * size) as usize;
            let words = within(words.start)..within(words.end);
            if own.core().is_some() {
                self.claim(array, tile, words.clone(), actor);
            }
            match writes {
                true => self.store(array, tile, words, ALL_BYTES, stamp),
                false => self.send(array, tile, words, stamp),
            }
        }
    }

    /// Takes in a word that comes through the tile's registers, as programs' data and parameters do.
    pub(super) fn stored_by_register(
        &mut self,
        array: &Array,
        tile: usize,
        address: u32,
        value: u32,
    ) {
        let word = address as usize / WORD;
        let cell = &mut self.shadow.of(array, tile)[word];
        (cell.write, cell.read, cell.written) = (Stamp::default(), Stamp::default(), ALL_BYTES);
        // A loader may clear the stack along with everything else.
        if value != 0 && array.tiles[tile].core().is_some() {
            self.claim(array, tile, word..word + 1, Actor::Firmware);
        }
    }

    fn store(&mut self, array: &Array, tile: usize, words: Range<usize>, lanes: u8, stamp: Stamp) {
        let precedes = self.order.precedes(self.order.actor(stamp.actor));
        let mut race = None;
        for (word, cell) in words.clone().zip(&mut self.shadow.of(array, tile)[words]) {
            if race.is_none() && !(precedes(cell.write) && precedes(cell.read)) {
                let writes = !precedes(cell.write);
                race =
                    Some((word, Touch { by: if writes { cell.write } else { cell.read }, writes }));
            }
            (cell.write, cell.read, cell.written) = (stamp, Stamp::default(), cell.written | lanes);
        }
        drop(precedes);
        if let Some((word, earlier)) = race {
            self.report_race(
                array,
                tile,
                word,
                [earlier, Touch { by: stamp, writes: true }],
                array.now(),
            );
        }
    }

    /// Checks words that a channel reads. All of them are used.
    fn send(&mut self, array: &Array, tile: usize, words: Range<usize>, stamp: Stamp) {
        let precedes = self.order.precedes(self.order.actor(stamp.actor));
        let (mut race, mut unwritten) = (None, None);
        for (word, cell) in words.clone().zip(&mut self.shadow.of(array, tile)[words]) {
            race = race.or((!precedes(cell.write)).then_some((word, cell.write)));
            unwritten = unwritten.or((cell.written != ALL_BYTES).then_some(word));
            cell.read = stamp;
        }
        drop(precedes);
        if let Some((word, by)) = race {
            let sides = [Touch { by, writes: true }, Touch { by: stamp, writes: false }];
            self.report_race(array, tile, word, sides, array.now());
        }
        if let Some(word) = unwritten {
            self.report_unwritten(array, tile, word, stamp, array.now(), None);
        }
    }
}
