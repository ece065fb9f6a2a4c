//! An application's two files.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use bennu::{ControlCode, Xclbin};

use crate::arguments::{array, create, free, give, required};
use crate::status::BennuStatus;

/// An overlay and its kernels. It belongs to no device.
pub struct BennuXclbin(pub(crate) Xclbin);

/// The operations of one run. It belongs to no device.
pub struct BennuControlCode(pub(crate) ControlCode);

/// Checks and copies the `size` bytes of an .xclbin file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_xclbin_create(
    bytes: *const c_void,
    size: usize,
    out: Option<&mut MaybeUninit<*mut BennuXclbin>>,
) -> BennuStatus {
    create(out, || {
        // SAFETY: the header asks for so many bytes.
        let bytes = unsafe { array(bytes.cast(), size, "bytes") }?;
        Ok(BennuXclbin(Xclbin::from_bytes(bytes)?))
    })
}

/// Frees an xclbin. Its contexts go on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_xclbin_free(xclbin: Option<Box<BennuXclbin>>) {
    free(xclbin);
}

/// Checks and copies the `size` bytes of a control-code file: binary, hexadecimal text or ELF.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_control_code_create(
    bytes: *const c_void,
    size: usize,
    out: Option<&mut MaybeUninit<*mut BennuControlCode>>,
) -> BennuStatus {
    create(out, || {
        // SAFETY: the header asks for so many bytes.
        let bytes = unsafe { array(bytes.cast(), size, "bytes") }?;
        Ok(BennuControlCode(ControlCode::from_bytes(bytes)?))
    })
}

/// The bytes that the code needs in the buffer of this `index`: 0 if it does not use that.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_control_code_buffer_size(
    code: Option<&BennuControlCode>,
    index: usize,
    out: Option<&mut MaybeUninit<u64>>,
) -> BennuStatus {
    give(out, || Ok(required(code, "code")?.0.buffers().get(index).map_or(0, |used| used.bytes)))
}

/// Frees control code. Its commands go on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_control_code_free(code: Option<Box<BennuControlCode>>) {
    free(code);
}
