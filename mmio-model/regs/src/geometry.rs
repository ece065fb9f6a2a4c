//! The shape of the array: tiles, their kinds, what each holds, and their addresses.

use core::fmt;
use core::ops::Range;

use crate::{Channel, Field, Register};

const COLUMN: Field = Field::new(25, 7);
const ROW: Field = Field::new(20, 5);
const OFFSET: Field = Field::new(0, 20);

/// A device's array. Row 0 holds the interface tiles, then come memory and compute tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Number of columns.
    pub columns: u8,
    /// Rows of memory tiles.
    pub memory_rows: u8,
    /// Rows of compute tiles.
    pub compute_rows: u8,
    /// The interface tiles of the columns before this one have no DMA and no locks.
    pub first_dma_column: u8,
    /// The array's nominal clock.
    pub clock_hz: u64,
}

impl Geometry {
    /// Phoenix and Hawk Point (XDNA 1).
    pub const PHOENIX: Self = Self {
        columns: 5,
        memory_rows: 1,
        compute_rows: 4,
        first_dma_column: 1,
        clock_hz: 1_000_000_000,
    };

    /// Number of rows, of all kinds.
    pub const fn rows(&self) -> u8 {
        self.first_compute_row() + self.compute_rows
    }

    /// The lowest row of compute tiles.
    pub const fn first_compute_row(&self) -> u8 {
        1 + self.memory_rows
    }

    /// The rows that hold tiles of `kind`.
    pub const fn rows_of(&self, kind: TileKind) -> Range<u8> {
        match kind {
            TileKind::Interface => 0..1,
            TileKind::Memory => 1..self.first_compute_row(),
            TileKind::Compute => self.first_compute_row()..self.rows(),
        }
    }

    /// The kind of `tile`, or `None` outside the array.
    pub const fn kind(&self, tile: TileCoord) -> Option<TileKind> {
        if tile.column >= self.columns || tile.row >= self.rows() {
            None
        } else if tile.row == 0 {
            Some(TileKind::Interface)
        } else if tile.row < self.first_compute_row() {
            Some(TileKind::Memory)
        } else {
            Some(TileKind::Compute)
        }
    }

    /// Whether `tile` exists and has a DMA and locks.
    pub const fn has_dma(&self, tile: TileCoord) -> bool {
        self.kind(tile).is_some() && (tile.row > 0 || tile.column >= self.first_dma_column)
    }

    /// Number of tiles.
    pub const fn tile_count(&self) -> usize {
        self.columns as usize * self.rows() as usize
    }

    /// The position of `tile` in [`tiles`](Self::tiles).
    pub const fn index(&self, tile: TileCoord) -> usize {
        tile.column as usize * self.rows() as usize + tile.row as usize
    }

    /// Every tile, column by column from the bottom up.
    pub fn tiles(&self) -> impl Iterator<Item = TileCoord> + use<> {
        let rows = self.rows();
        (0..self.columns)
            .flat_map(move |column| (0..rows).map(move |row| TileCoord { column, row }))
    }

    /// The tile beside `tile`, or `None` at the edge of the array.
    pub fn neighbour(&self, tile: TileCoord, side: Side) -> Option<TileCoord> {
        let TileCoord { column, row } = tile;
        let neighbour = match side {
            Side::South => TileCoord::new(column, row.checked_sub(1)?),
            Side::West => TileCoord::new(column.checked_sub(1)?, row),
            Side::North => TileCoord::new(column, row.checked_add(1)?),
            Side::East => TileCoord::new(column.checked_add(1)?, row),
        };
        self.kind(neighbour).map(|_| neighbour)
    }

    /// The array address of a register, or `None` if `tile` is of a kind that lacks it.
    pub fn address(&self, tile: TileCoord, register: Register) -> Option<u32> {
        Some(tile.address(register.offset(self.kind(tile)?)?))
    }

    /// The tile and the register at an array address.
    pub fn decode(&self, address: u32) -> Option<(TileCoord, Register)> {
        let (tile, offset) = TileCoord::split(address);
        Some((tile, Register::decode(self.kind(tile)?, offset)?))
    }
}

/// The position of a tile. It prints as `(column, row)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TileCoord {
    /// Counted from the west.
    pub column: u8,
    /// Counted from the interface tile, northwards.
    pub row: u8,
}

impl TileCoord {
    /// Bytes of address space that a tile takes.
    pub const ADDRESS_SPACE: u32 = OFFSET.max() + 1;

    /// The tile at `column` and `row`.
    pub const fn new(column: u8, row: u8) -> Self {
        Self { column, row }
    }

    /// The array address of `offset` within this tile. Each part is cut to its field.
    pub const fn address(self, offset: u32) -> u32 {
        COLUMN.place(self.column as u32) | ROW.place(self.row as u32) | OFFSET.place(offset)
    }

    /// The tile that an array address names, and the offset within it.
    pub const fn split(address: u32) -> (Self, u32) {
        (Self::new(COLUMN.get(address) as u8, ROW.get(address) as u8), OFFSET.get(address))
    }
}

impl fmt::Display for TileCoord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.column, self.row)
    }
}

/// A side of a tile, in the order in which registers list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// Towards row 0.
    South,
    /// Towards column 0.
    West,
    /// Away from row 0.
    North,
    /// Away from column 0.
    East,
}

impl Side {
    /// Every side, in register order.
    pub const ALL: [Self; 4] = [Self::South, Self::West, Self::North, Self::East];

    /// The side of the neighbour that faces this one.
    pub const fn opposite(self) -> Self {
        Self::ALL[(self as usize + 2) % 4]
    }

    /// The bit of `Tile_Control` that isolates a tile from this side.
    pub const fn isolation(self) -> Field {
        use crate::fields::core::tile_control::*;
        match self {
            Self::South => ISOLATE_FROM_SOUTH,
            Self::West => ISOLATE_FROM_WEST,
            Self::North => ISOLATE_FROM_NORTH,
            Self::East => ISOLATE_FROM_EAST,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["south", "west", "north", "east"][*self as usize])
    }
}

/// The three kinds of tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TileKind {
    /// Row 0, which AMD also calls the shim: its DMA reaches host memory.
    Interface,
    /// A large memory with a DMA, and no core.
    Memory,
    /// A core with its program and data memories.
    Compute,
}

/// Where a memory tile's DMA finds an address or a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    /// The neighbour that has it, or `None` for the tile itself.
    pub side: Option<Side>,
    /// The byte address or the lock number within that tile.
    pub local: u32,
}

impl TileKind {
    /// Every kind, from the bottom of a column up.
    pub const ALL: [Self; 3] = [Self::Interface, Self::Memory, Self::Compute];

    /// Whichever of the three values belongs to this kind.
    pub const fn select<T: Copy>(self, interface: T, memory: T, compute: T) -> T {
        match self {
            Self::Interface => interface,
            Self::Memory => memory,
            Self::Compute => compute,
        }
    }

    /// The modules of the tile, each with its own events, timer and counters.
    pub const fn modules(self) -> &'static [Module] {
        self.select(&[Module::Shim], &[Module::MemoryTile], &[Module::Core, Module::Memory])
    }

    /// The module that holds the DMA and the locks.
    pub const fn dma_module(self) -> Module {
        self.select(Module::Shim, Module::MemoryTile, Module::Memory)
    }

    /// The module that holds the stream switch.
    pub const fn switch_module(self) -> Module {
        self.select(Module::Shim, Module::MemoryTile, Module::Core)
    }

    /// Size of the data memory.
    pub const fn data_bytes(self) -> u32 {
        self.select(0, 512 * 1024, 64 * 1024)
    }

    /// Size of the program memory.
    pub const fn program_bytes(self) -> u32 {
        self.select(0, 0, 16 * 1024)
    }

    /// Number of locks.
    pub const fn locks(self) -> u8 {
        self.select(16, 64, 16)
    }

    /// Number of locks that can be watched for events at once.
    pub const fn lock_selectors(self) -> u8 {
        self.select(6, 8, 8)
    }

    /// Number of DMA channels in each direction.
    pub const fn channels(self) -> u8 {
        self.select(2, 6, 2)
    }

    /// Number of buffer descriptors.
    pub const fn descriptors(self) -> u8 {
        self.select(16, 48, 16)
    }

    /// Number of registers in a descriptor.
    pub const fn descriptor_words(self) -> u8 {
        self.select(8, 8, 6)
    }

    /// Number of dimensions in which a descriptor steps.
    pub const fn dimensions(self) -> u8 {
        self.select(3, 4, 3)
    }

    /// The descriptors that `channel` can load. In a memory tile, even channels have the lower
    /// half and odd channels the upper.
    pub const fn descriptors_of(self, channel: Channel) -> Range<u8> {
        let half = self.descriptors() / 2;
        match self {
            Self::Memory if channel.index.is_multiple_of(2) => 0..half,
            Self::Memory => half..self.descriptors(),
            _ => 0..self.descriptors(),
        }
    }

    /// The byte address by which a descriptor names the start of the tile's own memory.
    pub const fn own_memory_base(self) -> u32 {
        self.select(0, self.data_bytes(), 0)
    }

    /// The number by which a descriptor names the tile's own lock 0.
    pub const fn own_lock_base(self) -> u8 {
        self.select(0, self.locks(), 0)
    }

    /// The memory that `channel` reaches at a descriptor's byte `address`, if any.
    pub const fn reach_memory(self, channel: Channel, address: u32) -> Option<Reach> {
        self.reach(channel, address, self.data_bytes())
    }

    /// The lock that `channel` reaches by a descriptor's lock number, if any.
    pub const fn reach_lock(self, channel: Channel, lock: u8) -> Option<Reach> {
        self.reach(channel, lock as u32, self.locks() as u32)
    }

    /// A memory tile sees three windows of `size`: west, its own, and east. Only the first four
    /// channels of each direction are wired to the neighbours (AM020, chapter 5).
    const fn reach(self, channel: Channel, position: u32, size: u32) -> Option<Reach> {
        let Some(window) = position.checked_div(size) else { return None };
        let side = match (self, window, channel.index) {
            (Self::Memory, 0, 0..4) => Some(Side::West),
            (Self::Memory, 2, 0..4) => Some(Side::East),
            (Self::Memory, 1, _) | (Self::Interface | Self::Compute, 0, _) => None,
            _ => return None,
        };
        Some(Reach { side, local: position % size })
    }
}

impl fmt::Display for TileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.select("interface", "memory", "compute"))
    }
}

/// A part of a tile with its own events, timer, counters and trace unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Module {
    /// A compute tile's core and stream switch.
    Core,
    /// A compute tile's data memory, DMA and locks.
    Memory,
    /// All of a memory tile.
    MemoryTile,
    /// All of an interface tile.
    Shim,
}

impl Module {
    /// Whichever of the four values belongs to this module.
    pub const fn select<T: Copy>(self, core: T, memory: T, memory_tile: T, shim: T) -> T {
        match self {
            Self::Core => core,
            Self::Memory => memory,
            Self::MemoryTile => memory_tile,
            Self::Shim => shim,
        }
    }

    /// The kind of tile that holds the module.
    pub const fn kind(self) -> TileKind {
        self.select(TileKind::Compute, TileKind::Compute, TileKind::Memory, TileKind::Interface)
    }

    /// Number of performance counters.
    pub const fn counters(self) -> u8 {
        self.select(4, 2, 4, 2)
    }

    /// Number of memory watchpoints.
    pub const fn watchpoints(self) -> u8 {
        self.select(0, 2, 4, 0)
    }

    /// Number of broadcast switches.
    pub const fn broadcast_switches(self) -> u8 {
        self.select(1, 1, 2, 2)
    }

    /// Number of event status registers, of 32 events each.
    pub const fn status_words(self) -> u8 {
        self.select(4, 4, 6, 4)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.select("core", "memory", "memory tile", "interface"))
    }
}
