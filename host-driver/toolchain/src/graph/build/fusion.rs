//! Decides which calls share a core: by fusing element-wise kernels, by pinning, and for lack of cores.

use bennu_regs::TileCoord;

use super::rates::Rates;
use crate::graph::describe::{Binding, Graph, Invocation};
use crate::graph::error::{Resource, Result};

/// The graph's calls, with each chain of element-wise kernels made into one kernel, in which the
/// values between them stay in registers.
pub(super) fn fuse(graph: &Graph) -> Vec<Invocation> {
    let mut uses = vec![0; graph.sources.len()];
    let by_calls = graph.calls.iter().flat_map(|call| call.inputs().map(|(stream, _)| stream));
    let by_stages = graph.stages.iter().flat_map(|stage| stage.inputs.iter().copied());
    let by_host = graph.transfers.iter().filter(|it| it.is_write).map(|write| write.stream);
    let ports = graph.nodes.iter().flat_map(|node| &node.ports);
    for stream in by_calls.chain(by_stages).chain(by_host).chain(ports.map(|port| port.stream)) {
        uses[stream.source] += 1;
    }

    let mut calls: Vec<Invocation> = Vec::new();
    for call in &graph.calls {
        let mut call = call.clone();
        while let Some((first, fused)) = (0..calls.len())
            .find_map(|first| Some((first, fuse_pair(graph, &uses, &calls[first], &call)?)))
        {
            calls.remove(first);
            call = fused;
        }
        calls.push(call);
    }
    calls
}

fn fuse_pair(
    graph: &Graph,
    uses: &[usize],
    first: &Invocation,
    second: &Invocation,
) -> Option<Invocation> {
    let (&Binding::Output(between), leading) = first.bindings.split_last()? else { return None };
    let port = second.bindings.iter().position(|binding| {
        matches!(*binding, Binding::Input(stream, 1)
            if stream.source == between.source && stream.shift == 0 && graph.is_plain(stream))
    })?;
    let may_fuse = first.may_fuse && second.may_fuse && first.team == second.team;
    if !may_fuse || uses[between.source] != 1 || first.kept.is_some() {
        return None;
    }
    let trailing = second.bindings.iter().enumerate().filter(|&(at, _)| at != port);
    Some(Invocation {
        tile: common_tile(first.tile, second.tile)?,
        kernel: first.kernel.fuse(&second.kernel, port)?,
        names: [&first.names[..], &second.names].concat(),
        bindings: leading.iter().chain(trailing.map(|(_, binding)| binding)).cloned().collect(),
        ..second.clone()
    })
}

/// The pin of two things that share a tile, unless they are pinned apart.
fn common_tile(a: Option<TileCoord>, b: Option<TileCoord>) -> Option<Option<TileCoord>> {
    (a.is_none() || b.is_none() || a == b).then_some(a.or(b))
}

/// Calls that take turns on one core.
#[derive(Clone, Debug)]
pub(super) struct Group {
    /// In the order in which they were made, so each comes after those that feed it.
    pub calls: Vec<usize>,
    pub tile: Option<TileCoord>,
    team: Option<usize>,
    /// The bytes that its kernels read and write in a run, which stand for their work.
    work: u64,
}

/// Gives each call a core of its own, as far as its pin, its team and the `cores` left by nodes allow.
pub(super) fn group(
    graph: &Graph,
    rates: &Rates,
    calls: &[Invocation],
    cores: usize,
) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let read = call.inputs().map(|(stream, rows)| {
            rates.bytes(stream.source).saturating_mul((rows.end - rows.start) as u64)
        });
        let written = call.outputs().map(|stream| rates.bytes(stream.source));
        let work = read.chain(written).fold(0, u64::saturating_add);
        let group = Group { calls: vec![index], tile: call.tile, team: call.team, work };
        match groups.iter_mut().find(|other| other.tile.is_some() && other.tile == call.tile) {
            Some(other) => other.absorb(group),
            None => groups.push(group),
        }
    }
    for (team, &cores) in graph.teams.iter().enumerate() {
        let needed = squeeze(&mut groups, calls, cores, |group| group.team == Some(team));
        Resource::Cores.check(None, needed, cores, || "the calls that share cores".into())?;
    }
    let nodes = graph.nodes.len();
    let needed = nodes + squeeze(&mut groups, calls, cores.saturating_sub(nodes), |_| true);
    Resource::Cores.check(None, needed, cores, || {
        format!("{nodes} nodes, and {} for calls", needed - nodes)
    })?;
    Ok(groups)
}

/// Merges the groups that `is_member` picks until `cores` hold them, and returns how many are left.
fn squeeze(
    groups: &mut Vec<Group>,
    calls: &[Invocation],
    cores: usize,
    is_member: impl Fn(&Group) -> bool,
) -> usize {
    loop {
        let members: Vec<_> = (0..groups.len()).filter(|&at| is_member(&groups[at])).collect();
        if members.len() <= cores {
            return members.len();
        }
        // Neighbours in the order of the calls have no third group between them to wait for.
        let pairs = (1..members.len()).flat_map(|gap| {
            members.iter().zip(&members[gap..]).map(move |(&first, &second)| (gap, first, second))
        });
        let mut pairs = pairs
            .filter(|&(_, first, second)| {
                common_tile(groups[first].tile, groups[second].tile).is_some()
            })
            .peekable();
        let Some(&(nearest, ..)) = pairs.peek() else { return members.len() };
        let best =
            pairs.take_while(|&(gap, ..)| gap == nearest).min_by_key(|&(_, first, second)| {
                let (first, second) = (&groups[first], &groups[second]);
                (!first.feeds(second, calls), first.work.saturating_add(second.work))
            });
        let Some((_, first, second)) = best else { return members.len() };
        let second = groups.remove(second);
        groups[first].absorb(second);
    }
}

impl Group {
    fn absorb(&mut self, other: Self) {
        self.calls.extend(other.calls);
        self.calls.sort_unstable();
        self.tile = self.tile.or(other.tile);
        self.work = self.work.saturating_add(other.work);
    }

    fn feeds(&self, other: &Self, calls: &[Invocation]) -> bool {
        let mut inputs = other.calls.iter().flat_map(|&call| calls[call].inputs());
        inputs.any(|(input, _)| {
            let mut outputs = self.calls.iter().flat_map(|&call| calls[call].outputs());
            outputs.any(|output| output.source == input.source)
        })
    }
}
