//! Conflicts over the eight single-ported banks of a compute tile's data memory.
//!
//! Cores are served in the order in which they ask. A DMA channel needs one bank for one cycle in
//! four, and gives way to cores until its FIFO has no slack left; it is never slowed. That is what
//! xdna-emu measured on silicon ("dma-bank-access-width", "producer-collision-aiesim-bank-model").

use bennu_core::{Access, DataMemory, Window};
use bennu_regs::events::memory::CONFLICT_DM_BANK_0;

use bennu_regs::events::core::MEMORY_STALL;

use super::side_of;
use crate::agenda::{Actor, Role, Time};
use crate::memory::WORD_BYTES;
use crate::{Array, HostMemory};

const BANKS: usize = 8;
/// The width of a bank. Two of them alternate through each quarter of the memory.
const BANK_BYTES: u32 = 16;
const PAIR_BYTES: u32 = (DataMemory::BYTES / (BANKS / 2)) as u32;

/// The words of one access by a channel, and how many can wait before it must have its turn.
const GRANULE_WORDS: u8 = (BANK_BYTES / WORD_BYTES as u32) as u8;
const SLACK_WORDS: u8 = 3 * GRANULE_WORDS;

/// For how many cycles a channel is taken to go on where it was last seen.
const LOOK_INTERVAL: Time = 16;

#[derive(Default)]
pub(super) struct Banks {
    /// The first cycle in which no core uses each bank.
    free_at: [Time; BANKS],
    /// The first cycle that the channels have not had.
    served_until: Time,
    next_look: Time,
    channels: [Appetite; 4],
}

/// What one channel wants of the banks.
#[derive(Clone, Copy, Default)]
struct Appetite {
    /// The pair of banks that it is working through, if it is moving words.
    pair: Option<u8>,
    /// Which of them it needs next.
    half: u8,
    /// Words that the stream has moved and the memory has not.
    owed: u8,
}

/// How far the accesses of a core's last run have got.
#[derive(Clone, Copy)]
pub(super) struct Backlog {
    next: usize,
    /// The time of an access, less its count of bundles.
    offset: Time,
}

impl Backlog {
    /// For a run that began at this time and this count of bundles.
    pub fn new(time: Time, bundles: u64) -> Self {
        Self { next: 0, offset: time.wrapping_sub(bundles) }
    }
}

fn pair_of(address: u32) -> u8 {
    (address % DataMemory::BYTES as u32 / PAIR_BYTES) as u8
}

impl Banks {
    /// Gives the channels their turns in the cycles before `now`. Returns the banks that they
    /// found busy, and how many cycles they took from the cores.
    fn serve_channels(&mut self, now: Time) -> (u8, Time) {
        let since = std::mem::replace(&mut self.served_until, now);
        let (mut conflicts, mut taken) = (0, 0);
        if since == now {
            return (conflicts, taken);
        }
        for channel in &mut self.channels {
            let Some(pair) = channel.pair else { continue };
            // After a longer pause the channel is level with its stream again.
            for cycle in since..now.min(since + LOOK_INTERVAL) {
                channel.owed += 1;
                if channel.owed < GRANULE_WORDS {
                    continue;
                }
                let bank = 2 * pair + channel.half;
                if cycle < self.free_at[usize::from(bank)] {
                    conflicts |= 1 << bank;
                    if channel.owed < SLACK_WORDS {
                        continue;
                    }
                    // The stream goes on while the core stands still.
                    taken += 1;
                }
                (channel.owed, channel.half) = (channel.owed - GRANULE_WORDS, channel.half ^ 1);
            }
        }
        (conflicts, taken)
    }
}

impl Array {
    /// Takes the accesses of a core's backlog to the banks as their cycles come, and delays the
    /// core by what they lose. Returns whether none is left; otherwise the core wakes for the next.
    pub(super) fn work_off_backlog(&mut self, index: usize, host: &mut dyn HostMemory) -> bool {
        let Some(Backlog { mut next, offset }) = self.cores[index].backlog else { return true };
        let (now, mut stall) = (self.now(), 0);
        let later = loop {
            let activity = self.cores[index].core.activity();
            let Some(&access) = activity.and_then(|it| it.accesses.get(next)) else { break None };
            let time = access.bundle.wrapping_add(offset);
            if time > now {
                break Some(time);
            }
            if let Some(owner) = self.owner_of(index, access) {
                stall = stall.max(self.use_banks(owner, access, host));
            }
            next += 1;
        };
        if stall > 0 {
            self.raise_core_event(index, MEMORY_STALL);
        }
        let unit = &mut self.cores[index];
        unit.time += stall;
        unit.backlog = later.map(|_| Backlog { next, offset: offset.wrapping_add(stall) });
        match (later, unit.core.activity()) {
            (Some(time), _) => self.agenda.wake_at(time + stall, Actor::new(Role::Core, index)),
            (None, Some(activity)) => activity.accesses.clear(),
            (None, None) => {}
        }
        later.is_none()
    }

    /// The core whose memory an access by core `index` reaches.
    #[inline]
    pub(super) fn owner_of(&self, index: usize, access: Access) -> Option<usize> {
        match side_of(Window::of(access.address)) {
            None => Some(index),
            side => self.tiles[self.beyond(self.cores[index].tile, side)?].core(),
        }
    }

    /// Lets a core make `access` to the memory of core `owner`. Returns the cycles that it loses.
    #[inline]
    pub(super) fn use_banks(
        &mut self,
        owner: usize,
        access: Access,
        host: &mut dyn HostMemory,
    ) -> Time {
        let (now, tile) = (self.now(), self.cores[owner].tile);
        let (mut conflicts, taken) = self.cores[owner].banks.serve_channels(now);
        if now >= self.cores[owner].banks.next_look {
            self.look_at_channels(owner, host);
        }

        let first = 2 * usize::from(pair_of(access.address));
        let banks = match u32::from(access.bytes) > BANK_BYTES {
            true => first..first + 2,
            false => {
                let bank = first + (access.address / BANK_BYTES % 2) as usize;
                bank..bank + 1
            }
        };
        let free_at = &mut self.cores[owner].banks.free_at;
        let mut start = now;
        for bank in banks.clone().filter(|&bank| free_at[bank] > now) {
            (start, conflicts) = (start.max(free_at[bank]), conflicts | 1 << bank);
        }
        start += taken;
        free_at[banks].fill(start + 1);

        while conflicts != 0 {
            let event = CONFLICT_DM_BANK_0 + conflicts.trailing_zeros() as u8;
            self.raise(self.tiles[tile].dma_unit(), event);
            conflicts &= conflicts - 1;
        }
        start - now
    }

    fn look_at_channels(&mut self, owner: usize, host: &mut dyn HostMemory) {
        self.cores[owner].banks.next_look = self.now() + LOOK_INTERVAL;
        for (place, channel) in self.tiles[self.cores[owner].tile].channels.clone().enumerate() {
            let address = self.moving_address(channel, host);
            let appetite = &mut self.cores[owner].banks.channels[place];
            match address {
                Some(word) => appetite.pair = Some(pair_of((word * WORD_BYTES) as u32)),
                None => *appetite = Appetite::default(),
            }
        }
    }
}
