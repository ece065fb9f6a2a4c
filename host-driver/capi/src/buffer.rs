//! Data buffers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use bennu::Buffer;

use crate::arguments::{array, create, free, give, required};
use crate::device::BennuDevice;
use crate::status::{BennuStatus, Failure, Result, guard};

/// Where a slice can start.
const ALIGNMENT: usize = 4;

/// Bytes that the commands of any context of a device read and write.
pub struct BennuBuffer(pub(crate) Buffer);

/// Makes a buffer of `size` zeros.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_buffer_create(
    device: Option<&BennuDevice>,
    size: usize,
    out: Option<&mut MaybeUninit<*mut BennuBuffer>>,
) -> BennuStatus {
    create(out, || Ok(BennuBuffer(required(device, "device")?.0.create_buffer(size)?)))
}

/// Makes a sub-buffer over `size` of the same bytes, from an `offset` that is a multiple of 4.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_buffer_slice(
    buffer: Option<&BennuBuffer>,
    offset: usize,
    size: usize,
    out: Option<&mut MaybeUninit<*mut BennuBuffer>>,
) -> BennuStatus {
    create(out, || {
        Ok(BennuBuffer(required(buffer, "buffer")?.0.slice(offset..offset.saturating_add(size))?))
    })
}

/// The buffer's size in bytes.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_buffer_size(
    buffer: Option<&BennuBuffer>,
    out: Option<&mut MaybeUninit<usize>>,
) -> BennuStatus {
    give(out, || Ok(required(buffer, "buffer")?.0.len()))
}

/// Waits for the commands that use the buffer, and copies `size` bytes into it at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_buffer_write(
    buffer: Option<&BennuBuffer>,
    offset: usize,
    bytes: *const c_void,
    size: usize,
) -> BennuStatus {
    guard(|| {
        let mut part = required(buffer, "buffer")?.words_of(offset, size)?;
        // SAFETY: the header asks for so many bytes.
        let bytes = unsafe { array(bytes.cast(), size, "bytes") }?;
        part.write()?[offset % ALIGNMENT..].copy_from_slice(bytes);
        Ok(())
    })
}

/// Waits for the commands that use the buffer, and copies `size` bytes out of it from `offset`. If the last command
/// that may have written them failed, this fails as it did.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_buffer_read(
    buffer: Option<&BennuBuffer>,
    offset: usize,
    bytes: *mut c_void,
    size: usize,
) -> BennuStatus {
    guard(|| {
        let part = required(buffer, "buffer")?.words_of(offset, size)?;
        required((size == 0 || !bytes.is_null()).then_some(()), "bytes")?;
        let view = part.read()?;
        // SAFETY: the header asks for room for `size` bytes, and the view has so many from there.
        unsafe { bytes.cast::<u8>().copy_from(view[offset % ALIGNMENT..].as_ptr(), size) };
        Ok(())
    })
}

/// Frees the handle. Commands, slices and mappings keep the bytes for as long as they need them.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_buffer_free(buffer: Option<Box<BennuBuffer>>) {
    free(buffer);
}

impl BennuBuffer {
    /// The slice that ends with these bytes, and starts with the word of the first.
    fn words_of(&self, offset: usize, size: usize) -> Result<Buffer> {
        let len = self.0.len();
        match offset.checked_add(size) {
            Some(end) if end <= len => Ok(self.0.slice(offset - offset % ALIGNMENT..end)?),
            _ => Err(Failure::invalid(format!(
                "{size} bytes at {offset} are not within a buffer of {len}"
            ))),
        }
    }
}
