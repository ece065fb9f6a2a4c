//! Translated blocks, shared between all of a device's cores and programs that hold the same code.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::block::{Ending, Origin, Situation, Source};
use super::handlers;
use super::hot::Compilation;
use super::thread::{Level, Thread};
use crate::execute::Slots;
use crate::operation::{Exchange, Memory, Operation};
use crate::place::Place;
use crate::step::Step;
use crate::{Classes, PROGRAM_BYTES};

/// A device or a core that has met this many blocks starts afresh, so that memory stays bounded. A
/// full program memory has under a thousand.
pub(super) const MAX_BLOCKS: usize = 8192;

/// A straight run of bundles, ready to run.
pub(super) struct Block<L> {
    pub thread: Thread<L>,
    pub origins: Box<[Origin]>,
    pub steps: Box<[Step]>,
    pub compilation: Compilation<L>,
    pub bundles: u32,
    pub classes: Classes,
    pub ending: Ending,
    /// It follows itself if this place then holds this value.
    pub repeats_on: Option<(Place, u32)>,
    pub entry: Situation,
    pub exit: Situation,
    source: Source,
}

/// The blocks that a device's cores have translated.
pub(super) struct Library<L>(Mutex<Shelves<L>>);

struct Shelves<L> {
    /// Different programs may go on differently from one situation.
    blocks: HashMap<Situation, Vec<Arc<Block<L>>>>,
    count: usize,
}

/// What these locks hold is whole at every moment, so another thread's panic does not matter.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<L> Default for Library<L> {
    fn default() -> Self {
        Self(Mutex::new(Shelves { blocks: HashMap::default(), count: 0 }))
    }
}

impl<L: Level> Library<L> {
    /// The block of `program` that follows `entry`.
    pub fn block(&self, program: &[u8; PROGRAM_BYTES], entry: Situation) -> Arc<Block<L>> {
        let mut shelves = lock(&self.0);
        let mut known = shelves.blocks.get(&entry).into_iter().flatten();
        if let Some(block) = known.find(|block| block.source.is_in(program)) {
            return block.clone();
        }
        if shelves.count == MAX_BLOCKS {
            shelves.blocks.clear();
            shelves.count = 0;
        }
        let block = Arc::new(Block::new(entry.clone(), program));
        shelves.blocks.entry(entry).or_default().push(block.clone());
        shelves.count += 1;
        block
    }
}

impl<L: Level> Block<L> {
    fn new(entry: Situation, program: &[u8; PROGRAM_BYTES]) -> Self {
        let translation = entry.clone().translate(program);
        let repeats_on = translation.repeats_on(&entry);
        let (steps, origins): (Vec<_>, Vec<_>) = translation.steps.into_iter().unzip();
        Self {
            thread: thread(&steps),
            origins: origins.into(),
            steps: steps.into(),
            compilation: Compilation::default(),
            bundles: translation.bundles,
            classes: translation.classes,
            ending: translation.ending,
            repeats_on,
            entry,
            exit: translation.exit,
            source: translation.source,
        }
    }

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

pub(super) fn thread<L: Level>(steps: &[Step]) -> Thread<L> {
    let ops: Vec<_> = steps.iter().map(|step| (step.operation, Slots::of(step))).collect();
    Thread::new(&ops, handlers::single, handlers::pair)
}
