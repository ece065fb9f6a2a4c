//! Descriptors to and from their registers.

use bennu_regs::{Descriptor, Dimension, TileKind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(25), ..Default::default() })]

    #[test]
    fn whatever_is_decoded_encodes_to_the_same_descriptor(words: [u32; 8]) {
        for kind in TileKind::ALL {
            let descriptor = Descriptor::decode(kind, &words);
            prop_assert_eq!(Descriptor::decode(kind, &descriptor.encode(kind)?), descriptor);
        }
    }
}

#[test]
fn a_host_address_is_split_over_two_words() {
    let words = Descriptor::new(0x1234_8765_4320, 9).encode(TileKind::Interface).unwrap();
    assert_eq!(words, [9, 0x8765_4320, 0x1234, 0, 0, 0, 0, 1 << 25]);
}

#[test]
fn what_does_not_fit_is_refused_with_its_range() {
    let refusal = |descriptor: Descriptor| descriptor.encode(TileKind::Compute).unwrap_err();
    assert_eq!(
        refusal(Descriptor::new(0, 16384)).to_string(),
        "compute tile descriptors cannot hold 16384 as their length: it goes from 0 to 16383"
    );
    assert_eq!(refusal(Descriptor::new(2, 1)).field, "address modulo 4");
    assert_eq!(refusal(Descriptor::new(0x1_0000, 1)).field, "word address");
    assert_eq!(refusal(Descriptor::new(0, 1).acquire(0, -65)).min, -64);
}

#[test]
fn a_descriptor_prints_only_what_it_uses() {
    let mut descriptor = Descriptor::new(0x400, 64).acquire(2, -1).release(3, 1).then(1);
    descriptor.dimensions[..2].copy_from_slice(&[Dimension::new(1, 8), Dimension::new(32, 0)]);
    assert_eq!(
        descriptor.to_string(),
        "64 words at 0x400, d0 step 1 wrap 8, d1 step 32, \
         acquire lock 2 by -1, release lock 3 by +1, next 1"
    );
}
