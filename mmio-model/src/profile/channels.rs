//! Accounts for the time and the words of each DMA channel.

use super::session::Session;
use super::{Cost, EventKind, LockId, SHORTEST_STALL};
use crate::dma::Phase;
use crate::locks::{Client, LockRequest};
use crate::{Array, Time};

/// A transfer that takes no more than its words and this has waited only for its route's latency.
const LATENCY: Time = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Doing {
    Nothing,
    StartUp,
    Acquiring,
    Transfer,
}

pub(super) struct ChannelWatch {
    doing: Doing,
    since: Time,
    /// The lock that it last acquired.
    lock: Option<LockId>,
    /// Words that are not in the pulse yet, and when they were copied.
    words: u64,
    copied_at: Time,
}

impl ChannelWatch {
    pub fn new(array: &Array, channel: usize, now: Time) -> Self {
        let doing = match array.channels[channel].phase {
            Phase::Loading(_) => Doing::StartUp,
            Phase::Acquiring(_) => Doing::Acquiring,
            Phase::Moving => Doing::Transfer,
            _ => Doing::Nothing,
        };
        Self { doing, since: now, lock: None, words: 0, copied_at: now }
    }
}

impl Session {
    pub fn task_comes(&mut self, array: &Array, channel: usize) {
        let unit = &array.channels[channel];
        if matches!(unit.phase, Phase::Idle) && !unit.control.reset {
            self.hand_over(array, self.actor, self.member(Client::Channel(channel)));
            self.turn_to(array, channel, Doing::StartUp);
        }
    }

    pub fn descriptor_loads(&mut self, array: &Array, channel: usize) {
        let (member, now) = (self.member(Client::Channel(channel)), self.now(array));
        if array.channels[channel].control.out_of_order {
            // It has waited for a packet's header.
            self.leave_stream(array, member);
        }
        let cost = Cost::StartUp(self.party(member));
        self.paths[member].own.extend(cost, now);
        self.turn_to(array, channel, Doing::Acquiring);
        self.channels[channel - self.first_channel].lock = None;
    }

    /// Returns whether the channel has had to wait for it.
    pub fn channel_gets_lock(&mut self, array: &Array, channel: usize, it: LockRequest) -> bool {
        let lock = self.know_lock(array, it.tile, it.operand.lock);
        self.channels[channel - self.first_channel].lock = Some(lock);
        matches!(array.channels[channel].phase, Phase::Acquiring(asked) if asked.action == it.action)
    }

    pub fn transfer_begins(&mut self, array: &Array, channel: usize) {
        let member = self.flow(array, channel);
        self.open_stream(member);
        self.turn_to(array, channel, Doing::Transfer);
    }

    pub fn words_move(&mut self, array: &Array, channel: usize, words: u64) {
        let (index, now) = (channel - self.first_channel, self.now(array));
        if self.channels[index].copied_at != now {
            self.show_words(index);
        }
        self.recording.channels[index].words += words;
        let watch = &mut self.channels[index];
        (watch.words, watch.copied_at) = (watch.words + words, now);
    }

    pub fn transfer_ends(&mut self, array: &Array, channel: usize) {
        let index = channel - self.first_channel;
        let cycles = self.now(array) - self.channels[index].since;
        if cycles > array.channels[channel].transfer.done + LATENCY {
            self.leave_stream(array, self.member(Client::Channel(channel)));
        }
        self.flow(array, channel);
        self.recording.channels[index].transfers += 1;
        self.turn_to(array, channel, Doing::Nothing);
    }

    pub fn task_ends(&mut self, array: &Array, channel: usize) {
        let member = self.member(Client::Channel(channel));
        self.latest = Some(member);
        if array.channels[channel].task.token {
            self.control.send_token(&self.paths[member].own);
        }
    }

    pub fn channel_rests(&mut self, array: &Array, channel: usize) {
        self.turn_to(array, channel, Doing::Nothing);
    }

    /// A member that is moving words, with its path up to date.
    pub fn flowing(&mut self, array: &Array) -> Option<usize> {
        let mut channels = self.first_channel..self.first_channel + self.channels.len();
        let is_flowing = |&it: &usize| array.flows.is_flowing(array.channels[it].node, array.now());
        let member = self.member(Client::Channel(channels.find(is_flowing)?));
        self.leave_stream(array, member);
        Some(member)
    }

    pub fn finish_channels(&mut self, array: &Array) {
        for index in 0..self.channels.len() {
            self.turn_to(array, self.first_channel + index, Doing::Nothing);
            self.show_words(index);
        }
    }

    /// Charges the cycles since a channel's path ends to its stream. Returns the member.
    fn flow(&mut self, array: &Array, channel: usize) -> usize {
        let (member, now) = (self.member(Client::Channel(channel)), self.now(array));
        let cost = Cost::Stream(self.party(member));
        self.paths[member].own.extend(cost, now);
        member
    }

    /// Words are copied some time after their cycles, so this is the latest that they can have moved.
    fn show_words(&mut self, index: usize) {
        let watch = &mut self.channels[index];
        let words = std::mem::take(&mut watch.words);
        let cycles = watch.copied_at.saturating_sub(words)..watch.copied_at;
        self.recording.channels[index].pulse.add(cycles, words);
    }

    /// Records what a channel has been doing.
    fn turn_to(&mut self, array: &Array, channel: usize, doing: Doing) {
        let (index, now) = (channel - self.first_channel, self.now(array));
        let unit = &array.channels[channel];
        if let Phase::Acquiring(request) = unit.phase {
            self.channel_gets_lock(array, channel, request);
        }
        let (watch, record) = (&mut self.channels[index], &mut self.recording.channels[index]);
        let since = std::mem::replace(&mut watch.since, now);
        let (channel, descriptor, cycles) = (record.party(), unit.descriptor, now - since);
        let event = match (std::mem::replace(&mut watch.doing, doing), watch.lock) {
            (Doing::Transfer, _) => {
                record.transfer_cycles += cycles;
                let length = unit.transfer.loaded.descriptor.length;
                let words = unit.transfer.done as u32;
                return (self.recording.events)
                    .push(since..now, EventKind::Transfer { channel, descriptor, words, length });
            }
            (Doing::Acquiring, Some(lock)) => {
                record.lock_cycles += cycles;
                EventKind::LockWait { channel, descriptor, lock }
            }
            (Doing::StartUp, _) => EventKind::StartUp(channel),
            (Doing::Nothing | Doing::Acquiring, _) => return,
        };
        if cycles >= SHORTEST_STALL {
            self.recording.events.push(since..now, event);
        }
    }
}
