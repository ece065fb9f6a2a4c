//! What the control code waits for.

use bennu_abi::code::Operation;
use bennu_regs::{DmaRegister, LockRegister, Register, TileCoord, table};

use super::inquiry::{Examined, Flaw, Inquiry, Member};
use crate::account::{Awaited, counted};

impl Inquiry<'_> {
    pub(super) fn examine_code(&self) -> Examined {
        let (view, operation) = (self.view, self.step.operation);
        let waiting = |awaits, predicate: String, next| {
            let predicate = format!("(byte {:#x}) {predicate}", self.step.offset);
            Examined::waiting(self.party(Member::Code), awaits, predicate, next)
        };
        match operation {
            Operation::WaitTokens(wait) => {
                let named = view.awaited_channels(wait);
                let lacking = named.iter().find(|&&it| self.tokens_issued(it) < self.waits_for(it));
                let channel = lacking.or(named.first()).copied();
                let next = channel.filter(|&it| self.tokens_to_come(it) > 0).map(Member::Channel);
                let predicate = match channel {
                    Some(it) => format!("waits for a token from {:#}", view.channel(it)),
                    None => format!("is to {operation}"),
                };
                waiting(Awaited::Token, predicate, Vec::from_iter(next))
                    .or_else(|| Flaw::NoToken(channel))
            }
            Operation::WaitAnyTokens { tokens, .. } => {
                let next = view.channels().filter(|&it| self.tokens_to_come(it) > 0);
                let predicate =
                    format!("waits for {} from any channels", counted(tokens.into(), "token"));
                waiting(Awaited::Token, predicate, next.map(Member::Channel).collect())
                    .or_else(|| Flaw::NoToken(None))
            }
            Operation::Poll { address, mask, value } => {
                let holds = self.polled.map(|word| format!("; it holds {word:#x}"));
                let predicate = format!(
                    "polls {} for {value:#x} under mask {mask:#x}{}",
                    self.register_name(address),
                    holds.unwrap_or_default()
                );
                let lock = match view.register(address) {
                    Some((tile, Register::Lock(LockRegister::Value(lock)))) => Some((tile, lock)),
                    Some((tile, Register::Lock(LockRegister::Request(_, it)))) => {
                        Some((tile, it.lock))
                    }
                    _ => None,
                };
                let next = match lock {
                    Some(lock) => self.changers(lock, Member::Code, &|it| it.change() != 0),
                    None => self.writers(address),
                };
                waiting(Awaited::Register, predicate, next)
                    .or_else(|| lock.map_or(Flaw::Unchanging, Flaw::NoReleaser))
            }
            Operation::Write { address, .. } => {
                let next = self.writers(address);
                let predicate =
                    format!("waits for room in the task queue of {}", self.names(&next));
                waiting(Awaited::Register, predicate, next)
            }
            _ => waiting(Awaited::Register, format!("is to {operation}"), Vec::new()),
        }
    }

    /// Those who could change a register that is not a lock's.
    fn writers(&self, address: u32) -> Vec<Member> {
        let view = self.view;
        let Some((tile, register)) = view.register(address) else { return Vec::new() };
        let busy = |it: &usize| !view.is_idle(*it) || view.array.channels[*it].tally.dropped > 0;
        match register {
            Register::Dma(DmaRegister::Status(id) | DmaRegister::Queue(id)) => {
                Vec::from_iter(view.channel_of(tile, id).filter(busy).map(Member::Channel))
            }
            Register::Core(_) => Vec::from_iter(view.array.tiles[tile].core().map(Member::Core)),
            Register::DataMemory(_) | Register::Dma(_) => {
                let cores =
                    self.cores_around(tile).filter(|&it| view.array.cores[it].executed() > 0);
                let channels = view.array.tiles[tile].channels.clone();
                let channels = channels.filter(|&it| !view.sends(it)).filter(busy);
                cores.map(Member::Core).chain(channels.map(Member::Channel)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn register_name(&self, address: u32) -> String {
        let (coord, offset) = TileCoord::split(address);
        let name = self.view.locate(coord).and_then(|tile| {
            let kind = self.view.array.tiles[tile].kind;
            Some(table::registers(kind)[table::position(kind, offset)?].name)
        });
        format!("{} ({offset:#x}) of tile {coord}", name.unwrap_or("the word"))
    }

    /// The tokens that a channel's unfinished tasks would issue. A ring of descriptors never ends.
    pub(super) fn tokens_to_come(&self, index: usize) -> u64 {
        if self.view.loops(index) { 0 } else { self.view.tokens_pending(index) }
    }

    /// The tokens that a channel has issued in this command.
    pub(super) fn tokens_issued(&self, index: usize) -> u64 {
        self.view.array.channels[index].tally.tokens.saturating_sub(self.view.tokens_pending(index))
    }

    /// The waits for a channel's tokens, up to and including the operation in hand.
    pub(super) fn waits_for(&self, channel: usize) -> u64 {
        let waits = self.code.waits(self.view).take_while(|it| it.0 <= self.step.index);
        waits.filter(|it| it.1 == channel).count() as u64
    }
}
