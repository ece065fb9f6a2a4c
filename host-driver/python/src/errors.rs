//! Our errors as the exceptions of `bennu.errors`.

use std::fmt::Display;

use bennu::Error;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(bennu.errors, BennuError);
import_exception!(bennu.errors, InputError);
import_exception!(bennu.errors, Rejected);
import_exception!(bennu.errors, Fault);
import_exception!(bennu.errors, Deadlock);
import_exception!(bennu.errors, Timeout);

/// The caller's mistake.
pub(crate) fn refusal(reason: impl Display) -> PyErr {
    InputError::new_err(reason.to_string())
}

pub(crate) fn of_device(error: Error) -> PyErr {
    let diagnosed = |it: &bennu::Diagnosis| (it.to_string(), it.tiles().to_vec(), it.is_stuck());
    match &error {
        Error::Rejected(it) => Rejected::new_err(diagnosed(it)),
        Error::Fault(it) => Fault::new_err(diagnosed(it)),
        Error::Deadlock(it) => Deadlock::new_err(diagnosed(it)),
        Error::Timeout(it) => Timeout::new_err(diagnosed(it)),
        Error::Abandoned { .. }
        | Error::Cancelled { .. }
        | Error::ColumnsTaken { .. }
        | Error::Device { .. }
        | Error::DeviceUnavailable { .. }
        | Error::Reset { .. }
        | Error::TooManyContexts { .. } => BennuError::new_err(error.to_string()),
        _ => refusal(error),
    }
}

pub(crate) fn of_operator(error: bennu_ops::Error) -> PyErr {
    match error {
        bennu_ops::Error::Device(error) => of_device(error),
        other => refusal(other),
    }
}
