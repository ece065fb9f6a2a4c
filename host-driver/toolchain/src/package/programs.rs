//! The way back: from an overlay to the programs in it.

use std::collections::BTreeMap;

use bennu_abi::code::{DecodeError, Operation, Reader};
use bennu_regs::{Register, TileCoord};

use super::DEVICE;

/// The program memory of each core that a PDI loads, up to the last word that it writes.
pub fn programs_in(mut pdi: &[u8]) -> Result<BTreeMap<TileCoord, Vec<u8>>, DecodeError> {
    let mut memories = BTreeMap::<_, Vec<u32>>::new();
    let mut write = |address, mask: u32, value: u32| {
        if let Some((tile, Register::ProgramMemory(offset))) = DEVICE.decode(address) {
            let (memory, index) = (memories.entry(tile).or_default(), offset as usize / 4);
            memory.resize(memory.len().max(index + 1), 0);
            memory[index] = memory[index] & !mask | value & mask;
        }
    };
    for step in Reader::pdi(&mut pdi)?.steps(pdi) {
        match step?.operation {
            Operation::Write { address, value } => write(address, u32::MAX, value),
            Operation::MaskWrite { address, mask, value } => write(address, mask, value),
            Operation::BlockWrite { address, data } => {
                let addresses = (address..=u32::MAX).step_by(4);
                addresses
                    .zip(data.words(pdi))
                    .for_each(|(address, value)| write(address, u32::MAX, value));
            }
            _ => {}
        }
    }
    let bytes = |words: Vec<u32>| words.into_iter().flat_map(u32::to_le_bytes).collect();
    Ok(memories.into_iter().map(|(tile, words)| (tile, bytes(words))).collect())
}
