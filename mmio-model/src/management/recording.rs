//! Lets the host have a partition's commands recorded.

use bennu_regs::management::Mark;

use super::Management;
use crate::profile::Recording;

impl Management {
    /// Adds a partition's commands to `recording` from now on. The first call must come before any
    /// core has run.
    pub fn record(&mut self, partition: usize, recording: Recording) {
        let is_running = self.usage(partition).is_some();
        let Some(bank) = self.banks.get(partition) else { return };
        self.array.record(partition, recording);
        if is_running && !bank.meter.is_loading() {
            self.array.profile_mark(partition, bank.columns(&self.geometry), Mark::Loaded);
        }
    }

    /// Stops recording a partition, and gives back what has been recorded.
    pub fn take_recording(&mut self, partition: usize) -> Option<Recording> {
        self.array.take_recording(partition)
    }
}
