//! The thread that feeds the kernel and ends fences, so that nobody who submits has to wait.
//!
//! The mainline driver takes neither dependencies nor signals, so queues wait here. While commands are outstanding the
//! thread sleeps in the kernel, on their timelines and on one of its own: the doorbell.

use std::collections::BTreeMap;
use std::io;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bennu_uapi::drm::SyncobjCreate;

use super::hwctx::KernelContext;
use super::node::{Node, Point};
use super::objects::Objects;
use crate::backend::{Hwctx, Submission};
use crate::completion::Wakeups;
use crate::lock;

pub(super) struct Dispatcher {
    pub node: Arc<Node>,
    pub objects: Objects,
    queues: Mutex<Queues>,
    /// Never held across a call that can block.
    inbox: Mutex<Inbox>,
    /// Wakes the thread when it is not in the kernel.
    posted: Condvar,
    /// Tells waiters that fences may have ended.
    progressed: Condvar,
}

#[derive(Default)]
pub(super) struct Queues {
    pub contexts: BTreeMap<Hwctx, KernelContext>,
    pub is_suspended: bool,
}

struct Inbox {
    submissions: Vec<(Hwctx, Submission)>,
    wakeups: Wakeups,
    has_news: bool,
    /// The value that wakes the thread, and whether it waits for that.
    doorbell: Point,
    is_listening: bool,
    is_stopping: bool,
}

impl Dispatcher {
    pub fn new(node: Arc<Node>) -> io::Result<Self> {
        let inbox = Inbox {
            submissions: Vec::new(),
            wakeups: Wakeups::default(),
            has_news: false,
            doorbell: Point { timeline: node.call(SyncobjCreate::default())?.handle, value: 1 },
            is_listening: false,
            is_stopping: false,
        };
        let (queues, posted, progressed) = Default::default();
        Ok(Self {
            objects: Objects::new(&node),
            node,
            queues,
            inbox: Mutex::new(inbox),
            posted,
            progressed,
        })
    }

    pub fn submit(&self, hwctx: Hwctx, submission: Submission) {
        self.post(|inbox| inbox.submissions.push((hwctx, submission)));
    }

    /// Says that fences have ended elsewhere, or that the queues have changed. The thread wakes the tasks, since only
    /// it is sure to hold no lock.
    pub fn notify(&self, mut wakeups: Wakeups) {
        self.post(|inbox| inbox.wakeups.append(&mut wakeups));
        self.progressed.notify_all();
    }

    /// Makes [`serve`](Self::serve) return.
    pub fn stop(&self) {
        self.post(|inbox| inbox.is_stopping = true);
    }

    /// The queues, with all that has been submitted so far.
    pub fn queues(&self) -> MutexGuard<'_, Queues> {
        let mut queues = lock(&self.queues);
        for (hwctx, submission) in mem::take(&mut lock(&self.inbox).submissions) {
            let context = queues.contexts.get_mut(&hwctx);
            context.expect("the API keeps a context for as long as it uses it").push(submission);
        }
        queues
    }

    /// Returns once `is_done`, which only a fence's end may change, or at the deadline.
    pub fn wait(&self, deadline: Option<Instant>, is_done: impl Fn() -> bool) {
        let inbox = lock(&self.inbox);
        match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
            Some(timeout) => {
                drop(self.progressed.wait_timeout_while(inbox, timeout, |_| !is_done()))
            }
            None => drop(self.progressed.wait_while(inbox, |_| !is_done())),
        }
    }

    /// The body of the thread.
    pub fn serve(&self) {
        loop {
            let mut wakeups = Wakeups::default();
            let mut awaited = self.dispatch(&mut wakeups);
            wakeups.append(&mut lock(&self.inbox).wakeups);
            self.progressed.notify_all();
            wakeups.wake();

            let mut inbox = lock(&self.inbox);
            if awaited.is_empty() {
                let woken = self.posted.wait_while(inbox, |inbox| !inbox.has_news);
                inbox = woken.unwrap_or_else(PoisonError::into_inner);
            } else if !inbox.has_news {
                awaited.push(inbox.doorbell);
                inbox.is_listening = true;
                drop(inbox);
                // If this fails, either a context has just gone, or looking at each will fail its commands.
                self.node.wait_for_any(&awaited).ok();
                inbox = lock(&self.inbox);
            }
            if inbox.is_stopping {
                let last = mem::take(&mut inbox.wakeups);
                drop(inbox);
                return last.wake();
            }
            (inbox.has_news, inbox.is_listening) = (false, false);
        }
    }

    /// Moves every queue as far as it can go, and returns the points at which there will be more to do.
    fn dispatch(&self, wakeups: &mut Wakeups) -> Vec<Point> {
        let Queues { contexts, is_suspended } = &mut *self.queues();
        contexts.values_mut().for_each(|context| context.collect(wakeups));
        let mut has_moved = true;
        while mem::take(&mut has_moved) {
            for context in contexts.values_mut() {
                has_moved |= context.advance(&self.objects, !*is_suspended, wakeups);
            }
        }
        contexts.values().filter_map(KernelContext::next_end).collect()
    }

    fn post(&self, change: impl FnOnce(&mut Inbox)) {
        let mut inbox = lock(&self.inbox);
        change(&mut inbox);
        inbox.has_news = true;
        // Should the doorbell fail, the news waits for the end of a command.
        if mem::take(&mut inbox.is_listening) && self.node.signal(inbox.doorbell).is_ok() {
            inbox.doorbell.value += 1;
        }
        self.posted.notify_one();
    }
}
