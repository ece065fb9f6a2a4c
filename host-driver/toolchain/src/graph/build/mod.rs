//! From a graph to an application.
//!
//! [`design`] checks the graph and gives every call to a core. Then, for the fewest columns and the
//! deepest queues that fit: [`placement`], [`queues`], [`channels`] and [`routing`] make a [`Plan`];
//! the [`rehearsal`] proves that it runs, or asks for deeper queues; [`program`] compiles the cores;
//! and [`emit`] writes the files.

mod addresses;
mod arbiters;
mod channels;
mod design;
mod emit;
mod externals;
mod flows;
mod fusion;
mod interleave;
mod locks;
mod lowering;
mod memory;
mod placement;
mod program;
mod queues;
mod rates;
mod rehearsal;
mod report;
mod routing;
mod trace;
mod transfers;

use bennu_regs::TileCoord;

use self::addresses::Addresses;
use self::channels::Dma;
use self::design::Design;
use self::flows::Traffic;
use self::locks::Locks;
use self::placement::{Placement, Placer};
use self::queues::{Buffering, Queue, Queueing};
use self::rehearsal::{Outcome, rehearse};
use self::routing::Routes;
use self::transfers::TaskList;
use super::error::{GraphError, Resource, Result, whole};
use super::{Application, Graph};
use crate::Convention;
use crate::kernel::Compiler;
use crate::package::DEVICE;

const WORD: usize = 4;
/// Of every object and block: the width of a vector register.
const ALIGNMENT: usize = 64;
/// The columns that have an interface tile with DMA.
const MAX_COLUMNS: u8 = DEVICE.columns - DEVICE.first_dma_column;
/// What a program is taken to need for its frame and stack, until it has been compiled.
const USUAL_PRIVATE_BYTES: usize = 512;

/// How a graph is built.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The most columns to use; 4 by default. The builder takes the fewest that fit, and calls share
    /// cores only if these have too few.
    pub columns: u8,
    /// Whether adjacent element-wise kernels become one; they do by default.
    pub fusion: bool,
    /// Whether the compiler pipelines inner loops; it does by default.
    pub pipelining: bool,
}

impl Default for BuildOptions {
    fn default() -> Self {
        Self { columns: MAX_COLUMNS, fusion: true, pipelining: true }
    }
}

impl BuildOptions {
    /// Sets [`columns`](Self::columns).
    #[must_use]
    pub fn columns(self, columns: u8) -> Self {
        Self { columns, ..self }
    }

    /// Sets [`fusion`](Self::fusion).
    #[must_use]
    pub fn fusion(self, fusion: bool) -> Self {
        Self { fusion, ..self }
    }

    /// Sets [`pipelining`](Self::pipelining).
    #[must_use]
    pub fn pipelining(self, pipelining: bool) -> Self {
        Self { pipelining, ..self }
    }
}

/// Everything about an application but its programs and addresses.
struct Plan<'a> {
    design: &'a Design<'a>,
    lists: &'a [TaskList],
    placement: &'a Placement,
    queues: Vec<Queue<'a>>,
    locks: Locks,
    traffic: Traffic,
    dmas: Vec<Dma>,
    routes: Routes,
}

impl Graph {
    /// Places, routes, compiles and packs the graph.
    pub fn build(&self) -> Result<Application> {
        self.build_with(&BuildOptions::default())
    }

    /// As [`build`](Self::build), with other options than the usual ones.
    pub fn build_with(&self, options: &BuildOptions) -> Result<Application> {
        self.mistake()?;
        whole(options.columns.into(), 1, || "the number of columns".into())?;
        Resource::Columns.check(None, options.columns, MAX_COLUMNS, || "its options".into())?;
        match self.build_as_it_is(options) {
            // Reads cannot share a core's channel, but what a memory tile sends on can.
            Err(GraphError::Shortage(lack))
                if lack.resource == Resource::InputChannels
                    && lack.tile.is_some_and(|tile| tile.row >= DEVICE.first_compute_row()) =>
            {
                self.with_reads_buffered().build_as_it_is(options).map_err(|_| lack.into())
            }
            result => result,
        }
    }

    fn build_as_it_is(&self, options: &BuildOptions) -> Result<Application> {
        let cores = usize::from(options.columns * DEVICE.compute_rows);
        let design = Design::of(self, cores, options.fusion)?;
        let lists = transfers::task_lists(self)?;
        let placer = Placer::new(&design);
        let widths = placer.least_columns(options.columns)?..=options.columns;
        let mut placements = Vec::new();
        let (mut refusal, mut compiler) = (None, Compiler::default());
        compiler.options.pipelining = options.pipelining;
        for buffering in [Buffering::Ample, Buffering::Double, Buffering::Single] {
            for (at, columns) in widths.clone().enumerate() {
                if placements.len() == at {
                    let placed = placer.place(columns).map_err(|error| refusal = Some(error));
                    placements.push(placed.ok());
                }
                let Some(placement) = &placements[at] else { continue };
                match attempt(&design, &lists, placement, buffering, &mut compiler) {
                    Err(error @ (GraphError::Shortage(_) | GraphError::Deadlock { .. })) => {
                        if is_final(&error) {
                            return Err(error);
                        }
                        refusal = Some(error);
                    }
                    result => return result,
                }
            }
        }
        Err(refusal.expect("there is at least one width"))
    }
}

/// Whether neither more columns nor shallower queues could help.
fn is_final(error: &GraphError) -> bool {
    matches!(error, GraphError::Shortage(it) if it.resource == Resource::ProgramMemory)
}

fn attempt(
    design: &Design,
    lists: &[TaskList],
    placement: &Placement,
    buffering: Buffering,
    compiler: &mut Compiler,
) -> Result<Application> {
    let blocks = |core: usize| {
        let blocks = design.cores[core].node.blocks.iter();
        blocks.map(|block| block.bytes.min(1 << 20).next_multiple_of(ALIGNMENT)).sum::<usize>()
    };
    let private_bytes =
        (0..design.cores.len()).map(|it| blocks(it) + USUAL_PRIVATE_BYTES).collect();
    let mut queueing =
        Queueing { design, placement, buffering, least: Default::default(), private_bytes };
    loop {
        let plan = Plan::new(design, lists, placement, queueing.settle()?)?;
        Addresses::assign(&plan, &[])?;
        let orders = match rehearse(&plan)? {
            Outcome::Runs(orders) => orders,
            Outcome::Needs(depths) => {
                queueing.least.extend(depths);
                continue;
            }
        };
        let programs = (0..design.cores.len()).map(|core| program::compile(&plan, core, compiler));
        let programs: Vec<_> = programs.collect::<Result<_>>()?;
        let mut was_guessed_low = false;
        for (core, (program, guess)) in programs.iter().zip(&mut queueing.private_bytes).enumerate()
        {
            let private = program.private_bytes();
            let bytes = blocks(core) + program.frame_bytes + private;
            was_guessed_low |= bytes > *guess;
            *guess = bytes.max(*guess);
        }
        let addresses = match Addresses::assign(&plan, &programs) {
            Err(_) if was_guessed_low => continue,
            addresses => addresses?,
        };
        let (name, buffers) = (&design.graph.name, report::buffers(&plan));
        let overlay = emit::overlay(&plan, &programs, &addresses)?;
        return Application::new(
            name,
            overlay.to_xclbin(name, Convention::Opcode, buffers.len())?,
            emit::control_code(&plan, &orders)?,
            buffers,
            report::parameters(&plan),
            report::layout(&plan, &programs, &addresses),
        );
    }
}

impl<'a> Plan<'a> {
    fn new(
        design: &'a Design<'a>,
        lists: &'a [TaskList],
        placement: &'a Placement,
        queues: Vec<Queue<'a>>,
    ) -> Result<Self> {
        let locks = Locks::assign(design, placement, &queues)?;
        let mut traffic = Traffic::of(design, placement, &queues);
        let mut dmas = channels::assign(design, &mut traffic)?;
        channels::number(&queues, &traffic, &mut dmas);
        let routes = routing::route(design, placement, &mut traffic, &dmas)?;
        channels::fill(design, &queues, &traffic, &mut dmas)?;
        Ok(Self { design, lists, placement, queues, locks, traffic, dmas, routes })
    }
}

/// The queues in a tile, for a message.
fn queue_names(design: &Design, queues: &[Queue], tile: TileCoord) -> String {
    let name = |queue: &Queue| {
        format!(
            "{} x {} bytes of {}",
            queue.depth,
            queue.bytes,
            design.graph.source_name(queue.source)
        )
    };
    queues.iter().filter(|queue| queue.tile == tile).map(name).collect::<Vec<_>>().join(", ")
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn lcm(a: u64, b: u64) -> u64 {
    (a / gcd(a, b).max(1)).saturating_mul(b)
}
