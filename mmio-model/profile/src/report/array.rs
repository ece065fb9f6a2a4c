//! The drawing of the array, and the table of its routes.

use bennu_model::profile::{CoreRecord, Cost, Route, State, Unit};
use bennu_regs::{Direction, Side, TileCoord, TileKind};
use maud::{Markup, PreEscaped, html};

use super::wiring::{CARD_HEIGHT, CARD_WIDTH, Map};
use super::{bar, heading, key, share_cell, state_style};
use crate::Run;
use crate::figures::WORD_BYTES;
use crate::text::{bytes, list, percent};

/// The most routes that are drawn. One overlay has fewer.
const ROUTES_SHOWN: usize = 160;

/// The space inside a card's edge, and round the drawing.
const PADDING: i32 = 12;
const HOST_HEIGHT: i32 = 34;

pub fn section(run: &Run, culprits: &[Cost]) -> Markup {
    let mut routes = Vec::from_iter(run.used_routes());
    let left_out = routes.len().saturating_sub(ROUTES_SHOWN);
    routes.truncate(ROUTES_SHOWN);
    routes.sort_by_key(|route| route.hops.len());
    let is_culprit = |route: &Route| {
        route.sinks.iter().chain([&route.source]).any(|&end| culprits.contains(&Cost::Stream(end)))
    };
    let map = Map::new(&run.geometry(), &routes);
    let (width, height) = (map.width() + PADDING, map.height() + HOST_HEIGHT + 2 * PADDING);
    let mut listed = Vec::from_iter(routes.iter().enumerate());
    listed.sort_by_key(|(_, route)| (std::cmp::Reverse(sent(run, route)), route.source));
    let summary =
        html! { "The routes that carried words. Point at one, or at its row, to follow it." };
    html! {
        section #array {
            (heading("The array", summary))
            style { @for number in 0..routes.len() { (PreEscaped(format!(
                "#array:has(.r{number}:hover) .route:not(.r{number}){{opacity:.12}}"
            ))) } }
            div.card.array {
                figure.scrolls {
                    svg width=(width) viewBox={ "0 " (-PADDING) " " (width) " " (height) }
                        style={ "min-width:" (width * 3 / 4) "px" } {
                        (host_memory(run, &map))
                        @for core in run.used_cores() { (bridges(run, &map, core)) }
                        @for tile in run.geometry().tiles() { (card(run, &map, tile, culprits)) }
                        @for (number, route) in routes.iter().enumerate() {
                            (wire(run, &map, number, route, is_culprit(route)))
                        }
                    }
                }
                div.routes {
                    p.keys {
                        (key("inbound", "From host")) (key("outbound", "To host"))
                        (key("onchip", "Tile to tile")) (key("memory", "Neighbour's memory"))
                        (key("cascade", "Cascade")) (key("alarm", "Bottleneck"))
                        span.quiet { "Dashed routes are switched by packet." }
                    }
                    div.scrolls { table {
                        thead { tr {
                            th { "From" } th { "To" } th.number { "Bytes" } th colspan="2" { "Busy" }
                        } }
                        tbody { @for (number, route) in listed {
                            (row(run, number, route, is_culprit(route)))
                        } }
                    } }
                    @if left_out > 0 { p.note { (left_out) " more routes are left out." } }
                }
            }
        }
    }
}

fn sent(run: &Run, route: &Route) -> u64 {
    run.stream_bytes(route.source, Direction::Mm2s)
}

fn class_of(run: &Run, route: &Route) -> &'static str {
    match route.sinks.iter().any(|&sink| run.reaches_host(sink)) {
        _ if run.reaches_host(route.source) => "inbound",
        true => "outbound",
        false => "onchip",
    }
}

fn row(run: &Run, number: usize, route: &Route, is_culprit: bool) -> Markup {
    let (class, busy) = (class_of(run, route), run.share(sent(run, route) / WORD_BYTES));
    html! {
        tr class={ "r" (number) @if is_culprit { " culprit" } } {
            th { (key(class, &route.source.to_string())) }
            td title=(list(&route.sinks, usize::MAX)) { (list(&route.sinks, 2)) }
            @if matches!(route.source.unit, Unit::Port(_)) {
                td.faint colspan="3" { "not counted" }
            } @else {
                td.number { (bytes(sent(run, route))) }
                td.gauge { (bar([(class, "Busy", busy)])) }
                (share_cell(busy))
            }
        }
    }
}

fn wire(run: &Run, map: &Map, number: usize, route: &Route, is_culprit: bool) -> Markup {
    let (wire, class) = (map.wire(number), class_of(run, route));
    html! {
        g class={ "route r" (number) " " (class) } {
            title { (route.source) " to " (list(&route.sinks, usize::MAX)) }
            path.halo.culprit[is_culprit] d=(wire.path) {}
            path.line.packets[route.has_packets] d=(wire.path) {}
            circle cx=(wire.source.0) cy=(wire.source.1) r="3" {}
            @for (x, y) in wire.sinks { path d={ "M" (x + 2) " " (y) "l-8 -3.5v7z" } {} }
        }
    }
}

fn card(run: &Run, map: &Map, tile: TileCoord, culprits: &[Cost]) -> Markup {
    let (kind, (x, y)) = (run.geometry().kind(tile).unwrap_or(TileKind::Compute), map.corner(tile));
    let core = run.used_cores().find(|core| core.tile == tile);
    let [written, read] = Direction::ALL
        .map(|way| run.channel_bytes(|it| it.tile == tile && it.channel.direction == way));
    let line = |y: i32, name: &str, value: String| {
        html! {
            text.quiet x=(PADDING) y=(y) { (name) }
            text x=(CARD_WIDTH - PADDING) y=(y) text-anchor="end" { (value) }
        }
    };
    let is_unused = core.is_none() && read + written == 0;
    html! {
        g.tile.unused[is_unused].culprit[culprits.contains(&Cost::Core(tile))]
            transform={ "translate(" (x) " " (y) ")" } {
            rect.face width=(CARD_WIDTH) height=(CARD_HEIGHT) rx="8" {}
            text.name x=(PADDING) y="21" { (tile) }
            text.quiet x=(CARD_WIDTH - PADDING) y="21" text-anchor="end" {
                (kind.select("interface", "memory", "compute"))
            }
            @if let Some(core) = core {
                (states(run, core))
                (line(57, "computes", percent(run.share(core.cycles[State::Compute as usize]))))
                (line(73, "MAC", percent(run.mac_utilisation(core))))
            } @else if !is_unused {
                (line(57, "read", bytes(read)))
                (line(73, "written", bytes(written)))
            }
        }
    }
}

/// A core's time, as a bar across its card.
fn states(run: &Run, core: &CoreRecord) -> Markup {
    let length = |cycles| run.share(cycles) * f64::from(CARD_WIDTH - 2 * PADDING);
    html! {
        @for state in State::ALL.into_iter().filter(|&state| core.cycles[state as usize] > 0) {
            @let ((class, name), cycles) = (state_style(state), core.cycles[state as usize]);
            @let x = f64::from(PADDING) + length(core.cycles[..state as usize].iter().sum());
            rect class=(class) x=(format!("{x:.1}")) y="30" width=(format!("{:.1}", length(cycles))) height="9" {
                title { (name) ": " (percent(run.share(cycles))) }
            }
        }
    }
}

/// Bands to the neighbours whose memory a core has used, or whose cascade it has read.
fn bridges(run: &Run, map: &Map, core: &CoreRecord) -> Markup {
    let band = |side: Side, moved: u64, class: &str, inset: i32, verb: &str| {
        let other = run.geometry().neighbour(core.tile, side).filter(|_| moved > 0)?;
        let [(x0, y0), (x1, y1)] = [core.tile, other].map(|tile| map.corner(tile));
        let path = match side {
            Side::North | Side::South => format!(
                "M{} {}V{}",
                x0 + CARD_WIDTH - 4 * inset,
                y0 + CARD_HEIGHT / 2,
                y1 + CARD_HEIGHT / 2
            ),
            Side::West | Side::East => format!(
                "M{} {}H{}",
                x0 + CARD_WIDTH / 2,
                y0 + CARD_HEIGHT - inset,
                x1 + CARD_WIDTH / 2
            ),
        };
        Some(html! {
            path class={ "bridge " (class) } d=(path) {
                title { "The core in " (core.tile) " moves " (bytes(moved)) " " (verb) " " (other) }
            }
        })
    };
    html! {
        @for side in Side::ALL {
            @let (shared, cascade) = (core.neighbour_bytes[side as usize], core.cascade_bytes[side as usize]);
            @let inset = if side == Side::North { 13 } else { 9 };
            (band(side, shared, "memory", inset, "in the memory of").unwrap_or_default())
            (band(side, cascade, "cascade", 20, "over the cascade from").unwrap_or_default())
        }
    }
}

/// The band under the array, and its links to the interface tiles.
fn host_memory(run: &Run, map: &Map) -> Markup {
    let (left, top) = (map.corner(TileCoord::new(0, 0)).0, map.height());
    let channels = run.recording.channels.iter();
    html! {
        @for it in channels.filter(|it| it.words > 0 && run.reaches_host(it.party())) {
            @let ((x, y), is_read) = (map.corner(it.tile), it.channel.direction == Direction::Mm2s);
            @let x = x + CARD_WIDTH * (1 + it.channel.position(TileKind::Interface) as i32) / 5;
            g class=(if is_read { "inbound" } else { "outbound" }) {
                title { (it.party()) ": " (bytes(it.words * WORD_BYTES)) }
                path.line d={ "M" (x) " " (y + CARD_HEIGHT + 2) "V" (top - 2) } {}
                @if is_read {
                    path d={ "M" (x) " " (y + CARD_HEIGHT) "l-4 8h8z" } {}
                } @else {
                    path d={ "M" (x) " " (top) "l-4 -8h8z" } {}
                }
            }
        }
        g.tile {
            rect.face x=(left) y=(top) width=(map.width() - left) height=(HOST_HEIGHT) rx="8" {}
            text.name x=((left + map.width()) / 2) y=(top + 21) text-anchor="middle" { "Host memory" }
        }
    }
}
