//! One core's own map of its program: the blocks that it has met, and which follows which.
//!
//! Following it takes no lock and no look-up, and touches one cache line for each block.

use std::sync::Arc;

use foldhash::HashMap;

use super::block::{Ending, Situation};
use super::code::{Block, Library, MAX_BLOCKS};
use super::hot::Heat;
use super::thread::Level;
use crate::PROGRAM_BYTES;
use crate::place::Place;

/// The index of a [`Node`].
pub(super) type NodeId = u16;

/// A block, with what every run needs to know of it.
#[repr(align(64))]
pub(super) struct Node<L> {
    pub block: Arc<Block<L>>,
    pub heat: Heat<L>,
    pub bundles: u8,
    /// How many bundles before its start its first access outside the core may be due.
    pub lag: u8,
    /// The address of its first bundle.
    pub pc: u32,
    pub only_reads: bool,
    pub stepping: bool,
    pub faults: bool,
    /// The offset of the value that decides the way on.
    pub decider: u16,
    /// The latest values seen there, with the node that each leads to.
    recent: [Option<(u32, NodeId)>; 2],
}

pub(super) struct Map<L> {
    library: Arc<Library<L>>,
    /// Program memory has been written since the nodes were found.
    pub program_changed: bool,
    pub nodes: Vec<Node<L>>,
    /// The node of each block, by the block's address.
    node_of: HashMap<usize, NodeId>,
    successors: HashMap<(NodeId, u32), NodeId>,
    pub stepping: bool,
    /// A value written to `le` from outside, which the sequencer has yet to hear of.
    pub new_loop_end: Option<u32>,
}

impl<L: Level> Map<L> {
    pub fn new(library: Arc<Library<L>>) -> Self {
        Self {
            library,
            program_changed: false,
            nodes: Vec::new(),
            node_of: HashMap::default(),
            successors: HashMap::default(),
            stepping: false,
            new_loop_end: None,
        }
    }

    #[inline(always)]
    pub fn node(&self, node: NodeId) -> &Node<L> {
        &self.nodes[usize::from(node)]
    }

    /// Whether something that blocks are translated for has changed since `node` was.
    #[inline(always)]
    pub fn is_stale(&self, node: NodeId) -> bool {
        self.program_changed
            || self.new_loop_end.is_some()
            || self.node(node).stepping != self.stepping
    }

    /// The node for what follows `situation`, translating it if nobody has. Other ids may lapse.
    #[cold]
    pub fn find(&mut self, mut situation: Situation, program: &[u8; PROGRAM_BYTES]) -> NodeId {
        situation.stepping = self.stepping;
        if let Some(loop_end) = self.new_loop_end.take() {
            situation.sequencer.set_loop_end(loop_end);
        }
        if std::mem::take(&mut self.program_changed) || self.is_full() {
            self.nodes.clear();
            self.node_of.clear();
            self.successors.clear();
        }
        let block = self.library.block(program, situation);
        *self.node_of.entry(Arc::as_ptr(&block).addr()).or_insert_with(|| {
            self.nodes.push(Node::new(block));
            self.nodes.len() as NodeId - 1
        })
    }

    fn is_full(&self) -> bool {
        self.nodes.len() == MAX_BLOCKS || self.successors.len() == 4 * MAX_BLOCKS
    }

    /// The node after `node`, whose decider holds `value`.
    #[inline(always)]
    pub fn next(&mut self, node: NodeId, value: u32, program: &[u8; PROGRAM_BYTES]) -> NodeId {
        match self.node(node).recent {
            [Some((seen, next)), _] | [_, Some((seen, next))]
                if seen == value && !self.is_stale(node) =>
            {
                next
            }
            _ => self.link(node, value, program),
        }
    }

    #[cold]
    fn link(&mut self, node: NodeId, value: u32, program: &[u8; PROGRAM_BYTES]) -> NodeId {
        let lasting = !self.is_stale(node) && !self.is_full();
        let known = self.successors.get(&(node, value)).copied().filter(|_| lasting);
        let next = known.unwrap_or_else(|| {
            let block = &self.node(node).block;
            let mut exit = block.exit.clone();
            if let Ending::Question(_) = block.ending {
                exit.sequencer.answer(value);
            }
            self.find(exit, program)
        });
        if lasting {
            self.successors.insert((node, value), next);
            let recent = &mut self.nodes[usize::from(node)].recent;
            *recent = [Some((value, next)), recent[0]];
        }
        next
    }
}

impl<L: Level> Node<L> {
    fn new(block: Arc<Block<L>>) -> Self {
        let decider = if let Ending::Question(place) = block.ending { place } else { Place::ZERO };
        Self {
            heat: Heat::new(&block),
            bundles: block.bundles as u8,
            lag: block.entry.backlog.lag() as u8,
            pc: block.entry.sequencer.pc(),
            only_reads: block.only_reads(),
            stepping: block.entry.stepping,
            faults: matches!(block.ending, Ending::Fault(_)),
            decider: decider.offset,
            recent: [None; 2],
            block,
        }
    }
}
