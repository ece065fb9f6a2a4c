//! What the checker keeps of the message that a partition is running.

use std::collections::BTreeMap;
use std::ops::Range;

use bennu_abi::code::Operation;
use bennu_regs::management::PARTITIONS;

use super::order::Actor;
use super::output::{Checked, HostUse};
use crate::account::{Finding, FindingKind, Party, Severity};
use crate::waits::{Code, LockId, View};
use crate::{Array, Time};

/// Who did something, and when.
pub(super) type Deed = (Party, Time);

/// What makes two findings the same: their kind, severity and tile, and a number for their subject.
pub(super) type Identity = (FindingKind, Severity, usize, usize);

/// The words of a finding, which are put together only for its first time.
pub(super) struct Draft {
    pub party: Party,
    pub time: Time,
    pub message: String,
    pub notes: Vec<String>,
    pub help: &'static str,
}

#[derive(Default)]
pub(super) struct Session {
    pub columns: Range<u8>,
    pub began: Time,
    pub code: Code,
    /// The number of the operation in hand, and whether it is the overlay's.
    pub operation: (u32, bool),
    /// Tokens issued less tokens waited for by name, by channel; and those waited for from any.
    pub tokens: BTreeMap<usize, i64>,
    pub any_tokens: i64,
    /// The last push into each channel's queue, and the last change to each lock since it was set.
    pub pushes: BTreeMap<usize, Deed>,
    pub lock_changes: BTreeMap<LockId, Deed>,
    pub host: HostUse,
    findings: Vec<Finding>,
    places: BTreeMap<(u8, Severity, usize, usize), usize>,
}

/// One session for each bank of the management block.
pub(super) struct Sessions {
    by_bank: [Session; PARTITIONS],
    /// For each column, the bank that last ran a message there.
    banks: Vec<Option<usize>>,
}

impl Sessions {
    pub fn new(array: &Array) -> Self {
        Self { by_bank: Default::default(), banks: vec![None; array.geometry.columns.into()] }
    }

    /// What the cores have done wrong since the last message stays, to be told with this one.
    pub fn begin(&mut self, array: &Array, bank: usize, columns: Range<u8>) {
        self.banks[columns.start.into()..columns.end.into()].fill(Some(bank));
        let session = &mut self.by_bank[bank];
        (session.columns, session.began) = (columns, array.now());
    }

    pub fn at(&mut self, bank: usize) -> &mut Session {
        &mut self.by_bank[bank]
    }

    pub fn of(&mut self, array: &Array, tile: usize) -> Option<&mut Session> {
        let column = array.tiles[tile].coord.column;
        let session = &mut self.by_bank[self.banks[usize::from(column)]?];
        session.columns.contains(&column).then_some(session)
    }
}

impl Session {
    pub fn view<'a>(&self, array: &'a Array) -> View<'a> {
        View::new(array, self.columns.clone())
    }

    /// The operation in hand, if it is the control code's.
    pub fn operation(&self) -> Option<Operation> {
        let (index, in_overlay) = self.operation;
        self.code.steps.get(index as usize).filter(|_| !in_overlay).map(|step| step.operation)
    }

    /// An actor at an instruction or a descriptor, or else where it is now.
    pub fn party(&self, array: &Array, actor: Actor, place: Option<u16>) -> Party {
        let view = self.view(array);
        match actor {
            Actor::Core(core) => {
                let unit = &array.cores[core];
                Party::Core {
                    tile: view.tile(unit.tile),
                    pc: place.map_or(unit.core.pc(), u32::from),
                }
            }
            Actor::Channel(index) => {
                let channel = &array.channels[index];
                let descriptor = place.map_or(channel.descriptor, |it| it as u8);
                Party::channel(view.tile(channel.tile), channel.id, Some(descriptor))
            }
            Actor::Firmware => {
                Party::Operation { index: self.operation.0, in_overlay: self.operation.1 }
            }
        }
    }

    pub fn report(&mut self, array: &Array, identity: Identity, draft: impl FnOnce() -> Draft) {
        self.report_with(array, identity, |_| draft());
    }

    pub fn report_with(
        &mut self,
        array: &Array,
        identity: Identity,
        draft: impl FnOnce(&Self) -> Draft,
    ) {
        let (kind, severity, tile, subject) = identity;
        let key = (kind as u8, severity, tile, subject);
        if let Some(&place) = self.places.get(&key) {
            self.findings[place].count += 1;
            return;
        }
        let Draft { party, time, message, notes, help } = draft(self);
        let (tile, cycle) = (self.view(array).tile(tile), time.saturating_sub(self.began));
        self.places.insert(key, self.findings.len());
        let subject = subject as u64;
        self.findings.push(Finding {
            kind,
            severity,
            tile,
            party,
            cycle,
            count: 1,
            message,
            notes,
            help,
            subject,
        });
    }

    pub fn forget_leftovers(&mut self) {
        self.pushes.clear();
        self.lock_changes.clear();
    }

    pub fn finish(&mut self, succeeded: bool) -> Checked {
        let ended =
            std::mem::replace(self, Self { columns: self.columns.clone(), ..Self::default() });
        let Self { mut findings, host, .. } = ended;
        findings.sort_by_key(|it| it.cycle);
        Checked { findings, host: if succeeded { host } else { HostUse::default() } }
    }
}
