//! The functions that take a descriptor of the node.

use core::ffi::{c_int, c_void};
use core::mem::offset_of;

use crate::sys::{self, Address, Message, Owned, Part, Rights};
use crate::{linker, wire};

/// The type of DRM's requests, and the numbers of those that need more than passing on.
const DRM: u8 = b'd';
const PRIME_FD_TO_HANDLE: u8 = 0x2e;
const SYNCOBJ_FD_TO_HANDLE: u8 = 0xc2;
const SYNCOBJ_TIMELINE_WAIT: u8 = 0xca;
/// Which 32-bit word of an argument holds a descriptor that is imported or exported.
const DESCRIPTOR_WORD: usize = 2;

/// The server's address, which is abstract and named after the library's folder, and its length.
fn server() -> (Address, u32) {
    let name = linker::folder().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let mut address = Address { family: sys::AF_UNIX as u16, name: [0; _] };
    address.name[1..][..name.len()].copy_from_slice(name);
    (address, (offset_of!(Address, name) + 1 + name.len()) as u32)
}

pub fn open(flags: c_int) -> c_int {
    let socket = sys::socket(sys::AF_UNIX, sys::SOCK_SEQPACKET | flags & sys::O_CLOEXEC, 0);
    if socket < 0 {
        return -1;
    }
    let (socket, (address, bytes)) = (Owned(socket), server());
    // SAFETY: `bytes` are within the address.
    match retry(|| unsafe { sys::connect(socket.0, &address, bytes) } as isize) {
        Ok(_) => socket.release(),
        Err(_) => {
            drop(socket);
            fail(sys::ENODEV, -1)
        }
    }
}

fn is_node(descriptor: c_int) -> bool {
    let (mut peer, mut bytes) = (Address { family: 0, name: [0; _] }, size_of::<Address>() as u32);
    let errno = sys::errno();
    // SAFETY: the address has room for `bytes`.
    let has_peer = unsafe { sys::getpeername(descriptor, &mut peer, &mut bytes) } == 0;
    sys::set_errno(errno);
    has_peer && peer.name == server().0.name
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: usize, argument: *mut c_void) -> c_int {
    let [number, kind, size_low, size_high, ..] = request.to_le_bytes();
    // SAFETY: the caller gives an argument of the size that the request says.
    unsafe {
        if kind != DRM || !is_node(descriptor) {
            return call_next!(ioctl(descriptor => c_int, request => usize, argument => *mut c_void) -> c_int, or -1);
        }
        let bytes = usize::from(u16::from_le_bytes([size_low, size_high & 0x3f]));
        let field = argument.cast::<c_int>().wrapping_add(DESCRIPTOR_WORD);
        let has_field = !argument.is_null() && bytes > DESCRIPTOR_WORD * size_of::<c_int>();
        let imports = has_field && matches!(number, PRIME_FD_TO_HANDLE | SYNCOBJ_FD_TO_HANDLE);
        match call(descriptor, request as u32, Part(argument, bytes), imports.then(|| *field)) {
            Ok(Some(exported)) if has_field => *field = exported.release(),
            Ok(_) => {}
            Err(errno) => return fail(errno, -1),
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: usize,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> usize {
    // SAFETY: the caller keeps the contract of `mmap`. Any place that it did not choose is one reserved here.
    unsafe {
        if flags & sys::MAP_SHARED == 0 || !is_node(file) {
            return next_mmap(at, bytes, access, flags, file, offset);
        }
        // The driver knows where its objects are mapped, so the place is settled first.
        let reserving = flags & sys::MAP_FIXED | sys::MAP_PRIVATE | sys::MAP_ANONYMOUS;
        let at = next_mmap(at, bytes, sys::PROT_NONE, reserving, -1, 0);
        if at == sys::MAP_FAILED {
            return at;
        }
        let mut map: wire::Map = [offset, bytes as u64, at as u64];
        match call(file, wire::MAP, Part(map.as_mut_ptr().cast(), size_of_val(&map)), None) {
            Ok(Some(object)) => {
                // XRT locks more than most users may, and the model does not need it to.
                let flags = flags & !sys::MAP_LOCKED | sys::MAP_FIXED;
                next_mmap(at, bytes, access, flags, object.0, 0)
            }
            failure => {
                sys::munmap(at, bytes);
                fail(failure.err().unwrap_or(sys::ENODEV), sys::MAP_FAILED)
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: usize,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> usize {
    // SAFETY: with 64-bit words the two are one function.
    unsafe { mmap(at, bytes, access, flags, file, offset) }
}

/// # Safety
/// As for `mmap`.
unsafe fn next_mmap(
    at: usize,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe {
        call_next!(
            mmap(at => usize, bytes => usize, access => c_int, flags => c_int, file => c_int, offset => u64) -> usize,
            or sys::MAP_FAILED
        )
    }
}

/// Has the server answer a request, and returns the descriptor that came with the answer.
///
/// # Safety
/// The answer overwrites `argument`.
unsafe fn call(
    node: c_int,
    mut request: u32,
    argument: Part,
    imported: Option<c_int>,
) -> Result<Option<Owned>, c_int> {
    let mut pair = [-1; 2];
    if sys::socketpair(sys::AF_UNIX, sys::SOCK_SEQPACKET | sys::O_CLOEXEC, 0, &mut pair) < 0 {
        return Err(sys::errno());
    }
    let [ours, theirs] = pair.map(Owned);
    let with = |count: usize| offset_of!(Rights, descriptors) + count * size_of::<c_int>();
    let mut rights = Rights {
        bytes: with(1 + usize::from(imported.is_some())),
        level: sys::SOL_SOCKET,
        kind: sys::SCM_RIGHTS,
        descriptors: [theirs.0, imported.unwrap_or(-1)],
    };
    // As in the kernel, a signal ends a wait and nothing else.
    let is_interruptible = request as u8 == SYNCOBJ_TIMELINE_WAIT;
    let parts = [Part((&raw mut request).cast(), size_of::<u32>()), argument];
    let mut message = Message {
        name: 0,
        name_bytes: 0,
        parts: parts.as_ptr(),
        part_count: parts.len(),
        rights: &raw mut rights,
        rights_bytes: size_of::<Rights>(),
        flags: 0,
    };
    // SAFETY: all that the message points to outlives the call.
    retry(|| unsafe { sys::sendmsg(node, &message, sys::MSG_NOSIGNAL) })?;
    drop(theirs);

    // SAFETY: likewise. The reply's `errno` takes the place of the request.
    let mut receive = || unsafe { sys::recvmsg(ours.0, &mut message, sys::MSG_CMSG_CLOEXEC) };
    match if is_interruptible { checked(receive()) } else { retry(receive) }? {
        0 => Err(sys::ENODEV),
        _ if request != 0 => Err(request as c_int),
        _ if message.flags & sys::MSG_CTRUNC != 0 => Err(sys::EMFILE),
        _ => Ok((message.rights_bytes >= with(1)).then(|| Owned(rights.descriptors[0]))),
    }
}

fn checked(result: isize) -> Result<usize, c_int> {
    usize::try_from(result).map_err(|_| match sys::errno() {
        sys::EPIPE | sys::ECONNRESET => sys::ENODEV,
        errno => errno,
    })
}

fn retry(mut call: impl FnMut() -> isize) -> Result<usize, c_int> {
    loop {
        match checked(call()) {
            Err(sys::EINTR) => {}
            result => return result,
        }
    }
}

fn fail<T>(errno: c_int, result: T) -> T {
    sys::set_errno(errno);
    result
}
