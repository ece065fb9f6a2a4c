//! The fast path: blocks of bundles are put in order once, then run as threaded code, and compiled
//! to host code once they are hot.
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
mod map;
mod order;
mod spin;
mod thread;

use std::sync::Arc;

use bennu_vector::Plain;

use self::block::{Ending, Situation};
use self::code::Library;
pub(crate) use self::level::factory;
use self::map::{Map, Node, NodeId};
use self::spin::SpinWatch;
use self::thread::Level;
use crate::execute::{Operands, exchange, execute};
use crate::operation::Operation;
use crate::outside::Negotiation;
use crate::sequencer::Sequencer;
use crate::{Issue, Memories, Pipeline, PipelineFactory, State, Stop};

/// How far a block has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unstarted,
    /// This step is next.
    At(usize),
    /// This step is next, and it needs more than unguarded memory.
    Interrupted(usize),
    Finished,
}

struct Fast<L> {
    level: L,
    map: Map<L>,
    /// Where the core begins, until it has.
    start: Option<Sequencer>,
    node: NodeId,
    progress: Progress,
    /// The bundles issued before the current block.
    clock: u64,
    /// The last block that ran left the registers exact.
    exact: bool,
    spin: SpinWatch,
}

impl<L: Level> Fast<L> {
    fn factory(level: L) -> PipelineFactory {
        let library = Arc::new(Library::default());
        Arc::new(move |sequencer, clock| {
            Box::new(Self {
                level,
                map: Map::new(library.clone()),
                start: Some(sequencer),
                node: 0,
                progress: Progress::Unstarted,
                clock,
                exact: true,
                spin: SpinWatch::default(),
            })
        })
    }

    /// Finds the block to start with, if that is new or its translation is out of date.
    #[cold]
    fn find_block(&mut self, state: &State) {
        let situation = match self.start.take() {
            Some(sequencer) => Situation::new(sequencer),
            None => self.map.node(self.node).block.entry.clone(),
        };
        self.node = self.map.find(situation, &state.program);
        self.spin.restart(self.clock);
    }

    /// Skips whole passes up to `limit`, if the core has just proved to be spinning.
    #[cold]
    fn skip_spin(&mut self, state: &mut State, limit: u64) -> bool {
        let block = &self.map.node(self.node).block;
        let period =
            self.spin.period(Arc::as_ptr(block).addr(), &block.entry, self.clock, &state.registers);
        let Some(period) = period else { return false };
        if self.map.stepping || state.activity.is_some() {
            // A debugger may be about to stop the core, but an observer only watches it.
            return state.activity.is_some();
        }
        let skipped = limit.saturating_sub(self.clock) / period * period;
        (self.clock, state.skipped) = (self.clock + skipped, state.skipped + skipped);
        true
    }

    /// Runs the rest of the block as threaded code, as far as `limit` allows.
    #[inline(always)]
    fn finish_block<const OBSERVED: bool>(
        &mut self,
        state: &mut State,
        memories: &mut Memories,
        limit: u64,
    ) -> Result<(), Stop> {
        let Node { ref block, bundles, .. } = *self.map.node(self.node);
        let thread = &block.thread;
        // With no memory lent, every access interrupts the thread and is checked against the limit.
        let careful = self.clock + u64::from(bundles) > limit || OBSERVED;
        loop {
            let next = match self.progress {
                Progress::Unstarted => 0,
                Progress::At(step) => step,
                Progress::Finished => return Ok(()),
                Progress::Interrupted(step) => {
                    let (origin, op) = (block.origins[step], thread.op(step));
                    let due =
                        self.clock.saturating_add_signed(origin.bundle.into()).max(state.bundles);
                    (state.bundles, state.pc) = (due.min(limit), origin.pc.into());
                    if due >= limit {
                        return Err(Stop::Limit);
                    }
                    let (slots, file) = (&op.slots, &mut *state.registers);
                    let record = state
                        .activity
                        .as_mut()
                        .filter(|_| OBSERVED)
                        .map(|it| (it, &block.steps[step], due));
                    Negotiation::run(memories, &mut state.grant, record, |outside| {
                        match op.operation {
                            Operation::Exchange(it) => {
                                exchange::execute(it, &mut Operands { slots, file }, outside)
                            }
                            operation => execute(Plain, operation, slots, file, outside),
                        }
                    })?;
                    step + 1
                }
            };
            let interrupted = match (next == block.origins.len(), careful) {
                (true, _) => None,
                (false, true) => {
                    thread.run(self.level, next, &mut state.registers, &mut Memories::default())
                }
                (false, false) => thread.run(self.level, next, &mut state.registers, memories),
            };
            self.progress = interrupted.map_or(Progress::Finished, Progress::Interrupted);
        }
    }

    /// The stop at the end of a block that ends in a fault.
    #[cold]
    fn fault(&self, state: &mut State, limit: u64) -> Stop {
        let block = &self.map.node(self.node).block;
        let end = self.clock + u64::from(block.bundles);
        (state.bundles, state.pc) = (end.min(limit), block.exit.sequencer.pc());
        match &block.ending {
            Ending::Fault(fault) if end < limit => Stop::Fault(fault.clone()),
            _ => Stop::Limit,
        }
    }

    /// [`Pipeline::run`], compiled apart for observed cores so that the others pay nothing for them.
    #[inline(never)]
    fn run_as<const OBSERVED: bool>(
        &mut self,
        state: &mut State,
        memories: &mut Memories,
        limit: u64,
    ) -> Stop {
        let began = state.bundles;
        if began >= limit {
            return Stop::Limit;
        }
        if self.progress == Progress::Unstarted
            && (self.start.is_some() || self.map.is_stale(self.node))
        {
            self.find_block(state);
        }
        let mut spinning = false;
        let stop = loop {
            if self.progress == Progress::Unstarted {
                let watching = self.spin.is_watching(self.clock);
                spinning = spinning || watching && self.skip_spin(state, limit);
                let Node { block, heat, bundles, lag, pc, .. } =
                    &mut self.map.nodes[usize::from(self.node)];
                if let Some(spare) = limit.checked_sub(self.clock + u64::from(*bundles)) {
                    if !OBSERVED {
                        // A core that may be spinning must come back here after each pass.
                        let spare = if watching { 0 } else { spare };
                        let repeats;
                        (self.progress, repeats) =
                            heat.run(block, *bundles, spare, state, memories);
                        self.clock += repeats * u64::from(*bundles);
                    }
                } else {
                    // Stopping between blocks is cheaper than stopping exactly, so do that if it is
                    // progress. A spin is seen out, or the next run would be too short to prove it.
                    let reached = self.clock.saturating_sub((*lag).into()).max(state.bundles);
                    if reached >= limit || reached > began && !spinning {
                        (state.bundles, state.pc) = (reached.min(limit), *pc);
                        break Stop::Limit;
                    }
                }
            }
            if self.progress != Progress::Finished
                && let Err(stop) = self.finish_block::<OBSERVED>(state, memories, limit)
            {
                break stop;
            }
            let node = self.map.node(self.node);
            if node.faults {
                break self.fault(state, limit);
            }
            if OBSERVED
                && node.stepping
                && node.bundles > 0
                && let Some(activity) = &mut state.activity
            {
                activity.issued = Some(Issue { pc: node.pc, classes: node.block.classes });
            }
            self.clock += u64::from(node.bundles);
            (self.exact, self.progress) = (node.stepping, Progress::Unstarted);
            if !node.only_reads {
                self.spin.restart(self.clock);
            }
            self.node =
                self.map.next(self.node, state.registers.scalar(node.decider), &state.program);
        };
        if spinning && stop == Stop::Limit { Stop::Spinning } else { stop }
    }
}

impl<L: Level> Pipeline for Fast<L> {
    fn run(&mut self, state: &mut State, memories: &mut Memories, limit: u64) -> Stop {
        match state.activity {
            None => self.run_as::<false>(state, memories, limit),
            Some(_) => self.run_as::<true>(state, memories, limit),
        }
    }

    fn program_changed(&mut self) {
        self.map.program_changed = true;
        self.spin.restart(self.clock);
    }

    fn set_loop_end(&mut self, loop_end: u32) {
        self.map.new_loop_end = Some(loop_end);
    }

    fn set_stepping(&mut self, stepping: bool) {
        self.map.stepping = stepping;
    }

    fn is_exact(&self, state: &State) -> bool {
        self.exact && self.progress == Progress::Unstarted && self.clock == state.bundles
    }
}
