//! Decoding transactions. Padding in AMD's structures holds arbitrary bytes, and is never checked.

use super::*;
use crate::code::{
    DecodeError, Operation, Problem, Span, StateUpdate, TokenWait, WordSource, wide,
};

/// Reads the header, and returns it with the words of the operations.
pub fn open(source: &mut impl WordSource) -> Result<(Header, Span), DecodeError> {
    let mut code = Span::all(source);
    let [first, second, operations, bytes] = code.peek(source)?;
    let [major, minor, generation, rows] = first.to_le_bytes();
    let [columns, memory_rows, ..] = second.to_le_bytes();
    let version = match (major, minor) {
        (0, 1) => Version::V0_1,
        (1, 0) => Version::V1_0,
        _ => return Err(code.error(Problem::Version { major, minor })),
    };
    let header = Header { version, generation, rows, columns, memory_rows, operations, bytes };
    Ok((header, code.take(bytes / 4)?.skip(HEADER_WORDS)?))
}

pub fn decode(
    source: &mut impl WordSource,
    rest: &mut Span,
    version: Version,
) -> Result<Operation, DecodeError> {
    let [first] = rest.peek(source)?;
    let [opcode, byte_1, byte_2, _] = first.to_le_bytes();
    let at = *rest;
    let update = |operand| match byte_2 {
        MULTIPLY => Ok(StateUpdate::Multiply(byte_1, operand)),
        ADD => Ok(StateUpdate::Add(byte_1, operand)),
        SUBTRACT => Ok(StateUpdate::Subtract(byte_1, operand)),
        _ => Err(at.error(Problem::Field { field: "state function", value: byte_2.into() })),
    };
    Ok(match opcode {
        WRITE => match version {
            Version::V0_1 => {
                let ([_, _, low, high, value, _], _) = sized(source, rest)?;
                Operation::Write { address: at.address(low, high)?, value }
            }
            Version::V1_0 => {
                let [_, address, value] = rest.read(source)?;
                Operation::Write { address, value }
            }
        },
        // aie-rt expands a fill into its words.
        BLOCK_WRITE | BLOCK_SET => match version {
            Version::V0_1 => {
                let ([_, _, address, _], data) = sized(source, rest)?;
                Operation::BlockWrite { address, data }
            }
            Version::V1_0 => {
                let ([_, address, _], data) = sized(source, rest)?;
                Operation::BlockWrite { address, data }
            }
        },
        MASK_WRITE | POLL | BUSY_POLL => {
            let [_, address, value, mask] = match version {
                Version::V0_1 => {
                    let ([_, _, low, high, value, mask, _], _) = sized(source, rest)?;
                    [first, at.address(low, high)?, value, mask]
                }
                Version::V1_0 => rest.read(source)?,
            };
            match opcode {
                MASK_WRITE => Operation::MaskWrite { address, mask, value },
                _ => Operation::Poll { address, mask, value },
            }
        }
        NOP => rest.take(1).map(|_| Operation::Nop)?,
        PREEMPT => rest.take(1).map(|_| Operation::Preempt { level: byte_1 })?,
        STORE_SCRATCHPAD => rest.take(1).map(|_| Operation::StoreScratchpad)?,
        LOAD_PDI => {
            let [_, bytes, low, high] = rest.read(source)?;
            Operation::LoadPdi { id: (first >> 16) as u16, bytes, pdi_address: wide(low, high) }
        }
        LOAD_PROGRAM => {
            let [_, id] = rest.read(source)?;
            Operation::LoadProgram { id, operations: first >> 8 }
        }
        CREATE_SCRATCHPAD => {
            let [_, bytes, low, high] = rest.read(source)?;
            Operation::CreateScratchpad { bytes, host_address: wide(low, high) }
        }
        UPDATE_STATE => {
            let [_, operand] = rest.read(source)?;
            Operation::UpdateState(update(operand)?)
        }
        UPDATE_REGISTER => {
            let [_, operand, address] = rest.read(source)?;
            Operation::UpdateRegister { address, update: update(operand)? }
        }
        CONFIGURE_DESCRIPTOR | CONFIGURE_DMABUF_DESCRIPTOR => {
            let name = "a descriptor write for aie-rt's Linux backend";
            return Err(at.error(Problem::Unsupported { opcode, name }));
        }
        WAIT_TOKENS..=WAIT_ANY_TOKENS => {
            let ([_, _], payload) = sized(source, rest)?;
            custom(source, payload, opcode, version)?
        }
        _ => return Err(at.error(Problem::UnknownOpcode(opcode.into()))),
    })
}

/// Decodes what follows the opcode and the size in an operation numbered from 0x80.
fn custom(
    source: &mut impl WordSource,
    mut payload: Span,
    opcode: u8,
    version: Version,
) -> Result<Operation, DecodeError> {
    Ok(match (opcode, version) {
        (WAIT_TOKENS, _) => Operation::WaitTokens(TokenWait::from_words(payload.read(source)?)),
        (PATCH, Version::V0_1) => {
            let [address, above, buffer, _, low, high] = payload.skip(4)?.read(source)?;
            let address = payload.address(address, above)?;
            Operation::Patch { address, buffer, addend: wide(low, high) }
        }
        (PATCH, Version::V1_0) => {
            let [address, buffer, low, high] = payload.read(source)?;
            Operation::Patch { address, buffer: buffer & 0xFF, addend: wide(low, high) }
        }
        (READ_REGISTERS, _) => {
            let [count, _] = payload.read(source)?;
            Operation::ReadRegisters { addresses: payload.take(count.saturating_mul(2))? }
        }
        (RECORD_TIMER, _) => {
            let [id] = payload.read(source)?;
            Operation::RecordTimer { id }
        }
        _ => {
            let [word] = payload.read(source)?;
            let [tokens, columns, ..] = word.to_le_bytes();
            Operation::WaitAnyTokens { tokens, columns }
        }
    })
}

/// Takes an operation whose word `N - 1` is its size, and returns its first `N` words and the rest.
fn sized<const N: usize>(
    source: &mut impl WordSource,
    rest: &mut Span,
) -> Result<([u32; N], Span), DecodeError> {
    let fixed: [u32; N] = rest.peek(source)?;
    let bytes = fixed.last().copied().unwrap_or(0);
    if !bytes.is_multiple_of(4) || (bytes as usize) < size_of_val(&fixed) {
        return Err(rest.error(Problem::Size(bytes)));
    }
    Ok((fixed, rest.take(bytes / 4)?.skip(N as u32)?))
}
