//! An open device node, and the calls that it takes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;
use std::ptr;

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{
    AieStatus, ConfigHwctx, CreateBo, CreateHwctx, DestroyHwctx, ExecCmd, GetBoInfo, GetInfo,
    QosInfo, SetState, hwctx_param, query, submit,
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
}

impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
