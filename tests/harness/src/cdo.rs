//! The commands of a CDO, behind headers that are always sound.

use bennu_toolchain::programs_in;

use crate::{accepted, bytes, pdi, words};

/// Transformed commands: a run of one write and a run of one block write, and its two words.
pub(crate) const RUNS: [u32; 12] = [3, 1, 0x21_D000, 7, 5, 1, 0, 0x22_0000, 0, 2, 0x1_0001, 0x95];

/// Reads `commands` in both layouts. Plain ones that are accepted can be written and read again.
pub fn check(commands: &[u8]) {
    let commands = words(commands);
    let (plain, transformed) = (pdi::plain(&commands), pdi::transformed(&commands, 2));
    pdi::read(&transformed);
    for image in [&plain, &transformed] {
        accepted(programs_in(&bytes(image)));
    }
    let Some(operations) = pdi::read(&plain) else { return };
    let mut written = Vec::new();
    bennu_abi::code::pdi::write(&mut written, &operations, &plain).unwrap();
    let text = |operations: &[_]| operations.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(text(&pdi::read(&written).unwrap()), text(&operations));
}

/// The commands of the PDI seeds.
pub fn seeds() -> Vec<Vec<u8>> {
    pdi::seeds().into_iter().map(|mut image| image.split_off(4 * pdi::COMMANDS)).collect()
}
