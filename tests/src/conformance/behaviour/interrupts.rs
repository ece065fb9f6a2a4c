//! The two levels of interrupt controllers, programmed as aie-rt does (`xaie_interrupt_init.c`).

use crate::conformance::probe::Probe;
use crate::conformance::unit::{CORE, EACH_DMA, MEMORY, SHIM, Unit};

checks! {
    masks_are_enabled_and_disabled_by_bit: &[SHIM],
    chosen_events_are_first_level_inputs: &[SHIM],
    broadcasts_from_the_north_are_first_level_inputs: &[SHIM],
    the_first_level_drives_the_second: &[SHIM],
    a_dma_error_reaches_the_second_level: EACH_DMA,
}

fn first(register: &str, switch: &str) -> String {
    format!("Interrupt_controller_1st_level_{register}_{switch}")
}

fn second(register: &str) -> String {
    format!("Interrupt_controller_2nd_level_{register}")
}

fn masks_are_enabled_and_disabled_by_bit(p: &mut Probe, unit: Unit) {
    let controllers: [&dyn Fn(&str) -> String; 3] =
        [&|it| first(it, "A"), &|it| first(it, "B"), &second];
    for (index, name) in (0..).zip(controllers) {
        p.write(unit, &name("enable"), 0x00F0);
        p.write(unit, &name("enable"), 0x8000 | index);
        p.write(unit, &name("disable"), 0x0130);
    }
    for (index, name) in (0..).zip(controllers) {
        p.expect(unit, &name("mask"), 0x80C0 | index);
    }
}

/// Makes `event` input 16 + `slot` of a first-level controller, enables it, and returns its bit.
fn enable_event(p: &mut Probe, switch: &str, slot: u32, event: &str) -> u32 {
    p.set(SHIM, &first("irq_event", switch), &[(&format!("IRQ_Event{slot}"), SHIM.event(event))]);
    p.write(SHIM, &first("enable", switch), 1 << (16 + slot));
    1 << (16 + slot)
}

fn chosen_events_are_first_level_inputs(p: &mut Probe, unit: Unit) {
    for (switch, other) in [("A", "B"), ("B", "A")] {
        for slot in 0..4 {
            p.fresh_case(format_args!("event {slot} of switch {switch}"));
            let bit = enable_event(p, switch, slot, "USER_EVENT_0");
            p.generate(unit, "USER_EVENT_1");
            p.expect(unit, &first("status", switch), 0);
            p.generate(unit, "USER_EVENT_0");
            p.write(unit, &first("status", switch), !bit);
            p.expect(unit, &first("status", switch), bit);
            p.expect(unit, &first("status", other), 0);
            p.write(unit, &first("status", switch), bit);
            p.expect(unit, &first("status", switch), 0);
        }
    }
}

/// Switch A lies below the cores, and switch B below the memory modules.
fn broadcasts_from_the_north_are_first_level_inputs(p: &mut Probe, unit: Unit) {
    for (switch, source) in [("A", CORE), ("B", MEMORY)] {
        p.fresh_case(format_args!("switch {switch}"));
        let block = |access| format!("{}_{access}", first("block_north_in", switch));
        p.write(unit, &first("enable", switch), 1 << 9);
        p.drive(source, 9, "USER_EVENT_0");
        // Blocking keeps the line out of the interface tile's own events, not out of the controller.
        p.write(unit, &block("set"), 0x0F00);
        p.write(unit, &block("clear"), 0x0C00);
        p.expect(unit, &block("value"), 0x0300);
        p.generate(source, "USER_EVENT_0");
        p.expect(unit, &first("status", switch), 1 << 9);
        p.expect_event(unit, "BROADCAST_9", false);
    }
}

fn the_first_level_drives_the_second(p: &mut Probe, unit: Unit) {
    for (switch, line) in [("A", 4), ("B", 13)] {
        for enabled in [false, true] {
            p.fresh_case(format_args!("switch {switch}, enabled {enabled}"));
            let bit = enable_event(p, switch, 0, "USER_EVENT_0");
            if !enabled {
                p.write(unit, &first("disable", switch), bit);
            }
            p.write(unit, &first("irq_no", switch), line);
            p.write(unit, &second("enable"), 1 << line);
            p.generate(unit, "USER_EVENT_0");
            p.expect(unit, &second("status"), u32::from(enabled) << line);
            p.write(unit, &first("status", switch), bit);
            p.write(unit, &second("status"), 1 << line);
            p.expect(unit, &second("status"), 0);
        }
    }
}

fn a_dma_error_reaches_the_second_level(p: &mut Probe, unit: Unit) {
    let switch = unit.by_kind("B", "A", "A");
    if unit.is_shim() {
        enable_event(p, switch, 0, "GROUP_ERRORS");
    } else {
        p.drive(unit, 0, "GROUP_ERRORS");
        p.write(SHIM, &first("enable", switch), 1);
    }
    p.write(SHIM, &first("irq_no", switch), 5);
    p.write(SHIM, &second("enable"), 1 << 5);
    p.settle();
    p.expect(SHIM, &second("status"), 0);
    // No descriptor is valid after reset.
    p.enqueue(unit.s2mm(0), 1, &[]);
    p.settle();
    p.expect(SHIM, &second("status"), 1 << 5);
}
