//! Which buffers the device may have mapped at once, counted by reference against a budget, as in WDDM.

use std::collections::BTreeMap;

use bennu_board::AddressMap;

use crate::Error;
use crate::backend::{BoHandle, Hwctx, Packet};

/// A resident object stays so after its last reference has gone, until its room is needed.
pub(super) struct Residents {
    budget: u64,
    objects: BTreeMap<u64, Object>,
    /// The size of them all.
    bytes: u64,
    /// The size of those that have references.
    referenced: u64,
    /// The context that has waited longest for room. Others give way, so that its turn comes.
    starved: Option<Hwctx>,
    evictions: u64,
}

struct Object {
    bytes: u64,
    references: usize,
    /// Those of the references that are not a command's, and so may last for ever.
    pins: usize,
}

/// Why a command's buffers are not resident.
pub(super) enum Shortage {
    /// There will be room once other commands have ended.
    ForNow,
    /// There will not.
    ForGood(Error),
}

impl Residents {
    pub fn new(budget: Option<u64>) -> Self {
        let (budget, objects) = (budget.unwrap_or(u64::MAX), BTreeMap::new());
        Self { budget, objects, bytes: 0, referenced: 0, starved: None, evictions: 0 }
    }

    pub fn referenced_bytes(&self) -> u64 {
        self.referenced
    }

    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Makes the buffers of a context's next command resident.
    pub fn acquire(
        &mut self,
        hwctx: Hwctx,
        packet: &Packet,
        memory: &mut AddressMap,
    ) -> Result<(), Shortage> {
        let objects = || packet.buffers.iter().map(|&(bo, _)| bo);
        if self.starved.is_some_and(|starved| starved != hwctx) {
            return Err(Shortage::ForNow);
        }
        self.starved = None;
        if self.fits(objects()) {
            objects().for_each(|bo| self.refer(bo, false));
            self.evict(memory);
            return Ok(());
        }
        let pinned = self.objects.values().filter(|object| object.pins > 0);
        let available = self.budget - pinned.map(|object| object.bytes).sum::<u64>();
        let requested = self.size_of_others(objects(), |object| object.pins > 0);
        if requested > available {
            return Err(Shortage::ForGood(out_of_room(requested, available)));
        }
        self.starved = Some(hwctx);
        Err(Shortage::ForNow)
    }

    /// Undoes [`acquire`](Self::acquire).
    pub fn release(&mut self, packet: &Packet) {
        packet.buffers.iter().for_each(|&(bo, _)| self.unrefer(bo));
    }

    /// Notes that a context no longer waits for room.
    pub fn withdraw(&mut self, hwctx: Hwctx) {
        self.starved.take_if(|starved| *starved == hwctx);
    }

    pub fn pin(&mut self, bo: BoHandle, memory: &mut AddressMap) -> Result<(), Error> {
        if !self.fits([bo].into_iter()) {
            return Err(out_of_room(bo.bytes, self.budget - self.referenced));
        }
        self.refer(bo, true);
        self.evict(memory);
        Ok(())
    }

    pub fn unpin(&mut self, bo: BoHandle) {
        self.objects.entry(bo.address).and_modify(|object| object.pins -= 1);
        self.unrefer(bo);
    }

    /// Notes that an object has left the device. A pinned one keeps its room.
    pub fn forget(&mut self, bo: BoHandle) {
        if self.objects.get(&bo.address).is_some_and(|object| object.references == 0) {
            self.objects.remove(&bo.address);
            self.bytes -= bo.bytes;
        }
    }

    fn fits(&self, objects: impl Iterator<Item = BoHandle> + Clone) -> bool {
        let room = self.budget - self.referenced;
        objects.clone().map(|bo| bo.bytes).sum::<u64>() <= room
            || self.size_of_others(objects, |object| object.references > 0) <= room
    }

    /// The size of those distinct `objects` that are not already resident and `counted`.
    fn size_of_others(
        &self,
        objects: impl Iterator<Item = BoHandle>,
        counted: impl Fn(&Object) -> bool,
    ) -> u64 {
        let others = objects.filter(|bo| !self.objects.get(&bo.address).is_some_and(&counted));
        others.map(|bo| (bo.address, bo.bytes)).collect::<BTreeMap<_, _>>().values().sum()
    }

    fn refer(&mut self, bo: BoHandle, is_pin: bool) {
        let object = self.objects.entry(bo.address).or_insert_with(|| {
            self.bytes += bo.bytes;
            Object { bytes: bo.bytes, references: 0, pins: 0 }
        });
        if object.references == 0 {
            self.referenced += bo.bytes;
        }
        object.references += 1;
        object.pins += usize::from(is_pin);
    }

    fn unrefer(&mut self, bo: BoHandle) {
        let Some(object) = self.objects.get_mut(&bo.address) else { return };
        object.references -= 1;
        if object.references == 0 {
            self.referenced -= bo.bytes;
        }
    }

    /// Unmaps idle objects until the rest fit the budget.
    fn evict(&mut self, memory: &mut AddressMap) {
        let mut idle = self.objects.extract_if(.., |_, object| object.references == 0);
        while self.bytes > self.budget
            && let Some((address, object)) = idle.next()
        {
            memory.revoke_memory(address);
            self.bytes -= object.bytes;
            self.evictions += 1;
        }
    }
}

fn out_of_room(requested: u64, available: u64) -> Error {
    Error::OutOfResources { what: "bytes of the residency budget", requested, available }
}
