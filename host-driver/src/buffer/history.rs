//! Which commands use which bytes of an allocation, so that contexts and the host take turns.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use crate::Error;
use crate::backend::Hwctx;
use crate::completion::Completion;

/// What a command may do with an allocation.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub bytes: Range<usize>,
    pub may_write: bool,
}

#[derive(Default)]
pub(crate) struct History {
    /// At most one for each context's reads, and one for its writes.
    users: Vec<User>,
    /// The last command that may have written each byte, until the host writes it.
    writers: RangeMap<usize, Arc<Completion>>,
}

/// Some commands of one context, which end in order.
struct User {
    hwctx: Hwctx,
    /// Spans all that they use.
    access: Access,
    last: Arc<Completion>,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.may_write || other.may_write)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

impl History {
    /// Notes a new command, and adds to `after` those of other contexts that must end before it starts.
    pub fn add(
        &mut self,
        hwctx: Hwctx,
        access: &Access,
        command: &Arc<Completion>,
        after: &mut Vec<Arc<Completion>>,
    ) {
        if access.bytes.is_empty() {
            return;
        }
        self.users.retain(|user| !user.last.has_ended());
        let rivals = self.users.iter().filter(|it| it.hwctx != hwctx);
        after
            .extend(rivals.filter(|it| it.access.conflicts_with(access)).map(|it| it.last.clone()));

        let is_alike =
            |it: &&mut User| it.hwctx == hwctx && it.access.may_write == access.may_write;
        if let Some(User { access: Access { bytes, .. }, last, .. }) =
            self.users.iter_mut().find(is_alike)
        {
            *bytes = bytes.start.min(access.bytes.start)..bytes.end.max(access.bytes.end);
            *last = command.clone();
        } else {
            self.users.push(User { hwctx, access: access.clone(), last: command.clone() });
        }
        if access.may_write {
            self.writers.insert(access.bytes.clone(), command.clone());
        }
    }

    /// A command that uses the allocation and has not ended.
    pub fn busy(&self) -> Option<Arc<Completion>> {
        self.users.iter().map(|user| &user.last).find(|last| !last.has_ended()).cloned()
    }

    /// Why `bytes` cannot be trusted.
    pub fn failure(&self, bytes: &Range<usize>) -> Option<Error> {
        self.writers.overlapping(bytes).find_map(|(_, it)| it.outcome()?.as_ref().err()).cloned()
    }

    /// Notes that the host has taken charge of `bytes`.
    pub fn overwrite(&mut self, bytes: Range<usize>) {
        if !bytes.is_empty() {
            self.writers.remove(bytes);
        }
    }
}
