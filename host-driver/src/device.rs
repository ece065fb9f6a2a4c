//! The NPU.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::backend::Backend;
use crate::driver::InProcess;
use crate::memory::Memory;
use crate::{
    Buffer, Context, ContextOptions, DeviceChoice, DeviceInfo, DeviceOptions, Error, PowerMode,
    Result, Telemetry, TileStatus, Timeline, Xclbin,
};

/// A Phoenix NPU: the model, unless a [real one](DeviceChoice) is chosen. Each model that is opened is a separate
/// chip; a clone is the same chip.
///
/// It runs until it and everything made from it have been dropped, and uses no processor time while it is idle.
#[derive(Clone)]
pub struct Device {
    pub(crate) backend: Arc<dyn Backend>,
}

impl Device {
    /// Opens the device that `BENNU_DEVICE` names. By default that powers up a model and boots its firmware.
    pub fn open() -> Result<Self> {
        Self::open_with(&DeviceOptions::default())
    }

    /// As [`open`](Self::open), with settings.
    pub fn open_with(options: &DeviceOptions) -> Result<Self> {
        let options = options.or_from_environment()?;
        let backend = match &options.device {
            Some(DeviceChoice::Node(path)) => open_node(path, &options)?,
            _ => Arc::new(InProcess::probe(&options)?),
        };
        Ok(Self { backend })
    }

    /// Gives an application columns: free ones if there are any, and otherwise some that it shares in time.
    /// A seventh context is refused.
    pub fn create_context(&self, xclbin: &Xclbin) -> Result<Context> {
        self.create_context_with(xclbin, &ContextOptions::default())
    }

    /// As [`create_context`](Self::create_context), with settings.
    pub fn create_context_with(
        &self,
        xclbin: &Xclbin,
        options: &ContextOptions,
    ) -> Result<Context> {
        Context::new(&self.backend, xclbin, options)
    }

    /// A buffer of `bytes` zeros, for any context of this device.
    pub fn create_buffer(&self, bytes: usize) -> Result<Buffer> {
        Buffer::check_size(bytes)?;
        let memory = Memory::zeroed(bytes).ok_or(Error::OutOfResources {
            what: "bytes of host memory",
            requested: bytes as u64,
            available: 0,
        })?;
        Buffer::new(&self.backend, memory)
    }

    /// A buffer that holds `contents`. A `Vec` is taken over, not copied.
    pub fn create_buffer_from(&self, contents: impl Into<Vec<u8>>) -> Result<Buffer> {
        Buffer::new(&self.backend, Memory::Vector(contents.into()))
    }

    /// A buffer over the caller's own `memory`, such as a mapped file or a frame from a pool. Nothing is copied.
    ///
    /// The buffer owns `memory` until [`Buffer::take`] gives it back, so that nothing can free or race it meanwhile.
    /// Its `as_ref` and `as_mut` must always give the same bytes, and must not call this crate.
    pub fn create_buffer_over<M>(&self, memory: M) -> Result<Buffer>
    where
        M: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static,
    {
        Buffer::new(&self.backend, Memory::Foreign(Box::new(memory)))
    }

    /// A counter at 0, for the host and every queue of this device.
    pub fn create_timeline(&self) -> Timeline {
        Timeline::new(&self.backend)
    }

    /// What the device is, and its limits.
    pub fn info(&self) -> DeviceInfo {
        self.backend.info()
    }

    /// Its contexts, clocks and counters, as they are now.
    pub fn telemetry(&self) -> Result<Telemetry> {
        self.backend.telemetry()
    }

    /// The tiles of every column that has a context, by column and then row. Fails while suspended.
    pub fn column_status(&self) -> Result<Vec<TileStatus>> {
        self.backend.column_status()
    }

    /// Chooses the clocks. The mode outlasts a suspension or a restart.
    pub fn set_power_mode(&self, mode: PowerMode) -> Result<()> {
        self.backend.set_power_mode(mode)
    }

    /// Waits for the commands that the firmware has, at most four of each context, and removes the power.
    ///
    /// Other commands, and any that are submitted meanwhile, wait for [`resume`](Self::resume). Contexts and buffers
    /// survive; the tiles' state does not.
    pub fn suspend(&self) -> Result<()> {
        self.backend.suspend()
    }

    /// Boots the firmware again if the device is suspended, and lets the queues go on.
    pub fn resume(&self) -> Result<()> {
        self.backend.resume()
    }
}

fn open_node(path: &Path, options: &DeviceOptions) -> Result<Arc<dyn Backend>> {
    let needs_model = [
        (options.residency_budget.is_some(), "a residency budget"),
        (options.firmware.is_some(), "a firmware image"),
        (options.log == Some(true), "the firmware's log"),
        (options.exact == Some(true), "exact timing"),
        (options.check == Some(true), "checking"),
        (options.profile == Some(true), "profiling"),
        (options.jitter.is_some(), "jitter"),
        (options.clock_mhz.is_some(), "a choice of clock"),
    ];
    if let Some(&(_, what)) = needs_model.iter().find(|(is_asked, _)| *is_asked) {
        return Err(Error::Unsupported { what });
    }
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    let backend = crate::kernel::Amdxdna::open(path).map(|it| Arc::new(it) as Arc<dyn Backend>);
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    let backend = Err("only Linux on x86-64 has the amdxdna driver");
    backend.map_err(|why| Error::DeviceUnavailable { path: path.into(), reason: why.to_string() })
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Device").finish_non_exhaustive()
    }
}
