//! Things that look wrong near a deadlock. A sound design may have any of them, so they are only notes.

use bennu_regs::{Descriptor, LockAction, LockOperand};

use super::inquiry::{Flaw, Inquiry, Member, Path};
use super::view::LockId;
use crate::account::{Awaited, listed};
use crate::dma::{Phase, descriptor};
use crate::locks::LockRequest;
use crate::memory::WORD_BYTES;
use crate::stream::Socket;

impl Inquiry<'_> {
    /// Releases that may have been meant for a lock that nobody can release.
    pub(super) fn near_releases(&self, lock: LockId, waiter: Member) -> Vec<String> {
        let (view, mut notes) = (self.view, Vec::new());
        let tile = &view.array.tiles[lock.0];
        let own = tile.kind.own_lock_base() + lock.1;
        let releasing = (0..tile.kind.descriptors())
            .filter(|&id| descriptor::read(tile, id).release.is_some_and(|it| it.lock == own));
        let waiters_own = match waiter {
            Member::Channel(channel) => view.descriptors_ahead(channel),
            _ => Vec::new(),
        };
        for id in releasing {
            let reason = match waiters_own.iter().any(|it| it.0 == id) {
                true => "but only after this wait",
                false => "but no channel will run it",
            };
            notes.push(format!(
                "descriptor {id} of tile {:?} releases it, {reason}",
                view.tile(lock.0)
            ));
        }
        for core in self.cores_around(lock.0) {
            let requests = &self.rehearsal(core).requests;
            let releases = || {
                requests
                    .iter()
                    .filter(|it| it.1.action == LockAction::Release && it.1.tile == lock.0)
            };
            let name = self.name(Member::Core(core));
            if let Some((pc, request)) = releases().find(|it| it.1.lock() == lock) {
                let late =
                    if waiter == Member::Core(core) { ", but only after this wait" } else { "" };
                notes.push(format!("{name} releases it by {} at {pc:#x}{late}", request.change()));
            } else if releases().next().is_some() {
                let locks =
                    std::collections::BTreeSet::from_iter(releases().map(|it| it.1.operand.lock));
                let locks = listed(locks.iter().map(|it| format!("lock {it}")));
                notes.push(format!("in that tile, {name} releases only {locks}"));
            }
        }
        for channel in tile.channels.clone().filter(|&it| Member::Channel(it) != waiter) {
            let chain = view.task_chain(channel);
            let Some((id, first)) = chain.first() else { continue };
            let released = view.lock_request(channel, first, LockAction::Release);
            let is_spare = |it: &LockRequest| {
                view.array.tiles[it.tile].locks.value(it.operand.lock) as u32
                    > self.view.initial(it.lock())
            };
            let name = self.name(Member::Channel(channel));
            match released {
                Some(it) if is_spare(&it) && !self.is_ever_acquired(it.lock()) => {
                    notes.push(format!(
                        "descriptor {id} of {name} releases {}, which nobody has acquired",
                        view.lock(it.lock())
                    ));
                }
                None if first.acquire.is_some() => notes
                    .push(format!("descriptor {id} of {name} acquires a lock and releases none")),
                _ => {}
            }
        }
        if let Some(last) = self.code.settings(view, lock).last() {
            notes.push(format!("operation {last} of the control code has set it"));
        }
        notes
    }

    fn is_ever_acquired(&self, lock: LockId) -> bool {
        let view = self.view;
        let acquires = |channel, it: &Descriptor| {
            view.lock_request(channel, it, LockAction::Acquire).is_some_and(|it| it.lock() == lock)
        };
        self.cores_around(lock.0).any(|core| self.view.has_asked(core, LockAction::Acquire, lock))
            || view
                .channels()
                .any(|channel| view.task_chain(channel).iter().any(|it| acquires(channel, &it.1)))
    }

    /// Whatever is irregular in the descriptors and the programs of a deadlock's members.
    pub(super) fn oddities(&self, path: &Path) -> Vec<String> {
        let mut notes = Vec::new();
        for &(member, _) in path {
            match member {
                Member::Channel(channel) => self.odd_descriptors(channel, &mut notes),
                Member::Core(core) => self.odd_program(core, &mut notes),
                _ => {}
            }
        }
        for pair in path.windows(2) {
            if let (Member::Channel(one), Member::Channel(other), Some(Awaited::Lock { .. })) =
                (pair[0].0, pair[1].0, pair[1].1.link.awaits)
            {
                notes.extend(self.unequal_shares(one, other));
            }
        }
        notes
    }

    /// Two descriptors of a channel that share a lock, as the buffers of one queue do, and yet differ.
    pub(super) fn unlike_descriptors(&self, channel: usize) -> Option<[(u8, Descriptor); 2]> {
        let shared = |a: Option<LockOperand>, b: Option<LockOperand>| {
            a.zip(b).is_some_and(|(a, b)| a.lock == b.lock)
        };
        let unlike = |a: &Descriptor, b: &Descriptor| {
            (shared(a.acquire, b.acquire) || shared(a.release, b.release))
                && (a.acquire, a.length, a.release) != (b.acquire, b.length, b.release)
        };
        let chain = self.view.task_chain(channel);
        chain.iter().find_map(|a| Some([*a, *chain.iter().find(|b| unlike(&a.1, &b.1))?]))
    }

    fn odd_descriptors(&self, channel: usize, notes: &mut Vec<String>) {
        let (view, name) = (self.view, self.name(Member::Channel(channel)));
        let chain = view.task_chain(channel);
        let describe = |it: &Descriptor| {
            let part = |action, verb| match view.lock_request(channel, it, action) {
                Some(it) => format!("{verb} lock {} by {}", it.operand.lock, it.operand.value),
                None => format!("{verb} nothing"),
            };
            let (acquire, release) =
                (part(LockAction::Acquire, "acquires"), part(LockAction::Release, "releases"));
            format!("{acquire}, moves {} bytes and {release}", u64::from(it.length) * WORD_BYTES)
        };
        if let Some([(one, a), (other, b)]) = &self.unlike_descriptors(channel) {
            notes.push(format!(
                "descriptor {one} of {name} {}, but descriptor {other} {}",
                describe(a),
                describe(b)
            ));
            return;
        }
        let requests = chain.iter().flat_map(|(_, it)| {
            [LockAction::Acquire, LockAction::Release]
                .map(|action| view.lock_request(channel, it, action))
        });
        let (taken, given) = balance(requests.flatten());
        if taken != given && taken > 0 && view.loops(channel) {
            notes.push(format!(
                "each round of {name} takes {taken} from its locks and gives back {given}"
            ));
        }
    }

    fn odd_program(&self, core: usize, notes: &mut Vec<String>) {
        let (requests, name) = (&self.rehearsal(core).requests, self.name(Member::Core(core)));
        if let Some((pc, request)) =
            requests.iter().find(|it| it.1.action == LockAction::Release && it.1.change() == 0)
        {
            notes.push(format!(
                "{name} releases {} by 0 at {pc:#x}",
                self.view.lock(request.lock())
            ));
        }
        // A rehearsal may stop while the core holds some buffers.
        let (taken, given) = balance(requests.iter().map(|it| it.1));
        if taken.abs_diff(given) > u64::from(bennu_regs::MAX_LOCK_VALUE).max(taken / 16) {
            let percent = given * 100 / taken.max(1);
            notes.push(format!("the program of {name} releases {percent}% as much as it acquires"));
        }
    }

    /// Two channels that hand one buffer to each other, and move different amounts of it.
    fn unequal_shares(&self, one: usize, other: usize) -> Option<String> {
        let others = self.view.task_chain(other);
        self.view.task_chain(one).into_iter().find_map(|(id, a)| {
            let (other_id, b) = others.iter().find(|(_, b)| b.address == a.address && b.length != a.length)?;
            let [ours, theirs] = [a.length, b.length].map(|it| u64::from(it) * WORD_BYTES);
            let [one, other] = [one, other].map(|it| self.name(Member::Channel(it)));
            Some(format!(
                "descriptor {id} of {one} moves {ours} bytes at {:#x}, and descriptor {other_id} of {other} moves {theirs}",
                a.address
            ))
        })
    }

    /// Parties off the chain that have stopped, and words that have come to where nobody takes them.
    pub(super) fn flaws_elsewhere(&self, path: &Path) -> Vec<String> {
        let (view, array) = (self.view, self.view.array);
        let channels = view.channels().filter(|&it| {
            let channel = &array.channels[it];
            matches!(channel.phase, Phase::Failed)
                || channel.tally.dropped > 0
                || view.is_idle(it) && !view.sends(it) && self.bytes_at(channel.node) > 0
        });
        let sockets = view.tiles().flat_map(|tile| {
            let slaves = 0..array.tiles[tile].switch.slaves.len() as u8;
            slaves.map(move |slave| Socket::Slave(slave).node(tile))
        });
        let ports =
            sockets.filter(|&it| self.bytes_at(it) > 0 && array.flows.nodes[it].outputs.is_empty());
        let members = channels.map(Member::Channel).chain(ports.map(Member::Port));
        let note = |member| {
            let examined = self.examine(member);
            let from = |node| self.name(self.source_of(node));
            Some(match (member, examined.flaw?) {
                (_, Flaw::Dropped) => format!("{} has dropped a task", self.name(member)),
                (Member::Port(node), _) => {
                    format!("the words of {} go no further: {}", from(node), examined.link)
                }
                (Member::Channel(it), Flaw::NeverStarted | Flaw::Finished) => {
                    format!(
                        "words from {} wait for {}, which {}",
                        from(array.channels[it].node),
                        self.name(member),
                        examined.link.predicate
                    )
                }
                _ => examined.link.to_string(),
            })
        };
        members.filter(|&member| path.iter().all(|it| it.0 != member)).filter_map(note).collect()
    }
}

/// How much some requests take from their locks, and how much they give.
fn balance(requests: impl Iterator<Item = LockRequest>) -> (u64, u64) {
    requests.map(LockRequest::change).fold((0, 0), |(taken, given), change| {
        (taken + u64::from(change.min(0).unsigned_abs()), given + change.max(0) as u64)
    })
}
