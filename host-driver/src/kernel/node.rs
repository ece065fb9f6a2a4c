//! An open device node, and its memory. All of the crate's `unsafe` code is here.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::{self, NonNull};
use std::slice;

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{
    AieStatus, ConfigHwctx, CreateBo, CreateHwctx, DestroyHwctx, ExecCmd, GetBoInfo, GetInfo,
    QosInfo, SetState, SyncBo, hwctx_param, query, submit,
};
use bennu_uapi::drm::{
    GemClose, SyncobjCreate, SyncobjDestroy, SyncobjTimelineSignal, SyncobjTimelineWait, Version,
    wait_flags,
};
use zerocopy::{FromBytes, IntoBytes};

/// An argument through which the kernel follows no pointer. ([`CreateBo`]'s only ever names pages to pin.)
pub(super) trait Plain: Ioctl {}

impl Plain for CreateBo {}
impl Plain for DestroyHwctx {}
impl Plain for GemClose {}
impl Plain for GetBoInfo {}
impl Plain for SyncBo {}
impl Plain for SyncobjCreate {}
impl Plain for SyncobjDestroy {}

pub(super) struct Node(File);

/// A value of one of the kernel's timelines.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub timeline: u32,
    pub value: u64,
}

impl Node {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).open(path).map(Self)
    }

    pub fn call<T: Plain>(&self, argument: T) -> io::Result<T> {
        // SAFETY: the argument holds no pointer.
        unsafe { self.ioctl(argument) }
    }

    pub fn driver_name(&self) -> io::Result<Vec<u8>> {
        let mut name = vec![0; 64];
        let (name_len, pointer) = (name.len() as u64, name.as_mut_ptr() as u64);
        // SAFETY: the kernel writes at most `name_len` bytes, and no other string has room.
        let version =
            unsafe { self.ioctl(Version { name_len, name: pointer, ..Version::default() }) }?;
        name.truncate(version.name_len as usize);
        Ok(name)
    }

    /// Fills `answer`, which must be of the type that goes with `param`, and returns how many bytes count.
    pub fn get_info<T: FromBytes + IntoBytes + ?Sized>(
        &self,
        param: u32,
        answer: &mut T,
    ) -> io::Result<usize> {
        assert_ne!(param, query::AIE_STATUS, "that answer holds a pointer");
        let bytes = answer.as_mut_bytes();
        let (buffer_size, buffer) = (bytes.len() as u32, bytes.as_mut_ptr() as u64);
        // SAFETY: the kernel writes one answer, or as many as fit, and any bytes are a valid `T`.
        let info = unsafe { self.ioctl(GetInfo { param, buffer_size, buffer }) }?;
        Ok(info.buffer_size.min(buffer_size) as usize)
    }

    /// Fills `dump`, and returns a bit for each column in it.
    pub fn array_status(&self, dump: &mut [u8]) -> io::Result<u32> {
        let (buffer, buffer_size) = (dump.as_mut_ptr() as u64, dump.len() as u32);
        let mut status = AieStatus { buffer, buffer_size, cols_filled: 0 };
        let (buffer, buffer_size) = (&raw mut status as u64, size_of::<AieStatus>() as u32);
        // SAFETY: both buffers are ours to write, and have the sizes given.
        unsafe { self.ioctl(GetInfo { param: query::AIE_STATUS, buffer_size, buffer }) }?;
        Ok(status.cols_filled)
    }

    pub fn set_state(&self, param: u32, value: &[u8]) -> io::Result<()> {
        let (buffer_size, buffer) = (value.len() as u32, value.as_ptr() as u64);
        // SAFETY: the kernel only reads the value.
        unsafe { self.ioctl(SetState { param, buffer_size, buffer }) }.map(drop)
    }

    pub fn create_hwctx(&self, num_tiles: u32, qos: &QosInfo) -> io::Result<CreateHwctx> {
        let qos_p = ptr::from_ref(qos) as u64;
        // SAFETY: the kernel only reads `qos`.
        unsafe { self.ioctl(CreateHwctx { qos_p, num_tiles, ..CreateHwctx::default() }) }
    }

    pub fn configure_units(&self, handle: u32, units: &[u8]) -> io::Result<()> {
        let (param_val, param_val_size) = (units.as_ptr() as u64, units.len() as u32);
        let param_type = hwctx_param::CONFIG_CU;
        // SAFETY: the kernel only reads `units`.
        unsafe { self.ioctl(ConfigHwctx { handle, param_type, param_val, param_val_size, pad: 0 }) }
            .map(drop)
    }

    /// Submits the packet in the object `command`, and returns its value on the context's timeline.
    pub fn execute(&self, hwctx: u32, command: u32, objects: &[u32]) -> io::Result<u64> {
        let request = ExecCmd {
            hwctx,
            r#type: submit::EXEC_BUF,
            cmd_handles: command.into(),
            cmd_count: 1,
            args: objects.as_ptr() as u64,
            arg_count: objects.len() as u32,
            ..ExecCmd::default()
        };
        // SAFETY: the kernel only reads `objects`.
        unsafe { self.ioctl(request) }.map(|request| request.seq)
    }

    pub fn has_reached(&self, point: Point) -> io::Result<bool> {
        match self.wait_until(&[point], 0) {
            Err(error) if error.raw_os_error() == Some(libc::ETIME) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub fn wait_for_any(&self, points: &[Point]) -> io::Result<()> {
        self.wait_until(points, i64::MAX)
    }

    pub fn signal(&self, Point { timeline, value }: Point) -> io::Result<()> {
        let (handles, points) = (&raw const timeline as u64, &raw const value as u64);
        // SAFETY: the kernel only reads the one handle and the one value.
        unsafe { self.ioctl(SyncobjTimelineSignal { handles, points, count_handles: 1, flags: 0 }) }
            .map(drop)
    }

    fn wait_until(&self, points: &[Point], timeout_nsec: i64) -> io::Result<()> {
        let (timelines, values): (Vec<u32>, Vec<u64>) =
            points.iter().map(|it| (it.timeline, it.value)).unzip();
        let request = SyncobjTimelineWait {
            handles: timelines.as_ptr() as u64,
            points: values.as_ptr() as u64,
            count_handles: points.len() as u32,
            flags: wait_flags::WAIT_FOR_SUBMIT,
            timeout_nsec,
            ..SyncobjTimelineWait::default()
        };
        // SAFETY: the kernel only reads the two lists, which have the length given.
        unsafe { self.ioctl(request) }.map(drop)
    }

    /// # Safety
    /// Each pointer in `argument` must be good for all that the kernel does through it.
    unsafe fn ioctl<T: Ioctl>(&self, mut argument: T) -> io::Result<T> {
        // SAFETY: the request has the argument's size, any bytes are a valid `T`, and the caller vouches for the rest.
        while unsafe { libc::ioctl(self.0.as_raw_fd(), T::REQUEST.0 as _, &raw mut argument) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(argument)
    }

    /// Maps the first `len` bytes of the object at `offset`, at a multiple of `alignment`: 1, or whole pages.
    pub fn map(&self, offset: u64, len: usize, alignment: usize) -> io::Result<Mapping> {
        let reserved = len.max(1) + (alignment - 1);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), reserved, libc::PROT_NONE, flags, -1, 0) };
        let base = mapped(base)?;
        let skipped = base.addr().get().next_multiple_of(alignment) - base.addr().get();
        let mapping = Mapping { base, reserved, skipped, len };
        let (start, access) = (mapping.start().cast(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_SHARED | libc::MAP_FIXED | libc::MAP_POPULATE;
        let offset = offset.try_into().map_err(io::Error::other)?;
        // SAFETY: it replaces only part of the reservation above.
        mapped(unsafe {
            libc::mmap(start, len.max(1), access, flags, self.0.as_raw_fd(), offset)
        })?;
        Ok(mapping)
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<NonNull<u8>> {
    NonNull::new(address.cast())
        .filter(|_| address != libc::MAP_FAILED)
        .ok_or_else(io::Error::last_os_error)
}

/// A buffer object's bytes, in the process. Whoever holds it must not look while a command uses the object.
pub(super) struct Mapping {
    base: NonNull<u8>,
    reserved: usize,
    skipped: usize,
    len: usize,
}

// SAFETY: it owns its pages, as a `Box` would.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference only reads.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn address(&self) -> u64 {
        self.start() as u64
    }

    fn start(&self) -> *mut u8 {
        self.base.as_ptr().wrapping_add(self.skipped)
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives, and in the process only here.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl AsMut<[u8]> for Mapping {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `as_ref`, and `self` is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the reservation is ours, and no reference into it is left.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.reserved) };
    }
}
