//! The seam beneath the API: the calls of Linux's amdxdna interface, `amdxdna_accel.h`.
//!
//! A backend checks nothing that the API checks, and is asked to close nothing that a command still uses.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::memory::Memory;
use crate::{ContextOptions, Result, Statistics};

/// The address by which commands name a buffer object. It also serves as the object's handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BoAddress(pub u64);

/// Where a buffer object lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BoKind {
    /// `AMDXDNA_BO_SHARE`: host memory, for the array's DMA.
    Shared,
    /// `AMDXDNA_BO_DEV`: part of the heap, for the firmware. It is only ever synced to the device.
    Device,
}

/// A hardware context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hwctx(pub u64);

/// A compute unit: `amdxdna_cu_config`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CuConfig {
    pub pdi: BoAddress,
    pub function: u8,
}

/// What a command's ERT packet says, and the objects that go with it.
#[derive(Debug)]
pub(crate) struct Packet {
    /// The compute unit's index.
    pub unit: u32,
    /// For `ERT_START_NPU`, the address and size of patched control code. `None` is `ERT_START_CU`.
    pub patched_code: Option<(BoAddress, u32)>,
    /// The kernel's arguments.
    pub arguments: Vec<u8>,
    /// The shared objects that the command may reach.
    pub buffers: Vec<BoAddress>,
}

/// A driver for one device.
pub(crate) trait Backend: Send + Sync {
    /// `CREATE_BO` and `GET_BO_INFO`. The host has the contents until it syncs them to the device.
    fn create_bo(&self, kind: BoKind, bytes: usize) -> Result<BoAddress>;
    /// `SYNC_BO`, to the device.
    fn sync_to_device(&self, bo: BoAddress, memory: Memory);
    /// `SYNC_BO`, from the device, which loses its access.
    fn sync_from_device(&self, bo: BoAddress) -> Result<Memory>;
    /// `GEM_CLOSE`.
    fn close_bo(&self, bo: BoAddress);
    /// `CREATE_HWCTX`.
    fn create_hwctx(&self, columns: u8, options: &ContextOptions) -> Result<Hwctx>;
    /// `CONFIG_HWCTX`, with the compute units.
    fn config_hwctx(&self, hwctx: Hwctx, units: &[CuConfig]) -> Result<()>;
    /// `DESTROY_HWCTX`. Commands that have not ended are abandoned.
    fn destroy_hwctx(&self, hwctx: Hwctx);
    /// `EXEC_CMD`. It never waits, and a context's commands end in order.
    fn exec_cmd(&self, hwctx: Hwctx, packet: Arc<Packet>) -> Arc<dyn SyncPoint>;
}

/// A command's point on its context's timeline.
pub(crate) trait SyncPoint: Send + Sync {
    /// How the command ended, if it has.
    fn outcome(&self) -> Option<Result<Statistics>>;
    /// `SYNCOBJ_TIMELINE_WAIT`: returns once the command has ended or the deadline has passed.
    fn wait(&self, deadline: Option<Instant>);
    /// What the command has done so far.
    fn progress(&self) -> Statistics;
}

/// A buffer object that is closed when it is dropped.
pub(crate) struct Bo {
    pub backend: Arc<dyn Backend>,
    pub address: BoAddress,
}

impl Bo {
    pub fn new(backend: &Arc<dyn Backend>, kind: BoKind, bytes: usize) -> Result<Self> {
        Ok(Self { address: backend.create_bo(kind, bytes)?, backend: backend.clone() })
    }

    /// Places `bytes` in the heap.
    pub fn upload(backend: &Arc<dyn Backend>, bytes: Vec<u8>) -> Result<Self> {
        let bo = Self::new(backend, BoKind::Device, bytes.len())?;
        backend.sync_to_device(bo.address, Memory::Vector(bytes));
        Ok(bo)
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        self.backend.close_bo(self.address);
    }
}

impl fmt::Debug for Bo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Bo({:#x})", self.address.0)
    }
}
