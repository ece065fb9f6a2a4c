//! What passes one node in one cycle, read off the plan of its settled tree.

use super::{Flows, UNLIMITED};
use crate::agenda::{NEVER, Time};

/// The words that leave a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    /// One leaves in this cycle.
    pub is_running: bool,
    /// It has TLAST.
    pub is_last: bool,
    /// One could, and is not taken.
    pub is_stalled: bool,
    /// A channel's intake is full, and the channel takes nothing from it.
    pub is_backed_up: bool,
}

impl Flows {
    /// The traffic of a node that is in no pipe, and the first time at which it may be different
    /// if the tree is not planned again.
    pub fn traffic(&self, index: usize, now: Time) -> (Traffic, Time) {
        let node = &self.nodes[index];
        let is_running = node.burst.words > 0 && node.burst.start <= now;
        let (queued, to_last) = (node.fifo.len() as u64, self.words_to_last(index));
        let traffic = Traffic {
            is_running,
            is_last: is_running && to_last == 1,
            is_stalled: !is_running && queued > 0 && node.ready_at <= now,
            is_backed_up: node.demand.words == 0 && node.intake > 0 && queued >= node.intake,
        };

        let incoming = node.feeder.map_or(node.inlet.burst, |feeder| self.nodes[feeder].burst);
        let bursts = [node.burst, incoming].into_iter().filter(|burst| burst.words > 0);
        let last = is_running.then(|| now + to_last.saturating_sub(1).max(1));
        let fills = !is_running && incoming.words > 0 && queued < node.intake.max(1);
        let changes = (bursts.flat_map(|burst| [burst.start, burst.end()]))
            .chain([node.ready_at])
            .chain(last)
            .chain(fills.then_some(now + 1));
        (traffic, changes.filter(|&time| time > now).min().unwrap_or(NEVER))
    }

    /// Whether the channel at `node` moves a word between its memory and its stream at `now`.
    pub fn is_flowing(&self, node: usize, now: Time) -> bool {
        let node = &self.nodes[node];
        let burst = if node.inlet.owner.is_some() { node.inlet.burst } else { node.burst };
        (burst.start..burst.end()).contains(&now)
    }

    /// Which of the words to leave a node is the first with TLAST.
    fn words_to_last(&self, index: usize) -> u64 {
        let node = &self.nodes[index];
        let supply = node.inlet.supply;
        let to_come = || match node.feeder {
            Some(feeder) => self.words_to_last(feeder),
            None if supply.ends_packet && supply.words > 0 => supply.words,
            None => UNLIMITED,
        };
        node.fifo.packet_len().map_or_else(|| node.fifo.len() as u64 + to_come(), |it| it as u64)
    }
}
