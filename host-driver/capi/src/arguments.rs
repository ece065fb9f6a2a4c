//! From what C passes to what Rust takes, and back.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::status::{BennuStatus, Failure, Result, guard};

/// An argument that must not be null.
pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::invalid(format!("`{name}` is null")))
}

/// The body of a function that stores a value in `out`.
pub fn give<T>(out: Option<&mut MaybeUninit<T>>, body: impl FnOnce() -> Result<T>) -> BennuStatus {
    guard(|| {
        required(out, "out")?.write(body()?);
        Ok(())
    })
}

/// The body of a function that makes a handle.
pub fn create<T>(
    mut out: Option<&mut MaybeUninit<*mut T>>,
    body: impl FnOnce() -> Result<T>,
) -> BennuStatus {
    if let Some(out) = &mut out {
        out.write(ptr::null_mut());
    }
    give(out, || Ok(Box::into_raw(Box::new(body()?))))
}

/// The body of a function that frees one.
pub fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

/// An array, which may be null if it is empty.
///
/// # Safety
/// `start` is null or points to `count` elements that outlive the result.
pub unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::invalid(format!("`{name}` cannot have {count} elements")));
    }
    // SAFETY: the caller vouches for a pointer that is not null.
    required((!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, count) }), name)
}

/// An array of handles.
///
/// # Safety
/// As for [`array()`], and each element is null or a live handle.
pub unsafe fn handles<'a, T>(start: *const *mut T, count: usize, name: &str) -> Result<Vec<&'a T>> {
    // SAFETY: the caller vouches for it, and an optional reference is laid out as a pointer is.
    let handles = unsafe { array(start.cast::<Option<&T>>(), count, name) }?;
    let null = |index| Failure::invalid(format!("`{name}[{index}]` is null"));
    handles.iter().enumerate().map(|(index, handle)| handle.ok_or_else(|| null(index))).collect()
}

/// A string that may be null.
///
/// # Safety
/// `start` is null or a C string.
pub unsafe fn text(start: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for a pointer that is not null.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy().into())
}

/// An array of strings.
///
/// # Safety
/// `start` is null or points to `count` pointers, each null or a C string.
pub unsafe fn strings(
    start: *const *const c_char,
    count: usize,
    name: &str,
) -> Result<Vec<String>> {
    // SAFETY: the caller vouches for the array and for its elements.
    let strings = unsafe { array(start, count, name)?.iter().map(|&it| text(it)) };
    strings.enumerate().map(|(at, it)| required(it, &format!("{name}[{at}]"))).collect()
}

/// Holds a structure's `struct_size` to this version's. When one grows, its older sizes must still be taken.
pub fn check_size<T>(struct_size: usize, name: &str) -> Result {
    let known = size_of::<T>();
    let wrong = || {
        Failure::invalid(format!(
            "`{name}->struct_size` is {struct_size}, and this library's is {known}"
        ))
    };
    (struct_size == known).then_some(()).ok_or_else(wrong)
}
