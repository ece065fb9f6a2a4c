//! Dropping things at awkward times.

use std::any::Any;
use std::time::Duration;

use bennu::Error;
use bennu_tests::fixtures::{Fixture, pattern};

use crate::{Rig, assert_fails, device};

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
fn a_command_keeps_its_buffers_and_the_device_alive() {
    let Rig { context, input, output, command } = Rig::new(&device(), &Fixture::copy(1));
    let fence = context.queue().submit(&command).unwrap();
    drop((input, command, fence));
    assert_eq!(output.read().unwrap()[..], pattern(0));
    drop(context);
    assert_eq!(output.read().unwrap()[..], pattern(0));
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
fn contexts_give_back_all_that_they_held() {
    let (device, copy) = (device(), Fixture::copy(4));
    for _ in 0..100 {
        Rig::new(&device, &copy);
    }
    Rig::new(&device, &copy).assert_copies();
}
