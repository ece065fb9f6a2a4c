//! Finds the places where code is likely to trip over the core's exposed pipeline.
//!
//! All timing comes from the instruction tables of `bennu_isa`. Compiled code reads old values on
//! purpose, so a read that comes early is reported only with further evidence of a mistake.

mod flow;
mod loops;
mod units;
mod usage;
mod values;

use std::collections::BTreeMap;
use std::fmt;

use crate::object::{Binding, Object, Place, Program, Role};
use flow::{Arrival, Flow};

/// How far before a loop's last bundle LLVM writes the loop registers. Silicon was seen to need 72.
pub(crate) const LOOP_SETUP_BYTES: u32 = 112;

/// The kinds of hazard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum HazardKind {
    /// A register is read before a result lands in it.
    EarlyRead,
    /// A register is overwritten before an instruction that reads late has read it.
    LateRead,
    /// Two results land in one register at once, or in the wrong order.
    WriteOrder,
    /// Two instructions need one port or unit in the same cycle.
    Resource,
    /// A store is still under way when its word is read, or a lock is released.
    LateStore,
    /// A hardware loop's registers are written too near its end.
    LoopSetup,
    /// The bundle that ends a hardware loop does not fill its line.
    LoopEnd,
    /// A jump's delay slots hold another jump, or leave the code.
    DelaySlot,
    /// A jump, a return or a loop goes to an address that is no multiple of 16.
    Alignment,
}

impl HazardKind {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::EarlyRead,
        Self::LateRead,
        Self::WriteOrder,
        Self::Resource,
        Self::LateStore,
        Self::LoopSetup,
        Self::LoopEnd,
        Self::DelaySlot,
        Self::Alignment,
    ];

    /// What warnings call it, and what silences it.
    pub fn name(self) -> &'static str {
        match self {
            Self::EarlyRead => "early-read",
            Self::LateRead => "late-read",
            Self::WriteOrder => "write-order",
            Self::Resource => "resource",
            Self::LateStore => "late-store",
            Self::LoopSetup => "loop-setup",
            Self::LoopEnd => "loop-end",
            Self::DelaySlot => "delay-slot",
            Self::Alignment => "alignment",
        }
    }
}

/// A place where code may not do what it seems to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hazard {
    /// What sort of trouble it is.
    pub kind: HazardKind,
    /// The address of the bundle that suffers.
    pub address: u32,
    /// The address of the other bundle involved, which may be the same.
    pub cause: u32,
    /// False for what compilers do on purpose, such as reading an old value in a pipelined loop.
    pub is_likely: bool,
    /// What happens, in a sentence.
    pub message: String,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:#06x}: {} [{}]", self.address, self.message, self.kind.name())
    }
}

/// The hazards in what a core can reach of `code`, its program memory, in order of address.
pub fn hazards(code: &[u8]) -> Vec<Hazard> {
    find(code, &[(0, Arrival::Reset)], &[])
}

impl Program {
    /// Its hazards, in order of address. Symbols lead to the code that only indirect jumps reach.
    pub fn hazards(&self) -> Vec<Hazard> {
        self.0.hazards(Some(Arrival::Reset)).0
    }
}

impl Object {
    /// The hazards with all code laid out from address 0, and the address that each section then has.
    pub(crate) fn hazards(&self, start: Option<Arrival>) -> (Vec<Hazard>, Vec<u32>) {
        /// Where everything that is not code seems to be: within a jump's range, and past all code.
        const ELSEWHERE: u32 = 0xf_fff0;
        let mut end = 0;
        let sections = self.sections.iter();
        let starts: Vec<_> =
            sections.map(|it| if it.is_code() { it.allot(&mut end) } else { ELSEWHERE }).collect();
        let address_of = |place| match place {
            Place::In { section, offset } => starts[section].saturating_add(offset).min(ELSEWHERE),
            Place::Absolute(value) => value,
            Place::Elsewhere => ELSEWHERE,
        };

        let (mut code, mut ends) = (Vec::new(), Vec::new());
        let mut entries = Vec::from_iter(start.map(|arrival| (0, arrival)));
        let placed = self.sections.iter().zip(&starts).filter(|(_, start)| **start < ELSEWHERE);
        for (section, &start) in placed {
            code.resize(start as usize, 0);
            code.extend(&section.bytes);
            for it in &section.relocations {
                let value = i64::from(address_of(self.symbols[it.symbol].place));
                it.field
                    .fill(&mut code[start as usize + it.offset..], value + i64::from(it.addend));
            }
            entries.push((start, Arrival::Jump));
            ends.push(code.len() as u32);
        }
        for symbol in self.symbols.iter().filter(|it| matches!(it.place, Place::In { .. })) {
            let address = address_of(symbol.place);
            let is_exported = symbol.binding != Binding::Local && start.is_none();
            match symbol.role {
                Role::Data => ends.push(address),
                Role::Label if !is_exported => entries.push((address, Arrival::Jump)),
                _ => entries.push((address, Arrival::Call)),
            }
            ends.extend((symbol.role == Role::Function && symbol.size > 0).then_some(address));
        }
        (find(&code, &entries, &ends), starts)
    }
}

/// `ends` are addresses that control does not flow into from the bundle before.
fn find(code: &[u8], entries: &[(u32, Arrival)], ends: &[u32]) -> Vec<Hazard> {
    let mut findings = Findings::default();
    let flow = Flow::trace(code, entries, ends, &mut findings);
    loops::check(&flow, &mut findings);
    units::check(&flow, &mut findings);
    values::check(&flow, &mut findings);
    findings.0.into_values().collect()
}

/// At most one hazard of a kind for each bundle: the first that is likely, or else the first.
#[derive(Default)]
struct Findings(BTreeMap<(u32, HazardKind), Hazard>);

impl Findings {
    fn add(
        &mut self,
        kind: HazardKind,
        (address, cause): (u32, u32),
        is_likely: bool,
        message: impl FnOnce() -> String,
    ) {
        if self.0.get(&(address, kind)).is_none_or(|known| is_likely && !known.is_likely) {
            let hazard = Hazard { kind, address, cause, is_likely, message: message() };
            self.0.insert((address, kind), hazard);
        }
    }
}

/// "1 bundle", "2 bundles".
fn bundles(count: i32) -> String {
    format!("{count} bundle{}", if count == 1 { "" } else { "s" })
}
