//! Data and program memories, through the bus.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::pattern;
use crate::conformance::unit::{COLUMNS, CORE, MEMORY, MEMORY_TILE, ROWS, Unit};

checks! {
    no_two_addresses_share_a_word: &[CORE, MEMORY, MEMORY_TILE],
    zeroisation_clears_one_memory: &[CORE, MEMORY, MEMORY_TILE],
    no_two_tiles_share_a_memory: &[MEMORY],
}

/// The offsets of the first and the last word of a module's memory, and of each power of two.
fn samples(unit: Unit) -> Vec<u32> {
    let first = unit.register("Program_Memory|DataMemory").offset;
    let bytes: u32 = if unit == CORE { 16 << 10 } else { unit.by_kind(64 << 10, 512 << 10, 0) };
    let powers = (2..bytes.ilog2()).map(|bit| 1 << bit);
    powers.chain([0, bytes - 4]).map(|offset| first + offset).collect()
}

fn scribble(p: &mut Probe, unit: Unit) -> Vec<u32> {
    let words = pattern(unit.module as u32, samples(unit).len() as u32);
    samples(unit).into_iter().zip(&words).for_each(|(at, &word)| p.write_offset(unit, at, word));
    words
}

#[track_caller]
fn expect_samples(p: &mut Probe, unit: Unit, expected: Vec<u32>) {
    let words = samples(unit).into_iter().map(|offset| p.read_offset(unit, offset)).collect();
    p.expect_eq(format_args!("the memory of {unit}"), words, expected);
}

fn no_two_addresses_share_a_word(p: &mut Probe, unit: Unit) {
    let words = scribble(p, unit);
    expect_samples(p, unit, words);
}

fn zeroisation_clears_one_memory(p: &mut Probe, unit: Unit) {
    let units = [CORE, MEMORY, MEMORY_TILE];
    let contents = units.map(|unit| scribble(p, unit));
    let control = p.read(unit, "Memory_Control");
    let start = unit.register("Memory_Control").field("Memory_Zeroisation").mask();
    p.write(unit, "Memory_Control", control | start);
    p.settle();
    p.expect(unit, "Memory_Control", control);
    for (other, words) in units.into_iter().zip(contents) {
        expect_samples(p, other, if other == unit { vec![0; words.len()] } else { words });
    }
}

fn no_two_tiles_share_a_memory(p: &mut Probe, _: Unit) {
    let tiles = || (0..COLUMNS).flat_map(|column| (1..ROWS).map(move |row| Unit::at(column, row)));
    tiles().for_each(|tile| p.fill(tile, 7, &[tile.address(0)]));
    tiles().for_each(|tile| p.expect_memory(tile, 7, &[tile.address(0)]));
}
