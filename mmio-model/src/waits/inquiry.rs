//! Follows a deadlock from the control code back to its root.
//!
//! Each member of the partition is examined for what it waits for, who could supply that, and
//! whether it is itself at fault. The search goes outwards from the control code, and blames the
//! surest flaw that it meets.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bennu_abi::code::{Operation, Step};
use bennu_regs::TileCoord;

use super::code::Code;
use super::rehearsal::Rehearsal;
use super::view::{LockId, View};
use crate::account::{Awaited, Deadlock, Link, Party};
use crate::{Array, Progress};

/// Something that can wait, or be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Member {
    Code,
    Core(usize),
    Channel(usize),
    /// A node of a stream where it forks, meets an arbiter or breaks off.
    Port(usize),
}

/// Why the search need go no further than a member. The surest come first: in a working design too,
/// some senders have finished and some parties wait for each other's turn.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    Dropped,
    Frozen(LockId),
    Stopped,
    /// The channel issues no such token; `None` if there is no one channel to name.
    NoToken(Option<usize>),
    /// The words end here.
    DeadEnd,
    /// No words can come, for this reason.
    NoRoute(String),
    NoReleaser(LockId),
    Unchanging,
    /// It waits for somebody who waits for it in the end.
    Ring,
    Spinning,
    NeverStarted,
    Finished,
}

/// What examining a member shows.
pub(super) struct Examined {
    pub link: Link,
    /// Those who could let it go on.
    pub next: Vec<Member>,
    pub flaw: Option<Flaw>,
}

impl Examined {
    pub fn waiting(party: Party, awaits: Awaited, predicate: String, next: Vec<Member>) -> Self {
        Self { link: Link { party, awaits: Some(awaits), predicate }, next, flaw: None }
    }

    pub fn at_fault(party: Party, predicate: impl Into<String>, flaw: Flaw) -> Self {
        let link = Link { party, awaits: None, predicate: predicate.into() };
        Self { link, next: Vec::new(), flaw: Some(flaw) }
    }

    /// Blames the member if nobody could let it go on.
    pub fn or_else(self, flaw: impl FnOnce() -> Flaw) -> Self {
        Self { flaw: self.flaw.or_else(|| self.next.is_empty().then(flaw)), ..self }
    }
}

/// The members of a deadlock, from the root to the control code.
pub(super) type Path<'a> = [(Member, &'a Examined)];

pub(super) struct Inquiry<'a> {
    pub(super) view: View<'a>,
    pub(super) code: &'a Code,
    /// The operation at which the control code waits.
    pub(super) step: Step,
    /// What the register that it polls holds.
    pub(super) polled: Option<u32>,
    rehearsals: Vec<OnceCell<Rehearsal>>,
}

impl Array {
    /// Says why control code waits at `operation`, if nothing in `columns` can advance.
    pub(crate) fn explain(
        &mut self,
        columns: Range<u8>,
        code: &[u8],
        operation: u32,
    ) -> Option<Deadlock> {
        if self.can_advance(columns.clone()) == Progress::Working {
            return None;
        }
        if self.routes_stale {
            self.trace_routes();
        }
        let code = Code::decode(View::new(self, columns.clone()), code);
        let step = *code.steps.get(operation as usize)?;
        let polled = match step.operation {
            Operation::Poll { address, .. } => {
                let (TileCoord { column, row }, offset) = TileCoord::split(address);
                self.read(TileCoord::new(column.checked_add(columns.start)?, row).address(offset))
                    .ok()
            }
            _ => None,
        };
        let rehearsals = self.cores.iter().map(|_| OnceCell::new()).collect();
        Inquiry { view: View::new(self, columns), code: &code, step, polled, rehearsals }.explain()
    }
}

impl Inquiry<'_> {
    fn explain(&self) -> Option<Deadlock> {
        let mut found = BTreeMap::new();
        // Each member in the order of its distance, with the one that waits for it.
        let mut order = Vec::new();
        let mut pending = VecDeque::from([(Member::Code, Member::Code)]);
        while let Some((member, waiter)) = pending.pop_front() {
            found.entry(member).or_insert_with(|| {
                let examined = self.examine(member);
                pending.extend(examined.next.iter().map(|&next| (next, member)));
                order.push((member, waiter));
                examined
            });
        }

        // A ring in which each has only one hope is a deadlock whatever else is wrong.
        let only_hope = |it: &Member| found[it].next.first().filter(|_| found[it].next.len() == 1);
        let ring_from = |start: Member, hope: &dyn Fn(&Member) -> Option<Member>| {
            let mut ring = vec![start];
            loop {
                let next = hope(ring.last()?)?;
                if let Some(first) = ring.iter().position(|&it| it == next) {
                    return Some(ring.split_off(first));
                }
                ring.push(next);
            }
        };
        let sure_ring = order.iter().find_map(|it| ring_from(it.0, &|it| only_hope(it).copied()));
        let flaws = order.iter().filter_map(|it| Some((found[&it.0].flaw.clone()?, vec![it.0])));
        let (flaw, culprits) = flaws
            .chain(sure_ring.map(|ring| (Flaw::Ring, ring)))
            .min_by(|a, b| a.0.cmp(&b.0))
            .or_else(|| {
                let ring = ring_from(Member::Code, &|it| found[it].next.first().copied())?;
                Some((Flaw::Ring, ring))
            })?;

        let waiter_of = |member: &Member| {
            order.iter().find(|it| it.0 == *member && it.0 != Member::Code).map(|it| it.1)
        };
        // A ring is entered at its member nearest to the control code.
        let entry =
            order.iter().find_map(|it| culprits.iter().position(|&member| member == it.0))?;
        let mut members = culprits.clone();
        members.rotate_left(entry);
        members.reverse();
        members.extend(std::iter::successors(waiter_of(&culprits[entry]), waiter_of));
        let path: Vec<_> = members.iter().map(|member| (*member, &found[member])).collect();
        Some(self.verdict(&flaw, &path, culprits.len()))
    }

    pub(super) fn examine(&self, member: Member) -> Examined {
        match member {
            Member::Code => self.examine_code(),
            Member::Core(core) => self.examine_core(core),
            Member::Channel(channel) => self.examine_channel(channel),
            Member::Port(node) => self.examine_port(node),
        }
    }

    pub(super) fn party(&self, member: Member) -> Party {
        match member {
            Member::Code => Party::Operation { index: self.step.index, in_overlay: false },
            Member::Core(core) => self.view.core(core),
            Member::Channel(channel) => self.view.channel(channel),
            Member::Port(node) => self.view.port(node),
        }
    }

    pub(super) fn name(&self, member: Member) -> String {
        match member {
            Member::Code => "the control code".into(),
            _ => format!("{:#}", self.party(member)),
        }
    }

    pub(super) fn names(&self, members: &[Member]) -> String {
        crate::account::listed(members.iter().map(|&member| self.name(member)))
    }

    pub(super) fn rehearsal(&self, core: usize) -> &Rehearsal {
        self.rehearsals[core].get_or_init(|| self.view.array.rehearse(core))
    }

    /// The number of the next operation that would give `channel` a task.
    pub(super) fn next_push(&self, channel: usize) -> Option<u32> {
        let mut pushes = self.code.pushes(self.view);
        pushes.find(|it| it.0 > self.step.index && it.1 == channel).map(|it| it.0)
    }
}
