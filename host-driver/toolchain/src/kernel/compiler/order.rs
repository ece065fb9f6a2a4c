//! The order that instructions must keep in memory, at locks and on streams.

use bennu_isa::{Effect, Register, Target};

use super::op::Op;

/// By Peano's rule, earlier accesses end before the first of these cycles of a lock request, and
/// later ones begin after the second.
const LOCK_CYCLES: (i32, i32) = (2, 8);
/// The cycle in which a read of the stream or the cascade may hold the core.
const RECEIVE_CYCLE: i32 = 6;

/// Memory that overlaps no other region's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Any buffer at all.
    Unknown,
    Buffer(u32),
    Constants,
    Spills,
}

/// What is known of the memory that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub region: Region,
    /// Which spill slot. Each is always accessed whole.
    pub slot: Option<i32>,
}

impl Place {
    pub fn is_constant(self) -> bool {
        self.region == Region::Constants
    }

    fn is_private(self) -> bool {
        matches!(self.region, Region::Constants | Region::Spills)
    }

    fn may_overlap(self, other: Self) -> bool {
        let unknown = |a: Self, b: Self| a.region == Region::Unknown && !b.is_private();
        (self.region, self.slot) == (other.region, other.slot)
            || unknown(self, other)
            || unknown(other, self)
    }
}

#[derive(Clone, Copy, Debug)]
enum What {
    Memory {
        place: Place,
        writes: bool,
    },
    Channel(Effect),
    Lock,
    /// A register of the tile, an event or the timer: ordered against everything.
    Barrier,
}

/// What an instruction does outside the registers, and between which of its cycles.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    what: What,
    first: i32,
    last: i32,
}

impl Touch {
    pub fn of(op: &Op) -> Option<Self> {
        let memory = op.specs[0].timing.iter().filter(|access| access.target == Target::Memory);
        let cycles = memory.map(|access| i32::from(access.cycle));
        let cycles = (cycles.clone().min().unwrap_or(1), cycles.max().unwrap_or(1));
        let (what, (first, last)) = match op.effect() {
            effect @ (Effect::Load | Effect::Store | Effect::LoadStore) => {
                (What::Memory { place: op.place?, writes: effect != Effect::Load }, cycles)
            }
            effect @ (Effect::StreamIn | Effect::CascadeIn) => {
                (What::Channel(effect), (RECEIVE_CYCLE, RECEIVE_CYCLE))
            }
            effect @ (Effect::StreamOut | Effect::CascadeOut) => (What::Channel(effect), (1, 1)),
            Effect::Lock => (What::Lock, LOCK_CYCLES),
            Effect::TileLoad | Effect::TileStore | Effect::Event => (What::Barrier, cycles),
            _ if op.touches(Target::Register(Register::TILE_CNTR)) => (What::Barrier, cycles),
            _ => return None,
        };
        Some(Self { what, first, last })
    }

    /// The gap to `later` in the next iteration, if their order matters.
    pub fn gap_across_iterations(self, later: Self, independent: bool) -> Option<i32> {
        let is_free = match (self.what, later.what) {
            (What::Memory { place, .. }, What::Memory { .. }) => independent && !place.is_private(),
            (What::Channel(a), What::Channel(b)) => independent && a != b,
            _ => false,
        };
        self.gap_to(later).filter(|_| !is_free)
    }

    /// How many bundles after this `later` must issue, if their order matters.
    pub fn gap_to(self, later: Self) -> Option<i32> {
        let matters = match (self.what, later.what) {
            // The lock unit's reservation keeps requests four bundles apart.
            (What::Lock, What::Lock) => return Some(1),
            (
                What::Memory { place: a, writes: first },
                What::Memory { place: b, writes: second },
            ) => (first || second) && a.may_overlap(b),
            (What::Memory { place, .. }, other) | (other, What::Memory { place, .. }) => {
                !place.is_private() && !matches!(other, What::Channel(_))
            }
            _ => true,
        };
        matters.then_some(self.last - later.first + 1)
    }
}
