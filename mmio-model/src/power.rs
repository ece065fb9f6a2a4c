//! Resets, clocks and isolation.

use std::ops::Range;

use bennu_regs::fields::{core, memory_tile, shim};
use bennu_regs::{Field, Register, ShimRegister, Side, TileCoord, TileKind, TileRegister};

use crate::Array;
use crate::agenda::{Actor, Role};
use crate::events::EventUnit;
use crate::observe::Observation;
use crate::tile::{Clocks, Registers};

impl Array {
    /// Puts every tile of `column` back as it was at power-on, and forgets its signals.
    pub fn reset_column(&mut self, column: u8) {
        let tiles = self.tiles_in(column..column.saturating_add(1));
        tiles.for_each(|tile| self.reset_tile(tile));
        self.outbox.discard(column);
    }

    /// Makes `columns` one partition: starts their clocks, and isolates them only from the rest.
    ///
    /// Nothing crosses the partition's two edges until a later partition spans them. `Tile_Control`
    /// would not be enough: it lets streams pass, and the application can write it.
    pub fn open_partition(&mut self, columns: Range<u8>) {
        for (column, edge) in (0..).zip(&mut self.has_west_edge) {
            if (columns.start..=columns.end).contains(&column) {
                *edge = column == columns.start || column == columns.end;
            }
        }
        self.routes_stale = true;
        let with_neighbours = columns.start.saturating_sub(1)..columns.end.saturating_add(1);
        self.tiles_in(with_neighbours).for_each(|tile| self.find_open_neighbours(tile));
        for tile in self.tiles_in(columns.clone()) {
            let TileCoord { column, row } = self.tiles[tile].coord;
            let isolation = Side::West.isolation().flag(column == columns.start)
                | Side::East.isolation().flag(column + 1 == columns.end);
            self.write_tile_control(tile, TileRegister::Isolation, isolation);
            if row == 0 {
                let enable = shim::column_clock_control::CLOCK_BUFFER_ENABLE.mask();
                self.write_shim_control(tile, ShimRegister::ColumnClock, enable);
            }
        }
    }

    pub(crate) fn write_tile_control(&mut self, tile: usize, register: TileRegister, word: u32) {
        const ZEROISE: Field = memory_tile::memory_control::MEMORY_ZEROISATION;
        let zeroes = matches!(
            register,
            TileRegister::DataMemoryControl | TileRegister::ProgramMemoryControl
        );
        let stored = word & !ZEROISE.flag(zeroes);
        self.tiles[tile].registers.write(Register::Tile(register), stored);
        match register {
            TileRegister::Isolation => self.apply_isolation(tile),
            TileRegister::Clocks => self.apply_clocks(tile),
            _ if !ZEROISE.is_set(word) => {}
            TileRegister::DataMemoryControl => self.data_memory(tile).fill([0; 4]),
            TileRegister::ProgramMemoryControl => self.clear_program(tile),
        }
    }

    pub(crate) fn write_shim_control(&mut self, tile: usize, register: ShimRegister, word: u32) {
        let before = self.tiles[tile].registers.get(Register::Shim(register));
        let value = self.tiles[tile].registers.write(Register::Shim(register), word);
        let column = tile..tile + usize::from(self.geometry.rows());
        match register {
            _ if value == before => return,
            ShimRegister::Mux | ShimRegister::Demux => self.routes_stale = true,
            // Whatever is written while a reset is held is lost too.
            ShimRegister::ColumnReset => column.clone().skip(1).for_each(|it| self.reset_tile(it)),
            ShimRegister::NocReset => {
                let in_module = |register| matches!(register, Register::Dma(_) | Register::Lock(_));
                self.tiles[tile].registers.reset(in_module);
                self.reset_dma(tile);
                self.reset_locks(tile);
                self.show_lock_values(tile);
            }
            _ => {}
        }
        column.for_each(|tile| self.apply_clocks(tile));
    }

    fn reset_tile(&mut self, tile: usize) {
        self.observe(Observation::TileReset { tile });
        self.tiles[tile].registers = Registers::new(self.tiles[tile].kind);
        self.reset_dma(tile);
        if let Some(core) = self.tiles[tile].core() {
            self.reset_core_module(core);
        }
        self.reset_locks(tile);
        self.reset_switch(tile);
        self.data_memory(tile).fill([0; 4]);
        for unit in self.tiles[tile].units.clone() {
            self.drive_broadcasts(unit, [[0; 4]; 2]);
            self.units[unit] = EventUnit::new(tile, self.units[unit].module);
            self.agenda.cancel(Actor::new(Role::Events, unit));
            self.agenda.cancel(Actor::new(Role::Trace, unit));
        }
        self.power_on(tile);
    }

    /// Makes everything that follows from a tile's registers agree with their reset values.
    pub(crate) fn power_on(&mut self, tile: usize) {
        self.apply_isolation(tile);
        self.apply_clocks(tile);
        if let Some(core) = self.tiles[tile].core() {
            self.review_observation(core);
            self.show_core_state(core);
        }
        for unit in self.tiles[tile].units.clone() {
            self.units[unit].start(self.agenda.now);
        }
    }

    fn apply_isolation(&mut self, tile: usize) {
        for side in Side::ALL {
            if let Some(neighbour) = self.neighbour(tile, side) {
                self.find_open_neighbours(neighbour);
            }
        }
        self.tiles[tile].units.clone().for_each(|unit| self.review_broadcasts(unit));
    }

    fn find_open_neighbours(&mut self, tile: usize) {
        self.tiles[tile].open_neighbours = Side::ALL.map(|side| {
            let neighbour = self.neighbour(tile, side);
            neighbour.filter(|&it| !self.tiles[it].is_isolated_from(side.opposite()))
        });
    }

    fn apply_clocks(&mut self, tile: usize) {
        let coord = self.tiles[tile].coord;
        let interface = &self.tiles[tile - usize::from(coord.row)].registers;
        let is_set = |register, field: Field| field.is_set(interface.get(Register::Shim(register)));
        let own = self.tiles[tile].registers.get(Register::Tile(TileRegister::Clocks));
        let clocks = if self.tiles[tile].kind == TileKind::Interface {
            use shim::module_clock_control_1::NOC_MODULE_CLOCK_ENABLE;
            use shim::module_reset_control_1::NOC_MODULE_RESET;
            Clocks {
                switch: shim::module_clock_control_0::STREAM_SWITCH_CLOCK_ENABLE.is_set(own),
                dma: is_set(ShimRegister::NocClock, NOC_MODULE_CLOCK_ENABLE)
                    && !is_set(ShimRegister::NocReset, NOC_MODULE_RESET),
                core: false,
            }
        } else {
            use core::module_clock_control::*;
            use shim::column_clock_control::CLOCK_BUFFER_ENABLE;
            let column = is_set(ShimRegister::ColumnClock, CLOCK_BUFFER_ENABLE)
                && !is_set(ShimRegister::ColumnReset, shim::aie_tile_column_reset::RESET);
            Clocks {
                switch: column && STREAM_SWITCH_CLOCK_ENABLE.is_set(own),
                dma: column && MEMORY_MODULE_CLOCK_ENABLE.is_set(own),
                core: column && CORE_MODULE_CLOCK_ENABLE.is_set(own),
            }
        };
        if std::mem::replace(&mut self.tiles[tile].clocks, clocks) != clocks {
            self.routes_stale = true;
            self.tiles[tile].channels.clone().for_each(|channel| self.resume_channel(channel));
            if let Some(core) = self.tiles[tile].core() {
                self.show_core_state(core);
            }
        }
    }

    /// The number of the tile beside `tile`, isolated or not, unless a partition ends there.
    pub(crate) fn neighbour(&self, tile: usize, side: Side) -> Option<usize> {
        let here = self.tiles[tile].coord;
        let there = self.geometry.neighbour(here, side)?;
        let crosses_edge = here.column != there.column
            && self.has_west_edge[usize::from(here.column.max(there.column))];
        (!crosses_edge).then(|| self.geometry.index(there))
    }
}
