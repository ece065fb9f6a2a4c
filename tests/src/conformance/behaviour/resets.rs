//! Resets and clocks.

use super::program::OWN_LOCKS;
use crate::conformance::probe::Probe;
use crate::conformance::reference::{Access, Register};
use crate::conformance::report::Block;
use crate::conformance::transfer::{Descriptor, SOURCE, TARGET, pattern};
use crate::conformance::unit::{CORE, EACH_DMA, MEMORY, MEMORY_TILE, ROWS, SHIM, Unit};

checks! {
    a_column_reset_restores_every_register_above_the_interface: &[CORE, MEMORY, MEMORY_TILE],
    a_column_reset_stops_whatever_runs: &[CORE],
    the_interfaces_dma_has_a_reset_of_its_own: &[SHIM],
    a_dma_stands_still_without_its_clocks: EACH_DMA,
    a_core_stands_still_without_its_clock: &[CORE],
}

fn pulse(p: &mut Probe, register: &str) {
    for level in [1, 0] {
        p.write(SHIM, register, level);
        p.wait(100);
    }
}

/// The registers that hold a value, less those where all ones would start or stop something.
fn inert_registers(unit: Unit) -> Vec<&'static Register> {
    let inert = |register: &&Register| {
        let acts =
            [Block::Memories, Block::Resets, Block::CoreControl].contains(&Block::of(register));
        !acts && register.fields.iter().all(|field| field.access == Access::ReadWrite)
    };
    unit.family("").into_iter().filter(inert).collect()
}

/// A value that differs from the reset value, and enables no port.
fn disturbed(register: &Register) -> u32 {
    let mask = register.mask(|field| !field.name.ends_with("_Enable"));
    register.reset() ^ mask & 0x2A2A_2A2A
}

fn disturb(p: &mut Probe, unit: Unit) {
    if unit.switch().row > 1 {
        p.write(unit.switch(), "Core_Control", 0);
    }
    for register in inert_registers(unit) {
        p.write_offset(unit, register.offset, disturbed(register));
    }
}

#[track_caller]
fn expect_each(p: &mut Probe, unit: Unit, registers: &[&Register], value: fn(&Register) -> u32) {
    for register in registers {
        let got = p.read_offset(unit, register.offset);
        p.expect_eq(format_args!("{} of {unit}", register.name), got, value(register));
    }
}

fn a_column_reset_restores_every_register_above_the_interface(p: &mut Probe, unit: Unit) {
    let bystander = Unit { column: unit.column + 1, ..unit };
    disturb(p, unit);
    disturb(p, bystander);
    p.set_lock(SHIM, 3, 7);
    pulse(p, "AIE_Tile_Column_Reset");
    expect_each(p, unit, &inert_registers(unit), Register::reset);
    expect_each(p, unit.switch(), &[unit.switch().register("Tile_Control")], Register::reset);
    expect_each(p, bystander, &inert_registers(unit), disturbed);
    p.expect_lock(SHIM, 3, 7);
}

fn a_column_reset_stops_whatever_runs(p: &mut Probe, core: Unit) {
    // A core that waits, a flagged lock, queued tasks, and words stuck in a stream.
    let (from, to) = (core.mm2s(0), MEMORY_TILE.s2mm(0));
    p.run(core, &["mov r1, SS"]);
    p.release(core, 1, -1);
    p.route(from, &["South"; 2], 0, to);
    p.send(from, &pattern(1, 200));
    p.start(to, &Descriptor::new(TARGET, 200).acquire(0, -1));
    p.enqueue(to, to.descriptor(), &[]);
    p.settle();
    pulse(p, "AIE_Tile_Column_Reset");

    p.expect(core, "Core_Status", core.register("Core_Status").reset());
    p.expect(core.dma(), "Locks_Underflow", 0);
    p.expect_event(core.dma(), "LOCK_ERROR", false);
    p.expect(from.unit, &from.status(), 0);
    p.expect(to.unit, &to.status(), 0);
    for row in 1..ROWS {
        p.write(Unit::at(core.column, row), "Tile_Control", 0);
    }
    p.route(from, &["South"; 2], 0, to);
    p.receive(to, 200);
    p.send(from, &pattern(2, 8));
    p.expect_received(to.unit, &pattern(2, 8));
}

fn the_interfaces_dma_has_a_reset_of_its_own(p: &mut Probe, unit: Unit) {
    let channel = unit.mm2s(1);
    p.set_lock(unit, 3, 7);
    p.set_lock(MEMORY_TILE, 3, 7);
    p.start(channel, &Descriptor::new(SOURCE, 4).acquire(0, -1));
    p.settle();
    pulse(p, "Module_Reset_Control_1");
    p.expect(unit, &channel.status(), 0);
    p.expect(unit, &format!("DMA_BD{}_0", channel.descriptor()), 0);
    p.expect_lock(unit, 3, 0);
    p.expect_lock(MEMORY_TILE, 3, 7);
}

/// Clears one bit of a clock register, and returns what the register held.
fn stop_clock(p: &mut Probe, unit: Unit, register: &str, field: &str) -> u32 {
    let running = p.read(unit, register);
    p.write(unit, register, running & !unit.register(register).field(field).mask());
    running
}

fn a_dma_stands_still_without_its_clocks(p: &mut Probe, unit: Unit) {
    let column = (SHIM, "Column_Clock_Control", "Clock_Buffer_Enable");
    let module = |field| (unit.switch(), "Module_Clock_Control|Module_Clock_Control_0", field);
    let gates = match unit {
        SHIM => vec![(SHIM, "Module_Clock_Control_1", "NoC_Module_Clock_Enable")],
        _ => vec![column, module("Memory_Module_Clock_Enable")],
    };
    for (owner, register, field) in gates.into_iter().chain([module("Stream_Switch_Clock_Enable")])
    {
        p.fresh_case(field);
        // The receiver is in the next column, whose clocks keep running.
        let path: &[&str] = if unit == MEMORY_TILE { &["North", "East"] } else { &["East"] };
        let to = path.iter().fold(unit, |tile, side| tile.towards(side)).s2mm(0);
        let from = unit.mm2s(0);
        p.route(from, path, 0, to);
        p.send(from, &pattern(1, 0x1000));
        p.settle();
        let running = stop_clock(p, owner, register, field);
        p.receive(to, 0x1000);
        p.settle();
        p.expect_memory(to.unit, TARGET + 0xFFF, &[0]);
        p.write(owner, register, running);
        p.expect_received(to.unit, &pattern(1, 0x1000));
    }
}

fn a_core_stands_still_without_its_clock(p: &mut Probe, core: Unit) {
    p.run(
        core,
        &["movx r1, #-1", &format!("acq #{OWN_LOCKS}, r1"), &format!("rel #{}, r1", OWN_LOCKS + 1)],
    );
    p.set_lock(core, 1, 1);
    let running = stop_clock(p, core, "Module_Clock_Control", "Core_Module_Clock_Enable");
    p.release(core, 0, 1);
    p.settle();
    p.expect_lock(core, 1, 1);
    p.write(core, "Module_Clock_Control", running);
    p.settle();
    p.expect_lock(core, 1, 0);
}
