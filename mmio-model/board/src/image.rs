//! The bare-metal image, as the PSP reads it.

use std::sync::Arc;

use bennu_firmware::controller::ROM;
use bennu_firmware::envelope::{self, EnvelopeError};
use object::elf::{EM_RISCV, PT_LOAD};
use object::read::elf::{ElfFile32, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::frames::Formats;

type Elf<'a> = ElfFile32<'a, LittleEndian>;

/// Firmware that `cargo xtask firmware` has linked.
#[derive(Clone, Debug)]
pub struct Image {
    /// The contents of the read-only memory, as far as it has any.
    pub(crate) rom: Vec<u8>,
    pub(crate) formats: Arc<Formats>,
}

/// Why a file cannot be booted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    /// Its header is not that of a sound image.
    #[error(transparent)]
    Envelope(#[from] EnvelopeError),
    /// What the header is followed by is not a program for the microcontroller.
    #[error("the image holds no 32-bit RISC-V program that starts at {:#x}", ROM.start)]
    Program,
    /// Part of the program lies outside the read-only memory.
    #[error("the image has {bytes} bytes at {address:#x}, which is outside {ROM:#x?}")]
    Segment {
        /// Where the part is loaded.
        address: u32,
        /// Its size.
        bytes: usize,
    },
}

impl Image {
    /// The most bytes that an image's file has.
    pub const MAX_BYTES: usize = envelope::MAX_BYTES;

    /// Checks and reads a file.
    pub fn from_bytes(file: &[u8]) -> Result<Self, ImageError> {
        let elf = Elf::parse(envelope::open(file)?).map_err(|_| ImageError::Program)?;
        if elf.elf_header().e_machine(LittleEndian) != EM_RISCV
            || elf.entry() != u64::from(ROM.start)
        {
            return Err(ImageError::Program);
        }
        Ok(Self { rom: rom(&elf)?, formats: Arc::new(formats(&elf)) })
    }
}

fn rom(elf: &Elf) -> Result<Vec<u8>, ImageError> {
    let (mut rom, mut used) = (vec![0; ROM.len()], 0);
    for segment in elf.elf_program_headers() {
        let data = segment.data(LittleEndian, elf.data()).map_err(|()| ImageError::Program)?;
        if segment.p_type(LittleEndian) != PT_LOAD || data.is_empty() {
            continue;
        }
        let (address, bytes) = (segment.p_paddr(LittleEndian), data.len());
        let offset = address.wrapping_sub(ROM.start) as usize;
        let place = rom.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes));
        place.ok_or(ImageError::Segment { address, bytes })?.copy_from_slice(data);
        used = used.max(offset + bytes);
    }
    rom.truncate(used);
    Ok(rom)
}

/// defmt keeps each format string in the name of a symbol, whose address is the string's number.
fn formats(elf: &Elf) -> Formats {
    let section = elf.section_by_name(".defmt").map(|section| section.index());
    let symbols = elf.symbols().filter(|it| section.is_some() && it.section_index() == section);
    Formats::new(symbols.filter_map(|it| Some((it.address().try_into().ok()?, it.name().ok()?))))
}
