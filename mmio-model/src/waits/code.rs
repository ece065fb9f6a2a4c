//! A command's control code, read again to learn what it has done and what it would do.

use bennu_abi::code::{self, Operation, Reader, Step, TokenWait};
use bennu_regs::{Channel, DmaRegister, LockRegister, Register, Task, TileCoord};

use super::view::{LockId, View};
use crate::memory::WORD_BYTES;

/// The operations of control code, as far as they decode.
#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// The writes to task queues and locks: the operation's number, the array address, the value.
    writes: Vec<(u32, u32, u32)>,
}

impl Code {
    pub fn decode(view: View, mut bytes: &[u8]) -> Self {
        use code::WordSource;
        let Ok(reader) = Reader::control_code(&mut bytes) else { return Self::default() };
        let steps: Vec<_> = reader.steps(bytes).map_while(Result::ok).collect();
        let mut writes = Vec::new();
        for step in &steps {
            let mut note = |address, value| {
                if let Some((_, Register::Lock(_) | Register::Dma(DmaRegister::Queue(_)))) =
                    view.register(address)
                {
                    writes.push((step.index, address, value));
                }
            };
            match step.operation {
                Operation::Write { address, value } => note(address, value),
                Operation::MaskWrite { address, mask, value } => note(address, value & mask),
                Operation::BlockWrite { address, data } => (0..data.len).for_each(|word| {
                    let value = bytes.word(data.start + word).unwrap_or(0);
                    note(address.wrapping_add(word * WORD_BYTES as u32), value);
                }),
                _ => {}
            }
        }
        Self { steps, writes }
    }

    /// Each task that it pushes: the operation's number, the channel, and the task.
    pub fn pushes<'a>(&'a self, view: View<'a>) -> impl Iterator<Item = (u32, usize, Task)> + 'a {
        self.writes.iter().filter_map(move |&(index, address, value)| {
            let (tile, Register::Dma(DmaRegister::Queue(id))) = view.register(address)? else {
                return None;
            };
            Some((
                index,
                view.channel_of(tile, id)?,
                Task::decode(view.array.tiles[tile].kind, value),
            ))
        })
    }

    /// The numbers of the operations that set a lock's value.
    pub fn settings(&self, view: View, (tile, lock): LockId) -> Vec<u32> {
        let register = Some((tile, Register::Lock(LockRegister::Value(lock))));
        self.writes.iter().filter(|it| view.register(it.1) == register).map(|it| it.0).collect()
    }

    /// Each token that it waits for by name: the operation's number, and the channel.
    pub fn waits<'a>(&'a self, view: View<'a>) -> impl Iterator<Item = (u32, usize)> + 'a {
        self.steps.iter().flat_map(move |step| {
            let channels = match step.operation {
                Operation::WaitTokens(wait) => view.awaited_channels(wait),
                _ => Vec::new(),
            };
            channels.into_iter().map(|channel| (step.index, channel))
        })
    }
}

impl View<'_> {
    /// The tile and the register at one of the application's array addresses.
    pub fn register(self, address: u32) -> Option<(usize, Register)> {
        let (coord, offset) = TileCoord::split(address);
        let tile = self.locate(coord)?;
        Some((tile, Register::decode(self.array.tiles[tile].kind, offset)?))
    }

    /// The number of a channel, if the tile has it.
    pub fn channel_of(self, tile: usize, id: Channel) -> Option<usize> {
        self.array.tiles[tile].channels.clone().find(|&index| self.array.channels[index].id == id)
    }

    /// The channels that `wait` names, less any that do not exist.
    pub fn awaited_channels(self, wait: TokenWait) -> Vec<usize> {
        let id = match wait.direction {
            code::Direction::S2mm => Channel::s2mm(wait.channel),
            code::Direction::Mm2s => Channel::mm2s(wait.channel),
        };
        let within =
            |at: u8, first, count: u8| at.checked_sub(first).is_some_and(|it| it < count.max(1));
        let named = |&tile: &usize| {
            let (column, row) = self.tile(tile);
            within(column, wait.column, wait.columns) && within(row, wait.row, wait.rows)
        };
        self.tiles().filter(named).filter_map(|tile| self.channel_of(tile, id)).collect()
    }
}
