//! Flows: the streams that travel by DMA, and the groups in which they share ports as packets.
//!
//! A packet that its receiver has no room for blocks all that share a port with it. So the flows of
//! a group take turns in a fixed order, which the switches enforce and the rehearsal can follow.

use bennu_regs::fields::core::stream_switch_deterministic_merge_arb0_slave0_1::PACKET_COUNT_0;
use bennu_regs::{Direction, Slot, TileCoord};

use super::design::{Design, Terminal};
use super::lowering::Lowered;
use super::placement::Placement;
use super::queues::{Agent, Owner, Queue};
use super::{WORD, gcd, lcm};

/// One end of a flow: a host transfer, or queues that a channel visits in turn.
#[derive(Clone, Debug)]
pub(super) struct End {
    pub terminal: Terminal,
    pub tile: TileCoord,
    pub direction: Direction,
    pub queues: Vec<usize>,
    /// The bytes of one visit to each queue.
    pub round_bytes: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub source: usize,
    /// The sender, and then the receivers.
    pub ends: Vec<End>,
    /// In a run.
    pub bytes: u64,
}

/// What one flow of a group sends before the next does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    pub flow: usize,
    pub bytes: u64,
    pub packets: u64,
}

/// The flows, and the turns of each group of them.
#[derive(Clone, Debug)]
pub(super) struct Traffic {
    pub flows: Vec<Flow>,
    pub groups: Vec<Vec<Turn>>,
}

impl<'a> Queue<'a> {
    /// How a channel that goes in `direction` walks an object, if one does.
    pub fn walk(&self, direction: Direction) -> Option<&'a Lowered> {
        let agent =
            if direction == Direction::S2mm { &self.writer } else { self.readers.last()? };
        if let Agent::Dma(walk) = *agent { Some(walk) } else { None }
    }
}

impl Flow {
    pub fn is_from_host(&self) -> bool {
        matches!(self.ends[0].terminal, Terminal::Host(_))
    }
}

impl Traffic {
    pub fn of(design: &Design, placement: &Placement, queues: &[Queue]) -> Self {
        let end = |terminal, direction| {
            let owned = |owner| (0..queues.len()).filter(move |&it| queues[it].owner == owner);
            let visited: Vec<_> = match terminal {
                Terminal::Host(_) => {
                    let (tile, round_bytes) = (placement.tiles[design.part(terminal)], WORD as u64);
                    return Some(End {
                        terminal,
                        tile,
                        direction,
                        queues: Vec::new(),
                        round_bytes,
                    });
                }
                Terminal::Core(port) => owned(Owner::Core(port)).collect(),
                Terminal::Stage { stage, end } => {
                    let it = &design.graph.stages[stage];
                    let ends = match direction {
                        Direction::S2mm => it.inputs.len(),
                        Direction::Mm2s => it.outputs.len(),
                    };
                    owned(Owner::Stage(stage)).collect::<Vec<_>>()[it.parts_of(end, ends)].into()
                }
            };
            let walks = visited.iter().map(|&queue| queues[queue].walk(direction));
            let round_bytes = walks.map(|walk| Some(walk?.bytes())).sum::<Option<_>>()?;
            let tile = queues[*visited.first()?].tile;
            Some(End { terminal, tile, direction, queues: visited, round_bytes })
        };
        let flows = design.nets.iter().filter_map(|net| {
            let receivers = net.to.iter().filter_map(|&to| end(to, Direction::S2mm));
            let ends = [end(net.from, Direction::Mm2s)?].into_iter().chain(receivers).collect();
            Some(Flow { source: net.source, ends, bytes: design.rates.bytes(net.source) })
        });
        Self { flows: flows.collect(), groups: Vec::new() }
    }

    pub fn group_of(&self, flow: usize) -> Option<usize> {
        self.groups.iter().position(|turns| turns.iter().any(|turn| turn.flow == flow))
    }

    /// The flows that travel with `flow`, itself included.
    pub fn company(&self, flow: usize) -> Vec<usize> {
        let members = |group: usize| self.groups[group].iter().map(|turn| turn.flow).collect();
        self.group_of(flow).map_or(vec![flow], members)
    }

    /// The turns of a group that holds both flows and their company, if there can be one.
    pub fn turns_with(&self, a: usize, b: usize) -> Option<Vec<Turn>> {
        let mut members = [self.company(a), self.company(b)].concat();
        members.sort_unstable();
        members.dedup();
        // An interface tile makes a packet of each descriptor, whatever the objects in it.
        if members.len() > Slot::PER_SLAVE.into()
            || members.iter().any(|&flow| self.flows[flow].is_from_host())
        {
            return None;
        }
        let whole_rounds =
            |flow: &Flow| flow.bytes / flow.ends.iter().map(|end| end.round_bytes).fold(1, lcm);
        let rounds = members.iter().map(|&flow| whole_rounds(&self.flows[flow])).fold(0, gcd);
        let turn = |flow: usize| {
            let (bytes, sender) = (self.flows[flow].bytes / rounds, &self.flows[flow].ends[0]);
            Turn { flow, bytes, packets: bytes / sender.round_bytes * sender.queues.len() as u64 }
        };
        let turns: Vec<_> = members.into_iter().map(turn).collect();
        let packets: u64 = turns.iter().map(|turn| turn.packets).sum();
        (packets <= PACKET_COUNT_0.max().into()).then_some(turns)
    }

    /// How badly a group would slow its flows: worst if one waits for another, then by its packets.
    pub fn strain(&self, design: &Design, turns: &[Turn]) -> (bool, u64) {
        let source = |turn: &Turn| self.flows[turn.flow].source;
        let depends =
            |a: &Turn, b: &Turn| a.flow != b.flow && design.leads_to(source(a), source(b));
        let is_serial = turns.iter().any(|a| turns.iter().any(|b| depends(a, b)));
        (is_serial, turns.iter().map(|turn| turn.packets).sum())
    }

    /// Makes a group, in place of those that its flows were in.
    pub fn form(&mut self, turns: Vec<Turn>) {
        self.groups.retain(|group| turns.iter().all(|turn| turn.flow != group[0].flow));
        self.groups.push(turns);
    }
}
