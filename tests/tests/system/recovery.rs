//! Trouble with the firmware and the way to it.

use bennu::faults::{self, Ring};
use bennu::{Buffer, Command, Device, Error, Fence};
use bennu_regs::events::memory_tile;
use bennu_regs::{
    BroadcastSwitch, Channel, EventRegister, InterruptRegister, MaskAccess, Module, Register, Task,
    TileCoord,
};
use bennu_tests::fixtures::{BYTES, Fixture, HOST, pattern};
use bennu_toolchain::assemble;

use crate::{Rig, assert_fails, device, spinner};

/// Commands that each pass a buffer on to the next and then spoil it. The last buffer is right only if they all run
/// once and in order.
struct Relay {
    rig: Rig,
    commands: Vec<Command>,
    last: Buffer,
}

impl Relay {
    fn new(device: &Device) -> Self {
        let copy = Fixture::copy(1);
        let rig = Rig::new(device, &copy);
        let mut last = device.create_buffer_from(pattern(7)).unwrap();
        let mut commands = Vec::new();
        for _ in 0..10 {
            let next = device.create_buffer(BYTES).unwrap();
            let steps = [rig.record(&copy, &last, &next), rig.record(&copy, &rig.input, &last)];
            commands.push(Command::chain(&steps).unwrap());
            last = next;
        }
        Self { rig, commands, last }
    }

    /// Has `fault` strike between two submissions, and checks that it does no harm.
    #[track_caller]
    fn assert_survives(&self, position: usize, fault: impl FnOnce()) {
        let queue = self.rig.context.queue();
        let submit = |commands: &[Command]| -> Vec<Fence> {
            commands.iter().map(|command| queue.submit(command).unwrap()).collect()
        };
        let before = submit(&self.commands[..position]);
        fault();
        let after = submit(&self.commands[position..]);
        before.iter().chain(&after).for_each(|fence| _ = fence.wait().unwrap());
        assert_eq!(self.last.read().unwrap()[..], pattern(7));
    }
}

#[test]
fn lost_interrupts_lose_no_fence() {
    for has_neighbour in [false, true] {
        let device = device();
        let _neighbour = has_neighbour.then(|| spinner(&device));
        Relay::new(&device).assert_survives(0, || faults::lose_interrupts(&device, u32::MAX));
        let telemetry = device.telemetry().unwrap();
        assert!(telemetry.missed_interrupts > 0);
        assert_eq!((telemetry.channel_resets, telemetry.firmware_restarts), (0, 0));
    }
}

#[test]
fn a_corrupt_ring_costs_only_a_new_channel() {
    for has_neighbour in [false, true] {
        let device = device();
        let neighbour = has_neighbour.then(|| spinner(&device));
        for ring in [Ring::Requests, Ring::Responses] {
            for position in [0, 2, 6] {
                let relay = Relay::new(&device);
                relay.assert_survives(position, || faults::corrupt_ring(&relay.rig.context, ring));
            }
        }
        let telemetry = device.telemetry().unwrap();
        assert_eq!((telemetry.channel_resets, telemetry.firmware_restarts), (6, 0));
        assert!(!neighbour.is_some_and(|(_, fence)| crate::has_ended(&fence)));
    }
}

#[test]
fn hung_firmware_is_restarted_and_only_its_running_command_fails() {
    let device = device();
    let (_hog, running) = spinner(&device);
    let waiting = Rig::new(&device, &Fixture::copy(4));
    let queued = waiting.submit();
    device.telemetry().unwrap();
    faults::hang_firmware(&device);
    assert_fails!(running.wait(), Error::Reset { reason, .. } if reason.contains("does not answer"));
    queued.wait().unwrap();
    assert_eq!(waiting.output.read().unwrap()[..], pattern(0));
    assert_eq!(device.telemetry().unwrap().firmware_restarts, 1);
}

#[test]
fn any_call_can_be_the_one_that_finds_the_firmware_gone() {
    let device = device();
    let breakages: [fn(&Device); 3] = [
        faults::hang_firmware,
        |device| faults::corrupt_management_ring(device, Ring::Requests),
        |device| faults::corrupt_management_ring(device, Ring::Responses),
    ];
    let rig = Rig::new(&device, &Fixture::copy(1));
    for breakage in breakages {
        breakage(&device);
        let relay = Relay::new(&device);
        relay.assert_survives(0, || breakage(&device));
        breakage(&device);
        drop(relay);
        breakage(&device);
        assert_eq!(device.column_status().unwrap().len(), 6);
        breakage(&device);
        device.suspend().unwrap();
        device.resume().unwrap();
        rig.assert_copies();
    }
    assert!(device.telemetry().unwrap().firmware_restarts >= 12);
}

#[test]
fn a_loop_that_nothing_can_end_is_stuck_not_slow() {
    let mut fixture = Fixture::deadlock();
    let program = assemble("again: j #again\n nop\n nop\n nop\n nop\n nop").unwrap();
    fixture.overlay.program(TileCoord::new(0, 2), program.bytes()).unwrap();
    let rig = Rig::new(&device(), &fixture);
    assert_fails!(rig.submit().wait(), Error::Timeout(why) if why.is_stuck());
}

#[test]
fn array_errors_arrive_as_asynchronous_events() {
    let (tile, switch) = (TileCoord::new(0, 1), BroadcastSwitch::A);
    let mut fixture = Fixture::deadlock();
    let setup = fixture.overlay.script();
    let broadcast = Register::Events(Module::MemoryTile, EventRegister::Broadcast(0));
    setup.write(tile, broadcast, memory_tile::GROUP_ERRORS.into()).unwrap();
    for (register, value) in [
        (InterruptRegister::BlockNorth(switch, MaskAccess::Set), 1),
        (InterruptRegister::FirstEnable(switch), 1),
        (InterruptRegister::FirstLine(switch), 2),
        (InterruptRegister::SecondEnable, 1 << 2),
    ] {
        setup.write(HOST, Register::Interrupt(register), value).unwrap();
    }
    // The descriptor has never been written, so it is not valid.
    setup.start(tile, Channel::s2mm(0), Task { descriptor: 0, repeats: 0, token: false }).unwrap();

    let device = device();
    let (bystander, guilty) = (Rig::new(&device, &Fixture::copy(1)), Rig::new(&device, &fixture));
    for count in 1..=20 {
        let fence = guilty.submit();
        bystander.assert_copies();
        assert_fails!(fence.wait(), Error::Fault(_));
        assert_eq!(device.telemetry().unwrap().array_errors, count);
    }
    let error = device.telemetry().unwrap().last_array_error.unwrap();
    assert_eq!((error.column, error.row, error.event), (2, 1, memory_tile::DMA_S2MM_ERROR.into()));
}
