//! The ports of each stream switch, and the contents of their configuration registers.
//!
//! Words enter a switch by a slave port and leave it by a master port.

use core::fmt;

use crate::fields::core::{
    stream_switch_master_config_dma0 as master, stream_switch_slave_config_dma_0 as slave,
    stream_switch_slave_dma_0_slot0 as slot,
};
use crate::fields::shim::{demux_config, mux_config};
use crate::{Channel, Direction, Field, Side, TileKind};

/// What a port of a switch is wired to. It prints as `north 2` or `DMA 0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Port {
    /// The core's stream.
    Core,
    /// A DMA channel: S2MM on a master, MM2S on a slave. An interface tile has none, and
    /// reaches its DMA through south ports: see [`ShimLink`].
    Dma(u8),
    /// Control packets on the master; their responses, and tokens, on the slave.
    Control,
    /// A FIFO from the master back to the slave.
    Fifo,
    /// One of the wires to a neighbour.
    Side(Side, u8),
    /// A trace unit; slaves only. In a compute tile 0 is the core's and 1 the memory module's.
    Trace(u8),
}

/// The ports of a switch in register order, as runs: the first port and how many there are.
type Ports = &'static [(Port, u8)];

const CORE: (Port, u8) = (Port::Core, 1);
const CONTROL: (Port, u8) = (Port::Control, 1);
const FIFO: (Port, u8) = (Port::Fifo, 1);
const DMA: Port = Port::Dma(0);
const TRACE: Port = Port::Trace(0);
const SOUTH: Port = Port::Side(Side::South, 0);
const WEST: Port = Port::Side(Side::West, 0);
const NORTH: Port = Port::Side(Side::North, 0);
const EAST: Port = Port::Side(Side::East, 0);

const fn masters(kind: TileKind) -> Ports {
    kind.select(
        &[CONTROL, FIFO, (SOUTH, 6), (WEST, 4), (NORTH, 6), (EAST, 4)],
        &[(DMA, 6), CONTROL, (SOUTH, 4), (NORTH, 6)],
        &[CORE, (DMA, 2), CONTROL, FIFO, (SOUTH, 4), (WEST, 4), (NORTH, 6), (EAST, 4)],
    )
}

const fn slaves(kind: TileKind) -> Ports {
    kind.select(
        &[CONTROL, FIFO, (SOUTH, 8), (WEST, 4), (NORTH, 4), (EAST, 4), (TRACE, 1)],
        &[(DMA, 6), CONTROL, (SOUTH, 6), (NORTH, 4), (TRACE, 1)],
        &[CORE, (DMA, 2), CONTROL, FIFO, (SOUTH, 6), (WEST, 4), (NORTH, 4), (EAST, 4), (TRACE, 2)],
    )
}

fn list(ports: Ports) -> impl Iterator<Item = Port> {
    ports.iter().flat_map(|&(first, count)| {
        (0..count).map(move |number| match first {
            Port::Dma(_) => Port::Dma(number),
            Port::Side(side, _) => Port::Side(side, number),
            Port::Trace(_) => Port::Trace(number),
            single => single,
        })
    })
}

impl TileKind {
    /// Number of master ports.
    pub fn masters(self) -> u8 {
        masters(self).iter().map(|(_, count)| count).sum()
    }

    /// Number of slave ports.
    pub fn slaves(self) -> u8 {
        slaves(self).iter().map(|(_, count)| count).sum()
    }
}

impl Port {
    /// The master port numbered `index`.
    pub fn master(kind: TileKind, index: u8) -> Option<Self> {
        list(masters(kind)).nth(index.into())
    }

    /// The slave port numbered `index`.
    pub fn slave(kind: TileKind, index: u8) -> Option<Self> {
        list(slaves(kind)).nth(index.into())
    }

    /// This port's number among the masters, if `kind` has it.
    pub fn master_index(self, kind: TileKind) -> Option<u8> {
        list(masters(kind)).position(|port| port == self).map(|index| index as u8)
    }

    /// This port's number among the slaves, if `kind` has it.
    pub fn slave_index(self, kind: TileKind) -> Option<u8> {
        list(slaves(kind)).position(|port| port == self).map(|index| index as u8)
    }

    /// The neighbour that this port leads to, and that neighbour's port at the other end of the
    /// wire: a slave if this is a master, and the reverse.
    pub const fn facing(self) -> Option<(Side, Self)> {
        match self {
            Self::Side(side, number) => Some((side, Self::Side(side.opposite(), number))),
            _ => None,
        }
    }

    /// The port that carries a channel's stream: a master for S2MM and a slave for MM2S.
    pub fn of_channel(kind: TileKind, channel: Channel) -> Option<Self> {
        match kind {
            TileKind::Interface => ShimLink::of(channel).map(|link| link.port),
            _ => (channel.index < kind.channels()).then_some(Self::Dma(channel.index)),
        }
    }

    /// Whether the switch has a path from this slave to `master`. The crossbar is not full; these
    /// are the paths that aie-rt permits (`xaie_ss_aieml.c`).
    pub fn reaches(self, kind: TileKind, master: Self) -> bool {
        use {Side::South, TileKind::*};
        match (kind, self, master) {
            (_, Self::Trace(_), Self::Fifo | Self::Side(South, _)) => true,
            (Compute, Self::Trace(_), Self::Dma(0)) => true,
            (Memory, Self::Trace(_) | Self::Control, Self::Dma(5)) => true,
            (_, Self::Trace(_), _) | (_, Self::Core, Self::Core) => false,
            (_, Self::Control, Self::Control | Self::Dma(_)) => false,
            (_, Self::Dma(from), Self::Dma(to)) => from == to,
            (Interface, Self::Side(South, _), _) => true,
            (Memory, Self::Side(_, from), Self::Side(_, to)) => from == to,
            (_, Self::Side(entry, from), Self::Side(exit, to)) => entry != exit || from == to,
            _ => true,
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core => f.write_str("core"),
            Self::Dma(channel) => write!(f, "DMA {channel}"),
            Self::Control => f.write_str("control"),
            Self::Fifo => f.write_str("FIFO"),
            Self::Side(side, number) => write!(f, "{side} {number}"),
            Self::Trace(unit) => write!(f, "trace {unit}"),
        }
    }
}

/// How an interface tile's DMA channel joins its switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShimLink {
    /// The south port: a master for S2MM, a slave for MM2S.
    pub port: Port,
    /// The field of the demux (S2MM) or mux (MM2S) that must hold [`SELECT_DMA`](Self::SELECT_DMA).
    pub select: Field,
}

impl ShimLink {
    /// The selection that joins a port to the DMA.
    pub const SELECT_DMA: u32 = 1;

    /// The link of `channel`, if an interface tile has that channel.
    pub const fn of(channel: Channel) -> Option<Self> {
        let (number, select) = match (channel.direction, channel.index) {
            (Direction::S2mm, 0) => (2, demux_config::SOUTH2),
            (Direction::S2mm, 1) => (3, demux_config::SOUTH3),
            (Direction::Mm2s, 0) => (3, mux_config::SOUTH3),
            (Direction::Mm2s, 1) => (7, mux_config::SOUTH7),
            _ => return None,
        };
        Some(Self { port: Port::Side(Side::South, number), select })
    }

    /// Whether this value of the mux or demux joins the channel to its port.
    pub const fn is_selected(self, word: u32) -> bool {
        self.select.get(word) == Self::SELECT_DMA
    }
}

/// A master port's configuration register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MasterConfig {
    /// Nothing leaves by the port.
    #[default]
    Disabled,
    /// The port copies one slave.
    Circuit {
        /// That slave's number.
        slave: u8,
    },
    /// The port takes packets from an arbiter.
    Packet {
        /// The arbiter.
        arbiter: u8,
        /// A bit for each value of [`Slot::select`] that the port takes.
        selects: u8,
        /// Whether each packet loses its header.
        drop_header: bool,
    },
}

impl MasterConfig {
    // The parts of the `Configuration` field, which AM025 gives in words.
    const SLAVE: Field = Field::new(0, 5);
    const ARBITER: Field = Field::new(0, 3);
    const SELECTS: Field = Field::new(3, 4);

    /// Reads the register.
    pub const fn decode(word: u32) -> Self {
        if !master::MASTER_ENABLE.is_set(word) {
            Self::Disabled
        } else if master::PACKET_ENABLE.is_set(word) {
            Self::Packet {
                arbiter: Self::ARBITER.get(word) as u8,
                selects: Self::SELECTS.get(word) as u8,
                drop_header: master::DROP_HEADER.is_set(word),
            }
        } else {
            Self::Circuit { slave: Self::SLAVE.get(word) as u8 }
        }
    }

    /// The register's value.
    pub const fn encode(self) -> u32 {
        match self {
            Self::Disabled => 0,
            Self::Circuit { slave } => {
                master::MASTER_ENABLE.mask() | Self::SLAVE.place(slave as u32)
            }
            Self::Packet { arbiter, selects, drop_header } => {
                master::MASTER_ENABLE.mask()
                    | master::PACKET_ENABLE.mask()
                    | master::DROP_HEADER.flag(drop_header)
                    | Self::ARBITER.place(arbiter as u32)
                    | Self::SELECTS.place(selects as u32)
            }
        }
    }
}

/// A slave port's configuration register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlaveConfig {
    /// Nothing enters by the port.
    #[default]
    Disabled,
    /// Words go to every master that names the port.
    Circuit,
    /// Each packet goes where the first [`Slot`] that matches it says.
    Packet,
}

impl SlaveConfig {
    /// Reads the register.
    pub const fn decode(word: u32) -> Self {
        match (slave::SLAVE_ENABLE.is_set(word), slave::PACKET_ENABLE.is_set(word)) {
            (false, _) => Self::Disabled,
            (true, false) => Self::Circuit,
            (true, true) => Self::Packet,
        }
    }

    /// The register's value.
    pub const fn encode(self) -> u32 {
        slave::SLAVE_ENABLE.flag(!matches!(self, Self::Disabled))
            | slave::PACKET_ENABLE.flag(matches!(self, Self::Packet))
    }
}

/// One of a slave port's rules for routing packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    /// The packet id to match.
    pub id: u8,
    /// The bits of the id that are compared.
    pub mask: u8,
    /// The arbiter that the packet asks for.
    pub arbiter: u8,
    /// Chooses among that arbiter's masters.
    pub select: u8,
}

impl Slot {
    /// Number of slots of a slave port.
    pub const PER_SLAVE: u8 = 4;
    /// Number of arbiters in a switch.
    pub const ARBITERS: u8 = 6;

    /// Reads the register; `None` if the slot is not enabled.
    pub const fn decode(word: u32) -> Option<Self> {
        if !slot::ENABLE.is_set(word) {
            return None;
        }
        Some(Self {
            id: slot::ID.get(word) as u8,
            mask: slot::MASK.get(word) as u8,
            arbiter: slot::ARBIT.get(word) as u8,
            select: slot::MSEL.get(word) as u8,
        })
    }

    /// The register's value, with the slot enabled.
    pub const fn encode(self) -> u32 {
        slot::ENABLE.mask()
            | slot::ID.place(self.id as u32)
            | slot::MASK.place(self.mask as u32)
            | slot::ARBIT.place(self.arbiter as u32)
            | slot::MSEL.place(self.select as u32)
    }

    /// Whether the slot applies to packets with this id.
    pub const fn matches(self, id: u8) -> bool {
        (id ^ self.id) & self.mask == 0
    }
}
