//! Submitting commands.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::backend::SyncPoint;
use crate::command::Recording;
use crate::context::SharedContext;
use crate::{Command, Error, Fence, Result, lock};

/// Runs a context's commands one after another, in the order of submission.
#[derive(Clone, Debug)]
pub struct Queue {
    pub(crate) context: Arc<SharedContext>,
}

impl Queue {
    /// Adds `command` to the queue and returns at once. The device works on it whether or not anybody waits.
    ///
    /// Fails if a view of one of its buffers is alive. How the command itself ends is told by the fence.
    pub fn submit(&self, command: &Command) -> Result<Fence> {
        let Command { context, recording } = command;
        if !Arc::ptr_eq(context, &self.context) {
            return Err(Error::WrongOwner { object: "command", owner: "context" });
        }
        context.in_flight.release_ended();

        // The buffers stay locked until they know of the command, so that no view can slip in between.
        let mut states = Vec::with_capacity(recording.buffers.len());
        for &(index, ref buffer) in &recording.buffers {
            let state = buffer.lock();
            if state.is_viewed() {
                return Err(Error::BufferInUse { index });
            }
            states.push((state, &buffer.bo));
        }
        states.iter_mut().for_each(|(state, bo)| state.sync_to_device(bo));
        let point = context.backend.exec_cmd(context.hwctx, recording.packet.clone());
        states.into_iter().for_each(|(mut state, _)| state.add_user(context.hwctx, point.clone()));

        let submission = Submission { point: point.clone(), _recording: recording.clone() };
        lock(&context.in_flight.0).push_back(submission);
        Ok(Fence { point, context: Arc::downgrade(context) })
    }
}

/// Keeps alive what submitted commands use, oldest first.
#[derive(Default)]
pub(crate) struct InFlight(Mutex<VecDeque<Submission>>);

struct Submission {
    point: Arc<dyn SyncPoint>,
    _recording: Arc<Recording>,
}

impl InFlight {
    pub fn release_ended(&self) {
        let mut commands = lock(&self.0);
        while commands.pop_front_if(|oldest| oldest.point.outcome().is_some()).is_some() {}
    }
}
