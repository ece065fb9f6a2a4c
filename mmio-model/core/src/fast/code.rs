//! Translated blocks, shared between the cores that run the same program.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use super::block::{Ending, Origin, Situation};
use super::handlers;
use super::hot::Compilation;
use super::thread::{Level, Thread};
use crate::PROGRAM_BYTES;
use crate::execute::Slots;
use crate::operation::{Exchange, Memory, Operation};
use crate::step::Step;

/// Translations are kept for this many programs: three overlays that fill the array.
const MAX_PROGRAMS: usize = 60;
/// A program that needs more blocks than this starts afresh, so that memory stays bounded.
pub(super) const MAX_BLOCKS: usize = 8192;

/// A straight run of bundles, ready to run.
pub(super) struct Block<L> {
    pub thread: Thread<L>,
    pub steps: Box<[Step]>,
    pub origins: Box<[Origin]>,
    pub compilation: Compilation<L>,
    pub bundles: u32,
    /// How many bundles before the block's start its first access outside the core may be due.
    pub lag: u32,
    /// It changes nothing but the core's registers.
    pub only_reads: bool,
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
}

impl<L> Default for Library<L> {
    fn default() -> Self {
        Self { recent: Mutex::default() }
    }
}

impl<L> Library<L> {
    pub fn code(&self, program: &[u8; PROGRAM_BYTES]) -> Arc<Code<L>> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|code| code.program == *program);
        let code = known.and_then(|index| recent.remove(index));
        let code =
            code.unwrap_or_else(|| Arc::new(Code { program: *program, blocks: Mutex::default() }));
        recent.truncate(MAX_PROGRAMS - 1);
        recent.push_front(code.clone());
        code
    }
}

impl<L: Level> Code<L> {
    pub fn block(&self, entry: Situation) -> Arc<Block<L>> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        if blocks.len() == MAX_BLOCKS {
            blocks.clear();
        }
        let translate = |entry: &Situation| Arc::new(Block::new(entry.clone(), &self.program));
        blocks.entry(entry).or_insert_with_key(translate).clone()
    }
}

impl<L: Level> Block<L> {
    fn new(entry: Situation, program: &[u8; PROGRAM_BYTES]) -> Self {
        let translation = entry.clone().translate(program);
        let (steps, origins): (Vec<_>, Vec<_>) = translation.steps.into_iter().unzip();
        Self {
            thread: thread(&steps),
            origins: origins.into(),
            compilation: Compilation::default(),
            bundles: translation.bundles,
            lag: entry.backlog.lag(),
            only_reads: steps.iter().all(|step| only_reads(step.operation)),
            steps: steps.into(),
            ending: translation.ending,
            entry,
            exit: translation.exit,
        }
    }
}

pub(super) fn thread<L: Level>(steps: &[Step]) -> Thread<L> {
    let ops: Vec<_> = steps.iter().map(|step| (step.operation, Slots::of(step))).collect();
    Thread::new(&ops, handlers::single, handlers::pair)
}

fn only_reads(operation: Operation) -> bool {
    use Memory::{Copy, Gather, LoadScalar, LoadVector};
    match operation {
        Operation::Memory(access) => {
            matches!(access, Copy(_) | LoadScalar(_) | LoadVector { .. } | Gather { .. })
        }
        Operation::Exchange(exchange) => exchange == Exchange::ReadRegister,
        Operation::Scalar(_)
        | Operation::Vector(_)
        | Operation::Mac(_)
        | Operation::FloatMac(_) => true,
    }
}
