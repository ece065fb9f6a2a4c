//! A set of a module's events.

use std::array;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

const WORDS: usize = (u8::MAX as usize + 1) / u32::BITS as usize;

/// A bit for each event, in words as the status registers hold them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EventSet(pub(super) [u32; WORDS]);

impl EventSet {
    pub const EMPTY: Self = Self([0; WORDS]);

    fn place(event: u8) -> (usize, u32) {
        (usize::from(event) / u32::BITS as usize, 1 << (u32::from(event) % u32::BITS))
    }

    pub fn contains(&self, event: u8) -> bool {
        let (word, bit) = Self::place(event);
        self.0[word] & bit != 0
    }

    pub fn insert(&mut self, event: u8) {
        self.set(event, true);
    }

    pub fn set(&mut self, event: u8, member: bool) {
        let (word, bit) = Self::place(event);
        self.0[word] = if member { self.0[word] | bit } else { self.0[word] & !bit };
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(move |&event| self.contains(event))
    }

    fn combine(self, other: Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        Self(array::from_fn(|word| operation(self.0[word], other.0[word])))
    }
}

impl FromIterator<u8> for EventSet {
    fn from_iter<I: IntoIterator<Item = u8>>(events: I) -> Self {
        let mut set = Self::EMPTY;
        events.into_iter().for_each(|event| set.insert(event));
        set
    }
}

impl BitOr for EventSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, u32::bitor)
    }
}

impl BitOrAssign for EventSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for EventSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, u32::bitand)
    }
}

impl Sub for EventSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |ours, theirs| ours & !theirs)
    }
}
