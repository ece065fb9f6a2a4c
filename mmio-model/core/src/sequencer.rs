//! Which bundle issues next: jumps and their delay slots, the hardware loop, and `done`.
//!
//! The sequencer holds no register values. Where the way on depends on one it asks a question, so
//! the fast path can run it ahead of execution and end a block there.

use bennu_isa::{Bundle, Register};

use crate::lower::{Flow, LoopSetup, Lowered, lower};
use crate::operation::Scalar;
use crate::place::Place;
use crate::registers::Width;
use crate::step::{Input, Output, PIPELINE_CYCLES, Phase, Step, Time};
use crate::{Fault, PROGRAM_BYTES};

/// Program memory is fetched in lines of this size, and jumps land only on their starts.
pub(crate) const LINE_BYTES: u32 = 16;
/// The answer when a jump is not taken, or a loop is over.
pub(crate) const NOT_TAKEN: u32 = u32::MAX;
/// How many bundles issue after a jump before it lands.
pub(crate) const DELAY_SLOTS: usize = 5;
/// Lines that begin within this distance of a bundle's end are fetched before it issues.
const FETCH_AHEAD_BYTES: u32 = 5 * LINE_BYTES;

/// Where a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Target {
    Known(u32),
    /// Left by the jump in this one of the places for jump targets.
    Computed(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Trap {
    OutsideProgram,
    UnknownEncoding,
    LateLoop,
    UnalignedLoop,
}

/// What the sequencer must know before the next bundle can issue.
pub(crate) struct Question {
    /// Works the answer out, if no instruction has. Its times count from the coming cycle.
    pub step: Option<Step>,
    /// Where the answer is then.
    pub answer: Place,
}

/// The front end of the core.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sequencer {
    pc: u32,
    /// Jumps by the number of bundles that issue before they land.
    jumps: [Option<Target>; DELAY_SLOTS + 1],
    loop_end: u32,
    /// Cycles until a computed `le` has landed and must be asked for.
    loop_end_due: Option<u8>,
    /// The loop's last line has just issued.
    at_loop_end: bool,
    /// The lines below these addresses were fetched before `le`, and `ls` or `lc`, were written.
    stale_end_below: u32,
    stale_count_below: u32,
    /// Cycles in which nothing issues, so that the pipeline drains.
    bubbles: u8,
    trap: Option<Trap>,
}

impl Sequencer {
    /// A sequencer about to issue at `pc`, with `le` holding `loop_end`.
    pub fn new(pc: u32, loop_end: u32) -> Self {
        Self {
            pc,
            jumps: [None; _],
            loop_end,
            loop_end_due: None,
            at_loop_end: false,
            stale_end_below: 0,
            stale_count_below: 0,
            bubbles: 0,
            trap: None,
        }
    }

    /// The address of the next bundle.
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// Takes note that `le` was written from outside.
    pub fn set_loop_end(&mut self, loop_end: u32) {
        self.loop_end = loop_end;
    }

    /// The fault that has stopped the core, once everything before it has drained.
    pub fn fault(&self, program: &[u8; PROGRAM_BYTES]) -> Option<Fault> {
        let trap = self.trap.filter(|_| self.bubbles == 0)?;
        Some(match trap {
            Trap::OutsideProgram => Fault::OutsideProgram,
            Trap::UnknownEncoding => {
                let bytes = program.iter().skip(self.pc as usize).take(LINE_BYTES as usize);
                Fault::UnknownEncoding(bytes.copied().collect())
            }
            Trap::LateLoop => Fault::Unmodelled(
                "a hardware loop whose ls or lc is written after its last line was fetched".into(),
            ),
            Trap::UnalignedLoop => {
                Fault::Unmodelled("a hardware loop whose ls is not a multiple of 16".into())
            }
        })
    }

    /// Issues one cycle's bundle: nothing, if the pipeline is draining. There must be no open
    /// [`question`](Self::question) and no [`fault`](Self::fault).
    pub fn issue(&mut self, program: &[u8; PROGRAM_BYTES]) -> Option<Lowered> {
        self.loop_end_due = self.loop_end_due.map(|cycles| cycles - 1);
        if self.bubbles > 0 {
            self.bubbles -= 1;
            return None;
        }
        let decoded = match program.get(self.pc as usize..) {
            None | Some([]) => Err(Trap::OutsideProgram),
            Some(bytes) => Bundle::decode(bytes).map_err(|_| Trap::UnknownEncoding),
        };
        let bundle = decoded.map_err(|trap| self.stop(trap)).ok()?;
        let slot = self.free_target();
        let lowered = lower(&bundle, program, self.pc, Place::jump_target(slot));

        let (line, next) = (line_of(self.pc), self.pc + bundle.size() as u32);
        self.jumps.rotate_left(1);
        match lowered.flow {
            Flow::Next => {}
            Flow::Jump(target) => self.jumps[DELAY_SLOTS] = Some(Target::Known(target)),
            Flow::Branch => self.jumps[DELAY_SLOTS] = Some(Target::Computed(slot)),
            Flow::Done => self.bubbles = PIPELINE_CYCLES - 1,
        }
        self.set_up_loop(lowered.loop_setup, line_of(next) + FETCH_AHEAD_BYTES);
        let ends_loop = line == self.loop_end && line_of(next) != line;
        self.at_loop_end = ends_loop && line >= self.stale_end_below;
        let late = self.at_loop_end && line < self.stale_count_below;
        if late {
            self.stop(Trap::LateLoop);
            return Some(lowered);
        }
        self.pc = next;
        for below in [&mut self.stale_end_below, &mut self.stale_count_below] {
            if next >= *below {
                *below = 0;
            }
        }
        if let Some(Target::Known(target)) = self.jumps[0] {
            self.jumps[0] = None;
            self.go_to(target);
        }
        Some(lowered)
    }

    fn set_up_loop(&mut self, setup: LoopSetup, fetched_below: u32) {
        if setup.start_or_count {
            self.stale_count_below = fetched_below;
        }
        if let Some(end) = setup.end {
            self.stale_end_below = fetched_below;
            match end {
                Some(constant) => (self.loop_end, self.loop_end_due) = (constant, None),
                None => self.loop_end_due = Some(1),
            }
        }
    }

    /// Whether a jump in flight will raise a question within a few bundles.
    pub fn will_ask(&self) -> bool {
        self.jumps.iter().any(|jump| matches!(jump, Some(Target::Computed(_))))
    }

    /// What must be answered before the next issue.
    pub fn question(&self) -> Option<Question> {
        let now = Time::new(1, Phase::Sequence).earlier(1);
        let place = |register| Place::of(register).expect("a scalar has a place");
        let read = |place| Input { place, time: now };
        let write = |place| Output::new(place, now);
        let step = if let Some(Target::Computed(slot)) = self.jumps[0] {
            return Some(Question { step: None, answer: Place::jump_target(slot) });
        } else if self.loop_end_due == Some(0) {
            let inputs = [place(Register::LE), Place::ZERO].map(read);
            Step::new(Scalar::Move(Width::WORD), &inputs, &[write(Place::LOOP_ANSWER)])
        } else if self.at_loop_end {
            let inputs = [Register::LC, Register::LS].map(place).map(read);
            let outputs = [Place::LOOP_ANSWER, place(Register::LC)].map(write);
            Step::new(Scalar::LoopBack, &inputs, &outputs)
        } else {
            return None;
        };
        Some(Question { step: Some(step), answer: Place::LOOP_ANSWER })
    }

    /// Answers the open [`question`](Self::question).
    pub fn answer(&mut self, value: u32) {
        if self.jumps[0].take().is_some() {
            if value != NOT_TAKEN {
                self.go_to(value);
            }
        } else if self.loop_end_due.take_if(|cycles| *cycles == 0).is_some() {
            self.loop_end = value;
        } else if std::mem::take(&mut self.at_loop_end) && value != NOT_TAKEN {
            if value == line_of(value) { self.go_to(value) } else { self.stop(Trap::UnalignedLoop) }
        }
    }

    fn go_to(&mut self, target: u32) {
        self.pc = line_of(target);
        (self.at_loop_end, self.stale_end_below, self.stale_count_below) = (false, 0, 0);
    }

    fn stop(&mut self, trap: Trap) {
        *self = Self { trap: Some(trap), bubbles: PIPELINE_CYCLES, ..Self::new(self.pc, 0) };
    }

    fn free_target(&self) -> u8 {
        let free = |slot: &u8| !self.jumps.contains(&Some(Target::Computed(*slot)));
        (0..=DELAY_SLOTS as u8).find(free).expect("each delay slot holds one jump at most")
    }
}

fn line_of(address: u32) -> u32 {
    address - address % LINE_BYTES
}
