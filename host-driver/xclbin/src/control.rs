//! Control-code files: binary, hexadecimal text or ELF, told apart by content.

use crate::{ControlFileError, Relocation, container, elf};

/// The size of the largest control-code file that is read.
pub const MAX_CONTROL_FILE_BYTES: usize = 64 << 20;
/// Every kind of binary control code has a zero byte this early, and text has none.
const SNIFFED_BYTES: usize = 16;
const DIGITS_IN_WORD: usize = 8;
/// How much of an offending word an error quotes.
const QUOTED_CHARACTERS: usize = 24;

/// How a control-code file stores its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Little-endian words.
    Binary,
    /// Hexadecimal words, with optional `0x` and `#` comments.
    Text,
    /// The `.ctrltext` section of an ELF made by aiebu.
    Elf,
}

/// The contents of a control-code file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlFile {
    /// How the file stored them.
    pub encoding: Encoding,
    /// The control code.
    pub words: Vec<u32>,
    /// Control packets that the control code sends into the array. Only an ELF has any.
    pub packets: Vec<u32>,
    /// Addresses that the host fills in before it submits. Only an ELF has any.
    pub relocations: Vec<Relocation>,
}

impl ControlFile {
    /// Reads the bytes of a control-code file, whatever its name.
    pub fn parse(file: &[u8]) -> Result<Self, ControlFileError> {
        if file.len() > MAX_CONTROL_FILE_BYTES {
            let limit = MAX_CONTROL_FILE_BYTES;
            return Err(ControlFileError::TooLarge { actual: file.len(), limit });
        }
        let plain =
            |encoding, words| Self { encoding, words, packets: vec![], relocations: vec![] };
        let contents = if file.starts_with(container::MAGIC) {
            return Err(ControlFileError::IsXclbin);
        } else if file.starts_with(&object::elf::ELFMAG) {
            elf::parse(file)?
        } else if text_of(&file[..file.len().min(SNIFFED_BYTES)]).contains('\0') {
            plain(Encoding::Binary, binary_words(file)?)
        } else {
            plain(Encoding::Text, text_words(&text_of(file))?)
        };
        if contents.words.is_empty() {
            return Err(ControlFileError::Empty);
        }
        Ok(contents)
    }
}

fn text_of(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub(crate) fn binary_words(bytes: &[u8]) -> Result<Vec<u32>, ControlFileError> {
    match bytes.as_chunks() {
        (words, []) => Ok(words.iter().copied().map(u32::from_le_bytes).collect()),
        _ => Err(ControlFileError::PartialWord { bytes: bytes.len() }),
    }
}

fn text_words(text: &str) -> Result<Vec<u32>, ControlFileError> {
    let mut words = Vec::new();
    let mut short_words = 0;
    let mut last = (0, "");
    for (line, content) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let code = content.split('#').next().unwrap_or_default();
        for token in code.split_whitespace() {
            let digits = digits_of(token);
            let word = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
            let quoted = || token.chars().take(QUOTED_CHARACTERS).collect();
            words.push(
                word.ok_or_else(|| ControlFileError::NotHexadecimal { line, text: quoted() })?,
            );
            short_words += usize::from(digits.len() < DIGITS_IN_WORD);
            last = (line, token);
        }
    }
    // Where every other word is written in full, a short one at the very end was cut.
    let (line, token) = last;
    if short_words == 1 && digits_of(token).len() < DIGITS_IN_WORD && text.ends_with(token) {
        return Err(ControlFileError::PartialLine { line, text: token.into() });
    }
    Ok(words)
}

fn digits_of(token: &str) -> &str {
    token.strip_prefix("0x").or_else(|| token.strip_prefix("0X")).unwrap_or(token)
}
