//! Deadlocks, faults and timeouts: their diagnoses, and what is left afterwards.

use bennu_abi::code::Operation;
use bennu_abi::message::Status;
use bennu_board::{Diagnosis, DiagnosisKind, Report};
use bennu_toolchain::Script;

use crate::bench::{BUFFERS, WORDS, copy, input, loopback, ready};
use crate::commands::COUNTER;
use crate::driver::{Device, PASID};

const BLOCKED: &str = "mova r0, #-1\n acq #51, r0\n nop\n nop\n nop\n nop\n done";
const SPINNING: &str = "again: j #again\n nop\n nop\n nop\n nop\n nop";

fn failed(report: &Report, kind: DiagnosisKind) -> &Diagnosis {
    let diagnosis = report.diagnosis.as_ref().unwrap();
    assert_eq!(diagnosis.kind(), kind, "{diagnosis}");
    diagnosis
}

fn script(operation: Operation) -> Script {
    let mut script = Script::new(1).unwrap();
    script.push(operation);
    script
}

#[test]
fn a_deadlock_is_found_at_once_and_explained() {
    let (mut driver, context) = ready(Some(BLOCKED));
    let report = driver.run(context, &copy(100));
    assert!(report.cycles < 5000, "{}", report.cycles);
    let diagnosis = failed(&report, DiagnosisKind::Deadlock);
    let headline = "deadlock: fewer bytes are sent than expected: MM2S 0 of tile (0, 0) sent 400 bytes, \
                    and S2MM 0 of tile (0, 0) has 400 and expects 200000\n";
    assert!(diagnosis.to_string().starts_with(headline), "{diagnosis}");
    assert_eq!(diagnosis.deadlock().unwrap().chain.len(), 3, "the idle core is not on the chain");
    assert_eq!(diagnosis.waits().len(), 2);

    let next = driver.run(context, &copy(WORDS));
    assert_eq!((next.diagnosis.is_none(), next.load_cycles), (true, report.load_cycles));
    assert!(driver.take_output() == input());
}

#[test]
fn a_poll_that_nothing_can_satisfy_is_a_deadlock() {
    let (mut driver, context) = ready(Some(BLOCKED));
    let report =
        driver.run(context, &script(Operation::Poll { address: 0x20_0000, mask: 1, value: 1 }));
    failed(&report, DiagnosisKind::Deadlock);
    assert_eq!(report.cycles, 0);
}

#[test]
fn an_endless_spin_times_out_without_being_run() {
    let (mut driver, context) = ready(Some(SPINNING));
    let report = driver.run(context, &copy(100));
    let diagnosis = failed(&report, DiagnosisKind::Timeout);
    assert!(diagnosis.to_string().starts_with("timeout: fewer bytes are sent"), "{diagnosis}");
    assert_eq!(report.cycles, 2_000_000_000);
    assert!(driver.device.now() < 200_000);
}

#[test]
fn a_core_that_keeps_working_meets_the_budget() {
    let (mut driver, context) = ready(Some(COUNTER));
    driver.device.set_cycle_budget(context.id, 100_000);
    let report = driver.run(context, &copy(100));
    let diagnosis = failed(&report, DiagnosisKind::Timeout);
    assert!(diagnosis.to_string().contains("(0, 2): the core is still running"), "{diagnosis}");
    assert_eq!(diagnosis.budget(), Some(100_000));
    assert_eq!(report.cycles, 100_001);
    assert!(driver.run(context, &copy(WORDS)).diagnosis.is_none());
}

#[test]
fn a_core_fault_fails_the_command() {
    let (mut driver, context) = ready(Some("j #0x8000\n nop\n nop\n nop\n nop\n nop"));
    let report = driver.run(context, &copy(WORDS));
    let diagnosis = failed(&report, DiagnosisKind::Fault);
    assert_eq!(diagnosis.status(), Status::ARRAY_INSTRUCTION_ERROR);
    assert!(diagnosis.to_string().starts_with("fault in tile (0, 2): the core"), "{diagnosis}");
}

#[test]
fn dma_reaches_only_what_the_contexts_address_space_was_granted() {
    let (mut driver, context) = ready(None);
    driver.device.memory().revoke(PASID, BUFFERS[1]);
    driver.device.memory().grant(PASID + 1, BUFFERS[1]);
    let report = driver.run(context, &copy(WORDS));
    assert_eq!(failed(&report, DiagnosisKind::Fault).status(), Status::ARRAY_DMA_ERROR);
    assert!(driver.take_output().iter().all(|&byte| byte == 0));
}

#[test]
fn an_address_with_no_register_is_named() {
    let (mut driver, context) = ready(None);
    let report = driver.run(context, &script(Operation::Write { address: 0x2F_FFF0, value: 1 }));
    let message = failed(&report, DiagnosisKind::Rejected).to_string();
    assert!(message.starts_with("tile (0, 2) has no register at 0xffff0\n"), "{message}");
}

#[test]
fn a_deadlock_is_found_beside_a_working_context_and_does_not_harm_it() {
    let (mut driver, working) = ready(Some(COUNTER));
    let stuck = driver.open(3, &loopback(None));
    let requests = [(working, copy(WORDS)), (stuck, copy(0))];
    for (context, script) in &requests {
        let request = driver.request(script);
        driver.send(context.channel, &request);
    }
    driver.device.settle();
    failed(&driver.device.take_report(stuck.id).unwrap(), DiagnosisKind::Deadlock);
    assert!(driver.device.take_report(working.id).unwrap().diagnosis.is_none());
    assert!(driver.take_output() == input());
}
