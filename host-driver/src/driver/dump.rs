//! Reads the firmware's column status dump.

use bennu_abi::message::{PerTileKind, TileInfo};
use bennu_regs::TileKind;

use crate::{CoreStatus, TileStatus};

/// The tiles of the columns that have a bit in `columns`, by column and then row; or `None` if `bytes` are too few.
pub(crate) fn parse(mut bytes: &[u8], layout: &TileInfo, columns: u32) -> Option<Vec<TileStatus>> {
    let mut tiles = Vec::new();
    for column in (0..u32::BITS as u8).filter(|column| columns >> column & 1 != 0) {
        for kind in [TileKind::Compute, TileKind::Memory, TileKind::Interface] {
            let of =
                |it: PerTileKind| usize::from(kind.select(it.interface, it.memory, it.compute));
            for row in (of(layout.first_row)..).take(of(layout.row_count)) {
                let channels = words(&mut bytes, 2 * of(layout.dma_channels))?;
                let events = words(&mut bytes, kind.modules().len() * of(layout.event_registers))?;
                let core = match words(&mut bytes, kind.select(0, 0, 4))?[..] {
                    [status, pc, sp, lr] => Some(CoreStatus { status, pc, sp, lr }),
                    _ => None,
                };
                let locks = bytes.split_off(..of(layout.locks))?.to_vec();
                let (s2mm, mm2s) = channels.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
                tiles.push(TileStatus { column, row: row as u8, core, s2mm, mm2s, events, locks });
            }
        }
    }
    tiles.sort_by_key(|tile| (tile.column, tile.row));
    Some(tiles)
}

fn words(bytes: &mut &[u8], count: usize) -> Option<Vec<u32>> {
    let (words, _) = bytes.split_off(..4 * count)?.as_chunks();
    Some(words.iter().copied().map(u32::from_le_bytes).collect())
}
