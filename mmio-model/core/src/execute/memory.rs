//! The load and store units. Every access is at its address rounded down to its size.

use bennu_vector::{TableRead, W};

use super::Operands;
use crate::memory::LINE_BYTES;
use crate::operation::Memory;
use crate::outside::Outside;
use crate::registers::Width;

#[inline(always)]
pub(crate) fn execute<O: Outside>(
    operation: Memory,
    operands: &mut Operands,
    outside: &mut O,
) -> Result<(), O::Interruption> {
    let pointer = operands.scalar(0);
    let address = pointer.wrapping_add(operands.scalar_or_immediate(1));
    let value = operands.slots.inputs[2];
    match operation {
        Memory::Copy(bytes) => {
            operands.file.copy(operands.slots.inputs[0], operands.slots.outputs[0], bytes);
        }
        Memory::LoadScalar(width) => {
            let loaded = match width.bits {
                8 => u8::from_le_bytes(*piece(outside, address, false)?).into(),
                16 => u16::from_le_bytes(*piece(outside, address, false)?).into(),
                _ => u32::from_le_bytes(*piece(outside, address, false)?),
            };
            operands.set_scalar(0, width.fit(loaded));
        }
        Memory::LoadVector { half: false } => operands.set_vector(0, [line(outside, address)?]),
        Memory::LoadVector { half: true } => {
            let mut loaded = W::ZERO;
            loaded.0[..16].copy_from_slice(piece::<16, _>(outside, address, false)?);
            operands.set_vector(0, [loaded]);
        }
        Memory::Store(4) => *piece::<4, _>(outside, address, true)? = operands.file.part(value),
        Memory::Store(16) => *piece::<16, _>(outside, address, true)? = operands.file.part(value),
        Memory::Store(_) => {
            *piece::<LINE_BYTES, _>(outside, address, true)? = operands.file.part(value)
        }
        Memory::StorePart(bytes) => {
            let shift = 8 * (address % 4 - address % u32::from(bytes));
            let part = u32::MAX >> (32 - 8 * bytes) << shift;
            let word = operands.scalar(3) & !part | operands.scalar(2) << shift & part;
            let words = outside.line(address, bytes, true)?.as_chunks_mut().0;
            words[address as usize % LINE_BYTES / 4] = word.to_le_bytes();
        }
        Memory::Gather { lane, high } => {
            let reads = TableRead::all(lane, high, &operands.vector::<1>(0)[0]);
            let mut gathered = W::ZERO;
            for (entry, read) in gathered.0.as_chunks_mut().0.iter_mut().zip(reads) {
                *entry = read.entry(*piece(outside, read.address, false)?);
            }
            operands.set_vector(0, [gathered]);
        }
        Memory::StartStream => {
            operands.file.decompressor.reset(pointer, &line(outside, pointer)?);
            operands.set_scalar(0, pointer);
        }
        Memory::FillStream => operands.file.decompressor.fill(&line(outside, pointer)?),
        Memory::ReadStream { compression, pop } => {
            let position = operands.scalar(1);
            let fetched = line(outside, pointer)?;
            let chunk = operands.file.decompressor.read(compression, position, &fetched);
            operands.set_vector(0, [chunk.data]);
            operands.set_scalars(1, true, chunk.mask);
            operands.set_scalar(2, if pop { Width::POINTER.fit(chunk.next) } else { position });
            operands.raise(3, chunk.underflow.into());
            operands.raise(4, chunk.overflow.into());
        }
    }
    Ok(())
}

#[inline(always)]
fn line<O: Outside>(outside: &mut O, address: u32) -> Result<W, O::Interruption> {
    Ok(W(*outside.line(address, LINE_BYTES as u8, false)?))
}

/// The aligned `N` bytes that hold `address`.
#[inline(always)]
fn piece<const N: usize, O: Outside>(
    outside: &mut O,
    address: u32,
    store: bool,
) -> Result<&mut [u8; N], O::Interruption> {
    Ok(&mut outside.line(address, N as u8, store)?.as_chunks_mut().0
        [address as usize % LINE_BYTES / N])
}
