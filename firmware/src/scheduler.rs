//! Decides whose command goes next on columns that several contexts share.

use core::ops::Range;

use bennu_abi::message::Priority;

use crate::CONTEXTS;

/// A waiting context rises by one priority each time that this many commands have overtaken it.
pub const PATIENCE: u8 = 4;

/// Lets commands run at once if their columns are apart, and otherwise in turn.
///
/// The higher priority goes first, and among equals whoever has waited longest. Nobody starts on
/// columns that a context ahead of it is waiting for, so narrow partitions cannot starve a wide one.
#[derive(Debug, Default)]
pub struct Scheduler {
    tenants: [Option<Tenant>; CONTEXTS],
    tickets: u64,
}

#[derive(Clone, Debug)]
struct Tenant {
    columns: Range<u8>,
    /// From 0, which goes first.
    level: u8,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle,
    Ready { ticket: u64, overtaken: u8 },
    Running,
}

impl Tenant {
    fn overlaps(&self, columns: &Range<u8>) -> bool {
        self.columns.start < columns.end && columns.start < self.columns.end
    }

    /// Its place in the line, if it is waiting. The least goes first.
    fn rank(&self) -> Option<(u8, u64)> {
        let State::Ready { ticket, overtaken } = self.state else { return None };
        Some((self.level.saturating_sub(overtaken / PATIENCE), ticket))
    }
}

impl Scheduler {
    /// A scheduler with no contexts.
    pub const fn new() -> Self {
        Self { tenants: [const { None }; CONTEXTS], tickets: 0 }
    }

    /// Adds an idle context. A priority that has no name counts as normal.
    pub fn add(&mut self, context: usize, columns: Range<u8>, priority: Priority) {
        let level = match priority {
            Priority::REALTIME => 0,
            Priority::HIGH => 1,
            Priority::LOW => 3,
            _ => 2,
        };
        if let Some(slot) = self.tenants.get_mut(context) {
            *slot = Some(Tenant { columns, level, state: State::Idle });
        }
    }

    /// Forgets a context, whatever it was doing.
    pub fn remove(&mut self, context: usize) {
        self.tenants.get_mut(context).map(Option::take);
    }

    /// Puts an idle context in line.
    pub fn request(&mut self, context: usize) {
        let ticket = self.tickets;
        self.tickets = ticket.wrapping_add(1);
        self.set(context, State::Ready { ticket, overtaken: 0 });
    }

    /// Takes the columns back from a context whose command has ended.
    pub fn release(&mut self, context: usize) {
        self.set(context, State::Idle);
    }

    /// A context that may start its command now. It has its columns until it is released.
    pub fn grant(&mut self) -> Option<usize> {
        let tenants = || self.tenants.iter().enumerate();
        let (_, context, columns) = tenants()
            .filter_map(|(context, tenant)| {
                let tenant = tenant.as_ref()?;
                Some((tenant.rank()?, context, &tenant.columns))
            })
            .filter(|&(rank, _, columns)| !self.is_held_up(rank, columns))
            .min_by_key(|&(rank, ..)| rank)?;
        let columns = columns.clone();
        for other in self.tenants.iter_mut().flatten().filter(|other| other.overlaps(&columns)) {
            if let State::Ready { overtaken, .. } = &mut other.state {
                *overtaken = overtaken.saturating_add(1);
            }
        }
        self.set(context, State::Running);
        Some(context)
    }

    fn is_held_up(&self, rank: (u8, u64), columns: &Range<u8>) -> bool {
        let mut rivals = self.tenants.iter().flatten().filter(|other| other.overlaps(columns));
        rivals
            .any(|rival| rival.state == State::Running || rival.rank().is_some_and(|it| it < rank))
    }

    fn set(&mut self, context: usize, state: State) {
        if let Some(Some(tenant)) = self.tenants.get_mut(context) {
            tenant.state = state;
        }
    }
}
