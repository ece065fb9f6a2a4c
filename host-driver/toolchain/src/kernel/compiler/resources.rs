//! The slots, ports and memory banks that instructions must not share.

use std::sync::LazyLock;

use bennu_isa::{Register, Slot, Spec, Target};

use super::op::Op;
use super::order::{Place, Region};
use super::registers::{Registers, bits, leaves_of};
use crate::kernel::Bound;

const SLOTS: [(Slot, &str); 6] = [
    (Slot::Vec, "vec"),
    (Slot::Mv, "mv"),
    (Slot::St, "st"),
    (Slot::Lda, "lda"),
    (Slot::Ldb, "ldb"),
    (Slot::Alu, "alu"),
];
/// Units are numbered: the slots, then the ports, then from here the banks.
const FIRST_BANK: usize = 48;

static PORTS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut ports: Vec<_> =
        Spec::all().iter().flat_map(|it| it.resources).map(|it| it.unit).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
});

/// A bit for each unit that is in use during one cycle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Units {
    pub held: u128,
    /// These clash only with held ones.
    pub shared: u128,
}

impl Units {
    pub fn clashes(self, other: Self) -> bool {
        self.held & (other.held | other.shared) | self.shared & other.held != 0
    }

    pub fn add(&mut self, other: Self) {
        self.held |= other.held;
        self.shared |= other.shared;
    }
}

/// The units that an instruction uses, by the cycles since its issue.
pub struct Usage(pub Vec<(i32, Units)>);

impl Usage {
    pub fn of(spec: &Spec, op: &Op, registers: &Registers) -> Self {
        let mut usage = Self(Vec::new());
        for (unit, &(slot, _)) in SLOTS.iter().enumerate() {
            if slot == spec.slot || spec.slot == Slot::Lng && matches!(slot, Slot::Alu | Slot::Mv) {
                usage.add(1, unit, true);
            }
        }
        for port in spec.resources {
            let applies = port.only_if.is_none_or(|(position, families)| {
                let part = op.args[position].part().expect("conditions are on registers");
                let like = registers.kind_like(part);
                let typical = match like.candidates()[0] {
                    group if like.every_leaf().count_ones() as usize > part.width() => {
                        leaves_of(group)[usize::from(part.first().1)]
                    }
                    whole => whole,
                };
                // Half of a `q` stands for it.
                families.contains(&typical.family()) || typical.family() == bennu_isa::Family::Qhalf
            });
            for cycle in (port.first_cycle..=port.last_cycle).filter(|_| applies) {
                usage.add(cycle, port_unit(port.unit), port.exclusive);
            }
        }
        // The table leaves out the port through which the timer's value lands.
        if op.touches(Target::Register(Register::TILE_CNTR)) {
            usage.add(1, port_unit("RS_WM"), true);
        }
        if let Some(bank) = op.place.and_then(bank_unit) {
            let accesses = spec.timing.iter().filter(|access| access.target == Target::Memory);
            accesses.for_each(|access| usage.add(access.cycle, bank, true));
        }
        usage
    }

    fn add(&mut self, cycle: u8, unit: usize, held: bool) {
        let (offset, bit) = (i32::from(cycle) - 1, 1 << unit);
        let units =
            if held { Units { held: bit, shared: 0 } } else { Units { held: 0, shared: bit } };
        match self.0.iter_mut().find(|entry| entry.0 == offset) {
            Some(entry) => entry.1.add(units),
            None => self.0.push((offset, units)),
        }
    }

    pub fn cycles(&self) -> i32 {
        self.0.iter().map(|(offset, _)| offset + 1).max().unwrap_or(1)
    }

    fn cycles_holding(&self, unit: usize) -> i32 {
        self.0.iter().filter(|(_, units)| units.held >> unit & 1 == 1).count() as i32
    }

    fn slots(&self) -> u64 {
        self.0[0].1.held as u64 & ((1 << SLOTS.len()) - 1)
    }
}

fn port_unit(name: &str) -> usize {
    SLOTS.len() + PORTS.binary_search(&name).expect("the table names the port")
}

/// Two accesses to one bank in a cycle stall the core, which costs as much as another bundle.
/// Each buffer is taken to have a bank to itself, as the graph builder arranges where it can.
fn bank_unit(place: Place) -> Option<usize> {
    let bank = match place.region {
        Region::Constants | Region::Spills => 0,
        Region::Buffer(number) => 1 + number as usize % (u128::BITS as usize - FIRST_BANK - 1),
        Region::Unknown => return None,
    };
    Some(FIRST_BANK + bank)
}

/// The cycles for which an instruction holds `unit`, whichever of its `usages` is chosen.
pub fn cycles_holding(usages: &[Usage], unit: usize) -> i32 {
    usages.iter().map(|usage| usage.cycles_holding(unit)).min().unwrap_or(0)
}

/// The unit that these instructions hold for longest, and for how many cycles.
pub fn busiest_unit<'a>(ops: impl Iterator<Item = &'a [Usage]>) -> (usize, i32) {
    let mut cycles = [0; u128::BITS as usize];
    for usages in ops {
        let held = usages[0].0.iter().fold(0, |held, (_, units)| held | units.held);
        for unit in bits(held as u64).chain(bits((held >> 64) as u64).map(|unit| unit + 64)) {
            cycles[unit] += cycles_holding(usages, unit);
        }
    }
    cycles.into_iter().enumerate().rev().max_by_key(|it| it.1).expect("there are units")
}

/// The fewest cycles into which these instructions could be packed, and why no fewer.
pub fn least_cycles(ops: &[&[Usage]]) -> (i32, Bound) {
    let (unit, cycles) = busiest_unit(ops.iter().copied());
    let slot_names =
        |slots| bits(slots).map(|slot| SLOTS[slot].1).collect::<Vec<_>>().join(" and ");
    let mut least = match unit.checked_sub(SLOTS.len()) {
        None => (cycles, Bound::Slot(slot_names(1 << unit))),
        Some(port) if unit < FIRST_BANK => (cycles, Bound::Port(PORTS[port])),
        Some(_) => (cycles, Bound::Bank),
    };
    let choices: Vec<u64> =
        ops.iter().map(|usages| usages.iter().fold(0, |slots, it| slots | it.slots())).collect();
    for &group in &choices {
        let confined = choices.iter().filter(|&&slots| slots & !group == 0).count() as u32;
        let cycles = confined.div_ceil(group.count_ones()) as i32;
        if cycles > least.0 {
            least = (cycles, Bound::Slot(slot_names(group)));
        }
    }
    least
}
