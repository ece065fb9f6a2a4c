//! The commonest tree, one channel joined to another by a circuit, with less work for each burst.
//!
//! All of a pipe's depth is in the FIFO at its end. A channel that wakes only counts the words that
//! have moved. They are copied when its transfer is over, so most descriptors are read in one piece
//! and written in one piece.

use super::{Endpoints, Flows};
use crate::agenda::{Role, Time};
use crate::stream::fifo::Debt;

/// What a root knows of the pipe that it starts.
#[derive(Clone, Copy)]
pub(super) struct Pipe {
    pub end: usize,
    /// The two channels.
    sender: usize,
    receiver: usize,
    /// The part of the end's depth that is the root's.
    pub staging: u64,
}

impl Flows {
    /// Makes a pipe of the newly traced tree at `root`, if it is one.
    pub fn fuse(&mut self, root: usize) {
        let node = &self.nodes[root];
        if let (&[end], Some(sender), None) =
            (node.outputs.as_slice(), node.inlet.owner, node.owner)
            && let Some(receiver) = self.nodes[end].owner.filter(|it| it.role() == Role::Channel)
            && node.fifo.is_empty()
        {
            let (sender, receiver, staging) = (sender.index(), receiver.index(), node.capacity);
            self.nodes[root].inlet.pipe = Some(Pipe { end, sender, receiver, staging });
            self.nodes[end].capacity += staging;
        }
    }

    /// As [`Flows::settle`], for the channel at `node`, which will not look at any word. In a pipe,
    /// only a transfer that is over gets its words copied.
    #[inline]
    pub fn settle_for_channel(&mut self, node: usize, now: Time, endpoints: &mut impl Endpoints) {
        let root = self.root(node);
        let Some(pipe) = self.nodes[root].inlet.pipe else {
            return self.settle(root, now, endpoints);
        };
        self.count(root, pipe, now);
        let sent = node == root && self.nodes[root].inlet.supply.words == 0;
        let received = node != root && self.nodes[node].demand.words == 0;
        if sent || received {
            self.copy(pipe, sent, received, endpoints);
        }
    }

    /// Counts and copies every word. Returns whether the pipe has more to move.
    pub(super) fn settle_pipe(
        &mut self,
        root: usize,
        pipe: Pipe,
        now: Time,
        endpoints: &mut impl Endpoints,
    ) -> bool {
        self.count(root, pipe, now);
        self.copy(pipe, true, true, endpoints);
        self.nodes[root].rests_at > now
    }

    #[inline]
    fn count(&mut self, root: usize, pipe: Pipe, now: Time) {
        let (sent, last) = self.nodes[root].inlet.cut(now);
        let end = &mut self.nodes[pipe.end];
        if sent > 0 {
            end.fifo.promise(sent as usize, last);
        }
        let received = end.burst.cut(now);
        if received > 0 {
            let last = end.fifo.consign(received as usize);
            end.count_taken(received, last);
        }
    }

    #[inline]
    fn copy(&mut self, pipe: Pipe, sent: bool, received: bool, endpoints: &mut impl Endpoints) {
        let fifo = &mut self.nodes[pipe.end].fifo;
        while let Some(work) = fifo.next_debt(sent, received) {
            match work {
                Debt::In(places) => endpoints.read(pipe.sender, places),
                Debt::Out(words) => endpoints.write(pipe.receiver, words),
            }
        }
    }

    /// Drops the words that the source at `root` has read and its switch has not taken.
    pub fn drop_staged(&mut self, root: usize) {
        self.nodes[root].fifo.discard(usize::MAX);
        if let Some(pipe) = self.nodes[root].inlet.pipe {
            let staged = self.staged(root);
            self.nodes[pipe.end].fifo.retract(staged as usize);
        }
    }

    /// How many words wait at `root`, or would if it did not start a pipe.
    pub(super) fn staged(&self, root: usize) -> u64 {
        let Some(pipe) = self.nodes[root].inlet.pipe else {
            return self.nodes[root].fifo.len() as u64;
        };
        let end = &self.nodes[pipe.end];
        (end.fifo.len() as u64 + pipe.staging)
            .saturating_sub(end.capacity + end.intake)
            .min(end.fifo.len() as u64)
    }
}
