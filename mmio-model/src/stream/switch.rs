//! A tile's stream switch: its configuration, and the numbering of its ports' nodes.

use bennu_regs::{MasterConfig, Port, Register, SlaveConfig, SwitchRegister, TileKind};

use super::ControlHandler;
use super::packets::{Arbiter, Routing};
use crate::Array;
use crate::agenda::{Actor, Role};

/// A compute tile has the most ports.
const MOST_SLAVES: usize = 25;
const MOST_MASTERS: usize = 23;

/// Every port has a node, though words wait only where a route starts, forks or ends.
pub(crate) const NODES_PER_TILE: usize = MOST_SLAVES + MOST_MASTERS;

/// A port of a switch, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Socket {
    Slave(u8),
    Master(u8),
}

impl Socket {
    pub fn node(self, tile: usize) -> usize {
        tile * NODES_PER_TILE
            + match self {
                Self::Slave(slave) => usize::from(slave),
                Self::Master(master) => MOST_SLAVES + usize::from(master),
            }
    }

    /// The tile and the port that `node` belongs to.
    pub fn of(node: usize) -> (usize, Self) {
        let (tile, place) = (node / NODES_PER_TILE, node % NODES_PER_TILE);
        let master = place.checked_sub(MOST_SLAVES);
        (tile, master.map_or(Self::Slave(place as u8), |master| Self::Master(master as u8)))
    }

    /// The node where words from `port` enter the switch of `tile`.
    pub fn entry(tile: usize, kind: TileKind, port: Port) -> Option<usize> {
        port.slave_index(kind).map(|slave| Self::Slave(slave).node(tile))
    }

    /// The node where words leave the switch of `tile` for `port`.
    pub fn exit(tile: usize, kind: TileKind, port: Port) -> Option<usize> {
        port.master_index(kind).map(|master| Self::Master(master).node(tile))
    }
}

pub(crate) struct Master {
    pub port: Port,
    pub config: MasterConfig,
    /// In packet mode, the node where its words wait next.
    pub(super) leads_to: Option<usize>,
}

pub(crate) struct Slave {
    pub port: Port,
    pub config: SlaveConfig,
    pub routing: Routing,
    /// A bit for each master that copies it in circuit mode.
    pub(super) copiers: u32,
}

pub(crate) struct Switch {
    pub masters: Vec<Master>,
    pub slaves: Vec<Slave>,
    /// Slots can name eight, of which silicon has six.
    pub(super) arbiters: [Arbiter; 8],
}

impl Switch {
    pub fn new(kind: TileKind) -> Self {
        let master = |port| Master { port, config: MasterConfig::Disabled, leads_to: None };
        let slave = |port| Slave {
            port,
            config: SlaveConfig::Disabled,
            routing: Routing::Idle,
            copiers: 0,
        };
        Self {
            masters: (0..).map_while(|index| Port::master(kind, index)).map(master).collect(),
            slaves: (0..).map_while(|index| Port::slave(kind, index)).map(slave).collect(),
            arbiters: Default::default(),
        }
    }

    fn find_copiers(&mut self, kind: TileKind) {
        self.slaves.iter_mut().for_each(|slave| slave.copiers = 0);
        for (index, master) in self.masters.iter().enumerate() {
            if let MasterConfig::Circuit { slave } = master.config
                && let Some(slave) = self.slaves.get_mut(usize::from(slave))
                && slave.port.reaches(kind, master.port)
            {
                slave.copiers |= 1 << index;
            }
        }
    }
}

impl Array {
    pub(crate) fn write_switch(&mut self, index: usize, register: SwitchRegister, word: u32) {
        let tile = &mut self.tiles[index];
        let value = tile.registers.write(Register::Switch(register), word);
        match register {
            SwitchRegister::Master(master) => {
                tile.switch.masters[usize::from(master)].config = MasterConfig::decode(value);
                tile.switch.find_copiers(tile.kind);
            }
            SwitchRegister::Slave(slave) => {
                tile.switch.slaves[usize::from(slave)].config = SlaveConfig::decode(value);
            }
            SwitchRegister::MergeControl(arbiter) => {
                tile.switch.arbiters[usize::from(arbiter)].merged = 0;
            }
            SwitchRegister::Slot { .. } | SwitchRegister::MergeTurns { .. } => {}
            SwitchRegister::ParityInjection if value != 0 => {
                return self.unmodelled(index, Register::Switch(register), "parity injection");
            }
            SwitchRegister::EventPorts(_) => return self.review_taps(index),
            _ => return,
        }
        self.routes_stale = true;
    }

    /// Disables every port of a tile's switch, and empties its FIFOs.
    pub(crate) fn reset_switch(&mut self, tile: usize) {
        self.tiles[tile].switch = Switch::new(self.tiles[tile].kind);
        self.tiles[tile].control = ControlHandler::default();
        self.agenda.cancel(Actor::new(Role::Control, tile));
        self.remove_taps(tile);
        for node in tile * NODES_PER_TILE..(tile + 1) * NODES_PER_TILE {
            self.flows.clear(node);
            self.agenda.cancel(Actor::new(Role::Router, node));
        }
        self.routes_stale = true;
    }
}
