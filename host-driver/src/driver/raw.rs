//! The driver without the API's checks, for `bennu exec`, whose clients lay out their own heaps and commands.
//! It is no part of the stable API.

use std::ops::Range;
use std::sync::{Arc, Weak};

use bennu_abi::command::{MAX_CHAIN_BYTES, NpuSlot};
use bennu_abi::message::{ComputeUnit, MAX_COMPUTE_UNITS, QueryTileInfo, TileInfo};
use bennu_abi::pci::{HEAP_ADDRESS, HEAP_BYTES};

use super::ranges::RangeAllocator;
use super::{CHAINS, InProcess};
use crate::backend::{
    self, Backend, Bo, BoHandle, BoKind, CuConfig, Hwctx, Job, Packet, Submission,
};
use crate::completion::Completion;
use crate::memory::Memory;
use crate::{ContextOptions, Device, DeviceChoice, DeviceOptions, Error, Fence, Result};

/// The bytes at the start of a heap that the driver uses. No two contexts may share them.
pub const PRIVATE_HEAP_BYTES: usize = (CHAINS.end - HEAP_ADDRESS) as usize;

/// A modelled device.
pub struct Driver(Arc<InProcess>);

/// Memory that the device has, at an address of its own.
pub struct Buffer(Bo);

/// A context with the caller's memory for a heap. Dropping it abandons its commands.
pub struct Context {
    driver: Arc<InProcess>,
    hwctx: Hwctx,
}

/// Hands out the device addresses of a heap, each aligned for an overlay.
pub struct HeapAllocator(RangeAllocator);

/// One run of a compute unit.
pub struct Run {
    /// The unit's index.
    pub unit: u32,
    /// The device addresses of control code that the host has patched.
    pub patched_code: Option<Range<u64>>,
    /// The kernel's arguments.
    pub arguments: Vec<u8>,
}

impl Driver {
    /// Powers up a model, whichever device the options choose. Findings are the caller's to print.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        let options = DeviceOptions { device: Some(DeviceChoice::Model), ..options.clone() };
        let options = DeviceOptions { prints_findings: false, ..options.or_from_environment()? };
        Ok(Self(Arc::new(InProcess::probe(&options)?)))
    }

    /// The same device, for what the API can do.
    pub fn device(&self) -> Device {
        Device { backend: self.0.clone() }
    }

    /// The firmware's description of the array.
    pub fn tile_info(&self) -> Result<TileInfo> {
        self.0.engine.call(|hardware| {
            let (management, link) = hardware.firmware()?;
            management.call(link, QueryTileInfo::default())
        })
    }

    /// Lends the device `memory`, which no context can reach until it is [granted](Context::grant).
    pub fn create_buffer<M>(&self, memory: M) -> Result<Buffer>
    where
        M: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static,
    {
        let bo = Bo::new(&self.device().backend, BoKind::Shared, memory.as_ref().len())?;
        self.0.sync_to_device(bo.handle, Memory::Foreign(Box::new(memory)));
        Ok(Buffer(bo))
    }

    /// Gives a context columns.
    ///
    /// # Panics
    /// If `heap` has not the size of a heap.
    pub fn create_context<M>(
        &self,
        columns: u8,
        options: &ContextOptions,
        heap: M,
    ) -> Result<Context>
    where
        M: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static,
    {
        assert_eq!(heap.as_ref().len() as u64, HEAP_BYTES);
        let name = options.name.as_deref().unwrap_or_default();
        self.0.engine.call(|hardware| {
            let hwctx = hardware.create_context(name, columns, options)?;
            let (space, memory) =
                (hardware.contexts[&hwctx].space, hardware.common.link.board.memory());
            memory.reclaim::<Vec<u8>>(space.heap());
            memory
                .lend(space.heap(), Memory::Foreign(Box::new(heap)))
                .expect("the place was just freed");
            memory.grant(space.pasid, space.heap());
            Ok(Context { driver: self.0.clone(), hwctx })
        })
    }
}

impl Buffer {
    /// The address by which commands name it.
    pub fn address(&self) -> u64 {
        self.0.handle.address
    }
}

impl Context {
    /// The number by which telemetry and errors know it.
    pub fn id(&self) -> u64 {
        self.hwctx.0
    }

    /// Lets its commands reach `buffer` for as long as both live.
    pub fn grant(&self, buffer: &Buffer) {
        let (hwctx, address) = (self.hwctx, buffer.address());
        self.driver.engine.post(move |hardware| {
            let pasid = hardware.contexts[&hwctx].space.pasid;
            hardware.common.link.board.memory().grant(pasid, address);
        });
    }

    /// Names each compute unit's PDI, by its device addresses, and its `functional` value. Call it once, before any
    /// submission.
    pub fn configure(&self, units: &[(Range<u64>, u8)]) -> Result<()> {
        Error::at_most(MAX_COMPUTE_UNITS, "compute units", units.len())?;
        let unit = |(pdi, function): &(Range<u64>, u8)| CuConfig {
            pdi: object(BoKind::Overlay(self.hwctx), pdi),
            function: *function,
        };
        self.driver.config_hwctx(self.hwctx, units.iter().map(unit).collect())
    }

    /// Queues a chain.
    pub fn submit(&self, runs: Vec<Run>) -> Result<Fence> {
        let bytes = runs.iter().map(|run| size_of::<NpuSlot>() + run.arguments.len()).sum();
        Error::at_most(MAX_CHAIN_BYTES as usize, "bytes of commands in one chain", bytes)?;
        let runs = runs.into_iter().map(|Run { unit, patched_code, arguments }| backend::Run {
            unit,
            patched_code: patched_code.map(|code| object(BoKind::Code(self.hwctx), &code)),
            arguments,
        });
        let packet = Arc::new(Packet { runs: runs.collect(), buffers: Vec::new() });
        let completion = Completion::new();
        let job = Job { packet, after: Vec::new(), completion: completion.clone() };
        self.driver.exec_cmd(self.hwctx, Submission::Run(job));
        Ok(Fence { completion, backend: self.driver.clone(), context: Weak::new() })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.driver.engine.call(|hardware| {
            let heap = hardware.contexts[&self.hwctx].space.heap();
            hardware.destroy_context(self.hwctx);
            hardware.common.link.board.memory().reclaim::<Memory>(heap);
        });
    }
}

impl HeapAllocator {
    /// For a heap of `bytes`.
    pub fn new(bytes: u64) -> Self {
        let end = HEAP_ADDRESS + bytes.min(HEAP_BYTES);
        Self(RangeAllocator::compact(CHAINS.end..end.max(CHAINS.end + 1)))
    }

    /// The start of `bytes` free bytes.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64> {
        let what = "bytes of the heap for overlays, control code and cacheable buffers";
        (self.0.allocate(bytes.min(HEAP_BYTES), ComputeUnit::PDI_ALIGNMENT.into()))
            .map_err(|available| Error::OutOfResources { what, requested: bytes, available })
    }

    /// Undoes [`allocate`](Self::allocate).
    pub fn free(&mut self, address: u64) {
        self.0.free(address);
    }
}

fn object(kind: BoKind, addresses: &Range<u64>) -> BoHandle {
    BoHandle { kind, address: addresses.start, bytes: addresses.end - addresses.start }
}
