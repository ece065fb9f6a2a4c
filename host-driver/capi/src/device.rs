//! The NPU.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use bennu::{Device, DeviceOptions};

use crate::arguments::{create, free, text};
use crate::status::BennuStatus;

/// An NPU. Each model that is opened is a separate chip.
pub struct BennuDevice(pub(crate) Device);

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn bennu_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Opens "model", or a real NPU such as "accel0". With a null `name`, BENNU_DEVICE chooses, and by default it is
/// the model. The model's settings come from the environment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_device_open(
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut BennuDevice>>,
) -> BennuStatus {
    create(out, || {
        let mut options = DeviceOptions::default();
        // SAFETY: the header asks for a string.
        options.device = unsafe { text(name) }.map(|name| name.parse()).transpose()?;
        Ok(BennuDevice(Device::open_with(&options)?))
    })
}

/// Frees the handle. The device runs on until all that was made from it is freed too.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_device_free(device: Option<Box<BennuDevice>>) {
    free(device);
}
