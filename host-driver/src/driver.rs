//! The in-process driver: it does for the modelled board what Linux's amdxdna does for a real one.

mod engine;
mod hardware;
mod hwctx;
mod link;
mod probe;
mod ranges;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use bennu_abi::message::ComputeUnit;
use bennu_abi::pci::{HEAP_ADDRESS, HEAP_BYTES};

use self::engine::Engine;
use self::hardware::Hardware;
use self::hwctx::{CHAINS_BYTES, Job, Status};
use self::ranges::RangeAllocator;
use crate::backend::{Backend, BoAddress, BoKind, CuConfig, Hwctx, Packet, SyncPoint};
use crate::memory::Memory;
use crate::{ContextOptions, DeviceOptions, Error, Result, Statistics, lock};

/// The heap, as the firmware addresses it.
const HEAP: Range<u64> = HEAP_ADDRESS..HEAP_ADDRESS + HEAP_BYTES;
/// The heap's place among the addresses that the device uses for host memory.
const HEAP_HOST_ADDRESS: u64 = 1 << 32;
/// Shared objects lie here. The addresses are ours, not the process's, so that runs and their messages repeat.
const SHARED: Range<u64> = 1 << 36..1 << 46;
/// The least unmapped space after a shared object, so that a transfer that overruns it faults.
const GUARD_BYTES: u64 = 1 << 28;

pub(crate) struct InProcess {
    engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
    heap: Mutex<RangeAllocator>,
    shared: Mutex<RangeAllocator>,
}

impl InProcess {
    pub fn probe(options: &DeviceOptions) -> Result<Self> {
        let engine = Engine::new(Hardware::new(options)?);
        let served = engine.clone();
        let thread =
            thread::Builder::new().name("bennu-device".into()).spawn(move || served.serve());
        Ok(Self {
            engine,
            thread: Some(thread.map_err(Error::device)?),
            heap: Mutex::new(RangeAllocator::new(HEAP, ComputeUnit::PDI_ALIGNMENT.into())),
            shared: Mutex::new(RangeAllocator::new(SHARED, GUARD_BYTES)),
        })
    }
}

impl Backend for InProcess {
    fn create_bo(&self, kind: BoKind, bytes: usize) -> Result<BoAddress> {
        let requested = bytes as u64;
        let (allocator, guard, what) = match kind {
            BoKind::Device => (&self.heap, 0, "bytes of the heap for overlays and control code"),
            BoKind::Shared => (&self.shared, GUARD_BYTES, "bytes of address space for buffers"),
        };
        let address = lock(allocator).allocate(requested + guard);
        address.map(BoAddress).map_err(|gap| Error::OutOfResources {
            what,
            requested,
            available: gap.saturating_sub(guard),
        })
    }

    fn sync_to_device(&self, bo: BoAddress, memory: Memory) {
        if HEAP.contains(&bo.0) {
            self.engine.post(move |hardware| hardware.link.write_heap(bo.0, &memory));
        } else {
            self.engine.post(move |hardware| hardware.lend(bo, memory));
        }
    }

    fn sync_from_device(&self, bo: BoAddress) -> Result<Memory> {
        self.engine.call(|hardware| hardware.reclaim(bo)).ok_or(Error::BufferLost)
    }

    fn close_bo(&self, bo: BoAddress) {
        if HEAP.contains(&bo.0) {
            lock(&self.heap).free(bo.0);
        } else {
            self.engine.post(move |hardware| drop(hardware.reclaim(bo)));
            lock(&self.shared).free(bo.0);
        }
    }

    fn create_hwctx(&self, columns: u8, options: &ContextOptions) -> Result<Hwctx> {
        let chains = self.create_bo(BoKind::Device, CHAINS_BYTES)?;
        let created =
            self.engine.call(|hardware| hardware.create_context(columns, chains, options));
        created.inspect_err(|_| self.close_bo(chains))
    }

    fn config_hwctx(&self, hwctx: Hwctx, units: &[CuConfig]) -> Result<()> {
        self.engine.call(|hardware| hardware.configure(hwctx, units))
    }

    fn destroy_hwctx(&self, hwctx: Hwctx) {
        if let Some(chains) = self.engine.call(|hardware| hardware.destroy_context(hwctx)) {
            self.close_bo(chains);
        }
    }

    fn exec_cmd(&self, hwctx: Hwctx, packet: Arc<Packet>) -> Arc<dyn SyncPoint> {
        let status = Arc::new(Status::default());
        let job = Job { packet, status: status.clone() };
        self.engine.post(move |hardware| hardware.submit(hwctx, job));
        Arc::new(Point { engine: self.engine.clone(), status })
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        self.engine.stop();
        // Had the thread panicked, it would have said so already.
        self.thread.take().map(JoinHandle::join);
    }
}

struct Point {
    engine: Arc<Engine>,
    status: Arc<Status>,
}

impl SyncPoint for Point {
    fn outcome(&self) -> Option<Result<Statistics>> {
        self.status.outcome.get().cloned()
    }

    fn wait(&self, deadline: Option<Instant>) {
        self.engine.run_until(deadline, || self.status.outcome.get().is_some());
    }

    fn progress(&self) -> Statistics {
        *lock(&self.status.progress)
    }
}
