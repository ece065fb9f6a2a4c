//! The seam beneath the API: the calls of Linux's amdxdna interface, `amdxdna_accel.h`.
//!
//! A backend checks nothing that the API checks, and is asked to close nothing that a command still uses.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crate::completion::Completion;
use crate::memory::Memory;
use crate::profile::Profile;
use crate::timeline::Signaller;
use crate::{ContextOptions, DeviceInfo, PowerMode, Result, Telemetry, TileStatus};

/// A buffer object, as a backend knows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BoHandle {
    pub kind: BoKind,
    /// The address by which commands name it.
    pub address: u64,
    pub bytes: u64,
}

/// Where a buffer object lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BoKind {
    /// `AMDXDNA_BO_SHARE`: host memory, for the array's DMA.
    Shared,
    /// `AMDXDNA_BO_DEV`: a PDI in a context's heap. It is only ever synced to the device.
    Overlay(Hwctx),
    /// The same, for control code.
    Code(Hwctx),
}

/// A hardware context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hwctx(pub u64);

/// A compute unit: `amdxdna_cu_config`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CuConfig {
    pub pdi: BoHandle,
    pub function: u8,
}

/// One run of a kernel: what an ERT packet says.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    /// The compute unit's index.
    pub unit: u32,
    /// For `ERT_START_NPU`, the patched control code. `None` is `ERT_START_CU`.
    pub patched_code: Option<BoHandle>,
    /// The kernel's arguments.
    pub arguments: Vec<u8>,
}

/// An `ERT_CMD_CHAIN`, and the objects that go with it.
#[derive(Debug)]
pub(crate) struct Packet {
    pub runs: Vec<Run>,
    /// The shared objects that the runs use, each with the addresses in it that they may reach.
    pub buffers: Vec<(BoHandle, Range<u64>)>,
}

/// One submission of a packet.
pub(crate) struct Job {
    pub packet: Arc<Packet>,
    /// Commands of other contexts that must end first, however they end.
    pub after: Vec<Arc<Completion>>,
    pub completion: Arc<Completion>,
}

/// What a queue can be given.
pub(crate) enum Submission {
    /// `AMDXDNA_CMD_SUBMIT_EXEC_BUF`.
    Run(Job),
    /// `AMDXDNA_CMD_SUBMIT_DEPENDENCY`.
    Wait(Arc<Completion>),
    /// `AMDXDNA_CMD_SUBMIT_SIGNAL`.
    Signal(Signaller, u64),
}

/// A driver for one device.
pub(crate) trait Backend: Send + Sync {
    /// `CREATE_BO` and `GET_BO_INFO`. The host has the contents until it syncs them to the device.
    fn create_bo(&self, kind: BoKind, bytes: usize) -> Result<BoHandle>;
    /// `SYNC_BO`, to the device.
    fn sync_to_device(&self, bo: BoHandle, memory: Memory);
    /// `SYNC_BO`, from the device, which loses its access.
    fn sync_from_device(&self, bo: BoHandle) -> Result<Memory>;
    /// Adds a reference that keeps a shared object resident.
    fn pin_bo(&self, bo: BoHandle) -> Result<()>;
    /// Undoes one [`pin_bo`](Self::pin_bo).
    fn unpin_bo(&self, bo: BoHandle);
    /// `GEM_CLOSE`.
    fn close_bo(&self, bo: BoHandle);

    /// `CREATE_HWCTX`.
    fn create_hwctx(&self, name: &str, columns: u8, options: &ContextOptions) -> Result<Hwctx>;
    /// `CONFIG_HWCTX`, with the compute units.
    fn config_hwctx(&self, hwctx: Hwctx, units: Vec<CuConfig>) -> Result<()>;
    /// `DESTROY_HWCTX`. Submissions that have not ended are abandoned.
    fn destroy_hwctx(&self, hwctx: Hwctx);

    /// `EXEC_CMD`. It never waits, and a context's submissions end in order.
    fn exec_cmd(&self, hwctx: Hwctx, submission: Submission);
    /// `SYNCOBJ_TIMELINE_WAIT`: returns once `completion` has ended or the deadline has passed.
    fn wait(&self, completion: &Completion, deadline: Option<Instant>);
    /// `SYNCOBJ_TIMELINE_SIGNAL`: says that the host has ended some completions.
    fn notify(&self);

    /// `GET_INFO`, for what never changes.
    fn info(&self) -> DeviceInfo;
    /// `GET_INFO`, for contexts, clocks, telemetry and the last asynchronous error.
    fn telemetry(&self) -> Result<Telemetry>;
    /// `GET_INFO`, for the array's status.
    fn column_status(&self) -> Result<Vec<TileStatus>>;
    /// `SET_STATE`, for the power mode.
    fn set_power_mode(&self, mode: PowerMode) -> Result<()>;
    /// What the system's suspension does to the device.
    fn suspend(&self) -> Result<()>;
    /// Undoes [`suspend`](Self::suspend).
    fn resume(&self) -> Result<()>;

    /// No call of the kernel's: only the model can profile.
    fn take_profile(&self, _hwctx: Hwctx) -> Option<Profile> {
        None
    }

    /// Breaks something, for a test.
    #[cfg(feature = "fault-injection")]
    fn inject(&self, fault: crate::faults::Fault);
}

/// A buffer object that is closed when it is dropped.
pub(crate) struct Bo {
    pub backend: Arc<dyn Backend>,
    pub handle: BoHandle,
}

impl Bo {
    pub fn new(backend: &Arc<dyn Backend>, kind: BoKind, bytes: usize) -> Result<Self> {
        Ok(Self { handle: backend.create_bo(kind, bytes)?, backend: backend.clone() })
    }

    /// An object that holds `bytes`, on the device.
    pub fn upload(backend: &Arc<dyn Backend>, kind: BoKind, bytes: Vec<u8>) -> Result<Self> {
        let bo = Self::new(backend, kind, bytes.len())?;
        backend.sync_to_device(bo.handle, Memory::Vector(bytes));
        Ok(bo)
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        self.backend.close_bo(self.handle);
    }
}

impl fmt::Debug for Bo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Bo({:#x})", self.handle.address)
    }
}
