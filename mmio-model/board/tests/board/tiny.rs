//! Images of a few instructions, which take no compiler to make.

use bennu_firmware::controller::ROM;
use bennu_firmware::envelope::seal;

/// `j .`
pub const SPIN: u32 = 0x0000_006F;
/// `sw zero, 0(zero)`
pub const STORE_TO_NULL: u32 = 0x0000_2023;

/// An ELF for RV32 that starts in the read-only memory, and has `code` at `address`.
pub fn elf(address: u32, code: &[u32]) -> Vec<u8> {
    const EXECUTABLE_FOR_RISCV: u32 = 243 << 16 | 2;
    let (header_bytes, segment_bytes, code_bytes) = (52, 32, 4 * code.len() as u32);
    let identity = [u32::from_le_bytes(*b"\x7FELF"), 0x01_01_01, 0, 0, EXECUTABLE_FOR_RISCV, 1];
    let header = [ROM.start, header_bytes, 0, 0, segment_bytes << 16 | header_bytes, 1, 0];
    let segment = [1, header_bytes + segment_bytes, address, address, code_bytes, code_bytes, 5, 4];
    [&identity[..], &header, &segment, code]
        .concat()
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect()
}

/// A sound file that holds `code`.
pub fn image(code: &[u32]) -> Vec<u8> {
    seal(&elf(ROM.start, code)).collect()
}
