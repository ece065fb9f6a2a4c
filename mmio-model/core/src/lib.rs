//! The AIE2 VLIW core: a reference interpreter and a fast path.

mod memory;
mod stop;

pub use memory::{DataMemory, Memories, Window};
pub use stop::{Answer, Fault, Request, Stop};

/// The size of a core's program memory.
pub const PROGRAM_BYTES: usize = 16 * 1024;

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
pub struct Engine {}

impl Engine {
    /// An engine whose fast path uses `simd`, or the best level below it that the host has.
    pub fn new(_executor: Executor, _simd: SimdLevel) -> Self {
        Self {}
    }
}

/// A level of host SIMD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimdLevel {
    /// Any host.
    Portable,
    /// AVX2.
    Avx2,
    /// AVX-512.
    Avx512,
}

impl SimdLevel {
    /// The best level that this host has.
    pub fn best() -> Self {
        Self::Portable
    }
}

/// One core, with its program memory.
///
/// Its only clock is the number of bundles that it has issued. A stall freezes the whole pipeline,
/// so the caller counts stalls and the core never sees them.
pub struct Core {
    program: Box<[u8; PROGRAM_BYTES]>,
}

impl Core {
    /// A core fresh from reset. `id` is what it reads from `CORE_ID`: column << 16 | row.
    pub fn new(_engine: &Engine, _id: u32) -> Self {
        Self { program: Box::new([0; _]) }
    }

    /// Resets registers and pipeline, and starts again at address 0. Program memory and the counts
    /// of bundles stay.
    pub fn reset(&mut self) {}

    /// Program memory.
    pub fn program(&self) -> &[u8; PROGRAM_BYTES] {
        &self.program
    }

    /// Program memory, to change. This is cheap enough to call for each word.
    pub fn program_mut(&mut self) -> &mut [u8; PROGRAM_BYTES] {
        &mut self.program
    }

    /// Runs until the core needs the outside, or until [`Core::bundles`] is `limit` at most.
    /// Nothing that happens at `limit` or later is visible yet. With `limit` above
    /// [`Core::bundles`], a run that returns [`Stop::Limit`] has made progress.
    pub fn run(&mut self, _memories: Memories<'_>, _limit: u64) -> Stop {
        Stop::Fault(Fault::Unmodelled("execution".into()))
    }

    /// Answers the request that the last run returned.
    pub fn answer(&mut self, _answer: Answer) {}

    /// The core's clock: bundles issued since it was made, skipped spins included.
    pub fn bundles(&self) -> u64 {
        0
    }

    /// How many of [`Core::bundles`] were passes of a spin that were skipped, not executed.
    pub fn skipped(&self) -> u64 {
        0
    }

    /// The address of the instruction that caused the last stop; after [`Stop::Limit`], of the next
    /// bundle to issue.
    pub fn pc(&self) -> u32 {
        0
    }

    /// Empties the pipeline and goes on at `address`.
    pub fn set_pc(&mut self, _address: u32) {}

    /// Word `word` of the register called `name` in assembly, such as `r3`, `wl0` or `crRnd`.

    pub fn register(&self, _name: &str, _word: usize) -> u32 {
        0
    }

    /// Sets what [`Core::register`] reads.
    pub fn set_register(&mut self, _name: &str, _word: usize, _value: u32) {}

    /// Asks the core to keep its registers and [`Core::pc`] exact at every bundle, as a debugger
    /// needs, at a cost in speed. That holds once [`Core::is_exact`] says so, within a block.
    pub fn set_stepping(&mut self, _stepping: bool) {}

    /// Whether registers and [`Core::pc`] are exactly as silicon's would be at [`Core::bundles`].
    pub fn is_exact(&self) -> bool {
        true
    }
}
