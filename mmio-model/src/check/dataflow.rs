//! Follows doubtful loads through a core's registers, to see whether their values are used.
//!
//! Compiled loops load a little beyond their buffers and drop what they get, and an unaligned
//! vector is read as aligned ones that are then shifted. Neither is a mistake. So a doubtful load
//! is reported only when its value is stored, sent or branched on.

use std::collections::VecDeque;

use bennu_isa::{Bypass, Register};

use super::order::Stamp;
use super::program::{Decoded, Touch, is_vector};
use crate::Time;

/// The bundles that issue before a load reaches memory, its own included.
const LOAD_DELAY: usize = 4;

/// More cycles than any result takes to land.
const HORIZON: usize = 16;

/// What is wrong with a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    Misaligned,
    Unwritten,
    /// No lock orders it after this write.
    Unordered(Stamp),
}

/// A doubtful load.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suspect {
    pub doubt: Doubt,
    pub pc: u16,
    pub time: Time,
    /// The address as the core computed it, and the tile whose memory that is.
    pub address: u32,
    pub tile: usize,
    pub bytes: u8,
    /// Whether a shift or a selection is likely to drop all that is wrong with it.
    pub is_marginal: bool,
}

/// A bundle whose loads have yet to reach memory.
#[derive(Clone, Copy)]
struct InFlight {
    /// `None` for a bundle of nops.
    pc: Option<u32>,
    loads_seen: usize,
    suspects: [Option<Suspect>; 2],
}

/// A write on its way, with the doubt about its value.
type Landing = (Register, Option<Bypass>, Option<Suspect>);

#[derive(Default)]
pub(super) struct Dataflow {
    in_flight: VecDeque<InFlight>,
    /// The registers that hold doubtful values.
    held: Vec<(Register, Suspect)>,
    /// Writes by the cycle in which they land; a ring.
    landing: [Vec<Landing>; HORIZON],
    /// How many of those are doubtful.
    doubtful: usize,
    now: usize,
}

impl Dataflow {
    /// Takes in a load of the bundle at `pc`. Those of one bundle come in the order of its slots.
    pub fn load(&mut self, pc: u32, suspect: Option<Suspect>) {
        if let Some(bundle) = self.in_flight.iter_mut().find(|it| it.pc == Some(pc)) {
            if let Some(place) = bundle.suspects.get_mut(bundle.loads_seen) {
                *place = suspect;
            }
            bundle.loads_seen += 1;
        }
    }

    /// Takes in a bundle. Returns the address of an earlier one, with the doubts about its loads,
    /// if that must be [followed](Self::follow).
    pub fn issue(&mut self, pc: Option<u32>) -> Option<(u32, [Option<Suspect>; 2])> {
        self.in_flight.push_back(InFlight { pc, loads_seen: 0, suspects: [None; 2] });
        let is_due = self.in_flight.len() > LOAD_DELAY;
        let InFlight { pc, suspects, .. } = self.in_flight.pop_front_if(|_| is_due)?;
        self.now += 1;
        for (register, _, suspect) in self.landing[self.now % HORIZON].drain(..) {
            self.held.retain(|it| it.0 != register);
            self.held.extend(suspect.map(|it| (register, it)));
            self.doubtful -= usize::from(suspect.is_some());
        }
        let is_needed =
            self.doubtful > 0 || !self.held.is_empty() || suspects.iter().any(Option::is_some);
        pc.filter(|_| is_needed).map(|pc| (pc, suspects))
    }

    /// Passes the doubts through a bundle, and calls `used` with each that it acts on.
    pub fn follow(
        &mut self,
        bundle: &Decoded,
        suspects: [Option<Suspect>; 2],
        mut used: impl FnMut(Suspect),
    ) {
        let mut suspects = suspects.into_iter();
        let mut sources = Vec::new();
        for flow in &bundle.flows {
            sources.clear();
            for read in &flow.reads {
                let suspect = self.read(read).filter(|it| !(read.is_data && it.is_marginal));
                sources.extend(suspect.map(|it| (read.lane, it)));
            }
            if flow.is_sink {
                sources.drain(..).take(1).for_each(|it| used(it.1));
            }
            let loaded = if flow.loads { suspects.next().flatten() } else { None };
            for write in &flow.writes {
                let reaches = |lane: Option<u8>| lane.zip(write.lane).is_none_or(|(a, b)| a == b);
                let inherited = sources.iter().find(|it| reaches(it.0)).map(|it| it.1);
                let suspect = loaded.filter(|_| write.is_data).or(inherited);
                self.doubtful += usize::from(suspect.is_some());
                let cycle = (self.now + usize::from(write.cycle)) % HORIZON;
                self.landing[cycle].push((write.register, write.bypass, suspect));
            }
        }
        if bundle.ends_kernel {
            // What a loop has read too far stays in its registers, where it would taint later work.
            self.held.retain(|it| {
                !(is_vector(it.0) && it.1.is_marginal && it.1.doubt != Doubt::Misaligned)
            });
        }
    }

    fn read(&self, read: &Touch) -> Option<Suspect> {
        let last = self.now + usize::from(read.cycle);
        for cycle in (self.now + 1..=last).rev() {
            let is_visible =
                |bypass: Option<Bypass>| cycle < last || bypass.is_some() && bypass == read.bypass;
            let mut writes = self.landing[cycle % HORIZON].iter();
            if let Some(write) = writes.rfind(|it| it.0 == read.register && is_visible(it.1)) {
                return write.2;
            }
        }
        self.held.iter().find(|it| it.0 == read.register).map(|it| it.1)
    }
}
