//! Sub-buffers, the caller's own memory, and sharing between contexts.

use bennu::{Buffer, ControlCode, Error};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};
use bennu_toolchain::samples::stream_copy;

use crate::{Rig, assert_fails, copier, device, has_ended, load};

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
    assert_fails!(second.read(), error if error.diagnosis().is_some());
    assert_fails!(whole.read(), error if error.diagnosis().is_some());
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
fn a_write_waits_for_the_commands_before_it() {
    let mut rig = Rig::new(&device(), &Fixture::copy(1));
    drop(rig.submit());
    rig.input.write().unwrap().copy_from_slice(&pattern(1));
    assert_eq!(rig.output.read().unwrap()[..], pattern(0));
    rig.assert_copies();
}

#[test]
fn a_large_buffer_has_exactly_its_size() {
    const LARGE: usize = (2 << 20) + (16 << 10);
    let (device, application) = (device(), stream_copy(LARGE).unwrap());
    let context = load(&device, &application.xclbin);
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let [mut input, output] = [LARGE, LARGE + 1].map(|bytes| device.create_buffer(bytes).unwrap());
    let mut expected = pattern(3).repeat(LARGE / BYTES);
    input.write().unwrap().copy_from_slice(&expected);
    let command =
        context.default_kernel().unwrap().command(&code).buffers([&input, &output]).build();
    context.queue().submit(&command.unwrap()).unwrap().wait().unwrap();
    expected.push(0);
    assert!(output.read().unwrap()[..] == expected);
}

#[test]
fn a_command_keeps_its_buffers_and_the_device_alive() {
    let Rig { context, input, output, command } = Rig::new(&device(), &Fixture::copy(1));
    let fence = context.queue().submit(&command).unwrap();
    drop((input, command, fence));
    assert_eq!(output.read().unwrap()[..], pattern(0));
    drop(context);
    assert_eq!(output.read().unwrap()[..], pattern(0));
}
