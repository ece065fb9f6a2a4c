//! Steps: the pieces into which an instruction is lowered, and when each touches what.
//!
//! A step reads all its inputs, then perhaps touches the world outside the registers, then writes
//! its outputs. An instruction that does not have that shape becomes several steps.

use heapless::Vec;

use crate::operation::Operation;
use crate::place::Place;

/// The most inputs that a step has: those of a 3-D walk.
pub(crate) const MAX_INPUTS: usize = 8;
/// The most outputs that a step has: those of a sparse load.
pub(crate) const MAX_OUTPUTS: usize = 5;
/// No instruction does anything after this cycle, counting its issue as cycle 1.
pub(crate) const PIPELINE_CYCLES: u8 = 12;

/// The order of events within a cycle.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// The core may be held before anything else happens.
    Stall,
    /// Registers and memory are read.
    Read,
    /// A result on a bypass lands too late for plain reads...
    BypassWrite,
    /// ...but in time for reads on the bypass.
    BypassRead,
    /// Sticky flags rise, and values that were just read leave the core.
    Raise,
    /// Registers and memory are written.
    Write,
    /// The second of two writes to one register joins the first.
    Collide,
    /// The sequencer chooses the next bundle.
    Sequence,
}

/// A moment, in phases since the start of some cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Time(i16);

impl Time {
    pub const PHASES: i16 = Phase::Sequence as i16 + 1;

    /// A phase of an instruction's cycle `cycle`; it is issued in cycle 1.
    pub const fn new(cycle: u8, phase: Phase) -> Self {
        Self((cycle as i16 - 1) * Self::PHASES + phase as i16)
    }

    /// Whole cycles since the start; negative in the past.
    pub const fn cycles(self) -> i16 {
        self.0.div_euclid(Self::PHASES)
    }

    /// Phases since the start.
    pub const fn phases(self) -> i16 {
        self.0
    }

    /// The same moment, seen from `cycles` cycles later.
    pub const fn earlier(self, cycles: i16) -> Self {
        Self(self.0.wrapping_sub(cycles.wrapping_mul(Self::PHASES)))
    }

    /// Another phase of the same cycle.
    pub const fn in_phase(self, phase: Phase) -> Self {
        Self(self.cycles() * Self::PHASES + phase as i16)
    }
}

/// One read of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Input {
    pub place: Place,
    pub time: Time,
}

/// One write to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Output {
    pub place: Place,
    pub time: Time,
    pub landing: Landing,
    /// The write port, for the scalar results that can collide on one.
    pub port: Option<Port>,
}

/// What a result does to the value that it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Landing {
    /// It replaces it.
    Replace,
    /// The operation itself ORs flags into it.
    Sticky,
    /// It is ORed into another result of the same cycle.
    Collided,
}

/// A write port of a scalar register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub file: bennu_isa::Family,
    pub slot: bennu_isa::Slot,
}

/// One operation, with its operands and their times.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub operation: Operation,
    pub inputs: Vec<Input, MAX_INPUTS, u8>,
    pub outputs: Vec<Output, MAX_OUTPUTS, u8>,
    pub immediate: u32,
    /// When it touches memory or anything else outside the core. Such steps never change order.
    pub outside: Option<Time>,
    /// Whether its read of memory is an [`AccessKind::Fetch`](crate::AccessKind::Fetch).
    pub is_fetch: bool,
    /// The address of its bundle.
    pub pc: u16,
}

impl Output {
    pub fn new(place: Place, time: Time) -> Self {
        Self { place, time, landing: Landing::Replace, port: None }
    }
}

impl Step {
    pub fn new(operation: impl Into<Operation>, inputs: &[Input], outputs: &[Output]) -> Self {
        Self {
            operation: operation.into(),
            inputs: inputs.iter().copied().collect(),
            outputs: outputs.iter().copied().collect(),
            immediate: 0,
            outside: None,
            is_fetch: false,
            pc: 0,
        }
    }

    /// When it has all that it needs, and computes.
    pub fn execution(&self) -> Time {
        let reads = self.inputs.iter().map(|input| input.time);
        reads.chain(self.outside).max().unwrap_or_else(|| self.last())
    }

    /// When it is over.
    pub fn last(&self) -> Time {
        let reads = self.inputs.iter().map(|input| input.time);
        let writes = self.outputs.iter().map(|output| output.time);
        reads.chain(writes).chain(self.outside).max().expect("a step does something")
    }

    /// Moves the origin of its times on by `cycles`.
    pub fn age(&mut self, cycles: i16) {
        let reads = self.inputs.iter_mut().map(|input| &mut input.time);
        let writes = self.outputs.iter_mut().map(|output| &mut output.time);
        for time in reads.chain(writes).chain(&mut self.outside) {
            *time = time.earlier(cycles);
        }
    }

    /// The places of its inputs, then of its outputs.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let reads = self.inputs.iter().map(|input| input.place);
        reads.chain(self.outputs.iter().map(|output| output.place))
    }

    /// Moves the temporaries that link it to the other steps of its instruction.
    pub fn move_temporaries(&mut self, mut to: impl FnMut(Place) -> Place) {
        let reads = self.inputs.iter_mut().map(|input| &mut input.place);
        let writes = self.outputs.iter_mut().map(|output| &mut output.place);
        for place in reads.chain(writes).filter(|place| place.is_temporary()) {
            *place = to(*place);
        }
    }

    /// Settles its scalar results against those of a step issued before it, as recorded on silicon:
    /// of two that share a port in one cycle the earlier is lost, and two that reach one register
    /// through different ports are ORed. Compilers avoid both.
    pub fn collide_with(&mut self, earlier: &mut Step) {
        for mine in self.outputs.iter_mut().filter(|output| output.port.is_some()) {
            let landing = mine.time.cycles();
            let rivals = earlier.outputs.iter_mut().filter(|theirs| theirs.port.is_some());
            for theirs in rivals.filter(|theirs| theirs.time.cycles() == landing) {
                if theirs.port == mine.port {
                    theirs.place = Place { bytes: theirs.place.bytes, ..Place::SINK };
                } else if theirs.place == mine.place && mine.place.bytes == 4 {
                    mine.landing = Landing::Collided;
                    mine.time = mine.time.in_phase(Phase::Collide);
                }
            }
        }
    }
}
