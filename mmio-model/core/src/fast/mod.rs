//! The fast path: blocks of bundles are put in order once, then run as threaded code, and
//! compiled to host code once they are hot.
//!
//! Registers may run ahead of the clock that the array sees, but memory accesses and requests are
//! made in exactly their order and carry their bundle count, so nobody else can tell.

mod block;
mod code;
#[cfg(all(target_arch = "x86_64", unix))]
mod compile;
mod handlers;
#[cfg_attr(not(all(target_arch = "x86_64", unix)), path = "never_hot.rs")]
mod hot;
mod level;
mod order;
mod spin;
mod thread;

use std::collections::HashMap;
use std::sync::Arc;

use bennu_vector::Plain;

use self::block::{Ending, Situation};
use self::code::{Block, Code, Library, MAX_BLOCKS};
use self::hot::Heat;
pub(crate) use self::level::factory;
use self::spin::SpinWatch;
use self::thread::Level;
use crate::execute::execute;
use crate::outside::Negotiation;
use crate::place::Place;
use crate::{Memories, Pipeline, PipelineFactory, State, Stop};

/// A block in one core's own map of the program, which needs no lock to follow.
struct Node<L> {
    block: Arc<Block<L>>,
    /// The offset of the value that decides the way on.
    decider: u16,
    /// The values seen there, with the node that each leads to.
    successors: Vec<(u32, usize)>,
    heat: Heat<L>,
}

/// What a block's compiled code has done.
struct CompiledRun {
    /// The passes that it completed before its last.
    repeats: u64,
    /// The step before which it left the last pass, unless it finished that too.
    left_at: Option<usize>,
}

/// Where the core is.
enum Position {
    /// Between blocks, with the next still to be found.
    Before(Situation),
    /// In a node, with this many of its operations done.
    In { node: usize, done: usize },
}

struct Fast<L> {
    level: L,
    library: Arc<Library<L>>,
    /// The translations of what is in program memory, unless that has just changed.
    code: Option<Arc<Code<L>>>,
    nodes: Vec<Node<L>>,
    /// The node of each block, by the block's address.
    node_of: HashMap<usize, usize>,
    position: Position,
    /// The bundles issued before the current block.
    clock: u64,
    stepping: bool,
    /// The last block that ran left the registers exact.
    exact: bool,
    /// A value written to `le` from outside, which the sequencer has yet to hear of.
    new_loop_end: Option<u32>,
    spin: SpinWatch,
}

impl<L: Level> Fast<L> {
    fn factory(level: L) -> PipelineFactory {
        let library = Arc::new(Library::default());
        Arc::new(move |sequencer, clock| {
            Box::new(Self {
                level,
                library: library.clone(),
                code: None,
                nodes: Vec::new(),
                node_of: HashMap::new(),
                position: Position::Before(Situation::new(sequencer, false)),
                clock,
                stepping: false,
                exact: true,
                new_loop_end: None,
                spin: SpinWatch::default(),
            })
        })
    }

    /// Whether something that blocks are translated for has changed since `node` was.
    fn is_stale(&self, node: usize) -> bool {
        let stepping = self.nodes[node].block.entry.stepping;
        self.code.is_none() || self.new_loop_end.is_some() || stepping != self.stepping
    }

    /// The node for what follows `situation`, translating it if nobody has.
    #[cold]
    fn find(&mut self, mut situation: Situation, state: &State) -> usize {
        situation.stepping = self.stepping;
        if let Some(loop_end) = self.new_loop_end.take() {
            situation.sequencer.set_loop_end(loop_end);
        }
        if self.code.is_none() || self.nodes.len() == MAX_BLOCKS {
            self.nodes.clear();
            self.node_of.clear();
            self.spin.restart(self.clock);
        }
        let block =
            self.code.get_or_insert_with(|| self.library.code(&state.program)).block(situation);
        *self.node_of.entry(Arc::as_ptr(&block).addr()).or_insert_with(|| {
            let decider =
                if let Ending::Question(place) = block.ending { place } else { Place::ZERO };
            self.nodes.push(Node {
                block,
                decider: decider.offset,
                successors: Vec::new(),
                heat: Heat::default(),
            });
            self.nodes.len() - 1
        })
    }

    /// Finds the node after `node` for a value not seen there before, and remembers it.
    #[cold]
    fn link(&mut self, node: usize, value: u32, state: &State) -> usize {
        let block = &self.nodes[node].block;
        let mut exit = block.exit.clone();
        if let Ending::Question(_) = block.ending {
            exit.sequencer.answer(value);
        }
        let lasting = !self.is_stale(node) && self.nodes.len() < MAX_BLOCKS;
        let next = self.find(exit, state);
        if lasting {
            self.nodes[node].successors.push((value, next));
        }
        next
    }

    /// Runs the rest of a block, as far as `limit` allows.
    #[inline(always)]
    fn run_block(
        &self,
        block: &Block<L>,
        done: &mut usize,
        limit: u64,
        state: &mut State,
        memories: &mut Memories,
    ) -> Result<(), Stop> {
        // With no memory lent, every access interrupts the thread and is checked against the limit.
        let careful = self.clock + u64::from(block.bundles) > limit;
        let mut none = Memories::default();
        loop {
            let interrupted = if careful {
                block.thread.run(self.level, *done, &mut state.registers, &mut none)
            } else {
                block.thread.run(self.level, *done, &mut state.registers, memories)
            };
            let Some((index, op)) = interrupted else { return Ok(()) };
            *done = index;
            let origin = block.origins[index];
            let due = self.clock.saturating_add_signed(origin.bundle.into()).max(state.bundles);
            state.pc = origin.pc.into();
            state.bundles = due.min(limit);
            if due >= limit {
                return Err(Stop::Limit);
            }
            Negotiation::run(memories, &mut state.grant, |outside| {
                execute(Plain, op.operation, &op.slots, &mut state.registers, outside)
            })?;
            *done += 1;
        }
    }

    /// Runs blocks from operation `done` of `node` until the core must stop, and leaves both there.
    fn run_from(
        &mut self,
        node: &mut usize,
        done: &mut usize,
        state: &mut State,
        memories: &mut Memories,
        limit: u64,
    ) -> Stop {
        let began = state.bundles;
        let mut stale = self.is_stale(*node);
        let mut spinning = false;
        let stop = loop {
            let block = &*self.nodes[*node].block;
            if *done == 0 && self.spin.is_watching(self.clock) && !spinning && self.clock < limit {
                let period = self.spin.period(*node, &block.entry, self.clock, &state.registers);
                if let Some(period) = period.filter(|_| !self.stepping) {
                    let skipped = (limit - self.clock) / period * period;
                    (self.clock, state.skipped) = (self.clock + skipped, state.skipped + skipped);
                    spinning = true;
                }
            }
            let mut end = self.clock + u64::from(block.bundles);
            if end > limit && *done == 0 {
                // Stopping between blocks is cheaper than stopping exactly, so do that if it is
                // progress. A spin must be seen out, or the next run would be too short to prove it.
                let reached = self.clock.saturating_sub(block.lag.into()).max(state.bundles);
                if reached >= limit || reached > began && !spinning {
                    (state.bundles, state.pc) = (reached.min(limit), block.entry.sequencer.pc());
                    break Stop::Limit;
                }
            }
            let mut finished = false;
            if *done == 0 && end <= limit {
                // A core that may be spinning must come back here after each pass.
                let spare =
                    if self.spin.is_watching(self.clock) || stale { 0 } else { limit - end };
                let Node { block, heat, .. } = &mut self.nodes[*node];
                if let Some(run) =
                    heat.run(block, state.warm_up, spare, &mut state.registers, memories)
                {
                    self.clock += run.repeats * u64::from(block.bundles);
                    end = self.clock + u64::from(block.bundles);
                    (*done, finished) = (run.left_at.unwrap_or(0), run.left_at.is_none());
                }
            }
            let block = &*self.nodes[*node].block;
            if !finished && let Err(stop) = self.run_block(block, done, limit, state, memories) {
                break stop;
            }
            if let Ending::Fault(fault) = &block.ending {
                *done = block.origins.len();
                (state.bundles, state.pc) = (end.min(limit), block.exit.sequencer.pc());
                break if end < limit { Stop::Fault(fault.clone()) } else { Stop::Limit };
            }
            (self.clock, self.exact, *done) = (end, block.entry.stepping, 0);
            if !block.only_reads {
                self.spin.restart(end);
            }
            let Node { decider, ref successors, .. } = self.nodes[*node];
            let value = state.registers.scalar(decider);
            *node = match successors.iter().find(|&&(seen, _)| seen == value) {
                Some(&(_, next)) if !stale => next,
                _ => self.link(*node, value, state),
            };
            stale = false;
        };
        if spinning && stop == Stop::Limit { Stop::Spinning } else { stop }
    }
}

impl<L: Level> Pipeline for Fast<L> {
    fn run(&mut self, state: &mut State, memories: &mut Memories, limit: u64) -> Stop {
        if state.bundles >= limit {
            return Stop::Limit;
        }
        let (mut node, mut done) = match self.position {
            Position::Before(ref situation) => (self.find(situation.clone(), state), 0),
            Position::In { node, done: 0 } if self.is_stale(node) => {
                (self.find(self.nodes[node].block.entry.clone(), state), 0)
            }
            Position::In { node, done } => (node, done),
        };
        let stop = self.run_from(&mut node, &mut done, state, memories, limit);
        self.position = Position::In { node, done };
        stop
    }

    fn program_changed(&mut self) {
        self.code = None;
    }

    fn set_loop_end(&mut self, loop_end: u32) {
        self.new_loop_end = Some(loop_end);
    }

    fn set_stepping(&mut self, stepping: bool) {
        self.stepping = stepping;
    }

    fn is_exact(&self, state: &State) -> bool {
        let between_blocks = !matches!(self.position, Position::In { done: 1.., .. });
        self.exact && between_blocks && self.clock == state.bundles
    }
}
