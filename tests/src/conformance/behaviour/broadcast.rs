//! Events between modules (AM020, chapter 2).

use crate::conformance::probe::Probe;
use crate::conformance::reference::Module;
use crate::conformance::unit::{CORE, EACH_MODULE, MEMORY_TILE, SHIM, SIDES, Unit, opposite};

checks! {
    each_line_carries_its_own_event: EACH_MODULE,
    a_broadcast_from_the_interface_reaches_the_array: &[SHIM],
    block_masks_are_set_and_cleared_by_bit: EACH_MODULE,
    a_blocked_side_passes_nothing: EACH_MODULE,
    a_tile_on_the_way_can_block_a_line: &[CORE],
    isolation_keeps_broadcasts_out: &[CORE],
    the_interface_can_be_isolated_from_the_north: &[SHIM],
    a_memory_tiles_second_switch_blocks_by_itself: &[MEMORY_TILE],
}

impl Probe<'_> {
    /// Lets `event` drive a broadcast line.
    pub fn drive(&mut self, unit: Unit, line: u32, event: &str) {
        self.write(
            unit,
            &format!("Event_Broadcast{line}|Event_Broadcast{line}_A"),
            unit.event(event),
        );
    }
}

/// The `Set`, `Clr` or `Value` register of a module's first switch.
fn block_register(side: &str, access: &str) -> String {
    format!("Event_Broadcast_Block_{side}_{access}|Event_Broadcast_A_Block_{side}_{access}")
}

/// The module that a module's first switch passes events to. A compute tile's core is west of its
/// memory; the second switch of the other tiles is east of the first.
fn next_module(unit: Unit, side: &str) -> Option<Unit> {
    match (unit.module, side) {
        (Module::Core, "East") => Some(unit.dma()),
        (Module::Core, "West") => Some(unit.towards(side).dma()),
        (Module::Memory, "West") => Some(unit.switch()),
        (Module::Memory, "South" | "North") => Some(unit.towards(side).dma()),
        // Silicon passes nothing along the row of interface tiles.
        (Module::Shim, "South" | "West" | "East") => None,
        _ => Some(unit.towards(side)),
    }
}

fn each_line_carries_its_own_event(p: &mut Probe, unit: Unit) {
    let listener = next_module(unit, "North").expect("every unit has a tile to its north");
    for line in 0..16 {
        p.case(format_args!("line {line}"));
        p.drive(unit, line, "USER_EVENT_0");
        p.forget_events(listener);
        p.generate(unit, "USER_EVENT_1");
        p.expect_event(listener, &format!("BROADCAST_{line}"), false);
        p.generate(unit, "USER_EVENT_0");
        for other in 0..16 {
            p.expect_event(listener, &format!("BROADCAST_{other}"), other == line);
        }
        p.drive(unit, line, "NONE");
    }
}

fn a_broadcast_from_the_interface_reaches_the_array(p: &mut Probe, unit: Unit) {
    p.drive(unit, 15, "USER_EVENT_1");
    p.generate(unit, "USER_EVENT_1");
    for tile in (0..5).flat_map(|column| (1..6).map(move |row| Unit::at(column, row))) {
        p.expect_event(tile, "BROADCAST_15", true);
        p.expect_event(tile.dma(), "BROADCAST_15", true);
    }
}

fn block_masks_are_set_and_cleared_by_bit(p: &mut Probe, unit: Unit) {
    let registers = unit.family("Event_Broadcast_");
    let masks = || (0..).zip(registers.chunks(3));
    for (index, mask) in masks() {
        p.write(unit, mask[0].name, 0x00F0);
        p.write(unit, mask[0].name, 0x8000 | index);
        p.write(unit, mask[1].name, 0x0130);
    }
    for (index, mask) in masks() {
        p.expect(unit, mask[2].name, 0x80C0 | index);
    }
}

fn a_blocked_side_passes_nothing(p: &mut Probe, unit: Unit) {
    for open in SIDES {
        let Some(listener) = next_module(unit, open) else { continue };
        p.fresh_case(format_args!("towards the {open}"));
        // Line 2 is blocked on every side, and line 3 on all but one.
        for side in SIDES {
            p.write(unit, &block_register(side, "Set"), 0b1100);
        }
        p.write(unit, &block_register(open, "Clr"), 0b1000);
        p.drive(unit, 2, "USER_EVENT_0");
        p.drive(unit, 3, "USER_EVENT_0");
        p.generate(unit, "USER_EVENT_0");
        p.expect_event(listener, "BROADCAST_2", false);
        p.expect_event(listener, "BROADCAST_3", true);
    }
}

/// Sends line 0 from `unit` towards one side only.
fn send_towards(p: &mut Probe, unit: Unit, open: &str) {
    for side in SIDES.into_iter().filter(|&side| side != open) {
        p.write(unit, &block_register(side, "Set"), 1);
    }
    p.drive(unit, 0, "USER_EVENT_0");
    p.generate(unit, "USER_EVENT_0");
}

fn a_tile_on_the_way_can_block_a_line(p: &mut Probe, unit: Unit) {
    let (next, beyond) = (unit.towards("North"), unit.towards("North").towards("North"));
    for side in SIDES {
        p.write(next, &block_register(side, "Set"), 1);
    }
    send_towards(p, unit, "North");
    p.expect_event(next, "BROADCAST_0", true);
    p.expect_event(beyond, "BROADCAST_0", false);
    p.write(next, &block_register("North", "Clr"), 1);
    p.generate(unit, "USER_EVENT_0");
    p.expect_event(beyond, "BROADCAST_0", true);
}

fn isolation_keeps_broadcasts_out(p: &mut Probe, unit: Unit) {
    for side in SIDES {
        for isolated in SIDES {
            p.fresh_case(format_args!("from the {side}, isolated from the {isolated}"));
            let listener = if side == "East" { unit.dma() } else { unit };
            let sender = next_module(listener, side).expect("a compute tile has four neighbours");
            p.set(unit, "Tile_Control", &[(&format!("Isolate_From_{isolated}"), 1)]);
            send_towards(p, sender, opposite(side));
            p.expect_event(listener, "BROADCAST_0", side != isolated);
        }
    }
}

fn the_interface_can_be_isolated_from_the_north(p: &mut Probe, unit: Unit) {
    for (isolated, seen) in [("North", false), ("South", true)] {
        p.fresh_case(format_args!("isolated from the {isolated}"));
        p.set(unit, "Tile_Control", &[(&format!("Isolate_From_{isolated}"), 1)]);
        send_towards(p, unit.towards("North"), "South");
        p.expect_event(unit, "BROADCAST_0", seen);
    }
}

fn a_memory_tiles_second_switch_blocks_by_itself(p: &mut Probe, unit: Unit) {
    for side in SIDES {
        p.write(unit, &format!("Event_Broadcast_B_Block_{side}_Set"), 1);
    }
    send_towards(p, unit, "East");
    p.expect_event(unit.towards("East"), "BROADCAST_0", false);
    p.write(unit, "Event_Broadcast_B_Block_East_Clr", 1);
    p.generate(unit, "USER_EVENT_0");
    p.expect_event(unit.towards("East"), "BROADCAST_0", true);
}
