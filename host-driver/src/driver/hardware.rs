//! The board and its contexts. One thread at a time has it.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use bennu_abi::message::DestroyContext;
use bennu_abi::pci::HEAP_BYTES;
use bennu_board::Board;

use super::HZ_A_MHZ;
use super::connection::Space;
use super::hwctx::HardwareContext;
use super::link::Link;
use super::management::Management;
use super::profiler::Profiler;
use super::residency::Residents;
use super::{platform, solver};
use crate::backend::{BoHandle, CuConfig, Hwctx, Submission};
use crate::completion::{Completion, Wakeups};
use crate::memory::Memory;
use crate::{
    ContextInfo, ContextOptions, DeviceInfo, DeviceOptions, Error, Executor, Result, Simd,
    Telemetry, TileStatus,
};

pub(super) struct Hardware {
    pub info: DeviceInfo,
    pub common: Common,
    /// `None` while the board has no power.
    pub management: Option<Management>,
    pub contexts: BTreeMap<Hwctx, HardwareContext>,
    /// What each context starts with.
    profiler: Option<Profiler>,
    contexts_created: u64,
    /// From a request to suspend until the resume. It ends when the power is off.
    pub suspension: Option<Arc<Completion>>,
    /// The slices since the watchdog's last round.
    pub unwatched_slices: u32,
    /// The figures that are kept nowhere else.
    pub telemetry: Telemetry,
}

/// What every context works with.
pub(super) struct Common {
    pub link: Link,
    pub residents: Residents,
    pub wakeups: Wakeups,
    /// How often the firmware has slept on commands, or had to be reset under them, since one last ended.
    pub setbacks: u32,
}

impl Hardware {
    pub fn new(options: &DeviceOptions) -> Result<Self> {
        let mut link = Link::new(match options.clock_mhz {
            Some(mhz) => Board::with_clock(board_options(options), u64::from(mhz) * HZ_A_MHZ),
            None => Board::new(board_options(options)),
        });
        link.printed_findings = options.prints_findings.then(Vec::new);
        if options.log == Some(true) {
            // A reader that has gone away is no reason to stop the device.
            link.board.log_to(|line| drop(writeln!(std::io::stderr(), "{line}")));
        }
        if let Some(path) = &options.firmware {
            platform::lend_image(&mut link, path)?;
        }
        Management::lend_buffers(&mut link)?;
        let mut management = Management::start(&mut link)?;
        let residents = Residents::new(options.residency_budget);
        let mut hardware = Self {
            info: management.describe(&mut link, options.residency_budget)?,
            common: Common { link, residents, wakeups: Wakeups::default(), setbacks: 0 },
            management: Some(management),
            contexts: BTreeMap::new(),
            profiler: Profiler::new(options),
            contexts_created: 0,
            suspension: None,
            unwatched_slices: 0,
            telemetry: Telemetry::default(),
        };
        hardware.set_clocks()?;
        Ok(hardware)
    }

    /// Whether [`run_slice`](Self::run_slice) has anything to do.
    pub fn is_busy(&self) -> bool {
        let has_work = |context: &HardwareContext| context.is_busy() || context.needs_connection();
        self.management.is_some()
            && (self.suspension.is_some() || self.contexts.values().any(has_work))
    }

    /// Moves every queue as far as it can go. What one ends may be what another waits for.
    pub fn dispatch(&mut self) {
        if self.advance_each() {
            while self.advance_each() {}
            let connections = self.contexts.values().filter_map(|it| it.connection.as_ref());
            connections.for_each(|connection| connection.grant_buffers(&mut self.common.link));
        }
    }

    pub fn submit(&mut self, hwctx: Hwctx, submission: Submission) {
        self.context(hwctx).push(submission);
        self.dispatch();
    }

    pub fn lend(&mut self, bo: BoHandle, memory: Memory) {
        if let Err(overlap) = self.common.link.board.memory().lend(bo.address, memory) {
            self.give_up(Error::device(overlap));
        }
    }

    pub fn reclaim(&mut self, bo: BoHandle) -> Option<Memory> {
        self.common.residents.forget(bo);
        self.common.link.board.memory().reclaim(bo.address)
    }

    /// Fills an object in a context's heap.
    pub fn upload(&mut self, hwctx: Hwctx, bo: BoHandle, bytes: &[u8]) {
        self.context(hwctx).space.write(&mut self.common.link, bo.address, bytes);
    }

    pub fn pin(&mut self, bo: BoHandle) -> Result<()> {
        self.common.residents.pin(bo, self.common.link.board.memory())?;
        // A command that waits for room may now have to be told that there will be none.
        self.dispatch();
        Ok(())
    }

    pub fn unpin(&mut self, bo: BoHandle) {
        self.common.residents.unpin(bo);
        self.dispatch();
    }

    /// Gives a context columns and a heap. The firmware hears of it once it has been configured.
    pub fn create_context(
        &mut self,
        name: &str,
        width: u8,
        options: &ContextOptions,
    ) -> Result<Hwctx> {
        let holders: Vec<_> = self.contexts.values().map(|context| &context.info).collect();
        let columns = solver::place(&self.info, &holders, width, options.exclusive)?;
        let mut space = Space { pasid: 1 };
        while self.contexts.values().any(|context| context.space == space) {
            space.pasid += 1;
        }
        self.common.link.lend_zeros(space.pasid, space.heap(), HEAP_BYTES)?;
        self.contexts_created += 1;
        let info = ContextInfo::new(self.contexts_created, name, columns, options);
        let hwctx = Hwctx(info.id);
        let context = HardwareContext::new(info, space, options, self.profiler.clone());
        self.contexts.insert(hwctx, context);
        Ok(hwctx)
    }

    pub fn configure(&mut self, hwctx: Hwctx, units: Vec<CuConfig>) -> Result<()> {
        self.context(hwctx).units = Some(units);
        self.persist(|this| this.connect_all().and_then(|()| this.set_clocks()))
    }

    pub fn destroy_context(&mut self, hwctx: Hwctx) {
        let Some(mut context) = self.contexts.remove(&hwctx) else { return };
        let forgotten = match context.disconnect(&mut self.common, &Error::Abandoned) {
            Some(id) => self.forget_context(id),
            None => Ok(()),
        };
        if let Err(error) = forgotten.and_then(|()| self.set_clocks()) {
            self.restart(&error);
        }
        let memory = self.common.link.board.memory();
        memory.revoke_space(context.space.pasid);
        memory.reclaim::<Vec<u8>>(context.space.heap());
        context.abandon(&mut self.common);
        self.dispatch();
    }

    pub fn telemetry(&mut self) -> Result<Telemetry> {
        self.persist(|this| match this.management {
            Some(_) => this.read_counters().and_then(|_| this.take_errors()),
            None => this.common.link.check(),
        })?;
        Ok(Telemetry {
            is_suspended: self.management.is_none(),
            contexts: self.contexts.values().map(|context| context.info.clone()).collect(),
            resident_bytes: self.common.residents.referenced_bytes(),
            evictions: self.common.residents.evictions(),
            ..self.telemetry.clone()
        })
    }

    pub fn column_status(&mut self) -> Result<Vec<TileStatus>> {
        self.firmware()?;
        let held = self.contexts.values().flat_map(|context| context.info.columns.clone());
        let columns = held.fold(0, |columns, column| columns | 1 << column);
        self.persist(|this| {
            let (management, link) = this.firmware()?;
            management.column_status(link, columns)
        })
    }

    /// The way to the firmware, unless the device is suspended or dead.
    pub fn firmware(&mut self) -> Result<(&mut Management, &mut Link)> {
        self.common.link.check()?;
        Ok((self.management.as_mut().ok_or(Error::Suspended)?, &mut self.common.link))
    }

    /// Tells the firmware of the contexts that it lacks, unless they are to be suspended.
    pub fn connect_all(&mut self) -> Result<()> {
        self.common.link.check()?;
        let (Some(management), None) = (&mut self.management, &self.suspension) else {
            return Ok(());
        };
        (self.contexts.values_mut().filter(|context| context.needs_connection()))
            .try_for_each(|context| context.connect(&mut self.common.link, management))
    }

    /// Has the firmware destroy a context that has been disconnected.
    pub fn forget_context(&mut self, id: u32) -> Result<()> {
        let (management, link) = self.firmware()?;
        management.call(link, DestroyContext { context: id }).map(drop)
    }

    /// Moves each queue by one step, and says whether any did move.
    fn advance_each(&mut self) -> bool {
        let (may_send, mut has_moved) = (self.suspension.is_none(), false);
        for context in self.contexts.values_mut() {
            has_moved |= context.advance(&mut self.common, may_send);
        }
        has_moved
    }

    fn context(&mut self, hwctx: Hwctx) -> &mut HardwareContext {
        self.contexts.get_mut(&hwctx).expect("the API keeps a context for as long as it uses it")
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
    (board.exact, board.jitter) = (options.exact == Some(true), options.jitter);
    board.check = options.check == Some(true);
    board
}
