//! Puts a deadlock's root cause into words.

use bennu_regs::{LockAction, MAX_LOCK_VALUE};

use super::inquiry::{Flaw, Inquiry, Member, Path};
use crate::account::{Awaited, Deadlock, RootCause, counted};

/// Enough to point at a mistake, and few enough to be read.
const MOST_NOTES: usize = 6;

/// A root cause, a sentence that states it, and what to try.
pub(super) type Verdict = (RootCause, String, &'static str);

impl Inquiry<'_> {
    /// `path` starts with the `culprits` members that have the flaw.
    pub(super) fn verdict(&self, flaw: &Flaw, path: &Path, culprits: usize) -> Deadlock {
        let (root, examined) = path[0];
        let name = self.name(root);
        let mut notes = Vec::new();
        let (mut cause, mut summary, mut help) = match flaw {
            Flaw::Dropped => self.dropped(root),
            &Flaw::Frozen(lock) => {
                let changers =
                    self.changers(lock, Member::Code, &|it| it.action == LockAction::Release);
                if !changers.is_empty() {
                    notes.push(format!("it is released by {}", self.names(&changers)));
                }
                let lock = self.view.lock(lock);
                (
                    RootCause::LockOverflow,
                    format!(
                        "{lock} has overflowed its range of 0 to {MAX_LOCK_VALUE}, and refuses every request"
                    ),
                    "balance its releases with acquires; --check shows the release that overflowed",
                )
            }
            Flaw::Stopped => (
                RootCause::Stopped,
                examined.link.to_string(),
                "look at how it is set up; `bennu inspect` shows the overlay and the control code",
            ),
            &Flaw::NoToken(channel) => self.no_token(channel, &mut notes),
            Flaw::DeadEnd => (
                RootCause::BrokenRoute,
                format!("a route breaks off: {}", examined.link),
                ROUTE_HELP,
            ),
            Flaw::NoRoute(gap) => {
                (RootCause::BrokenRoute, format!("no route joins {name}: {gap}"), ROUTE_HELP)
            }
            &Flaw::NoReleaser(lock) => {
                notes.extend(self.near_releases(lock, root));
                (
                    RootCause::LockNeverReleased,
                    format!("nobody can release {}, for which {name} waits", self.view.lock(lock)),
                    "check the lock's number on both sides, its initial value, and that each acquire has its release",
                )
            }
            Flaw::Unchanging => (
                RootCause::PollNeverSatisfied,
                "the control code polls a register that nothing will change".into(),
                "check the poll's address, mask and value, and that what it waits for has been started",
            ),
            Flaw::Ring => self.ring(&path[..culprits]),
            Flaw::Spinning => (
                RootCause::EndlessLoop,
                format!("{} spins in a loop that nothing can end", examined.link.party),
                "if it polls, nothing writes what it reads; if its program has ended, it has done too few rounds",
            ),
            Flaw::NeverStarted => self.never_started(root),
            Flaw::Finished => self.finished(path, &mut notes),
        };

        // The receiver that holds up a broadcast is named whatever has become of it.
        if let Some((fork, holder)) =
            self.broadcast_in(path, if *flaw == Flaw::Ring { culprits } else { 0 })
        {
            let count = self.receivers(fork);
            let (receiver, sender) = (self.name(holder), self.name(self.source_of(fork)));
            let held =
                format!("{receiver} holds up the broadcast from {sender} to {count} receivers");
            let is_receivers_fault = path[0].0 == holder
                && matches!(cause, RootCause::NeverStarted | RootCause::ConsumerFinished);
            if cause == RootCause::CircularWait || is_receivers_fault {
                if cause == RootCause::CircularWait {
                    help = "give that receiver buffers for all that the others take first, or a stream of its own";
                }
                (cause, summary) = (RootCause::BroadcastHeldUp, format!("{held}: {summary}"));
                notes.insert(0, "a broadcast moves only while every receiver has room".into());
            } else if cause != RootCause::BrokenRoute {
                summary = format!("{summary}; so {held}");
            }
        }

        notes.extend(self.oddities(path));
        notes.extend(self.flaws_elsewhere(path));
        let mut distinct = Vec::new();
        for note in notes {
            if !distinct.contains(&note) && distinct.len() < MOST_NOTES {
                distinct.push(note);
            }
        }
        let chain = path.iter().map(|(_, examined)| examined.link.clone()).collect();
        Deadlock { cause, chain, summary, notes: distinct, help }
    }

    /// The first fork in `path`, and the receiver that has no room. The first `ring` members form a ring.
    fn broadcast_in(&self, path: &Path, ring: usize) -> Option<(usize, Member)> {
        let length = if ring > 0 { ring } else { path.len() };
        (0..length).find_map(|place| {
            let Member::Port(node) = path[place].0 else { return None };
            let is_fork = matches!(path[place].1.link.awaits, Some(Awaited::Room { .. }))
                && self.view.array.flows.nodes[node].outputs.len() > 1;
            let before = place.checked_sub(1).or(ring.checked_sub(1))?;
            let top = path[place..length].iter().map_while(|it| match it.0 {
                Member::Port(node) => Some(node),
                _ => None,
            });
            is_fork.then_some((top.max_by_key(|&it| self.receivers(it))?, path[before].0))
        })
    }

    pub(super) fn source_of(&self, node: usize) -> Member {
        let root = self.view.array.flows.root(node);
        self.endpoint_at(root).unwrap_or(Member::Port(root))
    }

    fn dropped(&self, root: Member) -> Verdict {
        let dropped = match root {
            Member::Channel(channel) => self.view.array.channels[channel].tally.dropped,
            _ => 0,
        };
        (
            RootCause::TaskDropped,
            format!(
                "the full queue of {} has dropped {}",
                self.name(root),
                counted(dropped, "task")
            ),
            "a queue holds four tasks: chain the descriptors, use a repeat count, or wait for a task before pushing more",
        )
    }

    fn no_token(&self, channel: Option<usize>, notes: &mut Vec<String>) -> Verdict {
        let view = self.view;
        for other in view.channels().filter(|&it| Some(it) != channel) {
            let asked = view.array.channels[other].tally.tokens;
            let awaited = self.code.waits(view).filter(|it| it.1 == other).count() as u64;
            if asked > awaited {
                let (name, asked) = (view.channel(other), counted(asked, "token"));
                notes.push(format!(
                    "the tasks of {name:#} ask for {asked}, and the control code waits for {awaited}"
                ));
            }
        }
        let mut help = "ask for a token in the task (issue_token), and wait once for each such task, on its own channel";
        let Some(index) = channel else {
            let summary = format!(
                "no task issues a token for the control code's \"{}\"",
                self.step.operation
            );
            return (RootCause::TokenNeverIssued, summary, help);
        };
        let tally = view.array.channels[index].tally;
        let mut pushes = self.code.pushes(view);
        let later =
            pushes.find(|&(at, it, task)| at > self.step.index && it == index && task.token);
        let reason = if tally.dropped > 0 {
            return self.dropped(Member::Channel(index));
        } else if view.loops(index) {
            help = "end the chain of descriptors, or wait for another channel";
            "its descriptors form a ring, so its task never ends".into()
        } else if tally.tasks == 0 && later.is_some() {
            return self.never_started(Member::Channel(index));
        } else if tally.tasks == 0 {
            "it has been given no task".into()
        } else if tally.tokens == 0 {
            format!("it has had {}, with no token asked for", counted(tally.tasks, "task"))
        } else {
            let (tasks, tokens) = (counted(tally.tasks, "task"), counted(tally.tokens, "token"));
            format!(
                "its {tasks} asked for {tokens}, and this is wait number {}",
                self.waits_for(index)
            )
        };
        notes.extend(later.map(|it| {
            format!("its next task with a token is pushed by operation {}, after this wait", it.0)
        }));
        let summary =
            format!("no task issues the token awaited from {:#}: {reason}", view.channel(index));
        (RootCause::TokenNeverIssued, summary, help)
    }

    fn never_started(&self, root: Member) -> Verdict {
        let name = self.name(root);
        let Member::Channel(channel) = root else {
            let help =
                "take the core out of reset and enable it, in the overlay or the control code";
            return (RootCause::NeverStarted, format!("{name} is not enabled"), help);
        };
        if let Some(push) = self.next_push(channel) {
            let wait = self.step.index;
            let summary = format!(
                "the control code waits at operation {wait} for {name}, which it starts only at operation {push}"
            );
            return (RootCause::WaitTooEarly, summary, ORDER_HELP);
        }
        let (summary, help) = match self.view.has_run(channel) {
            true => (
                format!("{name} finished its tasks in an earlier command, and has had none since"),
                "link its last descriptor back to its first, or start it in the control code",
            ),
            false => (
                format!("{name} has been given no task"),
                "push a task into its queue; if another channel has it, correct the channel or the route",
            ),
        };
        (RootCause::NeverStarted, summary, help)
    }

    fn ring(&self, ring: &Path) -> Verdict {
        let members: Vec<_> = ring.iter().map(|it| it.0).collect();
        let lock_of = |place: usize| match ring[place].1.link.awaits {
            Some(Awaited::Lock { tile, lock, .. }) => {
                Some((self.view.locate(bennu_regs::TileCoord::new(tile.0, tile.1))?, lock))
            }
            _ => None,
        };
        if members.contains(&Member::Code)
            && let Some(lock) = lock_of(0)
            && let Some(later) = self.next_setting(lock)
        {
            let (wait, name, lock) = (self.step.index, self.name(members[0]), self.view.lock(lock));
            let summary = format!(
                "the control code waits at operation {wait}, and only at operation {later} sets {lock}, for which {name} waits"
            );
            return (RootCause::WaitTooEarly, summary, ORDER_HELP);
        }
        if (0..ring.len()).any(|place| lock_of(place).is_none()) {
            let summary = format!("links 1 to {} wait for each other in a ring", ring.len());
            let help = "deepen a buffer on the ring, or make its parties send and receive in the same order and amounts";
            return (RootCause::CircularWait, summary, help);
        }
        // The lock that counts free buffers is the one that should have let somebody start.
        let is_producer = |place: &usize| match members[*place] {
            Member::Channel(channel) if self.view.sends(channel) => 0,
            Member::Channel(_) => 2,
            _ => 1,
        };
        let place = (0..ring.len()).rev().max_by_key(is_producer).unwrap_or(0);
        let holder = (place + ring.len() - 1) % ring.len();
        let all_empty = (0..ring.len()).filter_map(lock_of).all(|it| self.view.initial(it) == 0);
        let lock = |place| lock_of(place).map(|it| self.view.lock(it)).unwrap_or_default();
        let summary = format!(
            "nobody can release {}, for which {} waits: {} would, but waits in turn for {}",
            lock(place),
            self.name(members[place]),
            self.name(members[holder]),
            lock(holder),
        );
        let help = match all_empty {
            true => {
                "these locks all start at 0; the one that counts free buffers should start at their number"
            }
            false => {
                "compare what each side acquires with what it releases, and with the locks' initial values"
            }
        };
        (RootCause::CircularWait, summary, help)
    }
}

const ROUTE_HELP: &str =
    "compare the route with its two ends; `bennu inspect` lists the overlay's routes";
const ORDER_HELP: &str = "move the wait after the operations that it depends on";
