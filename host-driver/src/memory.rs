//! The bytes of a buffer object.

use std::any::Any;
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Something of the caller's that holds bytes.
pub(crate) trait Owner: AsRef<[u8]> + AsMut<[u8]> + Any + Send + Sync {}

impl<M: AsRef<[u8]> + AsMut<[u8]> + Any + Send + Sync> Owner for M {}

/// Bytes that whichever side owns them may touch, so that a sync is a move.
pub(crate) enum Memory {
    Vector(Vec<u8>),
    /// The first `len` bytes of whole huge pages.
    Pages {
        pages: MmapMut,
        len: usize,
    },
    Foreign(Box<dyn Owner>),
}

impl Memory {
    /// Zeros, or `None` if the host has no room. On small pages, first touching a video frame takes 2,000 faults.
    pub fn zeroed(len: usize) -> Option<Self> {
        if len < HUGE_PAGE_BYTES {
            return Some(Self::Vector(vec![0; len]));
        }
        let pages = MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE_BYTES)).ok()?;
        // Only a hint: a kernel without huge pages refuses it.
        #[cfg(target_os = "linux")]
        pages.advise(memmap2::Advice::HugePage).ok();
        Some(Self::Pages { pages, len })
    }

    pub fn is_owned_by<M: 'static>(&self) -> bool {
        matches!(self, Self::Foreign(owner) if <dyn Any>::is::<M>(&**owner))
    }

    pub fn into_owner<M: 'static>(self) -> Option<M> {
        let Self::Foreign(owner) = self else { return None };
        (owner as Box<dyn Any>).downcast().ok().map(|owner| *owner)
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::Vector(Vec::new())
    }
}

impl Deref for Memory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Vector(bytes) => bytes,
            Self::Pages { pages, len } => &pages[..*len],
            Self::Foreign(owner) => (**owner).as_ref(),
        }
    }
}

impl DerefMut for Memory {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Vector(bytes) => bytes,
            Self::Pages { pages, len } => &mut pages[..*len],
            Self::Foreign(owner) => (**owner).as_mut(),
        }
    }
}

impl AsMut<[u8]> for Memory {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}
