//! The bytes moved at each level.

use maud::{Markup, html};

use super::{bar, heading};
use crate::text::{bytes, count, scaled};
use crate::{Run, ratio};

pub fn section(run: &Run) -> Markup {
    let traffic = run.traffic();
    let levels = [
        ("Host memory", "read and written by the interface tiles", "inbound", traffic.host_memory),
        ("Memory tile", "read and written", "onchip", traffic.memory_tile),
        ("Stream", "delivered, once for each receiver", "stream", traffic.stream),
        ("Neighbour", "a core in an adjacent tile's memory", "memory", traffic.neighbour),
        ("Cascade", "from accumulator to accumulator", "cascade", traffic.cascade),
        ("Local", "a core or a channel in its own compute tile", "compute", traffic.local),
    ];
    let most = levels.iter().map(|level| level.3).max().unwrap_or(0);
    let macs: u64 = run.used_cores().flat_map(|core| core.macs).sum();
    let summary = html! {
        "This stands in for energy, which is not modelled. A byte costs far more in host memory than \
         on the chip, so compare each level with the same level of another design."
    };
    html! {
        section #movement {
            (heading("Bytes moved", summary))
            div.card.scrolls { table {
                thead { tr {
                    th { "Level" } th.wide {} th.number { "Bytes" } th.number { "Exactly" }
                    th.number { "Rate" }
                    @if macs > 0 { th.number { "MACs a byte" } }
                } }
                tbody { @for (name, meaning, class, moved) in levels {
                    tr.faint[moved == 0] {
                        th { (name) " " span.quiet { (meaning) } }
                        td { (bar([(class, name, ratio(moved, most))])) }
                        td.number { (bytes(moved)) }
                        td.number.quiet { (count(moved)) }
                        td.number { (scaled(moved as f64 / run.seconds(), "B/s")) }
                        @if macs > 0 {
                            td.number {
                                @if moved > 0 { (format!("{:.1}", ratio(macs, moved))) } @else { "–" }
                            }
                        }
                    }
                } }
            } }
        }
    }
}
