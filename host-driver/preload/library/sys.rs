//! The little of glibc that the library calls. It is the same on x86-64 and AArch64.

use core::ffi::{c_char, c_int, c_void};

pub const EINTR: c_int = 4;
pub const ENODEV: c_int = 19;
pub const EMFILE: c_int = 24;
pub const EPIPE: c_int = 32;
pub const ENOSYS: c_int = 38;
pub const ECONNRESET: c_int = 104;
pub const O_CLOEXEC: c_int = 0o2_000_000;
pub const AF_UNIX: c_int = 1;
pub const SOCK_SEQPACKET: c_int = 5;
pub const SOL_SOCKET: c_int = 1;
pub const SCM_RIGHTS: c_int = 1;
pub const MSG_CTRUNC: c_int = 0x8;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
pub const PROT_NONE: c_int = 0;
pub const MAP_SHARED: c_int = 0x1;
pub const MAP_PRIVATE: c_int = 0x2;
pub const MAP_FIXED: c_int = 0x10;
pub const MAP_ANONYMOUS: c_int = 0x20;
pub const MAP_LOCKED: c_int = 0x2000;
pub const MAP_FAILED: usize = usize::MAX;
pub const RTLD_NEXT: usize = usize::MAX;

/// `struct sockaddr_un`.
#[repr(C)]
pub struct Address {
    pub family: u16,
    pub name: [u8; 108],
}

/// `struct iovec`.
#[repr(C)]
pub struct Part(pub *mut c_void, pub usize);

/// `struct msghdr`.
#[repr(C)]
pub struct Message {
    pub name: usize,
    pub name_bytes: u32,
    pub parts: *const Part,
    pub part_count: usize,
    pub rights: *mut Rights,
    pub rights_bytes: usize,
    pub flags: c_int,
}

/// A `struct cmsghdr` with room for two descriptors.
#[repr(C)]
pub struct Rights {
    pub bytes: usize,
    pub level: c_int,
    pub kind: c_int,
    pub descriptors: [c_int; 2],
}

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    #[cfg(panic = "abort")]
    pub safe fn abort() -> !;
    pub safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub safe fn socketpair(
        family: c_int,
        kind: c_int,
        protocol: c_int,
        pair: &mut [c_int; 2],
    ) -> c_int;
    pub fn connect(socket: c_int, address: &Address, bytes: u32) -> c_int;
    pub fn getpeername(socket: c_int, address: &mut Address, bytes: &mut u32) -> c_int;
    pub fn sendmsg(socket: c_int, message: &Message, flags: c_int) -> isize;
    pub fn recvmsg(socket: c_int, message: &mut Message, flags: c_int) -> isize;
    pub fn close(descriptor: c_int) -> c_int;
    pub fn munmap(address: usize, bytes: usize) -> c_int;
    pub fn dlsym(library: usize, name: *const c_char) -> *mut c_void;
    /// The first field of `Dl_info` is the file's name.
    pub fn dladdr(address: *const c_void, info: &mut [*mut c_char; 4]) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

pub fn errno() -> c_int {
    // SAFETY: the place is this thread's own.
    unsafe { *__errno_location() }
}

pub fn set_errno(errno: c_int) {
    // SAFETY: as above.
    unsafe { *__errno_location() = errno }
}

/// A descriptor that is closed when it is dropped.
pub struct Owned(pub c_int);

impl Owned {
    pub fn release(self) -> c_int {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { close(self.0) };
    }
}
