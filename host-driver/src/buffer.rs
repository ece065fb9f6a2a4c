//! Data buffers, whose contents belong to the host or to the device, never to both.

use std::fmt;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::backend::{Backend, Bo, BoKind, Hwctx, SyncPoint};
use crate::memory::Memory;
use crate::{Error, Result, lock};

/// Bytes that commands read and write.
///
/// The only way to the contents is a view, and taking one waits for the commands that use the buffer and syncs it.
/// A command keeps its buffers alive, so one can be dropped at any time.
pub struct Buffer {
    pub(crate) shared: Arc<SharedBuffer>,
}

pub(crate) struct SharedBuffer {
    pub bo: Bo,
    pub len: usize,
    state: Mutex<BufferState>,
}

pub(crate) struct BufferState {
    contents: Contents,
    /// The last command of each context that uses the buffer.
    users: Vec<User>,
    /// Why the contents cannot be trusted.
    failure: Option<Error>,
}

enum Contents {
    /// With the host, where each view for reading has a reference.
    Host(Arc<Memory>),
    /// In a view for writing.
    Borrowed,
    Device,
}

struct User {
    hwctx: Hwctx,
    point: Arc<dyn SyncPoint>,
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
        let contents = Contents::Host(Arc::new(memory));
        let state = Mutex::new(BufferState { contents, users: Vec::new(), failure: None });
        Ok(Self { shared: Arc::new(SharedBuffer { bo, len, state }) })
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.shared.len
    }

    /// Whether the size is zero. An empty buffer can hold the place of one that the control code does not use.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the commands that use the buffer, and shows its contents.
    ///
    /// If the last of those commands failed, this returns its error instead, until the buffer is written or
    /// submitted again. [`write`](Self::write) shows what a failed command left behind.
    pub fn read(&self) -> Result<BufferView<'_>> {
        let state = self.shared.settle()?;
        match (&state.failure, &state.contents) {
            (Some(error), _) => Err(error.clone()),
            (None, Contents::Host(memory)) => {
                Ok(BufferView { buffer: self, memory: memory.clone() })
            }
            (None, _) => Err(Error::BufferLost),
        }
    }

    /// Waits for the commands that use the buffer, and lends its contents for changing.
    pub fn write(&mut self) -> Result<BufferViewMut<'_>> {
        let mut state = self.shared.settle()?;
        let Contents::Host(memory) = mem::replace(&mut state.contents, Contents::Borrowed) else {
            return Err(Error::BufferLost);
        };
        state.failure = None;
        Ok(BufferViewMut { buffer: self, memory: Arc::unwrap_or_clone(memory) })
    }
}

impl SharedBuffer {
    pub fn lock(&self) -> MutexGuard<'_, BufferState> {
        lock(&self.state)
    }

    /// Waits until no command uses the buffer, and brings the contents to the host.
    fn settle(&self) -> Result<MutexGuard<'_, BufferState>> {
        let mut state = self.lock();
        while let Some(busy) = state.users.iter().find(|user| user.point.outcome().is_none()) {
            let point = busy.point.clone();
            drop(state);
            point.wait(None);
            state = self.lock();
        }
        if let Contents::Device = state.contents {
            let memory = self.bo.backend.sync_from_device(self.bo.address)?;
            state.contents = Contents::Host(Arc::new(memory));
            let users = mem::take(&mut state.users);
            state.failure = users.iter().find_map(|user| user.point.outcome()?.err());
        }
        Ok(state)
    }
}

impl BufferState {
    /// Whether a view of the contents is alive.
    pub fn is_viewed(&self) -> bool {
        match &self.contents {
            Contents::Host(memory) => Arc::strong_count(memory) > 1,
            Contents::Borrowed => true,
            Contents::Device => false,
        }
    }

    /// Hands the contents to the device, if they are not there already. No view may be alive.
    pub fn sync_to_device(&mut self, bo: &Bo) {
        if let Contents::Host(memory) = mem::replace(&mut self.contents, Contents::Device) {
            bo.backend.sync_to_device(bo.address, Arc::unwrap_or_clone(memory));
        }
    }

    /// Notes that the command at `point` uses the buffer. It ends after the earlier ones of its context.
    pub fn add_user(&mut self, hwctx: Hwctx, point: Arc<dyn SyncPoint>) {
        self.users.retain(|user| user.hwctx != hwctx && user.point.outcome().is_none());
        self.users.push(User { hwctx, point });
    }
}

/// A buffer's contents. While it lives, a command that uses the buffer cannot be submitted.
pub struct BufferView<'a> {
    buffer: &'a Buffer,
    memory: Arc<Memory>,
}

/// A buffer's contents, for changing. While it lives, a command that uses the buffer cannot be submitted.
pub struct BufferViewMut<'a> {
    buffer: &'a Buffer,
    memory: Memory,
}

impl Deref for BufferView<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory
    }
}

impl Deref for BufferViewMut<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory
    }
}

impl DerefMut for BufferViewMut<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory
    }
}

impl Drop for BufferViewMut<'_> {
    fn drop(&mut self) {
        self.buffer.shared.lock().contents = Contents::Host(Arc::new(mem::take(&mut self.memory)));
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Buffer").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for BufferView<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("BufferView").field(self.buffer).finish()
    }
}

impl fmt::Debug for BufferViewMut<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("BufferViewMut").field(self.buffer).finish()
    }
}
