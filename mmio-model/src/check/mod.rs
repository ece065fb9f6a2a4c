//! The checker: an observer that finds mistakes which the hardware lets pass in silence.

mod accesses;
mod dataflow;
mod leftovers;
mod order;
mod output;
mod program;
mod reports;
mod rewrites;
mod session;
mod shadow;
mod stack;

use std::ops::Range;

use bennu_abi::code::Operation;
use bennu_regs::fields::memory_tile::memory_control::MEMORY_ZEROISATION;
use bennu_regs::{
    CoreRegister, DmaRegister, LockAction, LockRegister, MAX_LOCK_VALUE, Port, Register,
    TileRegister,
};

use self::accesses::CoreState;
use self::order::{Actor, Order};
pub use self::output::Checked;
use self::rewrites::Rewrite;
use self::session::{Draft, Session, Sessions};
use self::shadow::Shadow;
use crate::Array;
use crate::account::{FindingKind, Party, Severity};
use crate::locks::{Client, LockRequest};
use crate::observe::{Observation, Observer, Writer};
use crate::waits::Code;

pub(crate) struct Checker {
    sessions: Sessions,
    order: Order,
    shadow: Shadow,
    cores: Vec<CoreState>,
    rewrites: Vec<Rewrite>,
    /// Who wrote a register last. A push into a queue is told after its write.
    writer: Writer,
}

impl Observer for Checker {
    fn notice(&mut self, array: &Array, observation: Observation) {
        match observation {
            Observation::Issued { core, issue } => self.issued(array, core, issue),
            Observation::Accessed { core, owner, access } => {
                self.accessed(array, core, owner, access)
            }
            Observation::Moved { channel, words } => self.moved(array, channel, words),
            Observation::Lock { client, request } => self.lock(array, client, request),
            Observation::Write { by, tile, register, value } => {
                self.write(array, by, tile, register, value);
            }
            Observation::StreamWord { core, is_write: false } => {
                self.order.follow_stream(array, array.cores[core].stream_in, Actor::Core(core));
            }
            Observation::CascadeWord { core, reader: Some(reader) } => {
                self.order.hand_over(Actor::Core(core), Actor::Core(reader));
            }
            Observation::TaskPushed { channel, is_dropped } => {
                self.pushed(array, channel, is_dropped)
            }
            Observation::DescriptorLoaded { channel } => {
                let (tile, id) = (array.channels[channel].tile, array.channels[channel].descriptor);
                self.judge_rewrites(array, |it| (it.tile, it.id) == (tile, id));
            }
            Observation::TransferEnded { channel } => self.order.tick(Actor::Channel(channel)),
            Observation::TaskEnded { channel } if array.channels[channel].task.token => {
                if let Some(session) = self.sessions.of(array, array.channels[channel].tile) {
                    *session.tokens.entry(channel).or_default() += 1;
                }
            }
            Observation::TileReset { tile } => {
                self.shadow.forget(tile);
                self.order.forget_locks(tile);
                self.rewrites.retain(|it| it.tile != tile);
                array.tiles[tile].core().inspect(|&core| self.cores[core] = CoreState::default());
                self.sessions.of(array, tile).map(Session::forget_leftovers);
            }
            _ => {}
        }
    }
}

impl Checker {
    pub fn new(array: &Array) -> Self {
        Self {
            sessions: Sessions::new(array),
            order: Order::new(array),
            shadow: Shadow::new(array),
            cores: array.cores.iter().map(|_| CoreState::default()).collect(),
            rewrites: Vec::new(),
            writer: Writer::Firmware,
        }
    }

    /// Starts a message in the partition of `bank`.
    pub fn begin(&mut self, array: &Array, bank: usize, columns: Range<u8>) {
        self.sessions.begin(array, bank, columns);
    }

    /// Starts one command of the message.
    pub fn begin_code(&mut self, array: &Array, bank: usize, code: &[u8]) {
        let session = self.sessions.at(bank);
        session.code = Code::decode(session.view(array), code);
        session.count_waits(array);
        session.operation = (0, true);
        self.order.learn_all(Actor::Firmware);
    }

    pub fn begin_operation(&mut self, array: &Array, bank: usize, index: u32, in_overlay: bool) {
        let session = self.sessions.at(bank);
        let has_waited = matches!(
            session.operation(),
            Some(
                Operation::WaitTokens(_) | Operation::WaitAnyTokens { .. } | Operation::Poll { .. }
            )
        );
        session.operation = (index, in_overlay);
        if has_waited {
            self.order.learn_all(Actor::Firmware);
            let tiles = session.view(array).tiles();
            self.judge_rewrites(array, |it| tiles.contains(&it.tile));
        }
    }

    /// Ends a message. What one that failed has left behind is lost in the reset that follows.
    pub fn end(&mut self, array: &Array, bank: usize, succeeded: bool) -> Checked {
        let view = self.sessions.at(bank).view(array);
        self.judge_rewrites(array, |it| view.tiles().contains(&it.tile));
        let session = self.sessions.at(bank);
        if succeeded {
            session.find_leftovers(array);
        }
        session.finish(succeeded)
    }

    /// Forgets a partition that has been given up.
    pub fn release(&mut self, bank: usize) {
        *self.sessions.at(bank) = Session::default();
    }

    fn write(&mut self, array: &Array, by: Writer, tile: usize, register: Register, value: u32) {
        self.writer = by;
        if by == Writer::ControlPacket {
            self.order.learn_all(Actor::Firmware);
        }
        match (register, array.tiles[tile].core()) {
            (Register::DataMemory(address), _) => {
                self.stored_by_register(array, tile, address, value)
            }
            (Register::Tile(TileRegister::DataMemoryControl), _)
                if MEMORY_ZEROISATION.is_set(value) =>
            {
                self.shadow.zero(array, tile);
            }
            (Register::Dma(DmaRegister::Descriptor { id, .. }), _) => {
                self.descriptor_written(array, tile, id);
            }
            (Register::Lock(LockRegister::Value(lock)), _) => {
                self.order.set_lock(by.into(), (tile, lock), value as u8 & MAX_LOCK_VALUE);
                if let Some(session) = self.sessions.of(array, tile) {
                    session.lock_changes.remove(&(tile, lock));
                }
            }
            (
                Register::ProgramMemory(_) | Register::Tile(TileRegister::ProgramMemoryControl),
                Some(core),
            ) => {
                self.cores[core].program.forget();
            }
            (Register::Core(CoreRegister::Control), Some(core)) => {
                self.order.hand_over(by.into(), Actor::Core(core));
                if bennu_regs::fields::core::core_control::RESET.is_set(value) {
                    self.cores[core] = CoreState::default();
                    self.shadow.forget_users(tile);
                }
            }
            _ => {}
        }
    }

    fn pushed(&mut self, array: &Array, channel: usize, is_dropped: bool) {
        let tile = array.channels[channel].tile;
        self.judge_rewrites(array, |it| it.tile == tile);
        self.order.hand_over(self.writer.into(), Actor::Channel(channel));
        let Some(session) = self.sessions.of(array, tile) else { return };
        let party = session.writer(array, self.writer, tile);
        if !is_dropped {
            session.pushes.insert(channel, (party, array.now()));
            return;
        }
        let name = session.view(array).channel(channel);
        session.report(array, (FindingKind::QueueOverflow, Severity::Error, tile, channel), || Draft {
            party,
            time: array.now(),
            message: format!("a task is pushed into the full queue of {name:#}, and is lost"),
            notes: Vec::new(),
            help: "a queue holds four tasks: chain the descriptors, use a repeat count, or wait for a task before pushing more",
        });
    }

    fn lock(&mut self, array: &Array, client: Option<Client>, request: LockRequest) {
        let actor = match client {
            Some(Client::Core(core)) => Actor::Core(core),
            Some(Client::Channel(channel)) => Actor::Channel(channel),
            None => {
                self.order.learn_all(Actor::Firmware);
                Actor::Firmware
            }
        };
        self.order.use_lock(actor, request);
        let (tile, lock) = request.lock();
        let Some(session) = self.sessions.of(array, tile).filter(|_| request.change() != 0) else {
            return;
        };
        let party = session.party(array, actor, None);
        let before = array.tiles[tile].locks.value(lock);
        let after = i16::from(before) + i16::from(request.change());
        if request.action == LockAction::Release && !(0..=MAX_LOCK_VALUE.into()).contains(&after) {
            let name = session.view(array).lock((tile, lock));
            let verb = if after < 0 { "underflows" } else { "overflows" };
            session.report(array, (FindingKind::LockOverflow, Severity::Error, tile, lock.into()), || Draft {
                party: party.clone(),
                time: array.now(),
                message: format!("{name} {verb}: it holds {before}, and is released by {}", request.change()),
                notes: vec![format!("a lock holds 0 to {MAX_LOCK_VALUE}; this one now refuses every request")],
                help: "look for a release with no acquire, a wrong amount, or an initial value that is too high",
            });
        }
        session.lock_changes.insert((tile, lock), (party, array.now()));
    }
}

impl Session {
    /// Who writes a register of `tile`.
    fn writer(&self, array: &Array, writer: Writer, tile: usize) -> Party {
        match writer {
            Writer::ControlPacket => {
                Party::Port { tile: self.view(array).tile(tile), name: Port::Control.to_string() }
            }
            _ => self.party(array, writer.into(), None),
        }
    }
}
