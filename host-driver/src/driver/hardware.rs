//! The running board and its contexts. One thread at a time has it.

use std::collections::BTreeMap;
use std::ops::Range;

use bennu_abi::message::{CreateContext, DestroyContext, MapHostBuffer};
use bennu_abi::pci::HEAP_BYTES;
use bennu_board::Board;
use bennu_regs::Geometry;

use super::hwctx::{HardwareContext, Job};
use super::link::{Link, Mailbox};
use super::{HEAP_HOST_ADDRESS, probe};
use crate::backend::{BoAddress, CuConfig, Hwctx};
use crate::memory::Memory;
use crate::{ContextOptions, DeviceOptions, Error, Executor, Result, Simd};

/// The model time of one turn at the board: a few milliseconds of host time with every core busy.
const SLICE_CYCLES: u64 = 1 << 16;
/// What Linux's driver puts in these fields of a new context.
const ARRAY_TYPE: u32 = 1;
const NORMAL_PRIORITY: u32 = 3;

pub(super) struct Hardware {
    pub link: Link,
    management: Mailbox,
    columns: u8,
    contexts: BTreeMap<Hwctx, HardwareContext>,
    contexts_created: u64,
}

impl Hardware {
    pub fn new(options: &DeviceOptions) -> Result<Self> {
        let mut link = Link::new(Board::new(board_options(options)));
        let (management, columns) = probe::start(&mut link)?;
        let heap = vec![0_u8; HEAP_BYTES as usize];
        link.board.memory().lend(HEAP_HOST_ADDRESS, heap).map_err(Error::device)?;
        Ok(Self { link, management, columns, contexts: BTreeMap::new(), contexts_created: 0 })
    }

    /// Whether any command has not ended.
    pub fn is_busy(&self) -> bool {
        self.contexts.values().any(HardwareContext::is_busy)
    }

    /// Runs the board for a while, and serves its interrupts.
    pub fn run_slice(&mut self) {
        let link = &mut self.link;
        let served = link
            .run(SLICE_CYCLES)
            .and_then(|()| self.contexts.values_mut().try_for_each(|context| context.serve(link)));
        if let Err(error) = served {
            self.fail(error);
        }
    }

    pub fn lend(&mut self, bo: BoAddress, memory: Memory) {
        if let Err(overlap) = self.link.board.memory().lend(bo.0, memory) {
            self.fail(Error::device(overlap));
        }
    }

    pub fn reclaim(&mut self, bo: BoAddress) -> Option<Memory> {
        self.contexts.values_mut().for_each(|context| context.revoke(&mut self.link, bo));
        self.link.board.memory().reclaim(bo.0)
    }

    pub fn create_context(
        &mut self,
        columns: u8,
        chains: BoAddress,
        options: &ContextOptions,
    ) -> Result<Hwctx> {
        let placed = self.place(columns)?;
        // No two contexts start at one column, and address space 0 is the driver's own.
        let pasid = u16::from(placed.start) + 1;
        let request = CreateContext {
            array_type: ARRAY_TYPE,
            start_column: placed.start,
            columns,
            channels: 1,
            pasid,
            priority: NORMAL_PRIORITY,
            ..CreateContext::default()
        };
        let response = self.link.call(&mut self.management, request)?;
        let (id, channel) = (response.context, response.channels[0]);
        let mailbox = Mailbox::new(channel, response.vector.into());
        let mut context = HardwareContext::new(id, pasid, placed, mailbox, chains);

        context.grant(&mut self.link, BoAddress(HEAP_HOST_ADDRESS));
        let heap = MapHostBuffer { context: id, address: HEAP_HOST_ADDRESS, bytes: HEAP_BYTES };
        self.link.call(&mut self.management, heap)?;
        if let Some(cycles) = options.cycle_budget {
            self.link.board.set_cycle_budget(id, cycles);
        }
        self.contexts_created += 1;
        self.contexts.insert(Hwctx(self.contexts_created), context);
        Ok(Hwctx(self.contexts_created))
    }

    pub fn configure(&mut self, hwctx: Hwctx, units: &[CuConfig]) -> Result<()> {
        self.contexts.get_mut(&hwctx).ok_or(Error::Abandoned)?.configure(&mut self.link, units)
    }

    /// Returns the heap object that held the context's chains.
    pub fn destroy_context(&mut self, hwctx: Hwctx) -> Option<BoAddress> {
        let context = self.contexts.remove(&hwctx)?;
        let request = DestroyContext { context: context.id };
        if let Err(error) = self.link.call(&mut self.management, request) {
            self.fail(error);
        }
        Some(context.close(&mut self.link))
    }

    pub fn submit(&mut self, hwctx: Hwctx, job: Job) {
        let Some(context) = self.contexts.get_mut(&hwctx) else {
            return job.end(Err(Error::Abandoned));
        };
        if let Err(error) = context.submit(&mut self.link, job) {
            self.fail(error);
        }
    }

    /// The first free columns. As in Linux, the column without an interface DMA goes only to the widest partition.
    fn place(&self, width: u8) -> Result<Range<u8>> {
        let first = if width == self.columns { 0 } else { Geometry::PHOENIX.first_dma_column };
        let is_free = |column: &u8| !self.contexts.values().any(|it| it.columns.contains(column));
        let free_from = |start| (start..self.columns).take_while(is_free).count() as u8;
        let start = (first..self.columns).find(|&start| free_from(start) >= width);
        start.map(|start| start..start + width).ok_or_else(|| Error::OutOfResources {
            what: "adjacent columns",
            requested: width.into(),
            available: (first..self.columns).map(free_from).max().unwrap_or(0).into(),
        })
    }

    /// Gives up on the device: every command fails, now and later.
    fn fail(&mut self, error: Error) {
        let error = self.link.failure.get_or_insert(error);
        self.contexts.values_mut().for_each(|context| context.fail_all(error));
    }
}

fn board_options(options: &DeviceOptions) -> bennu_board::Options {
    let mut board = bennu_board::Options::default();
    if let Some(executor) = options.executor {
        board.executor = match executor {
            Executor::Fast => bennu_board::Executor::Fast,
            Executor::Reference => bennu_board::Executor::Reference,
        };
    }
    if let Some(simd) = options.simd {
        board.simd = board.simd.min(match simd {
            Simd::Portable => bennu_board::SimdLevel::Portable,
            Simd::Avx2 => bennu_board::SimdLevel::Avx2,
            Simd::Avx512 => bennu_board::SimdLevel::Avx512,
        });
    }
    board.threads = options.threads.map_or(board.threads, usize::from);
    board
}
