//! Metacommands.

use bennu::ContextOptions;
use bennu_ops::{Settings, Stage};
use pyo3::prelude::*;

use crate::device::Device;
use crate::errors::of_operator;
use crate::memory::Bytes;
use crate::waiting::Fence;

/// A name, a size, whether it is written, and a type with a shape if it is a tensor.
type Binding = (&'static str, usize, bool, Option<(&'static str, Vec<usize>)>);

#[pyclass(frozen)]
pub(crate) struct Operator(bennu_ops::Operator);

fn stage(executes: bool) -> Stage {
    if executes { Stage::Execution } else { Stage::Initialization }
}

#[pymethods]
impl Operator {
    #[new]
    fn new(py: Python, name: &str, settings: Vec<(String, String)>) -> PyResult<Self> {
        let settings =
            settings.iter().fold(Settings::new(), |all, (name, value)| all.with(name, value));
        py.detach(|| bennu_ops::Operator::create(name, &settings)).map(Self).map_err(of_operator)
    }

    fn bindings(&self, executes: bool) -> Vec<Binding> {
        let bindings = self.0.bindings(stage(executes)).into_iter();
        bindings
            .map(|it| {
                (
                    it.name,
                    it.bytes,
                    it.is_output,
                    it.tensor.map(|it| (it.data_type.name(), it.shape)),
                )
            })
            .collect()
    }

    /// `arrays` has one for each of the stage's bindings.
    fn submit(
        &self,
        py: Python,
        device: &Device,
        executes: bool,
        arrays: Vec<Bytes>,
    ) -> PyResult<Fence> {
        let (Device { device, loans }, stage, mut commands) = (device, stage(executes), None);
        let (fences, arrays) = py.detach(|| {
            loans.lend(device, arrays, |buffers| {
                let names = self.0.bindings(stage).into_iter().map(|it| it.name);
                let bound = Vec::from_iter(names.zip(buffers));
                let prepared = self.0.prepare(stage, device, &ContextOptions::default(), &bound);
                let submission = commands.insert(prepared.map_err(of_operator)?.commands).submit();
                Ok(submission.map_err(of_operator)?.fences().into())
            })
        })?;
        Ok(Fence { fences, arrays, loans: loans.clone(), _owner: Box::new(commands) })
    }
}
