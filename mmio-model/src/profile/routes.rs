//! The routes of a partition's streams, read from its switches.

use std::collections::BTreeSet;

use bennu_regs::{
    Direction, MasterConfig, Port, Register, SlaveConfig, Slot, SwitchRegister, TileCoord,
};

use super::session::Session;
use super::{Party, Unit};
use crate::Array;
use crate::tile::Tile;

/// The most routes that a recording keeps. One setting of the switches has far fewer.
const MOST_ROUTES: usize = 1024;

/// A packet's id has five bits.
const PACKET_IDS: u8 = 32;

/// Where the words of one source can go.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    /// Where they start.
    pub source: Party,
    /// Where they end.
    pub sinks: BTreeSet<Party>,
    /// The steps from tile to tile.
    pub hops: BTreeSet<(TileCoord, TileCoord)>,
    /// Whether a switch on the way routes by packet, so that not every sink gets every word.
    pub has_packets: bool,
}

impl Session {
    /// Adds the present routes to the recording and finds each member's peers, unless that is done.
    pub fn trace_routes(&mut self, array: &Array) {
        if !self.peers.is_empty() {
            return;
        }
        let members = Vec::from_iter((0..self.paths.len()).map(|member| self.party(member)));
        let member = |party: &Party| members.iter().position(|it| it == party);
        self.peers = vec![BTreeSet::new(); members.len()];
        for tile in self.tiles.clone() {
            for (slave, state) in (0..).zip(&array.tiles[tile].switch.slaves) {
                let unit = unit_at(&array.tiles[tile], state.port, Direction::Mm2s);
                // The others are wires, or carry only tokens and the answers to control packets.
                let is_source =
                    !matches!(unit, Unit::Port(port) if !matches!(port, Port::Trace(_)));
                if !is_source || state.config == SlaveConfig::Disabled {
                    continue;
                }
                let route = self.follow(array, tile, slave, unit);
                let source = member(&route.source);
                let sinks = Vec::from_iter(route.sinks.iter().filter_map(member));
                for &sink in &sinks {
                    // A slow receiver of a circuit holds the others up too.
                    let others = sinks.iter().filter(|&&it| !route.has_packets && it != sink);
                    self.peers[sink].extend(others.chain(&source));
                }
                source.inspect(|&source| self.peers[source].extend(&sinks));
                if !route.sinks.is_empty() && self.recording.routes.len() < MOST_ROUTES {
                    self.recording.routes.insert(route);
                }
            }
        }
    }

    fn follow(&self, array: &Array, tile: usize, slave: u8, unit: Unit) -> Route {
        let source = Party { tile: self.coord(array, tile), unit };
        let mut route =
            Route { source, sinks: BTreeSet::new(), hops: BTreeSet::new(), has_packets: false };
        for id in 0..PACKET_IDS {
            // Each port comes with the way to it, so that a way that leads nowhere is left out.
            let (mut ports, mut seen) = (vec![(tile, slave, Vec::new())], BTreeSet::new());
            while let Some((index, slave, way)) = ports.pop() {
                if !self.tiles.contains(&index) || !seen.insert((index, slave)) {
                    continue;
                }
                let (tile, here) = (&array.tiles[index], self.coord(array, index));
                let config = tile.switch.slaves[usize::from(slave)].config;
                route.has_packets |= config == SlaveConfig::Packet;
                for port in exits(tile, slave, id) {
                    if let Some((next, slave)) = array.wired_to(index, port) {
                        let hop = (next != index).then(|| (here, self.coord(array, next)));
                        ports.push((next, slave, way.iter().copied().chain(hop).collect()));
                    } else {
                        let unit = unit_at(tile, port, Direction::S2mm);
                        route.sinks.insert(Party { tile: here, unit });
                        route.hops.extend(&way);
                    }
                }
            }
            if !route.has_packets {
                break;
            }
        }
        route
    }
}

/// The master ports by which a word from `slave` leaves, if its packet has this `id`.
fn exits(tile: &Tile, slave: u8, id: u8) -> impl Iterator<Item = Port> {
    let entry = &tile.switch.slaves[usize::from(slave)];
    let slot = |slot| tile.registers.get(Register::Switch(SwitchRegister::Slot { slave, slot }));
    let slots = if entry.config == SlaveConfig::Packet { Slot::PER_SLAVE } else { 0 };
    let rule = (0..slots).filter_map(|it| Slot::decode(slot(it))).find(|it| it.matches(id));
    let is_fed = move |config| match config {
        MasterConfig::Circuit { slave: it } => it == slave && entry.config == SlaveConfig::Circuit,
        MasterConfig::Packet { arbiter, selects, .. } => {
            rule.is_some_and(|it| it.arbiter == arbiter && selects >> it.select & 1 != 0)
        }
        MasterConfig::Disabled => false,
    };
    let fed = tile.switch.masters.iter().filter(move |master| is_fed(master.config));
    fed.map(|master| master.port).filter(|&port| entry.port.reaches(tile.kind, port))
}

fn unit_at(tile: &Tile, port: Port, direction: Direction) -> Unit {
    let mut channels = bennu_regs::Channel::all(tile.kind).take(tile.channels.len());
    let channel = channels
        .find(|&it| it.direction == direction && Port::of_channel(tile.kind, it) == Some(port));
    channel.map_or(if port == Port::Core { Unit::Core } else { Unit::Port(port) }, Unit::Channel)
}
