//! Legacy control code, as Riallto and early mlir-aie emit it.

use super::encode::{self, Emit};
use super::{DecodeError, EncodeError, Operation, Problem, Span, TokenWait, WordSource};

const NOP: u8 = 0;
const WRITE: u8 = 2;
const WAIT_TOKENS: u8 = 3;
const WRITE_DESCRIPTOR: u8 = 6;

/// Skips the header, whose first word is its length and whose others mean nothing to the array.
pub(super) fn open(source: &mut impl WordSource) -> Result<Span, DecodeError> {
    let code = Span::all(source);
    match code.peek(source)? {
        [0] => Err(code.error(Problem::Header("legacy control-code"))),
        [header_words] => code.skip(header_words),
    }
}

pub(super) fn decode(
    source: &mut impl WordSource,
    rest: &mut Span,
) -> Result<Operation, DecodeError> {
    let [first] = rest.read(source)?;
    let [low, row, column, opcode] = first.to_le_bytes();
    match opcode {
        NOP => Ok(Operation::Nop),
        WRITE => {
            let [offset, value] = rest.read(source)?;
            for (field, value, limit) in [
                ("column", column.into(), 1 << 7),
                ("row", row.into(), 1 << 5),
                ("offset in a tile", offset, 1 << 20),
            ] {
                if value >= limit {
                    return Err(rest.error(Problem::Field { field, value }));
                }
            }
            let address = u32::from(column) << 25 | u32::from(row) << 20 | offset;
            Ok(Operation::Write { address, value })
        }
        WAIT_TOKENS => {
            let [second] = rest.read(source)?;
            Ok(Operation::WaitTokens(TokenWait::from_words([first, second])))
        }
        WRITE_DESCRIPTOR => {
            let [increment, words @ ..] = rest.read::<9>(source)?;
            let (columns, buffer, descriptor) = (row, low >> 4, low & 0xF);
            Ok(Operation::WriteDescriptor { column, columns, descriptor, buffer, increment, words })
        }
        _ => Err(rest.error(match unsupported(opcode) {
            Some(name) => Problem::Unsupported { opcode, name },
            None => Problem::UnknownOpcode(opcode.into()),
        })),
    }
}

/// The operations of which Xilinx/aiebu gives a name and a size, but not the fields.
fn unsupported(opcode: u8) -> Option<&'static str> {
    Some(match opcode {
        1 | 4 | 7 | 9 | 11 | 12 => "a legacy descriptor write",
        5 | 8 | 13 => "an extended legacy register write",
        10 | 18 => "a legacy dump",
        14 => "a legacy register read",
        15 => "a legacy poll",
        16 => "a legacy timestamp",
        17 => "a legacy merged wait",
        _ => return None,
    })
}

/// Writes legacy control code: no-ops, writes, token waits and descriptor writes.
pub fn write(out: &mut impl Extend<u32>, operations: &[Operation]) -> Result<(), EncodeError> {
    encode::measure(operations, encode)?;
    out.extend([1]);
    encode::emit(out, operations, encode);
    Ok(())
}

fn encode(operation: Operation, emit: Emit) -> Option<()> {
    match operation {
        Operation::Nop => emit(&[0]),
        Operation::Write { address, value } => {
            let (column, row) = ((address >> 25) as u8, (address >> 20 & 0x1F) as u8);
            emit(&[u32::from_le_bytes([0, row, column, WRITE]), address & 0xF_FFFF, value]);
        }
        Operation::WaitTokens(wait) => {
            let [first, second] = wait.to_words();
            emit(&[first | u32::from(WAIT_TOKENS) << 24, second]);
        }
        Operation::WriteDescriptor {
            column,
            columns,
            descriptor: descriptor @ ..16,
            buffer: buffer @ ..16,
            increment,
            words,
        } => {
            let first = [buffer << 4 | descriptor, columns, column, WRITE_DESCRIPTOR];
            emit(&[u32::from_le_bytes(first), increment]);
            emit(&words);
        }
        _ => return None,
    }
    Some(())
}
