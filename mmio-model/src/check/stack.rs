//! Finds stacks that grow into buffers.
//!
//! No file says where a stack ends or where buffers lie. A stack is what lies between the first
//! value of `sp` and its present one, and a buffer is any word that is used as something else.

use std::collections::VecDeque;
use std::ops::Range;

use bennu_core::{Access, AccessKind, DataMemory, Register, Window};

use super::Checker;
use super::order::Actor;
use super::session::Draft;
use super::shadow::{WORD, extent};
use crate::account::{FindingKind, Severity};
use crate::{Array, Time};

/// An access to a frame may be this many bundles outside the two changes of `sp` that enclose it.
const SLACK: u64 = 16;

#[derive(Default)]
pub(super) struct Stack {
    /// The addresses in use. It grows upwards.
    live: Range<u32>,
    /// The core's bundles so far, and when `sp` last changed.
    bundles: u64,
    moved_at: u64,
    /// Words above the stack, which are buffers unless `sp` is about to move.
    unsure: VecDeque<(u64, usize, Range<usize>)>,
    /// The last store that was the highest so far.
    deepest: Option<(u32, u16, Time)>,
    /// A core that writes descriptors may point them at its own locals.
    pub programs_dma: bool,
}

impl Checker {
    pub(super) fn follow_stack(&mut self, array: &Array, core: usize) {
        let (stack, sp) =
            (&mut self.cores[core].stack, array.cores[core].core.register(Register::SP, 0));
        stack.bundles += 1;
        if sp != stack.live.end {
            let is_new = stack.live.start == 0
                || !(0..=DataMemory::BYTES as u32).contains(&sp.wrapping_sub(stack.live.start));
            stack.live = if is_new { sp } else { stack.live.start }..sp;
            stack.moved_at = stack.bundles;
            stack.unsure.clear();
        }
        while let Some((_, tile, words)) =
            stack.unsure.pop_front_if(|it| it.0 + SLACK < stack.bundles)
        {
            let user = Some(self.order.number(Actor::Core(core)) as u16);
            self.shadow.of(array, tile)[words].iter_mut().for_each(|cell| cell.user = user);
        }
    }

    /// `place` is the tile and the words that a core's access touches, if it touches any.
    pub(super) fn check_stack(
        &mut self,
        array: &Array,
        core: usize,
        place: Option<(usize, Range<usize>)>,
        access: Access,
    ) {
        let state = &mut self.cores[core];
        let (stack, Access { address, pc, .. }) = (&mut state.stack, access);
        let stores = access.kind == AccessKind::Store;
        let is_above = stack.live.start != 0 && address >= stack.live.start;
        // A frame may have been given up by the time that its last store reaches memory.
        let is_frame = is_above
            && (address < stack.live.end
                || stores
                    && stack.bundles - stack.moved_at <= SLACK
                    && address - stack.live.end < DataMemory::BYTES as u32
                    && state.program.at(array.cores[core].core.program(), pc).spills);
        let is_own_memory = Window::of(address) == Window::of(stack.live.start);
        match place {
            _ if is_frame && !stores => {}
            _ if is_frame && !is_own_memory => {
                self.report_stack(array, core, None, (address, pc as u16, array.now()))
            }
            Some((tile, words)) if is_frame => {
                let store = (address, pc as u16, array.now());
                stack.deepest = stack.deepest.filter(|it| it.0 > address).or(Some(store));
                let cells = &mut self.shadow.of(array, tile)[words.clone()];
                cells.iter_mut().for_each(|cell| cell.is_stacked = true);
                if let Some(offset) = cells.iter().position(|it| it.user.is_some()) {
                    self.report_stack(array, core, Some((tile, words.start + offset)), store);
                }
            }
            Some((tile, words)) if is_above && is_own_memory => {
                let is_known = self.shadow.of(array, tile)[words.start].user.is_some();
                if !is_known && stack.bundles - stack.moved_at > SLACK {
                    stack.unsure.push_back((stack.bundles, tile, words));
                }
            }
            // A load may be a loop that reads too far.
            Some((tile, words)) if stores => self.claim(array, tile, words, Actor::Core(core)),
            _ => {}
        }
    }

    /// Notes that `user` has used words of a compute tile as a buffer.
    pub(super) fn claim(&mut self, array: &Array, tile: usize, words: Range<usize>, user: Actor) {
        let lends_locals =
            array.tiles[tile].core().is_some_and(|it| self.cores[it].stack.programs_dma);
        if lends_locals && matches!(user, Actor::Channel(_)) {
            return;
        }
        let (cells, number) = (self.shadow.of(array, tile), self.order.number(user) as u16);
        cells[words.clone()].iter_mut().for_each(|cell| cell.user = Some(number));
        let Some(word) = words.into_iter().find(|&it| cells[it].is_stacked) else { return };
        for core in 0..self.cores.len() {
            let Stack { live, deepest, .. } = &self.cores[core].stack;
            let window = Window::of(live.start);
            let address = window.base() + (word * WORD) as u32;
            if let Some((_, pc, _)) = *deepest
                && live.contains(&address)
                && array.tile_in_window(core, window) == Some(tile)
            {
                self.report_stack(array, core, Some((tile, word)), (address, pc, array.now()));
            }
        }
    }

    fn report_stack(
        &mut self,
        array: &Array,
        core: usize,
        word: Option<(usize, usize)>,
        store: (u32, u16, Time),
    ) {
        let (own, (address, pc, time)) = (array.cores[core].tile, store);
        let Some(session) = self.sessions.of(array, own) else { return };
        let live = self.cores[core].stack.live.clone();
        session.report_with(array, (FindingKind::StackCollision, Severity::Error, own, 0), |session| {
            let (party, used) = (session.party(array, Actor::Core(core), Some(pc)), live.end.max(address) - live.start);
            let mut notes = Vec::new();
            let (message, limit) = match word {
                None => {
                    let end = Window::of(live.start).base() + DataMemory::BYTES as u32;
                    (format!("the stack of {party:#} has grown past the end of its memory, to {address:#x}"), end)
                }
                Some((tile, word)) => {
                    let cells = self.shadow.of(array, tile);
                    let user = self.order.actor(cells[word].user.unwrap_or(0));
                    let what = match user {
                        Actor::Firmware => "data that the overlay or the control code wrote".into(),
                        Actor::Core(it) if it == core => "a buffer of its own".into(),
                        _ => format!("a buffer of {:#}", session.party(array, user, None)),
                    };
                    let start = extent(cells, word, |it| it.user.is_some()).start as u32;
                    notes.push(format!("the buffer starts at {start:#x} in the memory of tile {:?}", session.view(array).tile(tile)));
                    (format!("the stack of {party:#} has grown into {what}, at {address:#x}"), Window::of(address).base() + start)
                }
            };
            let room = limit.saturating_sub(live.start);
            notes.insert(0, format!("the stack starts at {:#x} and has room for {room} bytes, and {used} are in use", live.start));
            Draft { party, time, message, notes, help: "give the core a larger stack (stack_size in IRON), or make large locals static" }
        });
    }
}
