//! A register-level conformance suite for the Phoenix array and its mailbox.
//!
//! It drives a [`Bus`] and never looks behind it, and its expectations come from AMD's documents
//! and from published measurements of silicon. `docs/conformance.md` says how to point it at
//! another device.

mod behaviour;
mod bus;
mod fields;
mod mailbox;
mod model;
mod probe;
mod reference;
mod report;
mod transfer;
mod unit;

use std::collections::BTreeSet;

pub use self::bus::{Bus, Function, HOST_WORDS, Refusal, Token};
pub use self::model::{ModelBus, ModelFunction};
use self::probe::Probe;
pub use self::report::{Block, Report, Row, Score};

/// Checks the reset value, access type and writable mask of every field.
pub fn check_fields(bus: &mut dyn Bus, report: &mut Report) {
    let mut probe = Probe::new(bus);
    for register in reference::registers() {
        for failure in fields::check(&mut probe, register) {
            report.record(Block::of(register), |row| &mut row.fields, failure);
        }
    }
}

/// Runs the behaviour checks whose names contain `filter`, and counts the registers they rely on.
pub fn check_behaviour(bus: &mut dyn Bus, filter: &str, report: &mut Report) {
    let mut modelled = BTreeSet::new();
    for (block, check) in behaviour::all().filter(|(_, check)| check.name.contains(filter)) {
        for &unit in check.units {
            let mut probe = Probe::new(bus);
            probe.boot();
            (check.run)(&mut probe, unit);
            if probe.failure.is_none() {
                modelled.append(&mut probe.exercised);
            }
            let failure = probe.failure.map(|why| format!("{}, in {unit}: {why}", check.name));
            report.record(block, |row| &mut row.checks, failure);
        }
    }
    for register in reference::registers() {
        let row = report.row(Block::of(register));
        if modelled.contains(&register.index) {
            row.modelled += 1;
        } else {
            row.stored += 1;
            report.stored.push(format!("{:?} {}", register.module, register.name));
        }
    }
}

/// Checks the rings of the firmware's management channel.
pub fn check_mailbox(function: &mut dyn Function, report: &mut Report) {
    for (name, check) in mailbox::CHECKS {
        let outcome = mailbox::Driver::attach(function).and_then(|mut driver| check(&mut driver));
        let failure = outcome.err().map(|why| format!("{name}: {why}"));
        report.record(Block::Mailbox, |row| &mut row.checks, failure);
    }
}
