//! Waits that let other threads run, and that answer Ctrl-C.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu::Statistics;
use pyo3::prelude::*;

use crate::errors::of_device;
use crate::memory::{Key, Loans};

/// How long a signal may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// The end of some commands, which run in order.
#[pyclass(frozen)]
pub(crate) struct Fence {
    pub fences: Vec<bennu::Fence>,
    pub loans: Arc<Loans>,
    pub arrays: Vec<Key>,
    /// What the commands would be abandoned without.
    pub _owner: Box<dyn Send + Sync>,
}

#[pymethods]
impl Fence {
    /// Cycles, load cycles and bundles; or None if the commands outlast `timeout`.
    fn wait(&self, py: Python, timeout: Option<f64>) -> PyResult<Option<(u64, u64, u64)>> {
        let timeout = timeout.and_then(|it| Duration::try_from_secs_f64(it.max(0.0)).ok());
        let start = Instant::now();
        let left =
            || timeout.map_or(PATIENCE, |it| it.saturating_sub(start.elapsed()).min(PATIENCE));
        let mut total = Statistics::default();
        for fence in &self.fences {
            let outcome = loop {
                match py.detach(|| fence.wait_timeout(left())) {
                    Some(outcome) => break outcome,
                    None if left().is_zero() => return Ok(None),
                    None => py.check_signals()?,
                }
            };
            py.detach(|| self.loans.settle(&self.arrays));
            total += outcome.map_err(of_device)?;
        }
        Ok(Some((total.cycles, total.load_cycles, total.bundles)))
    }

    fn findings(&self) -> Vec<String> {
        self.fences.iter().flat_map(|it| it.findings()).map(ToString::to_string).collect()
    }
}
