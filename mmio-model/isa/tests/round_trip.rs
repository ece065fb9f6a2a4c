//! The four directions agree with each other, for every instruction and format.

use bennu_isa::{Bundle, Format, Instruction, Slot, Spec};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};

fn rng() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

#[test]
fn the_tables_are_complete() {
    assert_eq!((Spec::all().len(), Format::all().len()), (608, 78));
}

#[test]
fn every_instruction_survives_bits_and_text() {
    let mut rng = rng();
    for spec in Spec::all() {
        for _ in 0..100 {
            let instruction = Instruction::random(spec, || rng.next_u64());
            let noisy = instruction.encode() | rng.next_u64() & spec.spare;
            assert_eq!(Instruction::decode(spec.slot, noisy), Some(instruction));
            assert_eq!(Instruction::new(spec, instruction.operands()), Ok(instruction));
            assert_eq!(instruction.to_string().parse(), Ok(instruction));
            assert_eq!(instruction.to_string().to_uppercase().parse(), Ok(instruction));
        }
    }
}

#[test]
fn every_format_survives_bits_and_text() {
    let mut rng = rng();
    for format in Format::all() {
        for _ in 0..50 {
            let mut fill = |slot: Slot| {
                let specs: Vec<_> = Spec::all().iter().filter(|spec| spec.slot == slot).collect();
                Instruction::random(specs[rng.random_range(0..specs.len())], || rng.next_u64())
            };
            let instructions: Vec<_> = format.slots.iter().map(|&(slot, _)| fill(slot)).collect();
            let bundle = Bundle::new(&instructions).unwrap();
            assert_eq!((bundle.format(), bundle.instructions()), (format, &instructions[..]));
            assert_eq!(Bundle::decode(&bundle.encode()), Ok(bundle));
            assert_eq!(bundle.to_string().parse(), Ok(bundle));
        }
    }
}

#[test]
fn whatever_decodes_encodes_to_the_same_bits_but_for_spare_ones() {
    let mut rng = rng();
    let mut decoded = 0;
    for _ in 0..100_000 {
        let word: u128 = rng.random();
        let Ok(bundle) = Bundle::decode(&word.to_le_bytes()) else { continue };
        let slots = bundle.format().slots.iter().zip(bundle.instructions());
        let spare = slots
            .fold(bundle.format().spare, |spare, ((_, bits), i)| spare | bits.place(i.spec.spare));
        assert_eq!(bundle.encode(), (word & !spare).to_le_bytes()[..bundle.size()], "{bundle}");
        decoded += 1;
    }
    assert!(decoded > 10_000, "only {decoded} random words were bundles");
}

#[test]
fn any_set_of_slots_gets_the_smallest_format_that_holds_it() {
    let slots = [Slot::Ldb, Slot::Lda, Slot::St, Slot::Alu, Slot::Mv, Slot::Lng, Slot::Vec];
    for set in 1..1 << slots.len() {
        let chosen = slots.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
        let nops: Vec<_> = chosen.map(|(_, &slot)| Instruction::nop(slot)).collect();
        let fitting =
            Format::all().iter().filter(|format| nops.iter().all(|nop| format.has(nop.spec.slot)));
        assert_eq!(
            Bundle::new(&nops).ok().map(|bundle| bundle.size()),
            fitting.map(|format| format.size).min()
        );
    }
}

#[test]
fn a_bundle_grows_to_any_larger_size_without_changing_what_it_does() {
    let bundle: Bundle = "add r0, r1, r2".parse().unwrap();
    assert_eq!(bundle.resized(2), None);
    for size in (4..=16).step_by(2) {
        let grown = bundle.resized(size).unwrap();
        let working: Vec<_> =
            grown.instructions().iter().filter(|i| !i.spec.is_nop()).copied().collect();
        assert_eq!((grown.size(), &working[..]), (size, bundle.instructions()));
    }
}
