//! The driver's own calls.

use crate::drm::COMMAND_BASE;

/// What [`Version`](crate::drm::Version) names the driver. AMD's own build of it has this as a prefix.
pub const DRIVER_NAME: &str = "amdxdna";
/// The size and alignment of a client's heap, and the device address at which it starts.
pub const HEAP_BYTES: u64 = 64 << 20;

layouts! {
    /// What a context asks of the scheduler and the clocks.
    struct QosInfo(amdxdna_qos_info, 24) {
        gops: u32, fps: u32, dma_bandwidth: u32, latency: u32, frame_exec_time: u32, priority: u32,
    }
    /// Makes a context on `num_tiles` compute tiles. `qos_p` points to a [`QosInfo`].
    struct CreateHwctx(amdxdna_drm_create_hwctx, 56) {
        ext: u64, ext_flags: u64, qos_p: u64, umq_bo: u32, log_buf_bo: u32, max_opc: u32, num_tiles: u32,
        mem_size: u32, umq_doorbell: u32, handle: u32, syncobj_handle: u32,
    }
    /// Ends a context.
    struct DestroyHwctx(amdxdna_drm_destroy_hwctx, 8) { handle: u32, pad: u32 }
    /// Configures a context, as [`hwctx_param`] says.
    struct ConfigHwctx(amdxdna_drm_config_hwctx, 24) {
        handle: u32, param_type: u32, param_val: u64, param_val_size: u32, pad: u32,
    }
    /// The value of [`hwctx_param::CONFIG_CU`]. Each [`CuConfig`] follows.
    struct ConfigCu(amdxdna_hwctx_param_config_cu, 8) { num_cus: u16, pad: [u16; 3] }
    /// A compute unit, and the object that holds its PDI.
    struct CuConfig(amdxdna_cu_config, 8) { cu_bo: u32, cu_func: u8, pad: [u8; 3] }

    /// Makes a buffer object of a [`bo_type`]. `vaddr` is zero or points to a [`VaTable`].
    struct CreateBo(amdxdna_drm_create_bo, 32) { flags: u64, vaddr: u64, size: u64, r#type: u32, handle: u32 }
    /// The caller's own memory, for a buffer object. Each [`VaEntry`] follows.
    struct VaTable(amdxdna_drm_va_tbl, 8) { dmabuf_fd: i32, num_entries: u32 }
    /// Whole pages of the caller's.
    struct VaEntry(amdxdna_drm_va_entry, 16) { vaddr: u64, len: u64 }
    /// Asks where an object is. An address that it lacks is [`invalid::ADDR`].
    struct GetBoInfo(amdxdna_drm_get_bo_info, 48) {
        ext: u64, ext_flags: u64, handle: u32, pad: u32, map_offset: u64, vaddr: u64, xdna_addr: u64,
    }
    /// Flushes the processor's caches over part of an object.
    struct SyncBo(amdxdna_drm_sync_bo, 24) { handle: u32, direction: u32, offset: u64, size: u64 }

    /// Submits a [`submit`] type. For one command `cmd_handles` is its handle, and `args` points to 32-bit handles.
    /// `seq` is its point on the context's timeline.
    struct ExecCmd(amdxdna_drm_exec_cmd, 56) {
        ext: u64, ext_flags: u64, hwctx: u32, r#type: u32, cmd_handles: u64, args: u64,
        cmd_count: u32, arg_count: u32, seq: u64,
    }

    /// Asks one of [`query`] or [`get`].
    struct GetInfo(amdxdna_drm_get_info, 16) { param: u32, buffer_size: u32, buffer: u64 }
    /// Asks one of [`array`](mod@array).
    struct GetArray(amdxdna_drm_get_array, 24) {
        param: u32, element_size: u32, num_element: u32, pad: u32, buffer: u64,
    }
    /// Sets one of [`set`]. Only root may.
    struct SetState(amdxdna_drm_set_state, 16) { param: u32, buffer_size: u32, buffer: u64 }

    /// For [`query::AIE_STATUS`].
    struct AieStatus(amdxdna_drm_query_aie_status, 16) { buffer: u64, buffer_size: u32, cols_filled: u32 }
    /// For [`query::AIE_VERSION`].
    struct AieVersion(amdxdna_drm_query_aie_version, 8) { major: u32, minor: u32 }
    /// One kind of tile.
    struct TileMetadata(amdxdna_drm_query_aie_tile_metadata, 16) {
        row_count: u16, row_start: u16, dma_channel_count: u16, lock_count: u16, event_reg_count: u16, pad: [u16; 3],
    }
    /// For [`query::AIE_METADATA`].
    struct AieMetadata(amdxdna_drm_query_aie_metadata, 64) {
        col_size: u32, cols: u16, rows: u16, version: AieVersion,
        core: TileMetadata, mem: TileMetadata, shim: TileMetadata,
    }
    /// One clock.
    struct Clock(amdxdna_drm_query_clock, 24) { name: [u8; 16], freq_mhz: u32, pad: u32 }
    /// For [`query::CLOCK_METADATA`].
    struct ClockMetadata(amdxdna_drm_query_clock_metadata, 48) { mp_npu_clock: Clock, h_clock: Clock }
    /// For [`query::SENSORS`], one of an array.
    struct Sensor(amdxdna_drm_query_sensor, 168) {
        label: [u8; 64], input: u32, max: u32, average: u32, highest: u32, status: [u8; 64], units: [u8; 16],
        unitm: i8, r#type: u8, pad: [u8; 6],
    }
    /// For [`query::HW_CONTEXTS`], one of an array.
    struct HwctxInfo(amdxdna_drm_query_hwctx, 64) {
        context_id: u32, start_col: u32, num_col: u32, pad: u32, pid: i64, command_submissions: u64,
        command_completions: u64, migrations: u64, preemptions: u64, errors: u64,
    }
    /// For [`query::FIRMWARE_VERSION`].
    struct FirmwareVersion(amdxdna_drm_query_firmware_version, 16) { major: u32, minor: u32, patch: u32, build: u32 }
    /// For [`query::TELEMETRY`]. A 32-bit entry for each context follows, and then the firmware's data.
    struct TelemetryHeader(amdxdna_drm_query_telemetry_header, 16) {
        major: u32, minor: u32, r#type: u32, map_num_elements: u32,
    }
    /// For [`query::RESOURCE_INFO`].
    struct ResourceInfo(amdxdna_drm_get_resource_info, 40) {
        npu_clk_max: u64, npu_tops_max: u64, npu_task_max: u64, npu_tops_curr: u64, npu_task_curr: u64,
    }
    /// For [`get::POWER_MODE`] and [`set::POWER_MODE`]: one of [`power_mode`].
    struct PowerMode(amdxdna_drm_get_power_mode, 8) { power_mode: u8, pad: [u8; 7] }
    /// For the switches of preemption.
    struct AttributeState(amdxdna_drm_attribute_state, 8) { state: u8, pad: [u8; 7] }

    /// For [`array::HW_CONTEXT_ALL`].
    struct HwctxEntry(amdxdna_drm_hwctx_entry, 144) {
        context_id: u32, start_col: u32, num_col: u32, hwctx_id: u32, pid: i64, command_submissions: u64,
        command_completions: u64, migrations: u64, preemptions: u64, errors: u64, priority: u64, heap_usage: u64,
        suspensions: u64, state: u32, pasid: u32, gops: u32, fps: u32, dma_bandwidth: u32, latency: u32,
        frame_exec_time: u32, txn_op_idx: u32, ctx_pc: u32, fatal_error_type: u32, fatal_error_exception_type: u32,
        fatal_error_exception_pc: u32, fatal_error_app_module: u32, pad: u32,
    }
    /// For [`array::HW_LAST_ASYNC_ERR`].
    struct AsyncError(amdxdna_async_error, 24) { err_code: u64, ts_us: u64, ex_err_code: u64 }
    /// For [`array::BO_USAGE`].
    struct BoUsage(amdxdna_drm_bo_usage, 32) { pid: i64, total_usage: u64, internal_usage: u64, heap_usage: u64 }
}

constants! {
    /// Values that name nothing.
    mod invalid("AMDXDNA_INVALID_"): u64 { ADDR = !0, CTX_HANDLE = 0, BO_HANDLE = 0, FENCE_HANDLE = 0 }
    /// Priorities, for [`QosInfo`].
    mod qos("AMDXDNA_QOS_"): u32 {
        REALTIME_PRIORITY = 0x100, HIGH_PRIORITY = 0x180, NORMAL_PRIORITY = 0x200, LOW_PRIORITY = 0x280,
    }
    /// What [`ConfigHwctx`] sets.
    mod hwctx_param("DRM_AMDXDNA_HWCTX_"): u32 { CONFIG_CU = 0, ASSIGN_DBG_BUF = 1, REMOVE_DBG_BUF = 2 }
    /// Kinds of buffer object: host memory, the client's heap, a part of that heap, and a command.
    mod bo_type("AMDXDNA_BO_"): u32 { SHMEM = 1, DEV_HEAP = 2, DEV = 3, CMD = 4 }
    /// Directions of [`SyncBo`].
    mod sync("SYNC_DIRECT_"): u32 { TO_DEVICE = 0, FROM_DEVICE = 1 }
    /// Types of [`ExecCmd`]. The mainline kernel takes only the first.
    mod submit("AMDXDNA_CMD_SUBMIT_"): u32 { EXEC_BUF = 0, DEPENDENCY = 1, SIGNAL = 2 }
    /// Parameters of [`GetInfo`].
    mod query("DRM_AMDXDNA_QUERY_"): u32 {
        AIE_STATUS = 0, AIE_METADATA = 1, AIE_VERSION = 2, CLOCK_METADATA = 3, SENSORS = 4, HW_CONTEXTS = 5,
        FIRMWARE_VERSION = 8, TELEMETRY = 10, RESOURCE_INFO = 12,
    }
    /// Parameters of [`GetInfo`] that [`set`] changes.
    mod get("DRM_AMDXDNA_GET_"): u32 { POWER_MODE = 9, FORCE_PREEMPT_STATE = 11, FRAME_BOUNDARY_PREEMPT_STATE = 13 }
    /// Parameters of [`GetArray`].
    mod array("DRM_AMDXDNA_"): u32 { HW_CONTEXT_ALL = 0, HW_LAST_ASYNC_ERR = 2, BO_USAGE = 6 }
    /// Parameters of [`SetState`].
    mod set("DRM_AMDXDNA_SET_"): u32 { POWER_MODE = 0, FORCE_PREEMPT = 3, FRAME_BOUNDARY_PREEMPT = 4 }
    /// Values of [`PowerMode`].
    mod power_mode("POWER_MODE_"): u8 { DEFAULT = 0, LOW = 1, MEDIUM = 2, HIGH = 3, TURBO = 4 }
    /// States of a [`HwctxEntry`].
    mod hwctx_state("AMDXDNA_HWCTX_STATE_"): u32 { IDLE = 0, ACTIVE = 1 }
}

ioctls! {
    CreateHwctx: DRM_IOCTL_AMDXDNA_CREATE_HWCTX = write_read(COMMAND_BASE), 0xc038_6440;
    DestroyHwctx: DRM_IOCTL_AMDXDNA_DESTROY_HWCTX = write_read(COMMAND_BASE + 1), 0xc008_6441;
    ConfigHwctx: DRM_IOCTL_AMDXDNA_CONFIG_HWCTX = write_read(COMMAND_BASE + 2), 0xc018_6442;
    CreateBo: DRM_IOCTL_AMDXDNA_CREATE_BO = write_read(COMMAND_BASE + 3), 0xc020_6443;
    GetBoInfo: DRM_IOCTL_AMDXDNA_GET_BO_INFO = write_read(COMMAND_BASE + 4), 0xc030_6444;
    SyncBo: DRM_IOCTL_AMDXDNA_SYNC_BO = write_read(COMMAND_BASE + 5), 0xc018_6445;
    ExecCmd: DRM_IOCTL_AMDXDNA_EXEC_CMD = write_read(COMMAND_BASE + 6), 0xc038_6446;
    GetInfo: DRM_IOCTL_AMDXDNA_GET_INFO = write_read(COMMAND_BASE + 7), 0xc010_6447;
    SetState: DRM_IOCTL_AMDXDNA_SET_STATE = write_read(COMMAND_BASE + 8), 0xc010_6448;
    GetArray: DRM_IOCTL_AMDXDNA_GET_ARRAY = write_read(COMMAND_BASE + 10), 0xc018_644a;
}
