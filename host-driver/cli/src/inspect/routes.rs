//! Stream routes, followed through the switches from each source to where it ends.

use std::collections::HashSet;
use std::fmt::{self, Write};

use bennu_regs::fields::shim::stream_switch_slave_tile_ctrl_slot0 as slot_fields;
use bennu_regs::{
    Channel, Direction, Geometry, MasterConfig, Port, Register, SlaveConfig, Slot, SwitchRegister,
    TileCoord, TileKind,
};

use super::state::{ArrayState, TileState};

/// Appends a line for each circuit, and for each set of packet ids that go the same way.
pub fn describe(report: &mut String, state: &ArrayState) -> fmt::Result {
    writeln!(report, "\n  routes")?;
    for (&coord, tile) in &state.tiles {
        for port in (0..tile.kind.slaves()).filter_map(|index| Port::slave(tile.kind, index)) {
            let is_source = port != Port::Fifo && across(coord, port).is_none();
            if is_source && slave_config(tile, port) != SlaveConfig::Disabled {
                describe_source(report, state, coord, port)?;
            }
        }
    }
    Ok(())
}

fn describe_source(
    report: &mut String,
    state: &ArrayState,
    coord: TileCoord,
    port: Port,
) -> fmt::Result {
    let mut groups: Vec<(Vec<String>, Vec<u8>)> = Vec::new();
    let ids = 0..=slot_fields::ID.max() as u8;
    for id in ids.clone() {
        let ends = follow(state, coord, port, id);
        match groups.iter_mut().find(|(known, _)| *known == ends) {
            Some((_, ids)) => ids.push(id),
            None => groups.push((ends, vec![id])),
        }
    }
    groups.retain(|(ends, _)| !ends.is_empty());
    let source = end_name(coord, state.tiles[&coord].kind, port, Direction::Mm2s);
    if groups.is_empty() {
        writeln!(report, "    {source} -> nowhere")?;
    }
    for (ends, group) in groups {
        write!(report, "    {source} -> {}", ends.join(", "))?;
        if group.len() < ids.len() {
            write!(report, ", for packet ids {group:?}")?;
        }
        writeln!(report)?;
    }
    Ok(())
}

/// The names of the ends that a packet with this `id` reaches from a slave port.
fn follow(state: &ArrayState, coord: TileCoord, port: Port, id: u8) -> Vec<String> {
    let mut ends = Vec::new();
    let mut seen = HashSet::new();
    let mut slaves = vec![(coord, port)];
    while let Some((coord, port)) = slaves.pop() {
        let Some(tile) = state.tiles.get(&coord).filter(|_| seen.insert((coord, port))) else {
            continue;
        };
        for master in masters_fed(tile, port, id) {
            match across(coord, master) {
                Some(next) => slaves.push(next),
                None if master == Port::Fifo => slaves.push((coord, Port::Fifo)),
                None => ends.push(end_name(coord, tile.kind, master, Direction::S2mm)),
            }
        }
    }
    ends.sort();
    ends
}

fn masters_fed(tile: &TileState, port: Port, id: u8) -> Vec<Port> {
    let Some(slave) = port.slave_index(tile.kind) else { return Vec::new() };
    let read = |register| tile.read(Register::Switch(register));
    let rule = (0..Slot::PER_SLAVE)
        .filter_map(|slot| Slot::decode(read(SwitchRegister::Slot { slave, slot })))
        .find(|slot| slot.matches(id));
    let mode = slave_config(tile, port);
    let is_fed =
        |&master: &u8| match (mode, MasterConfig::decode(read(SwitchRegister::Master(master)))) {
            (SlaveConfig::Circuit, MasterConfig::Circuit { slave: source }) => source == slave,
            (SlaveConfig::Packet, MasterConfig::Packet { arbiter, selects, .. }) => {
                rule.is_some_and(|rule| rule.arbiter == arbiter && selects >> rule.select & 1 != 0)
            }
            _ => false,
        };
    (0..tile.kind.masters())
        .filter(is_fed)
        .filter_map(|index| Port::master(tile.kind, index))
        .collect()
}

fn slave_config(tile: &TileState, port: Port) -> SlaveConfig {
    let register = port.slave_index(tile.kind).map(SwitchRegister::Slave).map(Register::Switch);
    SlaveConfig::decode(register.map_or(0, |register| tile.read(register)))
}

/// The tile and port at the other end of a wire between switches.
fn across(coord: TileCoord, port: Port) -> Option<(TileCoord, Port)> {
    let (side, facing) = port.facing()?;
    Some((Geometry::PHOENIX.neighbour(coord, side)?, facing))
}

fn end_name(coord: TileCoord, kind: TileKind, port: Port, direction: Direction) -> String {
    let mut channels = Channel::all(kind).filter(|channel| channel.direction == direction);
    match channels.find(|&channel| Port::of_channel(kind, channel) == Some(port)) {
        Some(channel) => format!("{coord} {channel}"),
        None => format!("{coord} {port}"),
    }
}
