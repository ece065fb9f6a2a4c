//! One of the kernel's contexts, and the commands that it has been sent.

use std::collections::VecDeque;
use std::sync::Arc;

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{DestroyHwctx, ExecCmd};
use bennu_uapi::drm::{SyncobjDestroy, SyncobjTimelineWait};

use super::failed;
use super::node::{Node, Point};
use super::objects::Objects;
use super::packet::Envelope;
use crate::backend::{Job, Packet, Submission};
use crate::backlog::Backlog;
use crate::completion::{Completion, Wakeups};
use crate::{ContextInfo, Error, Result};

/// With more outstanding, the kernel blocks the submitter.
const MAX_SENT: usize = 4;

pub(super) struct KernelContext {
    node: Arc<Node>,
    pub info: ContextInfo,
    pub handle: u32,
    timeline: u32,
    backlog: Backlog,
    /// Oldest first, each with its value on the timeline.
    sent: VecDeque<(Job, Envelope, u64)>,
    spare: Vec<Envelope>,
}

impl KernelContext {
    pub fn new(node: &Arc<Node>, info: ContextInfo, handle: u32, timeline: u32) -> Self {
        let (backlog, sent, spare) = Default::default();
        Self { node: node.clone(), info, handle, timeline, backlog, sent, spare }
    }

    pub fn push(&mut self, submission: Submission) {
        self.backlog.push(submission, &mut self.info);
    }

    /// Where the timeline will be when the oldest command ends.
    pub fn next_end(&self) -> Option<Point> {
        self.sent.front().map(|&(_, _, value)| Point { timeline: self.timeline, value })
    }

    /// The end of the last command that the kernel has.
    pub fn last_sent(&self) -> Option<Arc<Completion>> {
        self.sent.back().map(|(job, ..)| job.completion.clone())
    }

    /// Ends the commands that the kernel has finished with.
    pub fn collect(&mut self, wakeups: &mut Wakeups) {
        while let Some(has_ended) = self.next_end().map(|end| self.node.has_reached(end))
            && !matches!(has_ended, Ok(false))
            && let Some((job, envelope, _)) = self.sent.pop_front()
        {
            let outcome = has_ended.map_err(failed(SyncobjTimelineWait::NAME));
            self.backlog.end(
                &job,
                outcome.and_then(|_| envelope.outcome()),
                &mut self.info,
                wakeups,
            );
            self.spare.push(envelope);
        }
    }

    /// Deals with the front of the queue if it is ready, and says whether it was.
    pub fn advance(&mut self, objects: &Objects, may_send: bool, wakeups: &mut Wakeups) -> bool {
        let is_busy = !self.sent.is_empty();
        if self.backlog.advance(is_busy, &mut self.info, wakeups) {
            return true;
        }
        // The first command has the value 0, and to wait for that is to wait for the latest. So it goes alone.
        let has_room =
            self.sent.len() < MAX_SENT && self.next_end().is_none_or(|end| end.value > 0);
        let Some(job) = self.backlog.ready_job().filter(|_| may_send && has_room) else {
            return false;
        };
        let mut envelope = self.spare.pop().unwrap_or_default();
        match self.send(&job.packet, &mut envelope, objects) {
            Ok(value) => {
                self.sent.extend(self.backlog.take_job().map(|job| (job, envelope, value)));
                true
            }
            // Commands end in order, so this one is tried again when it is the only one.
            Err(error) => !is_busy && self.backlog.fail_job(error, &mut self.info, wakeups),
        }
    }

    /// The kernel first gives the commands that it has up to two seconds.
    pub fn destroy(mut self, wakeups: &mut Wakeups) {
        self.node.call(DestroyHwctx { handle: self.handle, pad: 0 }).ok();
        self.node.call(SyncobjDestroy { handle: self.timeline, pad: 0 }).ok();
        for (job, envelope, _) in self.sent.drain(..) {
            let outcome = envelope.outcome().map_err(|error| match error {
                Error::Reset { .. } => Error::Abandoned,
                error => error,
            });
            self.backlog.end(&job, outcome, &mut self.info, wakeups);
        }
        self.backlog.abandon(&mut self.info, wakeups);
    }

    fn send(&self, packet: &Packet, envelope: &mut Envelope, objects: &Objects) -> Result<u64> {
        let mut handles: Vec<_> =
            packet.buffers.iter().map(|&(bo, _)| objects.handle(bo)).collect();
        // The kernel locks each object, and refuses to lock one twice.
        handles.sort_unstable();
        handles.dedup();
        let command = envelope.fill(&self.node, &packet.runs)?;
        self.node.execute(self.handle, command, &handles).map_err(failed(ExecCmd::NAME))
    }
}
