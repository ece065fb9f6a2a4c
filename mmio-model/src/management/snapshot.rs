//! The state of a partition at the moment when a command fails.

use std::ops::Range;

use bennu_regs::TileCoord;

use crate::{Array, Fault, Obstacle, StreamEnd, Wait};

/// What the array knows about a failed command. Columns count from the start of the partition, as
/// they do in the application's own files.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The first fault of any of its tiles.
    pub fault: Option<Fault>,
    /// Who waits on what.
    pub waits: Vec<Wait>,
}

impl Snapshot {
    pub(super) fn new(array: &Array, columns: Range<u8>, mut fault: Option<Fault>) -> Self {
        let mut waits = array.waits(columns.clone());
        let tiles =
            waits.iter_mut().flat_map(tiles_of).chain(fault.as_mut().map(|it| &mut it.tile));
        tiles.for_each(|tile| tile.column = tile.column.saturating_sub(columns.start));
        Self { fault, waits }
    }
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
