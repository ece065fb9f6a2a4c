//! The model's budget for resident buffers.

use bennu::{Device, DeviceOptions, Error};
use bennu_tests::fixtures::{BYTES, pattern};

use crate::{assert_fails, copier, spinner};

/// Room for so many buffers of the usual size.
fn device_with_room(buffers: usize) -> Device {
    let mut options = DeviceOptions::default();
    options.residency_budget = Some((buffers * BYTES) as u64);
    Device::open_with(&options).unwrap()
}

#[test]
fn residency_is_counted_by_reference() {
    let device = device_with_room(2);
    let resident = || device.telemetry().unwrap().resident_bytes as usize;
    let [a, b, c] = [(); 3].map(|()| device.create_buffer(BYTES).unwrap());
    let [once, twice, _other] = [&a, &a, &b].map(|buffer| buffer.make_resident().unwrap());
    assert_eq!(resident(), 2 * BYTES);
    drop(once);
    assert_fails!(c.make_resident(), Error::OutOfResources { available: 0, .. });
    drop(twice);
    assert_eq!(resident(), BYTES);
    drop(c.make_resident().unwrap());
}

#[test]
fn commands_take_turns_within_the_budget() {
    let device = device_with_room(3);
    let rigs = [(); 3].map(|()| copier(&device));
    let fences: Vec<_> = (0..30).map(|index| rigs[index % 3].submit()).collect();
    assert!(fences.iter().all(|fence| fence.wait().is_ok()));
    assert!(rigs.iter().all(|rig| rig.output.read().unwrap()[..] == pattern(0)));
    let telemetry = device.telemetry().unwrap();
    assert!(telemetry.evictions > 0 && telemetry.resident_bytes == 0, "{telemetry:?}");
}

#[test]
fn a_command_waits_for_room_unless_there_can_be_none() {
    let device = device_with_room(3);
    let rig = copier(&device);
    let (hog, _) = spinner(&device);
    let fence = rig.submit();
    assert!(fence.wait_timeout(std::time::Duration::from_millis(5)).is_none());
    let pins = [&hog.input, &hog.output].map(|buffer| buffer.make_resident().unwrap());
    assert_fails!(fence.wait(), Error::OutOfResources { requested: 2048, available: 1024, .. });
    drop(pins);
    let fence = rig.submit();
    drop(hog);
    fence.wait().unwrap();
}
