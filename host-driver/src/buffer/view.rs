//! The host's access to a buffer's bytes.

use std::fmt;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{Buffer, Contents};
use crate::memory::Memory;

/// A buffer's contents. While it lives, a command that uses the buffer cannot be submitted.
pub struct BufferView<'a> {
    pub(super) buffer: &'a Buffer,
    pub(super) memory: Arc<Memory>,
}

/// A buffer's contents, for changing. While it lives, a command that uses the buffer cannot be submitted.
pub struct BufferViewMut<'a> {
    pub(super) buffer: &'a Buffer,
    pub(super) memory: Memory,
}

impl Deref for BufferView<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.buffer.bytes.clone()]
    }
}

impl Deref for BufferViewMut<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.buffer.bytes.clone()]
    }
}

impl DerefMut for BufferViewMut<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.buffer.bytes.clone()]
    }
}

impl Drop for BufferViewMut<'_> {
    fn drop(&mut self) {
        self.buffer.shared.lock().contents = Contents::Host(Arc::new(mem::take(&mut self.memory)));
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
