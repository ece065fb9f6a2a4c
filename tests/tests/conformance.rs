//! The conformance suite on the model, and on a model that was broken on purpose.

use bennu_model::{Executor, Options};
use bennu_tests::conformance::{self, Bus, ModelBus, ModelFunction, Refusal, Report, Token};

fn model(executor: Executor) -> ModelBus {
    ModelBus::new(Options { executor, ..Options::default() })
}

fn report(check: impl FnOnce(&mut Report)) -> Report {
    let mut report = Report::default();
    check(&mut report);
    report
}

#[track_caller]
fn assert_holds(report: &Report) {
    assert!(report.failures.is_empty(), "\n{}", report.failures.join("\n"));
}

#[test]
fn every_field_has_its_reset_value_access_type_and_mask() {
    let report = report(|it| conformance::check_fields(&mut model(Executor::Fast), it));
    assert_holds(&report);
    assert_eq!(report.total().fields.passed, 6412);
}

#[test]
fn the_fast_path_behaves() {
    assert_holds(&report(|it| conformance::check_behaviour(&mut model(Executor::Fast), "", it)));
}

#[test]
fn the_reference_behaves() {
    let mut model = model(Executor::Reference);
    assert_holds(&report(|it| conformance::check_behaviour(&mut model, "", it)));
}

#[test]
fn the_mailbox_behaves() {
    assert_holds(&report(|it| conformance::check_mailbox(&mut ModelFunction::default(), it)));
}

/// Changes the offset and the value of an access.
type Distortion = fn(u32, u32) -> (u32, u32);

/// The model, behind a bus that distorts accesses.
struct Broken(ModelBus, Distortion);

impl Broken {
    fn distort(&self, address: u32, value: u32) -> (u32, u32) {
        let (offset, value) = self.1(address & 0xF_FFFF, value);
        (address & !0xF_FFFF | offset, value)
    }
}

impl Bus for Broken {
    fn reset(&mut self) {
        self.0.reset();
    }

    fn read(&mut self, address: u32) -> Result<u32, Refusal> {
        self.0.read(self.distort(address, 0).0)
    }

    fn write(&mut self, address: u32, value: u32) -> Result<(), Refusal> {
        let (address, value) = self.distort(address, value);
        self.0.write(address, value)
    }

    fn wait(&mut self, cycles: u64) {
        self.0.wait(cycles);
    }

    fn host_memory(&mut self) -> &mut [u32] {
        self.0.host_memory()
    }

    fn host_address(&self) -> u64 {
        self.0.host_address()
    }

    fn take_token(&mut self) -> Option<Token> {
        self.0.take_token()
    }
}

#[test]
fn the_suite_notices_a_device_that_is_wrong() {
    let faults: [(&str, Distortion); 3] = [
        // Taking 2 from a memory tile's lock 5 needs only 1.
        ("a_negative_acquire", |at, value| (if at == 0xD_17F8 { 0xD_17FC } else { at }, value)),
        // A memory tile's descriptor loses the top bit of its fourth step.
        ("reads_follow", |at, value| (at, if at == 0xA_0094 { value & 0xFFFF } else { value })),
        // An interface tile's repeat count is read one bit too high.
        ("a_task_repeats", |at, value| {
            (at, if at == 0x1_D214 { value & 0xFFFF | value >> 1 & 0xFF_0000 } else { value })
        }),
    ];
    for (check, distortion) in faults {
        let mut broken = Broken(model(Executor::Fast), distortion);
        let report = report(|it| conformance::check_behaviour(&mut broken, check, it));
        assert_eq!(report.failures.len(), 1, "{check}: {:?}", report.failures);
    }
}
