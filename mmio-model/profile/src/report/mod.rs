//! A run as one web page, which loads nothing and has no script. `maud` escapes all text.

mod array;
mod cores;
mod listing;
mod movement;
mod overview;
mod timeline;
mod wiring;

use bennu_model::profile::{MOST_PROGRAMS, State};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::text::{counted, percent, scaled};
use crate::{BottleneckKind, Run};

impl Run {
    /// The page.
    pub fn to_html(&self) -> String {
        let (recording, geometry) = (&self.recording, self.geometry());
        let bottleneck = self.bottleneck();
        let culprits = bottleneck.as_ref().map_or(&[][..], |it| &it.culprits);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy"
                        content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) " · Bennu profile" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body { main {
                    header {
                        p.eyebrow { "Bennu profile" }
                        h1 { (self.title) }
                        p.quiet {
                            (counted(recording.commands, "command")) " on "
                            (counted(geometry.columns.into(), "column")) " of the modelled Phoenix at "
                            (scaled(geometry.clock_hz as f64, "Hz")) ", with "
                            @if recording.is_exact { "exact timing" } @else { "default timing" }
                        }
                    }
                    @if let Some(failure) = &self.failure {
                        section #failure .card {
                            h2 { "A command failed" }
                            pre { (failure) }
                            p.quiet { "The figures below include its cycles up to the failure." }
                        }
                    }
                    @if let Some(bottleneck) = &bottleneck {
                        (overview::verdict(self, bottleneck))
                        (overview::figures(self))
                        (array::section(self, culprits))
                        (cores::section(self, culprits))
                        (timeline::section(self))
                        (listing::section(self))
                        (movement::section(self))
                    } @else {
                        p.card { "No control code has run." }
                    }
                    (footer(self))
                } }
            }
        };
        page.into_string()
    }
}

fn footer(run: &Run) -> Markup {
    let crowded = run.recording.cores.iter().filter(|core| core.has_more_programs);
    html! {
        footer {
            p {
                "Every cycle here is modelled, and none was measured on an NPU. Loading the overlay \
                 is not counted. A tile is (column, row), as in the application's own files."
            }
            @for core in crowded {
                p.note {
                    "The core in " (core.tile) " ran more than " (MOST_PROGRAMS)
                    " programs. Hot loops cover only the first of them; the other figures cover all."
                }
            }
        }
    }
}

fn heading(title: &str, summary: Markup) -> Markup {
    html! { h2 { (title) } p.quiet { (summary) } }
}

/// Parts side by side: each has a class that colours it, a name, and its share of the whole.
fn bar<'a>(parts: impl IntoIterator<Item = (&'a str, &'a str, f64)>) -> Markup {
    html! {
        div.bar {
            @for (class, name, share) in parts.into_iter().filter(|part| part.2 > 0.0) {
                span class=(class) style=(format!("width:{:.2}%", 100.0 * share))
                    title={ (name) ": " (percent(share)) } {}
            }
        }
    }
}

/// A name behind a dot in the colour of `class`.
fn key(class: &str, name: &str) -> Markup {
    html! { span.key { i class=(class) {} (name) } }
}

/// A share in a table. Nothing is left faint, so that the rest stands out.
fn share_cell(share: f64) -> Markup {
    html! { td.number.faint[share == 0.0] { (percent(share)) } }
}

/// The class and the name of a state.
fn state_style(state: State) -> (&'static str, &'static str) {
    match state {
        State::Compute => ("compute", "Compute"),
        State::Memory => ("memory", "Memory stall"),
        State::Lock => ("lock", "Lock stall"),
        State::Stream => ("stream", "Stream stall"),
        State::Cascade => ("cascade", "Cascade stall"),
        State::Idle => ("idle", "Idle"),
    }
}

fn kind_class(kind: BottleneckKind) -> &'static str {
    match kind {
        BottleneckKind::Compute => "compute",
        BottleneckKind::HostTransfer => "inbound",
        BottleneckKind::TileTransfer => "onchip",
        BottleneckKind::Control => "control",
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
