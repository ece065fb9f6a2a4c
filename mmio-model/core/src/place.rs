//! Where each register lives in a core's register file.
//!
//! Registers that alias, such as `x0`, `wl0` and `wh0`, are overlapping ranges of bytes, so that
//! one test tells whether two operands depend on each other.

use std::sync::LazyLock;

use bennu_isa::{Family, Register};

/// A range of bytes in the register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub offset: u16,
    pub bytes: u8,
}

/// The width of the vector registers' smallest part, and their alignment.
pub(crate) const UNIT_BYTES: u16 = 32;

const FIRST_SCALAR: u16 = 64;
const FIRST_MASK: u16 = 512;
const FIRST_VECTOR: u16 = 640;
/// Everything from here up holds values in flight.
pub(crate) const FIRST_TEMPORARY: u16 = 2560;
/// The size of the register file.
pub(crate) const FILE_BYTES: u16 = 1 << 15;

impl Place {
    /// Always holds 0.
    pub const ZERO: Self = Self::word(0);
    /// Always holds 1.
    pub const ONE: Self = Self::word(4);
    /// Takes results that are lost.
    pub const SINK: Self = Self { offset: 8, bytes: 8 };
    /// What the sequencer is told about a hardware loop.
    pub const LOOP_ANSWER: Self = Self::word(16);
    /// The last word read from the stream and its TLAST, which a refused read gives again.
    pub const STREAM_LATCH: Self = Self { offset: 24, bytes: 8 };

    const fn word(offset: u16) -> Self {
        Self { offset, bytes: 4 }
    }

    /// Holds the target of one of the jumps in flight.
    pub const fn jump_target(index: u8) -> Self {
        Self::word(32 + 4 * index as u16)
    }

    /// The place of a register. The groups that mix files (`d0`, `qx0`, `qwl0`) have none: use
    /// their parts.
    pub fn of(register: Register) -> Option<Self> {
        PLACES[register.id()]
    }

    pub fn end(self) -> u16 {
        self.offset + u16::from(self.bytes)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    pub fn is_temporary(self) -> bool {
        self.offset >= FIRST_TEMPORARY
    }

    /// Sets `bytes` aside at `next` or after, and moves `next` past them.
    pub fn allot(next: &mut u16, bytes: u8) -> Self {
        let alignment = if bytes > 8 { UNIT_BYTES } else { 8 };
        let place = Self { offset: next.next_multiple_of(alignment), bytes };
        *next = place.end();
        place
    }
}

static PLACES: LazyLock<Vec<Option<Place>>> = LazyLock::new(|| {
    let mut places = vec![None; Register::COUNT];
    let members = |family| Register::all().filter(move |register| register.family() == family);

    let scalars = Register::all().filter(|register| register.bits() <= 32);
    for (register, offset) in scalars.zip((FIRST_SCALAR..).step_by(4)) {
        places[register.id()] = Some(Place::word(offset));
    }
    // A mask takes a whole unit whose top half stays zero, so that it can be read as a vector.
    for (mask, offset) in members(Family::Q).zip((FIRST_MASK..).step_by(UNIT_BYTES.into())) {
        lay_out(&mut places, mask, offset);
    }
    let mut next = FIRST_VECTOR;
    for register in members(Family::X).chain(members(Family::Cm)) {
        next = lay_out(&mut places, register, next);
    }
    for group in members(Family::Pair).chain(members(Family::Y)) {
        let low = places[group.parts()[0].id()];
        places[group.id()] = low.map(|low| Place { bytes: 2 * low.bytes, ..low });
    }
    places
});

/// Puts a register and its parts at `offset`, and returns where they end.
fn lay_out(places: &mut [Option<Place>], register: Register, offset: u16) -> u16 {
    let place = Place { offset, bytes: (register.bits() / 8) as u8 };
    places[register.id()] = Some(place);
    register.parts().iter().fold(offset, |next, &part| lay_out(places, part, next));
    place.end()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves(register: Register) -> Vec<Register> {
        match register.parts() {
            [] => vec![register],
            parts => parts.iter().flat_map(|&part| leaves(part)).collect(),
        }
    }

    #[test]
    fn places_overlap_exactly_when_registers_share_a_part() {
        let placed: Vec<_> = Register::all().filter_map(|r| Some((r, Place::of(r)?))).collect();
        for &(a, here) in &placed {
            assert!(here.offset >= FIRST_SCALAR && here.end() <= FIRST_TEMPORARY, "{a}");
            for &(b, there) in &placed {
                let shared = leaves(a).iter().any(|leaf| leaves(b).contains(leaf));
                assert_eq!(here.overlaps(there), shared, "{a} and {b}");
            }
        }
    }
}
