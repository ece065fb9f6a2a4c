//! The little history of a DMA channel that a diagnosis needs.

use bennu_regs::Task;

/// What a channel has done in the present command.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// The tasks that the queue took, and those among them that ask for a token.
    pub tasks: u64,
    pub tokens: u64,
    /// The tasks that found the queue full, in earlier commands too.
    pub dropped: u64,
    /// The words of the descriptors that it has finished.
    pub words: u64,
}

impl Tally {
    pub fn count_push(&mut self, task: Task, is_dropped: bool) {
        if is_dropped {
            self.dropped += 1;
        } else {
            self.tasks += 1;
            self.tokens += u64::from(task.token);
        }
    }
}
