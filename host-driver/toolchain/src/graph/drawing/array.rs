//! The partition: what each tile holds, and the routes between the tiles.

use bennu_regs::{Port, Side, TileCoord, TileKind};

use super::{Canvas, LETTER, LINE, Point, colour, lines, paint, shortened};
use crate::graph::{Carrier, Connection, Layout};
use crate::package::DEVICE;

const TILE: Point = (150.0, 104.0);
/// Each tile's switch is drawn off its upper right corner, and routes run in the gaps.
const GAP: f32 = 56.0;
const LANE: f32 = 4.5;
const LINES: usize = 5;

pub(super) fn draw(layout: &Layout) -> Canvas {
    let (width, height) =
        (f32::from(layout.columns) * (TILE.0 + GAP), f32::from(DEVICE.rows()) * (TILE.1 + GAP));
    let mut canvas = Canvas { width, height: height - GAP, ..Canvas::default() };
    for tile in DEVICE.tiles().filter(|tile| tile.column < layout.columns) {
        draw_tile(&mut canvas, layout, tile);
    }
    for (index, connection) in layout.connections.iter().enumerate() {
        let colour = colour(layout, connection);
        if matches!(connection.carrier, Carrier::SharedMemory | Carrier::Cascade) {
            let pair = |it: &Connection| (it.from.min(it.to), it.from.max(it.to));
            let twins =
                layout.connections[..index].iter().filter(|it| pair(it) == pair(connection));
            draw_direct(&mut canvas, layout, connection, twins.count(), colour);
        }
        for &((tile, entry), exit) in &connection.hops {
            let (from, to) = (socket(tile, entry, false), socket(tile, exit, true));
            let is_upright = |port| {
                matches!(port, Port::Side(Side::North | Side::South, _)) && !is_local(tile, port)
            };
            let middle = centre(tile).0 + lane(entry, false);
            let way = match (is_upright(entry), is_upright(exit)) {
                (true, true) => format!("V{:.1}H{:.1}V{:.1}", centre(tile).1, to.0, to.1),
                (true, false) => format!("V{:.1}H{:.1}", to.1, to.0),
                (false, true) => format!("H{:.1}V{:.1}", to.0, to.1),
                (false, false) => format!("H{middle:.1}V{:.1}H{:.1}", to.1, to.0),
            };
            let path = format!("M{:.1} {:.1}{way}", from.0, from.1);
            canvas.line(&path, colour, connection.carrier, &connection.stream);
            if is_local(tile, exit) {
                canvas.arrow((to.0 + 1.0, to.1), to, colour);
            }
        }
    }
    canvas
}

fn corner(tile: TileCoord) -> Point {
    let above = DEVICE.rows() - 1 - tile.row;
    (f32::from(tile.column) * (TILE.0 + GAP), f32::from(above) * (TILE.1 + GAP))
}

/// Where the routes through a tile's switch cross: in the gap to its right, level with its foot.
fn centre(tile: TileCoord) -> Point {
    let (x, y) = corner(tile);
    (x + TILE.0 + GAP / 2.0 + 4.0, y + TILE.1 + GAP / 2.0)
}

/// Whether the port leads into the tile itself. An interface tile's south ports are its DMA's.
fn is_local(tile: TileCoord, port: Port) -> bool {
    !matches!(port, Port::Side(side, _) if tile.row > 0 || side != Side::South)
}

/// How far a wire runs from the middle of its gap. The two directions keep to their own sides.
fn lane(port: Port, is_master: bool) -> f32 {
    let Port::Side(side, number) = port else { return 0.0 };
    let heading = if is_master { side } else { side.opposite() };
    let sign = if matches!(heading, Side::North | Side::East) { 1.0 } else { -1.0 };
    sign * (f32::from(number % 6) + 0.5) * LANE - 4.0
}

/// Where a route passes from one switch's drawing to the next, or meets its tile.
fn socket(tile: TileCoord, port: Port, is_master: bool) -> Point {
    let ((left, top), (x, y)) = (corner(tile), centre(tile));
    let offset = lane(port, is_master);
    match port {
        Port::Side(side, _) if !is_local(tile, port) => match side {
            Side::North => (x + offset, top + TILE.1 / 2.0),
            Side::South => (x + offset, top + TILE.1 * 1.5 + GAP),
            Side::West => (left + TILE.0 / 2.0, y + offset),
            Side::East => (left + TILE.0 * 1.5 + GAP, y + offset),
        },
        _ => {
            let number = match port {
                Port::Dma(number) => number,
                Port::Side(_, number) => number / 3 * u8::from(is_master) + number / 7,
                _ => 2,
            };
            let first = if is_master { 10.0 } else { TILE.1 / 2.0 + 8.0 };
            (left + TILE.0, top + first + f32::from(number) * 7.5)
        }
    }
}

fn draw_tile(canvas: &mut Canvas, layout: &Layout, tile: TileCoord) {
    let (x, y) = corner(tile);
    let here = (0..layout.parts.len()).filter(|&part| layout.parts[part].tile == tile);
    let mut lines: Vec<_> = here.flat_map(|part| lines(layout, part)).collect();
    let used = layout.used_bytes.iter().find(|it| it.0 == tile).map_or(0, |it| it.1);
    let (fill, stroke) = if lines.is_empty() && used == 0 { ("#fff", "#ddd") } else { paint(tile) };
    canvas.rectangle((x, y), TILE, fill, stroke);
    canvas.text((x + 6.0, y + LINE), "note", &tile.to_string());
    if lines.len() > LINES {
        let more = lines.split_off(LINES - 1).len();
        lines.push(format!("and {more} more"));
    }
    for (row, line) in (2_u16..).zip(&lines) {
        let line = shortened(line, (TILE.0 / LETTER) as usize - 1);
        canvas.text((x + 6.0, y + f32::from(row) * LINE + 2.0), "name", &line);
    }
    if used > 0 {
        let share = used as f32 / DEVICE.kind(tile).map_or(0, TileKind::data_bytes) as f32;
        let label = format!("{} KiB", used.div_ceil(1024));
        canvas.text((x + TILE.0 - 6.0 - LETTER * label.len() as f32, y + LINE), "note", &label);
        canvas.rectangle((x + 6.0, y + TILE.1 - 11.0), (TILE.0 - 12.0, 5.0), "#fff", stroke);
        canvas.rectangle(
            (x + 6.0, y + TILE.1 - 11.0),
            ((TILE.0 - 12.0) * share, 5.0),
            stroke,
            stroke,
        );
    }
}

/// An arrow from one core's tile to another's, beside the `earlier` ones between the two.
fn draw_direct(
    canvas: &mut Canvas,
    layout: &Layout,
    it: &Connection,
    earlier: usize,
    colour: &str,
) {
    let (a, b) = (layout.parts[it.from].tile, layout.parts[it.to].tile);
    let aside = 20.0 + 14.0 * earlier as f32;
    // Where the arrow meets `own`, and the way in which it goes into that tile.
    let edge = |own: TileCoord, other: TileCoord| {
        let (x, y) = corner(own);
        match (own.column.cmp(&other.column) as i8, own.row.cmp(&other.row) as i8) {
            (0, _) if own.row.abs_diff(other.row) != 1 => ((x, y + aside), (1.0, 0.0)),
            (0, 1) => ((x + aside, y + TILE.1), (0.0, -1.0)),
            (0, _) => ((x + aside, y), (0.0, 1.0)),
            (1, _) => ((x, y + TILE.1 / 2.0 - 20.0 + aside), (1.0, 0.0)),
            _ => ((x + TILE.0, y + TILE.1 / 2.0 - 20.0 + aside), (-1.0, 0.0)),
        }
    };
    let ((from, out), (to, inward)) = (edge(a, b), edge(b, a));
    let back = |(x, y): Point, way: Point, by: f32| (x - way.0 * by, y - way.1 * by);
    let (near, far, end) = (back(from, out, 24.0), back(to, inward, 24.0), back(to, inward, 6.0));
    let path = format!(
        "M{} {}C{} {} {} {} {} {}",
        from.0, from.1, near.0, near.1, far.0, far.1, end.0, end.1
    );
    canvas.line(&path, colour, it.carrier, &it.stream);
    canvas.arrow(far, to, colour);
}
