//! Reads and writes of the tiles' registers and memories, by whoever makes them.

use bennu_regs::{DmaRegister, Register, TileCoord, TileKind};

use crate::memory::{HostMemory, WORD_BYTES, Word};
use crate::observe::{Observation, Writer};
use crate::{AccessError, Array};

impl Array {
    /// Reads the word at an array address. Some reads act: lock requests, and pops of a count.
    pub fn read(&mut self, address: u32) -> Result<u32, AccessError> {
        let (tile, register) = self.locate(address)?;
        Ok(self.read_register(tile, register))
    }

    /// Writes the word at an array address.
    pub fn write(&mut self, address: u32, value: u32) -> Result<(), AccessError> {
        let (tile, register) = self.locate(address)?;
        self.observe(Observation::Write { by: Writer::Firmware, tile, register, value });
        self.write_register(tile, register, value);
        Ok(())
    }

    /// Reads, or writes `value` to, `offset` in a tile for its core or its control-packet handler.
    /// Returns `None` if there is no register there.
    #[inline(never)]
    pub(crate) fn access_from_within(
        &mut self,
        by: Writer,
        tile: usize,
        offset: u32,
        value: Option<u32>,
        host: &mut dyn HostMemory,
    ) -> Option<u32> {
        let (_, register) = self.locate(self.tiles[tile].coord.address(offset)).ok()?;
        // Streams that are under way depend on neither of these.
        if !matches!(register, Register::Lock(_) | Register::Dma(DmaRegister::Descriptor { .. })) {
            self.settle_all(host);
        }
        let Some(value) = value else { return Some(self.read_register(tile, register)) };
        self.observe(Observation::Write { by, tile, register, value });
        self.write_register(tile, register, value);
        if self.routes_are_due() {
            self.trace_routes();
        }
        Some(value)
    }

    fn locate(&self, address: u32) -> Result<(usize, Register), AccessError> {
        let (tile, offset) = TileCoord::split(address);
        let kind = self.geometry.kind(tile).ok_or(AccessError::NoTile(tile))?;
        let present = |register: &Register| {
            self.geometry.has_dma(tile) || !matches!(register, Register::Dma(_) | Register::Lock(_))
        };
        let register = Register::decode(kind, offset).filter(present);
        Ok((self.geometry.index(tile), register.ok_or(AccessError::NoRegister { tile, offset })?))
    }

    fn read_register(&mut self, tile: usize, register: Register) -> u32 {
        let core = self.tiles[tile].core();
        let live = match register {
            Register::DataMemory(address) => Some(u32::from_le_bytes(*self.word(tile, address))),
            Register::ProgramMemory(address) => core.map(|core| self.read_program(core, address)),
            Register::Dma(register) => self.read_dma(tile, register),
            Register::Lock(register) => self.read_lock(tile, register),
            Register::Core(register) => core.and_then(|core| self.read_core(core, register)),
            Register::File(register) => core.map(|core| self.read_core_file(core, register)),
            Register::Events(module, register) => {
                self.read_events(self.tiles[tile].unit(module), register)
            }
            Register::Switch(_)
            | Register::Interrupt(_)
            | Register::Tile(_)
            | Register::Shim(_) => None,
        };
        live.unwrap_or_else(|| self.tiles[tile].registers.get(register))
    }

    pub(crate) fn write_register(&mut self, tile: usize, register: Register, value: u32) {
        self.stir(tile);
        match (register, self.tiles[tile].core()) {
            (Register::DataMemory(address), _) => *self.word(tile, address) = value.to_le_bytes(),
            (Register::Dma(register), _) => self.write_dma(tile, register, value),
            (Register::Lock(register), _) => self.write_lock(tile, register, value),
            (Register::Switch(register), _) => self.write_switch(tile, register, value),
            (Register::Events(module, register), _) => {
                self.write_events(self.tiles[tile].unit(module), register, value);
            }
            (Register::Interrupt(register), _) => self.write_interrupts(tile, register, value),
            (Register::Tile(register), _) => self.write_tile_control(tile, register, value),
            (Register::Shim(register), _) => self.write_shim_control(tile, register, value),
            (Register::ProgramMemory(at), Some(core)) => self.write_program(core, at, value),
            (Register::Core(register), Some(core)) => self.write_core(core, register, value),
            (Register::File(register), Some(core)) => self.write_core_file(core, register, value),
            (Register::ProgramMemory(_) | Register::Core(_) | Register::File(_), None) => {
                debug_assert_ne!(self.tiles[tile].kind, TileKind::Compute);
            }
        }
    }

    /// The whole data memory of a tile.
    pub(crate) fn data_memory(&mut self, tile: usize) -> &mut [Word] {
        self.memories.of_tile(self.tiles[tile].space, self.tiles[tile].memory_base)
    }

    fn word(&mut self, tile: usize, address: u32) -> &mut Word {
        &mut self.data_memory(tile)[address as usize / WORD_BYTES as usize]
    }
}
