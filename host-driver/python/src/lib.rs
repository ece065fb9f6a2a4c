//! `bennu._native`, which the Python package wraps. It is no part of that package's API.

mod application;
mod device;
mod errors;
mod graph;
mod kernel;
#[allow(unsafe_code)]
mod memory;
mod operator;
mod waiting;

// This library is also the plugin that ONNX Runtime loads.
use bennu_onnx as _;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::application::{Code, Overlay};
    #[pymodule_export]
    use crate::device::{Context, Device, Profile};
    #[pymodule_export]
    use crate::graph::{Built, Graph, HostBuffer, Stream};
    #[pymodule_export]
    use crate::kernel::Kernel;
    #[pymodule_export]
    use crate::operator::Operator;
    #[pymodule_export]
    use crate::waiting::Fence;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
