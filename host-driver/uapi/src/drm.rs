//! The calls of DRM's core that an accelerator's clients make.

/// The number of a driver's first own call.
pub(crate) const COMMAND_BASE: u8 = 0x40;

layouts! {
    /// Asks for the driver's name and version. Each length is the room on the way in, and the string's on the way out.
    struct Version(drm_version, 64) {
        version_major: i32, version_minor: i32, version_patchlevel: i32, _hole: u32,
        name_len: u64, name: u64, date_len: u64, date: u64, desc_len: u64, desc: u64,
    }
    /// Closes a buffer object's handle.
    struct GemClose(drm_gem_close, 8) { handle: u32, pad: u32 }
    /// Exports a buffer object as a dma-buf.
    struct PrimeHandleToFd(drm_prime_handle, 12) { handle: u32, flags: u32, fd: i32 }
    /// Imports a dma-buf.
    struct PrimeFdToHandle(drm_prime_handle, 12) { handle: u32, flags: u32, fd: i32 }
    /// Makes a timeline.
    struct SyncobjCreate(drm_syncobj_create, 8) { handle: u32, flags: u32 }
    /// Closes a timeline's handle.
    struct SyncobjDestroy(drm_syncobj_destroy, 8) { handle: u32, pad: u32 }
    /// Exports a timeline.
    struct SyncobjHandleToFd(drm_syncobj_handle, 24) { handle: u32, flags: u32, fd: i32, pad: u32, point: u64 }
    /// Imports a timeline.
    struct SyncobjFdToHandle(drm_syncobj_handle, 24) { handle: u32, flags: u32, fd: i32, pad: u32, point: u64 }
    /// Waits for points of timelines, until `timeout_nsec` on `CLOCK_MONOTONIC`, and then fails with `ETIME`.
    struct SyncobjTimelineWait(drm_syncobj_timeline_wait, 48) {
        handles: u64, points: u64, timeout_nsec: i64, count_handles: u32, flags: u32,
        first_signaled: u32, pad: u32, deadline_nsec: u64,
    }
    /// Asks how far timelines have come.
    struct SyncobjQuery(drm_syncobj_timeline_array, 24) { handles: u64, points: u64, count_handles: u32, flags: u32 }
    /// Advances timelines.
    struct SyncobjTimelineSignal(drm_syncobj_timeline_array, 24) {
        handles: u64, points: u64, count_handles: u32, flags: u32,
    }
}

constants! {
    /// Flags of [`SyncobjCreate`].
    mod create_flags("DRM_SYNCOBJ_CREATE_"): u32 { SIGNALED = 1 }
    /// Flags of [`SyncobjTimelineWait`].
    mod wait_flags("DRM_SYNCOBJ_WAIT_FLAGS_"): u32 { WAIT_ALL = 1, WAIT_FOR_SUBMIT = 2, WAIT_AVAILABLE = 4 }
    /// Flags of [`SyncobjQuery`].
    mod query_flags("DRM_SYNCOBJ_QUERY_FLAGS_"): u32 { LAST_SUBMITTED = 1 }
}

ioctls! {
    Version: DRM_IOCTL_VERSION = write_read(0x00), 0xc040_6400;
    GemClose: DRM_IOCTL_GEM_CLOSE = write(0x09), 0x4008_6409;
    PrimeHandleToFd: DRM_IOCTL_PRIME_HANDLE_TO_FD = write_read(0x2d), 0xc00c_642d;
    PrimeFdToHandle: DRM_IOCTL_PRIME_FD_TO_HANDLE = write_read(0x2e), 0xc00c_642e;
    SyncobjCreate: DRM_IOCTL_SYNCOBJ_CREATE = write_read(0xbf), 0xc008_64bf;
    SyncobjDestroy: DRM_IOCTL_SYNCOBJ_DESTROY = write_read(0xc0), 0xc008_64c0;
    SyncobjHandleToFd: DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD = write_read(0xc1), 0xc018_64c1;
    SyncobjFdToHandle: DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE = write_read(0xc2), 0xc018_64c2;
    SyncobjTimelineWait: DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT = write_read(0xca), 0xc030_64ca;
    SyncobjQuery: DRM_IOCTL_SYNCOBJ_QUERY = write_read(0xcb), 0xc018_64cb;
    SyncobjTimelineSignal: DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL = write_read(0xcd), 0xc018_64cd;
}
