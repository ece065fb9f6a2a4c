//! What the writers of all formats share.

use super::{EncodeError, Operation};

/// Takes the words of one operation, in parts.
pub(super) type Emit<'a> = &'a mut dyn FnMut(&[u32]);

/// Checks that every operation can be encoded, and counts the words that they make.
pub(super) fn measure(
    operations: &[Operation],
    encode: impl Fn(Operation, Emit) -> Option<()>,
) -> Result<u32, EncodeError> {
    /// Leaves room for any header within a size that counts bytes in 32 bits.
    const MAX_WORDS: usize = (1 << 30) - 1024;
    let mut words = 0_usize;
    for (index, &operation) in operations.iter().enumerate() {
        encode(operation, &mut |part| words = words.saturating_add(part.len()))
            .ok_or(EncodeError::Operation { index })?;
    }
    if words > MAX_WORDS { Err(EncodeError::TooLong) } else { Ok(words as u32) }
}

/// Emits operations that have passed [`measure`].
pub(super) fn emit(
    out: &mut impl Extend<u32>,
    operations: &[Operation],
    encode: impl Fn(Operation, Emit) -> Option<()>,
) {
    for &operation in operations {
        encode(operation, &mut |part| out.extend(part.iter().copied()));
    }
}

/// Fills the last word of a PDI or CDO header with the complement of the sum of the others.
pub(super) fn sealed<const N: usize>(mut header: [u32; N]) -> [u32; N] {
    if let Some((checksum, fields)) = header.split_last_mut() {
        *checksum = !fields.iter().fold(0_u32, |sum, &word| sum.wrapping_add(word));
    }
    header
}
