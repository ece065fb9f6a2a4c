//! Reset value, access type and writable mask of every field in AM025.

use super::probe::Probe;
use super::reference::{self, Access, Field, Module, Register};
use super::report::Block;
use super::transfer::lock_request;
use super::unit::{CORE, MEMORY, MEMORY_TILE, SHIM, Unit};

/// What is written to each field, cut to fit.
const PATTERNS: [u32; 4] = [u32::MAX, 0x5555_5555, 0xAAAA_AAAA, 0];

/// Events that an idle tile raises all the time, so their flags are set as soon as reset ends.
const IDLE_EVENTS: [&str; 5] =
    ["DISABLED", "PORT_IDLE", "GROUP_STALL", "GROUP_STREAM_SWITCH", "GROUP_PC_EVENT"];

/// Checks one register from reset, and returns what is wrong with each of its fields.
pub fn check(probe: &mut Probe, register: &Register) -> Vec<Option<String>> {
    let unit = match register.module {
        Module::Core => CORE,
        Module::Memory => MEMORY,
        Module::MemoryTile => MEMORY_TILE,
        Module::Shim => SHIM,
    };
    probe.power_on();
    if !unit.is_shim() {
        probe.start_clock(unit.column);
    }
    // The request window is read at an acquire that must fail, which leaves the lock alone.
    let failing_acquire = lock_request(0, true, 1);
    let first = register.offset + if register.name == "Lock_Request" { failing_acquire } else { 0 };
    let offsets = (first..).step_by(4).take(register.words as usize);
    let words: Vec<_> = offsets.map(|offset| Word { unit, register, offset }).collect();

    let mut each_field = |check: fn(&Word, &mut Probe, &Field)| -> Vec<_> {
        let verdict = |field: &Field| {
            probe.case(format_args!("{:?} {}.{}", register.module, register.name, field.name));
            words.iter().for_each(|word| check(word, probe, field));
            probe.failure.take()
        };
        register.fields.iter().map(verdict).collect()
    };
    let resets = each_field(|word, probe, field| word.check_reset(probe, field));
    let writes = each_field(|word, probe, field| word.check_writes(probe, field));
    resets.into_iter().zip(writes).map(|(reset, write)| reset.or(write)).collect()
}

/// One 32-bit word of a register.
struct Word<'a> {
    unit: Unit,
    register: &'a Register,
    offset: u32,
}

impl Word<'_> {
    /// The register's value, with the bits that change by themselves taken at their reset value.
    fn read(&self, probe: &mut Probe) -> u32 {
        let moving = self.moving_bits();
        probe.read_offset(self.unit, self.offset) & !moving | self.register.reset() & moving
    }

    fn moving_bits(&self) -> u32 {
        if self.register.name == "Timer_Low" {
            return u32::MAX >> 8;
        }
        let Some(word) = self.register.name.strip_prefix("Event_Status") else { return 0 };
        reference::events(self.register.module)
            .filter(|event| (event.number / 32).to_string() == word)
            .filter(|event| IDLE_EVENTS.iter().any(|idle| event.name.starts_with(idle)))
            .map(|event| 1 << (event.number % 32))
            .sum()
    }

    fn check_reset(&self, probe: &mut Probe, field: &Field) {
        let got = self.read(probe) >> field.lowest & field.max();
        probe.expect_eq("the reset value", got, field.reset);
    }

    /// Writes patterns to the field and ones to the bits that no field has. Only a read-write
    /// field may follow, and no other part of the register may change.
    fn check_writes(&self, probe: &mut Probe, field: &Field) {
        let register = self.register;
        if Block::of(register) == Block::CoreRegisters {
            // A core in reset holds its registers at their reset values.
            probe.write_offset(CORE, CORE.register("Core_Control").offset, 0);
        }
        let stored = register.mask(|field| field.access == Access::ReadWrite);
        let unassigned = !register.mask(|_| true);
        let resting = register.reset() & stored;
        for pattern in PATTERNS {
            let written = resting & !field.mask() | pattern & field.mask();
            probe.write_offset(self.unit, self.offset, written | unassigned);
            let mut expected = register.reset() & !stored | written & stored;
            if field.name == "Memory_Zeroisation" {
                // The bit returns to zero once the memory is clear.
                probe.settle();
                expected &= !field.mask();
            }
            let got = self.read(probe);
            probe.expect_eq(format_args!("after {pattern:#x} was written, it"), got, expected);
        }
        probe.write_offset(self.unit, self.offset, resting);
    }
}
