//! The memory of buffer objects, as the process sees it.

#![allow(unsafe_code)]

use std::arch::x86_64::{_mm_clflush, _mm_mfence};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{self, NonNull};
use std::{io, slice};

const CACHE_LINE_BYTES: usize = 64;

/// A buffer object's bytes, in the process. Whoever holds it must not look while a command uses the object.
pub(super) struct Mapping {
    base: NonNull<u8>,
    reserved: usize,
    skipped: usize,
    len: usize,
}

// SAFETY: it owns its pages, as a `Box` would.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference only reads.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the first `len` bytes of the object at `offset`, at a multiple of `alignment`: 1, or whole pages.
    pub fn new(node: BorrowedFd, offset: u64, len: usize, alignment: usize) -> io::Result<Self> {
        let reserved = len.max(1) + (alignment - 1);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), reserved, libc::PROT_NONE, flags, -1, 0) };
        let base = mapped(base)?;
        let skipped = base.addr().get().next_multiple_of(alignment) - base.addr().get();
        let mapping = Self { base, reserved, skipped, len };
        let (start, access) = (mapping.start().cast(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_SHARED | libc::MAP_FIXED | libc::MAP_POPULATE;
        let offset = offset.try_into().map_err(io::Error::other)?;
        // SAFETY: it replaces only part of the reservation above.
        mapped(unsafe { libc::mmap(start, len.max(1), access, flags, node.as_raw_fd(), offset) })?;
        Ok(mapping)
    }

    pub fn address(&self) -> u64 {
        self.start() as u64
    }

    fn start(&self) -> *mut u8 {
        self.base.as_ptr().wrapping_add(self.skipped)
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives, and in the process only here.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl AsMut<[u8]> for Mapping {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `as_ref`, and `self` is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the reservation is ours, and no reference into it is left.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.reserved) };
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<NonNull<u8>> {
    NonNull::new(address.cast())
        .filter(|_| address != libc::MAP_FAILED)
        .ok_or_else(io::Error::last_os_error)
}

/// Writes back and drops the processor's cached copies of `bytes`, which start a line. The NPU does not see those.
/// XRT does this itself too, since `SYNC_BO` refuses some kinds of memory.
pub(super) fn flush(bytes: &[u8]) {
    // SAFETY: every x86-64 has both instructions, and each address is that of a live byte.
    unsafe {
        _mm_mfence();
        bytes.chunks(CACHE_LINE_BYTES).for_each(|line| _mm_clflush(line.as_ptr()));
        _mm_mfence();
    }
}
