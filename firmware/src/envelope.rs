//! The file that holds the bare-metal image: a header, and then the ELF that the linker made.
//!
//! `cargo xtask firmware` includes this module by its path, so it uses nothing but `core`.

use core::fmt;

/// The most bytes that the file may have.
pub const MAX_BYTES: usize = 128 << 10;

const MAGIC: [u8; 8] = *b"BENNU-FW";
/// Goes up whenever an image and a board of different ages could misunderstand each other: when the
/// header, the management block, the microcontroller's registers or the events' records change.
const VERSION: u32 = 1;

/// Why some bytes are not a sound image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvelopeError {
    /// They do not start as an image does.
    Foreign,
    /// The image has this version, which is not the present one.
    Version(u32),
    /// The image's ELF has this many bytes, which is too many.
    TooLarge(u32),
    /// They end too soon.
    Truncated,
    /// The checksum is wrong.
    Corrupt,
}

impl fmt::Display for EnvelopeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => write!(f, "it is not an image that `cargo xtask firmware` has made"),
            Self::Version(version) => {
                write!(f, "the image has version {version}, and this Bennu boots version {VERSION}")
            }
            Self::TooLarge(bytes) => {
                write!(f, "the image holds {bytes} bytes; with its header the limit is {MAX_BYTES}")
            }
            Self::Truncated => write!(f, "the image is truncated"),
            Self::Corrupt => write!(f, "the image is corrupt: its checksum is wrong"),
        }
    }
}

impl core::error::Error for EnvelopeError {}

/// The file's contents for `elf`: the magic, three words (version, length, checksum), and `elf`.
pub fn seal(elf: &[u8]) -> impl Iterator<Item = u8> {
    let words = [VERSION, u32::try_from(elf.len()).unwrap_or(u32::MAX), checksum(elf)];
    MAGIC.into_iter().chain(words.into_iter().flat_map(u32::to_le_bytes)).chain(elf.iter().copied())
}

/// The ELF in a file. Anything may follow it, since Linux pads what it gives the PSP.
pub fn open(file: &[u8]) -> Result<&[u8], EnvelopeError> {
    let mut rest = file.strip_prefix(&MAGIC).ok_or(EnvelopeError::Foreign)?;
    let mut word = || {
        let (word, after) = rest.split_first_chunk().ok_or(EnvelopeError::Truncated)?;
        rest = after;
        Ok(u32::from_le_bytes(*word))
    };
    let version = word()?;
    if version != VERSION {
        return Err(EnvelopeError::Version(version));
    }
    let (bytes, expected) = (word()?, word()?);
    let header_bytes = file.len().saturating_sub(rest.len());
    if header_bytes.saturating_add(bytes as usize) > MAX_BYTES {
        return Err(EnvelopeError::TooLarge(bytes));
    }
    let elf = rest.get(..bytes as usize).ok_or(EnvelopeError::Truncated)?;
    if checksum(elf) == expected { Ok(elf) } else { Err(EnvelopeError::Corrupt) }
}

/// FNV-1a, of 32 bits.
fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811C_9DC5, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
