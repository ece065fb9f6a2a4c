//! The top of the page: the bottleneck, the critical path and the chief figures.

use bennu_model::profile::{CoreRecord, State};
use maud::{Markup, html};

use super::{bar, capitalised, key, kind_class};
use crate::text::{bytes, count, counted, percent, scaled};
use crate::{Bottleneck, Run};

/// How many parts of the critical path are listed under each kind, and the least share of each.
const PARTS_SHOWN: usize = 3;
const LEAST_SHARE: f64 = 0.01;

pub fn verdict(run: &Run, bottleneck: &Bottleneck) -> Markup {
    let path = run.critical_path();
    html! {
        section #bottleneck .card {
            div {
                h2 { (bottleneck.headline) }
                p.lead {
                    (percent(bottleneck.share)) " of the critical path is " (bottleneck.kind.name()) "."
                }
                @for sentence in run.advice(bottleneck) { p { (sentence) } }
            }
            div {
                h3 { "Critical path" }
                p.quiet { "The chain of work in which each step waited for the one before." }
                (bar(path.iter().map(|it| (kind_class(it.kind), it.kind.name(), run.share(it.cycles)))))
                table.path {
                    @for group in &path {
                        tr.group {
                            td { (key(kind_class(group.kind), &capitalised(group.kind.name()))) }
                            td.number { (percent(run.share(group.cycles))) }
                        }
                        @let parts = group.parts.iter().filter(|it| run.share(it.cycles) >= LEAST_SHARE);
                        @for part in parts.take(PARTS_SHOWN) {
                            tr.part {
                                td { (run.describe(part.cost)) }
                                td.number { (percent(run.share(part.cycles))) }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn figures(run: &Run) -> Markup {
    let cores = run.used_cores().count();
    let mean = |share: &dyn Fn(&CoreRecord) -> f64| match cores {
        0 => "–".into(),
        _ => percent(run.used_cores().map(share).sum::<f64>() / cores as f64),
    };
    let macs: u64 = run.used_cores().flat_map(|core| core.macs).sum();
    let (host, seconds) = (run.traffic().host_memory, run.seconds());
    let figures = [
        ("Modelled time", scaled(seconds, "s"), format!("{} cycles", count(run.recording.cycles))),
        (
            "Time computing",
            mean(&|core| run.share(core.cycles[State::Compute as usize])),
            format!("{} of {} in use", cores, counted(run.recording.cores.len() as u64, "core")),
        ),
        (
            "MAC utilisation",
            mean(&|core| run.mac_utilisation(core)),
            format!("{} on those cores", scaled(macs as f64 / seconds, "MAC/s")),
        ),
        (
            "Host memory",
            bytes(host),
            format!("{}, both ways", scaled(host as f64 / seconds, "B/s")),
        ),
    ];
    html! {
        dl.figures {
            @for (name, value, detail) in figures {
                div.card { dt { (name) } dd.value { (value) } dd.quiet { (detail) } }
            }
        }
    }
}
