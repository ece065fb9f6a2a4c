//! The record of a context's commands, for a profile.

use bennu_model::profile::Recording;

use crate::Board;

impl Board {
    /// Adds a context's commands to `recording` from now on. The first call must come before any
    /// command has run.
    pub fn record(&mut self, context: u32, recording: Recording) {
        self.function.management_mut().record(context as usize, recording);
    }

    /// Stops recording a context, and gives back what has been recorded.
    pub fn take_recording(&mut self, context: u32) -> Option<Recording> {
        self.function.management_mut().take_recording(context as usize)
    }
}
