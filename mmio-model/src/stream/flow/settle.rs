//! Copies the words that a plan has moved by some time.

use std::mem;

use super::{Flows, Node};
use crate::agenda::{Role, Time};
use crate::memory::Word;

/// How many words are read from a source at once: few enough to stay in the host's first cache.
pub(super) const CHUNK_WORDS: usize = 2048;

/// Where the words of a supply come from, and where those of a demand go.
pub(crate) trait Endpoints {
    fn read(&mut self, channel: usize, words: &mut [Word]);
    fn write(&mut self, channel: usize, words: &[Word]);
}

impl Flows {
    /// Moves the words that the tree holding `node` passes before `now`. Its plan stays good.
    pub fn settle(&mut self, node: usize, now: Time, endpoints: &mut impl Endpoints) {
        self.settle_tree(self.root(node), now, endpoints);
    }

    /// Has the source of a settled tree that is no pipe read ahead at once, until it holds `words`
    /// words. The last word of its supply is left to the plan.
    pub fn prefetch(&mut self, root: usize, words: u64, endpoints: &mut impl Endpoints) {
        let Node { fifo, inlet, .. } = &mut self.nodes[root];
        let Some(owner) = inlet.owner.filter(|_| !inlet.held) else { return };
        let words =
            words.saturating_sub(fifo.len() as u64).min(inlet.supply.words.saturating_sub(1));
        (inlet.supply.words, inlet.sent) = (inlet.supply.words - words, inlet.sent + words);
        fifo.push_with(words as usize, false, |places| endpoints.read(owner.index(), places));
    }

    /// Settles every tree.
    pub fn settle_all(&mut self, now: Time, endpoints: &mut impl Endpoints) {
        let mut moving = mem::take(&mut self.moving);
        moving.sort_unstable();
        moving.retain(|&root| {
            let moves = self.nodes[root].feeder.is_none() && self.settle_tree(root, now, endpoints);
            self.nodes[root].listed = moves;
            moves
        });
        self.moving = moving;
    }

    /// Returns whether the tree has more to move.
    fn settle_tree(&mut self, root: usize, now: Time, endpoints: &mut impl Endpoints) -> bool {
        if !self.nodes[root].listed {
            return false;
        }
        if let Some(pipe) = self.nodes[root].inlet.pipe {
            return self.settle_pipe(root, pipe, now, endpoints);
        }
        let Self { nodes, chunk, .. } = self;
        let more = drain(nodes, root, now, endpoints);
        let inlet = &mut nodes[root].inlet;
        let (mut due, last) = inlet.cut(now);
        let more = more || inlet.burst.words > 0;
        let Some(owner) = inlet.owner else { return more };
        while due > 0 && nodes[root].due > 0 {
            let words = &mut chunk[..nodes[root].due.min(CHUNK_WORDS as u64) as usize];
            due -= words.len() as u64;
            endpoints.read(owner.index(), words);
            pass_on(nodes, root, words, last && due == 0, endpoints);
        }
        if due > 0 {
            let fill = |places: &mut [Word]| endpoints.read(owner.index(), places);
            nodes[root].fifo.push_with(due as usize, last, fill);
        }
        more
    }
}

/// Passes on the queued words that are due, from the leaves up. Returns whether more is planned.
fn drain(nodes: &mut [Node], index: usize, now: Time, endpoints: &mut impl Endpoints) -> bool {
    let mut more = false;
    for output in 0..nodes[index].outputs.len() {
        more |= drain(nodes, nodes[index].outputs[output], now, endpoints);
    }
    let node = &mut nodes[index];
    node.due = node.burst.cut(now);
    more |= node.burst.words > 0;
    if node.due > 0 && !node.fifo.is_empty() {
        let storage = node.fifo.lend();
        while nodes[index].due > 0 && !nodes[index].fifo.is_empty() {
            let node = &mut nodes[index];
            let (words, last) = node.fifo.pop(&storage, node.due as usize);
            pass_on(nodes, index, words, last, endpoints);
        }
        nodes[index].fifo.give_back(storage);
    }
    more
}

/// Hands `words` to a drained node, which passes on those that are due and queues the rest.
fn deliver(
    nodes: &mut [Node],
    index: usize,
    words: &[Word],
    last: bool,
    endpoints: &mut impl Endpoints,
) {
    let (passed, queued) = words.split_at(nodes[index].due.min(words.len() as u64) as usize);
    if !passed.is_empty() {
        pass_on(nodes, index, passed, last && queued.is_empty(), endpoints);
    }
    if !queued.is_empty() {
        nodes[index].fifo.push(queued, last);
    }
}

#[inline(always)]
fn pass_on(
    nodes: &mut [Node],
    index: usize,
    words: &[Word],
    last: bool,
    endpoints: &mut impl Endpoints,
) {
    let node = &mut nodes[index];
    node.due -= words.len() as u64;
    node.count_taken(words.len() as u64, last);
    match node.owner {
        Some(owner) if owner.role() == Role::Channel => endpoints.write(owner.index(), words),
        _ => {
            for output in 0..node.outputs.len() {
                deliver(nodes, nodes[index].outputs[output], words, last, endpoints);
            }
        }
    }
}
