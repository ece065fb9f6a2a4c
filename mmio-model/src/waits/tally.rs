//! The little history of a DMA channel that a diagnosis needs.

use std::ops::Range;

use bennu_regs::Task;

use crate::Array;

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

impl Array {
    /// Starts a new command in `columns`.
    pub(crate) fn restart_tallies(&mut self, columns: Range<u8>) {
        for index in self.tiles[self.tiles_in(columns)].iter().flat_map(|it| it.channels.clone()) {
            let tally = &mut self.channels[index].tally;
            *tally = Tally { dropped: tally.dropped, ..Tally::default() };
        }
    }
}
