//! Decides when a block is compiled to host code, and when again; and runs that code.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, PoisonError};

use bennu_vector::SimdLevel;

use super::CompiledRun;
use super::block::Ending;
use super::code::{Block, thread};
use super::compile::{Caution, Compiled, Job, Reason};
use super::thread::{Level, Thread};
use crate::Memories;
use crate::place::Place;
use crate::registers::RegisterFile;

/// A block is compiled again once an assumption fails in more than one run in this many.
const RUNS_PER_MISS: u32 = 16;
/// The most bundles for which a loop repeats without coming back to be watched for spinning.
const MAX_REPEATED_BUNDLES: u32 = 2048;

struct Native<L> {
    compiled: Compiled,
    caution: Caution,
    repeats: bool,
    /// The single steps that the code calls.
    _called: Vec<Thread<L>>,
}

/// A block's latest compiled code, which the cores that run the block share.
pub(super) struct Compilation<L>(Mutex<Option<Arc<Native<L>>>>);

/// One core's experience of a block.
pub(super) struct Heat<L> {
    native: Option<Arc<Native<L>>>,
    /// Runs so far if there is no code yet; after that, the runs that it owes for its misses.
    count: u32,
}

impl<L> Default for Compilation<L> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<L> Default for Heat<L> {
    fn default() -> Self {
        Self { native: None, count: 0 }
    }
}

impl<L: Level> Heat<L> {
    /// Runs the block's compiled code, if it is hot enough to have any. A loop may go on for `spare`
    /// bundles after its first pass.
    #[inline(always)]
    pub fn run(
        &mut self,
        block: &Block<L>,
        warm_up: u32,
        spare: u64,
        file: &mut RegisterFile,
        memories: &mut Memories,
    ) -> Option<CompiledRun> {
        if L::SIMD == SimdLevel::Portable {
            return None;
        }
        if self.native.is_none() {
            if self.count == warm_up {
                self.compile(block, Reason::Outside, file);
            }
            self.count = self.count.saturating_add(1);
        }
        let native = self.native.as_deref()?;
        let spare = spare.min(MAX_REPEATED_BUNDLES.into()) as u32;
        let repeats = if native.repeats { spare / block.bundles } else { 0 };
        // SAFETY: `L` proves the features that the code was compiled for. The code touches the file
        // only at places, calls only the threads that `native` owns, and reaches a memory only
        // through its entry in `memories`, which is a pointer or null, after checking the bounds.
        let outcome = unsafe {
            let (file, memories) = (std::ptr::from_mut(file), std::ptr::from_mut(memories));
            native.compiled.code.run(file.cast(), memories.cast(), repeats.into())
        };
        let exit = outcome.exit.map(|exit| native.compiled.exits[exit as usize]);
        self.count = self.count.saturating_sub(1 + outcome.repeats as u32);
        if let Some(exit) = exit.filter(|exit| exit.reason != Reason::Outside) {
            self.count += RUNS_PER_MISS;
            if self.count > warm_up.saturating_mul(4) {
                self.compile(block, exit.reason, file);
            }
        }
        Some(CompiledRun { repeats: outcome.repeats, left_at: exit.map(|exit| exit.step) })
    }

    /// Takes the block's latest code. If that is what this core has, first replaces it with code
    /// that does not assume what has `failed`.
    #[cold]
    fn compile(&mut self, block: &Block<L>, failed: Reason, file: &RegisterFile) {
        let mut latest = block.compilation.0.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.as_ref().map(Arc::as_ptr) == self.native.as_ref().map(Arc::as_ptr) {
            let mut caution = Caution::default();
            if let Some(native) = &self.native {
                caution = native.caution.clone();
                caution.learn(failed, &native.compiled.assumed, file);
            }
            *latest = Native::new(block, caution, file).map(Arc::new);
        }
        self.native = latest.clone();
        self.count = if self.native.is_some() { 0 } else { u32::MAX };
    }
}

impl<L: Level> Native<L> {
    fn new(block: &Block<L>, caution: Caution, file: &RegisterFile) -> Option<Self> {
        let repeats_on = repeats_on(block);
        let avx512 = L::SIMD == SimdLevel::Avx512;
        let job = Job { steps: &block.steps, file, caution: &caution, repeats_on, avx512 };
        let mut called = Vec::new();
        let compiled =
            job.compile(&mut |step| called.push_mut(thread(&block.steps[step..=step])).address())?;
        Some(Self { compiled, caution, repeats: repeats_on.is_some(), _called: called })
    }
}

/// The value that makes the block follow itself, if one does, and where that is.
fn repeats_on<L>(block: &Block<L>) -> Option<(Place, u32)> {
    let mut next = block.exit.clone();
    let decider = match block.ending {
        Ending::Onward => (Place::ZERO, 0),
        Ending::Question(place) => {
            next.sequencer.answer(block.entry.sequencer.pc());
            (place, block.entry.sequencer.pc())
        }
        Ending::Fault(_) => return None,
    };
    (next == block.entry && block.bundles > 0).then_some(decider)
}
