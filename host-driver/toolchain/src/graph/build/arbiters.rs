//! Sets up the switches that packets pass, so that a group's flows keep their turns.

use bennu_regs::fields::core::{
    stream_switch_deterministic_merge_arb0_ctrl::ENABLE,
    stream_switch_deterministic_merge_arb0_slave0_1 as merge,
};
use bennu_regs::{MasterConfig, Port, Register, SlaveConfig, Slot, SwitchRegister, TileCoord};

use super::flows::Turn;
use crate::package::{DEVICE, Hop, Place};
use crate::{PackError, Script};

/// The first arbiters of a switch can serve their slaves in a fixed order.
const MERGING_ARBITERS: u8 = 2;
/// Compares every bit of a packet's id.
const WHOLE_ID: u8 = 0x1F;

/// Ports of one switch that share an arbiter.
#[derive(Clone, Debug)]
pub(super) struct Junction {
    tile: TileCoord,
    arbiter: u8,
    /// In the order of their turns.
    passages: Vec<Passage>,
}

/// How one flow crosses a switch.
#[derive(Clone, Debug)]
struct Passage {
    /// The flow's place in its group, which is its packets' id.
    id: u8,
    packets: u32,
    slave: Port,
    masters: Vec<Port>,
}

impl Passage {
    fn touches(&self, other: &Self) -> bool {
        self.slave == other.slave || self.masters.iter().any(|port| other.masters.contains(port))
    }
}

impl Junction {
    /// Each slave that has a turn, and its packets.
    fn turns(&self) -> Vec<(Port, u32)> {
        let runs = self.passages.chunk_by(|a, b| a.slave == b.slave);
        runs.map(|run| (run[0].slave, run.iter().map(|passage| passage.packets).sum())).collect()
    }

    /// Writes the switch's registers. `is_sink` tells the ports where packets lose their headers.
    pub fn write(
        &self,
        script: &mut Script,
        is_sink: impl Fn(Place) -> bool,
    ) -> Result<(), PackError> {
        let Self { tile, arbiter, .. } = *self;
        let no_port = |port| PackError::NoPort { tile, port };
        let slave = |port: Port| {
            DEVICE.kind(tile).and_then(|kind| port.slave_index(kind)).ok_or(no_port(port))
        };
        let mut write = |register, value| script.write(tile, Register::Switch(register), value);
        for &Passage { id, slave: port, ref masters, .. } in &self.passages {
            let slot = Slot { id, mask: WHOLE_ID, arbiter, select: id };
            write(SwitchRegister::Slot { slave: slave(port)?, slot: id }, slot.encode())?;
            write(SwitchRegister::Slave(slave(port)?), SlaveConfig::Packet.encode())?;
            for &port in masters {
                let users = self.passages.iter().filter(|it| it.masters.contains(&port));
                let selects = users.map(|passage| 1 << passage.id).sum();
                let config =
                    MasterConfig::Packet { arbiter, selects, drop_header: is_sink((tile, port)) };
                let master = DEVICE.kind(tile).and_then(|kind| port.master_index(kind));
                write(SwitchRegister::Master(master.ok_or(no_port(port))?), config.encode())?;
            }
        }
        let turns = self.turns();
        if turns.len() > 1 {
            let fields = [
                (merge::SLAVE_ID_0, merge::PACKET_COUNT_0),
                (merge::SLAVE_ID_1, merge::PACKET_COUNT_1),
            ];
            for (pair, turns) in (0..).zip(turns.chunks(fields.len())) {
                let mut word = 0;
                for (&(port, packets), (id, count)) in turns.iter().zip(fields) {
                    word |= id.place(slave(port)?.into()) | count.place(packets);
                }
                write(SwitchRegister::MergeTurns { arbiter, pair }, word)?;
            }
            write(SwitchRegister::MergeControl(arbiter), ENABLE.mask())?;
        }
        Ok(())
    }
}

/// Adds the junctions of one group, whose flows go by `trees`. Returns false, and adds none, if the
/// switches have too few arbiters or a packet would need one twice.
pub(super) fn assign(all: &mut Vec<Junction>, turns: &[Turn], trees: &[Vec<Hop>]) -> bool {
    let mut junctions: Vec<Junction> = Vec::new();
    for (id, (turn, hops)) in (0..).zip(turns.iter().zip(trees)) {
        let mut hops = hops.clone();
        hops.sort_unstable();
        for hops in hops.chunk_by(|a, b| a.0 == b.0) {
            let ((tile, slave), masters) = (hops[0].0, hops.iter().map(|hop| hop.1).collect());
            let passage = Passage { id, packets: turn.packets as u32, slave, masters };
            let joined = junctions.extract_if(.., |junction| {
                junction.tile == tile && junction.passages.iter().any(|it| it.touches(&passage))
            });
            let mut passages: Vec<_> = joined.flat_map(|junction| junction.passages).collect();
            passages.push(passage);
            passages.sort_by_key(|passage| passage.id);
            junctions.push(Junction { tile, arbiter: 0, passages });
        }
    }
    let before = all.len();
    for mut junction in junctions {
        let is_free = |&arbiter: &u8| {
            !all.iter().any(|other| (other.tile, other.arbiter) == (junction.tile, arbiter))
        };
        let fit = if junction.turns().len() > 1 { MERGING_ARBITERS } else { Slot::ARBITERS };
        let is_simple = junction.passages.windows(2).all(|pair| pair[0].id != pair[1].id);
        let Some(arbiter) = (0..fit).rev().find(is_free).filter(|_| is_simple) else {
            all.truncate(before);
            return false;
        };
        junction.arbiter = arbiter;
        all.push(junction);
    }
    true
}
