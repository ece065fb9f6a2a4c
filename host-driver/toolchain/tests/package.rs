//! What the packager writes, against the addresses and values in AMD's own applications.

use bennu_abi::code::{Operation, Reader};
use bennu_regs::{Channel, Descriptor, Port, Register, Side, Task, TileCoord};
use bennu_toolchain::{Convention, Endpoint, Overlay, PackError, Script, Version, programs_in};
use bennu_xclbin::Xclbin;

const SHIM: TileCoord = TileCoord::new(0, 0);
const MEMORY: TileCoord = TileCoord::new(0, 1);
const CORE: TileCoord = TileCoord::new(0, 2);

/// Every word that a PDI writes, in order.
fn writes(mut pdi: &[u8]) -> Vec<(u32, u32)> {
    let mut writes = Vec::new();
    for step in Reader::pdi(&mut pdi).unwrap().steps(pdi) {
        match step.unwrap().operation {
            Operation::Write { address, value } | Operation::MaskWrite { address, value, .. } => {
                writes.push((address, value))
            }
            Operation::BlockWrite { address, data } => {
                writes.extend((address..).step_by(4).zip(data.words(pdi)))
            }
            other => panic!("{other} in a PDI"),
        }
    }
    writes
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn receive_256_words() -> Script {
    let mut script = Script::new(2).unwrap();
    script.transfer(1, Channel::s2mm(0), 3, 2, &Descriptor::new(64, 256)).unwrap();
    script.wait(TileCoord::new(1, 0), Channel::s2mm(0)).unwrap();
    script
}

#[test]
fn a_core_starts_after_everything_else() {
    let mut overlay = Overlay::new(1).unwrap();
    overlay.program(CORE, &[1, 2, 3, 4, 5, 6]).unwrap();
    overlay.script().lock(CORE, 1, 2).unwrap();
    overlay.script().data(MEMORY, 8, &[9]).unwrap();
    let xclbin = Xclbin::parse(&overlay.to_xclbin("k", Convention::Opcode, 1).unwrap()).unwrap();
    assert_eq!(xclbin.partition.start_columns, [1, 2, 3, 4]);
    let expected = [
        (0x23_2000, 2),
        (0x22_0000, 0x0403_0201),
        (0x22_0004, 0x0605),
        (0x23_2000, 0),
        (0x21_F010, 2),
        (0x10_0008, 9),
        (0x23_2000, 1),
    ];
    assert_eq!(writes(&xclbin.pdi_of(&xclbin.kernels[0]).unwrap().image), expected);
}

#[test]
fn a_program_is_found_however_it_was_written() {
    let mut script = Script::new(1).unwrap();
    script.program(CORE, &[1, 2, 3, 4]).unwrap();
    script.write(CORE, Register::ProgramMemory(8), 5).unwrap();
    script.mask_write(CORE, Register::ProgramMemory(0), 0xFF00, 0x0909).unwrap();
    script.data(TileCoord::new(0, 3), 0, &[6]).unwrap();
    let expected = [(CORE, vec![1, 9, 3, 4, 0, 0, 0, 0, 5, 0, 0, 0])];
    assert_eq!(programs_in(&script.to_pdi().unwrap()), Ok(expected.into()));
}

#[test]
fn a_route_from_the_host_sets_the_mux_the_token_path_and_both_switches() {
    let mut overlay = Overlay::new(1).unwrap();
    overlay.route(Endpoint::dma(SHIM, 0), &[Endpoint::dma(MEMORY, 0)]).unwrap();
    let expected = [
        (0x1_F000, 1 << 10),
        (0x3_F008, 0x8000_0000),
        (0x3_F100, 0x8000_0000),
        (0x1B_0000, 0x8000_0007),
        (0x1B_011C, 0x8000_0000),
        (0x3_F030, 0x8000_0005),
        (0x3_F114, 0x8000_0000),
    ];
    assert_eq!(writes(&overlay.to_pdi().unwrap()), expected);
}

#[test]
fn a_broadcast_takes_one_wire_and_a_seventh_stream_finds_none() {
    let mut overlay = Overlay::new(1).unwrap();
    let cores = [2, 3, 4, 5].map(|row| TileCoord::new(0, row));
    overlay.route(Endpoint::dma(MEMORY, 0), &cores.map(Endpoint::core)).unwrap();
    for channel in 1..6 {
        let sink = Endpoint::dma(cores[usize::from(channel / 2)], channel % 2);
        overlay.route(Endpoint::dma(MEMORY, channel), &[sink]).unwrap();
    }
    let error = overlay.route(Endpoint::dma(SHIM, 0), &[Endpoint::dma(cores[3], 0)]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "no free ports lead from DMA 0 of tile (0, 0) to DMA 0 of tile (0, 5)"
    );
}

#[test]
fn a_transfer_as_a_transaction() {
    let expected: [&[u32]; 5] = [
        &[0x0603_0001, 0x102, 4, 112],
        &[1, 0x201_D060, 44, 256, 64, 0, 0, 0, 0, 0, 1 << 25],
        &[0x81, 24, 0x201_D064, 2, 64, 0],
        &[0, 0x201_D204, 0x8000_0003],
        &[0x80, 16, 0x1_0000, 0x1_0100],
    ];
    assert_eq!(
        words(&receive_256_words().to_transaction(Version::V1_0).unwrap()),
        expected.concat()
    );
}

#[test]
fn a_transfer_as_legacy_code() {
    let mut script = receive_256_words();
    script.data(CORE, 0x400, &[7, 0, 0, 0, 8]).unwrap();
    let expected: [&[u32]; 5] = [
        &[1],
        &[0x0601_0123, 0, 256, 64, 0, 0, 0, 0, 0, 1 << 25],
        &[0x0201_0000, 0x1_D204, 0x8000_0003],
        &[0x0301_0000, 0x1_0100],
        &[0x0200_0200, 0x400, 7, 0x0200_0200, 0x404, 8],
    ];
    assert_eq!(words(&script.to_legacy().unwrap()), expected.concat());
}

#[test]
fn what_the_array_cannot_hold_is_refused() {
    #[track_caller]
    fn check<T: std::fmt::Debug>(result: Result<T, PackError>, message: &str) {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let (mut overlay, mut script) = (Overlay::new(1).unwrap(), Script::new(1).unwrap());
    check(Overlay::new(6), "1 to 5 columns, not 6");
    check(script.lock(TileCoord::new(1, 2), 0, 0), "no tile (1, 2) in a partition of 1 columns");
    check(script.lock(CORE, 16, 0), "tile (0, 2) has no Lock(Value(16))");
    check(script.lock(CORE, 0, 64), "goes up to 63 in tile (0, 2), not 64");
    check(script.data(CORE, 0xFFFC, &[0; 5]), "has no DataMemory(65536)");
    check(script.program(CORE, &[0; 0x4001]), "has no ProgramMemory(16384)");
    check(
        script.descriptor(CORE, 0, &Descriptor::new(0, 1 << 14)),
        "cannot hold 16384 as their length",
    );
    check(
        script.start(CORE, Channel::s2mm(0), Task { descriptor: 16, ..Task::default() }),
        "up to 15",
    );
    check(overlay.route(Endpoint::dma(SHIM, 2), &[]), "no port DMA 2");
    check(
        overlay.connect(MEMORY, Port::Side(Side::South, 0), Port::Side(Side::North, 1)),
        "no free path",
    );
    check(receive_256_words().to_pdi(), "operation 0 cannot be written");
}

#[test]
fn only_an_empty_write_may_start_at_the_end_of_a_memory() {
    let mut script = Script::new(1).unwrap();
    assert!(script.data(CORE, 1 << 16, &[]).is_ok());
    assert!(script.data(CORE, 1 << 16, &[1]).is_err());
}
