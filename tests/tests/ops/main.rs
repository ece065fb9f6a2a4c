//! The metacommands, on seeded random shapes, against plain references and with checking on.

mod attention;
mod contract;
mod elements;
mod pictures;
mod products;
mod rows;

use bennu_ops::DataType;
use bennu_tests::dataflow::checking;
use bennu_tests::ops::reference::{Expected, compare};
use bennu_tests::ops::{Array, Call, Outcome};
use fastrand::Rng;

/// Runs `case` for some seeds, or as many as `BENNU_OPERATORS` says.
fn seeded(usual: u64, case: impl Fn(&mut Rng)) {
    let count = std::env::var("BENNU_OPERATORS").map_or(usual, |it| it.parse().unwrap());
    for seed in 0..count {
        println!("seed {seed}");
        case(&mut Rng::with_seed(seed));
    }
}

/// A length up to `most`: now ragged, now round.
fn length(random: &mut Rng, most: usize) -> usize {
    match random.u8(..4) {
        0 => random.usize(1..=most.min(5)),
        1 if most >= 16 => 16 * random.usize(1..=most / 16),
        _ => random.usize(1..=most),
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn maybe(random: &mut Rng, data_type: DataType, shape: &[usize]) -> Option<Array> {
    random.bool().then(|| Array::random(random, data_type, shape))
}

fn list(numbers: &[usize]) -> String {
    format!("{numbers:?}")
}

/// Runs a call, and compares its `out`.
#[track_caller]
fn agrees(call: &Call, expected: impl IntoIterator<Item = Expected>, bound: f64) -> Outcome {
    let fail = |error: anyhow::Error| -> ! { panic!("{error:#}\nin {}", call.describe()) };
    let outcome = call.run(&checking()).unwrap_or_else(|it| fail(it));
    compare(&outcome.outputs["out"], &Vec::from_iter(expected), bound)
        .unwrap_or_else(|it| fail(it));
    outcome
}
