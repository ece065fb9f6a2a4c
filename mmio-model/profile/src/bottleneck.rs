//! Names what limits a run: the kind of work that takes most of the critical path, and who does it.

use std::fmt;

use bennu_model::profile::{CoreRecord, Cost, Party, State, Unit};
use bennu_regs::{Direction, TileCoord};

use crate::critical::Group;
use crate::figures::{WORD_BYTES, busy_cycles};
use crate::text::{bytes, list, percent};
use crate::{Run, ratio};

/// A core or a stream that is this busy, against the busiest of the bottleneck, is as much a limit.
const AS_BUSY: f64 = 0.95;
/// So is one that has this much of the bottleneck's cycles on the critical path, against the longest.
const AS_LONG: f64 = 0.5;
/// A smaller share is not worth a sentence.
const NOTABLE: f64 = 0.1;

/// What limits a run. It prints as a sentence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bottleneck {
    /// The kind of work that takes most of the critical path.
    pub kind: BottleneckKind,
    /// How much of that it takes, from 0 to 1.
    pub share: f64,
    /// The tiles of the cores or the DMA channels that do it, each as column and row; the chief first.
    pub tiles: Vec<(u8, u8)>,
    pub(crate) culprits: Vec<Cost>,
    pub(crate) headline: String,
}

/// The kinds of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BottleneckKind {
    /// Cores issue bundles, or lose cycles to bank conflicts.
    Compute,
    /// Streams carry words from or to host memory.
    HostTransfer,
    /// Streams carry words from tile to tile.
    TileTransfer,
    /// The firmware runs control code, channels start up, and tokens travel.
    Control,
}

impl BottleneckKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Compute => "computing",
            Self::HostTransfer => "transfers to and from host memory",
            Self::TileTransfer => "transfers between tiles",
            Self::Control => "control code and latency",
        }
    }
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (share, kind) = (percent(self.share), self.kind.name());
        write!(f, "{}: {share} of the critical path is {kind}.", self.headline)
    }
}

impl Run {
    /// `None` if no cycle has been recorded.
    pub fn bottleneck(&self) -> Option<Bottleneck> {
        let group = self.critical_path().into_iter().next()?;
        let culprits = self.culprits(&group);
        let mut tiles = Vec::new();
        for tile in culprits.iter().filter_map(|&cost| tile_of(cost)) {
            tiles.extend(Some((tile.column, tile.row)).filter(|it| !tiles.contains(it)));
        }
        let many = culprits.len();
        let subject = match (group.kind, &culprits[..]) {
            (BottleneckKind::Control, _) => "starting and finishing transfers".into(),
            (_, &[only]) => self.describe(only),
            (BottleneckKind::Compute, _) if many == self.used_cores().count() => {
                format!("the computing of all {many} cores")
            }
            (BottleneckKind::Compute, _) => {
                format!("the cores in {}", list(culprits.iter().filter_map(|&it| tile_of(it)), 4))
            }
            (BottleneckKind::HostTransfer, _) => format!("{many} streams to or from host memory"),
            (BottleneckKind::TileTransfer, _) => format!("{many} streams between tiles"),
        };
        let (share, headline) = (self.share(group.cycles), format!("The bottleneck is {subject}"));
        Some(Bottleneck { kind: group.kind, share, tiles, culprits, headline })
    }

    /// The critical path goes through one of several equals by chance, so they are all named.
    fn culprits(&self, group: &Group) -> Vec<Cost> {
        let chief = group.parts[0];
        if group.kind == BottleneckKind::Control {
            return Vec::new();
        }
        let long = group.parts.iter().filter(|it| ratio(it.cycles, chief.cycles) >= AS_LONG);
        let mut culprits: Vec<_> = long.map(|part| part.cost).collect();
        let loads = self.loads();
        let of_chief = loads.iter().find(|it| it.0 == chief.cost).map_or(0, |it| it.1);
        for (cost, busy) in loads {
            let is_equal = ratio(busy, of_chief) >= AS_BUSY && self.kind_of(cost) == group.kind;
            if is_equal && !culprits.contains(&cost) {
                culprits.push(cost);
            }
        }
        culprits
    }

    /// Each core and stream, with the cycles that its work takes if it never waits.
    fn loads(&self) -> Vec<(Cost, u64)> {
        let cores = self.used_cores().map(|core| (Cost::Core(core.tile), busy_cycles(core)));
        let channels = self.recording.channels.iter().filter(|channel| channel.words > 0);
        let named = channels.filter(|it| self.stream_name(it.party()) == it.party());
        cores.chain(named.map(|it| (Cost::Stream(it.party()), it.words))).collect()
    }

    /// Sentences on why the bottleneck is one, and on what to try.
    pub(crate) fn advice(&self, bottleneck: &Bottleneck) -> Vec<String> {
        let mut advice = match bottleneck.culprits.first() {
            Some(&Cost::Core(tile)) => {
                let core = self.recording.cores.iter().find(|core| core.tile == tile);
                core.map_or(Vec::new(), |core| self.advise_on_core(core))
            }
            Some(&Cost::Stream(end)) => vec![self.advise_on_stream(end)],
            _ => vec![
                "Most cycles pass while the firmware writes descriptors, idle channels start up \
                 and tokens come back. Give each command more data, queue the next task before \
                 waiting for the last, and wait for fewer tokens."
                    .into(),
            ],
        };
        let path = self.critical_path();
        if let Some(next) = path.get(1).filter(|group| self.share(group.cycles) >= NOTABLE) {
            advice.push(format!(
                "Another {} is {}, which {} not overlap with it.",
                percent(self.share(next.cycles)),
                next.kind.name(),
                if next.kind == BottleneckKind::Compute { "does" } else { "do" },
            ));
        }
        let others = self.loads().into_iter().filter(|it| !bottleneck.culprits.contains(&it.0));
        if let Some((cost, busy)) = others.max_by_key(|it| it.1).filter(|it| it.1 > 0) {
            advice.push(format!(
                "The next limit is {}, busy for {} of the time. While that stays as it is, the \
                 run can be at most {:.2} times as fast.",
                self.describe(cost),
                percent(self.share(busy)),
                ratio(self.recording.cycles, busy),
            ));
        }
        advice
    }

    fn advise_on_core(&self, core: &CoreRecord) -> Vec<String> {
        let (tile, busy) = (core.tile, busy_cycles(core));
        let multiplier = match self.mac_utilisation(core) {
            0.0 => "does not use its vector multiplier".into(),
            it => format!(
                "meanwhile runs its multiplier at {} of peak",
                percent(it / self.share(busy))
            ),
        };
        let busy_share = percent(self.share(busy));
        let mut advice = vec![format!(
            "The core in {tile} is busy for {busy_share} of the time, and {multiplier}."
        )];
        let spots = self.hot_spots();
        if let Some(spot) = spots.iter().find(|spot| spot.tiles.contains(&tile)) {
            let share = percent(ratio(spot.cycles_a_core(), busy).min(1.0));
            advice[0] += &format!(" It spends {share} of that in {}.", self.name_of(spot));
        }
        let conflicts = ratio(core.cycles[State::Memory as usize], busy);
        if conflicts >= NOTABLE {
            advice.push(format!(
                "Bank conflicts take {} of its busy cycles. Put buffers that are used together in \
                 different quarters of the memory.",
                percent(conflicts)
            ));
        }
        advice
    }

    fn advise_on_stream(&self, end: Party) -> String {
        let moved = self.stream_bytes(end, Direction::Mm2s);
        let verb = match end.unit {
            Unit::Channel(channel) if channel.direction == Direction::S2mm => "receives",
            _ => "sends",
        };
        format!(
            "{end} {verb} {}, which is {:.2} bytes a cycle where a stream carries {WORD_BYTES}. \
             Spread the data over more channels, or move less of it: keep what is used again in a \
             memory tile, and broadcast what several tiles need.",
            bytes(moved),
            self.share(moved),
        )
    }
}

fn tile_of(cost: Cost) -> Option<TileCoord> {
    match cost {
        Cost::Core(tile) | Cost::Stream(Party { tile, .. }) => Some(tile),
        Cost::StartUp(_) | Cost::ControlCode => None,
    }
}
