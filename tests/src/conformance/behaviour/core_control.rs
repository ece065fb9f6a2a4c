//! Resetting, enabling, halting and stepping a core.

use super::program::{OWN_LOCKS, point_at};
use crate::conformance::probe::Probe;
use crate::conformance::transfer::TARGET;
use crate::conformance::unit::{CORE, Unit};

checks! {
    a_core_runs_only_when_enabled_and_out_of_reset: &[CORE],
    done_stops_the_core_until_it_is_enabled_again: &[CORE],
    reset_sends_the_core_back_to_the_start: &[CORE],
    disabling_and_halting_freeze_the_core: &[CORE],
    a_halted_core_steps_by_bundles: &[CORE],
    events_enable_disable_and_reset_the_core: &[CORE],
    events_halt_step_and_resume_the_core: &[CORE],
    program_addresses_raise_events_and_halt: &[CORE],
    a_stall_can_halt_the_core: &[CORE],
    an_error_halt_lasts_until_cleared: &[CORE],
    the_core_reports_its_state_and_its_instructions: &[CORE],
}

/// Adds one to `r0` in every bundle, for ever.
fn counting() -> String {
    let additions = |count| "add r0, r0, #1\n".repeat(count);
    format!("top:\n{}j #top\n{}", additions(200), additions(5))
}

/// Expects the counting program to be advancing, or to be standing still.
#[track_caller]
fn expect_running(p: &mut Probe, core: Unit, running: bool) {
    p.wait(100);
    let before = p.read(core, "Core_R0");
    p.wait(1000);
    let advanced = p.read(core, "Core_R0") != before;
    p.expect_eq("whether the core runs", advanced, running);
}

fn a_core_runs_only_when_enabled_and_out_of_reset(p: &mut Probe, core: Unit) {
    for (reset, enable) in [(1, 0), (1, 1), (0, 0), (0, 1)] {
        p.fresh_case(format_args!("reset {reset}, enable {enable}"));
        p.install(core, &counting());
        p.set(core, "Core_Control", &[("Reset", reset), ("Enable", enable)]);
        expect_running(p, core, reset == 0 && enable == 1);
        p.expect_core(core, &[("Reset", reset), ("Enable", enable), ("Core_Done", 0)]);
    }
}

fn done_stops_the_core_until_it_is_enabled_again(p: &mut Probe, core: Unit) {
    let wait = format!("acq #{OWN_LOCKS}, r2");
    p.run(core, &["movx r1, #1", "movx r2, #-1", "done", "movx r1, #2", &wait]);
    p.expect_core(core, &[("Core_Done", 1), ("Enable", 0)]);
    p.expect(core, "Core_R1", 1);
    p.enable(core);
    p.expect_core(core, &[("Core_Done", 0), ("Enable", 1)]);
    p.expect(core, "Core_R1", 2);
}

fn reset_sends_the_core_back_to_the_start(p: &mut Probe, core: Unit) {
    let wait = format!("acq #{OWN_LOCKS}, r2");
    let steps = [
        &point_at(TARGET),
        "lda r1, [p0, #0]",
        "add r1, r1, #1",
        "st r1, [p0, #0]",
        "movx r2, #-1",
        &wait,
    ];
    p.run(core, &steps);
    let stalled_at = p.read(core, "Core_PC");
    p.expect_that(stalled_at != 0, "the program counter has not moved");
    p.set(core, "Core_Control", &[("Reset", 1)]);
    p.expect(core, "Core_PC", 0);
    p.expect_core(core, &[("Lock_Stall_E", 0)]);
    // The acquire that was waiting is forgotten.
    p.release(core, 0, 1);
    p.settle();
    p.expect_lock(core, 0, 1);
    p.enable(core);
    p.expect_memory(core, TARGET, &[2]);
    p.expect_lock(core, 0, 0);
}

fn disabling_and_halting_freeze_the_core(p: &mut Probe, core: Unit) {
    p.install(core, &counting());
    p.enable(core);
    p.write(core, "Core_Control", 0);
    expect_running(p, core, false);
    p.set(core, "Debug_Control0", &[("Debug_Halt_Bit", 1)]);
    p.enable(core);
    expect_running(p, core, false);
    p.expect_core(core, &[("Debug_Halt", 1), ("Enable", 1)]);
    p.expect_fields(core, "Debug_Status", &[("Debug_halted", 1)]);
    p.write(core, "Debug_Control0", 0);
    expect_running(p, core, true);
    p.expect_core(core, &[("Debug_Halt", 0)]);
    p.expect(core, "Debug_Status", 0);
}

/// Halts the counting program after its first steps have filled the pipeline; returns its count.
fn halt_early(p: &mut Probe, core: Unit) -> u32 {
    p.install(core, &counting());
    p.set(core, "Debug_Control0", &[("Debug_Halt_Bit", 1)]);
    p.enable(core);
    p.set(core, "Debug_Control0", &[("Debug_Halt_Bit", 1), ("Single_Step_Count", 15)]);
    p.settle();
    p.read(core, "Core_R0")
}

fn a_halted_core_steps_by_bundles(p: &mut Probe, core: Unit) {
    let mut count = halt_early(p, core);
    for steps in [1, 1, 2, 15] {
        p.case(format_args!("{steps} steps"));
        let before = p.read(core, "Core_PC");
        p.set(core, "Debug_Control0", &[("Debug_Halt_Bit", 1), ("Single_Step_Count", steps)]);
        p.settle();
        count += steps;
        p.expect(core, "Core_R0", count);
        p.expect(core, "Core_PC", before + 4 * steps);
        p.expect_core(core, &[("Debug_Halt", 1)]);
    }
}

fn events_enable_disable_and_reset_the_core(p: &mut Probe, core: Unit) {
    let [enable, disable, reset] = [0, 1, 2].map(|n| core.event(&format!("USER_EVENT_{n}")));
    let events = [("Enable_Event", enable), ("Disable_Event", disable)];
    p.install(core, &counting());
    p.set(core, "Enable_Events", &events);
    p.write(core, "Reset_Event", reset);
    for (event, running, flag) in [
        ("USER_EVENT_0", true, "Enable_Event_occurred"),
        ("USER_EVENT_1", false, "Disable_Event_occurred"),
    ] {
        p.case(event);
        p.expect_fields(core, "Enable_Events", &[(flag, 0)]);
        p.generate(core, event);
        expect_running(p, core, running);
        p.expect_core(core, &[("Enable", running.into())]);
        p.expect_fields(core, "Enable_Events", &[(flag, 1)]);
        p.set(core, "Enable_Events", &[events[0], events[1], (flag, 1)]);
        p.expect_fields(core, "Enable_Events", &[(flag, 0)]);
    }
    p.generate(core, "USER_EVENT_2");
    p.expect(core, "Core_PC", 0);
}

fn events_halt_step_and_resume_the_core(p: &mut Probe, core: Unit) {
    let actions = [
        "Debug_Halt_Core_Event0",
        "Debug_Halt_Core_Event1",
        "Debug_SingleStep_Core_Event",
        "Debug_Resume_Core_Event",
    ];
    let events = [0, 1, 2, 3].map(|n| (actions[n], core.event(&format!("USER_EVENT_{n}"))));
    p.install(core, &counting());
    p.set(core, "Debug_Control1", &events);
    p.enable(core);
    for halt in 0..2 {
        p.case(format_args!("halt event {halt}"));
        p.generate(core, &format!("USER_EVENT_{halt}"));
        expect_running(p, core, false);
        let causes =
            [("Debug_Event0_Halted", 1 - halt), ("Debug_Event1_Halted", halt), ("Debug_halted", 1)];
        p.expect_fields(core, "Debug_Status", &causes);
        let before = p.read(core, "Core_R0");
        (0..3).for_each(|_| p.generate(core, "USER_EVENT_2"));
        // One of the three bundles may be the jump.
        let added = p.read(core, "Core_R0") - before;
        p.expect_that((2..=3).contains(&added), format_args!("three steps added {added}"));
        p.generate(core, "USER_EVENT_3");
        expect_running(p, core, true);
        p.expect(core, "Debug_Status", 0);
    }
}

fn program_addresses_raise_events_and_halt(p: &mut Probe, core: Unit) {
    // The addition with this number, at four bytes each; and an address that is never reached.
    let (reached, unreached) = (100, 0x3000);
    for index in 0..4 {
        for (valid, address) in [(1, 4 * reached), (0, 4 * reached), (1, unreached)] {
            p.fresh_case(format_args!("PC event {index} at {address:#x}, valid {valid}"));
            let hit = valid == 1 && address != unreached;
            p.install(core, &counting());
            p.set(core, &format!("PC_Event{index}"), &[("Valid", valid), ("PC_Address", address)]);
            p.set(core, "Debug_Control2", &[("PC_Event_Halt", 1)]);
            p.enable(core);
            p.expect_event(core, &format!("PC_{index}"), hit);
            p.expect_fields(core, "Debug_Status", &[("PC_Event_halted", hit.into())]);
            expect_running(p, core, !hit);
            let count = p.read(core, "Core_R0");
            p.expect_that(
                !hit || count.abs_diff(reached) < 8,
                format_args!("it halted at {count}"),
            );
        }
    }
}

fn a_stall_can_halt_the_core(p: &mut Probe, core: Unit) {
    let wait = format!("acq #{OWN_LOCKS}, r2");
    for (stall, instruction) in [("Lock", &*wait), ("Stream", "mov r1, SS")] {
        p.fresh_case(stall);
        p.set(core, "Debug_Control2", &[(&format!("{stall}_Stall_Halt"), 1)]);
        p.run(core, &["movx r2, #-1", instruction]);
        p.expect_core(core, &[("Debug_Halt", 1)]);
        p.expect_fields(core, "Debug_Status", &[(&format!("{stall}_Stall_Halted"), 1)]);
    }
}

fn an_error_halt_lasts_until_cleared(p: &mut Probe, core: Unit) {
    p.install(core, &counting());
    p.write(core, "Error_Halt_Event", core.event("USER_EVENT_3"));
    p.enable(core);
    p.generate(core, "USER_EVENT_3");
    p.write(core, "Error_Halt_Control", 0);
    expect_running(p, core, false);
    p.expect_core(core, &[("Error_Halt", 1)]);
    p.expect(core, "Error_Halt_Control", 1);
    p.write(core, "Error_Halt_Control", 1);
    expect_running(p, core, true);
    p.expect_core(core, &[("Error_Halt", 0)]);
}

fn the_core_reports_its_state_and_its_instructions(p: &mut Probe, core: Unit) {
    let (acquire, release) = (format!("acq #{OWN_LOCKS}, r2"), format!("rel #{OWN_LOCKS}, r2"));
    let cases = [
        ("event #0", "INSTR_EVENT_0"),
        ("event #1", "INSTR_EVENT_1"),
        (&release, "INSTR_LOCK_RELEASE_REQ"),
        // Every lock request stalls for a cycle, as xdna-emu saw on silicon.
        (&release, "LOCK_STALL"),
        (&acquire, "INSTR_LOCK_ACQUIRE_REQ"),
        (&acquire, "LOCK_STALL"),
        ("mov r1, SS", "STREAM_STALL"),
        ("vmov x0, SCD", "CASCADE_STALL"),
    ];
    for (instruction, _) in cases {
        p.fresh_case(instruction);
        p.run(core, &["movx r2, #1", instruction]);
        p.expect_event(core, "ACTIVE", true);
        for (_, other) in cases {
            p.expect_event(core, other, cases.contains(&(instruction, other)));
        }
    }
}
