//! Which accesses are ordered before which, by vector clocks.
//!
//! A lock hands on its releaser's clock with each unit of its value, oldest first. So taking the
//! second of two free buffers says nothing about the first, and a race is found whichever side
//! happened to win it.

use std::collections::{BTreeMap, VecDeque};

use bennu_regs::LockAction;

use crate::Array;
use crate::agenda::Role;
use crate::locks::LockRequest;
use crate::observe::Writer;
use crate::waits::LockId;

/// Somebody who touches memory or locks. Control packets count as the firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Actor {
    Core(usize),
    Channel(usize),
    Firmware,
}

impl From<Writer> for Actor {
    fn from(writer: Writer) -> Self {
        match writer {
            Writer::Core(core) => Self::Core(core),
            Writer::Firmware | Writer::ControlPacket => Self::Firmware,
        }
    }
}

/// An access. The default stands for none, and is ordered before all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    epoch: u32,
    pub actor: u16,
    /// The address of the instruction, or the number of the descriptor.
    pub place: u16,
}

/// For each actor, its last epoch that is known to be over.
type Clock = Box<[u32]>;

#[derive(Default)]
struct History {
    /// The units of the lock's value, in runs, each with the clock of its release.
    credits: VecDeque<(u8, Clock)>,
    /// The clocks of all releases joined, for those who wait for an exact value.
    all: Clock,
}

pub(super) struct Order {
    cores: usize,
    clocks: Vec<Clock>,
    locks: BTreeMap<LockId, History>,
}

impl Order {
    pub fn new(array: &Array) -> Self {
        let actors = array.cores.len() + array.channels.len() + 1;
        let clock = |own| (0..actors).map(|it| u32::from(it == own)).collect();
        Self {
            cores: array.cores.len(),
            clocks: (0..actors).map(clock).collect(),
            locks: BTreeMap::new(),
        }
    }

    /// The firmware has the number 0.
    pub fn number(&self, actor: Actor) -> usize {
        match actor {
            Actor::Firmware => 0,
            Actor::Core(core) => 1 + core,
            Actor::Channel(channel) => 1 + self.cores + channel,
        }
    }

    pub fn actor(&self, number: u16) -> Actor {
        match usize::from(number).checked_sub(1) {
            None => Actor::Firmware,
            Some(core) if core < self.cores => Actor::Core(core),
            Some(later) => Actor::Channel(later - self.cores),
        }
    }

    pub fn stamp(&self, actor: Actor, place: u16) -> Stamp {
        let number = self.number(actor);
        Stamp { epoch: self.clocks[number][number], actor: number as u16, place }
    }

    /// Tells whether an access is ordered before what `actor` does now.
    pub fn precedes(&self, actor: Actor) -> impl Fn(Stamp) -> bool + '_ {
        let clock = &self.clocks[self.number(actor)];
        move |stamp| stamp.epoch <= clock[usize::from(stamp.actor)]
    }

    /// Starts a new epoch, of which nobody else knows.
    pub fn tick(&mut self, actor: Actor) {
        let own = self.number(actor);
        self.clocks[own][own] = self.clocks[own][own].saturating_add(1);
    }

    /// Orders all that `from` has done before all that `to` will do.
    pub fn hand_over(&mut self, from: Actor, to: Actor) {
        let numbers = [from, to].map(|it| self.number(it));
        if let Ok([from, to]) = self.clocks.get_disjoint_mut(numbers) {
            join(to, from);
        }
    }

    /// Orders the present sender of the stream at `node` before its receiver.
    pub fn follow_stream(&mut self, array: &Array, node: usize, receiver: Actor) {
        match array.flows.nodes[array.flows.root(node)].inlet.owner {
            Some(it) if it.role() == Role::Core => {
                self.hand_over(Actor::Core(it.index()), receiver)
            }
            Some(it) if it.role() == Role::Channel => {
                self.hand_over(Actor::Channel(it.index()), receiver)
            }
            _ => {}
        }
    }

    /// Orders all that anybody has done before `actor`, who has looked at a register or a token.
    pub fn learn_all(&mut self, actor: Actor) {
        let learner = self.number(actor);
        for other in (0..self.clocks.len()).filter(|&it| it != learner) {
            let epoch = self.clocks[other][other];
            (self.clocks[learner][other], self.clocks[other][other]) =
                (epoch, epoch.saturating_add(1));
        }
    }

    pub fn set_lock(&mut self, actor: Actor, lock: LockId, value: u8) {
        let clock = self.clocks[self.number(actor)].clone();
        let credits = Vec::from_iter((value > 0).then(|| (value, clock.clone()))).into();
        self.locks.insert(lock, History { credits, all: clock });
    }

    pub fn use_lock(&mut self, actor: Actor, request: LockRequest) {
        let own = self.number(actor);
        let clock = &mut self.clocks[own];
        let history = self.locks.entry(request.lock()).or_default();
        let mut taken = request.change().min(0).unsigned_abs();
        while taken > 0
            && let Some((units, released)) = history.credits.front_mut()
        {
            let part = taken.min(*units);
            (taken, *units) = (taken - part, *units - part);
            join(clock, released);
            history.credits.pop_front_if(|it| it.0 == 0);
        }
        match request.action {
            LockAction::Acquire if request.change() == 0 => join(clock, &history.all),
            LockAction::Acquire => {}
            LockAction::Release => {
                if request.change() > 0 {
                    history.credits.push_back((request.change().unsigned_abs(), clock.clone()));
                }
                if history.all.is_empty() {
                    history.all = clock.clone();
                }
                join(&mut history.all, clock);
                self.tick(actor);
            }
        }
    }

    pub fn forget_locks(&mut self, tile: usize) {
        self.locks.retain(|lock, _| lock.0 != tile);
    }
}

fn join(clock: &mut [u32], other: &[u32]) {
    clock.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own));
}
