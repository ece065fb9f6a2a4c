//! Encoding transactions, as mlir-aie lays them out.

use super::*;
use crate::code::encode::{self, Emit};
use crate::code::{EncodeError, Operation, Span, StateUpdate};

/// Writes a transaction. Its operation count and size are computed, not taken from `header`.
/// The spans in `operations` index `data`.
pub fn write(
    out: &mut impl Extend<u32>,
    header: Header,
    operations: &[Operation],
    data: &[u32],
) -> Result<(), EncodeError> {
    let encode = |operation, emit: Emit| encode(operation, header.version, data, emit);
    let words = encode::measure(operations, encode)?.saturating_add(HEADER_WORDS);
    let (major, minor) = match header.version {
        Version::V0_1 => (0, 1),
        Version::V1_0 => (1, 0),
    };
    out.extend([
        u32::from_le_bytes([major, minor, header.generation, header.rows]),
        u32::from_le_bytes([header.columns, header.memory_rows, 0, 0]),
        operations.len() as u32,
        words.saturating_mul(4),
    ]);
    encode::emit(out, operations, encode);
    Ok(())
}

fn encode(operation: Operation, version: Version, data: &[u32], emit: Emit) -> Option<()> {
    let compact = version == Version::V1_0;
    let size = |fixed_words: u32, span: Span| span.len.checked_add(fixed_words)?.checked_mul(4);
    let halves = |wide: u64| (wide as u32, (wide >> 32) as u32);
    match operation {
        Operation::Nop => emit(&[NOP.into()]),
        Operation::Write { address, value } if compact => emit(&[WRITE.into(), address, value]),
        Operation::Write { address, value } => emit(&[WRITE.into(), 0, address, 0, value, 24]),
        Operation::MaskWrite { address, mask, value }
        | Operation::Poll { address, mask, value } => {
            let opcode = if let Operation::Poll { .. } = operation { POLL } else { MASK_WRITE };
            if compact {
                emit(&[opcode.into(), address, value, mask]);
            } else {
                emit(&[opcode.into(), 0, address, 0, value, mask, 28]);
            }
        }
        Operation::BlockWrite { address, data: span } => {
            if compact {
                emit(&[BLOCK_WRITE.into(), address, size(3, span)?]);
            } else {
                emit(&[BLOCK_WRITE.into(), 0, address, size(4, span)?]);
            }
            emit(span.slice(data)?);
        }
        Operation::WaitTokens(wait) => {
            emit(&[WAIT_TOKENS.into(), 16]);
            emit(&wait.to_words());
        }
        Operation::WaitAnyTokens { tokens, columns } => {
            emit(&[WAIT_ANY_TOKENS.into(), 16, u32::from_le_bytes([tokens, columns, 0, 0]), 0]);
        }
        Operation::Patch { address, buffer, addend } => {
            let (low, high) = halves(addend);
            if compact {
                emit(&[PATCH.into(), 24, address, u8::try_from(buffer).ok()?.into(), low, high]);
            } else {
                emit(&[PATCH.into(), 48, 0, 0, 0, 0, address, 0, buffer, 0, low, high]);
            }
        }
        Operation::Preempt { level } => emit(&[u32::from_le_bytes([PREEMPT, level, 0, 0])]),
        Operation::LoadPdi { id, bytes, pdi_address } => {
            let (low, high) = halves(pdi_address);
            emit(&[u32::from(id) << 16 | u32::from(LOAD_PDI), bytes, low, high]);
        }
        Operation::LoadProgram { id, operations } => {
            emit(&[operations.checked_mul(1 << 8)? | u32::from(LOAD_PROGRAM), id]);
        }
        Operation::CreateScratchpad { bytes, host_address } => {
            let (low, high) = halves(host_address);
            emit(&[CREATE_SCRATCHPAD.into(), bytes, low, high]);
        }
        Operation::UpdateState(update) => emit(&update_words(UPDATE_STATE, update)),
        Operation::UpdateRegister { address, update } => {
            emit(&update_words(UPDATE_REGISTER, update));
            emit(&[address]);
        }
        Operation::StoreScratchpad => emit(&[STORE_SCRATCHPAD.into()]),
        Operation::ReadRegisters { addresses } if addresses.len.is_multiple_of(2) => {
            emit(&[READ_REGISTERS.into(), size(4, addresses)?, addresses.len / 2, 0]);
            emit(addresses.slice(data)?);
        }
        Operation::RecordTimer { id } => emit(&[RECORD_TIMER.into(), 12, id]),
        Operation::ReadRegisters { .. } | Operation::WriteDescriptor { .. } => return None,
    }
    Some(())
}

fn update_words(opcode: u8, update: StateUpdate) -> [u32; 2] {
    let (function, operand) = match update {
        StateUpdate::Multiply(_, operand) => (MULTIPLY, operand),
        StateUpdate::Add(_, operand) => (ADD, operand),
        StateUpdate::Subtract(_, operand) => (SUBTRACT, operand),
    };
    [u32::from_le_bytes([opcode, update.entry(), function, 0]), operand]
}
