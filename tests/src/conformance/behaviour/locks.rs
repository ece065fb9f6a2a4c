//! Semaphore locks, through the request window and from descriptors.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Descriptor, SOURCE, TARGET, pattern};
use crate::conformance::unit::{EACH_DMA, Unit};

checks! {
    each_lock_counts_by_itself: EACH_DMA,
    a_negative_acquire_needs_at_least_that_much: EACH_DMA,
    other_acquires_need_equality_and_take_nothing: EACH_DMA,
    a_release_wraps_and_flags_the_lock: EACH_DMA,
    a_flagged_lock_refuses_requests_until_cleared: EACH_DMA,
    a_descriptor_waits_for_its_acquire: EACH_DMA,
    a_descriptor_can_name_each_lock: EACH_DMA,
    a_descriptor_releases_only_after_its_transfer: EACH_DMA,
    a_flagged_lock_holds_a_channel_and_loses_no_release: EACH_DMA,
    one_release_admits_one_of_two_waiters: EACH_DMA,
    watched_locks_raise_events: EACH_DMA,
}

const VALUES: [u32; 7] = [0, 1, 2, 31, 32, 62, 63];

/// The register that holds a lock's `Overflow` or `Underflow` flag, and the flag's bit.
fn flag(kind: &str, lock: u32) -> (String, u32) {
    (format!("Locks_{kind}|Locks_{kind}_{}", lock / 32), 1 << (lock % 32))
}

fn each_lock_counts_by_itself(p: &mut Probe, unit: Unit) {
    let share = |lock: u32| 1 + lock % 61;
    for lock in 0..unit.locks() {
        p.set_lock(unit, lock, 2);
        let done = p.release(unit, lock, share(lock) as i32) && p.acquire(unit, lock, -2);
        p.expect_that(done, format_args!("a request to lock {lock} failed"));
    }
    for lock in 0..unit.locks() {
        p.expect_lock(unit, lock, share(lock));
    }
}

fn a_negative_acquire_needs_at_least_that_much(p: &mut Probe, unit: Unit) {
    for held in VALUES {
        for wanted in [1, 2, 3, 31, 32, 33, 62, 63, 64] {
            p.case(format_args!("taking {wanted} of {held}"));
            p.set_lock(unit, 5, held);
            let granted = p.acquire(unit, 5, -(wanted as i32));
            p.expect_eq("the result", granted, held >= wanted);
            p.expect_lock(unit, 5, held.checked_sub(wanted).unwrap_or(held));
        }
    }
}

/// Silicon: the count is left unchanged.
fn other_acquires_need_equality_and_take_nothing(p: &mut Probe, unit: Unit) {
    for held in VALUES {
        for wanted in VALUES {
            p.case(format_args!("asking for {wanted} at {held}"));
            p.set_lock(unit, 5, held);
            let granted = p.acquire(unit, 5, wanted as i32);
            p.expect_eq("the result", granted, held == wanted);
            p.expect_lock(unit, 5, held);
        }
    }
}

/// Silicon: a release adds modulo 64, and one that wraps latches `LOCK_ERROR`.
fn a_release_wraps_and_flags_the_lock(p: &mut Probe, unit: Unit) {
    let cases =
        [(62, 1), (0, 63), (63, 0), (1, -1), (63, -63), (63, 1), (40, 40), (0, -1), (63, -64)];
    for lock in [0, 9, unit.locks() / 2 - 1, unit.locks() / 2, unit.locks() - 1] {
        for (held, change) in cases {
            p.case(format_args!("adding {change} to lock {lock} at {held}"));
            let sum: i32 = held + change;
            p.set_lock(unit, lock, held as u32);
            p.forget_events(unit);
            p.release(unit, lock, change);
            p.wait(100);
            p.expect_lock(unit, lock, sum.rem_euclid(64) as u32);
            p.expect_event(unit, "LOCK_ERROR", !(0..64).contains(&sum));
            for (kind, raised) in [("Overflow", sum > 63), ("Underflow", sum < 0)] {
                let (register, bit) = flag(kind, lock);
                p.write(unit, &register, !bit);
                p.expect(unit, &register, if raised { bit } else { 0 });
                p.write(unit, &register, bit);
                p.expect(unit, &register, 0);
            }
        }
    }
}

/// Silicon: writing the value does not clear the flag.
fn a_flagged_lock_refuses_requests_until_cleared(p: &mut Probe, unit: Unit) {
    for (kind, held, change) in [("Overflow", 63, 1), ("Underflow", 0, -1)] {
        p.case(kind);
        p.set_lock(unit, 3, held);
        p.release(unit, 3, change);
        p.set_lock(unit, 3, 5);
        let results = [p.acquire(unit, 3, -1), p.release(unit, 3, 1), p.release(unit, 4, 1)];
        p.expect_eq(
            "what two requests to it and one to another give",
            results,
            [false, false, true],
        );
        p.expect_lock(unit, 3, 5);
        let (register, bit) = flag(kind, 3);
        p.write(unit, &register, bit);
        let granted = p.acquire(unit, 3, -1);
        p.expect_that(granted, "the lock still refuses after its flag was cleared");
        p.expect_lock(unit, 3, 4);
    }
}

fn a_descriptor_waits_for_its_acquire(p: &mut Probe, unit: Unit) {
    // The value asked for, a count that does not satisfy it, one that does, and what is left.
    let cases =
        [(-1, 0, 1, 0), (-3, 2, 5, 2), (-63, 62, 63, 0), (2, 3, 2, 2), (2, 1, 2, 2), (0, 1, 0, 0)];
    for (value, short, enough, left) in cases {
        p.fresh_case(format_args!("acquiring with {value} at {short}"));
        let (from, to) = p.loop_back(unit, 0);
        let words = pattern(1, 8);
        p.set_lock(unit, 7, short);
        p.fill(unit, SOURCE, &words);
        p.receive(to, 8);
        p.start(from, &Descriptor::new(SOURCE, 8).acquire(7, value));
        p.expect_received(unit, &[]);
        p.expect_status(from, &[("Stalled_Lock_Acq", 1), ("Channel_Running", 1)]);
        p.release(unit, 7, enough - short as i32);
        p.expect_received(unit, &words);
        p.expect_lock(unit, 7, left);
    }
}

fn a_descriptor_can_name_each_lock(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    p.receive(to, unit.locks());
    p.set_lock(unit, 0, 1);
    for lock in 0..unit.locks() {
        let next = (lock + 1) % unit.locks();
        p.start(from, &Descriptor::new(SOURCE, 1).acquire(lock, -1).release(next, 3));
        p.settle();
        p.expect_lock(unit, next, 3);
    }
    for lock in 1..unit.locks() {
        p.expect_lock(unit, lock, 2);
    }
}

fn a_descriptor_releases_only_after_its_transfer(p: &mut Probe, unit: Unit) {
    for (change, result) in [(1, 11), (53, 63), (-10, 0), (0, 10)] {
        p.fresh_case(format_args!("releasing by {change}"));
        let (from, to) = p.loop_back(unit, 1);
        p.set_lock(unit, 2, 10);
        // The acquire's fields count for nothing without its enable.
        let receive = Descriptor::new(TARGET, 8).acquire(2, -60).with("Lock_Acq_Enable", 0);
        p.start(to, &receive.release(2, change));
        p.send(from, &pattern(1, 7));
        p.settle();
        p.expect_lock(unit, 2, 10);
        p.send(from, &pattern(2, 1));
        p.settle();
        p.expect_lock(unit, 2, result);
    }
}

/// Silicon: both requests are performed once the flag is cleared.
fn a_flagged_lock_holds_a_channel_and_loses_no_release(p: &mut Probe, unit: Unit) {
    let words = pattern(1, 4);
    let (from, to) = p.loop_back(unit, 0);
    for lock in [1, 2] {
        p.set_lock(unit, lock, 63);
        p.release(unit, lock, 6);
    }
    p.fill(unit, SOURCE, &words);
    p.start(from, &Descriptor::new(SOURCE, 4).acquire(1, -1));
    p.start(to, &Descriptor::new(TARGET, 4).release(2, 1));
    p.expect_received(unit, &[]);
    p.expect_status(from, &[("Stalled_Lock_Acq", 1)]);
    for (lock, result) in [(1, 4), (2, 6)] {
        p.expect_lock(unit, lock, 5);
        let (register, bit) = flag("Overflow", lock);
        p.write(unit, &register, bit);
        p.expect_received(unit, &words);
        p.expect_lock(unit, lock, result);
    }
}

fn one_release_admits_one_of_two_waiters(p: &mut Probe, unit: Unit) {
    for index in 0..2 {
        let (from, to) = p.loop_back(unit, index);
        p.receive(to, 4);
        p.start(from, &Descriptor::new(SOURCE, 4).acquire(0, -1).release(1, 1));
    }
    for admitted in 1..=2 {
        p.release(unit, 0, 1);
        p.settle();
        p.expect_lock(unit, 0, 0);
        p.expect_lock(unit, 1, admitted);
    }
}

fn watched_locks_raise_events(p: &mut Probe, unit: Unit) {
    const EVENTS: [&str; 4] = ["REL", "ACQ_EQ", "ACQ_GE", "EQUAL_TO_VALUE"];
    for (selector, register) in unit.family("Locks_Event_Selection").into_iter().enumerate() {
        let lock = unit.locks() - 1 - selector as u32;
        p.set(unit, register.name, &[("Lock_Select", lock), ("Lock_Value", 3)]);
        // Each request, and which of the events it raises.
        let steps = [
            (lock - 8, false, 3, [false; 4]),
            (lock, true, -1, [false; 4]),
            (lock, false, 5, [true, false, false, false]),
            (lock, true, 5, [false, true, false, false]),
            (lock, true, -1, [false, false, true, false]),
            (lock, true, -1, [false, false, true, true]),
        ];
        for (step, (lock, acquire, value, raised)) in steps.into_iter().enumerate() {
            p.case(format_args!("step {step}"));
            p.forget_events(unit);
            if acquire {
                p.acquire(unit, lock, value)
            } else {
                p.release(unit, lock, value)
            };
            p.wait(100);
            for (event, raised) in EVENTS.into_iter().zip(raised) {
                p.expect_event(unit, &format!("LOCK_SEL{selector}_{event}"), raised);
            }
        }
    }
}
