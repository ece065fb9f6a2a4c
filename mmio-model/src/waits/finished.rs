//! The verdict on a party that has done all that it was told to do, which was too little.

use bennu_regs::{LockAction, TileKind};

use super::inquiry::{Inquiry, Member, Path};
use super::verdict::Verdict;
use crate::account::{Awaited, RootCause, counted};
use crate::memory::WORD_BYTES;

impl Inquiry<'_> {
    pub(super) fn finished(&self, path: &Path, notes: &mut Vec<String>) -> Verdict {
        let (view, root) = (self.view, path[0].0);
        let (name, waiter) = (self.name(root), path.get(1).unwrap_or(&path[0]));
        let (awaits, waiter) = (waiter.1.link.awaits, self.name(waiter.0));
        let Member::Channel(index) = root else {
            let unread = self.unread_input(root);
            let help =
                "make its loop run once for each buffer that the control code moves, or for ever";
            if unread.is_some() || matches!(awaits, Some(Awaited::Room { .. })) {
                let sender = unread.map_or(waiter, |it| self.name(it));
                let summary = format!(
                    "a consumer has finished: {name} has ended its program, and {sender} has more for it"
                );
                return (RootCause::ConsumerFinished, summary, help);
            }
            let summary = format!(
                "a producer has finished: {name} has ended its program, and {waiter} expects more"
            );
            return (RootCause::ProducerFinished, summary, help);
        };

        if let Some(push) = self.next_push(index) {
            notes.push(format!(
                "the next task of {name} is pushed by operation {push}, after the wait"
            ));
        }
        let channel = &view.array.channels[index];
        if view.array.tiles[channel.tile].kind != TileKind::Interface {
            notes.push(format!(
                "descriptor {} of {name} ends its chain: it has no next descriptor",
                channel.descriptor
            ));
        }
        let moved = view.bytes_moved(index);
        let help = "compare the lengths and repeat counts of the tasks at the two ends";
        if !view.sends(index) && self.bytes_at(channel.node) > 0 {
            let sender = self.source_of(channel.node);
            let more = match sender {
                Member::Channel(it) if !view.is_idle(it) && !view.loops(it) => {
                    let left = view.array.channels[it].transfer.words_left() * WORD_BYTES;
                    format!("is to send {}", view.bytes_moved(it) + left)
                }
                _ => "has more for it".into(),
            };
            let summary = format!(
                "a consumer has finished: {name} took {moved} bytes, and {} {more}",
                self.name(sender)
            );
            return (RootCause::ConsumerFinished, summary, help);
        }
        match awaits {
            Some(Awaited::Data { .. }) => self.short_transfer(path),
            _ if view.sends(index) => {
                let summary = format!(
                    "a consumer has finished: {name} sent {moved} bytes, and {waiter} has more for it"
                );
                (RootCause::ConsumerFinished, summary, help)
            }
            _ => {
                let summary = format!(
                    "a producer has finished: {name} received {moved} bytes, and {waiter} expects more"
                );
                (RootCause::ProducerFinished, summary, help)
            }
        }
    }

    /// A channel that has filled a buffer, or sent a word, that a core has not taken.
    fn unread_input(&self, consumer: Member) -> Option<Member> {
        let (view, Member::Core(core)) = (self.view, consumer) else { return None };
        let stream = view.array.cores[core].stream_in;
        let has_filled = |&channel: &usize| {
            let releases = |(_, it)| view.lock_request(channel, &it, LockAction::Release);
            view.task_chain(channel).into_iter().filter_map(releases).any(|it| {
                view.array.tiles[it.tile].locks.value(it.operand.lock) > 0
                    && self.view.has_asked(core, LockAction::Acquire, it.lock())
            })
        };
        let filler = view.channels().filter(|&it| !view.sends(it)).find(has_filled);
        filler.map(Member::Channel).or((self.bytes_at(stream) > 0).then(|| self.source_of(stream)))
    }

    /// Sets the bytes sent against the bytes expected, at the place where they first fail to fit.
    fn short_transfer(&self, path: &Path) -> Verdict {
        let view = self.view;
        let receivers =
            path.windows(2).filter_map(|pair| match (pair[1].0, pair[1].1.link.awaits) {
                (Member::Channel(it), Some(Awaited::Data { done, expected })) => {
                    Some((pair[0].0, it, done, expected))
                }
                _ => None,
            });
        let length = |it: usize| {
            u64::from(view.array.channels[it].transfer.loaded.descriptor.length) * WORD_BYTES
        };
        let is_uneven = |channel| {
            self.unlike_descriptors(channel).is_some_and(|[a, b]| a.1.length != b.1.length)
        };
        let misfit = receivers.clone().find(|&(sender, receiver, done, expected)| {
            let Member::Channel(index) = sender else { return false };
            let piece = length(index);
            let fits = piece.is_multiple_of(expected) || expected.is_multiple_of(piece);
            is_uneven(index) || is_uneven(receiver) || done > 0 && (sender == path[0].0 || !fits)
        });
        let (sender, receiver) = match misfit {
            Some(it) => (it.0, Some(it)),
            None => (
                path[0].0,
                receivers.clone().find(|it| !view.loops(it.1)).or(receivers.clone().next_back()),
            ),
        };
        let sent = match sender {
            Member::Channel(it) => {
                format!("{} sent {}", self.name(sender), counted(view.bytes_moved(it), "byte"))
            }
            _ => format!("{} has stopped sending", self.name(sender)),
        };
        let expected = match receiver {
            Some((_, it, done, expected)) => {
                let (name, moved) = (view.channel(it), view.bytes_moved(it));
                let pieces = if view.loops(it) {
                    format!(" to fill buffers of {expected}")
                } else {
                    String::new()
                };
                format!("{name:#} has {moved} and expects {}{pieces}", moved - done + expected)
            }
            None => format!("{} expects more", self.name(path[1].0)),
        };
        (
            RootCause::ShortTransfer,
            format!("fewer bytes are sent than expected: {sent}, and {expected}"),
            "lengthen the input or shorten the output; if both are right, see where the counts along the chain go wrong",
        )
    }
}
