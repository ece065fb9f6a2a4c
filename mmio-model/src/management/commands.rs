//! Follows each command from the firmware's marks and announcements, for its [`Measurement`].

use bennu_regs::management::Mark;

use super::{Management, Measurement, Snapshot, reading};
use crate::Array;
use crate::check::Checker;
use crate::memory::WORD_BYTES;
use crate::pci::AddressMap;

/// The control code that the firmware has announced, and how far it has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Announcement {
    pub address: [u32; 2],
    pub words: u32,
    pub operation: u32,
}

impl Announcement {
    /// The code, if its context can still reach it.
    fn bytes(self, pasid: u16, memory: &mut AddressMap) -> Option<&[u8]> {
        let address = u64::from(self.address[1]) << u32::BITS | u64::from(self.address[0]);
        let (start, bytes) = memory.region(pasid, address)?;
        let rest = &bytes[(address - start) as usize..];
        Some(&rest[..rest.len().min(self.words as usize * WORD_BYTES as usize)])
    }
}

impl Management {
    /// Starts one command of a message.
    pub(super) fn begin_code(&mut self, index: usize, words: u32, memory: &mut AddressMap) {
        let bank = &mut self.banks[index];
        bank.announced.words = words;
        let (announced, pasid) = (bank.announced, bank.pasid);
        self.array.restart_tallies(bank.columns(&self.geometry));
        self.check(|checker, array| {
            checker.begin_code(array, index, announced.bytes(pasid, memory).unwrap_or_default());
        });
    }

    pub(super) fn begin_operation(&mut self, index: usize, operation: u32) {
        let bank = &mut self.banks[index];
        bank.announced.operation = operation;
        let in_overlay = bank.meter.is_loading();
        self.check(|checker, array| checker.begin_operation(array, index, operation, in_overlay));
    }

    /// Lends the checker, if there is one.
    #[inline]
    pub(super) fn check<R>(&mut self, work: impl FnOnce(&mut Checker, &Array) -> R) -> Option<R> {
        self.array.options.check.then(|| self.array.with_observer(work))?
    }

    pub(super) fn mark(&mut self, index: usize, mark: Mark, memory: &mut AddressMap) {
        let columns = self.banks[index].columns(&self.geometry);
        let checked = match mark {
            Mark::Begin => {
                self.check(|it, array| it.begin(array, index, columns.clone())).and(None)
            }
            Mark::Done | Mark::Failed => {
                self.check(|it, array| it.end(array, index, mark == Mark::Done))
            }
            Mark::Loading | Mark::Loaded => None,
        };
        let bank = &mut self.banks[index];
        self.array.profile_mark(index, columns.clone(), mark);
        let is_loading = bank.meter.is_loading();
        let Some(usage) = bank.meter.mark(mark, reading(&self.array, columns.clone())) else {
            return;
        };
        let announced = std::mem::take(&mut bank.announced);
        let snapshot = (mark == Mark::Failed).then(|| {
            let code = announced.bytes(bank.pasid, memory).filter(|_| !is_loading);
            let deadlock =
                code.and_then(|it| self.array.explain(columns.clone(), it, announced.operation));
            Box::new(Snapshot::new(&mut self.array, columns, bank.fault.take(), deadlock))
        });
        bank.measured =
            Some(Measurement { tag: bank.tag, usage, snapshot, checked: checked.map(Box::new) });
    }
}
