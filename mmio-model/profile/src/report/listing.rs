//! The hot loops, as annotated assembly.

use bennu_isa::{Effect, Instruction, Slot};
use bennu_model::profile::FULL_LOAD;
use maud::{Markup, html};

use super::{bar, capitalised, heading};
use crate::loops::{Row, Spot};
use crate::text::{count, counted, list, percent};
use crate::{Run, ratio};

/// The most spots that are listed, and the least part of the hottest that another must have.
const SPOTS_SHOWN: usize = 8;
const LEAST_HEAT: f64 = 0.02;

pub fn section(run: &Run) -> Markup {
    let spots = run.hot_spots();
    let Some(hottest) = spots.first().map(Spot::cycles_a_core) else { return html! {} };
    let is_hot = |spot: &&Spot| ratio(spot.cycles_a_core(), hottest) >= LEAST_HEAT;
    let summary = html! {
        "A loop's cycles leave out its inner loops, its calls and its waits. \
         Counts are for one core; where several run the same code they are the mean."
    };
    html! {
        section #loops {
            (heading("Hot loops", summary))
            @for (index, spot) in spots.iter().filter(is_hot).take(SPOTS_SHOWN).enumerate() {
                details.card open[index == 0] {
                    summary {
                        span.name { (capitalised(run.name_of(spot).trim_start_matches("the "))) }
                        span.quiet { "in " (list(&spot.tiles, 4)) }
                        @let share = run.share(spot.cycles_a_core());
                        (bar([("compute", "Share of the time", share)]))
                        span.number { (percent(share)) }
                    }
                    p.facts { @for fact in facts(spot) { span { (fact) } } }
                    (listing(spot, run.recording.is_exact))
                }
            }
        }
    }
}

fn facts(spot: &Spot) -> Vec<String> {
    let cores = spot.tiles.len() as u64;
    let (first, last) = (spot.rows[0].line, spot.rows[spot.rows.len() - 1].line);
    let mut facts = vec![counted(spot.rows.len() as u64, "bundle")];
    if spot.is_loop {
        facts.push(format!("{} passes", count(last.issues / cores)));
        facts.push(format!("{:.1} cycles a pass", ratio(spot.cycles(), last.issues)));
        let exits = last.issues.saturating_sub(last.repeats);
        facts.extend(
            (exits > 0).then(|| format!("{:.1} passes in a row", ratio(last.issues, exits))),
        );
    } else if first.calls > 0 {
        facts.push(counted(first.calls / cores, "call"));
        facts.push(format!("{:.1} cycles a call", ratio(spot.cycles(), first.calls)));
    }
    let load = ratio(spot.sum(|line| line.load), spot.cycles() * FULL_LOAD);
    facts.push(format!("multiplier at {} of peak", percent(load)));
    let empty = spot.rows.iter().filter(|row| work(row).next().is_none());
    let empty = ratio(empty.map(|row| row.line.issues).sum(), spot.cycles());
    facts.push(format!("{} of cycles only nops", percent(empty)));
    facts
}

fn listing(spot: &Spot, is_exact: bool) -> Markup {
    let cores = spot.tiles.len() as u64;
    let has_waits = spot.sum(|line| line.waits) > 0;
    let cycles = |row: &Row| row.line.issues + row.line.conflicts;
    let most = spot.rows.iter().map(cycles).max().unwrap_or(0);
    let cell =
        |total: u64| html! { td.number { @if total > 0 { (count(total.div_ceil(cores))) } } };
    let follows = |before: &Row, row: &Row| {
        before.bundle.as_ref().is_some_and(|it| before.address + it.size() as u32 == row.address)
    };
    html! {
        div.listing.scrolls { table {
            thead { tr {
                th { "Address" } th { "Cycles" } th.number { "Issued" }
                @if is_exact { th.number { "Conflicts" } }
                @if has_waits { th.number { "Waits" } }
                th.number { "MAC" } th.wide { "Bundle" }
            } }
            @for rows in spot.rows.chunk_by(follows) { tbody {
                @for row in rows { tr {
                    td.faint { (format!("{:04x}", row.address)) }
                    td.gauge { (bar([
                        ("compute", "Issued", ratio(row.line.issues, most)),
                        ("memory", "Bank conflicts", ratio(row.line.conflicts, most)),
                    ])) }
                    (cell(row.line.issues))
                    @if is_exact { (cell(row.line.conflicts)) }
                    @if has_waits { (cell(row.line.waits)) }
                    td.number { @if row.line.load > 0 {
                        (percent(ratio(row.line.load, row.line.issues * FULL_LOAD)))
                    } }
                    td { (assembly(row)) }
                } }
            } }
        } }
    }
}

fn assembly(row: &Row) -> Markup {
    html! {
        @for (index, instruction) in work(row).enumerate() {
            @if index > 0 { span.faint { "; " } }
            code class=(class_of(instruction)) { (instruction) }
        }
        @if work(row).next().is_none() { code.faint { "nop" } }
    }
}

/// A bundle's instructions, without the nops.
fn work(row: &Row) -> impl Iterator<Item = &Instruction> {
    let instructions = row.bundle.iter().flat_map(|bundle| bundle.instructions());
    instructions.filter(|it| !it.spec.mnemonic.starts_with("nop"))
}

fn class_of(instruction: &Instruction) -> &'static str {
    match instruction.spec.effect {
        Effect::Load | Effect::Store | Effect::LoadStore => "access",
        Effect::None if instruction.spec.slot == Slot::Vec => "vector",
        Effect::None => "plain",
        _ => "flow",
    }
}
