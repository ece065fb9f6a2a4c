//! Timers and performance counters.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::pattern;
use crate::conformance::unit::{EACH_DMA, EACH_MODULE, SHIM, Unit};

checks! {
    the_timer_counts_cycles_and_restarts: EACH_MODULE,
    the_timer_raises_an_event_at_its_trigger: EACH_MODULE,
    a_broadcast_brings_timers_into_step: &[SHIM],
    a_counter_counts_cycles_between_two_events: EACH_MODULE,
    a_counter_counts_occurrences_of_one_event: EACH_MODULE,
    a_counter_raises_an_event_and_can_be_reset_by_one: EACH_MODULE,
    a_channel_moves_a_word_a_cycle: EACH_DMA,
}

/// Far longer than a few register accesses take, even on hardware.
const LONG: u32 = 1_000_000;

fn the_timer_counts_cycles_and_restarts(p: &mut Probe, unit: Unit) {
    for by_event in [false, true] {
        p.case(format_args!("reset by event: {by_event}"));
        p.set(unit, "Timer_Control", &[("Reset_Event", unit.event("USER_EVENT_0"))]);
        let before = p.read(unit, "Timer_Low");
        p.wait(LONG.into());
        p.generate(unit, "USER_EVENT_1");
        let passed = p.read(unit, "Timer_Low") - before;
        p.expect_that((LONG..2 * LONG).contains(&passed), format_args!("it counted {passed}"));
        if by_event {
            p.generate(unit, "USER_EVENT_0");
            p.expect_event(unit, "TIMER_SYNC", true);
        } else {
            p.set(unit, "Timer_Control", &[("Reset", 1)]);
        }
        let after = p.read(unit, "Timer_Low");
        p.expect_that(after < LONG, format_args!("after a reset it reads {after}"));
        p.expect(unit, "Timer_High", 0);
    }
}

/// Restarts the timer by `USER_EVENT_0`, to raise its event at `time`.
fn start_timer(p: &mut Probe, unit: Unit, time: u64) {
    p.set(unit, "Timer_Control", &[("Reset", 1), ("Reset_Event", unit.event("USER_EVENT_0"))]);
    p.write(unit, "Timer_Trig_Event_Low_Value", time as u32);
    p.write(unit, "Timer_Trig_Event_High_Value", (time >> 32) as u32);
    p.generate(unit, "USER_EVENT_0");
}

fn the_timer_raises_an_event_at_its_trigger(p: &mut Probe, unit: Unit) {
    for high in [1, 0] {
        start_timer(p, unit, high << 32 | u64::from(LONG));
        p.wait(u64::from(LONG) / 2);
        p.expect_event(unit, "TIMER_VALUE_REACHED", false);
        p.wait(LONG.into());
        p.expect_event(unit, "TIMER_VALUE_REACHED", high == 0);
    }
}

fn a_broadcast_brings_timers_into_step(p: &mut Probe, unit: Unit) {
    let listeners = [Unit::at(2, 1), Unit::at(1, 5), Unit::at(4, 2).dma()];
    for listener in listeners {
        p.set(listener, "Timer_Control", &[("Reset_Event", listener.event("BROADCAST_7"))]);
    }
    p.drive(unit, 7, "USER_EVENT_0");
    p.wait(LONG.into());
    p.generate(unit, "USER_EVENT_0");
    for listener in listeners {
        let time = p.read(listener, "Timer_Low");
        p.expect_that(time < LONG, format_args!("the timer of {listener} reads {time}"));
    }
    let time = p.read(unit, "Timer_Low");
    p.expect_that(time >= LONG, format_args!("a timer that does not listen reads {time}"));
}

fn counters(unit: Unit) -> u32 {
    unit.family("Performance_Counter").len() as u32 / 2
}

/// Sets a counter's `Start`, `Stop` and `Reset` events, leaving the other counters' alone.
fn configure(p: &mut Probe, unit: Unit, counter: u32, events: &[(&str, &str)]) {
    for &(action, event) in events {
        let name = format!("Cnt{counter}_{action}_Event");
        for register in unit.family("Performance_C") {
            if let Some(field) = register.find_field(&name) {
                let others = p.read_offset(unit, register.offset) & !field.mask();
                p.write(unit, register.name, others | unit.event(event) << field.lowest);
            }
        }
    }
}

fn a_counter_counts_cycles_between_two_events(p: &mut Probe, unit: Unit) {
    for counter in 0..counters(unit) {
        p.fresh_case(format_args!("counter {counter}"));
        configure(p, unit, counter, &[("Start", "USER_EVENT_0"), ("Stop", "TIMER_VALUE_REACHED")]);
        start_timer(p, unit, LONG.into());
        p.wait(2 * u64::from(LONG));
        for other in 0..counters(unit) {
            let count = p.read(unit, &format!("Performance_Counter{other}"));
            let (expected, slack) = if other == counter { (LONG, 4) } else { (0, 0) };
            p.expect_that(
                count.abs_diff(expected) <= slack,
                format_args!("counter {other} reads {count}"),
            );
        }
    }
}

/// aie-rt (`xaie_perfcnt.c`): that is what one event as both start and stop means.
fn a_counter_counts_occurrences_of_one_event(p: &mut Probe, unit: Unit) {
    for counter in 0..counters(unit) {
        let register = format!("Performance_Counter{counter}");
        configure(p, unit, counter, &[("Start", "USER_EVENT_1"), ("Stop", "USER_EVENT_1")]);
        p.write(unit, &register, 40);
        for event in ["USER_EVENT_1", "USER_EVENT_0", "USER_EVENT_1", "USER_EVENT_1"] {
            p.generate(unit, event);
        }
        p.expect(unit, &register, 43);
    }
}

fn a_counter_raises_an_event_and_can_be_reset_by_one(p: &mut Probe, unit: Unit) {
    for counter in 0..counters(unit) {
        p.fresh_case(format_args!("counter {counter}"));
        let (register, event) =
            (format!("Performance_Counter{counter}"), format!("PERF_CNT_{counter}"));
        p.write(unit, &format!("{register}_Event_Value"), LONG);
        configure(p, unit, counter, &[("Start", "USER_EVENT_0"), ("Reset", &event)]);
        // A second counter counts how often the first comes round.
        let rounds = (counter + 1) % counters(unit);
        configure(p, unit, rounds, &[("Start", &event), ("Stop", &event)]);
        p.generate(unit, "USER_EVENT_0");
        p.wait(u64::from(LONG) / 2);
        p.expect_event(unit, &event, false);
        p.wait(3 * u64::from(LONG));
        p.expect_event(unit, &event, true);
        p.expect(unit, &format!("Performance_Counter{rounds}"), 3);
        let count = p.read(unit, &register);
        p.expect_that(count < LONG, format_args!("the counter was not reset: it reads {count}"));
    }
}

/// AM020, chapter 2. Silicon takes up to 5% more from host memory.
fn a_channel_moves_a_word_a_cycle(p: &mut Probe, unit: Unit) {
    let [short, long] = [2000, 4000].map(|length| {
        p.boot();
        let (from, to) = p.loop_back(unit, 0);
        configure(
            p,
            unit,
            0,
            &[("Start", &from.event("START_TASK")), ("Stop", &to.event("FINISHED_TASK"))],
        );
        p.receive(to, length);
        p.send(from, &pattern(1, length));
        p.settle();
        p.read(unit, "Performance_Counter0")
    });
    let cycles = long.wrapping_sub(short);
    p.expect_that(
        (2000..=2100).contains(&cycles),
        format_args!("2000 more words take {cycles} cycles"),
    );
}
