//! What a program has written to the array, without running anything.

use std::collections::{BTreeMap, BTreeSet};

use bennu_abi::code::{DecodeError, Operation, Reader, WordSource};
use bennu_regs::{Channel, Descriptor, DmaRegister, Geometry, Register, Task, TileCoord, TileKind};

/// The registers of the tiles that were written to.
#[derive(Default)]
pub struct ArrayState {
    /// In order of column, then row.
    pub tiles: BTreeMap<TileCoord, TileState>,
}

/// What one tile was given.
pub struct TileState {
    /// Its kind.
    pub kind: TileKind,
    /// Words written to program memory.
    pub program_words: usize,
    /// Words written to data memory.
    pub data_words: usize,
    /// The numbers of the descriptors that were written.
    pub descriptors: BTreeSet<u8>,
    /// The tasks that were queued, in order.
    pub tasks: Vec<(Channel, Task)>,
    registers: BTreeMap<u32, u32>,
}

impl ArrayState {
    /// The state that a PDI leaves.
    pub fn after(mut pdi: &[u8]) -> Result<Self, DecodeError> {
        let mut state = Self::default();
        for step in Reader::pdi(&mut pdi)?.steps(pdi) {
            state.apply(step?.operation, pdi);
        }
        Ok(state)
    }

    /// Carries out the writes of an operation, whose data is in `source`.
    pub fn apply(&mut self, operation: Operation, source: impl WordSource) {
        match operation {
            Operation::Write { address, value } => self.write(address, value, !0),
            Operation::MaskWrite { address, mask, value } => self.write(address, value, mask),
            Operation::BlockWrite { address, data } => {
                for (index, value) in (0..).zip(data.words(source)) {
                    self.write(address.wrapping_add(4 * index), value, !0);
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, address: u32, value: u32, mask: u32) {
        let (coord, offset) = TileCoord::split(address);
        let Some(kind) = Geometry::PHOENIX.kind(coord) else { return };
        let Some(register) = Register::decode(kind, offset) else { return };
        let tile = self.tiles.entry(coord).or_insert_with(|| TileState::new(kind));
        match register {
            Register::ProgramMemory(_) => return tile.program_words += 1,
            Register::DataMemory(_) => return tile.data_words += 1,
            Register::Dma(DmaRegister::Queue(channel)) => {
                tile.tasks.push((channel, Task::decode(kind, value)));
            }
            Register::Dma(DmaRegister::Descriptor { id, .. }) => tile.descriptors.extend([id]),
            _ => {}
        }
        let stored = tile.registers.entry(offset).or_default();
        *stored = *stored & !mask | value & mask;
    }
}

impl TileState {
    fn new(kind: TileKind) -> Self {
        let (descriptors, tasks, registers) = Default::default();
        Self { kind, program_words: 0, data_words: 0, descriptors, tasks, registers }
    }

    /// The last value written to a register, or zero.
    pub fn read(&self, register: Register) -> u32 {
        let offset = register.offset(self.kind);
        offset.and_then(|offset| self.registers.get(&offset)).copied().unwrap_or(0)
    }

    /// The descriptor numbered `id`.
    pub fn descriptor(&self, id: u8) -> Descriptor {
        let word =
            |word| self.read(Register::Dma(DmaRegister::Descriptor { id, word: word as u8 }));
        Descriptor::decode(self.kind, &std::array::from_fn(word))
    }
}
