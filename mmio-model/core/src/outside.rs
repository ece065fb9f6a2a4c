//! What a step sees beyond the registers: memory, and requests to the array.

use crate::memory::LINE_BYTES;
use crate::step::Step;
use crate::{Access, AccessKind, Activity, Answer, DataMemory, Memories, Request, Stop, Window};

/// The aligned bytes that one access can reach.
pub(crate) type Line = [u8; LINE_BYTES];

/// The world beyond the registers. A step that is interrupted has changed nothing, and is executed
/// again from its start.
pub(crate) trait Outside {
    /// What interrupts a step.
    type Interruption;

    /// The line of memory that holds `address`, for an access of `bytes` bytes.
    fn line(
        &mut self,
        address: u32,
        bytes: u8,
        store: bool,
    ) -> Result<&mut Line, Self::Interruption>;

    /// Asks the array for something.
    fn ask(&mut self, request: Request) -> Result<Answer, Self::Interruption>;
}

#[inline(always)]
pub(crate) fn line_index(address: u32) -> usize {
    address as usize % DataMemory::BYTES / LINE_BYTES
}

/// The quick way out, which serves unguarded memory and gives up on anything else.
impl Outside for Memories<'_> {
    type Interruption = ();

    #[inline(always)]
    fn line(&mut self, address: u32, _bytes: u8, _store: bool) -> Result<&mut Line, ()> {
        let memory = self[Window::of(address) as usize].as_deref_mut().ok_or(())?;
        let index = line_index(address);
        if memory.guards[index] == 0 {
            Ok(&mut memory.bytes.as_chunks_mut().0[index])
        } else {
            Err(())
        }
    }

    #[inline(always)]
    fn ask(&mut self, _request: Request) -> Result<Answer, ()> {
        Err(())
    }
}

/// What the step that stopped the core has been granted since.
#[derive(Default)]
pub(crate) struct Grant {
    pub answer: Option<Answer>,
    /// The array has caught up with the core, so guards no longer matter.
    pub access: bool,
}

/// The way out that serves everything, and stops the core when it must.
pub(crate) struct Negotiation<'a, 'm> {
    memories: &'a mut Memories<'m>,
    grant: &'a mut Grant,
    /// Stands in for a line with no memory behind it.
    nowhere: Line,
    record: Option<Record<'a>>,
}

/// Where an observed core records accesses, the step that makes them, and its count of bundles.
pub(crate) type Record<'a> = (&'a mut Activity, &'a Step, u64);

impl<'a, 'm> Negotiation<'a, 'm> {
    /// Runs one step, which uses up `grant` unless it is interrupted again.
    #[inline(always)]
    pub fn run(
        memories: &'a mut Memories<'m>,
        grant: &'a mut Grant,
        record: Option<Record<'a>>,
        step: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let recorded = record.as_ref().map_or(0, |(activity, ..)| activity.accesses.len());
        let mut outside = Self { memories, grant, nowhere: [0; _], record };
        let outcome = step(&mut outside);
        if let (Some((activity, ..)), Err(_)) = (&mut outside.record, &outcome) {
            activity.accesses.truncate(recorded);
        }
        outside.grant.access = matches!(outcome, Err(Stop::Guarded(_) | Stop::Unmapped { .. }));
        outcome
    }
}

impl Outside for Negotiation<'_, '_> {
    type Interruption = Stop;

    fn line(&mut self, address: u32, bytes: u8, store: bool) -> Result<&mut Line, Stop> {
        if let Some((activity, step, bundle)) = &mut self.record {
            let kind = match (store, step.is_fetch) {
                (true, _) => AccessKind::Store,
                (false, true) => AccessKind::Fetch,
                (false, false) => AccessKind::Load,
            };
            activity.accesses.push(Access {
                address,
                bytes,
                kind,
                pc: step.pc.into(),
                bundle: *bundle,
            });
        }
        let (window, index) = (Window::of(address), line_index(address));
        match &mut self.memories[window as usize] {
            Some(memory) if self.grant.access || memory.guards[index] == 0 => {
                Ok(&mut memory.bytes.as_chunks_mut().0[index])
            }
            Some(_) => Err(Stop::Guarded(window)),
            None if self.grant.access => Ok(&mut self.nowhere),
            None => {
                let address = window.base() + address % DataMemory::BYTES as u32;
                Err(Stop::Unmapped { address, store })
            }
        }
    }

    #[inline(always)]
    fn ask(&mut self, request: Request) -> Result<Answer, Stop> {
        self.grant.answer.take().ok_or(Stop::Request(request))
    }
}
