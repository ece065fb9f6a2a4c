//! The management channel.

use bennu_abi::code::Operation;
use bennu_abi::mailbox::{ID_MAGIC, RingError, RingMemory};
use bennu_abi::message::*;
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_firmware::{Cause, Event};
use bennu_regs::management::ErrorRecord;
use bennu_regs::{Module, TileCoord};

use crate::bus::boot;
use crate::driver::{Device, HEAP};

const FOR_EVER: Operation = Operation::Poll { address: 0, mask: 1, value: 1 };

#[test]
fn linuxs_probe_is_answered() {
    let mut driver = boot();
    let channel = driver.management;
    for setting in [Setting::PDI_LOAD_MODE, Setting::DEBUG_BUFFER, Setting::CLOCK_GATING] {
        assert_eq!(driver.manage(&SetRuntimeConfig { setting, value: 1 }), Status::SUCCESS);
        assert_eq!({ driver.call(channel, &GetRuntimeConfig { setting }).value }, 1);
    }
    assert_eq!(driver.manage(&AssignManagementPasid::default()), Status::SUCCESS);
    assert_eq!(driver.manage(&Suspend::default()), Status::SUCCESS);
    assert_eq!(driver.manage(&Resume::default()), Status::SUCCESS);
    assert_eq!(driver.manage(&GetFirmwareVersion::default()), Status::SUCCESS);
    assert_eq!(driver.manage(&QueryArrayVersion::default()), Status::SUCCESS);
    let protocol = driver.call(channel, &GetProtocolVersion::default());
    assert_eq!([protocol.major, protocol.minor], [5, 8]);

    let info = driver.call(channel, &QueryTileInfo::default());
    let each = |compute, memory, interface| PerTileKind { compute, memory, interface };
    assert_eq!([info.columns, info.rows], [5, 6]);
    assert_eq!([info.row_count, info.first_row], [each(4, 1, 1), each(2, 1, 0)]);
    assert_eq!([info.dma_channels, info.locks], [each(2, 6, 2), each(16, 64, 16)]);
    assert_eq!(driver.device.events(), [Event::Alive]);
}

#[test]
fn there_are_six_contexts_on_columns_that_exist() {
    let mut driver = boot();
    let create =
        |start_column, columns| CreateContext { start_column, columns, ..Default::default() };
    let first = driver.context(1, 2, &[]);
    for request in [create(0, 0), create(4, 2), create(255, 2)] {
        assert_eq!(driver.manage(&request), Status::MANAGEMENT_INVALID_PARAMETER);
    }
    for _ in 1..6 {
        assert_ne!(driver.context(2, 2, &[]).channel, first.channel);
    }
    assert_eq!(driver.manage(&create(4, 1)), Status::NOT_AVAILABLE);

    let destroy = DestroyContext { context: first.id };
    assert_eq!(driver.manage(&destroy), Status::SUCCESS);
    assert_eq!(driver.manage(&destroy), Status::MANAGEMENT_INVALID_PARAMETER);
    assert_eq!(driver.manage(&create(0, 3)), Status::SUCCESS);
}

#[test]
fn a_busy_context_blocks_suspension_but_can_be_destroyed() {
    let mut driver = boot();
    let unit = driver.unit(0, &[], &[]);
    let context = driver.context(1, 1, &[unit]);
    let command = driver.command(&[FOR_EVER], &[], &[]);
    driver.send(context.channel, &command);
    driver.device.firmware.poll(&mut driver.device.bus);

    let channel = driver.management;
    driver.send(channel, &Suspend::default());
    driver.send(channel, &DestroyContext { context: context.id });
    driver.device.settle();
    let statuses = [(); 2].map(|()| driver.receive::<Status>(channel).unwrap().1);
    assert_eq!(statuses, [Status::BUSY, Status::SUCCESS]);
    assert_eq!((driver.device.bus.resets, driver.receive::<Status>(context.channel)), (2, None));
}

#[test]
fn commands_wait_while_the_firmware_is_suspended() {
    let mut driver = boot();
    let unit = driver.unit(0, &[], &[]);
    let context = driver.context(1, 1, &[unit]);
    let command = driver.command(&[], &[], &[]);
    driver.manage(&Suspend::default());
    let id = driver.send(context.channel, &command);
    driver.device.settle();
    assert_eq!(driver.receive::<Status>(context.channel), None);
    driver.manage(&Resume::default());
    assert_eq!(driver.receive(context.channel), Some((id, Status::SUCCESS)));
}

#[test]
fn an_array_error_fills_a_lent_buffer_and_fails_the_next_command() {
    let mut driver = boot();
    let unit = driver.unit(0, &[], &[]);
    let context = driver.context(2, 1, &[unit]);
    let command = driver.command(&[], &[], &[]);
    assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
    let (channel, buffer) = (driver.management, driver.place(&[0xFF; 64]));
    let address = HEAP + (buffer - HEAP_ADDRESS);
    let id = driver.send(channel, &RegisterAsyncEvent { address, bytes: 64 });
    driver.device.settle();
    assert_eq!(driver.receive::<AsyncEvent>(channel), None);

    let error = ErrorRecord { tile: TileCoord::new(2, 3), module: Module::Core, event: 65 };
    driver.device.bus.errors.push_back(error);
    driver.device.settle();
    assert_eq!(driver.receive(channel), Some((id, AsyncEvent::default())));
    assert_eq!(driver.fetch(buffer), [1, 0, 0, 0x203, 1, 65]);

    assert_eq!(driver.status(context.channel, &command), Status::ARRAY_INSTRUCTION_ERROR);
    let relative = ErrorRecord { tile: TileCoord::new(0, 3), ..error };
    assert_eq!(driver.device.failure().cause, Cause::ErrorEvent(relative));
    assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
}

#[test]
fn bad_messages_get_a_status_at_the_size_that_the_driver_expects() {
    let mut driver = boot();
    let channel = driver.management;
    assert_eq!(driver.manage(&ExecuteBuffer::default()), Status::INVALID_COMMAND);
    channel.requests.send(&mut driver.device, ID_MAGIC, Opcode::CREATE_CONTEXT, &[0; 4]).unwrap();
    driver.device.settle();
    let (_, response) = driver.receive::<CreateContextResponse>(channel).unwrap();
    assert_eq!({ response.status }, Status::INVALID_INPUT_BUFFER);
}

#[test]
fn a_corrupt_ring_is_emptied_and_then_works() {
    let mut driver = boot();
    let channel = driver.management;
    driver.send(channel, &Resume::default());
    driver.device.store(channel.requests.buffer, 0x800);
    driver.device.settle();
    let error = RingError::BadSize { offset: 0, bytes: 0x800 };
    assert_eq!(driver.device.events().pop(), Some(Event::CorruptRing { channel: 14, error }));
    assert_eq!(driver.manage(&Resume::default()), Status::SUCCESS);
}

#[test]
fn telemetry_and_column_status_need_room() {
    let mut driver = boot();
    let (channel, address) = (driver.management, HEAP);
    let telemetry = |bytes| GetTelemetry { kind: TelemetryKind::HEALTH, address, bytes };
    assert_eq!({ driver.call(channel, &telemetry(391)).status }, Status::INVALID_INPUT_BUFFER);
    assert_eq!({ driver.call(channel, &telemetry(4096)).bytes }, 392);

    let dump = |columns, bytes| QueryColumnStatus { address, bytes, count: 2, columns };
    assert_eq!(driver.manage(&dump(0b110, 1007)), Status::INVALID_INPUT_BUFFER);
    assert_eq!(driver.manage(&dump(0b11_0000, 1008)), Status::MANAGEMENT_INVALID_PARAMETER);
    driver.device.heap().fill(0xFF);
    assert_eq!({ driver.call(channel, &dump(0b110, 4096)).bytes }, 1008);
    assert_eq!(driver.fetch(HEAP_ADDRESS + 1004), [0, !0]);
}

#[test]
fn no_response_is_lost_when_the_host_is_slow_to_read() {
    let mut driver = boot();
    let channel = driver.management;
    // A response is longer than its request, so the response ring fills first.
    let sent: Vec<u32> =
        (0..200).map(|_| driver.send(channel, &QueryTileInfo::default())).collect();
    let answered: Vec<u32> = std::iter::from_fn(|| {
        driver.device.settle();
        driver.receive::<TileInfo>(channel).map(|(id, _)| id)
    })
    .collect();
    assert_eq!(answered, sent);
}
