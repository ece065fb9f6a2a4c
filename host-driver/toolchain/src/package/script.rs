//! Sequences of register operations, and their encodings.

use bennu_abi::code::{self, Operation, Span, TokenWait, legacy, pdi, txn};
use bennu_abi::command::TRANSLATED_BUFFERS;
use bennu_abi::pci::DMA_HOST_OFFSET;
use bennu_regs::{
    Channel, Descriptor, Direction, DmaRegister, LockRegister, MAX_LOCK_VALUE, Register, Task,
    TileCoord, TileKind,
};

use super::{DEVICE, PackError};

const WORD_BYTES: usize = 4;

/// Operations for the firmware to perform in order: one run's control code, or an overlay's set-up.
///
/// Columns count from the start of the partition, and buffers from the kernel's first.
#[derive(Clone, Debug)]
pub struct Script {
    columns: u8,
    operations: Vec<Operation>,
    /// The words of all block writes.
    data: Vec<u32>,
}

type Added = Result<(), PackError>;

impl Script {
    /// An empty script for a partition `columns` wide.
    pub fn new(columns: u8) -> Result<Self, PackError> {
        if !(1..=DEVICE.columns).contains(&columns) {
            return Err(PackError::Width(columns));
        }
        Ok(Self { columns, operations: Vec::new(), data: Vec::new() })
    }

    /// Adds any operation that carries no data, unchecked.
    pub fn push(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    /// Writes a register.
    pub fn write(&mut self, tile: TileCoord, register: Register, value: u32) -> Added {
        self.push(Operation::Write { address: self.address(tile, register)?, value });
        Ok(())
    }

    /// Changes the bits of a register that `mask` selects.
    pub fn mask_write(
        &mut self,
        tile: TileCoord,
        register: Register,
        mask: u32,
        value: u32,
    ) -> Added {
        self.push(Operation::MaskWrite { address: self.address(tile, register)?, mask, value });
        Ok(())
    }

    /// Waits until the bits of a register that `mask` selects equal `value`.
    pub fn poll(&mut self, tile: TileCoord, register: Register, mask: u32, value: u32) -> Added {
        self.push(Operation::Poll { address: self.address(tile, register)?, mask, value });
        Ok(())
    }

    /// Writes to a tile's data memory from the byte `address`, padded with zeros to whole words.
    pub fn data(&mut self, tile: TileCoord, address: u32, bytes: &[u8]) -> Added {
        self.memory(tile, |offset| Register::DataMemory(address.saturating_add(offset)), bytes)
    }

    /// Writes a core's program memory. The core should be disabled.
    pub fn program(&mut self, tile: TileCoord, bytes: &[u8]) -> Added {
        self.memory(tile, Register::ProgramMemory, bytes)
    }

    /// Sets a lock's value.
    pub fn lock(&mut self, tile: TileCoord, lock: u8, value: u8) -> Added {
        at_most(tile, "a lock's value", value, MAX_LOCK_VALUE)?;
        self.write(tile, Register::Lock(LockRegister::Value(lock)), value.into())
    }

    /// Writes the descriptor numbered `id`.
    pub fn descriptor(&mut self, tile: TileCoord, id: u8, descriptor: &Descriptor) -> Added {
        let kind = self.kind(tile)?;
        let words = descriptor.encode(kind)?;
        self.block(self.descriptor_address(tile, id, 0)?, &words[..kind.descriptor_words().into()]);
        Ok(())
    }

    /// Writes a descriptor of an interface tile, whose address is an offset into a host buffer.
    pub fn host_descriptor(
        &mut self,
        column: u8,
        id: u8,
        buffer: u8,
        descriptor: &Descriptor,
    ) -> Added {
        self.descriptor_address(TileCoord::new(column, 0), id, 0)?;
        let words = descriptor.encode(TileKind::Interface)?;
        self.push(Operation::WriteDescriptor {
            column,
            columns: 1,
            descriptor: id,
            buffer,
            increment: 0,
            words,
        });
        Ok(())
    }

    /// Queues a task on a channel, which starts it.
    pub fn start(&mut self, tile: TileCoord, channel: Channel, task: Task) -> Added {
        at_most(
            tile,
            "a descriptor's number",
            task.descriptor,
            self.kind(tile)?.descriptors() - 1,
        )?;
        self.write(tile, Register::Dma(DmaRegister::Queue(channel)), task.encode())
    }

    /// Writes a [`host_descriptor`](Self::host_descriptor) and starts it, once for each of its
    /// iterations. A transfer to the host issues a token at its end, to [`wait`](Self::wait) for.
    pub fn transfer(
        &mut self,
        column: u8,
        channel: Channel,
        id: u8,
        buffer: u8,
        descriptor: &Descriptor,
    ) -> Added {
        self.host_descriptor(column, id, buffer, descriptor)?;
        let (repeats, token) =
            (descriptor.iteration.wrap - 1, channel.direction == Direction::S2mm);
        self.start(TileCoord::new(column, 0), channel, Task { descriptor: id, repeats, token })
    }

    /// Waits for one task-completion token from a channel.
    pub fn wait(&mut self, tile: TileCoord, channel: Channel) -> Added {
        self.address(tile, Register::Dma(DmaRegister::Queue(channel)))?;
        let direction = match channel.direction {
            Direction::S2mm => code::Direction::S2mm,
            Direction::Mm2s => code::Direction::Mm2s,
        };
        let TileCoord { column, row } = tile;
        self.push(Operation::WaitTokens(TokenWait {
            column,
            row,
            columns: 1,
            rows: 1,
            direction,
            channel: channel.index,
        }));
        Ok(())
    }

    /// The script as transaction control code, for a kernel of [`Convention::Opcode`](crate::Convention).
    pub fn to_transaction(&self, version: txn::Version) -> Result<Vec<u8>, PackError> {
        let mut lowered = Self { operations: Vec::new(), ..self.clone() };
        for &operation in &self.operations {
            match operation {
                Operation::WriteDescriptor {
                    column,
                    columns: 1,
                    descriptor,
                    buffer,
                    words,
                    ..
                } => {
                    let tile = TileCoord::new(column, 0);
                    lowered.block(self.descriptor_address(tile, descriptor, 0)?, &words);
                    // The firmware translates only the first buffers' addresses for the array's DMA.
                    let is_translated = usize::from(buffer) < TRANSLATED_BUFFERS;
                    let offset = Descriptor::decode(TileKind::Interface, &words).address;
                    lowered.push(Operation::Patch {
                        address: self.descriptor_address(tile, descriptor, 1)?,
                        buffer: buffer.into(),
                        addend: offset + if is_translated { 0 } else { DMA_HOST_OFFSET },
                    });
                }
                _ => lowered.push(operation),
            }
        }
        let header = txn::Header::phoenix(version, self.columns);
        bytes_of(|out| txn::write(out, header, &lowered.operations, &lowered.data))
    }

    /// The script as legacy control code, which has no masked writes and no polls.
    pub fn to_legacy(&self) -> Result<Vec<u8>, PackError> {
        let mut lowered = Vec::new();
        for &operation in &self.operations {
            if let Operation::BlockWrite { address, data } = operation
                && let Some(words) = self
                    .data
                    .get(data.start as usize..)
                    .and_then(|rest| rest.get(..data.len as usize))
            {
                let writes = words.iter().zip((address..).step_by(WORD_BYTES));
                lowered.extend(writes.map(|(&value, address)| Operation::Write { address, value }));
            } else {
                lowered.push(operation);
            }
        }
        bytes_of(|out| legacy::write(out, &lowered))
    }

    /// The script as a programmable device image, which can only write.
    pub fn to_pdi(&self) -> Result<Vec<u8>, PackError> {
        bytes_of(|out| pdi::write(out, &self.operations, &self.data))
    }

    /// The same script, after some writes to the data memory of tiles.
    pub(crate) fn after_writes(
        &self,
        writes: impl Iterator<Item = (TileCoord, u32, u32)>,
    ) -> Result<Self, PackError> {
        let mut script = Self { operations: Vec::new(), ..self.clone() };
        for (tile, address, value) in writes {
            script.write(tile, Register::DataMemory(address), value)?;
        }
        script.operations.extend(&self.operations);
        Ok(script)
    }

    pub(super) fn columns(&self) -> u8 {
        self.columns
    }

    pub(super) fn kind(&self, tile: TileCoord) -> Result<TileKind, PackError> {
        let kind = DEVICE.kind(tile).filter(|_| tile.column < self.columns);
        kind.ok_or(PackError::NoTile { tile, columns: self.columns })
    }

    fn address(&self, tile: TileCoord, register: Register) -> Result<u32, PackError> {
        let offset = register.offset(self.kind(tile)?);
        Ok(tile.address(offset.ok_or(PackError::NoRegister { tile, register })?))
    }

    fn descriptor_address(&self, tile: TileCoord, id: u8, word: u8) -> Result<u32, PackError> {
        self.address(tile, Register::Dma(DmaRegister::Descriptor { id, word }))
    }

    /// `word_at` names the word at a byte offset into `bytes`.
    fn memory(
        &mut self,
        tile: TileCoord,
        word_at: impl Fn(u32) -> Register,
        bytes: &[u8],
    ) -> Added {
        // An empty piece may lie at the very end of a memory.
        let Some(last) = bytes.len().checked_sub(1) else { return self.kind(tile).map(drop) };
        let first = self.address(tile, word_at(0))?;
        self.address(tile, word_at((last - last % WORD_BYTES).try_into().unwrap_or(u32::MAX)))?;
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        self.block(first, &bytes.chunks(WORD_BYTES).map(word).collect::<Vec<_>>());
        Ok(())
    }

    fn block(&mut self, address: u32, words: &[u32]) {
        let data = Span { start: self.data.len() as u32, len: words.len() as u32 };
        self.data.extend(words);
        self.push(Operation::BlockWrite { address, data });
    }
}

fn at_most(tile: TileCoord, what: &'static str, value: u8, max: u8) -> Added {
    if value <= max { Ok(()) } else { Err(PackError::TooLarge { tile, what, value, max }) }
}

fn bytes_of(
    write: impl FnOnce(&mut Vec<u32>) -> Result<(), code::EncodeError>,
) -> Result<Vec<u8>, PackError> {
    let mut words = Vec::new();
    write(&mut words)?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}
