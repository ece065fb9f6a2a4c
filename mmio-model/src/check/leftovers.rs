//! Finds the tokens, tasks and locks that a message leaves for the next.

use bennu_abi::code::Operation;
use bennu_regs::LockAction;

use super::order::Actor;
use super::session::{Deed, Draft, Session};
use crate::account::{FindingKind, Party, Severity, counted};
use crate::dma::Phase;
use crate::memory::WORD_BYTES;
use crate::waits::{LockId, View};
use crate::{Array, Progress};

impl Session {
    /// Takes the tokens that the control code will wait for off those that will be issued.
    pub(super) fn count_waits(&mut self, array: &Array) {
        for (_, channel) in self.code.waits(self.view(array)) {
            *self.tokens.entry(channel).or_default() -= 1;
        }
        for step in &self.code.steps {
            if let Operation::WaitAnyTokens { tokens, .. } = step.operation {
                self.any_tokens += i64::from(tokens);
            }
        }
    }

    pub(super) fn find_leftovers(&mut self, array: &Array) {
        let is_at_rest = array.can_advance(self.columns.clone()) != Progress::Working;
        self.leftover_tokens(array);
        self.view(array).channels().for_each(|it| self.leftover_task(array, it, is_at_rest));
        if is_at_rest {
            self.leftover_locks(array);
        }
    }

    fn last_push(&self, array: &Array, channel: usize) -> Deed {
        let otherwise = || (self.party(array, Actor::Channel(channel), None), array.now());
        self.pushes.get(&channel).cloned().unwrap_or_else(otherwise)
    }

    fn leftover_tokens(&mut self, array: &Array) {
        let spare: Vec<_> = self
            .tokens
            .iter()
            .map(|(&channel, &count)| (channel, count))
            .filter(|it| it.1 > 0)
            .collect();
        let mut in_all = spare.iter().map(|it| it.1).sum::<i64>() - self.any_tokens;
        for (channel, count) in spare.into_iter().rev() {
            let Ok(count @ 1..) = u64::try_from(count.min(in_all)) else { break };
            in_all -= count as i64;
            let (name, (party, time)) =
                (self.view(array).channel(channel), self.last_push(array, channel));
            let identity = (
                FindingKind::LeftoverToken,
                Severity::Warning,
                array.channels[channel].tile,
                channel,
            );
            self.report(array, identity, || Draft {
                party,
                time,
                message: format!("the command ends with {} from {name:#} that it has not waited for", counted(count, "token")),
                notes: vec!["a later wait on this channel will return at once, before its own task has ended".into()],
                help: "wait once for each task that asks for a token, or do not ask for one",
            });
        }
    }

    fn leftover_task(&mut self, array: &Array, index: usize, is_at_rest: bool) {
        let (view, channel) = (self.view(array), &array.channels[index]);
        let (name, (party, time)) = (view.channel(index), self.last_push(array, index));
        let [done, left] =
            [channel.transfer.done, channel.transfer.words_left()].map(|it| it * WORD_BYTES);
        let unread = array.flows.nodes[channel.node].fifo.len() as u64 * WORD_BYTES;
        // A task of the overlay's, or a ring, is meant to wait for the next command.
        let is_standing =
            view.loops(index) || !matches!(party, Party::Operation { in_overlay: false, .. });
        let state = match channel.phase {
            Phase::Idle if is_at_rest && unread > 0 && !view.sends(index) => {
                "has no task, and bytes wait for it in its stream".into()
            }
            Phase::Idle => return,
            Phase::Failed => "has been stopped by an error".into(),
            Phase::Moving if !is_standing || is_at_rest && done > 0 => {
                format!(
                    "has moved {done} of the {} bytes of descriptor {}",
                    done + left,
                    channel.descriptor
                )
            }
            _ if is_standing => return,
            Phase::Acquiring(request) => format!("waits for {}", view.lock(request.lock())),
            _ => "has not finished its task".into(),
        };
        let queued = channel.queue.len() as u64;
        let mut notes = Vec::from_iter(
            (queued > 0).then(|| format!("its queue holds {} more", counted(queued, "task"))),
        );
        notes.push("the next command starts from this state, so its data may be shifted".into());
        self.report(array, (FindingKind::LeftoverTask, Severity::Warning, channel.tile, index), || Draft {
            party,
            time,
            message: format!("the command ends while {name:#} {state}"),
            notes,
            help: "make the lengths at both ends of the stream agree, and wait for the last task of each channel",
        });
    }

    fn leftover_locks(&mut self, array: &Array) {
        let view = self.view(array);
        let odd: Vec<_> = (self.lock_changes.iter())
            .filter(|&(&lock, _)| self.code.settings(view, lock).is_empty())
            .filter_map(|(&lock, deed)| Some((lock, deed.clone(), imbalance(view, lock)?)))
            .collect();
        for (lock, (party, time), (value, initial)) in odd.iter().cloned() {
            // A buffer that is still full is also not free; the first says it better.
            if value < initial && odd.iter().any(|it| it.0.0 == lock.0 && it.2.0 > it.2.1) {
                continue;
            }
            let note = match value > initial {
                true => {
                    "something was released and never acquired: the next command will take it for its own"
                }
                false => "something was acquired and never released: the next command will lack it",
            };
            self.report(array, (FindingKind::LeftoverLock, Severity::Warning, lock.0, lock.1.into()), || Draft {
                party,
                time,
                message: format!("the command leaves {} at {value}, and it was set to {initial}", view.lock(lock)),
                notes: vec![note.into()],
                help: "make producer and consumer go round equally often, and pair each acquire with a release",
            });
        }
    }
}

/// A lock's value and the one that it was set to, if they differ for no good reason.
///
/// A channel that waits for data has already taken its next buffer, which is counted as free. A
/// core that is alive may have done so too, or may keep a buffer for good.
fn imbalance(view: View, lock: LockId) -> Option<(i64, i64)> {
    let (array, tile) = (view.array, &view.array.tiles[lock.0]);
    let holders = view
        .channels()
        .filter(|&it| matches!(array.channels[it].phase, Phase::Granted | Phase::Moving));
    let held = holders.filter_map(|it| {
        view.lock_request(it, &array.channels[it].transfer.loaded.descriptor, LockAction::Acquire)
    });
    let held: i64 = held.filter(|it| it.lock() == lock).map(|it| i64::from(-it.change())).sum();
    let value = i64::from(tile.locks.value(lock.1)) + held;
    let initial = view.initial(lock).into();
    let may_hold = |core| array.is_started(core) && view.has_asked(core, LockAction::Acquire, lock);
    (value > initial || value < initial && !view.cores().any(may_hold)).then_some((value, initial))
}
