//! Figures, as people read them.

use std::fmt::Display;

/// Such as `1,048,576`.
pub fn count(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", count(thousands), value % 1000),
    }
}

/// Such as `1 core` and `16 cores`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// Such as `3.69 MB`: three digits and an SI prefix.
pub fn scaled(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 8] = ["n", "µ", "m", "", "k", "M", "G", "T"];
    if value == 0.0 {
        return format!("0\u{a0}{unit}");
    }
    // Rounding comes first, so that 999.6 is 1.00 k.
    let value: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    let power = (value.log10() + 1e-9).floor() as i32;
    let step = power.div_euclid(3).clamp(-3, 4);
    let decimals = (2 - (power - 3 * step)).max(0) as usize;
    let prefix = PREFIXES[(step + 3) as usize];
    format!("{:.decimals$}\u{a0}{prefix}{unit}", value / 1000_f64.powi(step))
}

pub fn bytes(value: u64) -> String {
    if value < 1000 { format!("{value}\u{a0}B") } else { scaled(value as f64, "B") }
}

/// Only nothing is `0%`, and only everything is `100%`.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        it @ (..9.95 | 99.0..99.9) => format!("{it:.1}%"),
        99.9..100.0 => "99.9%".into(),
        it => format!("{it:.0}%"),
    }
}

/// Such as `a, b and c`. Of more than `most` it says how many are left out.
pub fn list(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most {
        let rest = items.split_off(most - 1).len();
        items.push(format!("{rest} more"));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

#[test]
fn figures_round_as_a_person_would() {
    assert_eq!([0, 999, 1_002_030].map(count), ["0", "999", "1,002,030"]);
    let sizes =
        [0, 999, 1000, 12_345, 999_600, 3_686_400].map(|it| bytes(it).replace('\u{a0}', ""));
    assert_eq!(sizes, ["0B", "999B", "1.00kB", "12.3kB", "1.00MB", "3.69MB"]);
    assert_eq!(scaled(0.000_25, "s"), "250\u{a0}µs");
    let shares = [0.0, 1e-5, 0.052, 0.5, 0.994, 0.99999, 1.0].map(percent);
    assert_eq!(shares, ["0%", "<0.1%", "5.2%", "50%", "99.4%", "99.9%", "100%"]);
    assert_eq!([1, 3, 5].map(|it| list(0..it, 3)), ["0", "0, 1 and 2", "0, 1 and 3 more"]);
}
