//! Data buffers, whose contents belong to the host or to the device, never to both.

mod history;
mod view;

use std::fmt;
use std::mem;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use self::history::Access;
use self::history::History;
pub use self::view::{BufferView, BufferViewMut};
use crate::backend::{Backend, Bo, BoKind};
use crate::memory::Memory;
use crate::{Error, Result, lock};

/// A descriptor cannot start within a word.
const ALIGNMENT: usize = 4;

/// Bytes that the commands of any context of a device read and write.
///
/// The only way to the contents is a view, and taking one waits for the commands that use the buffer and syncs it.
/// A command keeps its buffers alive, so one can be dropped at any time.
pub struct Buffer {
    pub(crate) shared: Arc<SharedBuffer>,
    /// Its part of the allocation.
    pub(crate) bytes: Range<usize>,
}

/// An allocation.
pub(crate) struct SharedBuffer {
    /// Closed before the contents are dropped, which may free its address.
    pub bo: Bo,
    is_foreign: bool,
    state: Mutex<BufferState>,
}

pub(crate) struct BufferState {
    contents: Contents,
    pub history: History,
}

enum Contents {
    /// With the host, where each view for reading has a reference.
    Host(Arc<Memory>),
    /// In a view for writing.
    Borrowed,
    Device,
    /// Back with the caller, for good.
    Taken,
}

impl Buffer {
    /// The size of the largest buffer.
    pub const MAX_BYTES: usize = 1 << 30;

    pub(crate) fn check_size(bytes: usize) -> Result<()> {
        Error::at_most(Self::MAX_BYTES, "bytes in one buffer", bytes)
    }

    pub(crate) fn new(backend: &Arc<dyn Backend>, memory: Memory) -> Result<Self> {
        let len = memory.len();
        Self::check_size(len)?;
        let bo = Bo::new(backend, BoKind::Shared, len)?;
        let is_foreign = matches!(memory, Memory::Foreign(_));
        let contents = Contents::Host(Arc::new(memory));
        let state = Mutex::new(BufferState { contents, history: History::default() });
        Ok(Self { shared: Arc::new(SharedBuffer { bo, is_foreign, state }), bytes: 0..len })
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the size is zero. An empty buffer can hold the place of one that the control code does not use.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A sub-buffer over some of the same bytes, starting at a multiple of 4. A command that is given it gains no
    /// access to the rest.
    ///
    /// The allocation still moves between host and device as one: a view of any part of it waits for the commands
    /// on every part, and stands in the way of their submission and of views for writing.
    pub fn slice(&self, bytes: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.len();
        let start = match bytes.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match bytes.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len || !start.is_multiple_of(ALIGNMENT) {
            return Err(Error::InvalidRange { start, end, len });
        }
        let base = self.bytes.start;
        Ok(Self { shared: self.shared.clone(), bytes: base + start..base + end })
    }

    /// Waits for the commands that use the buffer, and shows its contents.
    ///
    /// If the last command that may have written any of the bytes failed, this returns its error instead.
    /// [`write`](Self::write) shows what a failed command left behind, and forgets the failure.
    pub fn read(&self) -> Result<BufferView<'_>> {
        let state = self.shared.settle()?;
        let memory = state.memory()?.clone();
        state.history.failure(&self.bytes).map_or(Ok(BufferView { buffer: self, memory }), Err)
    }

    /// Waits for the commands that use the buffer, and lends its contents for changing.
    pub fn write(&mut self) -> Result<BufferViewMut<'_>> {
        let mut state = self.shared.settle()?;
        let memory = state.remove_memory(Contents::Borrowed)?;
        state.history.overwrite(self.bytes.clone());
        Ok(BufferViewMut { buffer: self, memory })
    }

    /// Waits for the commands that use the buffer, and gives back all the memory that
    /// [`create_buffer_over`](crate::Device::create_buffer_over) was given, if that was an `M`.
    ///
    /// From then on the buffer and its relatives are [lost](Error::BufferLost). A failed command is reported, and
    /// can be forgotten, as for [`read`](Self::read).
    pub fn take<M: 'static>(&mut self) -> Result<Option<M>> {
        let mut state = self.shared.settle()?;
        if !state.memory()?.is_owned_by::<M>() {
            return Ok(None);
        }
        state.history.failure(&(0..usize::MAX)).map_or(Ok(()), Err)?;
        Ok(state.remove_memory(Contents::Taken)?.into_owner())
    }

    /// Keeps the whole allocation within the device's [budget](crate::DeviceOptions::residency_budget) for as long
    /// as the result lives, so that no command waits for room for it. Fails if there is no room now.
    ///
    /// Commands need no such call: each makes its buffers resident while the device has it.
    pub fn make_resident(&self) -> Result<Residency> {
        let Bo { backend, handle } = &self.shared.bo;
        backend.pin_bo(*handle)?;
        Ok(Residency { buffer: self.shared.clone() })
    }
}

impl SharedBuffer {
    pub fn lock(&self) -> MutexGuard<'_, BufferState> {
        lock(&self.state)
    }

    /// Waits until no command uses the allocation, and brings the contents to the host.
    fn settle(&self) -> Result<MutexGuard<'_, BufferState>> {
        let mut state = self.lock();
        while let Some(command) = state.history.busy() {
            drop(state);
            self.bo.backend.wait(&command, None);
            state = self.lock();
        }
        if let Contents::Device = state.contents {
            let memory = self.bo.backend.sync_from_device(self.bo.handle)?;
            state.contents = Contents::Host(Arc::new(memory));
        }
        Ok(state)
    }
}

impl Drop for SharedBuffer {
    /// Fetches the caller's memory, so that its destructor runs here and not within the driver.
    fn drop(&mut self) {
        if self.is_foreign && matches!(self.lock().contents, Contents::Device) {
            drop(self.bo.backend.sync_from_device(self.bo.handle));
        }
    }
}

impl BufferState {
    /// Fails unless the device may have the contents, as a command's buffer of this `index`.
    pub fn check_available(&self, index: usize) -> Result<()> {
        match &self.contents {
            Contents::Device => Ok(()),
            Contents::Host(memory) if Arc::strong_count(memory) == 1 => Ok(()),
            Contents::Host(_) | Contents::Borrowed => Err(Error::BufferInUse { index }),
            Contents::Taken => Err(Error::BufferLost),
        }
    }

    /// Hands the contents to the device, if the host has them.
    pub fn sync_to_device(&mut self, bo: &Bo) {
        if let Ok(memory) = self.remove_memory(Contents::Device) {
            bo.backend.sync_to_device(bo.handle, memory);
        }
    }

    fn memory(&self) -> Result<&Arc<Memory>> {
        match &self.contents {
            Contents::Host(memory) => Ok(memory),
            Contents::Borrowed => Err(Error::BufferViewed),
            Contents::Device | Contents::Taken => Err(Error::BufferLost),
        }
    }

    /// Takes the contents from the host, unless they are in a view, and notes where they are going.
    fn remove_memory(&mut self, destination: Contents) -> Result<Memory> {
        self.memory()?;
        let Contents::Host(memory) = &mut self.contents else { return Err(Error::BufferLost) };
        let memory = mem::take(Arc::get_mut(memory).ok_or(Error::BufferViewed)?);
        self.contents = destination;
        Ok(memory)
    }
}

/// One reference that keeps a buffer resident. [`Buffer::make_resident`] makes it, and dropping it gives it up.
#[must_use = "the buffer stays resident only while this lives"]
pub struct Residency {
    buffer: Arc<SharedBuffer>,
}

impl Drop for Residency {
    fn drop(&mut self) {
        self.buffer.bo.backend.unpin_bo(self.buffer.bo.handle);
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Buffer").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Residency {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Residency").field("bytes", &self.buffer.bo.handle.bytes).finish()
    }
}
