//! Commands that fail on the device.

use bennu::{Error, Opcode};
use bennu_tests::fixtures::Fixture;

use crate::{Rig, assert_fails, device};

#[test]
fn a_deadlock_names_the_channel_that_waits() {
    let rig = Rig::new(&device(), &Fixture::deadlock());
    let error = rig.submit().wait().unwrap_err();
    assert!(matches!(error, Error::Deadlock(_)), "{error:?}");
    assert!(error.diagnosis().unwrap().to_string().contains("S2MM 0"), "{error}");
    assert!(error.diagnosis().unwrap().is_stuck());
    assert_eq!(error.diagnosis().unwrap().tiles(), [(0, 0)]);
}

#[test]
fn a_transfer_outside_the_buffers_faults_with_its_address() {
    let rig = Rig::new(&device(), &Fixture::fault());
    assert_fails!(rig.submit().wait(), Error::Fault(why) if why.to_string().contains("0xbad00000000"));
}

#[test]
fn a_spinning_core_meets_the_budget() {
    let rig = Rig::with_budget(&device(), &Fixture::spin(), Some(100_000));
    let fence = rig.submit();
    assert_fails!(fence.wait(), Error::Timeout(why) if !why.is_stuck());
    assert!((100_000..110_000).contains(&fence.progress().cycles), "{:?}", fence.progress());
}

#[test]
fn a_failure_is_told_by_every_wait_and_by_the_buffers() {
    let mut rig = Rig::new(&device(), &Fixture::deadlock());
    let fence = rig.submit();
    assert_fails!(rig.output.read(), Error::Deadlock(_));
    assert_fails!(fence.wait(), Error::Deadlock(_));
    assert_fails!(fence.wait(), Error::Deadlock(_));
    rig.output.write().unwrap().fill(1);
    assert_eq!(rig.output.read().unwrap()[0], 1);
}

#[test]
fn a_failure_spares_the_neighbours() {
    let device = device();
    let good = Rig::new(&device, &Fixture::copy(1));
    let spinning = Rig::with_budget(&device, &Fixture::spin(), Some(u64::MAX));
    let _running = spinning.submit();
    let (stuck, faulty) =
        (Rig::new(&device, &Fixture::deadlock()), Rig::new(&device, &Fixture::fault()));
    let (deadlock, fault) = (stuck.submit(), faulty.submit());
    good.assert_copies();
    assert_fails!(deadlock.wait(), Error::Deadlock(_));
    assert_fails!(fault.wait(), Error::Fault(_));
}

#[test]
fn control_code_cannot_leave_its_partition() {
    let device = device();
    let narrow = Rig::new(&device, &Fixture::copy(1));
    let rig = Rig::on(&device, narrow.context, &Fixture::copy(2).transaction(), Opcode::default());
    assert_fails!(rig.submit().wait(), Error::Rejected(_));
}
