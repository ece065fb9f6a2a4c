//! Draws an application as SVG: its graph on the left, and the array on the right.

mod array;
mod flow;

use std::fmt::Write as _;

use bennu_regs::{TileCoord, TileKind};
use quick_xml::escape::escape;

use super::{Carrier, Connection, Layout};
use crate::package::DEVICE;

const MARGIN: f32 = 24.0;
const HEADING: f32 = 72.0;
const LEGEND: f32 = 44.0;
const LINE: f32 = 14.0;
/// The width of a letter of the monospaced font.
const LETTER: f32 = 6.7;

/// Paul Tol's muted scheme, which people with any colour vision can tell apart.
const COLOURS: [&str; 8] =
    ["#332288", "#117733", "#cc6677", "#44aa99", "#882255", "#999933", "#aa4499", "#0077bb"];

const CARRIERS: [(Carrier, &str, &str); 4] = [
    (Carrier::Circuit, "circuit", r#"stroke-width="1.6""#),
    (Carrier::Packets, "packets", r#"stroke-width="1.6" stroke-dasharray="5 3""#),
    (Carrier::SharedMemory, "shared memory", r#"stroke-width="4""#),
    (Carrier::Cascade, "cascade", r#"stroke-width="4" stroke-dasharray="2 2""#),
];

type Point = (f32, f32);

/// Elements, and the room that they take.
#[derive(Default)]
struct Canvas {
    elements: String,
    width: f32,
    height: f32,
}

pub(super) fn svg(name: &str, layout: &Layout) -> String {
    let (graph, array) = (flow::draw(layout), array::draw(layout));
    let array_left = MARGIN + graph.width + 2.0 * MARGIN;
    let bottom = HEADING + graph.height.max(array.height);
    let mut page = Canvas::default();
    let plural =
        |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (cores, columns) =
        (plural(layout.cores().count(), "core"), plural(layout.columns.into(), "column"));
    page.text((MARGIN, 30.0), "title", &format!("{name}: {cores} in {columns}"));
    let mut left = MARGIN;
    for (carrier, label, _) in CARRIERS {
        let y = bottom + LEGEND / 2.0 + 6.0;
        page.line(&format!("M{left} {y}h32"), "#555", carrier, label);
        page.text((left + 40.0, y + 4.0), "note", label);
        left += 64.0 + LETTER * label.len() as f32;
    }
    let (width, height) = ((array_left + array.width + MARGIN).max(left), bottom + LEGEND);
    for (left, heading, canvas) in [(MARGIN, "graph", graph), (array_left, "placement", array)] {
        page.text((left, HEADING - 14.0), "note", heading);
        _ = writeln!(page.elements, r#"<g transform="translate({left} {HEADING})">"#);
        page.elements += &(canvas.elements + "</g>\n");
    }
    // The style sheet is scoped, as a notebook puts the drawing straight into its page.
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" class="bennu" viewBox="0 0 {width:.0} {height:.0}" width="{width:.0}" height="{height:.0}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="11" fill="#222">
<style>.bennu .title{{font-size:16px;font-weight:bold}} .bennu .name{{font-weight:bold}} .bennu .note{{fill:#666}}</style>
<rect width="100%" height="100%" fill="#fff"/>
{}</svg>
"##,
        page.elements
    )
}

impl Canvas {
    fn text(&mut self, (x, y): Point, class: &str, text: &str) {
        let text = plain(text);
        _ = writeln!(self.elements, r#"<text x="{x:.1}" y="{y:.1}" class="{class}">{text}</text>"#);
    }

    fn rectangle(&mut self, (x, y): Point, (width, height): Point, fill: &str, stroke: &str) {
        _ = writeln!(
            self.elements,
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="4" fill="{fill}" stroke="{stroke}"/>"#
        );
    }

    fn line(&mut self, path: &str, colour: &str, carrier: Carrier, title: &str) {
        let style = CARRIERS.iter().find(|it| it.0 == carrier).map_or("", |it| it.2);
        let title = plain(title);
        _ = writeln!(
            self.elements,
            r#"<path d="{path}" fill="none" stroke="{colour}" {style}><title>{title}</title></path>"#
        );
    }

    /// An arrowhead with its tip at `(x, y)`, that points away from `from`.
    fn arrow(&mut self, from: Point, (x, y): Point, colour: &str) {
        let degrees = (y - from.1).atan2(x - from.0).to_degrees();
        _ = writeln!(
            self.elements,
            r#"<path d="M1 0l-8 -4.5v9z" transform="translate({x:.1} {y:.1}) rotate({degrees:.0})" fill="{colour}"/>"#
        );
    }
}

/// A name as XML text, which has no way to hold control characters.
fn plain(text: &str) -> String {
    let is_forbidden = |it: char| it.is_control() || matches!(it, '\u{FFFE}' | '\u{FFFF}');
    escape(text.replace(is_forbidden, "\u{FFFD}")).into()
}

/// At most `letters` of `text`.
fn shortened(text: &str, letters: usize) -> String {
    match text.chars().nth(letters) {
        Some(_) => text.chars().take(letters - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// The fill and the outline of a tile, and of the parts in it.
fn paint(tile: TileCoord) -> (&'static str, &'static str) {
    let kind = DEVICE.kind(tile).unwrap_or(TileKind::Compute);
    kind.select(("#eceff1", "#78909c"), ("#fff4d6", "#c9a227"), ("#e3f0fb", "#5b93c7"))
}

/// The same for all connections of a stream.
fn colour(layout: &Layout, connection: &Connection) -> &'static str {
    let streams = layout.connections.chunk_by(|a, b| a.stream == b.stream);
    let number = streams.take_while(|run| run[0].stream != connection.stream).count();
    COLOURS[number % COLOURS.len()]
}

/// What a part's box says: its kernels, or else its name.
fn lines(layout: &Layout, part: usize) -> Vec<String> {
    let part = &layout.parts[part];
    let kernels = part.program.iter().flat_map(|program| &program.kernels);
    let mut lines = Vec::new();
    for fused in kernels {
        let mark = |(at, name)| if at == 0 { String::from(name) } else { format!("+ {name}") };
        lines.extend(fused.split('+').enumerate().map(mark));
    }
    if !lines.last().is_some_and(|last| part.name.starts_with(last.trim_start_matches("+ "))) {
        lines.insert(0, part.name.clone());
    }
    lines
}
