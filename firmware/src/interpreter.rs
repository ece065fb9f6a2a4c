//! Carries out the operations of overlays and control code, a short piece at a time.

use bennu_abi::code::{self, Format, Operation, Reader, Span, StateUpdate, Step, TokenWait, txn};
use bennu_regs::management::TokenRecord;
use bennu_regs::{Channel, DmaRegister, Register, TileCoord};

use crate::arguments::{Buffers, Encoding};
use crate::bus::{Bus, Hardware, halves, wide};
use crate::memory::{Region, Space};
use crate::partition::Partition;
use crate::tokens::Tokens;
use crate::{Cause, Location, Program};

/// What operations take on silicon, in nanoseconds at the nominal clock. FIM43-Redeye/xdna-emu
/// measured 100 cycles for a write, 210 for a masked write and 203 for a block of eight words.
mod cost {
    pub const WRITE: u32 = 100;
    pub const MASK_WRITE: u32 = 210;
    pub const BLOCK: u32 = 99;
    pub const BLOCK_WORD: u32 = 13;
    pub const PATCH: u32 = WRITE + MASK_WRITE;
    /// For operations that nobody has measured.
    pub const OTHER: u32 = WRITE;
}

/// The most words of a block that one turn moves.
const WORDS_A_TURN: u32 = 256;
/// The entries of a scratchpad's state table.
const STATE_ENTRIES: usize = 32;
/// The part of a descriptor's word 2 that continues the address in word 1.
const ADDRESS_HIGH: u32 = 0xFFFF;

/// How a turn of a program ended.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    /// It has more to do.
    Progressed,
    /// It cannot go on until a token arrives.
    AwaitsToken,
    /// It cannot go on until a register changes.
    AwaitsRegister,
    /// It asks for this overlay before it goes on.
    Loads(Region),
    /// It has ended.
    Ended,
}

/// What the operations of one command keep between them.
#[derive(Default)]
pub(crate) struct Variables {
    buffers: Buffers,
    scratchpad: Region,
    state: [u32; STATE_ENTRIES],
    /// The part of the debug buffer that has not been written.
    debug: Region,
}

impl Variables {
    pub fn new(buffers: Buffers, debug: Region) -> Self {
        Self { buffers, debug, ..Self::default() }
    }

    fn entry(&mut self, update: StateUpdate) -> Result<&mut u32, Cause> {
        let index = u32::from(update.entry());
        let entry = self.state.get_mut(index as usize);
        entry.filter(|_| index < self.scratchpad.words()).ok_or(Cause::StateEntry(index))
    }
}

/// Everything that an operation can touch.
pub(crate) struct Machine<'a, 'bus, B> {
    pub hardware: &'a mut Hardware<'bus, B>,
    pub tokens: &'a mut Tokens,
    pub variables: &'a mut Variables,
    pub partition: Partition,
    pub space: Space,
}

/// A program, and how far it has come.
pub(crate) struct Interpreter {
    program: Program,
    code: Region,
    reader: Reader,
    /// The operation in hand.
    step: Option<Step>,
    /// How many of its words or tokens are done.
    done: u32,
}

impl Interpreter {
    pub fn overlay(hardware: &mut Hardware<impl Bus>, pdi: Region) -> Result<Self, Cause> {
        Self::new(Program::Overlay, pdi, Reader::pdi(&mut pdi.source(hardware)))
    }

    pub fn control_code(
        hardware: &mut Hardware<impl Bus>,
        code: Region,
        encoding: Encoding,
    ) -> Result<Self, Cause> {
        let source = &mut code.source(hardware);
        let reader = match encoding {
            Encoding::Legacy => Reader::legacy(source),
            Encoding::Transaction => Reader::transaction(source),
            Encoding::Unknown => Reader::control_code(source),
        };
        Self::new(Program::ControlCode, code, reader)
    }

    fn new(
        program: Program,
        code: Region,
        reader: Result<Reader, code::DecodeError>,
    ) -> Result<Self, Cause> {
        let reader = reader.map_err(|error| Cause::Malformed(program, error))?;
        match reader.format() {
            // Tools have also labelled this array by its architecture, which has a lower number.
            Format::Transaction(header) if header.generation > txn::Header::PHOENIX => {
                Err(Cause::Generation(header.generation))
            }
            _ => Ok(Self { program, code, reader, step: None, done: 0 }),
        }
    }

    pub fn location(&self) -> Option<Location> {
        self.step.map(|step| Location { program: self.program, step })
    }

    /// Works on one operation. Repeating a turn that awaited something has no effect of its own.
    pub fn turn(&mut self, machine: &mut Machine<impl Bus>) -> Result<Turn, Cause> {
        if self.step.is_none() {
            let step = self.reader.next_step(&mut self.code.source(machine.hardware));
            self.step = step.map_err(|error| Cause::Malformed(self.program, error))?;
            self.done = 0;
            if let Some(step) = self.step {
                machine.partition.announce_operation(machine.hardware, step.index);
            }
        }
        match self.step {
            Some(step) => self.execute(machine, step.operation),
            None => Ok(Turn::Ended),
        }
    }

    fn execute(
        &mut self,
        machine: &mut Machine<impl Bus>,
        operation: Operation,
    ) -> Result<Turn, Cause> {
        let (partition, hardware) = (machine.partition, &mut *machine.hardware);
        let cost = match operation {
            Operation::Nop => 0,
            // Phoenix switches contexts only between commands. And AMD's firmware may skip the
            // load of a program that is there already, but loading it again does no harm.
            Operation::Preempt { .. } | Operation::LoadProgram { .. } => cost::OTHER,
            // On silicon, control code that pushes a task into a full queue waits for room.
            Operation::Write { address, .. }
                if self.program == Program::ControlCode
                    && partition.is_full_queue(hardware, address)? =>
            {
                return Ok(Turn::AwaitsRegister);
            }
            Operation::Write { address, value } => {
                partition.write(hardware, address, value)?;
                cost::WRITE
            }
            Operation::MaskWrite { address, mask, value } => {
                partition.write_masked(hardware, address, mask, value)?;
                cost::MASK_WRITE
            }
            Operation::BlockWrite { address, data } => {
                if !self.write_block(machine, address, data)? {
                    return Ok(Turn::Progressed);
                }
                cost::BLOCK
            }
            Operation::Poll { address, mask, value } => {
                if partition.read(hardware, address)? & mask != value {
                    return Ok(Turn::AwaitsRegister);
                }
                cost::OTHER
            }
            Operation::WaitTokens(wait) => {
                if !self.take_tokens(machine, wait)? {
                    return Ok(Turn::AwaitsToken);
                }
                cost::OTHER
            }
            Operation::WaitAnyTokens { tokens, columns } => {
                if !self.take_any_tokens(machine, tokens, columns) {
                    return Ok(Turn::AwaitsToken);
                }
                cost::OTHER
            }
            Operation::Patch { address, buffer, addend } => {
                if let Some(base) = machine.variables.buffers.address(buffer)? {
                    machine.write_address(address, base.wrapping_add(addend))?;
                }
                cost::PATCH
            }
            Operation::WriteDescriptor {
                column,
                columns,
                descriptor,
                buffer,
                increment,
                words,
            } => {
                let mut base = machine.variables.buffers.address(buffer.into())?.unwrap_or(0);
                for column in (column..=u8::MAX).take(columns.max(1).into()) {
                    machine.write_descriptor(TileCoord::new(column, 0), descriptor, words, base)?;
                    base = base.wrapping_add(increment.into());
                }
                cost::BLOCK
            }
            Operation::LoadPdi { bytes, pdi_address, .. } => {
                let pdi = machine.space.buffer(pdi_address, bytes.into());
                pdi.read(hardware, 0)?;
                self.step = None;
                return Ok(Turn::Loads(pdi));
            }
            Operation::CreateScratchpad { bytes, host_address } => {
                machine.create_scratchpad(machine.space.buffer(host_address, bytes.into()))?;
                cost::OTHER
            }
            Operation::UpdateState(update) => {
                let entry = machine.variables.entry(update)?;
                *entry = update.apply(*entry) as u32;
                cost::OTHER
            }
            Operation::UpdateRegister { address, update } => {
                let addend = update.apply(*machine.variables.entry(update)?);
                let low = partition.read(hardware, address)? & !3;
                let high = partition.read(hardware, address.saturating_add(4))?;
                machine.write_address(address, wide(low, high).wrapping_add(addend) & !3)?;
                cost::PATCH
            }
            Operation::StoreScratchpad => {
                machine.variables.scratchpad.write(hardware, &machine.variables.state)?;
                cost::OTHER
            }
            Operation::ReadRegisters { addresses } => {
                if self.done < addresses.len {
                    let address = self.code.skip(addresses.start).read(hardware, self.done)?;
                    let value = partition.read(hardware, address)?;
                    machine.record(&[value])?;
                    machine.hardware.delay_ns(cost::OTHER);
                    self.done = self.done.saturating_add(2);
                    return Ok(Turn::Progressed);
                }
                0
            }
            Operation::RecordTimer { id } => {
                let [low, high] = halves(hardware.now());
                machine.record(&[id, high, low])?;
                cost::OTHER
            }
        };
        machine.hardware.delay_ns(cost);
        self.step = None;
        Ok(Turn::Progressed)
    }

    /// Writes some more of a block, and says whether that was all.
    fn write_block(
        &mut self,
        machine: &mut Machine<impl Bus>,
        address: u32,
        data: Span,
    ) -> Result<bool, Cause> {
        let words = self.done..data.len.min(self.done.saturating_add(WORDS_A_TURN));
        let source = self.code.skip(data.start);
        for index in words.clone() {
            let value = source.read(machine.hardware, index)?;
            let address = address.saturating_add(index.saturating_mul(4));
            machine.partition.write(machine.hardware, address, value)?;
        }
        machine.hardware.delay_ns(cost::BLOCK_WORD.saturating_mul(words.len() as u32));
        self.done = words.end;
        Ok(self.done == data.len)
    }

    /// Takes the tokens that have come, tile by tile, and says whether that was all.
    fn take_tokens(
        &mut self,
        machine: &mut Machine<impl Bus>,
        wait: TokenWait,
    ) -> Result<bool, Cause> {
        let channel = match wait.direction {
            code::Direction::S2mm => Channel::s2mm(wait.channel),
            code::Direction::Mm2s => Channel::mm2s(wait.channel),
        };
        let span = |first: u8, count: u8| (first..=u8::MAX).take(count.max(1).into());
        let tiles = span(wait.column, wait.columns).flat_map(|column| {
            span(wait.row, wait.rows).map(move |row| TileCoord::new(column, row))
        });
        for tile in tiles.skip(self.done as usize) {
            let wanted = TokenRecord { tile: machine.partition.locate(tile)?, channel };
            if !machine.tokens.take(|token| token == wanted) {
                return Ok(false);
            }
            self.done = self.done.saturating_add(1);
        }
        Ok(true)
    }

    /// Takes tokens of any channel in the first `columns`, and says whether there were enough.
    fn take_any_tokens(&mut self, machine: &mut Machine<impl Bus>, count: u8, columns: u8) -> bool {
        let partition = machine.partition;
        // Some versions of aie-rt always write 0 for the columns.
        let wanted = |token: TokenRecord| {
            partition.relative(token.tile).is_some_and(|tile| columns == 0 || tile.column < columns)
        };
        while self.done < count.into() && machine.tokens.take(wanted) {
            self.done = self.done.saturating_add(1);
        }
        self.done == u32::from(count)
    }
}

impl<B: Bus> Machine<'_, '_, B> {
    /// Puts a 48-bit address into the register at `register` and the low half of the next.
    fn write_address(&mut self, register: u32, address: u64) -> Result<(), Cause> {
        let [low, high] = halves(address);
        self.partition.write(self.hardware, register, low)?;
        self.partition.write_masked(self.hardware, register.saturating_add(4), ADDRESS_HIGH, high)
    }

    /// Writes an interface tile's descriptor, with `base` added to its address.
    fn write_descriptor(
        &mut self,
        tile: TileCoord,
        descriptor: u8,
        mut words: [u32; 8],
        base: u64,
    ) -> Result<(), Cause> {
        self.partition.locate(tile)?;
        let [_, low, high, ..] = &mut words;
        let [new_low, new_high] = halves(wide(*low, *high).wrapping_add(base));
        (*low, *high) = (new_low, *high & !ADDRESS_HIGH | new_high & ADDRESS_HIGH);
        for (word, value) in (0..8).zip(words) {
            let register = Register::Dma(DmaRegister::Descriptor { id: descriptor, word });
            if let Some(address) = self.partition.geometry.address(tile, register) {
                self.partition.write(self.hardware, address, value)?;
            }
        }
        self.hardware.delay_ns(const { cost::BLOCK_WORD * 8 });
        Ok(())
    }

    fn create_scratchpad(&mut self, scratchpad: Region) -> Result<(), Cause> {
        for index in 0..scratchpad.words() {
            let entry = self.variables.state.get_mut(index as usize);
            *entry.ok_or(Cause::StateEntry(index))? = scratchpad.read(self.hardware, index)?;
        }
        self.variables.scratchpad = scratchpad;
        Ok(())
    }

    /// Appends to the debug buffer. What does not fit is dropped, as is everything if there is none.
    fn record(&mut self, words: &[u32]) -> Result<(), Cause> {
        let debug = &mut self.variables.debug;
        debug.write(self.hardware, words)?;
        *debug = debug.skip(words.len() as u32);
        Ok(())
    }
}
