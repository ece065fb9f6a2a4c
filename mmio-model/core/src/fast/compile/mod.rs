//! Compiles hot blocks to x86-64 machine code.
//!
//! Each step becomes a few host instructions on values, which `bennu-native` shares and allocates.
//! The register file is written as each step ends, so the code can leave before any step and let
//! the threaded code do the rest. That is how it deals with all that is rare: a guarded line, a
//! request, or a failed assumption. A step with no template here is a call to its handler.
//!
//! The code assumes that mode registers keep the values that they had when it was compiled, and
//! that floats are tame. Where that fails often it is compiled again, more warily.

mod chunks;
mod convert;
mod float;
mod host;
mod lanes;
mod mac;
mod masks;
mod memory;
mod permute;
mod rehearsal;
mod scalar;
mod state;

use bennu_native::{Code, Executable, Program, Span, Value};

use self::masks::Alarm;
use self::memory::Regions;
use self::rehearsal::{Forecast, rehearse};
use self::state::Contents;
use crate::Memories;
use crate::operation::Operation;
use crate::place::Place;
use crate::registers::RegisterFile;
use crate::step::Step;

/// What the code may not take for granted.
#[derive(Clone, Default)]
pub(super) struct Caution {
    /// Registers that have not kept their values, once for each time that the code relied on it.
    changing: Vec<Place>,
    floats: Floats,
}

/// What the code assumes of floats, from the most to nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Floats {
    /// No term of a matrix product needs rounding.
    #[default]
    SmallIntegers,
    /// Nothing is infinite, not a number, or near the ends of the range.
    Moderate,
    Any,
}

/// Why the code left early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    /// The step asks the array for something.
    Request,
    /// Some of the memory that the step or a later one needs is guarded or absent.
    Memory,
    Changed(Place),
    /// The floats were not as tame as this.
    Floats(Floats),
}

/// A way out of the code, before the step with this index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Exit {
    pub step: usize,
    pub reason: Reason,
}

impl Caution {
    /// Stops assuming what has failed.
    pub fn learn(&mut self, reason: Reason) {
        match reason {
            Reason::Request | Reason::Memory => {}
            Reason::Changed(place) => self.changing.push(place),
            Reason::Floats(Floats::SmallIntegers) => {
                self.floats = self.floats.max(Floats::Moderate)
            }
            Reason::Floats(_) => self.floats = Floats::Any,
        }
    }
}

/// A block to compile.
pub(super) struct Job<'a> {
    pub steps: &'a [Step],
    pub caution: &'a Caution,
    /// The block follows itself if this place then holds this value.
    pub repeats_on: Option<(Place, u32)>,
    pub avx512: bool,
}

pub(super) struct Compiled {
    pub code: Executable,
    pub exits: Vec<Exit>,
}

impl Job<'_> {
    /// Compiles it for runs like one from `file` and `memories`. `handler` gives the address at
    /// which the handler for a step's index is stored.
    pub fn compile(
        &self,
        file: &RegisterFile,
        memories: &Memories,
        handler: &mut dyn FnMut(usize) -> usize,
    ) -> Option<Compiled> {
        let forecasts = rehearse(self.steps, file, memories);
        // A first pass finds how far each pointer's accesses reach, so the second checks each once.
        let regions = Compiler::new(self, &forecasts, Regions::default()).run(&mut |_| 0).regions;
        let Compiler { program, exits, .. } =
            Compiler::new(self, &forecasts, regions.surveyed()).run(handler);
        Some(Compiled { code: program.compile(exits.len() as u32, self.avx512)?, exits })
    }
}

/// One pass over a block. A template returns `None`, before it writes anything, if it does not
/// cover the step.
struct Compiler<'a> {
    job: &'a Job<'a>,
    forecasts: &'a [Forecast],
    program: Program,
    contents: Contents,
    regions: Regions,
    exits: Vec<Exit>,
    /// Pairs of alarms that the code has found clear.
    proven: Vec<[Alarm; 2]>,
    /// The step being compiled.
    index: usize,
}

impl<'a> Compiler<'a> {
    fn new(job: &'a Job<'a>, forecasts: &'a [Forecast], regions: Regions) -> Self {
        let (program, contents) = (Program::default(), Contents::default());
        Self {
            job,
            forecasts,
            program,
            contents,
            regions,
            exits: Vec::new(),
            proven: Vec::new(),
            index: 0,
        }
    }

    fn run(mut self, handler: &mut dyn FnMut(usize) -> usize) -> Self {
        for (index, step) in self.job.steps.iter().enumerate() {
            self.index = index;
            let done = match step.operation {
                Operation::Exchange(_) => {
                    let exit = self.exit(Reason::Request);
                    self.program.exit(exit);
                    return self;
                }
                Operation::Vector(_) | Operation::Mac(_) | Operation::FloatMac(_)
                    if self.regions.is_survey() =>
                {
                    self.contents.after_call(step.outputs.iter().map(|output| output.place));
                    continue;
                }
                Operation::Scalar(operation) => self.scalar_step(operation),
                Operation::Memory(operation) => self.memory_step(operation),
                Operation::Vector(operation) => self.vector_step(operation),
                Operation::Mac(op) => self.mac(op),
                Operation::FloatMac(op) => self.float_mac(op),
            };
            if done.is_none() {
                let exit = step.outside.map(|_| self.exit(Reason::Memory));
                self.program.call(
                    handler(index),
                    step.outputs.iter().map(|it| span(it.place)),
                    exit,
                );
                self.contents.after_call(step.outputs.iter().map(|output| output.place));
            }
        }
        if let Some((place, value)) = self.job.repeats_on {
            let decider = self.word_at(place);
            let flags = self.compare_with(decider, value);
            self.program.repeat_unless(Code::Jne_rel32_64, flags);
        }
        self
    }

    fn step(&self) -> &'a Step {
        &self.job.steps[self.index]
    }

    fn exit(&mut self, reason: Reason) -> u32 {
        let exit = Exit { step: self.index, reason };
        if self.exits.last() != Some(&exit) {
            self.exits.push(exit);
        }
        self.exits.len() as u32 - 1
    }

    /// Leaves before the current step if `jump` finds its condition in `flags`.
    fn leave_if(&mut self, jump: Code, flags: Value, reason: Reason) {
        let exit = self.exit(reason);
        self.program.exit_if(jump, flags, exit);
    }
}

fn span(place: Place) -> Span {
    Span { offset: place.offset, bytes: place.bytes }
}
