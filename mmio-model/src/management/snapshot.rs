//! The state of a partition at the moment when a command fails.

use std::ops::Range;

use bennu_regs::TileCoord;

use crate::{Array, Fault, Obstacle, StreamEnd, Wait, Waiter};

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
}

impl Snapshot {
    pub(super) fn new(array: &mut Array, columns: Range<u8>, mut fault: Option<Fault>) -> Self {
        let mut waits = array.waits(columns.clone());
        let mut running = running_cores(array, columns.clone(), &waits);
        let tiles =
            waits.iter_mut().flat_map(tiles_of).chain(fault.as_mut().map(|it| &mut it.tile));
        let tiles = tiles.chain(running.iter_mut().map(|(tile, _)| tile));
        tiles.for_each(|tile| tile.column = tile.column.saturating_sub(columns.start));
        Self { fault, waits, running }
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

/// Every tile that a wait names.
fn tiles_of(wait: &mut Wait) -> Vec<&mut TileCoord> {
    fn tile_of(end: &mut StreamEnd) -> &mut TileCoord {
        let (StreamEnd::Channel { tile, .. } | StreamEnd::Port { tile, .. }) = end;
        tile
    }
    let mut tiles = vec![&mut wait.tile];
    match &mut wait.obstacle {
        Obstacle::Lock { tile, .. } => tiles.push(tile),
        Obstacle::Data { from, .. } => tiles.extend(from.as_mut().map(tile_of)),
        Obstacle::Room { at, .. } => tiles.extend(at.iter_mut().map(tile_of)),
        Obstacle::CascadeData(tile) | Obstacle::CascadeRoom(tile) => tiles.extend(tile),
        _ => {}
    }
    tiles
}
