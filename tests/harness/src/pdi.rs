//! The headers of a PDI, plain and transformed.

use std::ops::Range;

use bennu_abi::code::{Operation, Reader};
use bennu_xclbin::Xclbin;

use crate::control_code::walk;
use crate::{accepted, bytes, samples, words};

/// Where our writer puts each header that ends in a checksum, in words.
const TABLE: Range<usize> = 0x04..0x24;
const PARTITION_HEADER: Range<usize> = 0x34..0x54;
const CDO_HEADER: Range<usize> = 0x54..0x59;
/// The first word of the CDO's commands.
pub(crate) const COMMANDS: usize = CDO_HEADER.end;

/// Reads an image as it is, and again with its checksums put right, which a fuzzer cannot guess.
pub fn check(image: &[u8]) {
    let mut image = words(image);
    read(&image);
    seal(&mut image);
    read(&image);
}

/// The images of our samples, and a transformed one.
pub fn seeds() -> Vec<Vec<u8>> {
    let image = |xclbin: &[u8]| Xclbin::parse(xclbin).unwrap().partition.pdis.remove(0).image;
    let samples = samples::applications().map(|application| image(&application.xclbin));
    samples.into_iter().chain([bytes(&transformed(&crate::cdo::RUNS, 2))]).collect()
}

/// The operations of an image, if it is sound throughout.
pub(crate) fn read(mut image: &[u32]) -> Option<Vec<Operation>> {
    walk(accepted(Reader::pdi(&mut image))?, image)
}

/// An image whose CDO holds `commands`, whatever they are.
pub(crate) fn plain(commands: &[u32]) -> Vec<u32> {
    let mut image = Vec::new();
    let nops = vec![Operation::Nop; commands.len()];
    bennu_abi::code::pdi::write(&mut image, &nops, &[]).unwrap();
    image[COMMANDS..][..commands.len()].copy_from_slice(commands);
    image
}

/// A transformed image: `body` is runs of commands, and then `data_words` of their data.
pub(crate) fn transformed(body: &[u32], data_words: usize) -> Vec<u32> {
    let mut image = plain(body);
    let command_bytes = 4 * body.len().saturating_sub(data_words) as u32;
    let mark = 0x8966 | command_bytes.rotate_left(16);
    image[PARTITION_HEADER][28..31].copy_from_slice(&[1, command_bytes, mark]);
    image
}

fn seal(image: &mut [u32]) {
    for header in [TABLE, PARTITION_HEADER, CDO_HEADER] {
        if let Some([fields @ .., checksum]) = image.get_mut(header) {
            *checksum = !fields.iter().fold(0_u32, |sum, &word| sum.wrapping_add(word));
        }
    }
}
