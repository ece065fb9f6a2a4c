//! Puts the steps of overlapping instructions into one sequence with the same effect.
//!
//! Two steps that touch the same register, one of them writing, must run in the order of those two
//! accesses. A step is put out once all its accesses are in the past, so that no later instruction
//! can have to precede it, and everything that must precede it is out. Usually that costs nothing.
//! Where the constraints form a circle, or a result cannot wait, an operand goes through a
//! temporary.

use crate::operation::{Memory, Operation, Scalar};
use crate::place::{FILE_BYTES, FIRST_TEMPORARY, Place, UNIT_BYTES};
use crate::step::{Input, Landing, Output, Step, Time};

/// A step that has been over for this many cycles is put out whatever it costs.
const PATIENCE: i16 = 8;

const SMALL_BYTES: u8 = 8;
const LARGE_BYTES: u8 = 128;
const FIRST_LARGE: u16 = FIRST_TEMPORARY + 4096;

/// The steps that have issued but are not yet put out, in order of issue. Their times count from
/// the coming cycle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Backlog {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry {
    step: Step,
    /// Summaries of what it reads and writes, which rule most pairs of steps out at once.
    reads: u128,
    writes: u128,
    last: Time,
    /// Found, in this round, to wait for a step that is not over.
    waiting: bool,
}

#[derive(Clone, Copy)]
enum Access {
    Input(usize),
    Output(usize),
    Outside,
}

/// Access `first` of entry `from` must come before access `then` of some other.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    first: (Access, Time),
    then: (Access, Time),
}

impl Entry {
    fn new(step: Step) -> Self {
        let outside = u128::from(step.outside.is_some()) << 127;
        let reads = step.inputs.iter().fold(0, |all, input| all | summary(input.place));
        let writes = step.outputs.iter().fold(outside, |all, output| all | summary(output.place));
        Self { reads, writes, last: step.last(), step, waiting: false }
    }

    fn is_over(&self) -> bool {
        self.last.cycles() < 0
    }

    /// A pair of conflicting accesses in which ours comes first. Issue order settles ties.
    fn precedes(&self, other: &Self, issued_first: bool) -> Option<[(Access, Time); 2]> {
        if self.writes & (other.reads | other.writes) | self.reads & other.writes == 0 {
            return None;
        }
        let before = |ours: Time, theirs: Time| ours < theirs || ours == theirs && issued_first;
        let (ours, theirs) = (&self.step, &other.step);
        for (i, write) in ours.outputs.iter().enumerate() {
            let first = (Access::Output(i), write.time);
            for (j, read) in theirs.inputs.iter().enumerate() {
                if write.place.overlaps(read.place) && before(write.time, read.time) {
                    return Some([first, (Access::Input(j), read.time)]);
                }
            }
            for (j, later) in theirs.outputs.iter().enumerate() {
                let commute = write.landing == Landing::Sticky && later.landing == Landing::Sticky;
                if write.place.overlaps(later.place) && before(write.time, later.time) && !commute {
                    return Some([first, (Access::Output(j), later.time)]);
                }
            }
        }
        for (i, read) in ours.inputs.iter().enumerate() {
            for (j, write) in theirs.outputs.iter().enumerate() {
                if read.place.overlaps(write.place) && before(read.time, write.time) {
                    return Some([(Access::Input(i), read.time), (Access::Output(j), write.time)]);
                }
            }
        }
        let (first, then) = (ours.outside?, theirs.outside?);
        before(first, then).then_some([(Access::Outside, first), (Access::Outside, then)])
    }
}

/// A few bits that any overlapping place shares.
fn summary(place: Place) -> u128 {
    let (grain, first_bit) = if place.offset < 512 { (4, 0) } else { (UNIT_BYTES, 63) };
    let grains = place.offset / grain..place.end().div_ceil(grain);
    grains.fold(0, |bits, grain| bits | 1 << (first_bit + grain % 63))
}

impl Backlog {
    /// Takes in the steps of one bundle.
    pub fn issue(&mut self, steps: Vec<Step>) {
        let mut moved: Vec<(Place, Place)> = Vec::new();
        for mut step in steps {
            step.move_temporaries(|place| match moved.iter().find(|(from, _)| *from == place) {
                Some(&(_, to)) => to,
                None => {
                    moved.push((place, self.temporary(place.bytes)));
                    moved[moved.len() - 1].1
                }
            });
            if step.outputs.iter().any(|output| output.port.is_some()) {
                for entry in self.entries.iter_mut().filter(|entry| !entry.is_over()) {
                    step.collide_with(&mut entry.step);
                    entry.writes |=
                        entry.step.outputs.iter().fold(0, |all, it| all | summary(it.place));
                }
            }
            let collided = step.outputs.iter().position(|it| it.landing == Landing::Collided);
            self.entries.push(Entry::new(step));
            if let Some(output) = collided {
                self.delay(self.entries.len() - 1, output);
            }
        }
    }

    /// Lets a cycle pass.
    pub fn age(&mut self) {
        for entry in &mut self.entries {
            entry.step.age(1);
            entry.last = entry.last.earlier(1);
        }
    }

    /// Puts out every step that is ready, or has waited too long.
    pub fn drain(&mut self, out: &mut impl FnMut(Step)) {
        self.force(|entry| entry.last.cycles() < -PATIENCE, out);
        let mut index = 0;
        while let Some(entry) = self.entries.get(index) {
            if !entry.is_over() || entry.waiting {
                index += 1;
            } else if !self.advance(index, false, out) {
                self.entries[index].waiting = true;
            } else {
                index = 0;
            }
        }
        self.entries.iter_mut().for_each(|entry| entry.waiting = false);
    }

    /// Puts out the step that has written `place`, and all that must precede it.
    pub fn settle(&mut self, place: Place, out: &mut impl FnMut(Step)) {
        self.force(|entry| entry.step.outputs.iter().any(|output| output.place == place), out);
    }

    /// Puts out every effect that is in the past, so that the registers are as silicon's would be.
    pub fn settle_all(&mut self, out: &mut impl FnMut(Step)) {
        let has_acted = |entry: &Entry| {
            let writes = entry.step.outputs.iter().map(|output| output.time);
            writes.chain(entry.step.outside).any(|time| time.cycles() < 0)
        };
        self.force(has_acted, out);
    }

    /// How many cycles ago the earliest access outside the core that is still to be made was due.
    pub fn lag(&self) -> u32 {
        let due = self.entries.iter().filter_map(|entry| entry.step.outside).min();
        due.map_or(0, |time| u32::try_from(-time.cycles()).unwrap_or(0))
    }

    /// The temporaries that steps still refer to.
    pub fn temporaries(&self) -> impl Iterator<Item = Place> {
        let places = self.entries.iter().flat_map(|entry| entry.step.places());
        places.filter(|place| place.is_temporary())
    }

    fn force(&mut self, wanted: impl Fn(&Entry) -> bool, out: &mut impl FnMut(Step)) {
        while let Some(index) = self.entries.iter().position(&wanted) {
            if self.entries[index].is_over() {
                self.advance(index, true, out);
            } else {
                self.delay_unfinished(index);
            }
        }
    }

    /// Removes one obstacle to putting out entry `goal`, which is over, or puts it out. Unless it is
    /// `urgent`, gives up if the goal waits for a step that is not over.
    fn advance(&mut self, goal: usize, urgent: bool, out: &mut impl FnMut(Step)) -> bool {
        // Each entry on the path, with the edge that holds it up.
        let mut path: Vec<(usize, Edge)> = Vec::new();
        let mut current = goal;
        while let Some(edge) = self.obstacle(current) {
            path.push((current, edge));
            let blocker = &self.entries[edge.from];
            if !urgent && (blocker.waiting || !blocker.is_over()) {
                return false;
            }
            if !blocker.is_over() {
                match edge.first.0 {
                    Access::Input(input) => self.snapshot(edge.from, input),
                    Access::Output(_) | Access::Outside => self.delay_unfinished(edge.from),
                }
                return true;
            }
            if let Some(start) = path.iter().position(|&(entry, _)| entry == edge.from) {
                self.break_circle(&path[start..]);
                return true;
            }
            current = edge.from;
        }
        out(self.entries.remove(current).step);
        true
    }

    fn obstacle(&self, index: usize) -> Option<Edge> {
        let mut others = self.entries.iter().enumerate().filter(|&(from, _)| from != index);
        others.find_map(|(from, other)| {
            let [first, then] = other.precedes(&self.entries[index], from < index)?;
            Some(Edge { from, first, then })
        })
    }

    /// Time cannot run forward all the way round a circle: some step in it is held up at a later
    /// access than the one at which it holds up the next. Parts the cheapest such pair.
    fn break_circle(&mut self, circle: &[(usize, Edge)]) {
        let held = circle.iter().cycle().skip(1);
        let pairs = circle.iter().zip(held).filter(|((_, by), (_, on))| by.first.1 < on.then.1);
        let ends = pairs.flat_map(|((_, by), &(entry, on))| {
            let early = Some(by.first.0).filter(|access| matches!(access, Access::Input(_)));
            let late = Some(on.then.0).filter(|access| matches!(access, Access::Output(_)));
            early.into_iter().chain(late).map(move |access| (entry, access))
        });
        let cost = |&(entry, access): &(usize, Access)| match access {
            Access::Input(input) => self.entries[entry].step.inputs[input].place.bytes,
            Access::Output(output) => self.entries[entry].step.outputs[output].place.bytes,
            Access::Outside => u8::MAX,
        };
        match ends.min_by_key(cost) {
            Some((entry, Access::Input(input))) => self.snapshot(entry, input),
            Some((entry, Access::Output(output))) => self.delay(entry, output),
            _ => unreachable!("a step reads, then goes outside, then writes"),
        }
    }

    /// Has an entry read a copy of one input, taken at the right time.
    fn snapshot(&mut self, index: usize, input: usize) {
        let mut step = self.entries[index].step.clone();
        let Input { place, time } = step.inputs[input];
        let copy = self.temporary(place.bytes);
        step.inputs[input].place = copy;
        let take = Step::new(
            Memory::Copy(place.bytes),
            &[Input { place, time }],
            &[Output::new(copy, time)],
        );
        self.entries.splice(index..=index, [take, step].map(Entry::new));
    }

    /// Has an entry leave one output in a temporary, from which it lands at the right time.
    fn delay(&mut self, index: usize, output: usize) {
        let mut step = self.entries[index].step.clone();
        let (mut result, computed) = (step.outputs[output], step.execution());
        let held = self.temporary(result.place.bytes);
        step.outputs[output] = Output::new(held, computed);
        let clear = (result.landing == Landing::Sticky).then(|| {
            let zero = Input { place: Place::ZERO, time: computed };
            Step::new(Memory::Copy(4), &[zero], &[Output::new(held, computed)])
        });
        let operation = match result.landing {
            Landing::Replace => Operation::from(Memory::Copy(held.bytes)),
            Landing::Sticky | Landing::Collided => {
                result.landing = Landing::Sticky;
                Scalar::Raise.into()
            }
        };
        let land = Step::new(operation, &[Input { place: held, time: result.time }], &[result]);
        self.entries.splice(index..=index, clear.into_iter().chain([step, land]).map(Entry::new));
    }

    /// Delays one output that is still in the future, of an entry that has computed.
    fn delay_unfinished(&mut self, index: usize) {
        let outputs = &self.entries[index].step.outputs;
        let unfinished = outputs.iter().position(|output| output.time.cycles() >= 0);
        self.delay(index, unfinished.expect("only writes follow a write"));
    }

    fn temporary(&self, bytes: u8) -> Place {
        let pool = if bytes <= SMALL_BYTES {
            (FIRST_TEMPORARY..FIRST_LARGE).step_by(SMALL_BYTES.into())
        } else {
            (FIRST_LARGE..FILE_BYTES).step_by(LARGE_BYTES.into())
        };
        let taken: Vec<u16> = self.temporaries().map(|place| place.offset).collect();
        let mut free = pool.filter(|offset| !taken.contains(offset));
        Place { offset: free.next().expect("PATIENCE bounds the values in flight"), bytes }
    }
}
