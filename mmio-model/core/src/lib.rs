//! The AIE2 VLIW core: a reference interpreter and a fast path.
//!
//! A [`Core`] is a coroutine. It runs on the memories lent to it until it needs something else, and
//! then returns a [`Stop`]; it knows nothing of tiles, DMA or time.
//!
//! Both executors lower instructions into the same *steps*, whose every read and write has its
//! moment in the pipeline, and compute them with the same code. They differ only in how they get
//! the order right: the reference walks through the moments, and the fast path sorts each block once.

mod activity;
mod execute;
mod fast;
mod lower;
mod memory;
mod operation;
mod outside;
mod place;
mod reference;
mod registers;
mod sequencer;
mod step;
mod stop;

use std::sync::Arc;

pub use activity::{Access, AccessKind, Activity, Classes, Detail, Issue};
pub use bennu_isa::Register;
pub use bennu_vector::SimdLevel;
pub use memory::{DataMemory, Memories, Window};
pub use stop::{Answer, Fault, Request, Stop};

use crate::outside::Grant;
use crate::reference::Reference;
use crate::registers::RegisterFile;
use crate::sequencer::Sequencer;

/// The size of a core's program memory.
pub const PROGRAM_BYTES: usize = 16 * 1024;

/// Compiling a block costs about as much as this many runs of it save.
const WARM_UP_RUNS: u32 = 40;

/// How a core executes. Both give the same results at the same bundle counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Executor {
    /// Blocks of bundles put in order once, with host SIMD.
    #[default]
    Fast,
    /// A plain cycle-by-cycle interpreter.
    Reference,
}

/// What the cores of one device share: the choice of executor, and translated code.
#[derive(Clone)]
pub struct Engine {
    pipelines: PipelineFactory,
    warm_up: u32,
}

impl Engine {
    /// An engine whose fast path uses `simd`, or the best level below it that the host has.
    pub fn new(executor: Executor, simd: SimdLevel) -> Self {
        match executor {
            Executor::Fast => Self::with_warm_up(simd, WARM_UP_RUNS),
            Executor::Reference => Self {
                pipelines: Arc::new(|sequencer, _| Box::new(Reference::new(sequencer))),
                warm_up: u32::MAX,
            },
        }
    }

    /// A fast engine that compiles a block to host code once it has run `runs` times. Tests use
    /// this to compile every block, or none.
    pub fn with_warm_up(simd: SimdLevel, runs: u32) -> Self {
        Self { pipelines: fast::factory(simd), warm_up: runs }
    }
}

/// Makes an empty pipeline, for a core that has issued this many bundles.
type PipelineFactory = Arc<dyn Fn(Sequencer, u64) -> Box<dyn Pipeline> + Send + Sync>;

/// An executor's instructions in flight. The methods are those of [`Core`].
trait Pipeline: Send {
    fn run(&mut self, state: &mut State, memories: &mut Memories, limit: u64) -> Stop;

    fn set_loop_end(&mut self, loop_end: u32);

    fn program_changed(&mut self) {}

    fn set_stepping(&mut self, _stepping: bool) {}

    fn is_exact(&self, _state: &State) -> bool {
        true
    }
}

/// What a core holds whichever executor runs it.
struct State {
    program: Box<[u8; PROGRAM_BYTES]>,
    registers: Box<RegisterFile>,
    grant: Grant,
    bundles: u64,
    skipped: u64,
    pc: u32,
    /// How many runs make a block hot.
    warm_up: u32,
    /// Present while the core is observed.
    activity: Option<Activity>,
}

/// One core, with its program memory.
///
/// Its only clock is the number of bundles that it has issued. A stall freezes the whole pipeline,
/// so the caller counts stalls and the core never sees them.
pub struct Core {
    engine: Engine,
    state: State,
    pipeline: Box<dyn Pipeline>,
    stepping: bool,
    detail: Detail,
}

impl Core {
    /// A core fresh from reset. `id` is what it reads from `CORE_ID`: column << 16 | row.
    pub fn new(engine: &Engine, id: u32) -> Self {
        let registers = RegisterFile::new(id);
        let pipeline = (engine.pipelines)(Sequencer::new(0, registers.get(Register::LE, 0)), 0);
        let program = Box::new([0; _]);
        let state = State {
            program,
            registers,
            grant: Grant::default(),
            bundles: 0,
            skipped: 0,
            pc: 0,
            warm_up: engine.warm_up,
            activity: None,
        };
        Self { engine: engine.clone(), state, pipeline, stepping: false, detail: Detail::None }
    }

    /// Resets the pipeline and the control, status and loop registers, and starts again at address
    /// 0. Data registers, program memory and the counts of bundles stay.
    pub fn reset(&mut self) {
        self.state.registers.reset();
        self.set_pc(0);
    }

    /// Clears program memory and every register, and resets the core. The counts of bundles stay.
    pub fn wipe(&mut self) {
        self.state.program.fill(0);
        self.state.registers = RegisterFile::new(self.register(Register::CORE_ID, 0));
        self.set_pc(0);
    }

    /// Program memory.
    pub fn program(&self) -> &[u8; PROGRAM_BYTES] {
        &self.state.program
    }

    /// Program memory, to change. This is cheap enough to call for each word.
    pub fn program_mut(&mut self) -> &mut [u8; PROGRAM_BYTES] {
        self.pipeline.program_changed();
        &mut self.state.program
    }

    /// Runs until the core needs the outside, or until [`Core::bundles`] is `limit` at most.
    /// Nothing that happens at `limit` or later is visible yet. With `limit` above
    /// [`Core::bundles`], a run that returns [`Stop::Limit`] has made progress.
    pub fn run(&mut self, mut memories: Memories<'_>, limit: u64) -> Stop {
        self.pipeline.run(&mut self.state, &mut memories, limit)
    }

    /// Answers the request that the last run returned.
    pub fn answer(&mut self, answer: Answer) {
        self.state.grant.answer = Some(answer);
    }

    /// The core's clock: bundles issued since it was made, skipped spins included.
    pub fn bundles(&self) -> u64 {
        self.state.bundles
    }

    /// How many of [`Core::bundles`] were passes of a spin that were skipped, not executed.
    pub fn skipped(&self) -> u64 {
        self.state.skipped
    }

    /// The address of the instruction that caused the last stop; after [`Stop::Limit`], of the next
    /// bundle to issue, or of one near it unless [`Core::is_exact`].
    pub fn pc(&self) -> u32 {
        self.state.pc
    }

    /// Empties the pipeline and goes on at `address`.
    pub fn set_pc(&mut self, address: u32) {
        let sequencer = Sequencer::new(address, self.register(Register::LE, 0));
        self.pipeline = (self.engine.pipelines)(sequencer, self.state.bundles);
        self.set_stepping(self.stepping);
        (self.state.grant, self.state.pc) = (Grant::default(), address);
    }

    /// Word `word` of a register, counting from its low end; zero past its end.
    pub fn register(&self, register: Register, word: usize) -> u32 {
        self.state.registers.get(register, word)
    }

    /// Sets what [`Core::register`] reads. A narrow register keeps only the bits that it has.
    pub fn set_register(&mut self, register: Register, word: usize, value: u32) {
        self.state.registers.set(register, word, value);
        if register == Register::LE {
            self.pipeline.set_loop_end(self.register(register, 0));
        }
    }

    /// Asks the core to keep its registers and [`Core::pc`] exact at every bundle, as a debugger
    /// needs, at a cost in speed. That holds once [`Core::is_exact`] says so, within a block.
    pub fn set_stepping(&mut self, stepping: bool) {
        self.stepping = stepping;
        self.pipeline.set_stepping(stepping || self.detail == Detail::Bundles);
    }

    /// Chooses what the core records in its [`Activity`].
    pub fn set_detail(&mut self, detail: Detail) {
        let activity = self.state.activity.take().unwrap_or_default();
        (self.detail, self.state.activity) = (detail, (detail != Detail::None).then_some(activity));
        self.set_stepping(self.stepping);
    }

    /// What an observed core has done. The caller clears it after each run.
    pub fn activity(&mut self) -> Option<&mut Activity> {
        self.state.activity.as_mut()
    }

    /// Whether registers and [`Core::pc`] are exactly as silicon's would be at [`Core::bundles`].
    pub fn is_exact(&self) -> bool {
        self.pipeline.is_exact(&self.state)
    }
}
