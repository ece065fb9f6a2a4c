//! The execution messages, overlays, and the turns that contexts take.

use bennu_abi::code::{Operation, Span, legacy};
use bennu_abi::command::{BufferSlot, DpuSlot, LEGACY_FUNCTION, NpuSlot, SlotKind};
use bennu_abi::message::*;
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_firmware::{Cause, Program};
use bennu_regs::TileCoord;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zerocopy::IntoBytes;

use crate::bus::{Fake, boot};
use crate::driver::{Context, Device, Driver, HEAP, execute, transaction};

/// Word 1 of descriptor 0 in the first interface tile, and the same where [`one_column`] is.
const ADDRESS_WORD: u32 = 0x1_D004;
const RELOCATED: u32 = 0x201_D004;
const BUFFER: u64 = 0x12_9000_0000;

fn write(address: u32, value: u32) -> Operation {
    Operation::Write { address, value }
}

/// A context in column 1, with an empty overlay.
fn one_column(function: u8) -> (Driver<Fake>, Context) {
    let mut driver = boot();
    let unit = driver.unit(function, &[], &[]);
    let context = driver.context(1, 1, &[unit]);
    (driver, context)
}

fn patched_address(driver: &mut Driver<Fake>) -> [u32; 2] {
    [RELOCATED, RELOCATED + 4].map(|address| *driver.device.bus.array(address))
}

fn values_written(driver: &mut Driver<Fake>) -> Vec<u32> {
    driver.device.bus.writes.drain(..).map(|(_, value)| value).collect()
}

#[test]
fn an_overlay_loads_at_its_first_execution_and_when_it_changes() {
    let mut driver = boot();
    let units = [10, 20].map(|value| driver.unit(0, &[write(0x20_0000, value)], &[]));
    let context = driver.context(1, 1, &[units[0], units[1], units[1]]);
    assert_eq!(driver.device.bus.writes, []);
    let command = driver.command(&[write(0x20_0004, 1)], &[], &[]);
    for unit in [0, 0, 1, 2, 0] {
        let command = ExecuteBuffer { unit, ..command };
        assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
    }
    assert_eq!(values_written(&mut driver), [10, 1, 1, 20, 1, 1, 10, 1]);
    assert_eq!(driver.device.bus.resets, 2);
    assert_eq!(driver.device.bus.now, 3 * 2000 + 8 * 100);
}

#[test]
fn accesses_are_relocated_and_confined() {
    for (first, width) in [(3, 2), (0, 5)] {
        let mut driver = boot();
        let unit = driver.unit(0, &[], &[]);
        let context = driver.context(first, width, &[unit]);
        let inside = TileCoord::new(width - 1, 5).address(0xF_FFFC);
        let spill = Operation::BlockWrite { address: inside, data: Span { start: 0, len: 2 } };
        let beside = TileCoord::new(width, 0);
        for (operation, tile) in
            [(spill, TileCoord::new(width - 1, 6)), (write(beside.address(0), 1), beside)]
        {
            let command = driver.command(&[operation], &[7, 8], &[]);
            assert_eq!(driver.status(context.channel, &command), Status::INVALID_INSTRUCTION);
            let cause = driver.device.failure().cause;
            assert_eq!(cause, Cause::OutsidePartition { tile, columns: width });
        }
        assert_eq!(driver.device.bus.writes, [(TileCoord::new(4, 5).address(0xF_FFFC), 7)]);
    }
}

#[test]
fn opcode_3_translates_the_first_five_buffers() {
    let (mut driver, context) = one_column(0);
    let buffers = [HEAP_ADDRESS + 0x100, 0, 0, 0, BUFFER, BUFFER];
    let in_heap = [0x8000_0140, 0xABCD_0000 | (HEAP >> 32) as u32];
    for (buffer, expected) in
        [(0, in_heap), (4, [0x1000_0040, 0xABCD_0013]), (5, [0x9000_0040, 0xABCD_0012])]
    {
        // A patch replaces the address, and keeps the rest of word 2.
        let patch = Operation::Patch { address: ADDRESS_WORD, buffer, addend: 0x40 };
        let code = [write(ADDRESS_WORD, 0x40), write(ADDRESS_WORD + 4, 0xABCD_FFFF), patch];
        let command = driver.command(&code, &[], &buffers);
        assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
        assert_eq!(patched_address(&mut driver), expected);
    }
}

#[test]
fn opcode_2_skips_a_wrapper_and_translates_nothing() {
    let (mut driver, context) = one_column(0);
    let code =
        transaction(&[Operation::Patch { address: ADDRESS_WORD, buffer: 0, addend: 4 }], &[]);
    let words = [vec![0, 8 + 4 * code.len() as u32], code].concat();
    let (address, length) = (driver.place(words.as_bytes()), words.len() as u32);
    let command =
        |opcode| execute(&[[opcode, address].as_bytes(), length.as_bytes(), BUFFER.as_bytes()]);
    assert_eq!(driver.status(context.channel, &command(2)), Status::SUCCESS);
    assert_eq!(patched_address(&mut driver), [0x9000_0004, 0x12]);
    assert_eq!(driver.status(context.channel, &command(1)), Status::INVALID_PARAMETER);
    assert_eq!(driver.device.failure().cause, Cause::KernelOpcode(1));
}

#[test]
fn a_legacy_descriptor_has_its_buffers_address_added() {
    let (mut driver, context) = one_column(LEGACY_FUNCTION);
    let words = [16, 0x40, 0xABCD_0000, 0, 0, 0, 0, 1 << 25];
    let descriptor = Operation::WriteDescriptor {
        column: 0,
        columns: 1,
        descriptor: 0,
        buffer: 1,
        increment: 0,
        words,
    };
    let mut code = Vec::new();
    legacy::write(&mut code, &[descriptor]).unwrap();
    let arguments = [driver.place(code.as_bytes()), code.len() as u64, 0, BUFFER];
    assert_eq!(driver.status(context.channel, &execute(&[arguments.as_bytes()])), Status::SUCCESS);
    assert_eq!(values_written(&mut driver), [16, 0x1000_0040, 0xABCD_0013, 0, 0, 0, 0, 1 << 25]);
}

#[test]
fn code_that_the_host_has_patched_is_not_patched_again() {
    let (mut driver, context) = one_column(0);
    let patch = Operation::Patch { address: ADDRESS_WORD, buffer: 0, addend: 0 };
    let code = transaction(&[write(ADDRESS_WORD, 0x1234), patch], &[]);
    let (code_address, code_bytes) = (driver.place(code.as_bytes()), 4 * code.len() as u32);
    let command = ExecuteDpu { code_address, code_bytes, ..Default::default() };
    assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
    assert_eq!(driver.device.bus.writes, [(RELOCATED, 0x1234)]);
}

#[test]
fn chains_run_in_order_and_stop_at_a_failure() {
    let (mut driver, context) = one_column(0);
    let arguments = driver.command(&[write(0, 1)], &[], &[]).arguments;
    let (arguments, argument_words) = (arguments[..5].as_bytes(), 5);
    let code = transaction(&[write(0, 2)], &[]);
    let (code_address, code_bytes) = (driver.place(code.as_bytes()), 4 * code.len() as u32);
    let mut chain = |slots: &[&[u8]]| {
        let list: Vec<u8> = slots.iter().flat_map(|slot| [slot, arguments].concat()).collect();
        Chain { address: driver.place(&list), bytes: list.len() as u32, count: slots.len() as u32 }
    };
    let buffer = |unit| BufferSlot { unit, argument_words };
    let dpu = DpuSlot { code_address, code_bytes, argument_words, ..Default::default() };
    let npu =
        |kind| NpuSlot { kind, code_address, code_bytes, argument_words, ..Default::default() };
    let [kernel, patched, elf] = [SlotKind::KERNEL, SlotKind::PATCHED, SlotKind::FULL_ELF].map(npu);
    let buffers = chain(&[buffer(0).as_bytes(), buffer(9).as_bytes(), buffer(0).as_bytes()]);
    let dpus = chain(&[dpu.as_bytes(), dpu.as_bytes()]);
    let npus = chain(&[kernel.as_bytes(), patched.as_bytes(), elf.as_bytes()]);

    let failed =
        |failed_index, status| ChainResponse { status, failed_index, failed_status: status };
    let response = driver.call(context.channel, &ChainExecuteBuffer { chain: buffers });
    assert_eq!(response, failed(1, Status::INVALID_PARAMETER));
    let response = driver.call(context.channel, &ChainExecuteDpu { chain: dpus });
    assert_eq!(response, ChainResponse::default());
    let response =
        driver.call(context.channel, &ChainExecuteNpu { chain: npus, ..Default::default() });
    assert_eq!(response, failed(2, Status::INVALID_OPERATION));
    let response =
        driver.call(context.channel, &ChainExecuteDpu { chain: Chain { count: 3, ..dpus } });
    assert_eq!(response, failed(2, Status::INVALID_INPUT_BUFFER));
    assert_eq!(values_written(&mut driver), [1, 2, 2, 1, 2, 2, 2]);
}

#[test]
fn a_bad_overlay_and_another_devices_code_are_named() {
    let mut driver = boot();
    let unit = driver.unit(0, &[Operation::Nop, write(0x200_0000, 1)], &[]);
    let context = driver.context(1, 1, &[unit]);
    let command = driver.command(&[], &[], &[]);
    assert_eq!(driver.status(context.channel, &command), Status::LOAD_PDI_FAILED);
    let location = driver.device.failure().location.unwrap();
    assert_eq!((location.program, location.step.index), (Program::Overlay, 1));

    let generation = (command.arguments[2] as u64 - HEAP_ADDRESS) as usize + 2;
    driver.device.heap()[generation] = 4;
    assert_eq!(driver.status(context.channel, &command), Status::INVALID_INSTRUCTION);
    assert_eq!(driver.device.failure().cause, Cause::Generation(4));
}

#[test]
fn contexts_take_turns() {
    let mut driver = boot();
    let unit = driver.unit(0, &[], &[]);
    let contexts = [0, 1, 2, 3, 4].map(|column| driver.context(column, 1, &[unit]));
    let command = driver.command(&[write(0, 1); 3], &[], &[]);
    let ids = contexts.map(|context| driver.send(context.channel, &command));
    driver.device.settle();
    for (context, id) in contexts.into_iter().zip(ids) {
        assert_eq!(driver.receive(context.channel), Some((id, Status::SUCCESS)));
    }
    let columns = driver.device.bus.writes.iter().map(|write| TileCoord::split(write.0).0.column);
    assert_eq!(columns.collect::<Vec<_>>(), [0, 1, 2, 3, 4].repeat(3));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_corrupt_command_is_answered_and_stays_in_its_column(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u32>(), 0..32_u32), 1..4),
    ) {
        let (mut driver, context) = one_column(0);
        let data = Span { start: 0, len: 2 };
        let code = transaction(&[
            Operation::BlockWrite { address: ADDRESS_WORD, data },
            Operation::Patch { address: ADDRESS_WORD, buffer: 0, addend: 0 },
            Operation::Poll { address: 0x20_0000, mask: 1, value: 0 },
            Operation::ReadRegisters { addresses: data },
            write(0x1_D204, 0),
        ], &[0x20_0000, 0]);
        let address = driver.place(code.as_bytes()) as u32;
        let mut words = [vec![3, 0, address, 0, 1000, 0x1000, 1], code].concat();
        for (place, value, shift) in changes {
            *place.get_mut(&mut words) = value >> shift;
        }
        let (arguments, code) = words.split_at(7);
        let offset = (u64::from(address) - HEAP_ADDRESS) as usize;
        code.write_to_prefix(&mut driver.device.heap()[offset..]).unwrap();
        driver.call(context.channel, &execute(&[arguments.as_bytes()]));

        let writes = &driver.device.bus.writes;
        prop_assert!(writes.iter().all(|write| TileCoord::split(write.0).0.column == 1));
        let empty = driver.command(&[], &[], &[]);
        prop_assert_eq!(driver.status(context.channel, &empty), Status::SUCCESS);
    }
}
