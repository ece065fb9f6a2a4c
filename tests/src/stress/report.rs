//! What a run did.

use std::collections::BTreeMap;
use std::fmt;

use super::{Fault, Plan};

/// When memory is measured, in hundredths of the run.
const MILESTONES: [(&str, u64); 3] = [("start", 1), ("middle", 50), ("end", 100)];

/// A way in which a sound command may end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Verified,
    Reset,
    Abandoned,
}

/// The counts of a run in which every guarantee held.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Commands that gave exactly the right bytes.
    pub verified: u64,
    /// Commands that failed because the firmware was restarted under them.
    pub reset: u64,
    /// Commands whose context was dropped before they ended.
    pub abandoned: u64,
    /// How often each fault was injected.
    pub faults: BTreeMap<Fault, u64>,
    /// Context switches, less those of contexts that were dropped in flight.
    pub switches: u64,
    /// Restarts of the firmware.
    pub restarts: u64,
    /// Resets of one context's channel.
    pub channel_resets: u64,
    /// The resident memory at each milestone, where the system tells it.
    memory: Vec<Option<String>>,
}

impl Report {
    /// All the sound commands.
    pub fn commands(&self) -> u64 {
        self.verified + self.reset + self.abandoned
    }

    pub(super) fn add(&mut self, plan: Plan, endings: &[Ending], fault: Option<Fault>) {
        for ending in endings {
            *match ending {
                Ending::Verified => &mut self.verified,
                Ending::Reset => &mut self.reset,
                Ending::Abandoned => &mut self.abandoned,
            } += 1;
        }
        if let Some(fault) = fault {
            *self.faults.entry(fault).or_default() += 1;
        }
        while let Some((_, hundredths)) = MILESTONES.get(self.memory.len())
            && self.commands() * 100 / plan.commands >= *hundredths
        {
            self.memory.push(resident_memory());
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            ("commands verified", self.verified),
            ("running when the firmware was restarted", self.reset),
            ("abandoned with their context", self.abandoned),
            ("context switches", self.switches),
            ("firmware restarts", self.restarts),
            ("channel resets", self.channel_resets),
        ];
        for (what, count) in counts {
            writeln!(f, "{count:>12}  {what}")?;
        }
        for (fault, count) in &self.faults {
            writeln!(f, "{count:>12}  faults: {fault:?}")?;
        }
        for ((milestone, _), memory) in MILESTONES.iter().zip(&self.memory) {
            let memory = memory.as_deref().unwrap_or("unknown");
            writeln!(f, "{memory:>12}  resident at the {milestone}")?;
        }
        Ok(())
    }
}

/// As Linux words it.
fn resident_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix("VmRSS:")?.trim().into()))
}
