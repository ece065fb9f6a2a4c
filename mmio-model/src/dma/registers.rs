//! The registers of a tile's DMA.

use bennu_regs::events::DmaEvent;
use bennu_regs::{
    Channel, ChannelControl, ChannelFlags, ChannelState, ChannelStatus, Direction, DmaRegister,
    FinishedTransfer, Register, Task,
};

use super::{DmaChannel, Phase, descriptor};
use crate::Array;
use crate::agenda::{Actor, Role};
use crate::locks::Client;
use crate::observe::Observation;

/// The flags that a write of 1 clears.
const STICKY: ChannelFlags = ChannelFlags::QUEUE_OVERFLOW
    .union(ChannelFlags::HOST_DECODE_ERROR)
    .union(ChannelFlags::HOST_SLAVE_ERROR);

/// What each descriptor behind the first costs of a channel's budget, beside its length.
const PREFETCH_OVERHEAD: u64 = 4;

impl Array {
    pub(crate) fn read_dma(&mut self, tile: usize, register: DmaRegister) -> Option<u32> {
        match register {
            DmaRegister::Descriptor { id, .. } => {
                descriptor::write_back(&mut self.tiles[tile], id);
                None
            }
            DmaRegister::Status(id) => Some(self.status(self.tiles[tile].channel(id)).encode()),
            DmaRegister::WriteCount(number) => {
                let channel = &self.channels[self.tiles[tile].channel(Channel::s2mm(number))];
                let moving = matches!(channel.phase, Phase::Moving);
                Some(if moving { channel.transfer.done as u32 } else { 0 })
            }
            DmaRegister::FinishedTransfer(number) => {
                let index = self.tiles[tile].channel(Channel::s2mm(number));
                if matches!(self.channels[index].phase, Phase::Finishing) {
                    self.agenda.wake(Actor::new(Role::Channel, index));
                }
                Some(self.channels[index].counts.pop_front().map_or(0, FinishedTransfer::encode))
            }
            _ => None,
        }
    }

    pub(crate) fn write_dma(&mut self, tile: usize, register: DmaRegister, word: u32) {
        let (kind, channels) = (self.tiles[tile].kind, self.tiles[tile].channels.clone());
        if let DmaRegister::Descriptor { id, .. } = register {
            descriptor::write_back(&mut self.tiles[tile], id);
        }
        let value = self.tiles[tile].registers.write(Register::Dma(register), word);
        match register {
            DmaRegister::Descriptor { id, .. } => {
                if let Some(cached) = self.tiles[tile].descriptors.get_mut(usize::from(id)) {
                    *cached = None;
                }
            }
            DmaRegister::Control(id) => {
                let index = self.tiles[tile].channel(id);
                let control = ChannelControl::decode(kind, id.direction, value);
                if control.reset {
                    self.reset_channel(index);
                }
                let channel = &mut self.channels[index];
                let was_paused = channel.is_paused();
                channel.control = control;
                self.routes_stale |= channel.is_paused() != was_paused;
            }
            DmaRegister::Queue(id) => {
                self.push_task(self.tiles[tile].channel(id), Task::decode(kind, word));
            }
            DmaRegister::Status(id) => {
                let cleared = ChannelFlags::from_bits_truncate(word) & STICKY;
                self.channels[self.tiles[tile].channel(id)].errors -= cleared;
            }
            DmaRegister::EventSelection => {
                for index in channels.clone() {
                    for event in
                        [DmaEvent::StalledLock, DmaEvent::StalledStream, DmaEvent::StalledMemory]
                    {
                        self.hold_channel_event(index, event, false);
                    }
                }
                for index in channels {
                    let channel = &mut self.channels[index];
                    channel.event_sets = DmaChannel::event_sets(&self.tiles[tile], channel.id);
                    let stalled = matches!(channel.phase, Phase::Acquiring(_));
                    self.hold_channel_event(index, DmaEvent::StalledLock, stalled);
                }
                self.review_taps(tile);
            }
            DmaRegister::WriteCount(_) | DmaRegister::FinishedTransfer(_) => {}
        }
    }

    fn push_task(&mut self, index: usize, task: Task) {
        let full = self.queued_tasks(index) >= Channel::QUEUE_DEPTH;
        self.observe(Observation::TaskPushed { channel: index, is_dropped: full });
        let channel = &mut self.channels[index];
        channel.tally.count_push(task, full);
        if full {
            channel.errors |= ChannelFlags::QUEUE_OVERFLOW;
        } else if !channel.control.reset {
            channel.queue.push_back(task);
            if matches!(channel.phase, Phase::Idle) {
                self.start_channel(index);
            }
        }
    }

    /// The tasks that wait in the queue. A stalled channel takes a few more out of it while the
    /// descriptors that it holds are short (xdna-emu, "dma-stream-resources").
    fn queued_tasks(&self, index: usize) -> usize {
        let channel = &self.channels[index];
        let tile = &self.tiles[channel.tile];
        let (places, budget) = match channel.phase {
            Phase::Acquiring(_) => (2, tile.kind.select(207, 40, 40)),
            Phase::Moving => (tile.kind.select(6, 4, 4), tile.kind.select(136, 28, 28)),
            _ => (0, 0),
        };
        let mut last = channel.transfer.loaded.descriptor;
        let mut words = u64::from(last.length);
        let fits = |task: &&Task| {
            let chain_ends = last.next.is_none();
            last = descriptor::read(tile, task.descriptor);
            let fits = chain_ends && words <= budget;
            words += u64::from(last.length) + PREFETCH_OVERHEAD;
            fits
        };
        channel.queue.len() - channel.queue.iter().take(places).take_while(fits).count()
    }

    fn status(&self, index: usize) -> ChannelStatus {
        let channel = &self.channels[index];
        let (state, activity) = match channel.phase {
            Phase::Idle => (ChannelState::Idle, ChannelFlags::empty()),
            Phase::Failed => (ChannelState::Idle, ChannelFlags::RUNNING),
            Phase::Loading(_) => (ChannelState::Starting, ChannelFlags::RUNNING),
            phase => {
                let stall = match phase {
                    Phase::Acquiring(_) => ChannelFlags::STALLED_ACQUIRE,
                    Phase::Finishing if channel.parked.is_empty() => ChannelFlags::STALLED_TOKEN,
                    Phase::Finishing => ChannelFlags::STALLED_RELEASE,
                    _ if self.is_stalled_on_stream(index) => ChannelFlags::STALLED_STREAM,
                    _ => ChannelFlags::empty(),
                };
                (ChannelState::Running, ChannelFlags::RUNNING | stall)
            }
        };
        let mut flags = channel.errors | activity;
        if self.flows.is_backed_up(channel.node) && channel.id.direction == Direction::Mm2s {
            flags |= ChannelFlags::RUNNING | ChannelFlags::STALLED_STREAM;
        }
        let queued = self.queued_tasks(index).min(Channel::QUEUE_DEPTH) as u8;
        ChannelStatus { state, flags, queued, descriptor: channel.descriptor }
    }

    /// Whether a channel in the middle of a transfer moves no word in this cycle.
    pub(crate) fn is_stalled_on_stream(&self, index: usize) -> bool {
        let DmaChannel { phase, node, .. } = self.channels[index];
        match phase {
            Phase::AwaitingHeader => true,
            Phase::Moving => self.flows.is_stalled(node, self.now()),
            _ => false,
        }
    }

    /// Drops a channel's tasks, its errors, and the words that it holds.
    fn reset_channel(&mut self, index: usize) {
        self.abandon_transfer(index);
        self.hold_channel_event(index, DmaEvent::StalledLock, false);
        let DmaChannel { tile, id, node, phase, ref parked, .. } = self.channels[index];
        let acquire = if let Phase::Acquiring(request) = phase { Some(request) } else { None };
        for request in acquire.into_iter().chain(parked.front().copied()) {
            self.withdraw_lock_request(Client::Channel(index), request.tile);
        }
        self.channels[index] = DmaChannel::new(tile, &self.tiles[tile], id);
        match id.direction {
            Direction::S2mm => {
                let end = &mut self.flows.nodes[node];
                end.fifo.discard(std::mem::take(&mut end.intake) as usize);
            }
            Direction::Mm2s => self.flows.drop_staged(node),
        }
        self.plan(node);
    }

    /// Resets a tile's channels, after its registers.
    pub(crate) fn reset_dma(&mut self, tile: usize) {
        self.tiles[tile].descriptors.clear();
        self.tiles[tile].channels.clone().for_each(|index| self.reset_channel(index));
        self.routes_stale = true;
    }
}
