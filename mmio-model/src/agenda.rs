//! The event queue that orders everything visible in the array.

/// A number of array clock cycles since the device was opened.
pub type Time = u64;

/// A time that never comes.
pub(crate) const NEVER: Time = Time::MAX;

/// The kinds of thing that can be woken, in the order in which they act within one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// A tree of streams that moves one word at a time, by the number of its root node.
    Flow,
    /// A DMA channel.
    Channel,
    /// A packet-switched slave port, by the number of its node.
    Router,
    /// The control-packet handler of a tile.
    Control,
    /// A core.
    Core,
    /// What reads the traffic at the ports and channels whose events are listened to.
    Taps,
    /// The event logic of a module, when the cycle's events are known.
    Events,
    /// The trace unit of a module, as a sender of packets.
    Trace,
}

/// Something that sleeps until a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Actor(u32);

impl Actor {
    const ROLES: [Role; 8] = [
        Role::Flow,
        Role::Channel,
        Role::Router,
        Role::Control,
        Role::Core,
        Role::Taps,
        Role::Events,
        Role::Trace,
    ];

    pub const fn new(role: Role, index: usize) -> Self {
        Self((role as u32) << u16::BITS | index as u32)
    }

    pub fn role(self) -> Role {
        Self::ROLES[(self.0 >> u16::BITS) as usize]
    }

    pub fn index(self) -> usize {
        usize::from(self.0 as u16)
    }
}

/// The clock, and at most one pending wake for each actor, ordered by time and then by actor.
pub(crate) struct Agenda {
    pub now: Time,
    /// Latest first. Few actors are awake at once, so a sorted list beats a heap.
    wakes: Vec<(Time, Actor)>,
    /// When each actor wakes, by its index and then its role, which keeps the busy ones together.
    pending: Box<[[Time; Actor::ROLES.len()]]>,
}

impl Agenda {
    /// An empty agenda for `count(role)` actors in each role.
    pub fn new(count: impl Fn(Role) -> usize) -> Self {
        let most = Actor::ROLES.into_iter().map(count).max().unwrap_or(0);
        let pending = vec![[NEVER; _]; most].into();
        Self { now: 0, wakes: Vec::new(), pending }
    }

    fn pending(&mut self, actor: Actor) -> &mut Time {
        &mut self.pending[actor.index()][(actor.0 >> u16::BITS) as usize]
    }

    /// Wakes `actor` at `time`, in place of any wake that it had.
    #[inline]
    pub fn wake_at(&mut self, time: Time, actor: Actor) {
        if *self.pending(actor) != time {
            self.replace(time, actor);
        }
    }

    /// Wakes `actor` at `time`, unless it is due sooner.
    pub fn wake_by(&mut self, time: Time, actor: Actor) {
        if time < *self.pending(actor) {
            self.replace(time, actor);
        }
    }

    /// Wakes `actor` in this cycle.
    pub fn wake(&mut self, actor: Actor) {
        self.wake_at(self.now, actor);
    }

    pub fn cancel(&mut self, actor: Actor) {
        self.wake_at(NEVER, actor);
    }

    fn replace(&mut self, time: Time, actor: Actor) {
        debug_assert!(time >= self.now);
        if std::mem::replace(self.pending(actor), time) != NEVER {
            self.wakes.retain(|&(_, other)| other != actor);
        }
        if time == NEVER {
            return;
        }
        let wake = (time, actor);
        let mut place = self.wakes.len();
        self.wakes.push(wake);
        let key =
            |(time, Actor(actor)): (Time, Actor)| u128::from(time) << u64::BITS | u128::from(actor);
        while place > 0 && key(self.wakes[place - 1]) < key(wake) {
            self.wakes[place] = self.wakes[place - 1];
            place -= 1;
        }
        self.wakes[place] = wake;
    }

    /// Moves the clock to the next wake and returns its actor, if that is before `horizon`.
    pub fn next_before(&mut self, horizon: Time) -> Option<Actor> {
        let (time, actor) = self.wakes.pop_if(|&mut (time, _)| time < horizon)?;
        *self.pending(actor) = NEVER;
        self.now = time;
        Some(actor)
    }

    /// The actors that have a wake pending.
    pub fn awake(&self) -> impl Iterator<Item = Actor> + '_ {
        self.wakes.iter().map(|&(_, actor)| actor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actors_wake_once_each_by_time_and_then_by_role() {
        let [core, channel, late, cancelled] =
            [(Role::Core, 0), (Role::Channel, 3), (Role::Flow, 1), (Role::Flow, 2)]
                .map(|(role, index)| Actor::new(role, index));
        let mut agenda = Agenda::new(|_| 4);
        for (time, actor) in [(9, core), (5, core), (5, channel), (1, late), (7, late)] {
            agenda.wake_at(time, actor);
        }
        agenda.wake_by(8, late);
        agenda.wake_at(2, cancelled);
        agenda.cancel(cancelled);

        assert_eq!(agenda.next_before(5), None);
        let order = std::iter::from_fn(|| Some((agenda.next_before(NEVER)?, agenda.now)));
        assert_eq!(order.collect::<Vec<_>>(), [(channel, 5), (core, 5), (late, 7)]);
    }
}
