//! Operations that move lanes about without changing them.

use zerocopy::IntoBytes;

use crate::value::{W, Width, X, from_lanes, lane, set_lane};

/// In a table of byte indices: the byte is zero.
pub(crate) const ZEROED: u8 = 0x80;

/// The number of values that the six-bit mode of a shuffle can take.
pub(crate) const SHUFFLE_MODES: usize = 64;

/// For each shuffle mode, the byte of `b:a` that each byte of the result comes from.
pub(crate) const SHUFFLES: [[u8; 64]; SHUFFLE_MODES] = {
    let mut table = [[0; 64]; SHUFFLE_MODES];
    let mut at = 0;
    while at < SHUFFLE_MODES * 64 {
        table[at / 64][at % 64] = shuffle_source(at / 64, at % 64) as u8;
        at += 1;
    }
    table
};

/// Nearly every mode transposes a row-major matrix, and llvm-aie names it so: `T16_16x4_lo` is the
/// low half of 16 rows and 4 columns of 16-bit elements. A matrix smaller than a register repeats.
const fn shuffle_source(mode: usize, byte: usize) -> usize {
    let (element, rows, columns) = match mode {
        0..=11 => (1 << (mode / 2), 64 >> (mode / 2), 2),
        12..=21 => (16 >> (mode / 2 - 6), 2, 4 << (mode / 2 - 6)),
        22 | 23 => (64, 1, 2),
        24 | 25 => (2, 16, 4),
        26 | 27 => (2, 4, 16),
        28 => (2, 8, 4),
        29 => (2, 4, 8),
        30 | 31 => (4, 8, 4),
        32 | 33 => (4, 4, 8),
        34 => (4, 4, 4),
        35 => (1, 8, 8),
        36 => (1, 16, 4),
        37 => (1, 4, 16),
        // `T16_1x2_flip` swaps neighbours.
        38 => return byte ^ 2,
        39 => (2, 4, 4),
        40 => (2, 4, 2),
        41 => (2, 2, 4),
        42 => (2, 8, 2),
        43 => (2, 2, 8),
        44 => (2, 16, 2),
        45 => (2, 2, 16),
        46 => (1, 8, 4),
        47 => (1, 4, 8),
        // Reserved modes keep only the first byte.
        _ => return if byte == 0 { 0 } else { ZEROED as usize },
    };
    let size = element * rows * columns;
    let byte = if size == 128 { byte + mode % 2 * 64 } else { byte };
    let index = byte % size / element;
    byte / size * size + (index % rows * columns + index / rows) * element + byte % element
}

#[inline(always)]
pub(crate) fn shuffle(a: &X, b: &X, mode: u32) -> X {
    let both = [*a, *b];
    let sources = &SHUFFLES[mode as usize % SHUFFLE_MODES];
    from_lanes(Width::Bits8, |i| {
        both.as_bytes().get(usize::from(sources[i])).map_or(0, |&byte| i64::from(byte))
    })
}

#[inline(always)]
pub(crate) fn shift(a: &X, b: &X, bytes: u32) -> X {
    let padded = [*a, *b, [W::ZERO; 2]];
    let start = bytes.min(128) as usize;
    let mut result = [W::ZERO; 2];
    result.as_mut_bytes().copy_from_slice(&padded.as_bytes()[start..start + 64]);
    result
}

/// The offset from which `vshift.align` takes the bytes of `a`, if it differs from `vshift`.
#[inline(always)]
pub(crate) fn alignment_offset(step: u32, bytes: u32) -> Option<u32> {
    ((1..=4).contains(&(step & 7)) && bytes < 64).then(|| 2 << (step & 7))
}

pub(crate) fn shift_align(a: &X, step: u32, b: &X, bytes: u32) -> X {
    let mut result = shift(a, b, bytes);
    if let Some(offset) = alignment_offset(step, bytes) {
        let kept = 64 - bytes as usize;
        let advanced = shift(a, &[W::ZERO; 2], offset);
        result.as_mut_bytes()[..kept].copy_from_slice(&advanced.as_bytes()[..kept]);
    }
    result
}

#[inline(always)]
pub(crate) fn extract(width: Width, signed: bool, a: &X, index: u32) -> u64 {
    lane(a, width, signed, index as usize % width.lanes()) as u64
}

#[inline(always)]
pub(crate) fn insert(width: Width, a: &X, index: u32, value: u64) -> X {
    let mut result = *a;
    set_lane(&mut result, width, index as usize % width.lanes(), value as i64);
    result
}
