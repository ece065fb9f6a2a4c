//! Each harness on its seeds and on seeded corruptions of them: fuzzing's short form, for CI.

use std::panic::catch_unwind;

use bennu_harness::TARGETS;
use fastrand::Rng;

/// Values that tend to be at the edge of what a length, a count or an offset may be.
const EXTREMES: [u32; 8] = [0, 1, 0xFF, 0xFFFF, 0x3FFF_FFFF, 1 << 31, u32::MAX - 3, u32::MAX];

fn corrupt(input: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    let span = |start: usize, bytes: usize| start..input.len().min(start + bytes);
    match rng.u8(..10) {
        0 => input.truncate(at),
        1 => drop(input.drain(span(at, rng.usize(1..9)))),
        2 => {
            let piece = input[span(rng.usize(..=input.len()), rng.usize(1..33))].to_vec();
            input.splice(at..at, piece);
        }
        3..6 => drop(input.splice(span(at & !3, 4), rng.choice(EXTREMES).unwrap().to_le_bytes())),
        _ => input.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
}

fn run(name: &str, cases: u64) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let seeds = (target.seeds)();
    seeds.iter().for_each(|seed| (target.check)(seed));
    for case in 0..cases {
        let rng = &mut Rng::with_seed(case);
        let mut input = rng.choice(&seeds).unwrap().clone();
        (0..rng.u8(1..6)).for_each(|_| corrupt(&mut input, rng));
        assert!(catch_unwind(|| (target.check)(&input)).is_ok(), "case {case}: {input:02x?}");
    }
}

macro_rules! survives_corruption {
    ($($(#[$condition:meta])* $name:ident: $cases:literal,)*) => {$(
        #[test]
        $(#[$condition])*
        fn $name() {
            run(stringify!($name), $cases);
        }
    )*};
}

survives_corruption! {
    xclbin: 5000,
    pdi: 5000,
    cdo: 2000,
    control_code: 5000,
    assembly: 300,
    #[cfg(feature = "device")]
    mailbox: 500,
    #[cfg(feature = "device")]
    registers: 200,
}
