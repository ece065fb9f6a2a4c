//! Order, progress, threads and repeatability.

use std::thread;
use std::time::Duration;

use bennu::{
    Command, ControlCode, Device, DeviceOptions, Error, Executor, Fence, Simd, Statistics,
};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};
use bennu_toolchain::samples::{Neon, landscape, stream_copy};

use crate::{Rig, assert_fails, device, load};

#[test]
fn work_proceeds_while_nobody_waits() {
    let rig = Rig::new(&device(), &Fixture::copy(1));
    for _ in 0..20 {
        let fence = rig.submit();
        while fence.wait_timeout(Duration::ZERO).is_none() {
            thread::yield_now();
        }
        assert!(fence.wait().unwrap().cycles >= BYTES as u64 / 4);
    }
}

#[test]
fn submit_returns_while_the_device_is_busy() {
    let rig = Rig::with_budget(&device(), &Fixture::spin(), Some(u64::MAX));
    let fences: Vec<_> = (0..1000).map(|_| rig.submit()).collect();
    while fences[0].progress().cycles == 0 {
        thread::yield_now();
    }
    assert!(fences.iter().all(|fence| fence.wait_timeout(Duration::ZERO).is_none()));
    assert_eq!(fences[1].progress(), Statistics::default());
}

#[test]
fn a_long_queue_runs_in_order() {
    let (device, copy) = (device(), Fixture::copy(1));
    let context = load(&device, &copy.xclbin());
    let code = ControlCode::from_bytes(&copy.transaction()).unwrap();
    let mut last = device.create_buffer_from(pattern(5)).unwrap();
    for _ in 0..300 {
        let next = device.create_buffer(BYTES).unwrap();
        let command =
            context.default_kernel().unwrap().command(&code).buffers([&last, &next]).build();
        drop(context.queue().submit(&command.unwrap()).unwrap());
        last = next;
    }
    assert_eq!(last.read().unwrap()[..], pattern(5));
}

#[test]
fn a_queue_holds_thousands_of_different_commands() {
    let (device, copy) = (device(), Fixture::copy(1));
    let rig = Rig::new(&device, &copy);
    let gate = rig.hold(&device);
    let fences: Vec<_> = (0..3000).map(|_| rig.copy(&rig.input, &rig.output)).collect();
    gate.signal(1);
    assert!(fences.iter().all(|fence| fence.wait().is_ok()));
}

#[test]
fn a_chain_runs_in_order_as_one_submission() {
    let (device, copy) = (device(), Fixture::copy(1));
    let mut rig = Rig::new(&device, &copy);
    let stages: Vec<_> = (0..30).map(|_| device.create_buffer(BYTES).unwrap()).collect();
    let rest: Vec<_> = stages.windows(2).map(|it| rig.record(&copy, &it[0], &it[1])).collect();
    let parts = [rig.record(&copy, &rig.input, &stages[0]), Command::chain(&rest).unwrap()];
    let chain = Command::chain(&parts).unwrap();
    drop((parts, rest));
    for seed in 1..3 {
        rig.input.write().unwrap().copy_from_slice(&pattern(seed));
        drop(rig.context.queue().submit(&chain).unwrap());
        assert_eq!(stages[29].read().unwrap()[..], pattern(seed));
    }
    assert_eq!(device.telemetry().unwrap().contexts[0].submitted, 2);
}

#[test]
fn a_chain_stops_at_its_first_failure() {
    let device = device();
    let mut rig = Rig::new(&device, &Fixture::copy(1));
    let scratch = device.create_buffer(BYTES).unwrap();
    let [good, bad] =
        [Fixture::copy(1), Fixture::deadlock()].map(|it| rig.record(&it, &rig.input, &scratch));
    let chain = Command::chain([&good, &bad, &rig.command]).unwrap();
    let outcome = rig.context.queue().submit(&chain).unwrap().wait();
    assert_fails!(outcome, Error::Deadlock(why) if why.command() == 1);
    assert_eq!(rig.output.write().unwrap()[..], [0; BYTES]);
}

#[test]
fn a_chain_is_of_one_context_and_fits_one_message() {
    let device = device();
    let [rig, other] = [(); 2].map(|()| Rig::new(&device, &Fixture::copy(1)));
    assert_fails!(Command::chain([]), Error::EmptyChain { .. });
    assert_fails!(Command::chain([&rig.command, &other.command]), Error::WrongOwner { .. });
    assert_fails!(
        Command::chain([&rig.command; 43]),
        Error::OutOfResources { requested: 4128, available: 4096, .. }
    );
    let longest = Command::chain([&rig.command; 42]).unwrap();
    rig.context.queue().submit(&longest).unwrap().wait().unwrap();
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

/// Fails to compile if a type stops being `Send`, `Sync` or `Debug`.
const _: fn() = || {
    fn shareable<T: Send + Sync + std::fmt::Debug>() {}
    use bennu::*;
    shareable::<(Device, Xclbin, ControlCode, Context, Kernel, Queue, Fence, Error)>();
    shareable::<(Buffer, BufferView, BufferViewMut, Command, CommandBuilder)>();
    shareable::<(Timeline, Residency, DeviceInfo, Telemetry, TileStatus)>();
};

#[test]
fn threads_share_a_device() {
    let device = device();
    thread::scope(|scope| {
        for thread in 0..4 {
            let mut rig = Rig::new(&device, &Fixture::copy(1));
            scope.spawn(move || {
                for round in 0..60 {
                    rig.input.write().unwrap().copy_from_slice(&pattern(thread * 60 + round));
                    rig.assert_copies();
                }
            });
        }
    });
}

#[test]
fn threads_share_a_command_and_each_others_fences() {
    let rig = Rig::new(&device(), &Fixture::copy(1));
    let first = rig.submit();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..100).try_for_each(|_| rig.submit().wait().and(first.wait()).map(drop)).unwrap()
            });
        }
    });
    assert_eq!(rig.output.read().unwrap()[..], pattern(0));
}

#[test]
fn runs_repeat_however_they_are_submitted_and_computed() {
    let neon = Neon::new(64, 32).unwrap();
    let (application, picture) = (neon.build().unwrap(), landscape(64, 33));
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let run = |options: &DeviceOptions, queue_ahead: bool| -> Vec<Statistics> {
        let device = Device::open_with(options).unwrap();
        let context = load(&device, &application.xclbin);
        let input = device.create_buffer_from(&picture[..]).unwrap();
        let output = device.create_buffer(application.buffer_bytes[1]).unwrap();
        let command =
            context.default_kernel().unwrap().command(&code).buffers([&input, &output]).build();
        let command = command.unwrap();
        let fences = (0..6).map(|_| context.queue().submit(&command).unwrap());
        let wait = |fence: Fence| fence.wait().unwrap();
        let statistics = match queue_ahead {
            true => fences.collect::<Vec<_>>().into_iter().map(wait).collect(),
            false => fences.map(wait).collect(),
        };
        assert_eq!(output.read().unwrap()[..], neon.reference(&picture));
        statistics
    };

    let expected = run(&DeviceOptions::default(), false);
    assert!(expected.iter().all(|statistics| statistics.bundles > 0));
    assert_eq!(run(&DeviceOptions::default(), true), expected);
    let mut options = [(); 3].map(|()| DeviceOptions::default());
    options[0].executor = Some(Executor::Reference);
    options[1].simd = Some(Simd::Portable);
    options[2].threads = 2.try_into().ok();
    for options in &options {
        assert_eq!(run(options, false), expected, "{options:?}");
    }
}
