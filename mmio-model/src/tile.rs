//! What each tile holds for itself, and where its other parts are in the array's lists.

use std::ops::Range;

use bennu_regs::table::{self, Access};
use bennu_regs::{
    Channel, Geometry, MaskAccess, Module, Register, Side, TileCoord, TileKind, TileRegister,
};

use crate::dma::Loaded;
use crate::locks::Locks;
use crate::memory::{Space, TileMemories};
use crate::stream::{ControlHandler, Switch};

pub(crate) struct Tile {
    pub coord: TileCoord,
    pub kind: TileKind,
    pub registers: Registers,
    pub locks: Locks,
    pub switch: Switch,
    pub control: ControlHandler,
    /// Descriptors that have been decoded and not written since.
    pub descriptors: Vec<Option<Loaded>>,
    /// Its DMA channels, in the order of [`Channel::all`].
    pub channels: Range<usize>,
    /// The event units of its modules.
    pub units: Range<usize>,
    /// Where its data memory is, and the word address at which it starts there.
    pub space: Space,
    pub memory_base: u64,
    /// The tile on each side, unless that tile is isolated from this one.
    pub open_neighbours: [Option<usize>; 4],
    pub clocks: Clocks,
}

/// Which parts of a tile are running: clocked, and not held in reset.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Clocks {
    pub switch: bool,
    pub dma: bool,
    pub core: bool,
}

impl Tile {
    /// The tile that comes after `previous` in [`Geometry::tiles`].
    pub fn new(geometry: &Geometry, coord: TileCoord, previous: Option<&Self>) -> Option<Self> {
        let kind = geometry.kind(coord)?;
        let after = |end: Option<usize>, count| end.unwrap_or(0)..end.unwrap_or(0) + count;
        let channels = if geometry.has_dma(coord) { Channel::all(kind).count() } else { 0 };
        let level = usize::from(coord.row - geometry.rows_of(kind).start);
        let column = usize::from(coord.column);
        let (space, memory_tiles_before) = match kind {
            TileKind::Interface => (Space::Host(coord.column), 0),
            TileKind::Memory => (Space::Shared, level * usize::from(geometry.columns) + column),
            TileKind::Compute => {
                (Space::Data(column * usize::from(geometry.compute_rows) + level), 0)
            }
        };
        Some(Self {
            coord,
            kind,
            registers: Registers::new(kind),
            locks: Locks::new(kind),
            switch: Switch::new(kind),
            control: ControlHandler::default(),
            descriptors: Vec::new(),
            channels: after(previous.map(|tile| tile.channels.end), channels),
            units: after(previous.map(|tile| tile.units.end), kind.modules().len()),
            space,
            memory_base: memory_tiles_before as u64 * TileMemories::MEMORY_TILE_WORDS,
            open_neighbours: [None; 4],
            clocks: Clocks::default(),
        })
    }

    /// The number of its core.
    pub fn core(&self) -> Option<usize> {
        match self.space {
            Space::Data(core) => Some(core),
            _ => None,
        }
    }

    pub fn channel(&self, channel: Channel) -> usize {
        self.channels.start + channel.position(self.kind)
    }

    pub fn unit(&self, module: Module) -> usize {
        self.units.start + usize::from(module == Module::Memory)
    }

    /// The event unit of the module that holds the DMA and the locks.
    pub fn dma_unit(&self) -> usize {
        self.units.end - 1
    }

    /// The event unit of the module that holds the switch and any core.
    pub fn switch_unit(&self) -> usize {
        self.units.start
    }

    pub fn is_isolated_from(&self, side: Side) -> bool {
        side.isolation().is_set(self.registers.get(Register::Tile(TileRegister::Isolation)))
    }
}

/// The contents of a tile's registers, with the access types and reset values of AM025.
pub(crate) struct Registers {
    kind: TileKind,
    /// In the order of [`table::registers`]; empty until something is written.
    values: Vec<u32>,
}

impl Registers {
    pub fn new(kind: TileKind) -> Self {
        Self { kind, values: Vec::new() }
    }

    fn position(&self, register: Register) -> Option<usize> {
        table::position(self.kind, register.offset(self.kind)?)
    }

    /// The stored value; zero for a register that the tile lacks.
    pub fn get(&self, register: Register) -> u32 {
        self.position(register).map_or(0, |position| {
            let reset = || table::registers(self.kind)[position].reset();
            self.values.get(position).copied().unwrap_or_else(reset)
        })
    }

    /// Changes a register as the hardware does, whatever its access type.
    pub fn update(&mut self, register: Register, change: impl FnOnce(u32) -> u32) {
        if let Some(position) = self.position(register) {
            let value = self.value_mut(position);
            *value = change(*value);
        }
    }

    /// Changes a register as a bus write does, and returns what it then holds.
    pub fn write(&mut self, register: Register, word: u32) -> u32 {
        let Some(position) = self.position(register) else { return 0 };
        let info = &table::registers(self.kind)[position];
        let (writable, cleared) = (info.mask(Access::ReadWrite), info.mask(Access::WriteToClear));
        let value = self.value_mut(position);
        *value = *value & !writable & !(word & cleared) | word & writable;
        *value
    }

    /// Writes to the read-only register `mask` through one of the registers that reach it.
    pub fn write_mask(&mut self, mask: Register, access: MaskAccess, word: u32) {
        let Some(position) = self.position(mask) else { return };
        let bits = word & table::registers(self.kind)[position].mask(Access::ReadOnly);
        match access {
            MaskAccess::Set => *self.value_mut(position) |= bits,
            MaskAccess::Clear => *self.value_mut(position) &= !bits,
            MaskAccess::Value => _ = self.write(mask, word),
        }
    }

    /// Puts the registers that `chosen` picks back to their reset values.
    pub fn reset(&mut self, chosen: impl Fn(Register) -> bool) {
        for (value, info) in self.values.iter_mut().zip(table::registers(self.kind)) {
            if Register::decode(self.kind, info.offset).is_some_and(&chosen) {
                *value = info.reset();
            }
        }
    }

    fn value_mut(&mut self, position: usize) -> &mut u32 {
        if self.values.is_empty() {
            self.values.extend(table::registers(self.kind).iter().map(table::RegisterInfo::reset));
        }
        &mut self.values[position]
    }
}
