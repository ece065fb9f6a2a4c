//! A partition as its application sees it: the names of its parts, and what its channels have to do.

use std::ops::Range;

use bennu_regs::{Descriptor, Direction, LockAction, LockRegister, Port, Register, TileCoord};

use crate::Array;
use crate::account::Party;
use crate::dma::{Phase, descriptor};
use crate::locks::LockRequest;
use crate::memory::WORD_BYTES;
use crate::stream::Socket;

/// A lock, by the number of its tile and its own number there.
pub(crate) type LockId = (usize, u8);

/// Some columns of an array, to be looked at.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub array: &'a Array,
    first_column: u8,
    end_column: u8,
}

impl<'a> View<'a> {
    pub fn new(array: &'a Array, columns: Range<u8>) -> Self {
        Self { array, first_column: columns.start, end_column: columns.end }
    }

    pub fn tiles(self) -> Range<usize> {
        self.array.tiles_in(self.first_column..self.end_column)
    }

    pub fn channels(self) -> impl Iterator<Item = usize> + 'a {
        self.array.tiles[self.tiles()].iter().flat_map(|tile| tile.channels.clone())
    }

    pub fn cores(self) -> impl Iterator<Item = usize> + 'a {
        self.array.tiles[self.tiles()].iter().filter_map(|tile| tile.core())
    }

    pub fn first_column(self) -> u8 {
        self.first_column
    }

    /// The application's name for a tile.
    pub fn tile(self, tile: usize) -> (u8, u8) {
        let TileCoord { column, row } = self.array.tiles[tile].coord;
        (column.saturating_sub(self.first_column), row)
    }

    /// The tile that the application means.
    pub fn locate(self, TileCoord { column, row }: TileCoord) -> Option<usize> {
        let tile = TileCoord::new(column.checked_add(self.first_column)?, row);
        let exists = tile.column < self.end_column && self.array.geometry.kind(tile).is_some();
        exists.then(|| self.array.geometry.index(tile))
    }

    pub fn core(self, core: usize) -> Party {
        let unit = &self.array.cores[core];
        Party::Core { tile: self.tile(unit.tile), pc: unit.core.pc() }
    }

    pub fn channel(self, index: usize) -> Party {
        let channel = &self.array.channels[index];
        let descriptor = (!self.is_idle(index)).then_some(channel.descriptor);
        Party::channel(self.tile(channel.tile), channel.id, descriptor)
    }

    pub fn port(self, node: usize) -> Party {
        Party::Port { tile: self.tile(Socket::of(node).0), name: self.port_of(node).to_string() }
    }

    pub fn port_of(self, node: usize) -> Port {
        let (tile, socket) = Socket::of(node);
        let switch = &self.array.tiles[tile].switch;
        match socket {
            Socket::Master(master) => switch.masters[usize::from(master)].port,
            Socket::Slave(slave) => switch.slaves[usize::from(slave)].port,
        }
    }

    pub fn lock(self, (tile, lock): LockId) -> String {
        format!("lock {lock} of tile {:?}", self.tile(tile))
    }

    pub fn is_idle(self, channel: usize) -> bool {
        matches!(self.array.channels[channel].phase, Phase::Idle)
    }

    pub fn sends(self, channel: usize) -> bool {
        self.array.channels[channel].id.direction == Direction::Mm2s
    }

    /// Whether a channel has loaded a descriptor since it was reset.
    pub fn has_run(self, channel: usize) -> bool {
        self.array.channels[channel].transfer.loaded.descriptor.valid
    }

    /// The bytes that a channel has moved in this command.
    pub fn bytes_moved(self, index: usize) -> u64 {
        let channel = &self.array.channels[index];
        let moving = matches!(channel.phase, Phase::Moving);
        (channel.tally.words + if moving { channel.transfer.done } else { 0 }) * WORD_BYTES
    }

    /// How many of a channel's unfinished tasks ask for a token.
    pub fn tokens_pending(self, index: usize) -> u64 {
        let channel = &self.array.channels[index];
        let current = (!self.is_idle(index)).then_some(&channel.task);
        channel.queue.iter().chain(current).filter(|task| task.token).count() as u64
    }

    /// The descriptors from `first` on, each once, as the registers of the channel's tile have them.
    pub fn chain(self, channel: usize, first: u8) -> Vec<(u8, Descriptor)> {
        let tile = &self.array.tiles[self.array.channels[channel].tile];
        let (mut chain, mut next) = (Vec::<(u8, Descriptor)>::new(), Some(first));
        while let Some(id) = next.filter(|&id| chain.iter().all(|&(seen, _)| seen != id)) {
            let descriptor = descriptor::read(tile, id);
            next = descriptor.next.filter(|_| descriptor.valid);
            chain.push((id, descriptor));
        }
        chain
    }

    /// The chain of the task that a channel has in hand, or had last.
    pub fn task_chain(self, channel: usize) -> Vec<(u8, Descriptor)> {
        if self.is_idle(channel) && !self.has_run(channel) {
            return Vec::new();
        }
        self.chain(channel, self.array.channels[channel].task.descriptor)
    }

    /// Whether a channel's task is a ring of descriptors, which never ends.
    pub fn loops(self, channel: usize) -> bool {
        !self.array.channels[channel].control.out_of_order
            && self.task_chain(channel).last().is_some_and(|(_, it)| it.valid && it.next.is_some())
    }

    /// The descriptor that a channel has in hand, and all that it is yet to load.
    pub fn descriptors_ahead(self, index: usize) -> Vec<(u8, Descriptor)> {
        let channel = &self.array.channels[index];
        let tile = &self.array.tiles[channel.tile];
        let loaded = channel.transfer.loaded.descriptor;
        let (mut ahead, next) = match channel.phase {
            Phase::Idle => return Vec::new(),
            _ if channel.control.out_of_order => {
                let all = tile.kind.descriptors_of(channel.id);
                return all.map(|id| (id, descriptor::read(tile, id))).collect();
            }
            Phase::Loading(id) => (Vec::new(), Some(id)),
            _ => (vec![(channel.descriptor, loaded)], loaded.next),
        };
        let again = (channel.task.repeats > 0).then_some(channel.task.descriptor);
        let queued = channel.queue.iter().map(|task| task.descriptor);
        ahead.extend(
            next.into_iter().chain(again).chain(queued).flat_map(|it| self.chain(index, it)),
        );
        ahead
    }

    /// Whether a core has ever made such a request.
    pub fn has_asked(self, core: usize, action: LockAction, lock: LockId) -> bool {
        let used = self.array.cores[core].locks_used[action as usize];
        (0..u64::BITS as u8)
            .any(|it| used >> it & 1 != 0 && self.array.lock_of_core(core, it) == Some(lock))
    }

    /// The value that was last written to a lock's register.
    pub fn initial(self, (tile, lock): LockId) -> u32 {
        self.array.tiles[tile].registers.get(Register::Lock(LockRegister::Value(lock)))
    }

    /// What `descriptor` asks of a lock when `channel` runs it.
    pub fn lock_request(
        self,
        channel: usize,
        descriptor: &Descriptor,
        action: LockAction,
    ) -> Option<LockRequest> {
        let operand = match action {
            LockAction::Acquire => descriptor.acquire,
            LockAction::Release => descriptor.release,
        };
        self.array.reach_lock(channel, action, operand.filter(|_| descriptor.valid)?).ok()
    }
}

impl LockRequest {
    pub fn lock(self) -> LockId {
        (self.tile, self.operand.lock)
    }

    /// What it adds to its lock when it is granted.
    pub fn change(self) -> i8 {
        match self.action {
            LockAction::Release => self.operand.value,
            LockAction::Acquire => self.operand.value.min(0),
        }
    }
}
