//! The critical path, with its parts gathered and named.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bennu_model::profile::{Cost, Party, Route, Unit};
use bennu_regs::Direction;

use crate::text::list;
use crate::{BottleneckKind, Run};

/// The cycles of the critical path that one core, stream or overhead accounts for.
#[derive(Clone, Copy)]
pub struct Part {
    pub kind: BottleneckKind,
    pub cost: Cost,
    pub cycles: u64,
}

/// The parts of one kind, the longest first.
pub struct Group {
    pub kind: BottleneckKind,
    pub cycles: u64,
    pub parts: Vec<Part>,
}

impl Run {
    /// The critical path by kind, the longest first.
    pub(crate) fn critical_path(&self) -> Vec<Group> {
        let mut costs = BTreeMap::new();
        for (&cost, &cycles) in &self.recording.critical {
            let cost = match cost {
                Cost::Stream(end) => Cost::Stream(self.stream_name(end)),
                _ => cost,
            };
            *costs.entry(cost).or_default() += cycles;
        }
        let mut parts: Vec<_> = (costs.into_iter())
            .map(|(cost, cycles)| Part { kind: self.kind_of(cost), cost, cycles })
            .collect();
        parts.sort_by_key(|part| (part.kind as u8, Reverse(part.cycles)));
        let group = |parts: &[Part]| Group {
            kind: parts[0].kind,
            cycles: parts.iter().map(|part| part.cycles).sum(),
            parts: parts.to_vec(),
        };
        let mut groups: Vec<_> = parts.chunk_by(|a, b| a.kind == b.kind).map(group).collect();
        groups.sort_by_key(|group| Reverse(group.cycles));
        groups
    }

    /// The end by which a stream is known: the one in host memory, or else its only source.
    pub(crate) fn stream_name(&self, end: Party) -> Party {
        let routes: Vec<_> = self.routes_at(end).collect();
        let [route] = routes[..] else { return end };
        let host = route.sinks.iter().find(|&&sink| self.reaches_host(sink));
        match host {
            _ if self.reaches_host(end) => end,
            Some(&host) if route.sinks.len() == 1 => host,
            _ => route.source,
        }
    }

    /// The routes that have carried words, or may have: a trace unit's are not counted.
    pub(crate) fn used_routes(&self) -> impl Iterator<Item = &Route> {
        self.recording.routes.iter().filter(|route| {
            matches!(route.source.unit, Unit::Port(_))
                || self.stream_bytes(route.source, Direction::Mm2s) > 0
        })
    }

    fn routes_at(&self, end: Party) -> impl Iterator<Item = &Route> {
        self.used_routes().filter(move |route| route.source == end || route.sinks.contains(&end))
    }

    pub(crate) fn kind_of(&self, cost: Cost) -> BottleneckKind {
        match cost {
            Cost::Core(_) => BottleneckKind::Compute,
            Cost::Stream(end) if self.reaches_host(end) => BottleneckKind::HostTransfer,
            Cost::Stream(_) => BottleneckKind::TileTransfer,
            Cost::StartUp(_) | Cost::ControlCode => BottleneckKind::Control,
        }
    }

    /// Such as `the stream from (0, 0) MM2S 0 to (0, 1) S2MM 0`.
    pub(crate) fn describe(&self, cost: Cost) -> String {
        match cost {
            Cost::Core(tile) => format!("the core in {tile}"),
            Cost::Stream(end) => {
                let routes: Vec<_> = self.routes_at(end).collect();
                match routes.iter().find(|route| route.source == end) {
                    Some(route) => format!("the stream from {end} to {}", list(&route.sinks, 2)),
                    None if routes.is_empty() => format!("the stream of {end}"),
                    None => {
                        let sources = list(routes.iter().map(|route| route.source), 2);
                        format!("the stream from {sources} to {end}")
                    }
                }
            }
            Cost::StartUp(channel) => format!("the start-up of {channel}"),
            Cost::ControlCode => "the firmware's operations and tokens".into(),
        }
    }
}
