//! Submitting commands, waits and signals.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::backend::{Backend, Job, Submission};
use crate::command::Recording;
use crate::completion::Completion;
use crate::context::SharedContext;
use crate::{Command, Error, Fence, Result, Timeline, lock};

/// Takes a context's commands, waits and signals one after another, in the order of submission.
///
/// It has no length limit, and goes on after a command has failed.
#[derive(Clone, Debug)]
pub struct Queue {
    pub(crate) context: Arc<SharedContext>,
}

impl Queue {
    /// Adds `command` to the queue and returns at once. The device works on it whether or not anybody waits.
    ///
    /// Where another context's command uses the same bytes and either may write them, the one submitted first runs
    /// first. Fails if a view of one of the buffers is alive. How the command itself ends is told by the fence.
    pub fn submit(&self, command: &Command) -> Result<Fence> {
        let Command { context, recording } = command;
        if !Arc::ptr_eq(context, &self.context) {
            return Err(Error::WrongOwner { object: "command", owner: "context" });
        }
        context.in_flight.release_ended();

        // The buffers stay locked until the command is queued, so that no view or rival can slip in between.
        let mut buffers = Vec::with_capacity(recording.arguments.len());
        for arguments in recording.arguments.chunk_by(|a, b| Arc::ptr_eq(&a.buffer, &b.buffer)) {
            let state = arguments[0].buffer.lock();
            state.check_available(arguments[0].index)?;
            buffers.push((state, arguments));
        }
        let (completion, mut after) = (Completion::new(), Vec::new());
        for (state, arguments) in &mut buffers {
            state.sync_to_device(&arguments[0].buffer.bo);
            for argument in *arguments {
                state.history.add(context.hwctx, &argument.access, &completion, &mut after);
            }
        }
        let job = Job { packet: recording.packet.clone(), after, completion: completion.clone() };
        context.backend.exec_cmd(context.hwctx, Submission::Run(job));
        drop(buffers);

        lock(&context.in_flight.0).push_back((completion.clone(), recording.clone()));
        Ok(Fence { completion, backend: context.backend.clone(), context: Arc::downgrade(context) })
    }

    /// Holds back whatever is queued from now on until `fence` has ended. It returns at once, and other contexts
    /// have the columns meanwhile.
    ///
    /// If the fence fails, so does the queue's next command or signal, as [`Error::Cancelled`].
    pub fn wait_for(&self, fence: &Fence) -> Result<()> {
        self.check_device("fence", &fence.backend)?;
        self.push(Submission::Wait(fence.completion.clone()));
        Ok(())
    }

    /// Raises `timeline` to `value` once all that was queued before has ended. It returns at once.
    ///
    /// The signal carries the queue's first failure since its previous signal, if there was one. The counter rises
    /// either way, and also if the context is dropped.
    pub fn signal(&self, timeline: &Timeline, value: u64) -> Result<()> {
        self.check_device("timeline", &timeline.shared.backend)?;
        self.push(Submission::Signal(timeline.shared.signaller(), value));
        Ok(())
    }

    fn check_device(&self, object: &'static str, backend: &Arc<dyn Backend>) -> Result<()> {
        let is_ours = Arc::ptr_eq(backend, &self.context.backend);
        is_ours.then_some(()).ok_or(Error::WrongOwner { object, owner: "device" })
    }

    fn push(&self, submission: Submission) {
        self.context.backend.exec_cmd(self.context.hwctx, submission);
    }
}

/// Keeps alive what submitted commands use, oldest first.
#[derive(Default)]
pub(crate) struct InFlight(Mutex<VecDeque<(Arc<Completion>, Arc<Recording>)>>);

impl InFlight {
    pub fn release_ended(&self) {
        // Each is dropped outside the lock, since that may drop the caller's memory.
        let next = || lock(&self.0).pop_front_if(|(completion, _)| completion.has_ended());
        while next().is_some() {}
    }
}
