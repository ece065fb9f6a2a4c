//! The functions that take a path.

use core::ffi::{CStr, c_char, c_int};

use crate::{linker, node, wire};

/// Room for the folder and a path of sysfs. It is on the caller's stack, which may be small.
type Room = [u8; 1024];

/// The path to use in place of `path`.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn redirect(path: *const c_char, room: &mut Room) -> *const c_char {
    // SAFETY: the caller vouches for it.
    let Some(asked) = (unsafe { bytes_of(path) }) else { return path };
    let is_beneath =
        |top: &&str| matches!(asked.strip_prefix(top.as_bytes()), Some([] | [b'/', ..]));
    if !wire::PATHS.iter().any(is_beneath) || linker::folder().len() + asked.len() >= room.len() {
        return path;
    }
    let whole = linker::folder().iter().chain(asked).chain(&[0]);
    room.iter_mut().zip(whole).for_each(|(place, &byte)| *place = byte);
    room.as_ptr().cast()
}

/// # Safety
/// `path` is null or a C string that outlives the result.
unsafe fn bytes_of<'a>(path: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes())
}

/// Defines functions that pass on all but their path. Every argument travels in a register of its own, a variadic
/// one too, so each is taken as a word. One with `flags` opens the node, if that is the path.
macro_rules! redirected {
    ($(
        $result:ty, or $failure:expr => { $($name:ident[$($before:ident)*][$($after:ident)*] $(opens $flags:ident)?;)* }
    )*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($before: usize,)* path: *const c_char $(, $after: usize)*) -> $result {
            // SAFETY: the caller keeps the function's contract, and the new path outlives the call.
            unsafe {
                $(if bytes_of(path) == Some(wire::NODE.as_bytes()) {
                    return node::open($flags as c_int);
                })?
                let mut room = [0; _];
                let path = redirect(path, &mut room);
                call_next!(
                    $name($($before => usize,)* path => *const c_char $(, $after => usize)*) -> $result, or $failure
                )
            }
        }
    )*)*};
}

redirected! {
    c_int, or -1 => {
        open[][flags mode] opens flags;
        open64[][flags mode] opens flags;
        __open_2[][flags] opens flags;
        __open64_2[][flags] opens flags;
        openat[folder][flags mode] opens flags;
        openat64[folder][flags mode] opens flags;
        __openat_2[folder][flags] opens flags;
        __openat64_2[folder][flags] opens flags;
        stat[][status];
        stat64[][status];
        lstat[][status];
        lstat64[][status];
        fstatat[folder][status flags];
        fstatat64[folder][status flags];
        statx[folder][flags mask status];
        __xstat[version][status];
        __xstat64[version][status];
        __lxstat[version][status];
        __lxstat64[version][status];
        __fxstatat[version folder][status flags];
        __fxstatat64[version folder][status flags];
        access[][mode];
        eaccess[][mode];
        euidaccess[][mode];
        faccessat[folder][mode flags];
    }
    isize, or -1 => {
        readlink[][target bytes];
        readlinkat[folder][target bytes];
        getxattr[][name value bytes];
        lgetxattr[][name value bytes];
        listxattr[][list bytes];
        llistxattr[][list bytes];
    }
    usize, or 0 => {
        fopen[][mode];
        fopen64[][mode];
        opendir[][];
    }
}

/// Defines functions that resolve a path, and give the result without the library's folder.
macro_rules! resolving {
    ($($name:ident[$($after:ident)*];)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(asked: *const c_char $(, $after: usize)*) -> *mut c_char {
            let mut room = [0; _];
            // SAFETY: the caller keeps the function's contract. The result is null or a C string that is the
            // caller's to change, and it only gets shorter.
            unsafe {
                let path = redirect(asked, &mut room);
                let result = call_next!(
                    $name(path => *const c_char $(, $after => usize)*) -> *mut c_char, or core::ptr::null_mut()
                );
                let ours = bytes_of(result).filter(|_| path != asked);
                if let Some(rest) = ours.and_then(|it| it.strip_prefix(linker::folder())).map(<[u8]>::len) {
                    result.copy_from(result.add(linker::folder().len()), rest + 1);
                }
                result
            }
        }
    )*};
}

resolving! {
    realpath[resolved];
    __realpath_chk[resolved bytes];
    canonicalize_file_name[];
}
