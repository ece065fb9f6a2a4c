//! A check's handle on the device: registers by AM025's names, and expectations.
//!
//! A probe keeps the first thing that went wrong and carries on, so checks read as plain scripts.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::panic::Location;

use super::bus::{Bus, Token};
use super::reference::{Module, Register};
use super::unit::{COLUMNS, ROWS, Unit};

/// Enough cycles for anything short to finish, a transfer through host memory included.
const SETTLE_CYCLES: u64 = 10_000;

pub struct Probe<'a> {
    bus: &'a mut dyn Bus,
    /// The first expectation that did not hold.
    pub failure: Option<String>,
    /// The registers whose effect was relied on: written with other than their reset value, or
    /// read for a comparison.
    pub exercised: BTreeSet<usize>,
    /// What a check that loops is trying now, for the message.
    case: String,
}

impl<'a> Probe<'a> {
    pub fn new(bus: &'a mut dyn Bus) -> Self {
        Self { bus, failure: None, exercised: BTreeSet::new(), case: String::new() }
    }

    /// Resets the array and goes no further.
    pub fn power_on(&mut self) {
        self.bus.reset();
    }

    /// Resets the array and boots it as one partition (AM020, chapter 6): clocks on, isolation off.
    pub fn boot(&mut self) {
        self.power_on();
        for column in 0..COLUMNS {
            self.start_clock(column);
            for row in 0..ROWS {
                let unit = Unit::at(column, row);
                self.write_offset(unit, unit.register("Tile_Control").offset, 0);
            }
        }
    }

    pub fn start_clock(&mut self, column: u8) {
        let shim = Unit::at(column, 0);
        self.write_offset(shim, shim.register("Column_Clock_Control").offset, 1);
    }

    /// Names what is being tried, for the message if it fails.
    pub fn case(&mut self, case: impl Display) {
        self.case = format!("{case}: ");
    }

    /// Boots afresh for the next case of a loop.
    pub fn fresh_case(&mut self, case: impl Display) {
        self.boot();
        self.case(case);
    }

    #[track_caller]
    pub fn fail(&mut self, message: impl Display) {
        let at = Location::caller();
        let case = &self.case;
        self.failure
            .get_or_insert_with(|| format!("{case}{message} ({}:{})", at.file(), at.line()));
    }

    #[track_caller]
    pub fn expect_eq<T: PartialEq + Debug>(&mut self, what: impl Display, got: T, expected: T) {
        if got != expected {
            self.fail(format_args!("{what} is {got:x?}, expected {expected:x?}"));
        }
    }

    #[track_caller]
    pub fn expect_that(&mut self, holds: bool, complaint: impl Display) {
        if !holds {
            self.fail(complaint);
        }
    }

    pub fn wait(&mut self, cycles: u64) {
        self.bus.wait(cycles);
    }

    pub fn settle(&mut self) {
        self.wait(SETTLE_CYCLES);
    }

    pub fn tokens(&mut self) -> Vec<Token> {
        std::iter::from_fn(|| self.bus.take_token()).collect()
    }

    pub fn host_address(&self) -> u64 {
        self.bus.host_address()
    }

    #[track_caller]
    pub fn read_offset(&mut self, unit: Unit, offset: u32) -> u32 {
        match self.bus.read(unit.address(offset)) {
            Ok(value) => value,
            Err(refusal) => {
                self.fail(format_args!("reading {offset:#x} of {unit} was refused: {refusal}"));
                0
            }
        }
    }

    #[track_caller]
    pub fn write_offset(&mut self, unit: Unit, offset: u32, value: u32) {
        if let Err(refusal) = self.bus.write(unit.address(offset), value) {
            self.fail(format_args!(
                "writing {value:#x} to {offset:#x} of {unit} was refused: {refusal}"
            ));
        }
    }

    /// Counts `register` among those that the check relies on.
    pub fn rely_on(&mut self, register: &Register) {
        self.exercised.insert(register.index);
    }

    #[track_caller]
    pub fn read(&mut self, unit: Unit, register: &str) -> u32 {
        let register = unit.register(register);
        self.rely_on(register);
        self.read_offset(unit, register.offset)
    }

    #[track_caller]
    pub fn write(&mut self, unit: Unit, register: &str, value: u32) {
        let register = unit.register(register);
        if value != register.reset() {
            self.rely_on(register);
        }
        self.write_offset(unit, register.offset, value);
    }

    /// Writes a register with these fields, and zero in the others.
    #[track_caller]
    pub fn set(&mut self, unit: Unit, register: &str, fields: &[(&str, u32)]) {
        let place = |&(name, value): &(&str, u32)| {
            let field = unit.register(register).field(name);
            assert!(value <= field.max(), "{value} does not fit {register}.{name}");
            value << field.lowest
        };
        self.write(unit, register, fields.iter().map(place).sum());
    }

    #[track_caller]
    pub fn get(&mut self, unit: Unit, register: &str, field: &str) -> u32 {
        let field = unit.register(register).field(field);
        self.read(unit, register) >> field.lowest & field.max()
    }

    #[track_caller]
    pub fn expect(&mut self, unit: Unit, register: &str, expected: u32) {
        let got = self.read(unit, register);
        self.expect_eq(format_args!("{register} of {unit}"), got, expected);
    }

    #[track_caller]
    pub fn expect_fields(&mut self, unit: Unit, register: &str, fields: &[(&str, u32)]) {
        for &(field, expected) in fields {
            let got = self.get(unit, register, field);
            self.expect_eq(format_args!("{register}.{field} of {unit}"), got, expected);
        }
    }

    /// Writes words to the memory that a tile's DMA works on: the host's, for an interface tile.
    #[track_caller]
    pub fn fill(&mut self, unit: Unit, first_word: u32, words: &[u32]) {
        for (position, &word) in (first_word..).zip(words) {
            match unit.module {
                Module::Shim => self.bus.host_memory()[position as usize] = word,
                _ => self.write_offset(unit, 4 * position, word),
            }
        }
    }

    /// Reads words from that memory.
    pub fn peek(&mut self, unit: Unit, first_word: u32, count: usize) -> Vec<u32> {
        let positions = (first_word..).take(count);
        if unit.is_shim() {
            return positions.map(|position| self.bus.host_memory()[position as usize]).collect();
        }
        self.rely_on(unit.dma().register("DataMemory"));
        positions.map(|position| self.read_offset(unit, 4 * position)).collect()
    }

    #[track_caller]
    pub fn expect_memory(&mut self, unit: Unit, first_word: u32, expected: &[u32]) {
        let got = self.peek(unit, first_word, expected.len());
        if let Some(wrong) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
            let shown = wrong..expected.len().min(wrong + 6);
            let what = format_args!("the memory of {unit} from word {first_word:#x} + {wrong}");
            self.expect_eq(what, &got[shown.clone()], &expected[shown]);
        }
    }

    /// Raises an event once, and lets its effects spread.
    #[track_caller]
    pub fn generate(&mut self, unit: Unit, event: &str) {
        self.write(unit, "Event_Generate", unit.event(event));
        self.wait(100);
    }

    /// Clears every sticky event flag of a module.
    pub fn forget_events(&mut self, unit: Unit) {
        for status in unit.family("Event_Status") {
            self.write_offset(unit, status.offset, u32::MAX);
        }
    }

    /// Expects an event to have happened, or not, since its flag was last cleared.
    #[track_caller]
    pub fn expect_event(&mut self, unit: Unit, event: &str, expected: bool) {
        let number = unit.event(event);
        let seen = self.read(unit, &format!("Event_Status{}", number / 32)) >> (number % 32) & 1;
        self.expect_eq(format_args!("the flag of {event} in {unit}"), seen == 1, expected);
    }
}
