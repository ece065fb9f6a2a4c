//! Who could release a lock.

use bennu_core::Window;
use bennu_regs::{Descriptor, LockAction, LockOperand};

use super::inquiry::{Examined, Flaw, Inquiry, Member};
use super::view::LockId;
use crate::account::Awaited;
use crate::locks::LockRequest;

const ACTIONS: [LockAction; 2] = [LockAction::Acquire, LockAction::Release];

impl Inquiry<'_> {
    pub(super) fn examine_lock_wait(&self, member: Member, request: LockRequest) -> Examined {
        let (id, LockOperand { lock, value }) = (request.lock(), request.operand);
        let locks = &self.view.array.tiles[request.tile].locks;
        let holds = locks.value(lock);
        let name = self.view.lock(id);
        let wish = match request.action {
            LockAction::Release => format!("waits to release {name}"),
            LockAction::Acquire if value < 0 => format!("waits for {name} to reach {}", -value),
            LockAction::Acquire => format!("waits for {name} to equal {value}"),
        };
        let predicate =
            format!("{wish}; it holds {holds} and was set to {}", self.view.initial(id));
        let awaits = Awaited::Lock { tile: self.view.tile(request.tile), lock, value, holds };
        let examined = Examined::waiting(self.party(member), awaits, predicate, Vec::new());
        if locks.is_frozen(lock) {
            return Examined { flaw: Some(Flaw::Frozen(id)), ..examined };
        }
        let must_rise = value < 0 || value > holds as i8;
        let helps = |other: LockRequest| other.change().signum() == if must_rise { 1 } else { -1 };
        Examined { next: self.changers(id, member, &helps), ..examined }
            .or_else(|| Flaw::NoReleaser(id))
    }

    /// Those, other than `waiter`, who make a request of `lock` that `helps`, or did until they
    /// finished.
    pub(super) fn changers(
        &self,
        lock: LockId,
        waiter: Member,
        helps: &dyn Fn(LockRequest) -> bool,
    ) -> Vec<Member> {
        let view = self.view;
        let helps = |request: LockRequest| request.lock() == lock && helps(request);
        let any_helps = |channel: usize, chain: Vec<(u8, Descriptor)>| {
            let requests = |it: Descriptor| ACTIONS.map(|act| view.lock_request(channel, &it, act));
            chain.into_iter().flat_map(|it| requests(it.1)).flatten().any(helps)
        };
        let channels = view.channels().filter(|&it| match view.is_idle(it) {
            true => any_helps(it, view.task_chain(it)),
            false => any_helps(it, view.descriptors_ahead(it)),
        });
        let mut found: Vec<_> = channels.map(Member::Channel).collect();
        let others = || self.cores_around(lock.0).filter(|&it| Member::Core(it) != waiter);
        // A core that has released the lock before is the first suspect, and spares rehearsing the rest.
        let rehearsed = |&core: &usize| self.rehearsal(core).requests.iter().any(|it| helps(it.1));
        let contradicted = |core: &usize| {
            let requests = &self.rehearsal(*core).requests;
            !rehearsed(core) && requests.iter().any(|it| it.1.lock() == lock)
        };
        let known = others().filter(|&it| self.view.has_asked(it, LockAction::Release, lock));
        found.extend(known.filter(|it| !contradicted(it)).map(Member::Core));
        found.retain(|&it| it != waiter);
        if found.is_empty() {
            found.extend(others().filter(rehearsed).map(Member::Core));
        }
        if found.is_empty() {
            let mut later = self.code.pushes(view).filter(|it| it.0 > self.step.index);
            let push = later.find(|&(_, channel, task)| {
                Member::Channel(channel) != waiter
                    && any_helps(channel, view.chain(channel, task.descriptor))
            });
            found.extend(push.map(|it| Member::Channel(it.1)));
        }
        if found.is_empty() && waiter != Member::Code && self.next_setting(lock).is_some() {
            found.push(Member::Code);
        }
        if found.is_empty() {
            // A core that polls, or works for long, has not shown what it would do afterwards.
            let unknown =
                |&it: &usize| view.array.is_started(it) && !self.rehearsal(it).is_conclusive;
            found.extend(others().filter(unknown).map(Member::Core));
        }
        found
    }

    /// The number of the next operation that would set `lock`.
    pub(super) fn next_setting(&self, lock: LockId) -> Option<u32> {
        self.code.settings(self.view, lock).into_iter().find(|&it| it > self.step.index)
    }

    /// The cores that reach the memory and the locks of `tile`.
    pub(super) fn cores_around(&self, tile: usize) -> impl Iterator<Item = usize> {
        let array = self.view.array;
        self.view.cores().filter(move |&core| {
            Window::ALL.iter().any(|&window| array.tile_in_window(core, window) == Some(tile))
        })
    }
}
