//! Curves of when each core computed, and when host memory was read and written.

use bennu_model::profile::Pulse;
use bennu_regs::Direction;
use maud::{Markup, html};

use super::heading;
use crate::Run;
use crate::text::scaled;

/// The height of a full curve, in the units of its drawing.
const FULL: f64 = 100.0;

/// The time is marked at the ends of this many parts.
const PARTS: u32 = 4;

pub fn section(run: &Run) -> Markup {
    let host =
        run.recording.channels.iter().filter(|it| it.words > 0 && run.reaches_host(it.party()));
    let summary = html! { "How much of the time each core computed, and each channel to host memory moved words." };
    html! {
        section #timeline {
            (heading("Over time", summary))
            div.card.strips {
                @for core in run.used_cores() {
                    (strip(run, &core.party().to_string(), "compute", &core.pulse))
                }
                @for it in host {
                    @let is_read = it.channel.direction == Direction::Mm2s;
                    (strip(run, &it.party().to_string(), if is_read { "inbound" } else { "outbound" }, &it.pulse))
                }
                span {}
                div.axis {
                    @for part in 0..=PARTS {
                        span { (scaled(run.seconds() * f64::from(part) / f64::from(PARTS), "s")) }
                    }
                }
            }
        }
    }
}

fn strip(run: &Run, name: &str, class: &str, pulse: &Pulse) -> Markup {
    let levels = pulse.levels(run.recording.cycles);
    let heights: Vec<_> = levels.iter().map(|level| (FULL * (1.0 - level)).round()).collect();
    let steps = heights.chunk_by(|a, b| a == b).map(|it| format!("V{}h{}", it[0], it.len()));
    html! {
        span { (name) }
        svg class=(class) viewBox={ "0 0 " (levels.len()) " " (FULL) } preserveAspectRatio="none"
            role="img" aria-label={ "the activity of " (name) } {
            path d={ "M0 " (FULL) (String::from_iter(steps)) "V" (FULL) "z" } {}
        }
    }
}
