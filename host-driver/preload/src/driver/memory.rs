//! Memory that the program and the device share.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use memmap2::MmapMut;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, memfd_create};

use super::refusal::{Result, refuse};

/// An anonymous file that cannot shrink, so that no mapping of it can fault.
pub struct Memory {
    pub file: File,
    pub bytes: u64,
}

impl Memory {
    pub fn zeroed(bytes: u64) -> io::Result<Self> {
        let file =
            File::from(memfd_create("bennu", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.set_len(bytes)?;
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(Self { file, bytes })
    }

    pub fn import(descriptor: OwnedFd) -> Result<Self> {
        if !fcntl_get_seals(&descriptor).is_ok_and(|seals| seals.contains(SealFlags::SHRINK)) {
            refuse!(INVAL, "the descriptor is no buffer that this device has exported");
        }
        let file = File::from(descriptor);
        Ok(Self { bytes: file.metadata()?.len(), file })
    }

    pub fn export(&self) -> io::Result<OwnedFd> {
        self.file.try_clone().map(Into::into)
    }

    pub fn map(&self) -> io::Result<MmapMut> {
        // SAFETY: the file cannot shrink. The program may change the bytes at any time, as it may under a real DMA;
        // they are only ever copied, and each copy is checked after it is made.
        unsafe { MmapMut::map_mut(&self.file) }
    }

    /// A mapping whose first `private_bytes`, rounded up to pages, are zeros that no other mapping sees.
    pub fn map_with_private_start(&self, private_bytes: usize) -> io::Result<MmapMut> {
        let mut mapping = self.map()?;
        let start = &mut mapping[..private_bytes];
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED,
        );
        // SAFETY: the pages that are replaced are within the mapping, which nothing else refers to yet.
        match unsafe { libc::mmap(start.as_mut_ptr().cast(), start.len(), access, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(mapping),
        }
    }
}
