//! Who is at the other end of a stream, or where its route breaks off.

use std::collections::BTreeSet;

use bennu_regs::{MasterConfig, Port, Register, SlaveConfig, Slot, SwitchRegister};

use super::inquiry::{Examined, Flaw, Inquiry, Member};
use crate::account::{Awaited, Party};
use crate::memory::WORD_BYTES;
use crate::stream::{Routing, Socket};

/// A bit for each packet id.
type Ids = u32;

/// What walking up the switches from a receiver has found.
#[derive(Default)]
struct Upstream {
    /// Those who could send, each with the ids of the packets that would arrive.
    senders: Vec<(Member, Ids)>,
    /// Why the first dead branch is dead.
    gap: Option<String>,
    seen: BTreeSet<(usize, Ids)>,
}

impl Inquiry<'_> {
    /// Examines somebody who waits for words at `node`.
    pub(super) fn examine_receiver(
        &self,
        party: Party,
        node: usize,
        awaits: Awaited,
        predicate: String,
    ) -> Examined {
        let mut found = Upstream::default();
        match Socket::of(node) {
            (tile, Socket::Master(master)) => {
                self.up_from_master(tile, master, Ids::MAX, &mut found)
            }
            (_, Socket::Slave(_)) => self.up_from_wire(node, Ids::MAX, &mut found),
        }
        let mut next: Vec<_> =
            found.senders.iter().filter(|it| self.sends_any(it.0, it.1)).collect();
        if next.is_empty() {
            next.extend(&found.senders);
        }
        let next = Vec::from_iter(BTreeSet::from_iter(next.into_iter().map(|it| it.0)));
        let predicate = match next.is_empty() {
            true => format!("{predicate}, but no route leads to it"),
            false => format!("{predicate} from {}", self.names(&next)),
        };
        let circle = || "its route runs in a circle".into();
        Examined::waiting(party, awaits, predicate, next)
            .or_else(|| Flaw::NoRoute(found.gap.unwrap_or_else(circle)))
    }

    /// Whether a sender may use one of these packet ids.
    fn sends_any(&self, sender: Member, ids: Ids) -> bool {
        let Member::Channel(channel) = sender else { return true };
        let all =
            self.view.task_chain(channel).into_iter().chain(self.view.descriptors_ahead(channel));
        let mut tags = all.map(|(_, it)| it.packet).peekable();
        tags.peek().is_none() || tags.any(|tag| tag.is_none_or(|tag| ids >> tag.id & 1 != 0))
    }

    fn up_from_master(&self, tile: usize, master: u8, ids: Ids, found: &mut Upstream) {
        let state = &self.view.array.tiles[tile];
        let (slaves, master) = (&state.switch.slaves, &state.switch.masters[usize::from(master)]);
        let name = format!("master port {} of tile {:?}", master.port, self.view.tile(tile));
        let gap = match master.config {
            _ if !state.clocks.switch => format!("{name} has no clock"),
            MasterConfig::Disabled => format!("{name} is not enabled"),
            MasterConfig::Circuit { slave: number } => match slaves.get(usize::from(number)) {
                None => format!("{name} copies slave port number {number}, which does not exist"),
                Some(slave) => {
                    let problem = match slave.config {
                        _ if !slave.port.reaches(state.kind, master.port) => "has no path to it",
                        SlaveConfig::Disabled => "is not enabled",
                        SlaveConfig::Packet => "is in packet mode",
                        SlaveConfig::Circuit => {
                            return self.up_from_slave(tile, number, ids, found);
                        }
                    };
                    format!("{name} copies slave port {}, which {problem}", slave.port)
                }
            },
            MasterConfig::Packet { arbiter, selects, .. } => {
                let leads_here =
                    |slot: Slot| slot.arbiter == arbiter && selects >> slot.select & 1 != 0;
                let holder =
                    slaves.iter().position(|it| it.routing.passing().is_some_and(leads_here));
                let mut is_fed = false;
                for (number, slave) in (0..).zip(slaves) {
                    let ids = ids & self.ids_routed(tile, number, leads_here);
                    if slave.config == SlaveConfig::Packet
                        && slave.port.reaches(state.kind, master.port)
                        && holder.is_none_or(|it| it == usize::from(number))
                        && ids != 0
                    {
                        is_fed = true;
                        self.up_from_slave(tile, number, ids, found);
                    }
                }
                if is_fed {
                    return;
                }
                format!("no slot sends its packets to {name}")
            }
        };
        found.gap.get_or_insert(gap);
    }

    /// The packets for which the first matching slot of a slave port is a `chosen` one.
    fn ids_routed(&self, tile: usize, slave: u8, chosen: impl Fn(Slot) -> bool) -> Ids {
        let registers = &self.view.array.tiles[tile].registers;
        let slot = |slot| registers.get(Register::Switch(SwitchRegister::Slot { slave, slot }));
        let slots: Vec<_> = (0..Slot::PER_SLAVE).map(slot).filter_map(Slot::decode).collect();
        let routed =
            |&id: &u8| slots.iter().find(|it| it.matches(id)).is_some_and(|&it| chosen(it));
        (0..Ids::BITS as u8).filter(routed).fold(0, |ids, id| ids | 1 << id)
    }

    fn up_from_slave(&self, tile: usize, slave: u8, ids: Ids, found: &mut Upstream) {
        let node = Socket::Slave(slave).node(tile);
        if self.bytes_at(node) > 0 {
            found.senders.push((Member::Port(node), ids));
        } else if found.seen.insert((node, ids)) {
            self.up_from_wire(node, ids, found);
        }
    }

    /// Goes on from a slave port to whatever is wired to it.
    fn up_from_wire(&self, node: usize, ids: Ids, found: &mut Upstream) {
        if let Some(sender) = self.endpoint_at(node) {
            return found.senders.push((sender, ids));
        }
        let (array, tile, port) = (self.view.array, Socket::of(node).0, self.view.port_of(node));
        let wire = match port.facing() {
            Some((side, port)) => array.neighbour(tile, side).map(|it| (it, port)),
            None => (port == Port::Fifo).then_some((tile, port)),
        };
        match wire.and_then(|(tile, port)| Some((tile, port.master_index(array.tiles[tile].kind)?)))
        {
            Some((tile, master)) => self.up_from_master(tile, master, ids, found),
            None => {
                found
                    .gap
                    .get_or_insert(format!("nothing sends into slave {}", self.view.port(node)));
            }
        }
    }

    /// The channel or the core whose stream starts or ends at `node`.
    pub(super) fn endpoint_at(&self, node: usize) -> Option<Member> {
        let array = self.view.array;
        let tile = &array.tiles[Socket::of(node).0];
        let channel = tile.channels.clone().find(|&it| array.channels[it].node == node);
        let core = tile.core().filter(|_| self.view.port_of(node) == Port::Core);
        channel.map(Member::Channel).or(core.map(Member::Core))
    }

    /// Whoever gets the words of `node` next and does more than pass them on.
    pub(super) fn downstream(&self, mut node: usize) -> Member {
        while let &[only] = self.view.array.flows.nodes[node].outputs.as_slice() {
            node = only;
        }
        let is_exit = matches!(Socket::of(node).1, Socket::Master(_));
        self.endpoint_at(node).filter(|_| is_exit).unwrap_or(Member::Port(node))
    }

    pub(super) fn bytes_at(&self, node: usize) -> u64 {
        self.view.array.flows.nodes[node].fifo.len() as u64 * WORD_BYTES
    }

    /// How many receivers get the words of `node`.
    pub(super) fn receivers(&self, node: usize) -> u64 {
        let outputs = &self.view.array.flows.nodes[node].outputs;
        outputs.iter().map(|&it| self.receivers(it)).sum::<u64>().max(1)
    }

    pub(super) fn examine_port(&self, node: usize) -> Examined {
        let (array, party, bytes) = (self.view.array, self.view.port(node), self.bytes_at(node));
        let (tile, Socket::Slave(number)) = Socket::of(node) else {
            return Examined::at_fault(party, "leads to nothing that takes words", Flaw::DeadEnd);
        };
        let slaves = &array.tiles[tile].switch.slaves;
        let (slave, outputs) = (&slaves[usize::from(number)], &array.flows.nodes[node].outputs);
        let problem = match slave.routing {
            Routing::Stuck(id) => {
                format!("has packet {id}, and no slot leads that id to a master port")
            }
            Routing::Waiting(Slot { id, arbiter, .. }) => {
                let holds =
                    |routing: Routing| routing.passing().is_some_and(|it| it.arbiter == arbiter);
                let holder = (0..).zip(slaves).find(|it| holds(it.1.routing));
                let next =
                    Vec::from_iter(holder.map(|it| Member::Port(Socket::Slave(it.0).node(tile))));
                let reason = match next.as_slice() {
                    [] => "whose deterministic merge serves another port first".into(),
                    holder => format!("which {} holds", self.names(holder)),
                };
                let predicate =
                    format!("has packet {id}, and waits for arbiter {arbiter}, {reason}");
                return Examined::waiting(party, Awaited::Arbiter, predicate, next)
                    .or_else(|| Flaw::Stopped);
            }
            Routing::Header(slot) | Routing::Body(slot) if bytes == 0 => {
                let predicate = format!("waits for the end (TLAST) of packet {}", slot.id);
                let awaits = Awaited::Data { done: 0, expected: WORD_BYTES };
                return self.examine_receiver(party, node, awaits, predicate);
            }
            _ if !outputs.is_empty() => {
                let full = outputs.iter().filter(|&&it| !array.flows.full_ends(it).is_empty());
                let next: Vec<_> = full.map(|&it| self.downstream(it)).collect();
                let role = match self.receivers(node) {
                    1 => String::new(),
                    count => format!("broadcasts to {count} receivers, and "),
                };
                let predicate = format!("{role}waits for room at {}", self.names(&next));
                return Examined::waiting(party, Awaited::Room { bytes }, predicate, next);
            }
            _ if slave.config == SlaveConfig::Disabled => {
                "has words to pass, and is not enabled".into()
            }
            _ => "has words to pass, and no master port copies it".into(),
        };
        Examined::at_fault(party, problem, Flaw::DeadEnd)
    }
}

impl Routing {
    /// The slot of the packet that holds its arbiter.
    fn passing(self) -> Option<Slot> {
        match self {
            Self::Header(slot) | Self::Body(slot) => Some(slot),
            _ => None,
        }
    }
}
