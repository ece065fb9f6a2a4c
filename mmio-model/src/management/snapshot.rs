//! The state of a partition at the moment when a command fails.

use std::ops::Range;

use bennu_regs::TileCoord;

use crate::account::Deadlock;
use crate::{Array, Fault, Wait, Waiter};

/// What the array knows about a failed command. Columns count from the start of the partition, as
/// they do in the application's own files.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The first fault of any of its tiles.
    pub fault: Option<Fault>,
    /// Who waits on what.
    pub waits: Vec<Wait>,
    /// The cores that wait for nothing, each with its program counter.
    pub running: Vec<(TileCoord, u32)>,
    /// Why the control code waits, if nothing in the partition can advance.
    pub deadlock: Option<Deadlock>,
}

impl Snapshot {
    pub(super) fn new(
        array: &mut Array,
        columns: Range<u8>,
        mut fault: Option<Fault>,
        deadlock: Option<Deadlock>,
    ) -> Self {
        let mut waits = array.waits(columns.clone());
        let mut running = running_cores(array, columns.clone(), &waits);
        waits.iter_mut().for_each(|wait| wait.obstacle.count_columns_from(columns.start));
        let tiles =
            waits.iter_mut().map(|it| &mut it.tile).chain(fault.as_mut().map(|it| &mut it.tile));
        let tiles = tiles.chain(running.iter_mut().map(|(tile, _)| tile));
        tiles.for_each(|tile| tile.column = tile.column.saturating_sub(columns.start));
        Self { fault, waits, running, deadlock }
    }
}

fn running_cores(array: &Array, columns: Range<u8>, waits: &[Wait]) -> Vec<(TileCoord, u32)> {
    let waits_in = |tile| {
        waits.iter().any(|wait| wait.tile == tile && matches!(wait.waiter, Waiter::Core { .. }))
    };
    let tiles = array.tiles[array.tiles_in(columns)].iter();
    tiles
        .filter_map(|tile| Some((tile.coord, tile.core()?)))
        .filter(|&(tile, core)| array.is_started(core) && !waits_in(tile))
        .map(|(tile, core)| (tile, array.cores[core].core.pc()))
        .collect()
}
