//! Measures each command between the marks that the firmware writes.

use bennu_regs::management::Mark;

use super::Snapshot;
use crate::Checked;

/// What a command has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Its cycles, less `load_cycles`.
    pub cycles: u64,
    /// The cycles spent loading overlays and giving their cores a head start.
    pub load_cycles: u64,
    /// The bundles that the partition's cores issued, during loading too.
    pub bundles: u64,
}

/// The record of a command that has ended.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The id of its message.
    pub tag: u32,
    /// What it used.
    pub usage: Usage,
    /// The state of the partition, if the command failed.
    pub snapshot: Option<Box<Snapshot>>,
    /// What checking has found, if the array checks.
    pub checked: Option<Box<Checked>>,
}

/// The array's clock, and a partition's count of bundles.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub time: u64,
    pub bundles: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    /// While a command runs, the reading up to which `usage` accounts for it.
    last: Option<Reading>,
    usage: Usage,
    loading: bool,
}

impl Meter {
    /// What the running command has used by `now`.
    pub fn usage(&self, now: Reading) -> Option<Usage> {
        let (last, mut usage) = (self.last?, self.usage);
        let cycles = if self.loading { &mut usage.load_cycles } else { &mut usage.cycles };
        *cycles += now.time - last.time;
        usage.bundles += now.bundles.saturating_sub(last.bundles);
        Some(usage)
    }

    pub fn is_loading(&self) -> bool {
        self.loading
    }

    /// Takes a mark, and returns the command's usage if that ends it.
    pub fn mark(&mut self, mark: Mark, now: Reading) -> Option<Usage> {
        match mark {
            Mark::Begin => *self = Self { last: Some(now), ..Self::default() },
            Mark::Loading | Mark::Loaded => {
                let usage = self.usage(now)?;
                *self = Self { last: Some(now), usage, loading: mark == Mark::Loading };
            }
            Mark::Done | Mark::Failed => return std::mem::take(self).usage(now),
        }
        None
    }
}
