//! Traces the switches' configuration into trees of nodes.
//!
//! A route gets a node only where words start, fork, meet an arbiter or end. Each node stands for
//! all the FIFOs since the one before it. Depths and latencies are those of AM020, chapter 2, with
//! the ends as measured on silicon (xdna-emu, "dma-stream-resources").

use bennu_regs::{
    Direction, MasterConfig, Port, Register, ShimLink, ShimRegister, Side, SlaveConfig, TileKind,
};

use super::Socket;
use super::flow::Demand;
use crate::Array;
use crate::agenda::{Actor, Role, Time};

/// The words that a slave port holds.
pub(super) const SLAVE_DEPTH: u64 = 4;

/// The words that a stretch of a route holds, and the cycles that it takes.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    depth: u64,
    latency: Time,
}

impl Stretch {
    const SLAVE: Self = Self { depth: SLAVE_DEPTH, latency: 2 };

    const fn of_master(port: Port) -> Self {
        match port {
            Port::Side(..) => Self { depth: 4, latency: 2 },
            Port::Fifo => Self { depth: 17, latency: 2 },
            Port::Core => Self { depth: 3, latency: 1 },
            _ => Self { depth: 2, latency: 1 },
        }
    }

    const fn then(self, next: Self) -> Self {
        Self { depth: self.depth + next.depth, latency: self.latency + next.latency }
    }
}

/// The words that a core has written and its switch has not taken.
const CORE_OUTPUT_DEPTH: u64 = 3;

/// Likewise for a trace unit: one packet.
const TRACE_OUTPUT_DEPTH: u64 = 8;

/// The words that an MM2S channel has read and its switch has not taken.
const fn staging_depth(kind: TileKind) -> u64 {
    kind.select(832, 32, 28)
}

impl Array {
    /// Whether a switch has changed and there are words that it may concern. An overlay writes
    /// hundreds of switches before it sends any.
    pub(crate) fn routes_are_due(&self) -> bool {
        self.routes_stale && !self.flows.dormant
    }

    /// Must come before words are offered to, or put into, any tree.
    #[inline]
    pub(crate) fn prepare_to_send(&mut self) {
        if self.routes_stale {
            self.trace_routes();
        }
        self.flows.dormant = false;
    }

    /// Rebuilds every tree. All must be settled. Words stay where they are.
    #[inline(never)]
    pub(crate) fn trace_routes(&mut self) {
        self.routes_stale = false;
        self.flows.unlink_all();
        for tile in 0..self.tiles.len() {
            (0..).take(self.tiles[tile].switch.slaves.len()).for_each(|it| self.trace(tile, it));
            for master in (0..).take(self.tiles[tile].switch.masters.len()) {
                let config = self.tiles[tile].switch.masters[usize::from(master)].config;
                let leads_to = matches!(config, MasterConfig::Packet { .. })
                    .then(|| self.follow(tile, master));
                self.tiles[tile].switch.masters[usize::from(master)].leads_to = leads_to;
            }
        }
        (0..self.tiles.len()).for_each(|tile| self.attach_endpoints(tile));
        self.flows.move_latency_to_the_ends();
        (0..self.tiles.len()).for_each(|tile| self.restore_packet_routes(tile));
        self.place_taps();
        // A pipe hides what its sender holds, which taps and exact timing must know.
        if self.taps.is_empty() && !self.options.exact {
            self.channels.iter().for_each(|channel| self.flows.fuse(channel.node));
        }
        self.flows.plan_all(&mut self.agenda);
    }

    fn slave_config(&self, tile: usize, slave: u8) -> SlaveConfig {
        let tile = &self.tiles[tile];
        let config = tile.switch.slaves[usize::from(slave)].config;
        if tile.clocks.switch { config } else { SlaveConfig::Disabled }
    }

    /// The one master to which a slave passes all its words, if they need no node there.
    pub(super) fn passes_straight_to(&self, tile: usize, slave: u8) -> Option<u8> {
        let state = &self.tiles[tile].switch.slaves[usize::from(slave)];
        let wired = match state.port {
            Port::Side(Side::South, _) => self.tiles[tile].kind != TileKind::Interface,
            port => matches!(port, Port::Side(..) | Port::Fifo),
        };
        let straight = wired
            && self.slave_config(tile, slave) == SlaveConfig::Circuit
            && state.copiers.is_power_of_two()
            && self.flows.nodes[Socket::Slave(slave).node(tile)].fifo.is_empty();
        straight.then_some(state.copiers.trailing_zeros() as u8)
    }

    /// Sets what becomes of the words at a slave port.
    fn trace(&mut self, tile: usize, slave: u8) {
        let (node, config) = (Socket::Slave(slave).node(tile), self.slave_config(tile, slave));
        if config == SlaveConfig::Packet {
            self.flows.nodes[node].owner = Some(Actor::new(Role::Router, node));
            return;
        }
        self.flows.nodes[node].owner = None;
        if config == SlaveConfig::Circuit && self.passes_straight_to(tile, slave).is_none() {
            let copiers = self.tiles[tile].switch.slaves[usize::from(slave)].copiers;
            for master in (0..u32::BITS as u8).filter(|master| copiers >> master & 1 != 0) {
                let next = self.follow(tile, master);
                // A ring of circuits has no source, so leaving it open loses nothing.
                self.flows.link(node, next);
            }
        }
        let forks = !self.flows.nodes[node].outputs.is_empty();
        self.flows.ask(node, if forks { Demand::ALL } else { Demand::default() });
    }

    /// Finds the node where the words of a master port wait next, and sizes it.
    fn follow(&mut self, tile: usize, master: u8) -> usize {
        let (node, stretch) = self.stretch_from(tile, master);
        self.flows.size(node, stretch.depth, stretch.latency);
        node
    }

    /// The node where the words of a master port wait next, and the way there.
    pub(super) fn stretch_from(&self, mut tile: usize, mut master: u8) -> (usize, Stretch) {
        let mut stretch = Stretch::default();
        let node = loop {
            let port = self.tiles[tile].switch.masters[usize::from(master)].port;
            stretch = stretch.then(Stretch::of_master(port));
            let Some((next, slave)) = self.wired_to(tile, port) else {
                break Socket::Master(master).node(tile);
            };
            if self.slave_config(next, slave) != SlaveConfig::Disabled {
                stretch = stretch.then(Stretch::SLAVE);
            }
            match self.passes_straight_to(next, slave) {
                Some(onward) => (tile, master) = (next, onward),
                None => break Socket::Slave(slave).node(next),
            }
        };
        (node, stretch)
    }

    /// The tile and the slave at the other end of a master port's wire.
    pub(crate) fn wired_to(&self, tile: usize, master: Port) -> Option<(usize, u8)> {
        let (next, port) = match master.facing() {
            Some((side, port)) => (self.neighbour(tile, side)?, port),
            None => (tile, Some(master).filter(|&port| port == Port::Fifo)?),
        };
        Some((next, port.slave_index(self.tiles[next].kind)?))
    }

    /// Joins a tile's channels, core and control-packet handler to their nodes.
    fn attach_endpoints(&mut self, tile: usize) {
        let kind = self.tiles[tile].kind;
        for index in self.tiles[tile].channels.clone() {
            let (channel, owner) = (&self.channels[index], Actor::new(Role::Channel, index));
            let (node, direction) = (channel.node, channel.id.direction);
            let link = ShimLink::of(channel.id).filter(|_| kind == TileKind::Interface);
            let selector = match direction {
                Direction::S2mm => ShimRegister::Demux,
                Direction::Mm2s => ShimRegister::Mux,
            };
            let selection = || self.tiles[tile].registers.get(Register::Shim(selector));
            let held = channel.is_paused()
                || !self.tiles[tile].clocks.dma
                || link.is_some_and(|link| !link.is_selected(selection()));
            if direction == Direction::S2mm {
                let node = &mut self.flows.nodes[node];
                (node.owner, node.held) = (Some(owner), held);
            } else {
                self.attach_source(node, owner, staging_depth(kind));
                self.flows.nodes[node].inlet.held = held;
            }
        }
        let core = self.tiles[tile].core().map(|core| Actor::new(Role::Core, core));
        let control = Some(Actor::new(Role::Control, tile));
        for (port, owner, depth) in
            [(Port::Core, core, CORE_OUTPUT_DEPTH), (Port::Control, control, 1)]
        {
            if let (Some(owner), Some(entry), Some(exit)) =
                (owner, Socket::entry(tile, kind, port), Socket::exit(tile, kind, port))
            {
                self.attach_source(entry, owner, depth);
                self.flows.nodes[exit].owner = Some(owner);
            }
        }
        for unit in self.tiles[tile].units.clone() {
            self.attach_source(
                self.trace_node(unit),
                Actor::new(Role::Trace, unit),
                TRACE_OUTPUT_DEPTH,
            );
        }
        self.listen_for_control_packets(tile);
    }

    fn attach_source(&mut self, node: usize, owner: Actor, depth: u64) {
        self.flows.nodes[node].inlet.owner = Some(owner);
        self.flows.size(node, depth + Stretch::SLAVE.depth, Stretch::SLAVE.latency);
    }
}
