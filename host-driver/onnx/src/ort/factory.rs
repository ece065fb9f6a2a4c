//! The library's two exports, and the factory that they make and release.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use ort_sys::{
    ORT_API_VERSION, OrtApiBase, OrtEpDevice, OrtErrorCode, OrtHardwareDevice,
    OrtHardwareDeviceType, OrtStatusPtr,
};

use super::abi::{FactoryTable, Opaque, TABLE_VERSION, plugin_api};
use super::{API, api, checked, items, session, status};
use crate::provider::NAME;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");
const TOO_OLD: &CStr = c"Bennu needs ONNX Runtime 1.24 or later";

/// # Safety
/// It is called as ONNX Runtime's `CreateEpApiFactoriesFn`, with room for at least one factory.
#[unsafe(no_mangle)]
unsafe extern "system" fn CreateEpFactories(
    _registered_name: *const c_char,
    base: *const OrtApiBase,
    _logger: Opaque,
    factories: *mut *mut FactoryTable,
    _room: usize,
    count: *mut usize,
) -> OrtStatusPtr {
    let factory = FactoryTable {
        version: TABLE_VERSION,
        get_name,
        get_vendor,
        get_supported_devices,
        create_provider: session::create,
        release_provider: session::release,
        get_vendor_id,
        get_version,
        validate_compiled_model: None,
        create_allocator,
        release_allocator: release_nothing,
        create_data_transfer,
        is_stream_aware,
        create_sync_stream: None,
    };
    // SAFETY: the tables of the API are static, and every ONNX Runtime has the first version's.
    unsafe {
        let Some(api) = ((*base).GetApi)(ORT_API_VERSION).as_ref() else {
            return ((*((*base).GetApi)(1)).CreateStatus)(OrtErrorCode::ORT_FAIL, TOO_OLD.as_ptr());
        };
        API.get_or_init(|| api);
        (*factories, *count) = (Box::into_raw(factory.into()), 1);
    }
    OrtStatusPtr::default()
}

/// # Safety
/// `factory` came from `CreateEpFactories`, and is not used again.
#[unsafe(no_mangle)]
unsafe extern "system" fn ReleaseEpFactory(factory: *mut FactoryTable) -> OrtStatusPtr {
    // SAFETY: as the caller says.
    drop(unsafe { Box::from_raw(factory) });
    OrtStatusPtr::default()
}

/// The model is listed under the host's processor, which every machine has.
unsafe extern "system" fn get_supported_devices(
    factory: *mut FactoryTable,
    hardware: *const *const OrtHardwareDevice,
    hardware_count: usize,
    devices: *mut *mut OrtEpDevice,
    room: usize,
    count: *mut usize,
) -> OrtStatusPtr {
    // SAFETY: `hardware` and `devices` have the lengths that come with them.
    status(|| unsafe {
        let is_processor = |&&it: &&_| {
            (api().HardwareDevice_Type)(it) == OrtHardwareDeviceType::OrtHardwareDeviceType_CPU
        };
        let found = items(hardware, hardware_count).iter().find(is_processor).filter(|_| room > 0);
        *count = found.is_some().into();
        found.map_or(Ok(()), |&it| {
            checked((plugin_api().create_device)(factory, it, null_mut(), null_mut(), devices))
        })
    })
}

pub(super) extern "system" fn get_name(_: Opaque) -> *const c_char {
    NAME.as_ptr()
}

extern "system" fn get_vendor(_: Opaque) -> *const c_char {
    c"Bennu".as_ptr()
}

extern "system" fn get_vendor_id(_: Opaque) -> u32 {
    0
}

extern "system" fn get_version(_: Opaque) -> *const c_char {
    VERSION.as_ptr().cast()
}

/// Tensors come and go in ordinary memory, so there is no allocator and no data transfer.
unsafe extern "system" fn create_allocator(
    factory: Opaque,
    _memory: Opaque,
    _options: Opaque,
    allocator: *mut Opaque,
) -> OrtStatusPtr {
    // SAFETY: both write null through their last argument.
    unsafe { create_data_transfer(factory, allocator) }
}

unsafe extern "system" fn create_data_transfer(_: Opaque, transfer: *mut Opaque) -> OrtStatusPtr {
    // SAFETY: it is the place for the result.
    unsafe { *transfer = null_mut() };
    OrtStatusPtr::default()
}

pub(super) extern "system" fn release_nothing(_: Opaque, _: Opaque) {}

extern "system" fn is_stream_aware(_: Opaque) -> bool {
    false
}
