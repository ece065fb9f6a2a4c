//! Decides when a block is compiled to host code, and when again; and runs that code.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use bennu_vector::SimdLevel;

use super::Progress;
use super::code::{Block, lock, thread};
use super::compile::{Caution, Compiled, Job, Reason};
use super::thread::{Level, Thread};
use crate::{Memories, State};

/// A block is compiled again once an assumption fails in more than one run in this many.
const RUNS_PER_MISS: u32 = 16;
/// The most bundles for which a loop repeats without coming back to be watched for spinning.
const MAX_REPEATED_BUNDLES: u64 = 2048;

struct Native<L> {
    compiled: Compiled,
    caution: Caution,
    repeats: bool,
    /// The single steps that the code calls.
    _called: Vec<Thread<L>>,
}

/// A block's latest compiled code, which the cores that run the block share.
pub(super) struct Compilation<L> {
    latest: Mutex<Option<Arc<Native<L>>>>,
    /// The runs without it, on all those cores together.
    runs: AtomicU32,
}

/// One core's experience of a block.
pub(super) struct Heat<L> {
    native: Option<Arc<Native<L>>>,
    /// The runs that it owes for assumptions that failed.
    debt: u32,
    /// Compiling is impossible, or has failed.
    given_up: bool,
}

impl<L> Default for Compilation<L> {
    fn default() -> Self {
        Self { latest: Mutex::default(), runs: AtomicU32::new(0) }
    }
}

impl<L: Level> Heat<L> {
    pub fn new(block: &Block<L>) -> Self {
        Self {
            native: lock(&block.compilation.latest).clone(),
            debt: 0,
            given_up: L::SIMD == SimdLevel::Portable,
        }
    }

    /// Runs the block's compiled code, if it is hot enough to have any. A loop may go on for `spare`
    /// bundles after its first pass. Returns how far the last pass got, and how many came before it.
    #[inline(always)]
    pub fn run(
        &mut self,
        block: &Block<L>,
        bundles: u8,
        spare: u64,
        state: &mut State,
        memories: &mut Memories,
    ) -> (Progress, u64) {
        if self.native.is_none() && !self.given_up {
            self.warm(block, state, memories);
        }
        let Some(native) = self.native.as_deref() else { return (Progress::Unstarted, 0) };
        let repeats = if native.repeats {
            spare.min(MAX_REPEATED_BUNDLES) as u32 / u32::from(bundles)
        } else {
            0
        };
        // SAFETY: `L` proves the features that the code was compiled for. The code touches the file
        // only at places, calls only the threads that `native` owns, and reaches a memory only
        // through its entry in `memories`, which is a pointer or null, after checking the bounds.
        let outcome = unsafe {
            let (file, memories) = (&raw mut *state.registers, std::ptr::from_mut(memories));
            native.compiled.code.run(file.cast(), memories.cast(), repeats.into())
        };
        self.debt = self.debt.saturating_sub(1 + outcome.repeats as u32);
        let progress = match outcome.exit.map(|exit| native.compiled.exits[exit as usize]) {
            None => Progress::Finished,
            Some(exit) if exit.reason == Reason::Request => Progress::Interrupted(exit.step),
            Some(exit) => {
                self.debt += if exit.reason == Reason::Memory { 0 } else { RUNS_PER_MISS };
                if self.debt > state.warm_up {
                    self.compile(block, exit.reason, state, memories);
                }
                Progress::At(exit.step)
            }
        };
        (progress, outcome.repeats)
    }

    /// Counts a run without compiled code.
    #[inline(never)]
    fn warm(&mut self, block: &Block<L>, state: &State, memories: &Memories) {
        if block.compilation.runs.fetch_add(1, Ordering::Relaxed) >= state.warm_up {
            self.compile(block, Reason::Memory, state, memories);
        }
    }

    /// Takes the block's latest code. If that is what this core has, first replaces it with code
    /// that does not assume what has `failed`.
    #[cold]
    fn compile(&mut self, block: &Block<L>, failed: Reason, state: &State, memories: &Memories) {
        let mut latest = lock(&block.compilation.latest);
        if latest.as_ref().map(Arc::as_ptr) == self.native.as_ref().map(Arc::as_ptr) {
            let mut caution = Caution::default();
            if let Some(native) = &self.native {
                caution = native.caution.clone();
                caution.learn(failed);
            }
            *latest = Native::new(block, caution, state, memories).map(Arc::new);
        }
        self.native = latest.clone();
        (self.debt, self.given_up) = (0, self.native.is_none());
    }
}

impl<L: Level> Native<L> {
    fn new(block: &Block<L>, caution: Caution, state: &State, memories: &Memories) -> Option<Self> {
        let Block { ref steps, repeats_on, .. } = *block;
        let avx512 = L::SIMD == SimdLevel::Avx512;
        let job = Job { steps, caution: &caution, repeats_on, avx512 };
        let mut called = Vec::new();
        let compiled = job.compile(&state.registers, memories, &mut |step| {
            called.push_mut(thread(&steps[step..=step])).address()
        })?;
        Some(Self { compiled, caution, repeats: repeats_on.is_some(), _called: called })
    }
}
