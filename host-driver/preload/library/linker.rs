//! What the dynamic linker tells: the functions that ours hide, and where this library lies.

use core::ffi::{CStr, c_void};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::sys;

/// Calls the next definition of a function, or fails with `ENOSYS` if there is none. It is unsafe as that call is.
macro_rules! call_next {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty, or $failure:expr) => {{
        static NEXT: core::sync::atomic::AtomicPtr<core::ffi::c_void> =
            core::sync::atomic::AtomicPtr::new(core::ptr::null_mut());
        let next = crate::linker::remember(&NEXT, || {
            crate::sys::dlsym(crate::sys::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast())
        });
        type Function = unsafe extern "C" fn($($type),*) -> $result;
        match core::mem::transmute::<*mut core::ffi::c_void, Option<Function>>(next) {
            Some(next) => next($($argument),*),
            None => {
                crate::sys::set_errno(crate::sys::ENOSYS);
                $failure
            }
        }
    }};
}

/// Asks until there is an answer. Threads that race get the same one.
pub fn remember<T>(answer: &AtomicPtr<T>, ask: impl FnOnce() -> *mut T) -> *mut T {
    if answer.load(Ordering::Acquire).is_null() {
        answer.store(ask(), Ordering::Release);
    }
    answer.load(Ordering::Acquire)
}

/// The folder of this library's file, without a slash at the end.
pub fn folder() -> &'static [u8] {
    static FILE: AtomicPtr<core::ffi::c_char> = AtomicPtr::new(ptr::null_mut());
    let file = remember(&FILE, || {
        let mut info = [ptr::null_mut(); 4];
        // SAFETY: `info` has the layout of `Dl_info`.
        unsafe { sys::dladdr(folder as *const c_void, &mut info) };
        info[0]
    });
    // SAFETY: our own code is in a loaded file, whose name the linker keeps.
    let file = unsafe { CStr::from_ptr(file) }.to_bytes();
    &file[..file.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}
