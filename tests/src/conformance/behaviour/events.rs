//! Events within a module: flags, groups, combos and edges.

use crate::conformance::probe::Probe;
use crate::conformance::reference;
use crate::conformance::unit::{EACH_MODULE, Unit};

checks! {
    a_flag_stays_until_one_is_written_to_it: EACH_MODULE,
    a_group_follows_its_enabled_members: EACH_MODULE,
    combos_follow_their_truth_tables: EACH_MODULE,
    a_combo_passes_on_a_pulse: EACH_MODULE,
    edge_detectors_see_the_chosen_edges: EACH_MODULE,
}

fn a_flag_stays_until_one_is_written_to_it(p: &mut Probe, unit: Unit) {
    p.generate(unit, "USER_EVENT_1");
    p.expect_event(unit, "USER_EVENT_0", false);
    let event = unit.event("USER_EVENT_1");
    let (status, bit) = (format!("Event_Status{}", event / 32), 1 << (event % 32));
    p.write(unit, &status, !bit);
    p.expect_event(unit, "USER_EVENT_1", true);
    p.write(unit, &status, bit);
    p.expect_event(unit, "USER_EVENT_1", false);
    p.forget_events(unit);
    p.wait(100);
    p.expect_event(unit, "TRUE", true);
    p.expect_event(unit, "NONE", false);
}

/// A group's members are the events that follow it, one for each bit of its enable register.
fn a_group_follows_its_enabled_members(p: &mut Probe, unit: Unit) {
    let events = || reference::events(unit.module);
    let is_group = |name: &str| name.starts_with("GROUP_");
    let groups = events().filter(|event| is_group(event.name));
    for (group, enable) in groups.zip(unit.family("Event_Group")) {
        let after = events().find(|event| event.number > group.number && !is_group(event.name));
        let first = after.expect("a group has members").number;
        for field in &enable.fields {
            // AM025 and aie-rt list these in different orders.
            let disputed = field.name.ends_with("backpressure") || field.name.starts_with("ECC_");
            let member = events().find(|event| event.number == first + field.lowest);
            let Some(member) = member.filter(|_| !disputed) else { continue };
            p.case(format_args!("{} in {}", member.name, enable.name));
            for enabled in [true, false] {
                p.set(unit, enable.name, &[(field.name, enabled.into())]);
                p.wait(100);
                p.forget_events(unit);
                p.generate(unit, member.name);
                p.expect_event(unit, member.name, true);
                p.expect_event(unit, group.name, enabled);
            }
        }
    }
}

fn combine(operation: u32, a: bool, b: bool) -> bool {
    [a && b, a && !b, a || b, a || !b][operation as usize]
}

/// Holds each of the combos' four inputs true or false.
fn hold_inputs(p: &mut Probe, unit: Unit, levels: [bool; 4]) {
    let [a, b, c, d] = levels.map(|level| unit.event(if level { "TRUE" } else { "NONE" }));
    p.set(
        unit,
        "Combo_event_inputs",
        &[("eventA", a), ("eventB", b), ("eventC", c), ("eventD", d)],
    );
    p.wait(100);
}

fn combos_follow_their_truth_tables(p: &mut Probe, unit: Unit) {
    for first in 0..4 {
        let operations = [first, (first + 1) % 4, (first + 2) % 4];
        let [combo0, combo1, combo2] = operations;
        p.set(
            unit,
            "Combo_event_control",
            &[("combo0", combo0), ("combo1", combo1), ("combo2", combo2)],
        );
        for inputs in 0..16 {
            let levels @ [a, b, c, d] = [1, 2, 4, 8].map(|bit| inputs & bit != 0);
            p.case(format_args!("operations {operations:?} on {levels:?}"));
            hold_inputs(p, unit, levels);
            p.forget_events(unit);
            p.wait(100);
            let (left, right) = (combine(combo0, a, b), combine(combo1, c, d));
            p.expect_event(unit, "COMBO_EVENT_0", left);
            p.expect_event(unit, "COMBO_EVENT_1", right);
            p.expect_event(unit, "COMBO_EVENT_2", combine(combo2, left, right));
        }
    }
}

fn a_combo_passes_on_a_pulse(p: &mut Probe, unit: Unit) {
    let [pulse, other, always] = ["USER_EVENT_0", "USER_EVENT_1", "TRUE"].map(|it| unit.event(it));
    let inputs = [("eventA", pulse), ("eventB", always), ("eventC", pulse), ("eventD", other)];
    p.set(unit, "Combo_event_inputs", &inputs);
    p.generate(unit, "USER_EVENT_1");
    p.expect_event(unit, "COMBO_EVENT_0", false);
    p.generate(unit, "USER_EVENT_0");
    p.expect_event(unit, "COMBO_EVENT_0", true);
    // The two pulses never coincided.
    p.expect_event(unit, "COMBO_EVENT_1", false);
}

fn edge_detectors_see_the_chosen_edges(p: &mut Probe, unit: Unit) {
    for detector in 0..2 {
        for (rising, falling) in [(true, false), (false, true), (true, true), (false, false)] {
            let fields = [
                (&*format!("Edge_Detection_Event_{detector}"), unit.event("COMBO_EVENT_0")),
                (&*format!("Edge_Detection_{detector}_Trigger_Rising"), rising.into()),
                (&*format!("Edge_Detection_{detector}_Trigger_Falling"), falling.into()),
            ];
            p.set(unit, "Edge_Detection_event_control", &fields);
            let steps = [(true, rising), (true, false), (false, falling), (false, false)];
            for (step, (level, expected)) in steps.into_iter().enumerate() {
                p.case(format_args!("step {step}, rising {rising}, falling {falling}"));
                p.forget_events(unit);
                hold_inputs(p, unit, [level; 4]);
                p.expect_event(unit, &format!("EDGE_DETECTION_EVENT_{detector}"), expected);
            }
        }
    }
}
