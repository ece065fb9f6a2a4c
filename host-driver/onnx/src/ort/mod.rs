//! ONNX Runtime's C interface. All of the crate's `unsafe` is here.
//!
//! ONNX Runtime's side of the contract is that the pointers it passes to a callback are valid until
//! that returns, and so is all that can be reached from them through its API.

mod abi;
mod factory;
mod reading;
mod session;
mod values;

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use ort_sys::{OrtApi, OrtErrorCode, OrtStatusPtr};

use crate::error::{Error, Result};

static API: OnceLock<&'static OrtApi> = OnceLock::new();

fn api() -> &'static OrtApi {
    API.get().expect("CreateEpFactories is called first")
}

/// Calls a function of the API that returns a status. It is as unsafe as that function.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::ort::checked(($crate::ort::api().$function)($($argument),*))
    };
}

/// As `call`, and gives what the function writes through its last argument.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = Default::default();
        $crate::ort::call!($function($($argument,)* &mut out)).map(|()| out)
    }};
}

use {call, get};

/// # Safety
/// `status` is null, or ours to release.
unsafe fn checked(status: OrtStatusPtr) -> Result<()> {
    if status.0.is_null() {
        return Ok(());
    }
    // SAFETY: the message is copied before its status is released.
    unsafe {
        let message = text((api().GetErrorMessage)(status.0));
        (api().ReleaseStatus)(status.0);
        Err(Error::Runtime(message))
    }
}

/// # Safety
/// `pointer` is null, or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: as the caller says.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

/// # Safety
/// Unless `length` is 0, `start` points to so many items, which stay as they are for `'a`.
unsafe fn items<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: as the caller says.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// The status of a callback's work. No panic may unwind into C++.
fn status(work: impl FnOnce() -> Result<()>) -> OrtStatusPtr {
    let (code, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return OrtStatusPtr::default(),
        // On this code, ONNX Runtime's Python session warns and goes on with the CPU alone.
        Ok(Err(error)) if error.is_limit() => (OrtErrorCode::ORT_EP_FAIL, error.to_string()),
        Ok(Err(error)) => (OrtErrorCode::ORT_FAIL, error.to_string()),
        Err(_) => (OrtErrorCode::ORT_FAIL, "an internal error; see standard error".into()),
    };
    let message = CString::new(format!("Bennu: {message}").replace('\0', "")).unwrap_or_default();
    // SAFETY: the message is a C string, which is copied.
    unsafe { (api().CreateStatus)(code, message.as_ptr()) }
}
