//! The in-process driver: it does for the modelled board what Linux's amdxdna does for a real one.

mod connection;
pub(crate) mod dump;
mod engine;
mod hardware;
mod hwctx;
#[cfg(feature = "fault-injection")]
mod inject;
mod link;
mod management;
mod platform;
mod power;
mod profiler;
mod ranges;
pub mod raw;
mod recovery;
mod residency;
mod solver;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use bennu_abi::message::ComputeUnit;
use bennu_abi::pci::{HEAP_ADDRESS, HEAP_BYTES};

use self::connection::CHAINS;
use self::engine::Engine;
use self::hardware::Hardware;
use self::ranges::RangeAllocator;
use crate::backend::{Backend, BoHandle, BoKind, CuConfig, Hwctx, Submission};
use crate::completion::Completion;
use crate::memory::Memory;
use crate::profile::Profile;
use crate::{
    ContextOptions, DeviceInfo, DeviceOptions, Error, PowerMode, Result, Telemetry, TileStatus,
    lock,
};

const HZ_A_MHZ: u64 = 1_000_000;

/// What a context's heap has for overlays and control code, as the firmware addresses it.
const HEAP: Range<u64> = CHAINS.end..HEAP_ADDRESS + HEAP_BYTES;
const CODE_ALIGNMENT: u64 = 64;
/// Shared objects lie here. The addresses are ours, not the process's, so that runs and their messages repeat.
const SHARED: Range<u64> = 1 << 36..1 << 46;
/// The least unmapped space after a shared object, so that a transfer that overruns it faults.
const GUARD_BYTES: u64 = 1 << 28;

pub(crate) struct InProcess {
    engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
    info: DeviceInfo,
    heaps: Mutex<BTreeMap<Hwctx, RangeAllocator>>,
    shared: Mutex<RangeAllocator>,
}

impl InProcess {
    pub fn probe(options: &DeviceOptions) -> Result<Self> {
        let hardware = Hardware::new(options)?;
        let info = hardware.info.clone();
        let engine = Engine::new(hardware);
        let served = engine.clone();
        let thread =
            thread::Builder::new().name("bennu-device".into()).spawn(move || served.serve());
        Ok(Self {
            engine,
            thread: Some(thread.map_err(Error::device)?),
            info,
            heaps: Mutex::default(),
            shared: Mutex::new(RangeAllocator::rotating(SHARED)),
        })
    }
}

impl Backend for InProcess {
    fn create_bo(&self, kind: BoKind, bytes: usize) -> Result<BoHandle> {
        let bytes = bytes as u64;
        let short = |what, available| Error::OutOfResources { what, requested: bytes, available };
        let in_heap = |hwctx, alignment| {
            let mut heaps = lock(&self.heaps);
            (heaps.get_mut(&hwctx).ok_or(Error::Abandoned)?.allocate(bytes, alignment))
                .map_err(|gap| short("bytes of the heap for overlays and control code", gap))
        };
        let address = match kind {
            BoKind::Overlay(hwctx) => in_heap(hwctx, ComputeUnit::PDI_ALIGNMENT.into()),
            BoKind::Code(hwctx) => in_heap(hwctx, CODE_ALIGNMENT),
            BoKind::Shared => (lock(&self.shared).allocate(bytes + GUARD_BYTES, GUARD_BYTES))
                .map_err(|gap| gap.saturating_sub(GUARD_BYTES))
                .map_err(|gap| short("bytes of address space for buffers", gap)),
        }?;
        Ok(BoHandle { kind, address, bytes })
    }

    fn sync_to_device(&self, bo: BoHandle, memory: Memory) {
        self.engine.post(move |hardware| match bo.kind {
            BoKind::Shared => hardware.lend(bo, memory),
            BoKind::Overlay(hwctx) | BoKind::Code(hwctx) => hardware.upload(hwctx, bo, &memory),
        });
    }

    fn sync_from_device(&self, bo: BoHandle) -> Result<Memory> {
        self.engine.call(|hardware| hardware.reclaim(bo)).ok_or(Error::BufferLost)
    }

    fn pin_bo(&self, bo: BoHandle) -> Result<()> {
        self.engine.call(|hardware| hardware.pin(bo))
    }

    fn unpin_bo(&self, bo: BoHandle) {
        self.engine.post(move |hardware| hardware.unpin(bo));
    }

    fn close_bo(&self, bo: BoHandle) {
        match bo.kind {
            BoKind::Shared => {
                self.engine.post(move |hardware| drop(hardware.reclaim(bo)));
                lock(&self.shared).free(bo.address);
            }
            BoKind::Overlay(hwctx) | BoKind::Code(hwctx) => {
                lock(&self.heaps).entry(hwctx).and_modify(|heap| heap.free(bo.address));
            }
        }
    }

    fn create_hwctx(&self, name: &str, columns: u8, options: &ContextOptions) -> Result<Hwctx> {
        let hwctx = self.engine.call(|hardware| hardware.create_context(name, columns, options))?;
        lock(&self.heaps).insert(hwctx, RangeAllocator::compact(HEAP));
        Ok(hwctx)
    }

    fn config_hwctx(&self, hwctx: Hwctx, units: Vec<CuConfig>) -> Result<()> {
        self.engine.call(|hardware| hardware.configure(hwctx, units))
    }

    fn destroy_hwctx(&self, hwctx: Hwctx) {
        self.engine.call(|hardware| hardware.destroy_context(hwctx));
        lock(&self.heaps).remove(&hwctx);
    }

    fn exec_cmd(&self, hwctx: Hwctx, submission: Submission) {
        self.engine.post(move |hardware| hardware.submit(hwctx, submission));
    }

    fn wait(&self, completion: &Completion, deadline: Option<Instant>) {
        self.engine.run_until(deadline, || completion.has_ended());
    }

    fn notify(&self) {
        self.engine.post(Hardware::dispatch);
    }

    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn telemetry(&self) -> Result<Telemetry> {
        self.engine.call(Hardware::telemetry)
    }

    fn column_status(&self) -> Result<Vec<TileStatus>> {
        self.engine.call(Hardware::column_status)
    }

    fn set_power_mode(&self, mode: PowerMode) -> Result<()> {
        self.engine.call(|hardware| hardware.set_power_mode(mode))
    }

    fn suspend(&self) -> Result<()> {
        let suspension = self.engine.call(Hardware::suspend)?;
        self.wait(&suspension, None);
        suspension.outcome().and_then(|outcome| outcome.clone().err()).map_or(Ok(()), Err)
    }

    fn resume(&self) -> Result<()> {
        self.engine.call(Hardware::resume)
    }

    fn take_profile(&self, hwctx: Hwctx) -> Option<Profile> {
        self.engine.call(|it| it.contexts.get_mut(&hwctx)?.take_profile(&mut it.common.link))
    }

    #[cfg(feature = "fault-injection")]
    fn inject(&self, fault: crate::faults::Fault) {
        self.engine.post(move |hardware| hardware.inject(fault));
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        self.engine.stop();
        crate::join_unless_current(self.thread.take());
    }
}
