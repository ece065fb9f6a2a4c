//! Rehearses one run with counters in place of data, to order the control code and to find deadlocks.
//!
//! Every lock has one taker and one giver, and packets go in a fixed order, so whether a run ends
//! does not depend on timing. Streams hold nothing here, and what they hold on silicon can only help.
//! When the run is stuck behind a full queue, that queue grows and the run goes on (Parks's method).

use std::collections::BTreeMap;

use super::Plan;
use super::design::CorePort;
use super::locks::Handover;
use super::queues::Owner;
use super::transfers::{Order, Sequencer};
use crate::graph::error::{GraphError, Result};
use crate::package::DEVICE;

pub(super) enum Outcome {
    Runs(Vec<Order>),
    /// It runs only with these depths.
    Needs(BTreeMap<Owner, usize>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Actor {
    Core(usize),
    Channel(usize),
}

struct Core {
    /// For each port.
    handovers: Vec<Vec<Handover>>,
    next_event: usize,
}

#[derive(Default)]
struct Channel {
    /// The flow, the bytes and the locks of each object of its ring.
    ring: Vec<(usize, u64, Handover)>,
    at: usize,
    /// What is left of the object that it holds, or of the host tasks that have been started.
    left: u64,
}

struct Rehearsal<'a> {
    plan: &'a Plan<'a>,
    values: Vec<u64>,
    cores: Vec<Core>,
    channels: Vec<Channel>,
    /// For each flow: its channels, its group, and the bytes that it has moved.
    parties: Vec<Vec<usize>>,
    groups: Vec<Option<usize>>,
    moved: Vec<u64>,
    /// For each group, whose turn it is and how much of that is left.
    turns: Vec<(usize, u64)>,
    /// For each transfer, its channel and its flow.
    hosts: Vec<(usize, usize)>,
    depths: BTreeMap<Owner, usize>,
}

pub(super) fn rehearse(plan: &Plan) -> Result<Outcome> {
    let mut rehearsal = Rehearsal::new(plan);
    let mut sequencer = Sequencer::new(plan.lists);
    loop {
        for (transfer, &(channel, flow)) in rehearsal.hosts.iter().enumerate() {
            rehearsal.channels[channel].left = sequencer.allowed(transfer) - rehearsal.moved[flow];
        }
        while rehearsal.step() {}
        if sequencer.advance(|transfer| rehearsal.moved_by(transfer)) {
            continue;
        }
        match rehearsal.unfinished() {
            Some(actor) => rehearsal.relieve(actor, &sequencer)?,
            None if rehearsal.depths.is_empty() => return Ok(Outcome::Runs(sequencer.finish())),
            None => return Ok(Outcome::Needs(rehearsal.depths)),
        }
    }
}

impl<'a> Rehearsal<'a> {
    fn new(plan: &'a Plan<'a>) -> Self {
        let Plan { design, queues, locks, traffic, dmas, .. } = plan;
        let core = |(core, it): (usize, &super::design::Core)| {
            let ports = 0..it.node.ports.len();
            let handovers = ports.map(|port| locks.of_port(queues, CorePort { core, port }).1);
            Core { handovers: handovers.collect(), next_event: 0 }
        };
        let mut parties = vec![Vec::new(); traffic.flows.len()];
        let mut hosts = vec![(0, 0); plan.lists.len()];
        let mut channels = Vec::new();
        for (index, dma) in dmas.iter().enumerate() {
            dma.ends.iter().for_each(|&(flow, _)| parties[flow].push(index));
            if let Some(transfer) = dma.transfer(traffic) {
                hosts[transfer] = (index, dma.ends[0].0);
            }
            let direction = dma.channel.direction;
            let ring = dma.ring.iter().map(|&visit| {
                let bytes = queues[visit.queue].walk(direction).map_or(0, |walk| walk.bytes());
                (visit.flow, bytes, locks.of_visit(queues, visit, direction))
            });
            channels.push(Channel { ring: ring.collect(), ..Channel::default() });
        }
        Self {
            plan,
            values: locks.all.iter().map(|lock| lock.initial.into()).collect(),
            cores: design.cores.iter().enumerate().map(core).collect(),
            channels,
            parties,
            groups: (0..traffic.flows.len()).map(|flow| traffic.group_of(flow)).collect(),
            moved: vec![0; traffic.flows.len()],
            turns: traffic.groups.iter().map(|turns| (0, turns[0].bytes)).collect(),
            hosts,
            depths: BTreeMap::new(),
        }
    }

    fn moved_by(&self, transfer: usize) -> u64 {
        self.moved[self.hosts[transfer].1]
    }

    /// Lets everything go as far as it can by itself, and says whether anything moved.
    fn step(&mut self) -> bool {
        let mut has_moved = false;
        for (core, it) in self.cores.iter_mut().zip(&self.plan.design.cores) {
            while let Some(event) = it.trace.events.get(core.next_event) {
                let handovers = &core.handovers[usize::from(event.port)];
                if event.is_release {
                    handovers.iter().for_each(|it| self.values[it.give] += 1);
                } else if handovers.iter().all(|it| self.values[it.take] > 0) {
                    handovers.iter().for_each(|it| self.values[it.take] -= 1);
                } else {
                    break;
                }
                core.next_event += 1;
                has_moved = true;
            }
        }
        for flow in 0..self.moved.len() {
            while self.carry(flow) {
                has_moved = true;
            }
        }
        has_moved
    }

    /// Moves a flow on until one of its channels comes to the end of an object.
    fn carry(&mut self, flow: usize) -> bool {
        if self.in_turn(flow) != flow {
            return false;
        }
        let mut bytes = self.groups[flow].map_or(u64::MAX, |group| self.turns[group].1);
        for &party in &self.parties[flow] {
            let channel = &mut self.channels[party];
            if let Some(&(_, size, Handover { take, amount, .. })) = channel.ring.get(channel.at)
                && channel.left == 0
                && self.values[take] >= amount.into()
            {
                self.values[take] -= u64::from(amount);
                channel.left = size;
            }
            bytes = bytes.min(channel.left);
        }
        if bytes == 0 {
            return false;
        }
        self.moved[flow] += bytes;
        for &party in &self.parties[flow] {
            let channel = &mut self.channels[party];
            channel.left -= bytes;
            if let (0, Some(&(own, _, handover))) = (channel.left, channel.ring.get(channel.at)) {
                debug_assert_eq!(own, flow, "a shared ring follows the turns of its group");
                self.values[handover.give] += u64::from(handover.amount);
                channel.at = (channel.at + 1) % channel.ring.len();
            }
        }
        if let Some(group) = self.groups[flow] {
            let (turns, (at, left)) = (&self.plan.traffic.groups[group], &mut self.turns[group]);
            *left -= bytes;
            if *left == 0 {
                *at = (*at + 1) % turns.len();
                *left = turns[*at].bytes;
            }
        }
        true
    }

    /// The flow that may use the ports of `flow` now.
    fn in_turn(&self, flow: usize) -> usize {
        let turn = |group: usize| self.plan.traffic.groups[group][self.turns[group].0].flow;
        self.groups[flow].map_or(flow, turn)
    }

    fn unfinished(&self) -> Option<Actor> {
        let mut cores = self.cores.iter().zip(&self.plan.design.cores);
        let core = cores.position(|(core, it)| core.next_event < it.trace.events.len());
        let mut flows = self.moved.iter().zip(&self.plan.traffic.flows);
        let flow = flows.position(|(&moved, flow)| moved < flow.bytes);
        core.map(Actor::Core).or(flow.map(|flow| Actor::Channel(self.parties[flow][0])))
    }

    /// Follows who waits for whom from `actor` to a cycle, and deepens the cheapest full queue in it.
    fn relieve(&mut self, mut actor: Actor, sequencer: &Sequencer) -> Result<()> {
        let Plan { queues, locks, .. } = self.plan;
        let mut chain: Vec<(Actor, Option<usize>)> = Vec::new();
        while chain.iter().all(|link| link.0 != actor) {
            let Some((next, lock)) = self.awaited(actor, sequencer) else { break };
            chain.push((actor, lock));
            actor = next;
        }
        let cycle = &chain[chain.iter().position(|link| link.0 == actor).unwrap_or(0)..];
        let full = cycle.iter().filter_map(|&(_, lock)| match locks.all[lock?].counts? {
            (queue, true) if queues[queue].can_grow => Some(&queues[queue]),
            _ => None,
        });
        let deeper =
            |it: &super::queues::Queue| self.depths.get(&it.owner).unwrap_or(&it.depth) + 1;
        let cheapest = full.min_by_key(|queue| {
            let memory = DEVICE.kind(queue.tile).map_or(1, |kind| kind.data_bytes());
            ((deeper(queue) * queue.pitch()) << 20) / memory as usize
        });
        let Some(grown) = cheapest else {
            let waits = cycle.iter().filter_map(|&(actor, lock)| self.describe(actor, lock?));
            return Err(GraphError::Deadlock { waits: waits.collect() });
        };
        self.depths.insert(grown.owner, deeper(grown));
        for (value, lock) in self.values.iter_mut().zip(&locks.all) {
            let is_room =
                |(queue, is_free): (usize, bool)| is_free && queues[queue].owner == grown.owner;
            *value += u64::from(lock.counts.is_some_and(is_room));
        }
        Ok(())
    }

    /// Whom a stuck actor waits for, and at which lock if it is at one.
    fn awaited(&self, actor: Actor, sequencer: &Sequencer) -> Option<(Actor, Option<usize>)> {
        let lock = match actor {
            Actor::Core(index) => {
                let core = &self.cores[index];
                let event = self.plan.design.cores[index].trace.events.get(core.next_event)?;
                let mut locks = core.handovers[usize::from(event.port)].iter().map(|it| it.take);
                locks.find(|&lock| self.values[lock] == 0)?
            }
            Actor::Channel(index) => {
                let (channel, dma) = (&self.channels[index], &self.plan.dmas[index]);
                let current = channel.ring.get(channel.at);
                let is_ready = |&party: &usize| {
                    let channel = &self.channels[party];
                    let can_take =
                        |it: &(_, _, Handover)| self.values[it.2.take] >= it.2.amount.into();
                    channel.left > 0 || channel.ring.get(channel.at).is_some_and(can_take)
                };
                if is_ready(&index) {
                    let flow = self.in_turn(current.map_or(dma.ends[0].0, |visit| visit.0));
                    let late = self.parties[flow].iter().find(|party| !is_ready(party))?;
                    return Some((Actor::Channel(*late), None));
                }
                if let Some(transfer) = dma.transfer(&self.plan.traffic) {
                    let write = sequencer.blocker(transfer, |it| self.moved_by(it))?;
                    return Some((Actor::Channel(self.hosts[write].0), None));
                }
                current?.2.take
            }
        };
        let gives = |handover: &Handover| handover.give == lock;
        let core = self.cores.iter().position(|core| core.handovers.iter().flatten().any(gives));
        let channel = self.channels.iter().position(|it| it.ring.iter().any(|it| gives(&it.2)));
        Some((core.map(Actor::Core).or(channel.map(Actor::Channel))?, Some(lock)))
    }

    fn describe(&self, actor: Actor, lock: usize) -> Option<String> {
        let Plan { design, queues, locks, dmas, .. } = self.plan;
        let (queue, is_free) = locks.all[lock].counts?;
        let (stream, depth) = (design.graph.source_name(queues[queue].source), queues[queue].depth);
        let who = match actor {
            Actor::Core(core) => design.cores[core].node.title(),
            Actor::Channel(dma) => format!("{} of tile {}", dmas[dma].channel, dmas[dma].tile),
        };
        Some(match is_free {
            true => format!("{who} waits for room in {stream}, whose depth is fixed at {depth}"),
            false => format!("{who} waits for an object of {stream}"),
        })
    }
}
