//! Order, chains and threads.

use std::thread;

use bennu::{Command, ControlCode, Error};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};

use crate::{Rig, assert_fails, device, load};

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
fn six_contexts_of_any_width_get_their_own_results() {
    let device = device();
    // Linux lets contexts share columns only if they are equally wide.
    let widths = if device.info().is_modelled { [4, 1, 5, 2, 3, 1] } else { [2; 6] };
    thread::scope(|scope| {
        for (seed, columns) in (0..).step_by(20).zip(widths) {
            let mut rig = Rig::new(&device, &Fixture::copy(columns));
            scope.spawn(move || {
                for round in 0..20 {
                    rig.input.write().unwrap().copy_from_slice(&pattern(seed + round));
                    rig.assert_copies();
                }
            });
        }
    });
}
