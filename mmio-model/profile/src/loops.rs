//! Cuts programs into loops and the code between them, and finds those that take the time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bennu_isa::Bundle;
use bennu_model::profile::{Line, Program};
use bennu_regs::TileCoord;

use crate::Run;

/// A loop without its inner loops, or a function without its loops.
pub struct Spot {
    /// The cores that run these very bundles, anywhere. Addresses are those of the first copy.
    pub tiles: Vec<TileCoord>,
    pub is_loop: bool,
    /// The bundles that have issued, with counts over all those cores.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub address: u32,
    /// `None` is where the core faulted.
    pub bundle: Option<Bundle>,
    pub line: Line,
}

impl Spot {
    pub fn sum(&self, count: impl Fn(&Line) -> u64) -> u64 {
        self.rows.iter().map(|row| count(&row.line)).sum()
    }

    /// Waits for others are no part of these.
    pub fn cycles(&self) -> u64 {
        self.sum(|line| line.issues + line.conflicts)
    }

    pub fn cycles_a_core(&self) -> u64 {
        self.cycles() / self.tiles.len() as u64
    }

    fn merge(&mut self, other: Self) {
        self.tiles.extend(other.tiles.iter().find(|tile| !self.tiles.contains(tile)));
        for (Row { line, .. }, Row { line: more, .. }) in self.rows.iter_mut().zip(other.rows) {
            line.issues += more.issues;
            line.conflicts += more.conflicts;
            line.waits += more.waits;
            line.load += more.load;
            line.calls += more.calls;
            line.repeats += more.repeats;
        }
    }
}

impl Run {
    /// All code that has run, the hottest first.
    pub(crate) fn hot_spots(&self) -> Vec<Spot> {
        let mut by_code = BTreeMap::<_, Spot>::new();
        for core in &self.recording.cores {
            for spot in core.programs.iter().flat_map(|program| spots(core.tile, program)) {
                let bundles = spot.rows.iter().map(|row| row.bundle.as_ref().map(Bundle::encode));
                let code = (spot.is_loop, Vec::from_iter(bundles));
                match by_code.get_mut(&code) {
                    Some(twin) => twin.merge(spot),
                    None => _ = by_code.insert(code, spot),
                }
            }
        }
        let mut spots = Vec::from_iter(by_code.into_values());
        spots.sort_by_key(|spot| Reverse(spot.cycles_a_core()));
        spots
    }

    /// Such as `the loop at 0x0430 in matmul`.
    pub(crate) fn name_of(&self, spot: &Spot) -> String {
        let address = spot.rows[0].address;
        let kind = if spot.is_loop { "loop" } else { "code" };
        let function = self.function(spot.tiles[0], address).map(|name| format!(" in {name}"));
        format!("the {kind} at {address:#06x}{}", function.unwrap_or_default())
    }
}

fn spots(tile: TileCoord, program: &Program) -> impl Iterator<Item = Spot> {
    let row = |(address, &line)| Row {
        address,
        bundle: Bundle::decode(&program.bytes[address as usize..]).ok(),
        line,
    };
    let rows: Vec<_> = program.lines().map(row).collect();
    let loops = loops(&rows);
    let (mut spots, mut function) = (BTreeMap::<_, Vec<Row>>::new(), 0);
    for row in rows {
        if row.line.calls > 0 {
            function = row.address;
        }
        let innermost = loops.iter().find(|it| it.contains(&row.address));
        spots.entry(innermost.map(|it| *it.end()).ok_or(function)).or_default().push(row);
    }
    spots.into_iter().map(move |(key, rows)| Spot { tiles: vec![tile], is_loop: key.is_ok(), rows })
}

/// The addresses of each loop's bundles, the shortest loop first.
fn loops(rows: &[Row]) -> Vec<RangeInclusive<u32>> {
    let returns = |row: &&Row| {
        row.bundle.iter().flat_map(Bundle::instructions).any(|it| it.spec.mnemonic == "ret")
    };
    let exits: Vec<_> = rows.iter().filter(returns).map(|row| row.address).collect();
    let ends = rows.iter().filter(|row| row.line.repeats > 0);
    // A jump back across a return comes from code that the compiler has put out of the way.
    let mut loops: Vec<_> = (ends.map(|row| u32::from(row.line.loop_start)..=row.address))
        .filter(|addresses| !exits.iter().any(|exit| addresses.contains(exit)))
        .collect();
    loops.sort_by_key(|addresses| addresses.end() - addresses.start());
    loops
}
