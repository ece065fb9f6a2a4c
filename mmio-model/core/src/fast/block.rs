//! Translates a straight run of bundles into a plain sequence of steps.

use super::order::Backlog;
use crate::operation::Operation;
use crate::place::Place;
use crate::sequencer::{DELAY_SLOTS, LINE_BYTES, Sequencer};
use crate::step::Step;
use crate::{Classes, Fault, PROGRAM_BYTES};

/// A block ends after this many bundles at the latest.
const MAX_BUNDLES: u32 = 64;

/// All that decides how the code from here is translated. The pipeline is static, so a loop meets
/// the same few of these again and again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Situation {
    pub sequencer: Sequencer,
    pub backlog: Backlog,
    /// Blocks are one bundle long, and leave the registers exact.
    pub stepping: bool,
}

/// Where a step came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// The bundles issued in the block before it goes outside the core; negative if an earlier block
    /// left it over.
    pub bundle: i16,
    pub pc: u16,
}

/// How a block ends.
pub(super) enum Ending {
    Onward,
    /// The way on depends on the value in this place.
    Question(Place),
    Fault(Fault),
}

/// The pieces of program memory that a block was translated from, with their addresses.
pub(super) struct Source(Vec<(usize, Box<[u8]>)>);

impl Source {
    /// All that issuing at `addresses` can have read: a call looks at its delay slots.
    fn new(program: &[u8; PROGRAM_BYTES], mut addresses: Vec<u32>) -> Self {
        const REACH: u32 = (1 + DELAY_SLOTS as u32) * LINE_BYTES;
        addresses.sort_unstable();
        let piece = |run: &[u32]| {
            let [start, end] = [run[0], run[run.len() - 1].saturating_add(REACH)]
                .map(|it| PROGRAM_BYTES.min(it as usize));
            (start, program[start..end].into())
        };
        Self(addresses.chunk_by(|a, b| b - a <= REACH).map(piece).collect())
    }

    pub fn is_in(&self, program: &[u8; PROGRAM_BYTES]) -> bool {
        self.0.iter().all(|(start, bytes)| program[*start..].starts_with(bytes))
    }
}

pub(super) struct Translation {
    pub steps: Vec<(Step, Origin)>,
    pub bundles: u32,
    /// Those of its last bundle.
    pub classes: Classes,
    pub ending: Ending,
    pub exit: Situation,
    pub source: Source,
}

impl Translation {
    /// The value that leads back to `entry`, if one does, and where that is.
    pub fn repeats_on(&self, entry: &Situation) -> Option<(Place, u32)> {
        let mut sequencer = self.exit.sequencer.clone();
        let decider = match self.ending {
            Ending::Onward => (Place::ZERO, 0),
            Ending::Question(place) => {
                sequencer.answer(entry.sequencer.pc());
                (place, entry.sequencer.pc())
            }
            Ending::Fault(_) => return None,
        };
        let same = sequencer == entry.sequencer && self.exit.backlog == entry.backlog;
        (same && self.bundles > 0).then_some(decider)
    }
}

impl Situation {
    pub fn new(sequencer: Sequencer) -> Self {
        Self { sequencer, backlog: Backlog::default(), stepping: false }
    }

    /// Follows the code, through calls and plain jumps, until the way on depends on a register.
    pub fn translate(mut self, program: &[u8; PROGRAM_BYTES]) -> Translation {
        let mut steps = Vec::new();
        let mut visited = Vec::new();
        let (mut bundles, mut seen, mut classes) = (0, 0, Classes::empty());
        let limit = if self.stepping { 1 } else { MAX_BUNDLES };
        let ending = loop {
            if let Some(question) = self.sequencer.question() {
                self.backlog.issue(question.step.into_iter().collect());
                self.backlog.settle(question.answer, &mut sink(&mut steps, bundles));
                break Ending::Question(question.answer);
            }
            if let Some(fault) = self.sequencer.fault(program) {
                visited.push(self.sequencer.pc());
                break Ending::Fault(fault);
            }
            let pc = self.sequencer.pc();
            let loops = visited.last() != Some(&pc) && visited.contains(&pc);
            // Compiled code leaves at a request, so what follows one does better as a new block.
            let asks = |(step, _): &(Step, _)| matches!(step.operation, Operation::Exchange(_));
            let has_asked = steps[seen..].iter().any(asks) && !self.sequencer.will_ask();
            if bundles == limit || loops || has_asked {
                break Ending::Onward;
            }
            visited.push(pc);
            seen = steps.len();
            if let Some(bundle) = self.sequencer.issue(program) {
                classes = bundle.classes;
                self.backlog.issue(bundle.steps);
            }
            bundles += 1;
            self.backlog.age();
            self.backlog.drain(&mut sink(&mut steps, bundles));
            if self.stepping {
                self.backlog.settle_all(&mut sink(&mut steps, bundles));
            }
        };
        let source = Source::new(program, visited);
        Translation { steps, bundles, classes, ending, exit: self, source }
    }
}

/// Collects the steps that are put out after `bundles` bundles.
fn sink(steps: &mut Vec<(Step, Origin)>, bundles: u32) -> impl FnMut(Step) {
    move |step| {
        let bundle = bundles as i16 + step.execution().cycles();
        let origin = Origin { bundle, pc: step.pc };
        steps.push((step, origin));
    }
}
