//! Gives each end of a flow a DMA channel, and each channel the ring of objects that it goes round.

use bennu_regs::{Channel, Direction, TileCoord, TileKind};

use super::design::{Design, Terminal};
use super::flows::{End, Traffic};
use super::queues::Queue;
use super::{gcd, lcm};
use crate::graph::error::{Resource, Result};
use crate::package::DEVICE;

/// One end of one flow.
pub(super) type EndId = (usize, usize);

/// One object of a ring.
#[derive(Clone, Copy, Debug)]
pub(super) struct Visit {
    pub flow: usize,
    pub queue: usize,
    pub slot: usize,
}

/// A channel that is in use.
#[derive(Clone, Debug)]
pub(super) struct Dma {
    pub tile: TileCoord,
    pub channel: Channel,
    /// Several only if their flows are of one group, and then in the order of their turns.
    pub ends: Vec<EndId>,
    /// Empty in an interface tile.
    pub ring: Vec<Visit>,
    /// Whether the ring names only the first object of each queue, and iteration finds the others.
    pub iterates: bool,
    pub first_descriptor: u8,
}

impl Traffic {
    pub fn end(&self, (flow, end): EndId) -> &End {
        &self.flows[flow].ends[end]
    }
}

impl Dma {
    /// The transfer that a channel of an interface tile serves.
    pub fn transfer(&self, traffic: &Traffic) -> Option<usize> {
        if let Terminal::Host(it) = traffic.end(self.ends[0]).terminal { Some(it) } else { None }
    }
}

/// Assigns channels and descriptors. Where a tile has too few channels, flows share them as packets.
pub(super) fn assign(design: &Design, traffic: &mut Traffic) -> Result<Vec<Dma>> {
    let mut all = Vec::new();
    for tile in DEVICE.tiles() {
        let kind = DEVICE.kind(tile).unwrap_or(TileKind::Compute);
        for direction in Direction::ALL {
            let channel = Channel { direction, index: 0 };
            let sharers = share(design, traffic, tile, kind, direction)?;
            all.extend(sharers.into_iter().map(|ends| Dma {
                tile,
                channel,
                ends,
                ring: Vec::new(),
                iterates: false,
                first_descriptor: 0,
            }));
        }
    }
    Ok(all)
}

fn names(design: &Design, traffic: &Traffic, ends: impl Iterator<Item = EndId>) -> String {
    let name = |(flow, _): EndId| design.graph.source_name(traffic.flows[flow].source);
    ends.map(name).collect::<Vec<_>>().join(", ")
}

/// The ends that each of a tile's channels serves in one direction.
fn share(
    design: &Design,
    traffic: &mut Traffic,
    tile: TileCoord,
    kind: TileKind,
    direction: Direction,
) -> Result<Vec<Vec<EndId>>> {
    let flows = traffic.flows.iter().enumerate();
    let ends = flows.flat_map(|(flow, it)| (0..it.ends.len()).map(move |end| (flow, end)));
    let is_here =
        |&id: &EndId| (traffic.end(id).tile, traffic.end(id).direction) == (tile, direction);
    let mut channels: Vec<_> = ends.filter(is_here).map(|id| vec![id]).collect();
    while kind != TileKind::Interface && channels.len() > kind.channels().into() {
        let pairs = (0..channels.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let apart = |&(a, b): &(usize, usize)| {
            channels[a].iter().all(|x| channels[b].iter().all(|y| x.0 != y.0))
        };
        let groups = pairs.filter(apart).filter_map(|(a, b)| {
            Some((a, b, traffic.turns_with(channels[a][0].0, channels[b][0].0)?))
        });
        let Some((a, b, turns)) = groups.min_by_key(|(.., turns)| traffic.strain(design, turns))
        else {
            break;
        };
        traffic.form(turns);
        let merged = channels.remove(b);
        channels[a].extend(merged);
        channels[a].sort_unstable();
    }
    let resource = match direction {
        Direction::S2mm => Resource::InputChannels,
        Direction::Mm2s => Resource::OutputChannels,
    };
    let users = || names(design, traffic, channels.iter().flatten().copied());
    resource.check(Some(tile), channels.len(), kind.channels(), users)?;
    Ok(channels)
}

/// Numbers the channels. A memory tile's even and odd ones each have half of its descriptors, so
/// the long rings are dealt to the two in turn.
pub(super) fn number(queues: &[Queue], traffic: &Traffic, dmas: &mut [Dma]) {
    for dmas in dmas.chunk_by_mut(|a, b| a.tile == b.tile) {
        let kind = DEVICE.kind(dmas[0].tile).unwrap_or(TileKind::Compute);
        dmas.sort_by_key(|dma| std::cmp::Reverse(descriptors(queues, traffic, dma)));
        let (mut free, mut used): (Vec<_>, _) = (Channel::all(kind).collect(), [0_u64; 2]);
        for dma in dmas {
            let fits = (0..free.len()).filter(|&at| free[at].direction == dma.channel.direction);
            if let Some(at) = fits.min_by_key(|&at| used[half(kind, free[at])]) {
                dma.channel = free.remove(at);
                let used = &mut used[half(kind, dma.channel)];
                *used = used.saturating_add(descriptors(queues, traffic, dma));
            }
        }
    }
}

fn half(kind: TileKind, channel: Channel) -> usize {
    usize::from(kind.descriptors_of(channel).start > 0)
}

/// Makes the rings, once the groups are final, and gives each its descriptors.
pub(super) fn fill(
    design: &Design,
    queues: &[Queue],
    traffic: &Traffic,
    dmas: &mut [Dma],
) -> Result<()> {
    for dmas in dmas.chunk_by_mut(|a, b| a.tile == b.tile) {
        let (tile, kind) = (dmas[0].tile, DEVICE.kind(dmas[0].tile).unwrap_or(TileKind::Compute));
        for which in 0..2 {
            let mut users: Vec<_> =
                dmas.iter_mut().filter(|dma| half(kind, dma.channel) == which).collect();
            let Some(ids) = users.first().map(|dma| kind.descriptors_of(dma.channel)) else {
                continue;
            };
            let counts: Vec<_> =
                users.iter().map(|dma| descriptors(queues, traffic, dma)).collect();
            let needed = counts.iter().copied().fold(0, u64::saturating_add);
            Resource::Descriptors.check(Some(tile), needed, ids.len(), || {
                names(design, traffic, users.iter().flat_map(|dma| dma.ends.iter().copied()))
            })?;
            let mut next = ids.start;
            for (dma, count) in users.iter_mut().zip(counts) {
                dma.first_descriptor = next;
                next += count as u8;
                dma.iterates = iterates(queues, traffic, dma);
                dma.ring = ring(queues, traffic, dma);
            }
        }
    }
    Ok(())
}

fn iterates(queues: &[Queue], traffic: &Traffic, dma: &Dma) -> bool {
    matches!(dma.ends[..], [only]
        if traffic.end(only).queues.iter().all(|&queue| queues[queue].is_in_one_piece()))
}

/// The slots that an end goes through before it repeats itself.
fn slots(queues: &[Queue], end: &End, iterates: bool) -> Vec<usize> {
    let Some(queue) = end.queues.first().map(|&queue| &queues[queue]) else { return Vec::new() };
    let (group, times) = (queue.replay.objects, queue.replay.times);
    let slots: Vec<_> = (0..if iterates { 1 } else { queue.depth }).collect();
    if end.direction == Direction::S2mm || group == slots.len() {
        return slots;
    }
    slots.chunks(group).flat_map(|group| group.repeat(times)).collect()
}

/// An end, its slots, and how many of them it goes through in each of its turns.
type Share<'a> = (usize, &'a End, Vec<usize>, u64);

/// The shares of a channel's ends, and after how many rounds all are back at their first slot.
fn shares<'a>(queues: &[Queue], traffic: &'a Traffic, dma: &Dma) -> (Vec<Share<'a>>, u64) {
    let share = |&id: &EndId| {
        let end = traffic.end(id);
        let turn = traffic.groups.iter().flatten().find(|turn| turn.flow == id.0);
        let each = turn.filter(|_| dma.ends.len() > 1).map_or(1, |it| it.bytes / end.round_bytes);
        (id.0, end, slots(queues, end, iterates(queues, traffic, dma)), each)
    };
    let shares: Vec<_> = dma.ends.iter().map(share).collect();
    let periods = shares
        .iter()
        .map(|(_, _, slots, each)| slots.len() as u64 / gcd(slots.len() as u64, *each));
    let rounds = periods.fold(1, lcm);
    (shares, rounds)
}

fn descriptors(queues: &[Queue], traffic: &Traffic, dma: &Dma) -> u64 {
    let (shares, rounds) = shares(queues, traffic, dma);
    let counts = shares.iter().flat_map(|(_, end, _, each)| {
        let walks = end.queues.iter().filter_map(|&queue| queues[queue].walk(end.direction));
        walks.map(move |walk| (walk.count() as u64).saturating_mul(*each))
    });
    counts.fold(0, u64::saturating_add).saturating_mul(rounds)
}

fn ring(queues: &[Queue], traffic: &Traffic, dma: &Dma) -> Vec<Visit> {
    let (shares, rounds) = shares(queues, traffic, dma);
    let mut ring = Vec::new();
    for round in 0..rounds {
        for &(flow, end, ref slots, each) in &shares {
            for at in round * each..(round + 1) * each {
                let slot = slots[at as usize % slots.len()];
                ring.extend(end.queues.iter().map(|&queue| Visit { flow, queue, slot }));
            }
        }
    }
    ring
}
