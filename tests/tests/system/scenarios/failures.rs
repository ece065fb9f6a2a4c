//! Commands that fail. Only the model says how: a real NPU's firmware gives an error, or leaves them to the watchdog.

use bennu::{Command, Error, Opcode};
use bennu_tests::fixtures::{BYTES, Fixture};

use crate::{Rig, assert_fails, copier, device};

#[test]
fn a_context_works_again_after_a_failure() {
    let device = device();
    let good = Rig::new(&device, &Fixture::copy(1));
    for broken in [Fixture::deadlock(), Fixture::fault()] {
        let bad = Rig::on(&device, good.context.clone(), &broken.transaction(), Opcode::default());
        let failed = bad.submit();
        good.assert_copies();
        assert!(failed.wait().is_err());
    }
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
    assert_eq!(outcome.as_ref().unwrap_err().diagnosis().unwrap().command(), 1);
    assert!(matches!(outcome, Err(Error::Deadlock(_))) || !device.info().is_modelled);
    assert_eq!(rig.output.write().unwrap()[..], [0; BYTES]);
}

#[test]
fn a_hung_command_times_out_and_its_context_and_its_neighbour_go_on() {
    let device = device();
    let (hung, neighbour) =
        (Rig::with_budget(&device, &Fixture::spin(), Some(100_000)), copier(&device));
    let fence = hung.submit();
    neighbour.assert_copies();
    assert_fails!(fence.wait(), Error::Timeout(_));
    neighbour.assert_copies();
    hung.copy(&hung.input, &hung.output).wait().unwrap();
    assert_eq!(hung.output.read().unwrap()[..], neighbour.input.read().unwrap()[..]);
}

#[test]
fn dropping_a_context_abandons_what_it_has_queued() {
    let device = device();
    let rig = copier(&device);
    let _gate = rig.hold(&device);
    let fence = rig.submit();
    drop(rig);
    assert_fails!(fence.wait(), Error::Abandoned { .. });
    copier(&device).assert_copies();
}
