//! Routes every flow through the switches: as a circuit if there are ports, and else as packets.

use std::collections::BTreeMap;

use bennu_regs::{Port, TileCoord};

use super::arbiters::{self, Junction};
use super::channels::Dma;
use super::design::Design;
use super::flows::Traffic;
use super::placement::Placement;
use crate::graph::error::{Resource, Result};
use crate::package::{DEVICE, Hop, Place, shortest_path};

/// How often the flows that found no way go first, and how many partners each then tries.
const REORDERINGS: usize = 6;
const PARTNERS: usize = 6;

/// The ways of the flows, and after them those of the wires between cores.
#[derive(Clone, Debug, Default)]
pub(super) struct Routes {
    pub hops: Vec<Vec<Hop>>,
    pub junctions: Vec<Junction>,
    /// One flow for each group that has no way, and each such flow or wire that is in no group.
    failed: Vec<usize>,
}

struct Router {
    columns: u8,
    /// For each flow or wire, the slave port where it starts and then the masters where it ends.
    ends: Vec<Vec<Place>>,
}

pub(super) fn route(
    design: &Design,
    placement: &Placement,
    traffic: &mut Traffic,
    dmas: &[Dma],
) -> Result<Routes> {
    let router = Router::new(design, placement, traffic, dmas);
    let mut order: Vec<_> = (0..router.ends.len()).collect();
    // Those that cannot become packets choose first.
    order.sort_by_key(|&flow| traffic.flows.get(flow).is_some_and(|flow| !flow.is_from_host()));
    let rigid =
        order.iter().take_while(|&&it| traffic.flows.get(it).is_none_or(|it| it.is_from_host()));
    let rigid = rigid.count();
    let mut best = (router.route(traffic, &order), order.clone());
    let mut failed = best.0.failed.clone();
    for _ in 0..REORDERINGS {
        if failed.is_empty() {
            break;
        }
        let (first, rest) = order.split_at_mut(rigid);
        [first, rest].iter_mut().for_each(|part| part.sort_by_key(|flow| !failed.contains(flow)));
        let routes = router.route(traffic, &order);
        failed.clone_from(&routes.failed);
        if failed.len() < best.0.failed.len() {
            best = (routes, order.clone());
        }
    }

    let (mut routes, order) = best;
    while let Some((shared, better)) =
        routes.failed.iter().find_map(|&flow| router.share(design, traffic, &order, &routes, flow))
    {
        (*traffic, routes) = (shared, better);
    }
    let all = router.ends.len();
    let missing: Vec<_> = routes.failed.iter().flat_map(|&flow| traffic.company(flow)).collect();
    Resource::Routes.check(None, all, all - missing.len(), || {
        let name = |&flow: &usize| match traffic.flows.get(flow) {
            Some(flow) => design.graph.source_name(flow.source),
            None => "a wire".into(),
        };
        missing.iter().map(name).collect::<Vec<_>>().join(", ")
    })?;
    Ok(routes)
}

impl Router {
    fn new(design: &Design, placement: &Placement, traffic: &Traffic, dmas: &[Dma]) -> Self {
        let unset = (TileCoord::default(), Port::Core);
        let mut ends: Vec<_> = traffic.flows.iter().map(|it| vec![unset; it.ends.len()]).collect();
        for dma in dmas {
            let port = DEVICE.kind(dma.tile).and_then(|kind| Port::of_channel(kind, dma.channel));
            for &(flow, end) in &dma.ends {
                ends[flow][end] = (dma.tile, port.unwrap_or(Port::Core));
            }
        }
        let wires = design.graph.links.iter().filter(|link| !link.is_cascade);
        let core = |core: usize| (placement.tiles[core], Port::Core);
        ends.extend(wires.map(|wire| vec![core(wire.from), core(wire.to)]));
        Self { columns: placement.columns, ends }
    }

    /// Puts `flow` in a group with the nearest flow that then lets more be routed than in `routes`.
    fn share(
        &self,
        design: &Design,
        traffic: &Traffic,
        order: &[usize],
        routes: &Routes,
        flow: usize,
    ) -> Option<(Traffic, Routes)> {
        let company = traffic.flows.get(flow).map(|_| traffic.company(flow))?;
        let strangers = (0..traffic.flows.len()).filter(|other| !company.contains(other));
        let routed = strangers.filter(|&other| !routes.hops[other].is_empty());
        let mut groups: Vec<_> =
            routed.filter_map(|other| Some((other, traffic.turns_with(flow, other)?))).collect();
        groups.sort_by_cached_key(|(other, turns)| {
            let apart = |end: usize| {
                let (a, b) = (self.ends[flow][end].0, self.ends[*other][end].0);
                a.column.abs_diff(b.column) + a.row.abs_diff(b.row)
            };
            (traffic.strain(design, turns).0, apart(0) + apart(1), turns.len())
        });
        groups.into_iter().take(PARTNERS).find_map(|(_, turns)| {
            let mut shared = traffic.clone();
            shared.form(turns);
            let tried = self.route(&shared, order);
            (tried.failed.len() < routes.failed.len()).then_some((shared, tried))
        })
    }

    fn route(&self, traffic: &Traffic, order: &[usize]) -> Routes {
        let mut routes = Routes { hops: vec![Vec::new(); self.ends.len()], ..Routes::default() };
        // Each master port that is taken, and the first flow of the group that has it.
        let mut taken = BTreeMap::new();
        let mut is_done = vec![false; self.ends.len()];
        for &leader in order {
            if is_done[leader] {
                continue;
            }
            let company = traffic.company(leader);
            let mut claim = |flow: usize| {
                let is_free = |port: Place| taken.get(&port).is_none_or(|&owner| owner == leader);
                let hops = self.tree(flow, is_free)?;
                taken.extend(hops.iter().map(|&((tile, _), exit)| ((tile, exit), leader)));
                Some(hops)
            };
            let trees: Option<Vec<_>> = company.iter().map(|&flow| claim(flow)).collect();
            let trees = trees.filter(|trees| {
                let turns = traffic.group_of(leader).map(|group| &traffic.groups[group]);
                turns.is_none_or(|turns| arbiters::assign(&mut routes.junctions, turns, trees))
            });
            company.iter().for_each(|&flow| is_done[flow] = true);
            match trees {
                Some(trees) => {
                    company.iter().zip(trees).for_each(|(&it, hops)| routes.hops[it] = hops)
                }
                None => {
                    taken.retain(|_, owner| *owner != leader);
                    routes.failed.push(leader);
                }
            }
        }
        routes
    }

    fn tree(&self, flow: usize, is_free: impl Fn(Place) -> bool) -> Option<Vec<Hop>> {
        let (&start, sinks) = self.ends[flow].split_first()?;
        let (mut slaves, mut hops) = (vec![start], Vec::new());
        for &sink in sinks {
            let path = shortest_path(self.columns, &is_free, &slaves, sink)?;
            slaves.extend(path.iter().map(|&(slave, _)| slave));
            hops.extend(path);
        }
        Some(hops)
    }
}
