//! The names that an xclbin gives to code, for diagnoses and profiles.

use std::sync::Arc;

use bennu_board::account::Party;
use bennu_profile::Function;
use bennu_regs::{TileCoord, TileKind};
use bennu_xclbin::Symbols;

#[derive(Clone, Debug, Default)]
pub(crate) struct Names(Arc<[Function]>);

impl Names {
    pub fn new(symbols: &Symbols) -> Self {
        let functions = symbols.iter().flat_map(|(&(column, row), own)| {
            let ends =
                own.iter().skip(1).map(|it| it.address).chain([TileKind::Compute.program_bytes()]);
            own.iter().zip(ends).map(move |(symbol, end)| Function {
                tile: TileCoord::new(column, row),
                addresses: symbol.address..end,
                name: symbol.name.clone(),
            })
        });
        Self(functions.collect())
    }

    pub fn functions(&self) -> Vec<Function> {
        self.0.to_vec()
    }

    /// Says in which function a core is, if that is known.
    pub fn note(&self, tile: (u8, u8), pc: u32) -> Option<String> {
        let holds =
            |it: &&Function| (it.tile.column, it.tile.row) == tile && it.addresses.contains(&pc);
        let name = &self.0.iter().find(holds)?.name;
        Some(format!("{pc:#x} of tile {tile:?} is in `{}`", name.escape_debug()))
    }

    pub fn note_on(&self, party: &Party) -> Option<String> {
        let Party::Core { tile, pc, .. } = *party else { return None };
        self.note(tile, pc)
    }
}
