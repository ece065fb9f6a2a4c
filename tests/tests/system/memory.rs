//! Sub-buffers, the caller's own memory, sharing between contexts, and residency.

use bennu::{Buffer, Device, DeviceOptions, Error};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};

use crate::{Rig, assert_fails, device, has_ended, spinner};

fn copier(device: &Device) -> Rig {
    Rig::new(device, &Fixture::copy(1))
}

/// Room for so many buffers of the usual size.
fn device_with_room(buffers: usize) -> Device {
    let mut options = DeviceOptions::default();
    options.residency_budget = Some((buffers * BYTES) as u64);
    Device::open_with(&options).unwrap()
}

fn thirds(whole: &Buffer) -> [Buffer; 3] {
    [0, 1, 2].map(|index| whole.slice(index * BYTES..).unwrap().slice(..BYTES).unwrap())
}

#[test]
fn slices_are_parts_of_one_allocation() {
    let device = device();
    let whole = device.create_buffer(3 * BYTES).unwrap();
    let [mut first, second, third] = thirds(&whole);
    first.write().unwrap().copy_from_slice(&pattern(4));
    let rig = copier(&device);
    drop(rig.copy(&first, &third));
    assert_eq!(whole.read().unwrap()[..], [pattern(4), vec![0; BYTES], pattern(4)].concat());

    let view = second.read().unwrap();
    assert_fails!(first.write(), Error::BufferViewed { .. });
    drop(view);
    for range in [2..8, 0..BYTES + 1] {
        assert_fails!(second.slice(range), Error::InvalidRange { len: BYTES, .. });
    }
    assert!(second.slice(BYTES..).unwrap().write().unwrap().is_empty());
}

#[test]
fn a_failure_marks_only_the_bytes_that_it_may_have_written() {
    let (device, deadlock) = (device(), Fixture::deadlock());
    let (rig, whole) = (copier(&device), device.create_buffer(3 * BYTES).unwrap());
    let [first, mut second, third] = thirds(&whole);
    drop(rig.context.queue().submit(&rig.record(&deadlock, &rig.input, &second)).unwrap());
    drop(rig.copy(&first, &third));
    assert!(first.read().is_ok() && third.read().is_ok());
    assert_fails!(second.read(), Error::Deadlock(_));
    assert_fails!(whole.read(), Error::Deadlock(_));
    drop(second.write().unwrap());
    whole.read().unwrap();
}

#[test]
fn the_callers_memory_is_used_in_place_and_given_back() {
    let device = device();
    let memory: Box<[u8]> = vec![0; BYTES].into();
    let place = memory.as_ptr();
    let (rig, mut buffer) = (copier(&device), device.create_buffer_over(memory).unwrap());
    let command = rig.record(&Fixture::copy(1), &rig.input, &buffer);
    drop(rig.context.queue().submit(&command).unwrap());
    assert_eq!(buffer.take::<Vec<u8>>().unwrap(), None);
    let memory: Box<[u8]> = buffer.take().unwrap().unwrap();
    assert_eq!((memory.as_ptr(), &memory[..]), (place, &pattern(0)[..]));
    assert_fails!(buffer.read(), Error::BufferLost { .. });
    assert_fails!(rig.context.queue().submit(&command), Error::BufferLost { .. });
}

#[test]
fn contexts_use_shared_bytes_in_the_order_of_submission() {
    let device = device();
    let [producer, consumer, overwriter] = [(); 3].map(|()| copier(&device));
    let later = device.create_buffer_from(pattern(9)).unwrap();
    let gate = producer.hold(&device);
    let fences = [
        producer.submit(),
        consumer.copy(&producer.output, &consumer.output),
        overwriter.copy(&later, &producer.output),
    ];
    // Reading what another only reads waits for nobody.
    copier(&device).copy(&producer.input, &overwriter.output).wait().unwrap();
    assert!(!fences.iter().any(has_ended));
    gate.signal(1);
    assert_eq!(consumer.output.read().unwrap()[..], pattern(0));
    assert_eq!(producer.output.read().unwrap()[..], pattern(9));
}

#[test]
fn dropping_the_middle_of_three_writers_keeps_the_others_in_order() {
    let device = device();
    let [first, middle, last] = [(); 3].map(|()| copier(&device));
    let later = device.create_buffer_from(pattern(9)).unwrap();
    let gate = first.hold(&device);
    drop((first.submit(), middle.copy(&middle.input, &first.output), middle));
    let fence = last.copy(&later, &first.output);
    copier(&device).assert_copies();
    assert!(!has_ended(&fence));
    gate.signal(1);
    assert_eq!(first.output.read().unwrap()[..], pattern(9));
}

#[test]
fn separate_slices_do_not_wait_for_each_other() {
    let device = device();
    let [held, free] = [(); 2].map(|()| copier(&device));
    let [first, second, _] = thirds(&device.create_buffer(3 * BYTES).unwrap());
    let _gate = held.hold(&device);
    let fence = held.copy(&held.input, &first);
    free.copy(&free.input, &second).wait().unwrap();
    assert!(!has_ended(&fence));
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
