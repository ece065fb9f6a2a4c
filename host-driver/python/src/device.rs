//! Devices, contexts and profiles.

use std::sync::Arc;

use bennu::{ContextOptions, DeviceOptions};
use pyo3::prelude::*;

use crate::application::{Code, Overlay};
use crate::errors::of_device;
use crate::memory::{Bytes, Loans};
use crate::waiting::Fence;

#[pyclass(frozen)]
pub(crate) struct Device {
    pub device: bennu::Device,
    pub loans: Arc<Loans>,
}

#[pymethods]
impl Device {
    #[new]
    fn new(
        name: Option<&str>,
        exact: Option<bool>,
        check: Option<bool>,
        profile: Option<bool>,
    ) -> PyResult<Self> {
        let mut options = DeviceOptions::default();
        options.device = name.map(str::parse).transpose().map_err(of_device)?;
        (options.exact, options.check, options.profile) = (exact, check, profile);
        Ok(Self {
            device: bennu::Device::open_with(&options).map_err(of_device)?,
            loans: Arc::default(),
        })
    }
}

#[pyclass(frozen)]
pub(crate) struct Context {
    device: Py<Device>,
    context: Arc<bennu::Context>,
    kernel: bennu::Kernel,
}

#[pymethods]
impl Context {
    #[new]
    fn new(
        py: Python,
        device: Py<Device>,
        overlay: &Overlay,
        kernel: Option<&str>,
        cycle_budget: Option<u64>,
    ) -> PyResult<Self> {
        let mut options = ContextOptions::default();
        options.cycle_budget = cycle_budget;
        let owner = &device.get().device;
        let context =
            py.detach(|| owner.create_context_with(&overlay.0, &options)).map_err(of_device)?;
        let kernel = kernel.map_or_else(|| context.default_kernel(), |it| context.kernel(it));
        Ok(Self { kernel: kernel.map_err(of_device)?, context: context.into(), device })
    }

    fn submit(&self, py: Python, code: &Code, arrays: Vec<Bytes>) -> PyResult<Fence> {
        let (Device { device, loans }, code) = (self.device.get(), code.0.control_code());
        let (fences, arrays) = py.detach(|| {
            loans.lend(device, arrays, |buffers| {
                let command =
                    self.kernel.command(&code).buffers(buffers).build().map_err(of_device)?;
                Ok(vec![self.context.queue().submit(&command).map_err(of_device)?])
            })
        })?;
        Ok(Fence { fences, arrays, loans: loans.clone(), _owner: Box::new(self.context.clone()) })
    }

    fn take_profile(&self, py: Python, title: &str) -> Option<Profile> {
        py.detach(|| self.context.take_profile()).map(|it| Profile(it.with_title(title)))
    }
}

#[pyclass(frozen)]
pub(crate) struct Profile(bennu::profile::Profile);

#[pymethods]
impl Profile {
    fn cycles(&self) -> u64 {
        self.0.cycles()
    }

    fn bottleneck(&self) -> Option<String> {
        self.0.bottleneck().map(|it| it.to_string())
    }

    fn html(&self) -> String {
        self.0.to_html()
    }

    fn trace(&self) -> String {
        self.0.to_trace()
    }
}
