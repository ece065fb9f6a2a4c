//! Monitored fences: the host and queues signalling and waiting.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use bennu::Error;
use bennu_tests::fixtures::{Fixture, pattern};

use crate::{Rig, assert_fails, device, has_ended};

/// The least of an executor. It never runs the board, as a blocking wait would.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) = (Waker::from(Arc::new(Unpark(thread::current()))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

#[test]
fn a_timeline_has_64_bits_and_only_rises() {
    let timeline = device().create_timeline();
    let fences = [0, 1 << 40, u64::MAX].map(|value| timeline.fence(value));
    assert_eq!(fences.each_ref().map(has_ended), [true, false, false]);
    timeline.signal((1 << 40) + 1);
    timeline.signal(7);
    assert_eq!(timeline.value(), (1 << 40) + 1);
    assert!(fences[1].wait().is_ok() && fences[2].wait_timeout(Duration::from_millis(2)).is_none());
    timeline.signal(u64::MAX);
    fences[2].wait().unwrap();
}

#[test]
fn a_waiting_queue_leaves_its_columns_to_others() {
    let device = device();
    let [held, free] = [(); 2].map(|()| Rig::new(&device, &Fixture::copy(4)));
    let gate = held.hold(&device);
    let fence = held.submit();
    free.assert_copies();
    assert!(!has_ended(&fence));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(held.output.read().unwrap()[..], pattern(0)));
        gate.signal(1);
    });
}

#[test]
fn queues_pass_a_timeline_back_and_forth() {
    let device = device();
    let timeline = device.create_timeline();
    let rigs = [(); 2].map(|()| Rig::new(&device, &Fixture::copy(1)));
    // One queue is filled before the other, so its waits come before their signals.
    for (first, rig) in (1..).zip(&rigs) {
        for value in (first..=20).step_by(2) {
            rig.context.queue().wait_for(&timeline.fence(value)).unwrap();
            drop(rig.submit());
            rig.context.queue().signal(&timeline, value + 1).unwrap();
        }
    }
    let completed = || device.telemetry().unwrap().contexts.iter().map(|it| it.completed).sum();
    assert_eq!((timeline.value(), completed()), (0, 0_u64));
    timeline.signal(1);
    timeline.fence(21).wait().unwrap();
    assert_eq!(completed(), 20);
}

#[test]
fn a_failure_travels_with_one_signal_and_cancels_one_command() {
    let device = device();
    let timeline = device.create_timeline();
    let (bad, good) =
        (Rig::new(&device, &Fixture::deadlock()), Rig::new(&device, &Fixture::copy(1)));
    bad.context.queue().signal(&timeline, 1).unwrap();
    drop(bad.submit());
    bad.context.queue().signal(&timeline, 3).unwrap();
    bad.context.queue().signal(&timeline, 4).unwrap();
    good.context.queue().wait_for(&timeline.fence(2)).unwrap();
    assert_fails!(
        good.submit().wait(),
        Error::Cancelled { cause, .. } if cause.diagnosis().is_some()
    );
    assert_fails!(good.output.read(), Error::Cancelled { .. });
    good.assert_copies();
    let succeeded = [1, 2, 3, 4].map(|value| timeline.fence(value).wait().is_ok());
    assert_eq!(succeeded, [true, false, false, true]);
}

#[test]
fn fences_are_futures() {
    let device = device();
    let (good, bad) = (Rig::new(&device, &Fixture::copy(1)), Rig::new(&device, &Fixture::fault()));
    let timeline = device.create_timeline();
    thread::scope(|scope| {
        scope.spawn(|| {
            block_on(timeline.fence(1)).unwrap();
            timeline.signal(2);
        });
        block_on(async {
            for _ in 0..20 {
                assert_eq!(good.submit().await.unwrap().cycles > 0, device.info().is_modelled);
            }
            assert_fails!(bad.submit().await, error if error.diagnosis().is_some());
            good.context.queue().signal(&timeline, 1).unwrap();
            timeline.fence(2).await.unwrap();
        });
    });
}

#[test]
fn fences_and_timelines_stay_on_their_device() {
    let (queue, foreign) =
        (Rig::new(&device(), &Fixture::copy(1)).context.queue(), device().create_timeline());
    assert_fails!(queue.signal(&foreign, 1), Error::WrongOwner { .. });
    assert_fails!(queue.wait_for(&foreign.fence(1)), Error::WrongOwner { .. });
}
