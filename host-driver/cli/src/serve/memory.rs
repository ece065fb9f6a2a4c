//! The guest's memory, which the client shares as files.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;

use bennu_board::AddressMap;
use memmap2::{MmapMut, MmapOptions};

/// vfio-user has no PASIDs, so a driver puts everything in this address space.
const SPACE: u16 = 0;

/// The addresses at which the board has been lent the guest's memory.
#[derive(Default)]
pub struct GuestMemory(BTreeSet<u64>);

/// Some of a file.
pub struct Piece {
    pub file: File,
    pub offset: u64,
    pub bytes: u64,
    pub is_writable: bool,
}

impl GuestMemory {
    pub fn map(&mut self, map: &mut AddressMap, address: u64, piece: &Piece) -> io::Result<()> {
        map.lend(address, piece.map()?).map_err(|_| ErrorKind::AlreadyExists)?;
        map.grant(SPACE, address);
        self.0.insert(address);
        Ok(())
    }

    /// Takes back the pieces that start among `addresses`.
    pub fn unmap(&mut self, map: &mut AddressMap, addresses: RangeInclusive<u64>) {
        for address in self.0.extract_if(addresses, |_| true) {
            map.reclaim::<MmapMut>(address);
        }
    }
}

impl Piece {
    /// What the board writes to a read-only piece never reaches the guest.
    fn map(&self) -> io::Result<MmapMut> {
        // Touching a page beyond the file's end would kill the server.
        let file_bytes = self.file.metadata()?.len();
        if self.bytes == 0 || self.offset.checked_add(self.bytes).is_none_or(|end| end > file_bytes)
        {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut options = MmapOptions::new();
        options.offset(self.offset).len(self.bytes.try_into().map_err(io::Error::other)?);
        // SAFETY: the guest may change these bytes at any time, as under any DMA. The model only copies them, checks
        // each copy before it relies on it, and every value is a valid byte.
        unsafe {
            match self.is_writable {
                true => options.map_mut(&self.file),
                false => options.map_copy(&self.file),
            }
        }
    }
}
