//! PDIs and control code: layouts fixed by AMD's tools, round trips, and corruption.

use bennu_abi::code::txn::{Header, Version};
use bennu_abi::code::{
    DecodeError, Direction, EncodeError, Format, Operation, Problem, Reader, Span, StateUpdate,
    TokenWait, legacy, pdi, txn,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Open = fn(&mut &[u32]) -> Result<Reader, DecodeError>;
const PDI: Open = |source| Reader::pdi(source);
const CONTROL_CODE: Open = |source| Reader::control_code(source);

const WAIT: Operation = Operation::WaitTokens(TokenWait {
    column: 2,
    row: 1,
    columns: 1,
    rows: 1,
    direction: Direction::Mm2s,
    channel: 3,
});
/// The word at which the writer puts a PDI's CDO.
const CDO: usize = 0x54;

/// An operation with its span's position left out, and the words that the span covers.
type Resolved = (Operation, Vec<u32>);

fn resolve(mut operation: Operation, source: &[u32]) -> Resolved {
    let mut words = Vec::new();
    if let Operation::BlockWrite { data: span, .. } | Operation::ReadRegisters { addresses: span } =
        &mut operation
    {
        words.extend(span.words(source));
        assert_eq!(words.len(), span.len as usize, "the span leaves its source");
        span.start = 0;
    }
    (operation, words)
}

fn read(open: Open, mut source: &[u32]) -> Result<Vec<Resolved>, DecodeError> {
    open(&mut source)?.steps(source).map(|step| Ok(resolve(step?.operation, source))).collect()
}

fn operations(open: Open, source: &[u32]) -> Vec<Operation> {
    read(open, source).unwrap().into_iter().map(|(operation, _)| operation).collect()
}

fn transaction(first_word: u32, operations: &[&[u32]]) -> Vec<u32> {
    let body = operations.concat();
    [vec![first_word, 0x104, operations.len() as u32, 16 + 4 * body.len() as u32], body].concat()
}

/// One valid program in each format, with every operation that the format has.
fn samples() -> Vec<(Open, Vec<u32>, Vec<Resolved>)> {
    let data: Vec<u32> = (100..400).collect();
    let block = |len| Operation::BlockWrite { address: 0x22_0000, data: Span { start: 2, len } };
    let write = Operation::Write { address: 0x221_F010, value: 7 };
    let masked = Operation::MaskWrite { address: 0x23_2000, mask: 3, value: 1 };
    // The longest block with a short command, and the shortest with a long one.
    let overlay = [write, Operation::Nop, masked, block(252), block(253)];
    let descriptor = Operation::WriteDescriptor {
        column: 1,
        columns: 2,
        descriptor: 15,
        buffer: 4,
        increment: 64,
        words: [1, 2, 3, 4, 5, 6, 7, 8],
    };
    let old = [Operation::Nop, write, descriptor, WAIT];
    let new = [
        Operation::Nop,
        write,
        masked,
        block(8),
        WAIT,
        Operation::Poll { address: 0x1_D220, mask: 0x78_003C, value: 0 },
        Operation::WaitAnyTokens { tokens: 8, columns: 4 },
        Operation::Patch { address: 0x1_D004, buffer: 2, addend: 0x1_0000_0040 },
        Operation::Preempt { level: 2 },
        Operation::LoadPdi { id: 0x1234, bytes: 400, pdi_address: 0x2_0000_1000 },
        Operation::LoadProgram { id: 9, operations: 0x1_0203 },
        Operation::CreateScratchpad { bytes: 8, host_address: 0x3_0000_0000 },
        Operation::UpdateState(StateUpdate::Multiply(1, 5)),
        Operation::UpdateState(StateUpdate::Add(0, 6)),
        Operation::UpdateRegister { address: 0x1_D024, update: StateUpdate::Subtract(1, 4) },
        Operation::StoreScratchpad,
        Operation::ReadRegisters { addresses: Span { start: 0, len: 4 } },
        Operation::RecordTimer { id: 77 },
    ];
    let sample = |open, list: &[Operation], write: &dyn Fn(&mut Vec<u32>) -> Result<(), _>| {
        let mut words = Vec::new();
        assert_eq!(write(&mut words), Ok::<(), EncodeError>(()));
        (open, words, list.iter().map(|&operation| resolve(operation, &data)).collect())
    };
    let header = |version| Header::phoenix(version, 4);
    vec![
        sample(PDI, &overlay, &|out| pdi::write(out, &overlay, &data)),
        sample(CONTROL_CODE, &old, &|out| legacy::write(out, &old)),
        sample(CONTROL_CODE, &new, &|out| txn::write(out, header(Version::V0_1), &new, &data)),
        sample(CONTROL_CODE, &new, &|out| txn::write(out, header(Version::V1_0), &new, &data)),
    ]
}

#[test]
fn every_operation_reads_back_as_written() {
    for (open, words, expected) in samples() {
        assert_eq!(read(open, &words), Ok(expected));
    }
}

#[test]
fn version_0_1_steps_by_size_and_ignores_padding() {
    let words = transaction(
        0x0603_0100,
        &[
            &[0xDD10_0000, 0x2B19, 0x401_D210, 0, 1, 24],
            &[0x1E30_0103, 0, 0x23_2000, 0, 1, 3, 32, 0xBAD],
            &[7, 0, 0x1_D220, 0, 0, 0x78_003C, 28],
            &[0x1E27_CB81, 48, 0xE5D7_F8F0, 0x2B19, 0, 0x2B19, 0x201_D084, 0, 1, 0, 0x800, 0],
            &[0x80, 16, 0x2_0101, 0x301_0100],
        ],
    );
    let expected = [
        Operation::Write { address: 0x401_D210, value: 1 },
        Operation::MaskWrite { address: 0x23_2000, mask: 3, value: 1 },
        Operation::Poll { address: 0x1_D220, mask: 0x78_003C, value: 0 },
        Operation::Patch { address: 0x201_D084, buffer: 1, addend: 0x800 },
        WAIT,
    ];
    assert_eq!(operations(CONTROL_CODE, &words), expected);
}

#[test]
fn version_1_0_is_compact() {
    let words = transaction(
        0x0603_0001,
        &[&[3, 0x23_2000, 1, 3], &[1, 0x1_D000, 20, 8, 9], &[0x81, 24, 0x1_D004, 0xAB02, 0x40, 1]],
    );
    let expected = [
        (Operation::MaskWrite { address: 0x23_2000, mask: 3, value: 1 }, vec![]),
        (Operation::BlockWrite { address: 0x1_D000, data: Span { start: 0, len: 2 } }, vec![8, 9]),
        (Operation::Patch { address: 0x1_D004, buffer: 2, addend: 0x1_0000_0040 }, vec![]),
    ];
    assert_eq!(read(CONTROL_CODE, &words).unwrap(), expected);
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let header = Header { operations: 3, bytes: 76, ..Header::phoenix(Version::V1_0, 4) };
    let format = Reader::control_code(&mut bytes.as_slice()).unwrap().format();
    assert_eq!(format, Format::Transaction(header));
}

#[test]
fn legacy_code_skips_its_header_and_runs_to_the_end() {
    let words = [3, 0x0100_0405, 0x55FF, 0x0201_0300, 0x2C00, 9, 0x0302_0101, 0x301_0100];
    let write = Operation::Write { address: 0x230_2C00, value: 9 };
    assert_eq!(operations(CONTROL_CODE, &words), [write, WAIT]);
}

#[test]
fn a_transformed_pdi_has_runs_of_commands_and_then_data() {
    let commands: [&[u32]; 3] =
        [&[3, 2, 0x10, 1, 0x14, 2], &[7, 1, 0, 0x18, 0xF, 3], &[5, 1, 0, 0x20, 4, 0x7_0002]];
    let command_bytes = 4 * commands.concat().len() as u32;
    let mut words = Vec::new();
    pdi::write(&mut words, &[], &[]).unwrap();
    words.truncate(CDO + 5);
    words[CDO - 4..CDO - 1].copy_from_slice(&[1, command_bytes, 0x8966 | command_bytes << 16]);
    words.extend(commands.concat());
    words.extend([50, 51, 52]);
    let expected = [
        (Operation::Write { address: 0x10, value: 1 }, vec![]),
        (Operation::Write { address: 0x14, value: 2 }, vec![]),
        (Operation::MaskWrite { address: 0x18, mask: 0xF, value: 3 }, vec![]),
        (Operation::BlockWrite { address: 0x20, data: Span { start: 0, len: 2 } }, vec![51, 52]),
    ];
    assert_eq!(read(PDI, &words).unwrap(), expected);

    // The last block may lack up to five words, as in files that AMD ships.
    let length = words.len() - 4;
    words[length] = 7;
    assert_eq!(read(PDI, &words).unwrap(), expected);
    words[length] = 8;
    assert!(matches!(read(PDI, &words).unwrap_err().problem, Problem::Truncated { .. }));
}

#[test]
fn errors_say_where_and_what() {
    let error = |open, words: &[u32]| {
        let DecodeError { offset, problem } = read(open, words).unwrap_err();
        (offset, problem)
    };
    let after_nop = |words: &[u32]| error(CONTROL_CODE, &transaction(0x0603_0100, &[&[5], words]));
    assert_eq!(after_nop(&[0x40]), (20, Problem::UnknownOpcode(0x40)));
    assert_eq!(after_nop(&[0x80, 0]), (20, Problem::Size(0)));
    assert_eq!(after_nop(&[0x80, 16]), (20, Problem::Truncated { needed_words: 4, words: 2 }));
    assert_eq!(after_nop(&[0, 0, 4, 1, 0, 24]), (20, Problem::Address(0x1_0000_0004)));
    assert!(matches!(after_nop(&[14]), (20, Problem::Unsupported { opcode: 14, .. })));
    let version = Problem::Version { major: 2, minor: 0 };
    assert_eq!(error(CONTROL_CODE, &transaction(0x0603_0002, &[])), (0, version));

    let (_, overlay, _) = samples().remove(0);
    for (word, offset, problem) in [
        (1, 0, Problem::Header("PDI")),
        (10, 0x10, Problem::Checksum("PDI header table")),
        (0x35, 0xD0, Problem::Checksum("PDI partition header")),
        (CDO + 3, 0x150, Problem::Checksum("CDO header")),
        (CDO + 5, 0x164, Problem::UnknownOpcode(0x143)),
    ] {
        let mut words = overlay.clone();
        words[word] ^= 0x40;
        assert_eq!(error(PDI, &words), (offset, problem));
    }
}

#[test]
fn a_writer_emits_nothing_if_its_format_lacks_an_operation() {
    let mut words = Vec::new();
    let result = pdi::write(&mut words, &[Operation::Nop, WAIT], &[]);
    assert_eq!((result, words.len()), (Err(EncodeError::Operation { index: 1 }), 0));
}

#[test]
fn a_truncated_program_never_reads_as_whole() {
    for (open, words, expected) in samples() {
        // A PDI may end in up to three words of padding.
        for len in 0..words.len() - 3 {
            assert_ne!(read(open, &words[..len]).as_ref(), Ok(&expected));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn corruption_is_read_within_bounds(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u32>(), 0..32_u32), 1..4),
    ) {
        for (open, mut words, _) in samples() {
            for &(place, value, shift) in &changes {
                *place.get_mut(&mut words) = value >> shift;
            }
            match read(open, &words) {
                Ok(operations) => prop_assert!(operations.len() <= words.len()),
                Err(error) => prop_assert!(error.offset as usize <= 4 * words.len()),
            }
        }
    }
}
