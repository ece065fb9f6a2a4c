//! The registers that control a whole tile or column.

use super::WORD;
use super::layout::{in_tile, layout};
use crate::TileKind;
use crate::fields::{core, memory, memory_tile, shim};

/// A register that controls a whole tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileRegister {
    /// `Tile_Control`: isolation from each [side](crate::Side::isolation).
    Isolation,
    /// The clocks of the tile's modules.
    Clocks,
    /// Zeroes the data memory and, in a memory tile, sets how its banks interleave.
    DataMemoryControl,
    /// Zeroes the program memory.
    ProgramMemoryControl,
}

layout! {
    TileRegister, kind: TileKind;
    [Isolation] at in_tile!(kind, core, tile_control);
    [Clocks]
        at in_tile!(kind, core, module_clock_control_0, module_clock_control, module_clock_control);
    [DataMemoryControl]
        at match kind {
            TileKind::Memory => memory_tile::memory_control::OFFSET,
            _ => memory::memory_control::OFFSET,
        },
        if kind != TileKind::Interface;
    [ProgramMemoryControl] at core::memory_control::OFFSET, if kind == TileKind::Compute;
}

/// A register that only interface tiles have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShimRegister {
    /// What feeds the switch's south slaves: see [`ShimLink`](crate::ShimLink).
    Mux,
    /// What the switch's south masters feed.
    Demux,
    /// Holds the column's memory and compute tiles in reset.
    ColumnReset,
    /// The clock of the column's memory and compute tiles.
    ColumnClock,
    /// Holds this tile's DMA and locks in reset.
    NocReset,
    /// The clock of this tile's DMA and locks.
    NocClock,
    /// Whether bus errors are reported to the requester.
    BusConfig,
    /// The destination of a stream, from south 2 up, into a network that Phoenix lacks.
    NocDestination(u8),
    /// The width of streams to programmable logic, which Phoenix lacks.
    Upsizer,
    /// The width of streams from programmable logic.
    Downsizer,
    /// Enables streams from programmable logic.
    DownsizerEnable,
}

layout! {
    ShimRegister, _context: ();
    [Mux] at shim::mux_config::OFFSET;
    [Demux] at shim::demux_config::OFFSET;
    [ColumnReset] at shim::aie_tile_column_reset::OFFSET;
    [ColumnClock] at shim::column_clock_control::OFFSET;
    [NocReset] at shim::module_reset_control_1::OFFSET;
    [NocClock] at shim::module_clock_control_1::OFFSET;
    [BusConfig] at shim::aie_aximm_config::OFFSET;
    [NocDestination(stream)] at shim::noc_interface_aie_to_noc_south2::OFFSET,
        for stream in 4, by WORD;
    [Upsizer] at shim::pl_interface_upsizer_config::OFFSET;
    [Downsizer] at shim::pl_interface_downsizer_config::OFFSET;
    [DownsizerEnable] at shim::pl_interface_downsizer_enable::OFFSET;
}
