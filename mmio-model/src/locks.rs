//! Semaphore locks, and those who wait for them.

use std::collections::BTreeSet;

use bennu_regs::events::LockEvent;
use bennu_regs::fields::memory_tile::locks_event_selection_0::{LOCK_SELECT, LOCK_VALUE};
use bennu_regs::{LockAction, LockOperand, LockRegister, MAX_LOCK_VALUE, Register, TileKind};

use crate::Array;
use crate::events::EventSet;
use crate::observe::Observation;
use crate::tile::Tile;

const MOST_LOCKS: usize = TileKind::Memory.locks() as usize;

/// Who makes a request that waits until it is granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Client {
    Core(usize),
    Channel(usize),
}

/// An operation on one of a tile's own locks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockRequest {
    pub tile: usize,
    pub action: LockAction,
    pub operand: LockOperand,
}

/// The locks of one tile.
pub(crate) struct Locks {
    values: [u8; MOST_LOCKS],
    overflowed: u64,
    underflowed: u64,
    /// Requests that could not be granted yet, oldest first.
    waiting: Vec<(Client, LockRequest)>,
    /// At least the locks that those ask for.
    awaited: u64,
    /// The lock and the value that each set of lock events watches.
    selections: Vec<(u8, u8)>,
    /// The locks among those, and what each of them raises.
    watched: u64,
    watches: Vec<Watch>,
}

/// The events of one watched lock.
struct Watch {
    lock: u8,
    /// By [`LockEvent`].
    events: [EventSet; 4],
    /// Those that say it equals a value, by that value.
    equal: Vec<(u8, EventSet)>,
}

impl Locks {
    pub fn new(kind: TileKind) -> Self {
        let mut locks = Self {
            values: [0; _],
            overflowed: 0,
            underflowed: 0,
            waiting: Vec::new(),
            awaited: 0,
            selections: vec![(0, 0); kind.lock_selectors().into()],
            watched: 0,
            watches: Vec::new(),
        };
        locks.watch(kind);
        locks
    }

    /// Gathers the selections by lock, so that an operation raises all its events at once.
    fn watch(&mut self, kind: TileKind) {
        use LockEvent::*;
        let events = |event, chosen: &dyn Fn((u8, u8)) -> bool| {
            let selectors = (0..).zip(&self.selections).filter(|&(_, &it)| chosen(it));
            selectors.map(|(selector, _)| kind.lock_event(event, selector)).collect()
        };
        let distinct = BTreeSet::from_iter(self.selections.iter().copied());
        let watch = |lock| Watch {
            lock,
            events: [AcquiredEqual, AcquiredAtLeast, Released, EqualToValue]
                .map(|event| events(event, &|it| it.0 == lock)),
            equal: (distinct.iter().filter(|it| it.0 == lock))
                .map(|&selection| (selection.1, events(EqualToValue, &|it| it == selection)))
                .collect(),
        };
        self.watched = distinct.iter().fold(0, |all, (lock, _)| all | 1 << lock);
        self.watches =
            (0..kind.locks()).filter(|it| self.watched >> it & 1 != 0).map(watch).collect();
    }

    pub fn value(&self, lock: u8) -> u8 {
        self.values[usize::from(lock)]
    }

    /// Whether the lock has left its range, and so refuses everything until its flag is cleared.
    pub fn is_frozen(&self, lock: u8) -> bool {
        (self.overflowed | self.underflowed) >> lock & 1 != 0
    }

    fn allows(&self, LockRequest { action, operand, .. }: LockRequest) -> bool {
        let held = self.value(operand.lock) as i8;
        !self.is_frozen(operand.lock)
            && match action {
                LockAction::Release => true,
                LockAction::Acquire if operand.value < 0 => held + operand.value >= 0,
                LockAction::Acquire => held == operand.value,
            }
    }
}

impl Array {
    /// Carries out `request` if it can be, and returns whether it was.
    #[inline]
    pub(crate) fn try_lock(&mut self, client: Option<Client>, request: LockRequest) -> bool {
        let allowed = self.tiles[request.tile].locks.allows(request);
        if allowed {
            self.observe(Observation::Lock { client, request });
            self.apply_lock(request);
            if self.tiles[request.tile].locks.awaited >> request.operand.lock & 1 != 0 {
                self.serve_lock_waiters(request.tile);
            }
        }
        allowed
    }

    /// As [`Array::try_lock`], but a refused request waits, and `client` is told of its grant.
    #[inline]
    pub(crate) fn request_lock(&mut self, client: Client, request: LockRequest) -> bool {
        let granted = self.try_lock(Some(client), request);
        if !granted {
            let locks = &mut self.tiles[request.tile].locks;
            locks.waiting.push((client, request));
            locks.awaited |= 1 << request.operand.lock;
        }
        granted
    }

    /// Withdraws a request that waits in `tile`.
    pub(crate) fn withdraw_lock_request(&mut self, client: Client, tile: usize) {
        self.tiles[tile].locks.waiting.retain(|&(waiter, _)| waiter != client);
    }

    #[inline(always)]
    fn apply_lock(&mut self, LockRequest { tile, action, operand }: LockRequest) {
        let LockOperand { lock, value } = operand;
        let (event, change) = match action {
            LockAction::Release => (LockEvent::Released, value),
            LockAction::Acquire if value < 0 => (LockEvent::AcquiredAtLeast, value),
            LockAction::Acquire => (LockEvent::AcquiredEqual, 0),
        };
        let (kind, unit) = (self.tiles[tile].kind, self.tiles[tile].dma_unit());
        let locks = &mut self.tiles[tile].locks;
        let sum = locks.value(lock) as i8 + change;
        locks.values[usize::from(lock)] = sum as u8 & MAX_LOCK_VALUE;
        if sum as u8 > MAX_LOCK_VALUE {
            *(if sum < 0 { &mut locks.underflowed } else { &mut locks.overflowed }) |= 1 << lock;
            self.units[unit].raise(kind.lock_error_event(), unit, &mut self.agenda);
        }
        if locks.watched >> lock & 1 != 0 {
            self.show_lock(tile, lock, Some(event));
        }
    }

    /// Raises `event` of a watched lock, and brings up to date those that follow its value.
    #[inline(never)]
    fn show_lock(&mut self, tile: usize, lock: u8, event: Option<LockEvent>) {
        let (locks, unit) = (&self.tiles[tile].locks, self.tiles[tile].dma_unit());
        let Some(watch) = locks.watches.iter().find(|it| it.lock == lock) else { return };
        let raised = event.map_or(EventSet::EMPTY, |event| watch.events[event as usize]);
        let equal = watch.equal.iter().find(|it| it.0 == locks.value(lock));
        let levels = watch.events[LockEvent::EqualToValue as usize];
        let high = equal.map_or(EventSet::EMPTY, |it| it.1);
        self.units[unit].drive([raised, levels, high], unit, &mut self.agenda);
    }

    /// Brings up to date the events that say a watched lock holds its selected value.
    pub(crate) fn show_lock_values(&mut self, tile: usize) {
        for index in 0..self.tiles[tile].locks.watches.len() {
            self.show_lock(tile, self.tiles[tile].locks.watches[index].lock, None);
        }
    }

    #[inline(never)]
    fn serve_lock_waiters(&mut self, tile: usize) {
        loop {
            let locks = &mut self.tiles[tile].locks;
            let mut awaited = 0;
            let next = locks.waiting.iter().position(|&(_, request)| {
                awaited |= 1 << request.operand.lock;
                locks.allows(request)
            });
            let Some((client, request)) = next.map(|it| locks.waiting.remove(it)) else {
                locks.awaited = awaited;
                return;
            };
            self.observe(Observation::Lock { client: Some(client), request });
            self.apply_lock(request);
            match client {
                Client::Core(core) => self.grant_core(core),
                Client::Channel(channel) => self.grant_channel(channel, request.action),
            }
        }
    }

    pub(crate) fn read_lock(&mut self, tile: usize, register: LockRegister) -> Option<u32> {
        let locks = &self.tiles[tile].locks;
        let flags = |flags: u64, word: u8| (flags >> (u32::BITS * u32::from(word))) as u32;
        Some(match register {
            LockRegister::Value(lock) => locks.value(lock).into(),
            LockRegister::Overflow(word) => flags(locks.overflowed, word),
            LockRegister::Underflow(word) => flags(locks.underflowed, word),
            LockRegister::EventSelection(_) => return None,
            LockRegister::Request(action, operand) => {
                self.try_lock(None, LockRequest { tile, action, operand }).into()
            }
        })
    }

    pub(crate) fn write_lock(&mut self, tile: usize, register: LockRegister, word: u32) {
        let flags = |index: u8| u64::from(word) << (u32::BITS * u32::from(index));
        let Tile { locks, registers, kind, .. } = &mut self.tiles[tile];
        match register {
            LockRegister::Value(lock) => {
                locks.values[usize::from(lock)] = word as u8 & MAX_LOCK_VALUE;
                // A diagnosis tells what the lock started at.
                registers.write(Register::Lock(register), word);
            }
            LockRegister::Overflow(index) => locks.overflowed &= !flags(index),
            LockRegister::Underflow(index) => locks.underflowed &= !flags(index),
            LockRegister::EventSelection(selector) => {
                let word = registers.write(Register::Lock(register), word);
                locks.selections[usize::from(selector)] =
                    (LOCK_SELECT.get(word) as u8, LOCK_VALUE.get(word) as u8);
                locks.watch(*kind);
            }
            LockRegister::Request(..) => {}
        }
        self.show_lock_values(tile);
        self.serve_lock_waiters(tile);
    }

    /// Clears a tile's locks. Neighbours that wait for them go on waiting.
    pub(crate) fn reset_locks(&mut self, tile: usize) {
        let tile = &mut self.tiles[tile];
        let waiting = std::mem::take(&mut tile.locks.waiting);
        tile.locks = Locks { waiting, awaited: tile.locks.awaited, ..Locks::new(tile.kind) };
    }
}
