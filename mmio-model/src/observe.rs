//! What the array tells those who watch it: the checker and the profiler.
//!
//! With an observer the cores go in lock-step, so everything is told in the order of time, with one
//! exception. A channel's words are told when they are copied: before the end of their transfer,
//! and before any core touches them, but perhaps long after their cycle.

use std::any::Any;
use std::ops::Range;

use bennu_core::{Access, Issue};
use bennu_regs::Register;

use crate::Array;
use crate::agenda::Time;
use crate::locks::{Client, LockRequest};

/// Something that watches the array, and changes nothing in it.
pub(crate) trait Observer: Any + Send {
    /// Takes in what happens at [`Array::now`].
    fn notice(&mut self, array: &Array, observation: Observation);
}

/// Who writes a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    Firmware,
    Core(usize),
    ControlPacket,
}

/// Tiles, cores and channels are numbered as in the array's lists.
#[derive(Clone, Debug)]
pub(crate) enum Observation {
    /// A core has issued a bundle.
    Issued { core: usize, issue: Issue },
    /// A core has touched the data memory of core `owner`, or no memory.
    Accessed { core: usize, owner: Option<usize>, access: Access },
    /// A core will lose these cycles to a bank conflict.
    BankStall { core: usize, cycles: Time },
    /// A core's `stall` has changed.
    Stalled { core: usize },
    /// A core has read, or has written, a word of its stream.
    StreamWord { core: usize, is_write: bool },
    /// A core has written a word to its cascade, or `reader` has taken one of those.
    CascadeWord { core: usize, reader: Option<usize> },
    /// A request is about to be carried out. One with no client came through a register.
    Lock { client: Option<Client>, request: LockRequest },
    /// A register or a word of memory is about to be written.
    Write { by: Writer, tile: usize, register: Register, value: u32 },
    /// A task is about to be queued, or lost to a full queue.
    TaskPushed { channel: usize, is_dropped: bool },
    /// A channel has loaded a descriptor, and is about to ask for its lock.
    DescriptorLoaded { channel: usize },
    /// A channel has its lock, and starts to move words.
    TransferBegan { channel: usize },
    /// A channel has read or written these word addresses of its [`Space`](crate::memory::Space).
    Moved { channel: usize, words: Range<u64> },
    /// A channel has moved its last word, and is about to release its lock.
    TransferEnded { channel: usize },
    /// A channel has finished a task.
    TaskEnded { channel: usize },
    /// A channel has failed or been reset, in whatever phase.
    ChannelStopped { channel: usize },
    /// A tile is about to be put back as it was at power-on.
    TileReset { tile: usize },
}

impl Array {
    /// Adds an observer to an array that has not run.
    pub(crate) fn attach(&mut self, observer: impl Observer) {
        self.observers.push(Box::new(observer));
        (0..self.cores.len()).for_each(|core| self.review_observation(core));
    }

    /// Lends the observer of type `T`, if there is one, beside the array.
    pub(crate) fn with_observer<T: Observer, R>(
        &mut self,
        work: impl FnOnce(&mut T, &Self) -> R,
    ) -> Option<R> {
        let mut observers = std::mem::take(&mut self.observers);
        let observer =
            observers.iter_mut().find_map(|it| (&mut **it as &mut dyn Any).downcast_mut());
        let result = observer.map(|observer| work(observer, self));
        self.observers = observers;
        result
    }

    #[inline(always)]
    pub(crate) fn observe(&mut self, observation: Observation) {
        if !self.observers.is_empty() {
            self.tell_observers(&observation);
        }
    }

    #[cold]
    fn tell_observers(&mut self, observation: &Observation) {
        let mut observers = std::mem::take(&mut self.observers);
        observers.iter_mut().for_each(|observer| observer.notice(self, observation.clone()));
        self.observers = observers;
    }
}
