//! The critical path, found as the command runs.
//!
//! Each core and channel, and the firmware, carries a [`Path`]: the cycles so far, shared out along
//! the chain of work that made it as late as it is. Its own work adds to its path. Whoever has had
//! to wait takes over the path of the one who ended the wait. At the end of a command the
//! firmware's path is the critical one.

use std::collections::VecDeque;

use bennu_regs::TileCoord;

use super::session::{Actor, Session};
use super::{EventKind, Party};
use crate::{Array, RUN_AHEAD, Time};

/// The firmware acts on a token within this time. If it has not, it waited for something else.
const REACTION: Time = 2 * RUN_AHEAD;

/// What a cycle of the critical path is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// A core's bundles, with their bank conflicts.
    Core(TileCoord),
    /// Words on the stream that starts or ends here.
    Stream(Party),
    /// An idle channel's getting ready.
    StartUp(Party),
    /// The firmware's operations, and tokens on their way to it.
    ControlCode,
}

#[derive(Default)]
pub(super) struct Path {
    /// How far it reaches.
    pub end: Time,
    pub parts: Vec<(Cost, Time)>,
}

impl Path {
    pub fn starting(end: Time) -> Self {
        Self { end, parts: Vec::new() }
    }

    pub fn extend(&mut self, cost: Cost, now: Time) {
        let cycles = now - std::mem::replace(&mut self.end, now);
        match self.parts.iter_mut().rfind(|part| part.0 == cost) {
            Some(part) => part.1 += cycles,
            None if cycles > 0 => self.parts.push((cost, cycles)),
            None => {}
        }
    }

    pub fn copy(&mut self, other: &Self) {
        self.end = other.end;
        self.parts.clone_from(&other.parts);
    }
}

/// The paths of one core or channel.
pub(super) struct Paths {
    pub own: Path,
    /// As it was when it last let its stream go on.
    pub opened: Path,
}

/// The firmware's path, and what it may be waiting for.
#[derive(Default)]
pub(super) struct Control {
    pub path: Path,
    is_waiting: bool,
    /// The paths of the last token to arrive and of those on their way.
    tokens: VecDeque<Path>,
}

impl Control {
    pub fn send_token(&mut self, task: &Path) {
        self.forget_tokens(task.end);
        self.tokens.push_back(Path { end: task.end, parts: task.parts.clone() });
    }

    fn forget_tokens(&mut self, now: Time) {
        while self.tokens.get(1).is_some_and(|it| it.end + RUN_AHEAD <= now) {
            self.tokens.pop_front();
        }
    }
}

impl Session {
    pub fn firmware_waits(&mut self, array: &Array) {
        let now = self.now(array);
        if !std::mem::replace(&mut self.control.is_waiting, true) {
            self.control.path.extend(Cost::ControlCode, now);
        }
    }

    /// Brings the firmware's path up to date. If it was waiting, then it was for the last token,
    /// or else it polled for what happened last. A command that is cut short waited for `culprit`.
    pub fn firmware_acts(&mut self, array: &Array, culprit: Option<usize>) {
        let now = self.now(array);
        if std::mem::take(&mut self.control.is_waiting) {
            let since = self.control.path.end;
            self.recording.events.push(since..now, EventKind::ControlWait);
            self.control.forget_tokens(now);
            let arrivals = since.max(now.saturating_sub(REACTION))..=now;
            let has_come = |token: &mut Path| arrivals.contains(&(token.end + RUN_AHEAD));
            match self.control.tokens.pop_front_if(has_come).filter(|_| culprit.is_none()) {
                Some(token) => self.control.path = token,
                None => {
                    if let Some(member) = culprit.or(self.latest) {
                        self.catch_up(array, member);
                        if self.paths[member].own.end > since {
                            self.control.path.copy(&self.paths[member].own);
                        }
                    }
                }
            }
        }
        self.control.path.extend(Cost::ControlCode, now);
    }

    /// Brings a core's path up to date, if it is working. A channel's is, whenever it acts.
    pub fn catch_up(&mut self, array: &Array, member: usize) {
        let now = self.now(array);
        if self.is_working(array, member) {
            self.paths[member].own.extend(Cost::Core(self.recording.cores[member].tile), now);
        }
    }

    /// Ends a wait of `member`, by the doing of `actor`.
    pub fn hand_over(&mut self, array: &Array, actor: Actor, member: usize) {
        match actor {
            Actor::Firmware => {
                self.control.path.extend(Cost::ControlCode, self.now(array));
                self.paths[member].own.copy(&self.control.path);
            }
            Actor::Member(other) => {
                self.catch_up(array, other);
                if let Ok([from, to]) = self.paths.get_disjoint_mut([other, member]) {
                    to.own.copy(&from.own);
                }
            }
        }
    }

    /// Notes that `member` lets its stream go on.
    pub fn open_stream(&mut self, member: usize) {
        let Paths { own, opened } = &mut self.paths[member];
        opened.copy(own);
    }

    /// Ends a wait of `member` for its stream, which has flowed since the last of its ends opened it.
    pub fn leave_stream(&mut self, array: &Array, member: usize) {
        self.trace_routes(array);
        let last = self.peers[member].iter().copied().max_by_key(|&it| self.paths[it].opened.end);
        if let Some(last) = last
            && let Ok([from, to]) = self.paths.get_disjoint_mut([last, member])
            && from.opened.end > to.own.end
        {
            to.own.copy(&from.opened);
        }
        let (cost, now) = (Cost::Stream(self.party(member)), self.now(array));
        self.paths[member].own.extend(cost, now);
    }
}
