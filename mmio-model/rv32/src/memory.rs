//! The hart's own memories, and its way past them to the bus.

use crate::{Bus, Flow};

/// Bytes at an address.
#[derive(Clone, Debug)]
pub struct Region {
    /// The address of the first.
    pub start: u32,
    /// The contents.
    pub bytes: Vec<u8>,
}

impl Region {
    #[inline]
    fn get<const N: usize>(&mut self, address: u32) -> Option<&mut [u8; N]> {
        self.bytes.get_mut(address.wrapping_sub(self.start) as usize..)?.first_chunk_mut()
    }
}

/// The memories. Loads and stores in them need no alignment.
#[derive(Clone, Debug)]
pub struct Memory {
    /// The program and its constants.
    pub rom: Region,
    /// Its variables and stack.
    pub ram: Region,
}

impl Memory {
    /// Loads `N` bytes, extended with zeros.
    #[inline]
    pub(crate) fn load<const N: usize>(&mut self, address: u32, bus: &mut impl Bus) -> Option<u32> {
        let Some(bytes) = self.ram.get::<N>(address).or_else(|| self.rom.get(address)) else {
            return is_register::<N>(address).then(|| bus.read(address))?;
        };
        let mut word = [0; 4];
        word[..N].copy_from_slice(bytes);
        Some(u32::from_le_bytes(word))
    }

    /// Stores the low `N` bytes of `value`.
    #[inline]
    pub(crate) fn store<const N: usize>(
        &mut self,
        address: u32,
        value: u32,
        bus: &mut impl Bus,
    ) -> Option<Flow> {
        let Some(bytes) = self.ram.get::<N>(address) else {
            return is_register::<N>(address).then(|| bus.write(address, value))?;
        };
        bytes.copy_from_slice(&value.to_le_bytes()[..N]);
        Some(Flow::Continue)
    }

    /// A word of the variables, which is all that atomic instructions can reach.
    pub(crate) fn atomic_word(&mut self, address: u32) -> Option<&mut [u8; 4]> {
        self.ram.get(address)
    }
}

fn is_register<const N: usize>(address: u32) -> bool {
    N == 4 && address.is_multiple_of(4)
}
