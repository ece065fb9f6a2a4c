//! Small applications with one mistake each. docs/debugging.md shows what Bennu says of them.

mod hangs;
mod pipeline;
mod silent;

use bennu::diagnosis::{FindingKind, RootCause, Severity};

pub use self::pipeline::{BYTES, Pipeline};
use crate::fixtures::Fixture;

/// One broken application. Buffer 0 is its input, and buffer 1 its output.
pub struct Case {
    /// What its folder and its section of the manual are called.
    pub name: &'static str,
    /// What must be said of it.
    pub mistake: Mistake,
    /// Its overlay and control code.
    pub fixture: Fixture,
}

/// The right diagnosis of a [`Case`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// It hangs for this reason.
    Hang(RootCause),
    /// This is the first finding of its severity.
    Silent(FindingKind, Severity),
}

/// All cases.
pub fn cases() -> Vec<Case> {
    let hangs =
        hangs::CASES.iter().map(|&(name, cause, build)| (name, Mistake::Hang(cause), build));
    let silent = silent::CASES
        .iter()
        .map(|&(name, kind, severity, build)| (name, Mistake::Silent(kind, severity), build));
    hangs
        .chain(silent)
        .map(|(name, mistake, build)| Case { name, mistake, fixture: build() })
        .collect()
}
