//! An application's files.

use bennu::{ControlCode, Parameters, Xclbin};
use pyo3::prelude::*;

use crate::errors::of_device;

/// An xclbin.
#[pyclass(frozen)]
pub(crate) struct Overlay(pub Xclbin);

#[pymethods]
impl Overlay {
    #[new]
    fn new(file: &[u8]) -> PyResult<Self> {
        Xclbin::from_bytes(file).map(Self).map_err(of_device)
    }

    fn kernels(&self) -> Vec<&str> {
        self.0.kernel_names().collect()
    }
}

/// Control code with its parameters.
#[pyclass]
pub(crate) struct Code(pub Parameters);

#[pymethods]
impl Code {
    #[new]
    fn new(file: &[u8]) -> PyResult<Self> {
        Ok(Self(ControlCode::from_bytes(file).map_err(of_device)?.into()))
    }

    fn described(&self, json: &[u8]) -> PyResult<Self> {
        Parameters::from_json(json, &self.0.control_code()).map(Self).map_err(of_device)
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn kernel(&self) -> Option<&str> {
        self.0.kernel_name()
    }

    /// For each buffer its bytes, whether it is read, and whether it is written.
    fn buffers(&self) -> Vec<(u64, bool, bool)> {
        self.0
            .control_code()
            .buffers()
            .iter()
            .map(|it| (it.bytes, it.is_read, it.is_written))
            .collect()
    }

    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|it| it.0).collect()
    }

    fn get(&self, name: &str) -> PyResult<i32> {
        self.0.get(name).map_err(of_device)
    }

    fn set(&mut self, name: &str, value: i64) -> PyResult<()> {
        self.0.set(name, value).map_err(of_device)
    }
}
