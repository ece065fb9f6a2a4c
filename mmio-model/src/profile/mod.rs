//! The profiler: an observer that adds what a partition's commands do to a [`Recording`].
//!
//! It watches from the start of a command's control code to its end, as the count of cycles does.
//! Columns count from the start of the partition, and time is the cycles recorded so far.

mod channels;
mod code;
mod cores;
mod multiplier;
mod path;
mod recording;
mod routes;
mod session;
mod timeline;

use std::collections::BTreeMap;
use std::ops::Range;

use bennu_regs::management::Mark;

pub use self::code::{Line, MOST_PROGRAMS, Program};
pub use self::multiplier::{FULL_LOAD, MULTIPLIERS, Multiplier};
pub use self::path::Cost;
pub use self::recording::{ChannelRecord, CoreRecord, Party, Recording, State, Unit};
pub use self::routes::Route;
use self::session::Session;
pub use self::timeline::{Event, EventKind, Events, LockId, MOST_EVENTS, Pulse, SHORTEST_STALL};
use crate::Array;
use crate::observe::{Observation, Observer};

/// Both lists are by partition.
#[derive(Default)]
struct Profiler {
    resting: BTreeMap<usize, Recording>,
    sessions: Vec<(usize, Session)>,
}

impl Profiler {
    fn session(&mut self, partition: usize) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|it| it.0 == partition).map(|it| &mut it.1)
    }

    fn pause(&mut self, array: &Array, partition: usize, mark: Mark) {
        if let Some(position) = self.sessions.iter().position(|it| it.0 == partition) {
            self.resting.insert(partition, self.sessions.remove(position).1.end(array, mark));
        }
    }
}

impl Observer for Profiler {
    fn notice(&mut self, array: &Array, observation: Observation) {
        use Observation::*;
        let tile = match observation {
            Issued { core, .. }
            | Accessed { core, .. }
            | BankStall { core, .. }
            | Stalled { core }
            | StreamWord { core, .. }
            | CascadeWord { core, .. } => array.cores[core].tile,
            TaskPushed { channel, .. }
            | DescriptorLoaded { channel }
            | TransferBegan { channel }
            | Moved { channel, .. }
            | TransferEnded { channel }
            | TaskEnded { channel }
            | ChannelStopped { channel } => array.channels[channel].tile,
            Lock { request, .. } => request.tile,
            Write { tile, .. } | TileReset { tile } => tile,
        };
        if let Some((_, session)) = self.sessions.iter_mut().find(|it| it.1.tiles.contains(&tile)) {
            session.notice(array, observation);
        }
    }
}

impl Array {
    /// Adds the later commands of a partition to `recording`. No core may be running at the first call.
    pub(crate) fn record(&mut self, partition: usize, recording: Recording) {
        if self.with_observer(|_: &mut Profiler, _| ()).is_none() {
            self.attach(Profiler::default());
        }
        self.take_recording(partition);
        self.with_observer(|it: &mut Profiler, _| it.resting.insert(partition, recording));
    }

    /// Stops recording a partition.
    pub(crate) fn take_recording(&mut self, partition: usize) -> Option<Recording> {
        self.with_observer(|profiler: &mut Profiler, array| {
            profiler.pause(array, partition, Mark::Loading);
            profiler.resting.remove(&partition)
        })?
    }

    /// Tells the profiler, if there is one, of a mark of the firmware's.
    pub(crate) fn profile_mark(&mut self, partition: usize, columns: Range<u8>, mark: Mark) {
        if self.observers.is_empty() {
            return;
        }
        self.with_observer(|profiler: &mut Profiler, array| {
            profiler.pause(array, partition, mark);
            if matches!(mark, Mark::Begin | Mark::Loaded)
                && let Some(recording) = profiler.resting.remove(&partition)
            {
                profiler.sessions.push((partition, Session::begin(array, columns, recording)));
            }
        });
    }

    /// Tells the profiler, if there is one, that a partition's control code is waiting.
    pub(crate) fn profile_wait(&mut self, partition: usize) {
        if self.observers.is_empty() {
            return;
        }
        self.with_observer(|profiler: &mut Profiler, array| {
            profiler.session(partition).map(|session| session.firmware_waits(array))
        });
    }
}
