//! The table of how each core spent its time.

use bennu_model::profile::{CoreRecord, Cost, MULTIPLIERS, State};
use maud::{Markup, html};

use super::{bar, heading, key, share_cell, state_style};
use crate::Run;
use crate::text::{count, list, percent};

pub fn section(run: &Run, culprits: &[Cost]) -> Markup {
    let is_exact = run.recording.is_exact;
    let is_used = |index: &usize| run.used_cores().any(|core| core.macs[*index] > 0);
    let peaks: Vec<_> = ((0..MULTIPLIERS.len()).filter(is_used).map(|index| MULTIPLIERS[index]))
        .map(|it| format!("{} for {}", it.peak, it.name))
        .collect();
    let summary = html! {
        "A core that waits for a DMA channel waits at a lock. A stream stall is at the core's own port. "
        @if !peaks.is_empty() { "Peak MACs a cycle are " (list(&peaks, peaks.len())) "." }
    };
    html! {
        section #cores {
            (heading("Cores", summary))
            @if run.used_cores().next().is_none() {
                p.card { "No core ran." }
            } @else {
                div.card.scrolls { table {
                    thead { tr {
                        th { "Core" }
                        th.wide { "Time" }
                        @for (class, name) in State::ALL.map(state_style) {
                            th.number { (key(class, name.trim_end_matches(" stall"))) }
                        }
                        th.number { "MACs" }
                        th colspan="2" { "Of peak" }
                    } }
                    tbody { @for core in run.used_cores() { (row(run, core, culprits)) } }
                } }
                @if !is_exact {
                    p.note {
                        "Memory stalls are bank conflicts, and are modelled only with " code { "--exact" }
                        ". This run had default timing, in which they cost nothing."
                    }
                }
            }
        }
    }
}

fn row(run: &Run, core: &CoreRecord, culprits: &[Cost]) -> Markup {
    let share = |state: State| run.share(core.cycles[state as usize]);
    let parts = State::ALL.map(|state| (state_style(state).0, state_style(state).1, share(state)));
    let (macs, utilisation) = (core.macs.iter().sum(), run.mac_utilisation(core));
    html! {
        tr.culprit[culprits.contains(&Cost::Core(core.tile))] {
            th { (core.tile) }
            td { (bar(parts)) }
            @for state in State::ALL {
                @if state == State::Memory && !run.recording.is_exact {
                    td.number.faint title="modelled only with --exact" { "–" }
                } @else {
                    (share_cell(share(state)))
                }
            }
            td.number.faint[macs == 0] { (count(macs)) }
            td.gauge { (bar([("multiply", "MAC utilisation", utilisation)])) }
            td.number.faint[macs == 0] { (percent(utilisation)) }
        }
    }
}
