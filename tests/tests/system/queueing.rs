//! Progress and repeatability.

use std::thread;
use std::time::Duration;

use bennu::{ControlCode, Device, DeviceOptions, Executor, Fence, Simd, Statistics};
use bennu_tests::fixtures::{BYTES, Fixture};
use bennu_toolchain::samples::{Neon, landscape};

use crate::{Rig, device, load};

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
fn a_queue_holds_thousands_of_different_commands() {
    let (device, copy) = (device(), Fixture::copy(1));
    let rig = Rig::new(&device, &copy);
    let gate = rig.hold(&device);
    let fences: Vec<_> = (0..3000).map(|_| rig.copy(&rig.input, &rig.output)).collect();
    gate.signal(1);
    assert!(fences.iter().all(|fence| fence.wait().is_ok()));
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
