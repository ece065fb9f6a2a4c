//! Lays the array out as a map: tiles are cards, and routes run in lanes between them.
//!
//! Left of each column and below each row is a gutter. A route keeps one lane in each gutter that it
//! uses, which it shares only with routes that are elsewhere along it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::RangeInclusive;

use bennu_model::profile::{Party, Route};
use bennu_regs::{Geometry, TileCoord};

pub const CARD_WIDTH: i32 = 156;
pub const CARD_HEIGHT: i32 = 84;
const LANE: i32 = 7;
/// The space between the cards and the nearest lane.
const MARGIN: i32 = 14;
/// The part of a card's left edge where routes start and end.
const PORTS: RangeInclusive<i32> = 4..=CARD_HEIGHT - 4;

/// The lanes of one gutter.
#[derive(Default)]
struct Gutter {
    /// What is taken of each lane, in rows or columns.
    taken: Vec<Vec<RangeInclusive<u8>>>,
    /// By the route's number.
    lanes: BTreeMap<usize, i32>,
}

impl Gutter {
    fn admit(&mut self, route: usize, places: impl Iterator<Item = u8> + Clone) {
        let Some((first, last)) = places.clone().min().zip(places.max()) else { return };
        let is_clear = |it: &RangeInclusive<u8>| last < *it.start() || *it.end() < first;
        let free = self.taken.iter().position(|lane| lane.iter().all(is_clear));
        let lane = free.unwrap_or(self.taken.len());
        self.taken.resize(self.taken.len().max(lane + 1), Vec::new());
        self.taken[lane].push(first..=last);
        self.lanes.insert(route, lane as i32);
    }

    fn width(&self) -> i32 {
        2 * MARGIN + LANE * (self.taken.len() as i32 - 1).max(0)
    }

    /// How far a route's lane is from the cards that the gutter belongs to.
    fn offset(&self, route: usize) -> i32 {
        MARGIN + LANE * self.lanes[&route]
    }
}

pub struct Map<'a> {
    routes: &'a [&'a Route],
    columns: Vec<Gutter>,
    rows: Vec<Gutter>,
}

/// The drawing of one route.
pub struct Wire {
    /// SVG path data.
    pub path: String,
    pub source: (i32, i32),
    pub sinks: Vec<(i32, i32)>,
}

impl<'a> Map<'a> {
    /// Earlier routes get the lanes nearer the cards.
    pub fn new(geometry: &Geometry, routes: &'a [&'a Route]) -> Self {
        let gutters = |count| Vec::from_iter((0..count).map(|_| Gutter::default()));
        let (mut columns, mut rows) = (gutters(geometry.columns), gutters(geometry.rows()));
        for (number, route) in routes.iter().enumerate() {
            let tiles = route.hops.iter().map(|hop| hop.1).chain([route.source.tile]);
            for (column, gutter) in (0..).zip(&mut columns) {
                gutter
                    .admit(number, tiles.clone().filter(|it| it.column == column).map(|it| it.row));
            }
            for (row, gutter) in (0..).zip(&mut rows) {
                let hops = route.hops.iter().filter(|(from, to)| from.row == row && to.row == row);
                gutter.admit(number, hops.flat_map(|(from, to)| [from.column, to.column]));
            }
        }
        Self { routes, columns, rows }
    }

    pub fn width(&self) -> i32 {
        self.columns.iter().map(|gutter| gutter.width() + CARD_WIDTH).sum()
    }

    pub fn height(&self) -> i32 {
        self.rows.iter().map(|gutter| gutter.width() + CARD_HEIGHT).sum()
    }

    /// The top left corner of a tile's card.
    pub fn corner(&self, TileCoord { column, row }: TileCoord) -> (i32, i32) {
        let left = self.columns[..=column.into()].iter().map(|it| it.width() + CARD_WIDTH);
        let above = self.rows[usize::from(row) + 1..].iter().map(|it| it.width() + CARD_HEIGHT);
        (left.sum::<i32>() - CARD_WIDTH, above.sum())
    }

    pub fn wire(&self, number: usize) -> Wire {
        let route = self.routes[number];
        let lane = |tile: TileCoord| {
            self.corner(tile).0 - self.columns[usize::from(tile.column)].offset(number)
        };
        // Lines across, each from a tile's lane: to a card, or to the next column's lane.
        let mut branches = Vec::new();
        let source = self.port(number, route.source, true);
        let sinks = Vec::from_iter(route.sinks.iter().map(|&sink| self.port(number, sink, false)));
        let ends = route.sinks.iter().zip(&sinks).chain([(&route.source, &source)]);
        branches.extend(ends.map(|(end, &(x, y))| (end.tile, y, x)));
        for &(from, to) in route.hops.iter().filter(|(from, to)| from.row == to.row) {
            let y =
                self.corner(from).1 + CARD_HEIGHT + self.rows[usize::from(from.row)].offset(number);
            branches.extend([(from, y, lane(to)), (to, y, lane(to))]);
        }
        branches.sort_by_key(|&(tile, y, _)| (tile.column, y));

        let mut path = String::new();
        let mut draw =
            |x, y, command, to| write!(path, "M{x} {y}{command}{to}").unwrap_or_default();
        for &(tile, y, x) in branches.iter().filter(|it| it.2 != lane(it.0)) {
            draw(lane(tile), y, 'H', x);
        }
        for &[(upper, top, _), (lower, bottom, _)] in branches.array_windows() {
            let has_hop = |row| {
                let [a, b] = [row, row + 1].map(|row| TileCoord::new(upper.column, row));
                route.hops.contains(&(a, b)) || route.hops.contains(&(b, a))
            };
            if upper.column == lower.column && (lower.row..upper.row).all(has_hop) {
                draw(lane(upper), top, 'V', bottom);
            }
        }
        Wire { path, source, sinks }
    }

    /// Where a route meets the card of one of its ends. Each meeting has a place of its own.
    fn port(&self, number: usize, end: Party, is_source: bool) -> (i32, i32) {
        let gutter = &self.columns[usize::from(end.tile.column)];
        let mut ports = Vec::new();
        for (number, route) in self.routes.iter().enumerate() {
            let ends = route.sinks.iter().map(|&it| (it, false)).chain([(route.source, true)]);
            for (party, is_source) in ends.filter(|it| it.0.tile == end.tile) {
                // So that lines cross less: routes that go up leave at the top, the nearest lane first.
                let goes_up = route.hops.iter().any(|hop| hop.0.row.max(hop.1.row) > end.tile.row);
                let order =
                    if goes_up { gutter.lanes[&number] - i32::MAX } else { -gutter.lanes[&number] };
                ports.push((order, number, party, is_source));
            }
        }
        ports.sort();
        let place = ports.iter().take_while(|it| (it.1, it.2, it.3) != (number, end, is_source));
        let (x, y) = self.corner(end.tile);
        let pitch = (2 * LANE).min((PORTS.end() - PORTS.start()) / ports.len() as i32);
        (x, y + CARD_HEIGHT / 2 + pitch * (2 * place.count() as i32 + 1 - ports.len() as i32) / 2)
    }
}
