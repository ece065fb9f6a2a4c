//! A buffer's bytes without a copy.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use bennu::{Buffer, BufferView, BufferViewMut};

use crate::arguments::{create, free, required};
use crate::buffer::BennuBuffer;
use crate::status::BennuStatus;

/// The host's access to a buffer's own bytes. While it lives, no command that uses the buffer can be submitted.
pub struct BennuMapping {
    data: *mut c_void,
    /// It borrows the buffer, and so is dropped first.
    _view: (Option<BufferView<'static>>, Option<BufferViewMut<'static>>),
    _buffer: Borrowed,
}

/// A `Box` whose contents may be borrowed while it moves.
struct Borrowed(*mut Buffer);

/// Waits for the commands that use the buffer, and maps it. One that is not `writable` fails as
/// bennu_buffer_read() does; one that is excludes all others of the buffer and of its slices.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_buffer_map(
    buffer: Option<&BennuBuffer>,
    writable: bool,
    out: Option<&mut MaybeUninit<*mut BennuMapping>>,
) -> BennuStatus {
    create(out, || {
        let own = Borrowed(Box::into_raw(Box::new(required(buffer, "buffer")?.0.slice(..)?)));
        // SAFETY: nothing else refers to the box, and it outlives the view.
        let buffer = unsafe { &mut *own.0 };
        let (data, _view) = if writable {
            let mut view = buffer.write()?;
            (view.as_mut_ptr(), (None, Some(view)))
        } else {
            let view = buffer.read()?;
            (view.as_ptr().cast_mut(), (Some(view), None))
        };
        Ok(BennuMapping { data: data.cast(), _view, _buffer: own })
    })
}

/// The buffer's first byte, until the mapping is freed; null for a null mapping.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_mapping_data(mapping: Option<&BennuMapping>) -> *mut c_void {
    mapping.map_or(ptr::null_mut(), |mapping| mapping.data)
}

/// Ends the mapping.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_mapping_free(mapping: Option<Box<BennuMapping>>) {
    free(mapping);
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and the view of it has gone.
        drop(unsafe { Box::from_raw(self.0) });
    }
}
