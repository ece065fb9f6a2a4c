//! A context's view of host memory.

use bennu_abi::code::WordSource;
use bennu_abi::pci::HEAP_ADDRESS;

use crate::Cause;
use crate::bus::{Bus, Hardware};

/// An address space, and where in it the context's heap lies.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub pasid: u16,
    pub heap_address: u64,
    pub heap_bytes: u64,
}

impl Space {
    /// The heap from a device address on: `bytes` of it, or as much as there is.
    pub fn heap(self, address: u64, bytes: u64) -> Result<Region, Cause> {
        let offset = self.heap_offset(address).filter(|offset| offset.is_multiple_of(4));
        let offset = offset.ok_or(Cause::Unmapped(address))?;
        let bytes = bytes.min(self.heap_bytes.saturating_sub(offset));
        Ok(Region::new(self.pasid, self.heap_address.wrapping_add(offset), bytes))
    }

    /// The host address of a buffer, which the host names by a device address if it is in the heap.
    pub fn host_address(self, address: u64) -> u64 {
        self.heap_offset(address).map_or(address, |offset| self.heap_address.wrapping_add(offset))
    }

    /// A buffer that may be in the heap or not.
    pub fn buffer(self, address: u64, bytes: u64) -> Region {
        Region::new(self.pasid, self.host_address(address), bytes)
    }

    fn heap_offset(self, address: u64) -> Option<u64> {
        address.checked_sub(HEAP_ADDRESS).filter(|&offset| offset < self.heap_bytes)
    }
}

/// Words of host memory. Whether they are mapped shows only when they are accessed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    pasid: u16,
    address: u64,
    words: u32,
}

impl Region {
    pub fn new(pasid: u16, address: u64, bytes: u64) -> Self {
        Self { pasid, address, words: u32::try_from(bytes / 4).unwrap_or(u32::MAX) }
    }

    /// Its host address.
    pub fn address(self) -> u64 {
        self.address
    }

    pub fn words(self) -> u32 {
        self.words
    }

    /// What is left after the first `words`, which may be nothing.
    pub fn skip(self, words: u32) -> Self {
        Self { address: self.address_of(words), words: self.words.saturating_sub(words), ..self }
    }

    pub fn read(self, hardware: &mut Hardware<impl Bus>, index: u32) -> Result<u32, Cause> {
        let address = self.address_of(index);
        let word = (index < self.words).then(|| hardware.read_host(self.pasid, address).ok());
        word.flatten().ok_or(Cause::Unmapped(address))
    }

    /// Writes as many of `words` as fit, from the start.
    pub fn write(self, hardware: &mut Hardware<impl Bus>, words: &[u32]) -> Result<(), Cause> {
        (0..self.words).zip(words).try_for_each(|(index, &word)| {
            let address = self.address_of(index);
            hardware.write_host(self.pasid, address, word).map_err(|_| Cause::Unmapped(address))
        })
    }

    /// The region as something that a program can be decoded from.
    pub fn source<'a, B: Bus>(self, hardware: &'a mut Hardware<B>) -> impl WordSource + 'a {
        Source { words: self.words, read: move |index| self.read(hardware, index).ok() }
    }

    fn address_of(self, index: u32) -> u64 {
        self.address.wrapping_add(u64::from(index) << 2)
    }
}

struct Source<F> {
    words: u32,
    read: F,
}

impl<F: FnMut(u32) -> Option<u32>> WordSource for Source<F> {
    fn word_count(&self) -> u32 {
        self.words
    }

    fn word(&mut self, index: u32) -> Option<u32> {
        (self.read)(index)
    }
}
