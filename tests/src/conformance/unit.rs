//! Where in the array a check works.

use std::fmt;

use super::reference::{self, Module, Register};

/// One module of one tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub column: u8,
    pub row: u8,
    pub module: Module,
}

pub const COLUMNS: u8 = 5;
pub const ROWS: u8 = 6;

// Checks work in the middle of the array, where a tile has all its neighbours.
pub const SHIM: Unit = Unit::at(2, 0);
pub const MEMORY_TILE: Unit = Unit::at(2, 1);
pub const CORE: Unit = Unit::at(2, 3);
pub const MEMORY: Unit = CORE.dma();

/// The module with the DMA and the locks, in each kind of tile.
pub const EACH_DMA: &[Unit] = &[MEMORY, MEMORY_TILE, SHIM];
/// The same, for what interface tiles lack.
pub const EACH_MEMORY: &[Unit] = &[MEMORY, MEMORY_TILE];
pub const EACH_MODULE: &[Unit] = &[CORE, MEMORY, MEMORY_TILE, SHIM];

impl Unit {
    /// The module of a tile that holds its stream switch.
    pub const fn at(column: u8, row: u8) -> Self {
        let module = match row {
            0 => Module::Shim,
            1 => Module::MemoryTile,
            _ => Module::Core,
        };
        Self { column, row, module }
    }

    /// The module of this tile that holds its stream switch.
    pub const fn switch(self) -> Self {
        Self::at(self.column, self.row)
    }

    /// The module of this tile that holds its DMA and locks.
    pub const fn dma(self) -> Self {
        match self.module {
            Module::Core => Self { module: Module::Memory, ..self },
            _ => self,
        }
    }

    /// The switch of the next tile towards `South`, `West`, `North` or `East`.
    pub fn towards(self, side: &str) -> Self {
        match side {
            "South" => Self::at(self.column, self.row - 1),
            "West" => Self::at(self.column - 1, self.row),
            "North" => Self::at(self.column, self.row + 1),
            "East" => Self::at(self.column + 1, self.row),
            _ => panic!("{side} is not a side"),
        }
    }

    /// Whichever of the three values belongs to this unit's kind of tile.
    pub fn by_kind<T>(self, compute: T, memory_tile: T, shim: T) -> T {
        match self.module {
            Module::Core | Module::Memory => compute,
            Module::MemoryTile => memory_tile,
            Module::Shim => shim,
        }
    }

    pub fn is_shim(self) -> bool {
        self.module == Module::Shim
    }

    pub fn address(self, offset: u32) -> u32 {
        u32::from(self.column) << 25 | u32::from(self.row) << 20 | offset
    }

    /// The register called `name`. Where modules name one register differently, `name` lists the
    /// spellings with `|` between them.
    pub fn register(self, name: &str) -> &'static Register {
        let found = name.split('|').find_map(|name| reference::find(self.module, name));
        found.unwrap_or_else(|| panic!("AM025 has no {name} in {:?}", self.module))
    }

    /// The registers whose names begin with `prefix`, by ascending offset.
    pub fn family(self, prefix: &str) -> Vec<&'static Register> {
        reference::family(self.module, prefix)
    }

    /// The number of the event called `name`, which may list spellings likewise.
    pub fn event(self, name: &str) -> u32 {
        let named = |name| reference::events(self.module).find(|event| event.name == name);
        let found = name.split('|').find_map(named);
        found.unwrap_or_else(|| panic!("aie-rt has no {name} in {:?}", self.module)).number
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({}, {})", self.module, self.column, self.row)
    }
}

pub const SIDES: [&str; 4] = ["South", "West", "North", "East"];

pub fn opposite(side: &str) -> &'static str {
    let index = SIDES.iter().position(|known| *known == side).expect("a side");
    SIDES[(index + 2) % 4]
}
