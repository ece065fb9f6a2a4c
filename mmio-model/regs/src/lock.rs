//! Operations on semaphore locks.

use core::fmt;

/// The largest value that a lock holds.
pub const MAX_LOCK_VALUE: u8 = crate::fields::memory::lock0_value::LOCK_VALUE.max() as u8;

/// The two things that can be asked of a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockAction {
    /// Adds the value to the lock.
    Release,
    /// A negative value waits until the lock holds at least its magnitude, and takes that much.
    /// Any other waits until the lock equals it.
    Acquire,
}

/// The lock and the value of an acquire or a release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LockOperand {
    /// The lock. A memory tile's descriptors count from the west neighbour's first:
    /// see [`TileKind::reach_lock`](crate::TileKind::reach_lock).
    pub lock: u8,
    /// From -64 to 63; [`LockAction`] gives its meaning.
    pub value: i8,
}

impl fmt::Display for LockOperand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lock {} by {:+}", self.lock, self.value)
    }
}
