//! Control code in an ELF, as Xilinx/aiebu writes it and XRT patches it.

use object::elf::FileHeader32;
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};

use crate::control::binary_words;
use crate::{ControlFile, ControlFileError, Encoding};

const CODE_SECTION: &[u8] = b".ctrltext";
const PACKET_SECTION: &[u8] = b".ctrldata";
const PACKET_SYMBOL: &[u8] = b"control-packet";
/// Symbols are named by kernel argument, and the opcode and the control code take the first three.
const FIRST_BUFFER_ARGUMENT: usize = 3;
/// aiebu's patch schemes for a 48-bit address in a control packet and in an interface descriptor.
const CONTROL_PACKET_48: u32 = 4;
const SHIM_DMA_48: u32 = 5;
/// In this ABI version the scheme is in the low bits of the addend, not in the relocation's type.
const PACKED_ADDEND_ABI: u8 = 1;
const PACKED_SCHEME_BITS: u32 = 4;

/// A descriptor's address field that the host completes with the address of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field is.
    pub site: RelocationSite,
    /// Whose address goes there.
    pub target: RelocationTarget,
    /// Bytes to add to that address.
    pub addend: u32,
}

/// The index of the first of the two words of an address field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationSite {
    /// In [`ControlFile::words`].
    Code(usize),
    /// In [`ControlFile::packets`].
    Packets(usize),
}

/// The memory that a relocation points a descriptor at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// A data buffer of the kernel, counted from 0.
    Buffer(usize),
    /// The file's own [`ControlFile::packets`].
    Packets,
}

impl Relocation {
    /// Adds `address`, as the array sees it, and the addend to the 48-bit field at the start of `field`.
    pub fn apply(&self, field: &mut [u32], address: u64) {
        let old = u64::from(field[1] & 0xFFFF) << 32 | u64::from(field[0]);
        let new = old.wrapping_add(address).wrapping_add(self.addend.into());
        field[0] = new as u32 & !3;
        field[1] = field[1] & !0xFFFF | (new >> 32) as u32 & 0xFFFF;
    }
}

impl From<object::Error> for ControlFileError {
    fn from(error: object::Error) -> Self {
        Self::Elf(error.to_string())
    }
}

pub(crate) fn parse(file: &[u8]) -> Result<ControlFile, ControlFileError> {
    let header = FileHeader32::<LE>::parse(file)?;
    let sections = header.sections(header.endian()?, file)?;
    let named = |prefix: &'static [u8]| {
        sections.iter().filter(move |section| {
            sections.section_name(LE, section).is_ok_and(|name| name.starts_with(prefix))
        })
    };
    let code: Vec<_> = named(CODE_SECTION).collect();
    let [code] = code[..] else { return Err(ControlFileError::ControlSections(code.len())) };
    let words = binary_words(code.data(LE, file)?)?;
    let packets = named(PACKET_SECTION).next().map(|section| section.data(LE, file));
    let packets = binary_words(packets.transpose()?.unwrap_or_default())?;
    let mut contents = ControlFile { encoding: Encoding::Elf, words, packets, relocations: vec![] };

    let Some((_, table)) = sections.section_by_name(LE, b".rela.dyn") else { return Ok(contents) };
    let Some((entries, link)) = table.rela(LE, file)? else { return Ok(contents) };
    let symbols = sections.symbol_table_by_index(LE, file, link)?;
    for entry in entries {
        let symbol = symbols.symbol(SymbolIndex(entry.r_sym(LE) as usize))?;
        let section = sections.section(SectionIndex(symbol.st_shndx(LE).into()))?;
        let (mut scheme, mut addend) = (entry.r_type(LE), entry.r_addend(LE) as u32);
        if header.e_ident.abi_version == PACKED_ADDEND_ABI {
            (scheme, addend) = (addend % (1 << PACKED_SCHEME_BITS), addend >> PACKED_SCHEME_BITS);
        }
        let raw = RawRelocation {
            symbol: symbols.symbol_name(LE, symbol)?,
            section: sections.section_name(LE, section)?,
            offset: entry.r_offset(LE) as usize,
            scheme,
            addend,
        };
        contents.relocations.push(raw.resolve(&contents)?);
    }
    Ok(contents)
}

struct RawRelocation<'a> {
    symbol: &'a [u8],
    section: &'a [u8],
    offset: usize,
    scheme: u32,
    addend: u32,
}

impl RawRelocation<'_> {
    fn resolve(&self, contents: &ControlFile) -> Result<Relocation, ControlFileError> {
        let unsupported = || ControlFileError::UnsupportedRelocation {
            symbol: String::from_utf8_lossy(self.symbol).into(),
            section: String::from_utf8_lossy(self.section).into(),
            kind: self.scheme,
        };
        let word = match self.scheme {
            SHIM_DMA_48 => self.offset / 4 + 1,
            CONTROL_PACKET_48 => self.offset / 4 + 2,
            _ => return Err(unsupported()),
        };
        let (site, words) = if self.section.starts_with(CODE_SECTION) {
            (RelocationSite::Code(word), &contents.words)
        } else if self.section.starts_with(PACKET_SECTION) {
            (RelocationSite::Packets(word), &contents.packets)
        } else {
            return Err(unsupported());
        };
        if !self.offset.is_multiple_of(4) || word + 2 > words.len() {
            let cause = format!("a relocation at byte {} is not on a descriptor", self.offset);
            return Err(ControlFileError::Elf(cause));
        }
        Ok(Relocation { site, target: self.target().ok_or_else(unsupported)?, addend: self.addend })
    }

    fn target(&self) -> Option<RelocationTarget> {
        if self.symbol == PACKET_SYMBOL {
            return Some(RelocationTarget::Packets);
        }
        let argument: u8 = str::from_utf8(self.symbol).ok()?.parse().ok()?;
        usize::from(argument).checked_sub(FIRST_BUFFER_ARGUMENT).map(RelocationTarget::Buffer)
    }
}
