//! The watch over one stretch of a command, in which no overlay is loaded.

use std::collections::BTreeSet;
use std::ops::Range;

use bennu_regs::management::Mark;
use bennu_regs::{
    CoreRegister, Geometry, LockAction, LockRegister, MAX_LOCK_VALUE, Register, TileCoord,
};

use super::channels::ChannelWatch;
use super::cores::CoreWatch;
use super::path::{Control, Path, Paths};
use super::{ChannelRecord, CoreRecord, EventKind, LockId, Party, Recording};
use crate::locks::{Client, LockRequest};
use crate::observe::{Observation, Writer};
use crate::{Array, Time};

/// Who does something. The *members* of a partition are its cores, and then its channels.
#[derive(Clone, Copy)]
pub(super) enum Actor {
    Firmware,
    Member(usize),
}

pub(super) struct Session {
    pub recording: Recording,
    /// The partition's parts in the array's lists.
    pub tiles: Range<usize>,
    pub first_core: usize,
    pub first_channel: usize,
    first_column: u8,
    /// The array's time at the start.
    origin: Time,
    pub cores: Vec<CoreWatch>,
    pub channels: Vec<ChannelWatch>,
    /// By member.
    pub paths: Vec<Paths>,
    /// By member, those who can hold its stream up. Empty after a switch has changed.
    pub peers: Vec<BTreeSet<usize>>,
    pub control: Control,
    /// Who last wrote a register or changed a lock, and so causes what follows at once.
    pub actor: Actor,
    /// The last member to change a lock, write a register or end a task.
    pub latest: Option<usize>,
    /// The locks whose value at the start has been recorded.
    known_locks: BTreeSet<LockId>,
}

impl Session {
    pub fn begin(array: &Array, columns: Range<u8>, recording: Recording) -> Self {
        let tiles = array.tiles_in(columns.clone());
        let cores = Vec::from_iter(array.tiles[tiles.clone()].iter().filter_map(|it| it.core()));
        let channels: Vec<_> =
            array.tiles[tiles.clone()].iter().flat_map(|it| it.channels.clone()).collect();
        let start = recording.cycles;
        let paths = |_| Paths { own: Path::starting(start), opened: Path::starting(start) };
        let mut session = Self {
            recording,
            tiles,
            first_core: cores.first().copied().unwrap_or(0),
            first_channel: channels.first().copied().unwrap_or(0),
            first_column: columns.start,
            origin: array.now(),
            cores: cores.iter().map(|_| CoreWatch::new(start)).collect(),
            channels: channels.iter().map(|&it| ChannelWatch::new(array, it, start)).collect(),
            paths: (0..cores.len() + channels.len()).map(paths).collect(),
            peers: Vec::new(),
            control: Control::default(),
            actor: Actor::Firmware,
            latest: None,
            known_locks: BTreeSet::new(),
        };
        session.control.path = Path::starting(start);
        if session.recording.geometry.is_none() {
            session.lay_out(array, columns.len() as u8, &cores, &channels);
        }
        cores.iter().for_each(|&core| session.core_stalls(array, core));
        session
    }

    /// Makes the records of a recording that has none.
    fn lay_out(&mut self, array: &Array, columns: u8, cores: &[usize], channels: &[usize]) {
        let first_dma_column = array.geometry.first_dma_column.saturating_sub(self.first_column);
        let core = |&core: &usize| CoreRecord {
            tile: self.coord(array, array.cores[core].tile),
            ..CoreRecord::default()
        };
        let channel = |&channel: &usize| ChannelRecord {
            tile: self.coord(array, array.channels[channel].tile),
            channel: array.channels[channel].id,
            words: 0,
            pulse: Default::default(),
            transfers: 0,
            transfer_cycles: 0,
            lock_cycles: 0,
        };
        self.recording = Recording {
            geometry: Some(Geometry { columns, first_dma_column, ..array.geometry }),
            is_exact: array.options.exact,
            cores: cores.iter().map(core).collect(),
            channels: channels.iter().map(channel).collect(),
            ..Recording::default()
        };
    }

    pub fn end(mut self, array: &Array, mark: Mark) -> Recording {
        let (start, now) = (self.recording.cycles, self.now(array));
        if now > start {
            let working = (0..self.cores.len()).find(|&member| self.is_working(array, member));
            let culprit = (mark == Mark::Failed).then(|| working.or(self.flowing(array))).flatten();
            self.firmware_acts(array, culprit);
            self.trace_routes(array);
            (0..self.cores.len()).for_each(|member| self.finish_core(array, member));
            self.finish_channels(array);
            let command = EventKind::Command(self.recording.commands + 1);
            self.recording.events.push(start..now, command);
        }
        let Self { mut recording, control, .. } = self;
        for (cost, cycles) in control.path.parts {
            *recording.critical.entry(cost).or_default() += cycles;
        }
        recording.commands += u64::from(matches!(mark, Mark::Done | Mark::Failed));
        recording.cycles = now;
        recording
    }

    /// The time in the recording.
    pub fn now(&self, array: &Array) -> Time {
        self.recording.cycles + (array.now() - self.origin)
    }

    pub fn coord(&self, array: &Array, tile: usize) -> TileCoord {
        let TileCoord { column, row } = array.tiles[tile].coord;
        TileCoord::new(column.saturating_sub(self.first_column), row)
    }

    pub fn member(&self, client: Client) -> usize {
        match client {
            Client::Core(core) => core - self.first_core,
            Client::Channel(channel) => self.cores.len() + channel - self.first_channel,
        }
    }

    pub fn party(&self, member: usize) -> Party {
        match member.checked_sub(self.cores.len()) {
            Some(channel) => self.recording.channels[channel].party(),
            None => self.recording.cores[member].party(),
        }
    }

    pub fn notice(&mut self, array: &Array, observation: Observation) {
        use Observation::*;
        match observation {
            Issued { core, issue } => self.core_issues(array, core, issue),
            Accessed { core, owner, access } => self.core_accesses(core, owner, access),
            BankStall { core, cycles } => self.core_conflicts(array, core, cycles),
            Stalled { core } => self.core_stalls(array, core),
            StreamWord { core, is_write } => self.core_streams(array, core, is_write),
            CascadeWord { reader: Some(reader), .. } => self.core_reads_cascade(array, reader),
            CascadeWord { reader: None, .. } => {}
            Lock { client, request } => self.lock_changes(array, client, request),
            Write { by, tile, register, value } => self.write(array, by, tile, register, value),
            TaskPushed { channel, is_dropped: false } => self.task_comes(array, channel),
            TaskPushed { .. } => {}
            DescriptorLoaded { channel } => self.descriptor_loads(array, channel),
            TransferBegan { channel } => self.transfer_begins(array, channel),
            Moved { channel, words } => self.words_move(array, channel, words.end - words.start),
            TransferEnded { channel } => self.transfer_ends(array, channel),
            TaskEnded { channel } => self.task_ends(array, channel),
            ChannelStopped { channel } => self.channel_rests(array, channel),
            TileReset { tile } => {
                self.peers.clear();
                self.forget_program(array, tile);
            }
        }
    }

    fn acts(&mut self, array: &Array, member: Option<usize>) {
        self.actor = member.map_or(Actor::Firmware, Actor::Member);
        match member {
            Some(_) => self.latest = member,
            None => self.firmware_acts(array, None),
        }
    }

    fn write(&mut self, array: &Array, by: Writer, tile: usize, register: Register, value: u32) {
        match by {
            Writer::Firmware => self.acts(array, None),
            Writer::Core(core) => self.acts(array, Some(self.member(Client::Core(core)))),
            Writer::ControlPacket => {}
        }
        match register {
            Register::Switch(_) => self.peers.clear(),
            Register::ProgramMemory(_) => self.forget_program(array, tile),
            Register::Lock(LockRegister::Value(lock)) => {
                self.record_lock(array, tile, lock, value as u8);
            }
            Register::Core(CoreRegister::Control) => {
                if let Some(core) = array.tiles[tile].core().filter(|&it| !array.is_started(it)) {
                    self.hand_over(array, self.actor, self.member(Client::Core(core)));
                }
            }
            _ => {}
        }
    }

    fn lock_changes(&mut self, array: &Array, client: Option<Client>, request: LockRequest) {
        let LockRequest { tile, action, operand } = request;
        if action == LockAction::Release || operand.value < 0 {
            let value = array.tiles[tile].locks.value(operand.lock);
            self.record_lock(array, tile, operand.lock, value.wrapping_add_signed(operand.value));
        }
        let Some(client) = client else { return };
        let has_waited = match client {
            Client::Core(core) => self.core_gets_lock(array, core, action),
            Client::Channel(channel) => self.channel_gets_lock(array, channel, request),
        };
        if has_waited {
            self.hand_over(array, self.actor, self.member(client));
        } else {
            self.acts(array, Some(self.member(client)));
        }
    }

    fn record_lock(&mut self, array: &Array, tile: usize, lock: u8, value: u8) {
        let (now, lock) = (self.now(array), self.know_lock(array, tile, lock));
        let value = value & MAX_LOCK_VALUE;
        self.recording.events.push(now..now, EventKind::Lock { lock, value });
    }

    /// Names a lock. The first time, which is before it changes, this records its value.
    pub fn know_lock(&mut self, array: &Array, tile: usize, number: u8) -> LockId {
        let lock = (self.coord(array, tile), number);
        if self.known_locks.insert(lock) {
            let (cycles, value) =
                (self.recording.cycles..self.now(array), array.tiles[tile].locks.value(number));
            self.recording.events.push(cycles, EventKind::Lock { lock, value });
        }
        lock
    }
}
