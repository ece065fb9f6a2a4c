//! Python's arrays as the device's buffers, with no copy.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bennu::{Buffer, Device, Fence};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::errors::{of_device, refusal};

/// The bytes of a Python object.
pub(crate) struct Bytes {
    /// A `memoryview`, which keeps them in place. Unlike a `PyBuffer`, any thread can drop it at once.
    _view: Py<PyMemoryView>,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the bytes belong to no thread. As with any DMA, Python code that touches an array while a
// command has it races with that command; the device takes any bytes as mere data.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the view keeps so many contiguous bytes alive.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl AsMut<[u8]> for Bytes {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and they were found writable.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl FromPyObject<'_, '_> for Bytes {
    type Error = PyErr;

    fn extract(object: pyo3::Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let view = PyMemoryView::from(&object)?;
        let bytes = PyBuffer::<u8>::get(&view)?;
        if bytes.readonly() || !bytes.is_c_contiguous() {
            return Err(refusal("a buffer must be writable and contiguous"));
        }
        let start = NonNull::new(bytes.buf_ptr().cast()).unwrap_or(NonNull::dangling());
        Ok(Self { _view: view.unbind(), start, len: bytes.len_bytes() })
    }
}

/// An array's address and size.
pub(crate) type Key = (usize, usize);

/// The arrays that commands have. An array that two commands are given is one buffer, so the driver
/// orders them.
#[derive(Default)]
pub(crate) struct Loans(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    loans: HashMap<Key, Loan>,
    /// When there are so many, it is worth looking for those that nobody has waited for.
    crowd: usize,
}

struct Loan {
    buffer: Buffer,
    fences: VecDeque<Fence>,
}

impl Loan {
    fn is_running(&mut self) -> bool {
        while self.fences.pop_front_if(|it| it.wait_timeout(Duration::ZERO).is_some()).is_some() {}
        !self.fences.is_empty()
    }
}

impl Loans {
    /// Gives `submit` a buffer for each array, and keeps those until its last fence has ended.
    pub fn lend(
        &self,
        device: &Device,
        arrays: Vec<Bytes>,
        submit: impl FnOnce(&[Buffer]) -> PyResult<Vec<Fence>>,
    ) -> PyResult<(Vec<Fence>, Vec<Key>)> {
        let keys = Vec::from_iter(arrays.iter().map(|it| (it.start.addr().get(), it.len)));
        self.settle(&keys);
        let Ledger { loans, crowd } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if loans.len() > *crowd {
            loans.retain(|_, it| it.is_running());
            *crowd = 2 * loans.len();
        }
        let mut buffers = Vec::new();
        for (&key, array) in keys.iter().zip(arrays) {
            let loan = match loans.entry(key) {
                Entry::Occupied(it) => it.into_mut(),
                Entry::Vacant(it) => {
                    let buffer = device.create_buffer_over(array).map_err(of_device)?;
                    it.insert(Loan { buffer, fences: VecDeque::new() })
                }
            };
            buffers.push(loan.buffer.slice(..).map_err(of_device)?);
        }
        let fences = submit(&buffers)?;
        for &key in &keys {
            loans.entry(key).and_modify(|it| it.fences.extend(fences.last().cloned()));
        }
        Ok((fences, keys))
    }

    /// Gives these arrays back, if their commands have ended. On a real NPU, that brings their contents.
    pub fn settle(&self, keys: &[Key]) {
        let loans = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).loans;
        for key in keys {
            if loans.get_mut(key).is_some_and(|it| !it.is_running()) {
                loans.remove(key);
            }
        }
    }
}
