//! Suspending, power modes, and what a device tells of itself.

use bennu::{ControlCode, Error, PowerMode};
use bennu_regs::{ChannelFlags, ChannelStatus, TileCoord};
use bennu_tests::fixtures::{Fixture, pattern};
use bennu_toolchain::samples::{Neon, landscape};

use crate::{Rig, assert_fails, device, has_ended, load, spinner};

#[test]
fn queues_outlast_a_suspension() {
    let device = device();
    let rigs = [4, 2, 1].map(|columns| Rig::new(&device, &Fixture::copy(columns)));
    let before: Vec<_> = (0..60).map(|index| rigs[index % 3].submit()).collect();
    device.suspend().unwrap();
    device.suspend().unwrap();
    let late = Rig::new(&device, &Fixture::copy(1));
    let fence = late.submit();
    assert!(fence.wait_timeout(std::time::Duration::from_millis(2)).is_none());
    let telemetry = device.telemetry().unwrap();
    assert!(telemetry.is_suspended && telemetry.array_mhz == 0 && !has_ended(&fence));
    assert_fails!(device.column_status(), Error::Suspended { .. });

    device.resume().unwrap();
    assert!(before.iter().all(|fence| fence.wait().is_ok()));
    assert!(rigs.iter().chain([&late]).all(|rig| rig.output.read().unwrap()[..] == pattern(0)));
    assert_eq!(device.telemetry().unwrap().firmware_restarts, 0);
}

#[test]
fn power_modes_set_the_clocks_and_no_cycle_count() {
    let device = device();
    let clocks = || device.telemetry().map(|it| (it.controller_mhz, it.array_mhz)).unwrap();
    assert_eq!(clocks(), (400, 800));
    let rig = Rig::new(&device, &Fixture::copy(1));
    assert_eq!(clocks(), (847, 1600));
    let cycles = rig.submit().wait().unwrap().cycles;
    for (mode, expected) in [
        (PowerMode::Low, (400, 800)),
        (PowerMode::Turbo, (847, 1600)),
        (PowerMode::Medium, (600, 1024)),
    ] {
        device.set_power_mode(mode).unwrap();
        assert_eq!(clocks(), expected);
        device.suspend().and_then(|()| device.resume()).unwrap();
        assert_eq!((clocks(), rig.submit().wait().unwrap().cycles), (expected, cycles));
    }
}

#[test]
fn the_column_status_shows_locks_channels_and_cores() {
    let device = device();
    let mut fixture = Fixture::copy(1);
    fixture.script.lock(TileCoord::new(0, 1), 62, 9).unwrap();
    fixture.script.lock(TileCoord::new(0, 5), 1, 4).unwrap();
    let rig = Rig::new(&device, &fixture);
    rig.assert_copies();
    let (_hog, fence) = spinner(&device);
    while fence.progress().cycles < 10_000 {
        std::thread::yield_now();
    }

    let tiles = device.column_status().unwrap();
    let tile = |column, row| tiles.iter().find(|it| (it.column, it.row) == (column, row)).unwrap();
    assert_eq!((tiles.len(), tile(1, 1).locks[62], tile(1, 5).locks[1]), (12, 9, 4));
    let is_running = |status| ChannelStatus::decode(status).flags.contains(ChannelFlags::RUNNING);
    assert_eq!([tile(2, 0).s2mm[0], tile(2, 0).mm2s[0]].map(is_running), [true, false]);
    let is_enabled = |row| tile(2, row).core.map(|core| core.status & 1 == 1);
    assert_eq!([1, 2, 3].map(is_enabled), [None, Some(true), Some(false)]);
}

#[test]
fn looking_at_a_running_command_changes_none_of_its_counts() {
    let application = Neon::new(640, 360).unwrap().build().unwrap();
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let [watched, unwatched] = [true, false].map(|is_watched| {
        let device = device();
        let context = load(&device, &application.xclbin);
        let input = device.create_buffer_from(landscape(640, 361)).unwrap();
        let output = device.create_buffer(application.buffer_bytes[1]).unwrap();
        let builder = context.default_kernel().unwrap().command(&code).buffers([&input, &output]);
        let fence = context.queue().submit(&builder.build().unwrap()).unwrap();
        while is_watched && !has_ended(&fence) {
            device.column_status().and(device.telemetry()).unwrap();
        }
        fence.wait().unwrap()
    });
    assert_eq!(watched, unwatched);
}
