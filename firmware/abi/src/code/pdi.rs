//! The programmable device image that holds an overlay, after `load_pdi.h` in Xilinx/XRT.

use super::encode::{self, Emit, sealed};
use super::{DecodeError, EncodeError, Operation, Problem, Span, WordSource, cdo};

const PREAMBLE: [u32; 4] = [0xDD, 0x1122_3344, 0x5566_7788, 0x99AA_BBCC];
const VERSION: u32 = 0x4_0000;
const ID_CODE: u32 = 0x14CA_8093;
/// Where the writer puts each part, in words.
const IMAGE_HEADER: u32 = 0x24;
const PARTITION_HEADER: u32 = 0x34;
const DATA: u32 = 0x54;
/// The transformation that moves commands and data apart.
const SPLIT: u32 = 1;

/// The one partition of a PDI.
pub(super) struct Partition {
    /// Its CDO.
    pub data: Span,
    /// The length of the commands, if they have been moved apart from their data.
    pub command_words: Option<u32>,
}

pub(super) fn open(source: &mut impl WordSource) -> Result<Partition, DecodeError> {
    let image = Span::all(source);
    if image.peek(source)? != PREAMBLE {
        return Err(image.error(Problem::Header("PDI")));
    }
    let at = image.skip(PREAMBLE.len() as u32)?;
    let table: [u32; 32] = at.peek(source)?;
    if table != sealed(table) {
        return Err(at.error(Problem::Checksum("PDI header table")));
    }
    let [_version, _images, _image_header, partitions, partition_header, ..] = table;
    if partitions != 1 {
        return Err(at.error(Problem::Partitions(partitions)));
    }
    let at = image.skip(partition_header)?;
    let header: [u32; 32] = at.peek(source)?;
    let [_, words, _, _, _, _, _, _, start, .., transformation, command_bytes, mark, _] = header;
    if transformation == SPLIT && mark == transformation_mark(command_bytes) {
        // Transforming leaves this header's checksum stale.
        return Ok(Partition { data: image.skip(start)?, command_words: Some(command_bytes / 4) });
    }
    if header != sealed(header) {
        return Err(at.error(Problem::Checksum("PDI partition header")));
    }
    Ok(Partition { data: image.skip(start)?.take(words)?, command_words: None })
}

/// What tells a transformed PDI from one with other bits in those reserved words.
fn transformation_mark(command_bytes: u32) -> u32 {
    0x8866 | SPLIT << 8 | command_bytes.rotate_left(16)
}

/// Writes a PDI whose CDO holds `operations`: writes, masked writes, block writes and no-ops.
/// The spans of block writes index `data`.
pub fn write(
    out: &mut impl Extend<u32>,
    operations: &[Operation],
    data: &[u32],
) -> Result<(), EncodeError> {
    const HEADERS_WORDS: u32 = DATA - IMAGE_HEADER;
    const AIE_SUBSYSTEM: u32 = 0x1C00_0000;
    const CDO_PARTITION: u32 = 0x0200_0006;
    let encode = |operation, emit: Emit| cdo::encode(operation, data, emit);
    let body_words = encode::measure(operations, encode)?;
    let words = body_words.saturating_add(cdo::HEADER_WORDS);
    let padding = words.wrapping_neg() % 4;
    let padded = words.saturating_add(padding);
    let [aie, imag, e] = [*b"aie_", *b"imag", *b"e\0\0\0"].map(u32::from_le_bytes);

    out.extend(PREAMBLE);
    out.extend(header::<32>(&[
        (0, VERSION),
        (1, 1),
        (2, IMAGE_HEADER),
        (3, 1),
        (4, PARTITION_HEADER),
        (6, ID_CODE),
        (10, u32::from_be_bytes(*b"PPDI")),
        (11, u32::from_le_bytes([32, 16, 32, 0])),
        (12, HEADERS_WORDS),
    ]));
    out.extend(header::<16>(&[
        (0, PARTITION_HEADER),
        (1, 1),
        (4, aie),
        (5, imag),
        (6, e),
        (8, AIE_SUBSYSTEM),
    ]));
    out.extend(header::<32>(&[
        (0, padded),
        (1, words),
        (2, padded),
        (6, u32::MAX),
        (7, u32::MAX),
        (8, DATA),
        (9, CDO_PARTITION),
        (10, 1),
    ]));
    out.extend(cdo::header(body_words));
    encode::emit(out, operations, encode);
    out.extend(core::iter::repeat_n(0, padding as usize));
    Ok(())
}

/// A header that is zero but for the numbered `fields` and its checksum.
fn header<const N: usize>(fields: &[(usize, u32)]) -> [u32; N] {
    let field = |index| fields.iter().find(|field| field.0 == index).map_or(0, |field| field.1);
    sealed(core::array::from_fn(field))
}
