//! The little history of a DMA channel that a diagnosis needs.

use bennu_regs::Task;

/// What a channel has done since a command last found it idle and gave it a task.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// The number of the last command that pushed a task.
    pub command: u64,
    /// The tasks that the queue took, and those among them that ask for a token.
    pub tasks: u64,
    pub tokens: u64,
    /// The tasks that found the queue full.
    pub dropped: u64,
    /// The words of the descriptors that it has finished.
    pub words: u64,
}

impl Tally {
    pub fn count_push(&mut self, task: Task, is_dropped: bool, is_idle: bool, command: u64) {
        if is_idle && self.command != command {
            *self = Self { dropped: self.dropped, ..Self::default() };
        }
        self.command = command;
        if is_dropped {
            self.dropped += 1;
        } else {
            self.tasks += 1;
            self.tokens += u64::from(task.token);
        }
    }
}
