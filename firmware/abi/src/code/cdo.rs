//! The configuration data object inside a PDI, after `cdo_cmd.h` in Xilinx/XRT.

use super::encode::{Emit, sealed};
use super::{DecodeError, Operation, Problem, Span, WordSource};

pub(super) const HEADER_WORDS: u32 = 5;
const MAGIC: u32 = u32::from_le_bytes(*b"CDO\0");
const VERSION: u32 = 0x200;
/// The module that every command belongs to, in bits 15:8 of its first word.
const MODULE: u8 = 1;
/// In a command's length field, says that the next word holds the length.
const LONG: u8 = 255;

const MASK_WRITE: u8 = 2;
const WRITE: u8 = 3;
const BLOCK_WRITE: u8 = 5;
const MASK_WRITE_64: u8 = 7;
const WRITE_64: u8 = 8;
const NOP: u8 = 17;

pub(super) fn header(body_words: u32) -> [u32; HEADER_WORDS as usize] {
    sealed([HEADER_WORDS - 1, MAGIC, VERSION, body_words, 0])
}

/// Checks the header at the start of `partition`, and returns the commands.
pub(super) fn open(source: &mut impl WordSource, partition: Span) -> Result<Span, DecodeError> {
    let header = partition.peek(source)?;
    let [_, MAGIC, _, body_words, _] = header else {
        return Err(partition.error(Problem::Header("CDO")));
    };
    if header != sealed(header) {
        return Err(partition.error(Problem::Checksum("CDO header")));
    }
    partition.skip(HEADER_WORDS)?.take(body_words)
}

pub(super) fn decode(
    source: &mut impl WordSource,
    rest: &mut Span,
) -> Result<Operation, DecodeError> {
    let [command] = rest.read(source)?;
    let [opcode, module, length, _] = command.to_le_bytes();
    if module != MODULE {
        return Err(rest.error(Problem::UnknownOpcode(command & 0xFFFF)));
    }
    let [length] = if length == LONG { rest.read(source)? } else { [length.into()] };
    let mut payload = rest.take(length)?;
    match opcode {
        NOP => Ok(Operation::Nop),
        BLOCK_WRITE => {
            let [high, low] = payload.read(source)?;
            Ok(Operation::BlockWrite { address: payload.address(low, high)?, data: payload })
        }
        _ => register_write(source, &mut payload, opcode),
    }
}

/// Decodes the commands whose payload is the same in plain and transformed PDIs.
fn register_write(
    source: &mut impl WordSource,
    payload: &mut Span,
    opcode: u8,
) -> Result<Operation, DecodeError> {
    let [high] = match opcode {
        WRITE | MASK_WRITE => [0],
        WRITE_64 | MASK_WRITE_64 => payload.read(source)?,
        _ => {
            let command = u16::from_le_bytes([opcode, MODULE]);
            return Err(payload.error(Problem::UnknownOpcode(command.into())));
        }
    };
    let [low] = payload.read(source)?;
    let address = payload.address(low, high)?;
    if matches!(opcode, WRITE | WRITE_64) {
        let [value] = payload.read(source)?;
        Ok(Operation::Write { address, value })
    } else {
        let [mask, value] = payload.read(source)?;
        Ok(Operation::MaskWrite { address, mask, value })
    }
}

/// A position in a transformed CDO. Its commands come in runs, each an opcode, a count and that
/// many payloads, and the data of all block writes follows the last run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    data: Span,
    opcode: u8,
    left_in_run: u32,
}

impl Split {
    /// Returns the position at the first run, and all the runs.
    pub(super) fn open(
        source: &mut impl WordSource,
        partition: Span,
        command_words: u32,
    ) -> Result<(Self, Span), DecodeError> {
        let [_, MAGIC] = partition.peek(source)? else {
            return Err(partition.error(Problem::Header("CDO")));
        };
        // The lengths in the headers may still be those from before the transformation.
        let mut data = Span::all(source).skip(partition.skip(HEADER_WORDS)?.start)?;
        let commands = data.take(command_words)?;
        Ok((Self { data, opcode: NOP, left_in_run: 0 }, commands))
    }

    pub(super) fn decode(
        &mut self,
        source: &mut impl WordSource,
        rest: &mut Span,
    ) -> Result<Operation, DecodeError> {
        if self.left_in_run == 0 {
            let [opcode, count] = rest.read(source)?;
            (self.opcode, self.left_in_run) = (opcode as u8, count);
        }
        let Some(left) = self.left_in_run.checked_sub(1) else { return Ok(Operation::Nop) };
        self.left_in_run = left;
        if self.opcode != BLOCK_WRITE {
            return register_write(source, rest, self.opcode);
        }
        let [high, low, data_offset, length] = rest.read(source)?;
        // The upper half of the length holds hints for AMD's loader.
        let (mut data, mut length) = (self.data.skip(data_offset / 4)?, length & 0xFFFF);
        // Some of AMD's own files end one header's length short of their last block.
        if length.saturating_sub(HEADER_WORDS) <= data.len {
            length = length.min(data.len);
        }
        let data = data.take(length)?;
        Ok(Operation::BlockWrite { address: rest.address(low, high)?, data })
    }
}

pub(super) fn encode(operation: Operation, data: &[u32], emit: Emit) -> Option<()> {
    let command = |opcode, length| u32::from_le_bytes([opcode, MODULE, length, 0]);
    match operation {
        Operation::Nop => emit(&[command(NOP, 0)]),
        Operation::Write { address, value } => emit(&[command(WRITE, 2), address, value]),
        Operation::MaskWrite { address, mask, value } => {
            emit(&[command(MASK_WRITE, 3), address, mask, value]);
        }
        Operation::BlockWrite { address, data: span } => {
            let length = span.len.checked_add(2)?;
            match u8::try_from(length) {
                Ok(short) if short != LONG => emit(&[command(BLOCK_WRITE, short), 0, address]),
                _ => emit(&[command(BLOCK_WRITE, LONG), length, 0, address]),
            }
            emit(span.slice(data)?);
        }
        _ => return None,
    }
    Some(())
}
