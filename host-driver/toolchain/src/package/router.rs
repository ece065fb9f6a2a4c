//! Finds paths for streams through the ports that are still free.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::LazyLock;

use bennu_regs::{Port, TileCoord, TileKind};

use super::DEVICE;

/// Where a stream starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The tile.
    pub tile: TileCoord,
    /// The port of its switch. [`Port::Dma`] names an interface tile's channels too.
    pub port: Port,
}

impl Endpoint {
    /// The MM2S channel of this number where a stream starts, and the S2MM channel where it ends.
    pub const fn dma(tile: TileCoord, channel: u8) -> Self {
        Self { tile, port: Port::Dma(channel) }
    }

    /// A core's own stream.
    pub const fn core(tile: TileCoord) -> Self {
        Self { tile, port: Port::Core }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of tile {}", self.port, self.tile)
    }
}

/// The ports of each kind of tile.
static MASTERS: LazyLock<[Vec<Port>; 3]> = LazyLock::new(|| ports(Port::master));
static SLAVES: LazyLock<[Vec<Port>; 3]> = LazyLock::new(|| ports(Port::slave));

fn ports(numbered: fn(TileKind, u8) -> Option<Port>) -> [Vec<Port>; 3] {
    TileKind::ALL.map(|kind| (0..).map_while(|index| numbered(kind, index)).collect())
}

/// A port of some tile's switch.
pub(crate) type Place = (TileCoord, Port);

/// One connection: a slave port, and the master port of the same switch that copies it.
pub(crate) type Hop = (Place, Port);

/// The shortest path from any of the slave ports `sources` to the master port `sink`, last hop first.
pub(crate) fn shortest_path(
    columns: u8,
    is_free: impl Fn(Place) -> bool,
    sources: &[Place],
    sink: Place,
) -> Option<Vec<Hop>> {
    let mut reached_by: BTreeMap<Place, Option<Hop>> =
        sources.iter().map(|&source| (source, None)).collect();
    let mut frontier = VecDeque::from(sources.to_vec());
    while let Some(slave @ (tile, entry)) = frontier.pop_front() {
        let kind = DEVICE.kind(tile)?;
        let masters = MASTERS[kind as usize].iter().copied();
        for exit in masters.filter(|&exit| entry.reaches(kind, exit) && is_free((tile, exit))) {
            if (tile, exit) == sink {
                return Some(
                    std::iter::successors(Some((slave, exit)), |(slave, _)| reached_by[slave])
                        .collect(),
                );
            }
            if let Some(next) = across_wire(tile, exit).filter(|(next, _)| next.column < columns)
                && !reached_by.contains_key(&next)
            {
                reached_by.insert(next, Some((slave, exit)));
                frontier.push_back(next);
            }
        }
    }
    None
}

/// The neighbour's slave port that a master port drives.
fn across_wire(tile: TileCoord, master: Port) -> Option<Place> {
    let (side, slave) = master.facing()?;
    let neighbour = DEVICE.neighbour(tile, side)?;
    let kind = DEVICE.kind(neighbour)?;
    SLAVES[kind as usize].contains(&slave).then_some((neighbour, slave))
}
