//! The memory of a process that calls. We are its ancestor, which is what Linux asks of whoever looks there.

#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::ptr;

use libc::iovec;
use rustix::io::Errno;
use rustix::process::Pid;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::refusal::{Refusal, Result, refuse};

/// The most elements in any list that a call points to. It is what the kernel allows a command's arguments.
const MAX_LIST: u32 = 4095;

#[derive(Clone, Copy)]
pub struct Process(pub Pid);

impl Process {
    pub fn id(self) -> i64 {
        self.0.as_raw_pid().into()
    }

    pub fn read<T: FromBytes + IntoBytes>(self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read_into(address, value.as_mut_bytes())?;
        Ok(value)
    }

    pub fn read_list<T: FromBytes + IntoBytes>(self, address: u64, count: u32) -> Result<Vec<T>> {
        if count > MAX_LIST {
            refuse!(INVAL, "a list has {count} elements, and the limit is {MAX_LIST}");
        }
        let mut list = Vec::from_iter((0..count).map(|_| T::new_zeroed()));
        self.read_into(address, list.as_mut_bytes())?;
        Ok(list)
    }

    pub fn read_into(self, address: u64, bytes: &mut [u8]) -> Result {
        let ours = iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: of this process's memory, the call writes only `bytes`.
        let moved = unsafe {
            libc::process_vm_readv(
                self.0.as_raw_pid(),
                &ours,
                1,
                &theirs(address, &(0..bytes.len())),
                1,
                0,
            )
        };
        self.check(address, moved, bytes.len())
    }

    pub fn write<T: IntoBytes + Immutable + ?Sized>(self, address: u64, value: &T) -> Result {
        self.write_parts(address, value.as_bytes(), std::slice::from_ref(&(0..size_of_val(value))))
    }

    /// Writes those `parts` of `bytes`, as if all were at `address`.
    pub fn write_parts(self, address: u64, bytes: &[u8], parts: &[Range<usize>]) -> Result {
        parts.chunks(libc::UIO_MAXIOV as usize).try_for_each(|parts| {
            let source = |part: &Range<usize>| iovec {
                iov_base: bytes[part.clone()].as_ptr().cast_mut().cast(),
                iov_len: part.len(),
            };
            let (from, to): (Vec<_>, Vec<_>) =
                parts.iter().map(|it| (source(it), theirs(address, it))).unzip();
            let count = parts.len() as u64;
            // SAFETY: both lists have `count` entries, and this process's memory is only read.
            let moved = unsafe {
                libc::process_vm_writev(
                    self.0.as_raw_pid(),
                    from.as_ptr(),
                    count,
                    to.as_ptr(),
                    count,
                    0,
                )
            };
            self.check(address, moved, parts.iter().map(Range::len).sum())
        })
    }

    fn check(self, address: u64, moved: isize, wanted: usize) -> Result {
        let (error, id) = (io::Error::last_os_error(), self.id());
        if moved < 0 && error.raw_os_error() == Some(libc::ESRCH) {
            return Err(Refusal::quiet(Errno::SRCH));
        }
        if moved < 0 && error.raw_os_error() != Some(libc::EFAULT) {
            refuse!(
                FAULT,
                "cannot reach the memory of process {id}, which takes the right to trace it: {error}"
            );
        }
        if moved != wanted as isize {
            refuse!(FAULT, "process {id} has no {wanted} bytes at {address:#x}");
        }
        Ok(())
    }
}

fn theirs(base: u64, part: &Range<usize>) -> iovec {
    let start = (base as usize).wrapping_add(part.start);
    iovec { iov_base: ptr::without_provenance_mut(start), iov_len: part.len() }
}
