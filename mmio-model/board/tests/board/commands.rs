//! Commands that succeed, and the rules of model time.

use bennu_abi::code::Operation;
use bennu_abi::mailbox::MAX_OUTSTANDING;
use bennu_abi::message::Status;
use bennu_board::{Activity, Report};
use bennu_regs::{Channel, Descriptor};
use bennu_toolchain::Script;

use crate::bench::{SHIM, WORDS, boot, copy, input, loopback, ready};
use crate::driver::Device;

/// Counts for ever, so that every cycle has a bundle.
pub const COUNTER: &str = "again: j #again\n add r0, r0, #1\n nop\n nop\n nop\n nop";

fn figures(report: Report) -> [u64; 3] {
    assert!(report.diagnosis.is_none());
    [report.cycles, report.load_cycles, report.bundles]
}

#[test]
fn data_goes_through_the_array_in_any_column_with_a_dma() {
    let mut driver = boot();
    driver.lend_buffers();
    for column in 1..5 {
        let context = driver.open(column, &loopback(None));
        let [cycles, ..] = figures(driver.run(context, &copy(WORDS)));
        assert!(driver.take_output() == input());
        // A stream moves a word a cycle.
        assert!((u64::from(WORDS)..u64::from(WORDS) + 6000).contains(&cycles), "{cycles}");
    }
}

#[test]
fn loading_is_reported_apart_and_time_stands_still_between_commands() {
    let (mut driver, context) = ready(Some(COUNTER));
    assert_eq!(driver.device.now(), 0);
    let empty = Script::new(1).unwrap();
    let [cycles, load_cycles, bundles] = figures(driver.run(context, &empty));
    assert_eq!((cycles, load_cycles), (0, driver.device.now()));
    assert!((2000..2500).contains(&bundles), "{bundles}");

    assert_eq!((driver.device.run(1000), driver.device.now()), (Activity::Idle, load_cycles));
    let write = driver.command(&[Operation::Write { address: 0x20_0000, value: 1 }], &[], &[]);
    assert_eq!(driver.status(context.channel, &write), Status::SUCCESS);
    assert_eq!(figures(driver.device.take_report(context.id).unwrap()), [100, 0, 100]);
}

#[test]
fn cycles_depend_neither_on_batching_nor_on_slicing() {
    let measure = |batch: usize, slice: u64| {
        let (mut driver, context) = ready(Some(COUNTER));
        let request = driver.request(&copy(WORDS));
        for _ in 0..3 / batch {
            (0..batch).for_each(|_| _ = driver.send(context.channel, &request));
            while driver.device.run(slice) == Activity::Busy {}
        }
        [(); 3].map(|()| figures(driver.device.take_report(context.id).unwrap()))
    };
    let expected = measure(1, u64::MAX);
    for (batch, slice) in [(3, u64::MAX), (1, 0), (3, 777)] {
        assert_eq!(measure(batch, slice), expected);
    }
}

#[test]
fn progress_is_reported_while_a_command_runs() {
    let (mut driver, context) = ready(Some(COUNTER));
    let request = driver.request(&copy(WORDS));
    let id = driver.send(context.channel, &request);
    while driver.device.now() < 20_000 {
        driver.device.run(0);
    }
    let progress = driver.device.progress(context.id).unwrap();
    assert_eq!(progress.cycles + progress.load_cycles, driver.device.now());
    driver.device.settle();
    assert_eq!(driver.device.progress(context.id), None);
    assert_eq!(driver.device.take_report(context.id).unwrap().message_id, id);
}

#[test]
fn more_tasks_than_a_queue_holds_all_run() {
    const TASKS: u32 = 10;
    let (mut driver, context) = ready(None);
    let mut script = Script::new(1).unwrap();
    let part = |task: u32| Descriptor::new((task * 4 * WORDS / TASKS).into(), WORDS / TASKS);
    script.transfer(0, Channel::s2mm(0), 15, 1, &Descriptor::new(0, WORDS)).unwrap();
    for task in 0..TASKS {
        script.transfer(0, Channel::mm2s(0), task as u8, 0, &part(task)).unwrap();
    }
    script.wait(SHIM, Channel::s2mm(0)).unwrap();
    figures(driver.run(context, &script));
    assert!(driver.take_output() == input());
}

#[test]
fn output_that_nobody_waits_for_gets_a_short_time_to_arrive() {
    // The cycles of a command that sends so many words and ends, and how many of them arrive.
    let run = |sent| {
        let (mut driver, context) = ready(None);
        let mut script = Script::new(1).unwrap();
        script.transfer(0, Channel::mm2s(0), 0, 0, &Descriptor::new(0, sent)).unwrap();
        script.transfer(0, Channel::s2mm(0), 1, 1, &Descriptor::new(0, WORDS)).unwrap();
        let [cycles, ..] = figures(driver.run(context, &script));
        let arrived = driver.take_output().into_iter().zip(input()).take_while(|(a, b)| a == b);
        (cycles, arrived.count() / 4)
    };
    // The task is left blocked, which ends the wait.
    let (cycles, arrived) = run(5000);
    assert!(cycles < 10_000 && arrived == 5000, "{cycles} {arrived}");
    let (cycles, arrived) = run(WORDS);
    assert!(cycles == 2 * (203 + 310 + 100) + 28_000 && arrived < 30_000, "{cycles} {arrived}");
}

#[test]
fn reports_that_nobody_takes_do_not_pile_up() {
    let mut driver = boot();
    let unit = driver.unit(0, &[], &[]);
    let context = driver.context(1, 1, &[unit]);
    let command = driver.command(&[], &[], &[]);
    for _ in 0..1000 {
        assert_eq!(driver.status(context.channel, &command), Status::SUCCESS);
    }
    assert_eq!(
        std::iter::from_fn(|| driver.device.take_report(context.id)).count(),
        MAX_OUTSTANDING
    );
}
