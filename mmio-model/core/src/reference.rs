//! The reference interpreter: one cycle at a time, with every read and write at its own moment.
//!
//! This is the readable definition of the pipeline, and the oracle for the fast path.

use std::collections::VecDeque;

use bennu_vector::Plain;

use crate::execute::{Slots, execute};
use crate::outside::Negotiation;
use crate::place::{FILE_BYTES, FIRST_TEMPORARY, Place, UNIT_BYTES};
use crate::sequencer::Sequencer;
use crate::step::{Landing, PIPELINE_CYCLES, Step, Time};
use crate::{Classes, Issue, Memories, Pipeline, State, Stop};

/// Each cycle's bundle has this much room for the values that it keeps in flight.
const FRAME_BYTES: u16 =
    (FILE_BYTES - FIRST_TEMPORARY) / PIPELINE_CYCLES as u16 / UNIT_BYTES * UNIT_BYTES;
const MOMENTS: usize = PIPELINE_CYCLES as usize * Time::PHASES as usize;

/// A step in the pipeline. It computes on private copies of its operands.
struct Flight {
    step: Step,
    copies: Slots,
    issued: u64,
}

#[derive(Clone, Copy)]
enum Event {
    Read(usize),
    Execute,
    Write(usize),
}

pub(crate) struct Reference {
    sequencer: Sequencer,
    /// In order of issue. The first has the number `retired`.
    flights: VecDeque<Flight>,
    retired: usize,
    /// What the flights with these numbers do at each coming moment; a ring.
    agenda: Vec<VecDeque<(usize, Event)>>,
    /// This cycle's bundle, if it has issued and the core stopped part-way through the cycle.
    issued: Option<Issue>,
}

impl Reference {
    pub fn new(sequencer: Sequencer) -> Self {
        let agenda = vec![VecDeque::new(); MOMENTS];
        Self { sequencer, flights: VecDeque::new(), retired: 0, agenda, issued: None }
    }

    fn cycle(&mut self, state: &mut State, memories: &mut Memories) -> Result<(), Stop> {
        if self.issued.is_none() {
            if let Some(fault) = self.sequencer.fault(&state.program) {
                return Err(Stop::Fault(fault));
            }
            let pc = self.sequencer.pc();
            self.issued = Some(Issue { pc, classes: self.issue(state) });
        }
        for phase in 0..Time::PHASES {
            let moment = moment(state.bundles, phase);
            while let Some(&(number, event)) = self.agenda[moment].front() {
                self.flights[number - self.retired].perform(event, state, memories)?;
                self.agenda[moment].pop_front();
            }
        }
        while let Some(question) = self.sequencer.question() {
            if let Some(step) = question.step {
                perform(&step, &Slots::of(&step), state, memories)?;
            }
            self.sequencer.answer(state.registers.scalar(question.answer.offset));
        }
        let issued = self.issued.take();
        if let Some(activity) = &mut state.activity {
            activity.issued = issued;
        }
        state.bundles += 1;
        state.pc = self.sequencer.pc();
        self.flights.iter_mut().for_each(|flight| flight.step.age(1));
        let over = |flight: &mut Flight| state.bundles - flight.issued >= PIPELINE_CYCLES.into();
        while self.flights.pop_front_if(over).is_some() {
            self.retired += 1;
        }
        Ok(())
    }

    fn issue(&mut self, state: &State) -> Classes {
        let Some(bundle) = self.sequencer.issue(&state.program) else { return Classes::empty() };
        let frame = (state.bundles % u64::from(PIPELINE_CYCLES)) as u16 * FRAME_BYTES;
        let mut next = bundle.temporaries_end + frame;
        for mut step in bundle.steps {
            step.move_temporaries(|place| Place { offset: place.offset + frame, ..place });
            self.flights.iter_mut().for_each(|earlier| step.collide_with(&mut earlier.step));

            let number = self.retired + self.flights.len();
            let reads = step.inputs.iter().enumerate().map(|(i, it)| (it.time, Event::Read(i)));
            let writes = step.outputs.iter().enumerate().map(|(i, it)| (it.time, Event::Write(i)));
            for (time, event) in reads.chain([(step.execution(), Event::Execute)]).chain(writes) {
                self.agenda[moment(state.bundles, time.phases())].push_back((number, event));
            }
            let copies = Slots::with(&step, |place| Place::allot(&mut next, place.bytes));
            self.flights.push_back(Flight { step, copies, issued: state.bundles });
        }
        debug_assert!(next <= FIRST_TEMPORARY + frame + FRAME_BYTES);
        bundle.classes
    }
}

impl Pipeline for Reference {
    fn run(&mut self, state: &mut State, memories: &mut Memories, limit: u64) -> Stop {
        while state.bundles < limit {
            if let Err(stop) = self.cycle(state, memories) {
                return stop;
            }
        }
        Stop::Limit
    }

    fn set_loop_end(&mut self, loop_end: u32) {
        self.sequencer.set_loop_end(loop_end);
    }
}

/// Where the agenda keeps the moment `phases` after the start of `cycle`.
fn moment(cycle: u64, phases: i16) -> usize {
    ((cycle * Time::PHASES as u64 + phases as u64) % MOMENTS as u64) as usize
}

impl Flight {
    fn perform(
        &self,
        event: Event,
        state: &mut State,
        memories: &mut Memories,
    ) -> Result<(), Stop> {
        let registers = &mut state.registers;
        match event {
            Event::Read(index) => {
                let place = self.step.inputs[index].place;
                registers.copy(place.offset, self.copies.inputs[index], place.bytes);
            }
            Event::Execute => {
                // A sticky flag is ORed into its copy, which must start clear.
                for (_, &copy) in self.step.outputs.iter().zip(&self.copies.outputs) {
                    registers.set_scalar(copy, 0);
                }
                perform(&self.step, &self.copies, state, memories)?;
            }
            Event::Write(index) => {
                let (output, copy) = (self.step.outputs[index], self.copies.outputs[index]);
                let Place { offset, bytes } = output.place;
                match output.landing {
                    Landing::Replace => registers.copy(copy, offset, bytes),
                    Landing::Sticky | Landing::Collided => {
                        let joined = registers.scalar(offset) | registers.scalar(copy);
                        registers.set_scalar(offset, joined);
                    }
                }
            }
        }
        Ok(())
    }
}

fn perform(
    step: &Step,
    slots: &Slots,
    state: &mut State,
    memories: &mut Memories,
) -> Result<(), Stop> {
    let record = state.activity.as_mut().map(|activity| (activity, step, state.bundles));
    Negotiation::run(memories, &mut state.grant, record, |outside| {
        execute(Plain, step.operation, slots, &mut state.registers, outside)
    })
    .inspect_err(|_| state.pc = step.pc.into())
}
