//! Keeps lazy transfers in timestamp order with whoever else uses the same memory.
//!
//! Locks nearly always keep them apart. Where they do not, a core is stopped by a guard, and two
//! channels fall back to moving one word at a time.

use std::ops::Range;

use bennu_regs::Direction;

use super::DmaChannel;
use crate::memory::{Space, TileMemories, WORD_BYTES};
use crate::{Array, HostMemory};

/// A channel, and the words that it may touch.
type Claim = (usize, Range<u64>);

/// For the memory tiles together, and then for each compute tile, the transfers under way.
pub(crate) struct Claims(Vec<Vec<Claim>>);

impl Claims {
    pub fn new(cores: usize) -> Self {
        Self(vec![Vec::new(); 1 + cores])
    }

    fn on(&mut self, space: Space) -> Option<&mut Vec<Claim>> {
        match space {
            Space::Host(_) => None,
            Space::Shared => self.0.first_mut(),
            Space::Data(core) => self.0.get_mut(1 + core),
        }
    }
}

impl DmaChannel {
    /// The words that the loaded descriptor may touch.
    fn span(&self) -> Range<u64> {
        let span = self.transfer.loaded.walk.span();
        match self.transfer.space {
            Space::Data(_) if span.end > TileMemories::DATA_WORDS => 0..TileMemories::DATA_WORDS,
            _ => span,
        }
    }

    /// The core whose memory the channel guards, its number among the guards, and the bytes.
    fn guard(&self) -> Option<(usize, u8, Range<usize>)> {
        let Space::Data(core) = self.transfer.space else { return None };
        let byte = |word: u64| (word * WORD_BYTES) as usize;
        let owner = self.id.position(bennu_regs::TileKind::Compute) as u8;
        Some((core, owner, byte(self.span().start)..byte(self.span().end)))
    }
}

impl Array {
    /// Keeps cores that run ahead out of the memory that a channel is about to work through.
    pub(super) fn guard_memory(&mut self, index: usize) {
        if let Some((core, owner, bytes)) = self.channels[index].guard() {
            self.memories.data[core].guard(owner, bytes);
        }
    }

    /// Notes the memory of a transfer that starts, and slows it and any that it could race.
    pub(super) fn claim_memory(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (span, space) = (self.channels[index].span(), self.channels[index].transfer.space);
        let Some(claims) = self.claims.on(space) else { return };
        let overlaps =
            |(_, theirs): &Claim| theirs.start.max(span.start) < theirs.end.min(span.end);
        let rivals = if claims.iter().any(overlaps) { claims.clone() } else { Vec::new() };
        claims.push((index, span.clone()));
        for (other, _) in rivals.into_iter().filter(overlaps) {
            self.slow_if_racing([index, other], host);
        }
    }

    #[inline(never)]
    fn slow_if_racing(&mut self, channels: [usize; 2], host: &mut dyn HostMemory) {
        let [new, old] = channels.map(|index| &self.channels[index]);
        let wraps_at = if new.transfer.space == Space::Shared {
            u32::MAX.into()
        } else {
            TileMemories::DATA_WORDS
        };
        if [new, old].iter().any(|it| it.id.direction == Direction::S2mm)
            && new.transfer.loaded.walk.may_meet(&old.transfer.loaded.walk, wraps_at)
        {
            let (new, old) = (new.node, old.node);
            self.settle(old, host);
            self.flows.nodes[new].contended = true;
            self.flows.nodes[old].contended = true;
            self.plan(old);
        }
    }

    /// Undoes [`Array::guard_memory`] and [`Array::claim_memory`].
    pub(super) fn release_memory(&mut self, index: usize) {
        let channel = &self.channels[index];
        if let Some((core, owner, bytes)) = channel.guard() {
            self.memories.data[core].unguard(owner, bytes);
        }
        if let Some(claims) = self.claims.on(channel.transfer.space)
            && let Some(place) = claims.iter().position(|&(claimant, _)| claimant == index)
        {
            claims.swap_remove(place);
        }
        self.flows.nodes[channel.node].contended = false;
    }
}
