//! A DMA channel's way through its tasks and their descriptors.

use std::collections::VecDeque;

use bennu_regs::events::DmaEvent;
use bennu_regs::{
    Channel, ChannelControl, ChannelFlags, Direction, DmaRegister, FinishOnTlast, FinishedTransfer,
    Geometry, LockAction, PacketHeader, Port, Register, Task, TileKind,
};

use super::compression;
use super::transfer::Transfer;
use crate::agenda::{Actor, Role, Time};
use crate::locks::{Client, LockRequest};
use crate::observe::Observation;
use crate::signal::{Signal, Token};
use crate::stream::{Demand, Socket, Supply};
use crate::tile::Tile;
use crate::waits::Tally;
use crate::{Array, HostMemory};

/// The idle cycle after each descriptor.
const DESCRIPTOR_GAP: Time = 1;

/// Cycles from a release to the first word of a channel that waited for the lock.
const GRANT_LATENCY: Time = 2;

/// How many records of transfers that TLAST ended can wait to be read.
const COUNT_DEPTH: usize = 4;

/// Cycles from the first task of an idle channel to its first word, at the nominal clock.
const fn start_up(kind: TileKind, direction: Direction) -> Time {
    match direction {
        Direction::S2mm => kind.select(171, 8, 8),
        Direction::Mm2s => kind.select(747, 8, 8),
    }
}

/// Words that an S2MM channel takes from its switch in advance while it has a task.
const fn intake(kind: TileKind) -> u64 {
    kind.select(68, 16, 16)
}

/// How many releases of a frozen lock a channel can leave behind before it stops.
const fn parking_places(kind: TileKind) -> usize {
    kind.select(8, 2, 8)
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Phase {
    Idle,
    /// It is to load this descriptor when it wakes.
    Loading(u8),
    /// It waits for a packet whose header names a descriptor.
    AwaitingHeader,
    Acquiring(LockRequest),
    /// It has its lock, and starts the transfer when it wakes.
    Granted,
    Moving,
    /// The transfer is over; its count and its release need places to wait.
    Finishing,
    /// An error has stopped it until it is reset.
    Failed,
}

pub(crate) struct DmaChannel {
    pub tile: usize,
    /// Its tile's kind and event unit.
    pub(super) kind: TileKind,
    pub(super) unit: usize,
    pub id: Channel,
    /// Its end of the stream.
    pub node: usize,
    pub phase: Phase,
    pub control: ChannelControl,
    pub queue: VecDeque<Task>,
    /// The task under way, with the repeats that it has left.
    pub task: Task,
    /// The number of the descriptor last loaded.
    pub descriptor: u8,
    pub transfer: Transfer,
    /// Pacing holds its transfer up until then.
    resume_at: Time,
    /// Releases that a frozen lock has held up, and those behind them.
    pub parked: VecDeque<LockRequest>,
    pub(super) counts: VecDeque<FinishedTransfer>,
    /// Errors, and the overflow of the queue.
    pub errors: ChannelFlags,
    /// A bit for each of its tile's two sets of channel events that it raises.
    pub(super) event_sets: u8,
    pub tally: Tally,
}

impl DmaChannel {
    pub fn new(index: usize, tile: &Tile, id: Channel) -> Self {
        let port = Port::of_channel(tile.kind, id);
        let node = port.and_then(|port| match id.direction {
            Direction::S2mm => Socket::exit(index, tile.kind, port),
            Direction::Mm2s => Socket::entry(index, tile.kind, port),
        });
        Self {
            tile: index,
            kind: tile.kind,
            unit: tile.dma_unit(),
            id,
            node: node.expect("every channel has a port"),
            phase: Phase::Idle,
            control: ChannelControl::default(),
            queue: VecDeque::new(),
            task: Task::default(),
            descriptor: 0,
            transfer: Transfer::new(tile.space),
            resume_at: 0,
            parked: VecDeque::new(),
            counts: VecDeque::new(),
            errors: ChannelFlags::empty(),
            event_sets: Self::event_sets(tile, id),
            tally: Tally::default(),
        }
    }

    pub fn is_paused(&self) -> bool {
        self.control.pause_memory || self.control.pause_stream
    }

    /// The descriptor that goes on with the task, unless the task's chain has ended.
    fn next_in_chain(&self) -> Option<u8> {
        self.transfer.loaded.descriptor.next.filter(|_| !self.control.out_of_order)
    }
}

impl Array {
    pub(crate) fn run_channel(&mut self, index: usize, host: &mut dyn HostMemory) {
        let DmaChannel { tile, node, .. } = self.channels[index];
        if !self.tiles[tile].clocks.dma {
            return;
        }
        self.stir(tile);
        if self.channels[index].control.out_of_order {
            self.settle(node, host);
        } else {
            let now = self.now();
            self.with_mover(host, |flows, mover| flows.settle_for_channel(node, now, mover));
        }
        let before = self.flows.nodes[node].intake;
        loop {
            match self.step_channel(index, host) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.fail_channel(index, error),
            }
        }
        // Going from the end of one transfer to the lock of the next changes nothing in the stream.
        let channel = &self.channels[index];
        let unchanged = matches!(channel.phase, Phase::Acquiring(_))
            && !channel.control.out_of_order
            && self.flows.nodes[node].intake == before;
        if !unchanged {
            self.plan(node);
        }
    }

    /// Returns whether there is another step to take in this cycle.
    fn step_channel(
        &mut self,
        index: usize,
        host: &mut dyn HostMemory,
    ) -> Result<bool, ChannelFlags> {
        let channel = &self.channels[index];
        match channel.phase {
            Phase::Loading(_) if channel.control.out_of_order => {
                self.channels[index].phase = Phase::AwaitingHeader;
                Ok(true)
            }
            Phase::Loading(id) => self.begin_descriptor(index, id),
            Phase::AwaitingHeader => {
                let node = channel.node;
                let held = self.flows.nodes[node].held;
                let header = if held { None } else { self.flows.take(node, self.now()) };
                self.flows.nodes[node].watching = header.is_none();
                let Some((header, _)) = header else { return Ok(false) };
                self.begin_descriptor(index, PacketHeader::decode(header).tag.out_of_order_id)
            }
            Phase::Granted | Phase::Moving if self.now() < channel.resume_at => {
                self.agenda.wake_at(channel.resume_at, Actor::new(Role::Channel, index));
                Ok(false)
            }
            Phase::Granted => {
                self.begin_transfer(index, host);
                Ok(false)
            }
            Phase::Moving => self.continue_transfer(index, host),
            Phase::Finishing => self.finish_descriptor(index),
            Phase::Idle | Phase::Acquiring(_) | Phase::Failed => Ok(false),
        }
    }

    /// Starts the first task of an idle channel.
    pub(super) fn start_channel(&mut self, index: usize) {
        let DmaChannel { kind, id, node, .. } = self.channels[index];
        self.begin_task(index);
        let mut delay = start_up(kind, id.direction);
        if kind == TileKind::Interface {
            // Host memory is no quicker for a quicker array.
            delay = delay * self.geometry.clock_hz / Geometry::PHOENIX.clock_hz;
        }
        let start = self.now() + delay;
        if let Some(core) = self.tiles[self.channels[index].tile].core() {
            self.cores[core].guarded_by = start;
        }
        self.agenda.wake_at(start, Actor::new(Role::Channel, index));
        self.plan(node);
    }

    /// Wakes a channel that may have missed its time while its clock was off.
    pub(crate) fn resume_channel(&mut self, index: usize) {
        if !matches!(self.channels[index].phase, Phase::Idle) {
            self.agenda.wake(Actor::new(Role::Channel, index));
        }
    }

    fn begin_task(&mut self, index: usize) {
        let channel = &mut self.channels[index];
        let (tile, node, task) = (channel.tile, channel.node, channel.queue.pop_front());
        let receives = task.is_some() && channel.id.direction == Direction::S2mm;
        self.flows.nodes[node].intake = if receives { intake(channel.kind) } else { 0 };
        channel.phase = task.map_or(Phase::Idle, |task| Phase::Loading(task.descriptor));
        let Some(task) = task else { return };
        channel.task = task;
        if task.token && channel.control.finish_on_tlast == FinishOnTlast::CountsWithTokens {
            let register = Register::Dma(DmaRegister::Control(channel.id));
            self.unmodelled(tile, register, "sending finish-on-TLAST counts with a token");
        }
        self.raise_channel_event(index, DmaEvent::StartTask);
    }

    fn begin_descriptor(&mut self, index: usize, id: u8) -> Result<bool, ChannelFlags> {
        self.load_descriptor(index, id)?;
        self.observe(Observation::DescriptorLoaded { channel: index });
        let DmaChannel { transfer, control, .. } = &mut self.channels[index];
        let descriptor = &transfer.loaded.descriptor;
        transfer.compressed = descriptor.compression && control.compression;
        if let Some(operand) = descriptor.acquire {
            let request = self.reach_lock(index, LockAction::Acquire, operand)?;
            if !self.request_lock(Client::Channel(index), request) {
                self.channels[index].phase = Phase::Acquiring(request);
                self.hold_channel_event(index, DmaEvent::StalledLock, true);
                return Ok(false);
            }
        }
        self.take_grant(index);
        Ok(true)
    }

    #[inline(always)]
    fn take_grant(&mut self, index: usize) {
        let channel = &mut self.channels[index];
        channel.phase = Phase::Granted;
        if let Some(pacing) = &mut self.pacing {
            channel.resume_at = self.agenda.now + pacing.delay(channel.kind);
        }
        self.guard_memory(index);
    }

    /// Tells a channel that the request that it left with a lock has been carried out.
    pub(crate) fn grant_channel(&mut self, index: usize, action: LockAction) {
        let actor = Actor::new(Role::Channel, index);
        if action == LockAction::Acquire {
            self.take_grant(index);
            self.hold_channel_event(index, DmaEvent::StalledLock, false);
            self.agenda.wake_at(self.agenda.now + GRANT_LATENCY, actor);
            return;
        }
        self.channels[index].parked.pop_front();
        while let Some(&request) = self.channels[index].parked.front()
            && self.request_lock(Client::Channel(index), request)
        {
            self.channels[index].parked.pop_front();
        }
        if matches!(self.channels[index].phase, Phase::Finishing) {
            self.agenda.wake(actor);
        }
    }

    fn begin_transfer(&mut self, index: usize, host: &mut dyn HostMemory) {
        self.claim_memory(index, host);
        self.observe(Observation::TransferBegan { channel: index });
        let channel = &mut self.channels[index];
        channel.phase = Phase::Moving;
        let transfer = &mut channel.transfer;
        if let Some(tag) = transfer.loaded.descriptor.packet
            && channel.id.direction == Direction::Mm2s
        {
            let header = PacketHeader { tag, source: self.tiles[channel.tile].coord };
            transfer.staged.push(header.encode().to_le_bytes());
        }
        if channel.id.direction == Direction::S2mm {
            self.flows.ask(channel.node, Demand::default());
        }
        if transfer.words_left() == 0 && transfer.staged.is_empty() {
            self.agenda.wake_at(self.agenda.now + DESCRIPTOR_GAP, Actor::new(Role::Channel, index));
        } else {
            self.open_stream(index, host);
        }
    }

    /// Offers or asks for the rest of a transfer, or for the next piece of a compressed one.
    fn open_stream(&mut self, index: usize, host: &mut dyn HostMemory) {
        let DmaChannel { id, node, control, ref transfer, .. } = self.channels[index];
        if self.pacing.is_some() && !transfer.compressed {
            return self.open_piece(index, host);
        }
        if id.direction == Direction::S2mm {
            let until_last = control.finish_on_tlast != FinishOnTlast::Disabled;
            let (words, linger) = match transfer.compressed {
                true => (compression::words_missing(&transfer.staged) as u64, 0),
                false => (transfer.words_left(), DESCRIPTOR_GAP),
            };
            return self.flows.ask(node, Demand { words, until_last, linger });
        }
        if transfer.compressed && transfer.words_left() > 0 {
            self.with_mover(host, |_, mover| mover.compress_block(index));
        }
        self.prepare_to_send();
        let transfer = &self.channels[index].transfer;
        let plain = if transfer.compressed { 0 } else { transfer.words_left() };
        let is_final = plain == transfer.words_left();
        let supply = Supply {
            words: transfer.staged.len() as u64 + plain,
            ends_packet: is_final && !transfer.loaded.descriptor.suppress_tlast,
            linger: if is_final { DESCRIPTOR_GAP } else { 0 },
        };
        self.flows.offer(node, supply);
    }

    /// Offers or asks for the next piece of a paced transfer.
    #[cold]
    fn open_piece(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (Some(pacing), channel) = (&mut self.pacing, &mut self.channels[index]) else { return };
        let DmaChannel { kind, id, node, control, ref transfer, .. } = *channel;
        let piece = pacing.piece(kind, id.direction, transfer.words_left(), self.agenda.now);
        let is_final = piece.words == transfer.words_left();
        let linger = piece.pause + if is_final { DESCRIPTOR_GAP } else { 0 };
        let supply = Supply {
            words: transfer.staged.len() as u64 + piece.words,
            ends_packet: is_final && !transfer.loaded.descriptor.suppress_tlast,
            linger,
        };
        let prefetch = pacing.prefetch(kind, transfer.loaded.walk.rest_of_run());
        channel.resume_at = piece.not_before;
        if id.direction == Direction::S2mm {
            let until_last = control.finish_on_tlast != FinishOnTlast::Disabled;
            return self.flows.ask(node, Demand { words: piece.words, until_last, linger });
        }
        self.prepare_to_send();
        self.flows.offer(node, supply);
        self.with_mover(host, |flows, mover| flows.prefetch(node, prefetch, mover));
    }

    fn continue_transfer(
        &mut self,
        index: usize,
        host: &mut dyn HostMemory,
    ) -> Result<bool, ChannelFlags> {
        let DmaChannel { id, node, control, ref transfer, .. } = self.channels[index];
        let node = &self.flows.nodes[node];
        let (pending, met_last) = match id.direction {
            Direction::S2mm => (node.demand.words, node.met_last),
            Direction::Mm2s => (node.inlet.supply.words, false),
        };
        if pending > 0 {
            return Ok(false);
        }
        if !transfer.staged.is_empty()
            && (met_last || compression::words_missing(&transfer.staged) == 0)
        {
            self.with_mover(host, |_, mover| mover.expand_block(index));
        }
        let transfer = &self.channels[index].transfer;
        if !met_last && transfer.words_left() > 0 {
            self.open_stream(index, host);
            return Ok(false);
        }
        if !met_last && control.finish_on_tlast != FinishOnTlast::Disabled {
            return Err(ChannelFlags::LENGTH_EXCEEDED);
        }

        let release = transfer.loaded.descriptor.release;
        self.channels[index].tally.words += transfer.done;
        self.release_memory(index);
        self.observe(Observation::TransferEnded { channel: index });
        self.channels[index].phase = Phase::Finishing;
        self.raise_channel_event(index, DmaEvent::FinishedDescriptor);
        if let Some(operand) = release {
            let request = self.reach_lock(index, LockAction::Release, operand)?;
            let first_in_line = self.channels[index].parked.is_empty();
            if !(first_in_line && self.request_lock(Client::Channel(index), request)) {
                self.channels[index].parked.push_back(request);
            }
        }
        Ok(true)
    }

    fn finish_descriptor(&mut self, index: usize) -> Result<bool, ChannelFlags> {
        let channel = &mut self.channels[index];
        let tile = &self.tiles[channel.tile];
        let counts = channel.control.finish_on_tlast == FinishOnTlast::CountsInRegister;
        if channel.parked.len() >= parking_places(channel.kind)
            || counts && channel.counts.len() >= COUNT_DEPTH
        {
            return Ok(false);
        }
        let next = channel.next_in_chain().or_else(|| {
            channel.task.repeats = channel.task.repeats.checked_sub(1)?;
            Some(channel.task.descriptor)
        });
        if counts {
            let (descriptor, words) = (channel.descriptor, channel.transfer.done as u32);
            channel.counts.push_back(FinishedTransfer {
                descriptor,
                words,
                last_in_task: next.is_none(),
            });
        }
        if let Some(next) = next {
            channel.phase = Phase::Loading(next);
            return Ok(true);
        }
        if channel.task.token {
            let controller_id = channel.control.controller_id;
            let token = Token { tile: tile.coord, channel: channel.id, controller_id };
            self.signal(Signal::Token(token));
        }
        self.raise_channel_event(index, DmaEvent::FinishedTask);
        self.observe(Observation::TaskEnded { channel: index });
        self.begin_task(index);
        Ok(true)
    }

    /// Stops a channel with `error`. Its tree must be settled before, and planned after.
    #[cold]
    pub(super) fn fail_channel(&mut self, index: usize, error: ChannelFlags) {
        self.abandon_transfer(index);
        let channel = &mut self.channels[index];
        channel.phase = Phase::Failed;
        channel.errors |= error;
        let (unit, event) = (channel.unit, channel.kind.dma_error_event(channel.id));
        self.raise(unit, event);
    }

    pub(super) fn abandon_transfer(&mut self, index: usize) {
        self.observe(Observation::ChannelStopped { channel: index });
        self.release_memory(index);
        self.agenda.cancel(Actor::new(Role::Channel, index));
        let DmaChannel { id, node, .. } = self.channels[index];
        if id.direction == Direction::S2mm {
            self.flows.ask(node, Demand::default());
            self.flows.nodes[node].watching = false;
        } else {
            self.flows.offer(node, Supply::default());
        }
    }
}
