//! Request numbers, in the encoding of `asm-generic/ioctl.h`.

use zerocopy::{FromBytes, Immutable, IntoBytes};

const DRM_TYPE: u32 = b'd' as u32;
const TYPE_SHIFT: u32 = 8;
const SIZE_SHIFT: u32 = 16;
const SIZE_MASK: u32 = (1 << 14) - 1;
const WRITE: u32 = 1 << 30;
const READ: u32 = 1 << 31;

/// The argument of an ioctl, which names its request.
pub trait Ioctl: FromBytes + IntoBytes + Immutable {
    /// The request's name in C.
    const NAME: &str;
    /// What to pass to `ioctl`.
    const REQUEST: Request;
    /// What to dispatch on. Arguments grow at the end, so DRM ignores the size in a request, copies as much as both
    /// sides know, and takes the rest as zero.
    const NUMBER: u8 = Self::REQUEST.number();
}

/// The second argument of `ioctl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub u32);

impl Request {
    pub(crate) const fn write(number: u8, bytes: usize) -> Self {
        Self(WRITE | (bytes as u32) << SIZE_SHIFT | DRM_TYPE << TYPE_SHIFT | number as u32)
    }

    pub(crate) const fn write_read(number: u8, bytes: usize) -> Self {
        Self(Self::write(number, bytes).0 | READ)
    }

    /// Whether it is meant for a DRM or accelerator device.
    pub const fn is_drm(self) -> bool {
        (self.0 >> TYPE_SHIFT) as u8 == DRM_TYPE as u8
    }

    /// Which of DRM's calls it is.
    pub const fn number(self) -> u8 {
        self.0 as u8
    }

    /// The size of the caller's argument.
    pub const fn argument_bytes(self) -> usize {
        (self.0 >> SIZE_SHIFT & SIZE_MASK) as usize
    }

    /// Whether the argument is copied back to the caller.
    pub const fn returns_argument(self) -> bool {
        self.0 & READ != 0
    }
}
