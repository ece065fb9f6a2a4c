//! The tables of a plugin, which `ort-sys` leaves out. Their layouts are those of ONNX Runtime's
//! `onnxruntime_ep_c_api.h` at [`TABLE_VERSION`], and an [`Unused`] entry is one that may be null.

use std::ffi::{c_char, c_void};

use ort_sys::{
    OrtEpDevice, OrtGraph, OrtHardwareDevice, OrtKernelContext, OrtNode, OrtSessionOptions,
    OrtStatusPtr,
};

pub(super) const TABLE_VERSION: u32 = 23;

pub(super) type Opaque = *mut c_void;
type Unused = Option<extern "system" fn()>;

/// `OrtEpFactory`
#[repr(C)]
pub(super) struct FactoryTable {
    pub version: u32,
    pub get_name: extern "system" fn(Opaque) -> *const c_char,
    pub get_vendor: extern "system" fn(Opaque) -> *const c_char,
    pub get_supported_devices: unsafe extern "system" fn(
        *mut Self,
        *const *const OrtHardwareDevice,
        usize,
        *mut *mut OrtEpDevice,
        usize,
        *mut usize,
    ) -> OrtStatusPtr,
    pub create_provider: unsafe extern "system" fn(
        *mut Self,
        Opaque,
        Opaque,
        usize,
        *const OrtSessionOptions,
        Opaque,
        *mut *mut ProviderTable,
    ) -> OrtStatusPtr,
    pub release_provider: unsafe extern "system" fn(*mut Self, *mut ProviderTable),
    pub get_vendor_id: extern "system" fn(Opaque) -> u32,
    pub get_version: extern "system" fn(Opaque) -> *const c_char,
    pub validate_compiled_model: Unused,
    pub create_allocator:
        unsafe extern "system" fn(Opaque, Opaque, Opaque, *mut Opaque) -> OrtStatusPtr,
    pub release_allocator: extern "system" fn(Opaque, Opaque),
    pub create_data_transfer: unsafe extern "system" fn(Opaque, *mut Opaque) -> OrtStatusPtr,
    pub is_stream_aware: extern "system" fn(Opaque) -> bool,
    pub create_sync_stream: Unused,
}

/// `OrtEp`
#[repr(C)]
pub(super) struct ProviderTable {
    pub version: u32,
    pub get_name: extern "system" fn(Opaque) -> *const c_char,
    pub get_capability:
        unsafe extern "system" fn(*mut Self, *const OrtGraph, Opaque) -> OrtStatusPtr,
    pub compile: unsafe extern "system" fn(
        *mut Self,
        Opaque,
        *const *const OrtNode,
        usize,
        *mut *mut ComputeTable,
        Opaque,
    ) -> OrtStatusPtr,
    pub release_compute_tables:
        unsafe extern "system" fn(*mut Self, *const *mut ComputeTable, usize),
    pub get_preferred_data_layout: Unused,
    pub should_convert_data_layout: Unused,
    pub set_dynamic_options: unsafe extern "system" fn(
        *mut Self,
        *const *const c_char,
        *const *const c_char,
        usize,
    ) -> OrtStatusPtr,
    pub on_run_start: unsafe extern "system" fn(*mut Self, Opaque) -> OrtStatusPtr,
    pub on_run_end: Unused,
    pub create_allocator: Unused,
    pub create_sync_stream: Unused,
    pub get_compiled_model_compatibility: Unused,
}

/// `OrtNodeComputeInfo`
#[repr(C)]
pub(super) struct ComputeTable {
    pub version: u32,
    pub create_state: unsafe extern "system" fn(*mut Self, Opaque, *mut Opaque) -> OrtStatusPtr,
    pub compute:
        unsafe extern "system" fn(*mut Self, Opaque, *mut OrtKernelContext) -> OrtStatusPtr,
    pub release_state: extern "system" fn(Opaque, Opaque),
}

/// `OrtNodeFusionOptions`
#[repr(C)]
pub(super) struct FusionOptions {
    pub version: u32,
    pub drops_constants: bool,
}

/// The start of `OrtEpApi`.
#[repr(C)]
pub(super) struct PluginApi {
    pub create_device: unsafe extern "system" fn(
        *mut FactoryTable,
        *const OrtHardwareDevice,
        Opaque,
        Opaque,
        *mut *mut OrtEpDevice,
    ) -> OrtStatusPtr,
    release_device: Unused,
    pub add_nodes_to_fuse: unsafe extern "system" fn(
        Opaque,
        *const *const OrtNode,
        usize,
        *const FusionOptions,
    ) -> OrtStatusPtr,
}

pub(super) fn plugin_api() -> &'static PluginApi {
    // SAFETY: the table is static, and later versions only add to its end.
    unsafe { &*(super::api().GetEpApi)().cast() }
}
