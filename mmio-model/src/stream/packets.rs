//! Packet switching: a slave port reads each header, wins an arbiter, and holds it until TLAST.

use bennu_regs::events::{core, memory_tile};
use bennu_regs::fields::core::{
    stream_switch_deterministic_merge_arb0_ctrl::ENABLE,
    stream_switch_deterministic_merge_arb0_slave0_1 as turns,
};
use bennu_regs::{
    MasterConfig, PacketHeader, Register, SlaveConfig, Slot, SwitchRegister, has_odd_parity,
};

use super::Socket;
use super::flow::{Demand, UNLIMITED};
use crate::agenda::{Actor, Role};
use crate::{Array, Cause, HostMemory};

/// What a packet-switched slave port is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Routing {
    /// It waits for a header.
    Idle,
    /// No slot, or no master, takes the packet with this id.
    Stuck(u8),
    /// It waits for the slot's arbiter.
    Waiting(Slot),
    /// It passes the header to those masters that keep it.
    Header(Slot),
    /// It passes the rest of the packet.
    Body(Slot),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Arbiter {
    holder: Option<u8>,
    /// The slave that is asked first next time.
    next: u8,
    /// Packets passed since deterministic merge was set up.
    pub merged: u64,
}

impl Array {
    #[inline(never)]
    pub(crate) fn run_router(&mut self, node: usize, host: &mut dyn HostMemory) {
        let (tile, Socket::Slave(slave)) = Socket::of(node) else { return };
        if self.flows.nodes[node].owner.is_none() {
            return;
        }
        self.settle(node, host);
        self.stir(tile);
        loop {
            let before = *self.routing(tile, slave);
            let after = self.route(tile, slave, before, host);
            *self.routing(tile, slave) = after;
            if after == before {
                self.flows.nodes[node].watching = after == Routing::Idle;
                return self.plan(node);
            }
        }
    }

    fn routing(&mut self, tile: usize, slave: u8) -> &mut Routing {
        &mut self.tiles[tile].switch.slaves[usize::from(slave)].routing
    }

    /// Takes one step, and returns the state after it.
    fn route(
        &mut self,
        tile: usize,
        slave: u8,
        state: Routing,
        host: &mut dyn HostMemory,
    ) -> Routing {
        let node = Socket::Slave(slave).node(tile);
        match state {
            Routing::Idle => match self.flows.peek(node, self.now()) {
                Some(header) => self.read_header(tile, slave, header),
                None => state,
            },
            Routing::Waiting(slot) if self.arbitrate(tile, slot.arbiter) == Some(slave) => {
                // The words that went ahead of this packet must be where they belong by now.
                let exits: Vec<_> = self.exits(tile, slave, slot).collect();
                exits.iter().for_each(|&(exit, _)| self.settle(exit, host));
                if exits.iter().all(|&(_, keeps_header)| keeps_header) {
                    self.connect(tile, slave, Routing::Body(slot))
                } else if exits.iter().any(|&(_, keeps_header)| keeps_header) {
                    self.connect(tile, slave, Routing::Header(slot))
                } else if let Some((_, false)) = self.flows.take(node, self.now()) {
                    self.connect(tile, slave, Routing::Body(slot))
                } else {
                    self.finish_packet(tile, slot)
                }
            }
            Routing::Header(slot) | Routing::Body(slot)
                if self.flows.nodes[node].demand.words == 0 =>
            {
                self.flows.unlink(node, &mut self.agenda);
                if self.flows.nodes[node].met_last {
                    return self.finish_packet(tile, slot);
                }
                let exits: Vec<_> = self.exits(tile, slave, slot).collect();
                exits.iter().for_each(|&(exit, _)| self.settle(exit, host));
                self.connect(tile, slave, Routing::Body(slot))
            }
            _ => state,
        }
    }

    fn read_header(&mut self, tile: usize, slave: u8, header: u32) -> Routing {
        let error = self.tiles[tile].kind.select(
            None,
            Some(memory_tile::STREAM_PKT_ERROR),
            Some(core::STREAM_PKT_PARITY_ERROR),
        );
        if let Some(event) = error.filter(|_| !has_odd_parity(header)) {
            self.raise(self.tiles[tile].switch_unit(), event);
        }
        let id = PacketHeader::decode(header).tag.id;
        let slot = |slot| Register::Switch(SwitchRegister::Slot { slave, slot });
        (0..Slot::PER_SLAVE)
            .filter_map(|index| Slot::decode(self.tiles[tile].registers.get(slot(index))))
            .find(|slot| slot.matches(id))
            .filter(|&slot| self.exits(tile, slave, slot).next().is_some())
            .map_or(Routing::Stuck(id), |slot| Routing::Waiting(Slot { id, ..slot }))
    }

    /// The nodes to which `slot` sends a packet, and whether each gets its header.
    fn exits(&self, tile: usize, slave: u8, slot: Slot) -> impl Iterator<Item = (usize, bool)> {
        let tile = &self.tiles[tile];
        let entry = tile.switch.slaves[usize::from(slave)].port;
        tile.switch.masters.iter().filter_map(move |master| match master.config {
            MasterConfig::Packet { arbiter, selects, drop_header }
                if arbiter == slot.arbiter
                    && selects >> slot.select & 1 != 0
                    && entry.reaches(tile.kind, master.port) =>
            {
                Some((master.leads_to?, !drop_header))
            }
            _ => None,
        })
    }

    /// Starts `state`, by joining a slave's node to the settled nodes that its packet goes to.
    fn connect(&mut self, tile: usize, slave: u8, state: Routing) -> Routing {
        let (Routing::Header(slot) | Routing::Body(slot)) = state else { return state };
        let (node, whole) = (Socket::Slave(slave).node(tile), state == Routing::Body(slot));
        let exits: Vec<_> = self.exits(tile, slave, slot).collect();
        for (exit, _) in exits.into_iter().filter(|&(_, keeps_header)| whole || keeps_header) {
            if !self.flows.link(node, exit) {
                self.fault(tile, Cause::PacketLoop { id: slot.id });
            }
        }
        let words = if whole { UNLIMITED } else { 1 };
        self.flows.ask(node, Demand { words, until_last: true, linger: 0 });
        self.flows.nodes[node].held = self.flows.nodes[node].outputs.is_empty();
        state
    }

    fn finish_packet(&mut self, tile: usize, slot: Slot) -> Routing {
        let arbiter = &mut self.tiles[tile].switch.arbiters[usize::from(slot.arbiter)];
        if let Some(holder) = arbiter.holder.take() {
            arbiter.merged += 1;
            *self.routing(tile, holder) = Routing::Idle;
        }
        self.arbitrate(tile, slot.arbiter);
        Routing::Idle
    }

    /// Gives a free arbiter to the next slave that waits for it, in rotation. Returns its holder.
    fn arbitrate(&mut self, tile: usize, number: u8) -> Option<u8> {
        let turn = self.merge_turn(tile, number);
        let switch = &mut self.tiles[tile].switch;
        let arbiter = &mut switch.arbiters[usize::from(number)];
        if arbiter.holder.is_none() {
            let waits = |&slave: &u8| {
                let routing = switch.slaves[usize::from(slave)].routing;
                matches!(routing, Routing::Waiting(slot) if slot.arbiter == number)
                    && turn.is_none_or(|turn| turn == slave)
            };
            let winner =
                (arbiter.next..switch.slaves.len() as u8).chain(0..arbiter.next).find(waits)?;
            (arbiter.holder, arbiter.next) = (Some(winner), winner + 1);
            self.agenda.wake(Actor::new(Role::Router, Socket::Slave(winner).node(tile)));
        }
        arbiter.holder
    }

    /// The only slave that an arbiter in deterministic merge serves next.
    fn merge_turn(&self, tile: usize, arbiter: u8) -> Option<u8> {
        let tile = &self.tiles[tile];
        let get = |register| tile.registers.get(Register::Switch(register));
        if !ENABLE.is_set(get(SwitchRegister::MergeControl(arbiter))) {
            return None;
        }
        let turns =
            [0, 1].map(|pair| get(SwitchRegister::MergeTurns { arbiter, pair })).map(|word| {
                [
                    (turns::SLAVE_ID_0, turns::PACKET_COUNT_0),
                    (turns::SLAVE_ID_1, turns::PACKET_COUNT_1),
                ]
                .map(|(slave, count)| (slave.get(word) as u8, count.get(word) as usize))
            });
        let round =
            || turns.as_flattened().iter().flat_map(|&(it, count)| std::iter::repeat_n(it, count));
        let merged = tile.switch.arbiters[usize::from(arbiter)].merged;
        round().nth(merged.checked_rem(round().count() as u64)? as usize)
    }

    /// Joins up again the packets that were passing when the trees were taken apart.
    pub(super) fn restore_packet_routes(&mut self, tile: usize) {
        for slave in (0..).take(self.tiles[tile].switch.slaves.len()) {
            let node = Socket::Slave(slave).node(tile);
            let is_router = self.flows.nodes[node].owner.is_some();
            let in_packet_mode =
                self.tiles[tile].switch.slaves[usize::from(slave)].config == SlaveConfig::Packet;
            let finished = match *self.routing(tile, slave) {
                Routing::Body(_) => self.flows.nodes[node].met_last,
                _ => self.flows.nodes[node].demand.words == 0,
            };
            let state = match *self.routing(tile, slave) {
                Routing::Stuck(_) => Routing::Idle,
                Routing::Waiting(slot) | Routing::Header(slot) | Routing::Body(slot)
                    if !in_packet_mode =>
                {
                    let arbiter = self.tiles[tile].switch.arbiters[usize::from(slot.arbiter)];
                    if arbiter.holder == Some(slave) {
                        self.finish_packet(tile, slot);
                    }
                    Routing::Idle
                }
                state @ Routing::Waiting(slot) => {
                    self.arbitrate(tile, slot.arbiter);
                    state
                }
                state @ (Routing::Header(_) | Routing::Body(_)) if is_router && !finished => {
                    self.connect(tile, slave, state)
                }
                state => state,
            };
            *self.routing(tile, slave) = state;
            let passing = matches!(state, Routing::Header(_) | Routing::Body(_));
            let node = &mut self.flows.nodes[node];
            node.watching = is_router && state == Routing::Idle;
            node.held = passing && !finished && node.outputs.is_empty();
            if is_router && !passing {
                node.demand = Demand::default();
            }
        }
    }
}
