//! The NPU.

use std::fmt;
use std::sync::Arc;

use crate::backend::Backend;
use crate::driver::InProcess;
use crate::memory::Memory;
use crate::{Buffer, Context, ContextOptions, DeviceOptions, Error, Result, Xclbin};

/// A modelled Phoenix NPU. Each one that is opened is a separate chip; a clone is the same chip.
///
/// It runs until it and everything made from it have been dropped, and uses no processor time while it is idle.
#[derive(Clone)]
pub struct Device {
    backend: Arc<dyn Backend>,
}

impl Device {
    /// Powers up a device and boots its firmware.
    pub fn open() -> Result<Self> {
        Self::open_with(&DeviceOptions::default())
    }

    /// As [`open`](Self::open), with a say in how the model computes.
    pub fn open_with(options: &DeviceOptions) -> Result<Self> {
        Ok(Self { backend: Arc::new(InProcess::probe(&options.or_from_environment()?)?) })
    }

    /// Gives an application columns of its own. Fails if too few are free.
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
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Device").finish_non_exhaustive()
    }
}
