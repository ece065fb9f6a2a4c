//! Accounts for each cycle of each core, and for the bytes that it moves.

use bennu_core::{Access, Issue, Window};
use bennu_regs::LockAction;

use super::code::Follower;
use super::session::{Actor, Session};
use super::{Cost, EventKind, LockId, SHORTEST_STALL, State};
use crate::cores::{Stall, side_of};
use crate::memory::WORD_BYTES;
use crate::{Array, Time};

/// The width of the cascade.
const CASCADE_BYTES: u64 = 64;

/// A release ends a stretch of computing that is this long, so that each buffer has its own.
const SHORTEST_STRETCH: Time = 64;

/// Bundles with only short stalls between them.
struct Stretch {
    start: Time,
    end: Time,
    pc: u32,
    bundles: u64,
}

pub(super) struct CoreWatch {
    /// The first cycle that has not been accounted for.
    accounted: Time,
    /// The cycles from then that it is known to lose to a bank conflict, and to a granted lock request.
    owed: [(State, Time); 2],
    /// Why it issues nothing after those, and the instruction and the lock to blame.
    state: State,
    pc: u32,
    lock: Option<LockId>,
    /// Whether it waits to read its cascade, and not to write it.
    awaits_input: bool,
    /// The instruction that last touched memory.
    access_pc: u32,
    stretch: Option<Stretch>,
    follower: Follower,
}

impl CoreWatch {
    pub fn new(now: Time) -> Self {
        Self {
            accounted: now,
            owed: [(State::Memory, 0), (State::Lock, 0)],
            state: State::Idle,
            pc: 0,
            lock: None,
            awaits_input: false,
            access_pc: 0,
            stretch: None,
            follower: Follower::default(),
        }
    }
}

impl Session {
    /// Whether `member` is a core that waits for nothing.
    pub fn is_working(&self, array: &Array, member: usize) -> bool {
        self.cores.get(member).is_some_and(|core| core.state == State::Idle)
            && array.may_run(self.first_core + member)
    }

    pub fn core_issues(&mut self, array: &Array, core: usize, issue: Issue) {
        let (member, now) = (core - self.first_core, self.now(array));
        if self.cores[member].accounted < now {
            self.account(array, member);
        }
        let (watch, record) = (&mut self.cores[member], &mut self.recording.cores[member]);
        watch.accounted = now + 1;
        record.cycles[State::Compute as usize] += 1;
        watch.follower.count(record, &array.cores[core].core, issue);
        let stretch =
            watch.stretch.get_or_insert(Stretch { start: now, end: now, pc: issue.pc, bundles: 0 });
        (stretch.end, stretch.bundles) = (now + 1, stretch.bundles + 1);
    }

    pub fn core_accesses(&mut self, core: usize, owner: Option<usize>, access: Access) {
        let member = core - self.first_core;
        self.cores[member].access_pc = access.pc;
        let record = &mut self.recording.cores[member];
        match (owner, side_of(Window::of(access.address))) {
            (None, _) => {}
            (_, None) => record.local_bytes += u64::from(access.bytes),
            (_, Some(side)) => record.neighbour_bytes[side as usize] += u64::from(access.bytes),
        }
    }

    pub fn core_conflicts(&mut self, array: &Array, core: usize, cycles: Time) {
        let member = core - self.first_core;
        self.account(array, member);
        let (watch, record) = (&mut self.cores[member], &mut self.recording.cores[member]);
        watch.owed[0].1 = cycles;
        let program = watch.follower.program(record, &array.cores[core].core);
        if let Some(line) = program.and_then(|program| program.line(watch.access_pc)) {
            line.conflicts += cycles;
        }
    }

    pub fn core_stalls(&mut self, array: &Array, core: usize) {
        let (member, unit) = (core - self.first_core, &array.cores[core]);
        let state = match unit.stall {
            Some(Stall::Lock(..) | Stall::NoSuchLock(_)) => State::Lock,
            Some(Stall::StreamIn | Stall::StreamOut) => State::Stream,
            Some(Stall::CascadeIn | Stall::CascadeOut) => State::Cascade,
            Some(Stall::Bus | Stall::Fault) | None => State::Idle,
        };
        if state == self.cores[member].state {
            return;
        }
        match self.cores[member].state {
            State::Stream => self.leave_stream(array, member),
            State::Cascade => self.leave_cascade(array, core),
            _ => self.catch_up(array, member),
        }
        self.account(array, member);
        let lock = match unit.stall {
            Some(Stall::Lock(_, it)) => Some(self.know_lock(array, it.tile, it.operand.lock)),
            _ => None,
        };
        let watch = &mut self.cores[member];
        (watch.state, watch.pc, watch.lock) = (state, unit.core.pc(), lock);
        watch.awaits_input = matches!(unit.stall, Some(Stall::CascadeIn));
    }

    /// Returns whether the core has had to wait for it.
    pub fn core_gets_lock(&mut self, array: &Array, core: usize, action: LockAction) -> bool {
        let member = core - self.first_core;
        self.account(array, member);
        let now = self.now(array);
        let watch = &mut self.cores[member];
        (watch.owed[1].1, watch.pc) = (1, array.cores[core].core.pc());
        let has_waited = watch.state == State::Lock;
        let is_long = |stretch: &Stretch| now - stretch.start >= SHORTEST_STRETCH;
        if action == LockAction::Release && watch.stretch.as_ref().is_some_and(is_long) {
            self.end_stretch(member);
        }
        has_waited
    }

    pub fn core_streams(&mut self, array: &Array, core: usize, is_write: bool) {
        let member = core - self.first_core;
        self.recording.cores[member].stream_bytes[usize::from(is_write)] += WORD_BYTES;
        if self.cores[member].state == State::Stream {
            self.leave_stream(array, member);
        }
        self.catch_up(array, member);
        self.open_stream(member);
    }

    pub fn core_reads_cascade(&mut self, array: &Array, core: usize) {
        let side = array.cascade_sides(core).0;
        self.recording.cores[core - self.first_core].cascade_bytes[side as usize] += CASCADE_BYTES;
    }

    pub fn forget_program(&mut self, array: &Array, tile: usize) {
        if let Some(core) = array.tiles[tile].core() {
            self.cores[core - self.first_core].follower = Follower::default();
        }
    }

    pub fn finish_core(&mut self, array: &Array, member: usize) {
        self.account(array, member);
        self.end_stretch(member);
    }

    fn leave_cascade(&mut self, array: &Array, core: usize) {
        let (member, (input, output)) = (core - self.first_core, array.cascade_sides(core));
        let side = if self.cores[member].awaits_input { input } else { output };
        if let Some(partner) = array.cascade_partner(core, side) {
            self.hand_over(array, Actor::Member(partner - self.first_core), member);
        }
        let (cost, now) = (Cost::Core(self.recording.cores[member].tile), self.now(array));
        self.paths[member].own.extend(cost, now);
    }

    /// Accounts for the cycles before now in which a core has issued nothing.
    fn account(&mut self, array: &Array, member: usize) {
        let now = self.now(array);
        let (watch, record) = (&mut self.cores[member], &mut self.recording.cores[member]);
        let mut waited = 0;
        for (state, owed) in &mut watch.owed {
            let cycles = now.saturating_sub(watch.accounted).min(*owed);
            (*owed, watch.accounted) = (*owed - cycles, watch.accounted + cycles);
            record.cycles[*state as usize] += cycles;
            waited += if *state == State::Lock { cycles } else { 0 };
        }
        let cycles = watch.accounted..now.max(watch.accounted);
        let length = cycles.end - cycles.start;
        watch.accounted = cycles.end;
        record.cycles[watch.state as usize] += length;
        waited += if watch.state == State::Idle { 0 } else { length };
        if waited > 0
            && let Some(program) =
                watch.follower.program(record, &array.cores[self.first_core + member].core)
            && let Some(line) = program.line(watch.pc)
        {
            line.waits += waited;
        }
        if length >= SHORTEST_STALL {
            let CoreWatch { state, pc, lock, .. } = *watch;
            let stall = EventKind::Stall { tile: record.tile, pc: pc as u16, state, lock };
            self.end_stretch(member);
            if state != State::Idle {
                self.recording.events.push(cycles, stall);
            }
        }
    }

    fn end_stretch(&mut self, member: usize) {
        if let Some(Stretch { start, end, pc, bundles }) = self.cores[member].stretch.take() {
            let record = &mut self.recording.cores[member];
            record.pulse.add(start..end, bundles);
            let compute = EventKind::Compute { tile: record.tile, pc: pc as u16, bundles };
            self.recording.events.push(start..end, compute);
        }
    }
}
