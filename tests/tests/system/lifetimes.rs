//! Dropping things at awkward times.

use std::any::Any;
use std::time::Duration;

use bennu::Error;
use bennu_tests::fixtures::Fixture;

use crate::{Rig, assert_fails, device, has_ended, spinner};

#[test]
fn everything_can_be_dropped_in_any_order_while_a_core_spins() {
    const PARTS: usize = 5;
    let spin = Fixture::spin();
    for mut order in 0..(1..=PARTS).product() {
        let device = device();
        let rig = Rig::with_budget(&device, &spin, Some(u64::MAX));
        let (fence, witness) = (rig.submit(), rig.submit());
        let Rig { context, input, output, command } = rig;
        let parts: [Box<dyn Any>; PARTS] = [
            Box::new(device),
            Box::new(context),
            Box::new((input, output)),
            Box::new(command),
            Box::new(fence),
        ];
        let mut parts = Vec::from(parts);
        for left in (1..=PARTS).rev() {
            parts.remove(order % left);
            order /= left;
        }
        assert_fails!(witness.wait(), Error::Abandoned { .. });
    }
}

#[test]
fn the_columns_of_a_spinning_context_come_back_clean() {
    let device = device();
    let spinning = Rig::with_budget(&device, &Fixture::spin(), Some(u64::MAX));
    assert!(spinning.submit().wait_timeout(Duration::from_millis(5)).is_none());
    let Rig { output, context, command, .. } = spinning;
    drop((context, command));
    assert_fails!(output.read(), Error::Abandoned { .. });

    let rig = Rig::new(&device, &Fixture::copy(5));
    assert_eq!(rig.submit().wait().unwrap().bundles, 0);
}

#[test]
fn nobody_waits_for_a_signal_that_cannot_come() {
    let device = device();
    let timeline = device.create_timeline();
    let (doomed, _) = spinner(&device);
    doomed.context.queue().signal(&timeline, 1).unwrap();
    let fences = [1, 2].map(|value| timeline.fence(value));
    drop(timeline);
    assert!(!fences.iter().any(has_ended));
    drop(doomed);
    for fence in fences {
        assert_fails!(fence.wait(), Error::Abandoned { .. });
    }
}

#[test]
fn contexts_give_back_all_that_they_held() {
    let (device, copy) = (device(), Fixture::copy(4));
    for _ in 0..100 {
        Rig::new(&device, &copy);
    }
    Rig::new(&device, &copy).assert_copies();
}
