//! Translated blocks, shared between the cores that run the same program or the same kernel.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use foldhash::HashMap;

use super::block::{Ending, Origin, Situation};
use super::handlers;
use super::hot::Compilation;
use super::thread::{Level, Thread};
use crate::PROGRAM_BYTES;
use crate::execute::Slots;
use crate::operation::{Exchange, Memory, Operation};
use crate::place::Place;
use crate::step::Step;

/// Translations are kept for this many programs: three overlays that fill the array.
const MAX_PROGRAMS: usize = 60;
/// A program that needs more blocks than this starts afresh, so that memory stays bounded.
pub(super) const MAX_BLOCKS: usize = 8192;

/// What a block does, wherever it lies in whichever program.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Work {
    pub steps: Vec<Step>,
    /// The block follows itself if this place then holds this value.
    pub repeats_on: Option<(Place, u32)>,
}

/// Some [`Work`], ready to run.
pub(super) struct Body<L> {
    pub work: Arc<Work>,
    pub thread: Thread<L>,
    pub compilation: Compilation<L>,
}

/// A straight run of bundles in one program.
pub(super) struct Block<L> {
    pub body: Arc<Body<L>>,
    pub origins: Box<[Origin]>,
    pub bundles: u32,
    pub ending: Ending,
    pub entry: Situation,
    pub exit: Situation,
}

/// One program, and the blocks translated from it so far.
pub(super) struct Code<L> {
    program: [u8; PROGRAM_BYTES],
    blocks: Mutex<HashMap<Situation, Arc<Block<L>>>>,
}

/// The programs that a device's cores have run lately.
pub(super) struct Library<L> {
    recent: Mutex<VecDeque<Arc<Code<L>>>>,
    bodies: Mutex<HashMap<Arc<Work>, Weak<Body<L>>>>,
}

/// What these locks hold is whole at every moment, so another thread's panic does not matter.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<L> Default for Library<L> {
    fn default() -> Self {
        Self { recent: Mutex::default(), bodies: Mutex::default() }
    }
}

impl<L: Level> Library<L> {
    pub fn code(&self, program: &[u8; PROGRAM_BYTES]) -> Arc<Code<L>> {
        let mut recent = lock(&self.recent);
        let known = recent.iter().position(|code| code.program == *program);
        let code = known.and_then(|index| recent.remove(index));
        let code =
            code.unwrap_or_else(|| Arc::new(Code { program: *program, blocks: Mutex::default() }));
        recent.truncate(MAX_PROGRAMS - 1);
        recent.push_front(code.clone());
        code
    }

    /// The block of `code` that follows `entry`.
    pub fn block(&self, code: &Code<L>, entry: Situation) -> Arc<Block<L>> {
        let mut blocks = lock(&code.blocks);
        if blocks.len() == MAX_BLOCKS {
            blocks.clear();
        }
        let translate = |entry: &Situation| Arc::new(self.translate(entry.clone(), &code.program));
        blocks.entry(entry).or_insert_with_key(translate).clone()
    }

    fn translate(&self, entry: Situation, program: &[u8; PROGRAM_BYTES]) -> Block<L> {
        let translation = entry.clone().translate(program);
        let repeats_on = translation.repeats_on(&entry);
        let (steps, origins): (Vec<_>, Vec<_>) = translation.steps.into_iter().unzip();
        Block {
            body: self.body(Arc::new(Work { steps, repeats_on })),
            origins: origins.into(),
            bundles: translation.bundles,
            ending: translation.ending,
            entry,
            exit: translation.exit,
        }
    }

    fn body(&self, work: Arc<Work>) -> Arc<Body<L>> {
        let mut bodies = lock(&self.bodies);
        if bodies.len() == bodies.capacity() {
            bodies.retain(|_, body| body.strong_count() > 0);
        }
        let known = bodies.entry(work.clone()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let body = Arc::new(Body {
                thread: thread(&work.steps),
                work,
                compilation: Compilation::default(),
            });
            *known = Arc::downgrade(&body);
            body
        })
    }
}

pub(super) fn thread<L: Level>(steps: &[Step]) -> Thread<L> {
    let ops: Vec<_> = steps.iter().map(|step| (step.operation, Slots::of(step))).collect();
    Thread::new(&ops, handlers::single, handlers::pair)
}

impl Work {
    /// Whether it changes nothing but the core's registers.
    pub fn only_reads(&self) -> bool {
        use Memory::{Copy, Gather, LoadScalar, LoadVector};
        self.steps.iter().all(|step| match step.operation {
            Operation::Memory(access) => {
                matches!(access, Copy(_) | LoadScalar(_) | LoadVector { .. } | Gather { .. })
            }
            Operation::Exchange(exchange) => exchange == Exchange::ReadRegister,
            Operation::Scalar(_)
            | Operation::Vector(_)
            | Operation::Mac(_)
            | Operation::FloatMac(_) => true,
        })
    }
}
