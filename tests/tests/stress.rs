//! The short form of `cargo xtask stress`, with faults much closer together.

use bennu_tests::stress::{self, Fault, Plan};

#[test]
fn every_guarantee_holds_under_every_fault() {
    let plan = Plan { seed: 1, commands: 5000, commands_a_fault: 40 };
    let report = stress::run(plan).unwrap();
    assert_eq!(report.commands(), plan.commands);
    assert!(report.faults.keys().eq(&Fault::ALL), "{report}");
    assert!(report.verified > plan.commands * 9 / 10, "{report}");
    assert!(report.switches > 0 && report.restarts > 0 && report.channel_resets > 0, "{report}");
}
