//! What a core reaches: its neighbours' memories and locks, streams, the cascade, its own tile.

use super::program::{OWN_LOCKS, WINDOWS, point_at};
use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Descriptor, SOURCE, TARGET, packet_header, pattern};
use crate::conformance::unit::{CORE, Unit, opposite};

checks! {
    a_core_reaches_four_memories: &[CORE],
    a_core_waits_for_four_sides_locks: &[CORE],
    a_core_follows_the_rules_of_locks: &[CORE],
    isolation_keeps_a_neighbours_core_out: &[CORE],
    a_core_and_its_dma_share_a_buffer: &[CORE],
    a_core_waits_for_its_streams: &[CORE],
    a_core_sends_packets: &[CORE],
    the_cascade_goes_south_or_east: &[CORE],
    the_processor_bus_reaches_the_tiles_registers: &[CORE],
    a_core_reads_its_timer: &[CORE],
    a_hop_takes_four_cycles: &[CORE],
}

/// The tile whose memory and locks a core sees on `side`.
fn owner(core: Unit, side: &str) -> Unit {
    if side == "East" { core } else { core.towards(side) }
}

/// Copies a word from [`SOURCE`] to [`TARGET`] in the memory that begins at `window`.
fn copy_in(p: &mut Probe, core: Unit, window: u32) {
    let [from, to] = [SOURCE, TARGET].map(|word| format!("movxm p0, #{}", window + 4 * word));
    p.run(core, &[&from, "lda r1, [p0, #0]", &to, "st r1, [p0, #0]"]);
}

fn a_core_reaches_four_memories(p: &mut Probe, core: Unit) {
    for (side, window, _) in WINDOWS {
        p.fresh_case(side);
        p.fill(owner(core, side), SOURCE, &pattern(1, 1));
        copy_in(p, core, window);
        p.expect_received(owner(core, side), &pattern(1, 1));
    }
}

fn a_core_waits_for_four_sides_locks(p: &mut Probe, core: Unit) {
    for (side, _, first) in WINDOWS {
        p.fresh_case(side);
        let (acquire, release) = (format!("acq #{}, r1", first + 15), format!("rel #{first}, r2"));
        p.run(core, &["movx r1, #-2", "movx r2, #5", &acquire, &release]);
        for (stalled, held, released) in [(true, 0, 0), (true, 1, 0), (false, 0, 5)] {
            for (other, ..) in WINDOWS {
                let flag = format!("Lock_Stall_{}", &other[..1]);
                p.expect_core(core, &[(&flag, (stalled && other == side).into())]);
            }
            p.expect_lock(owner(core, side), 15, held);
            p.expect_lock(owner(core, side), 0, released);
            p.release(owner(core, side), 15, 1);
            p.settle();
        }
    }
}

/// Silicon: as through the request window, and a flagged lock holds the core until it is cleared.
fn a_core_follows_the_rules_of_locks(p: &mut Probe, core: Unit) {
    let (acquire, release) = (format!("acq #{OWN_LOCKS}, r1"), format!("rel #{OWN_LOCKS}, r2"));
    p.set_lock(core, 0, 3);
    p.run(core, &["movx r1, #2", "movx r2, #63", &acquire, &release, &release]);
    p.expect_core(core, &[("Lock_Stall_E", 1)]);
    p.release(core, 0, -1);
    p.settle();
    p.expect_lock(core, 0, 1);
    p.expect_core(core, &[("Lock_Stall_E", 1)]);
    p.expect(core.dma(), "Locks_Overflow", 1);
    p.write(core.dma(), "Locks_Overflow", 1);
    p.settle();
    p.expect_lock(core, 0, 0);
    p.expect_core(core, &[("Core_Done", 1)]);
}

fn isolation_keeps_a_neighbours_core_out(p: &mut Probe, core: Unit) {
    for (side, window, first_lock) in WINDOWS.into_iter().filter(|&(side, ..)| side != "East") {
        let neighbour = core.towards(side);
        let isolate = |p: &mut Probe| {
            p.fresh_case(side);
            p.set(neighbour, "Tile_Control", &[(&format!("Isolate_From_{}", opposite(side)), 1)]);
        };
        isolate(p);
        p.fill(neighbour, SOURCE, &pattern(1, 1));
        copy_in(p, core, window);
        p.expect_received(neighbour, &[]);
        p.expect_event(core, "DM_ACCESS_TO_UNAVAILABLE", true);

        isolate(p);
        p.run(core, &["movx r1, #1", &format!("rel #{first_lock}, r1")]);
        p.expect_lock(neighbour, 0, 0);
        p.expect_event(core, "LOCK_ACCESS_TO_UNAVAILABLE", true);
    }
}

fn a_core_and_its_dma_share_a_buffer(p: &mut Probe, core: Unit) {
    let (from, to) = p.loop_back(core, 0);
    let (wait, signal) = (format!("acq #{OWN_LOCKS}, r1"), format!("rel #{}, r2", OWN_LOCKS + 1));
    let add = ["lda r3, [p0, #0]", "add r3, r3, #7", "st r3, [p0, #0]"];
    p.run(
        core,
        &[&["movx r1, #-1", "movx r2, #1", &point_at(0x800), &wait], &add[..], &[&signal]].concat(),
    );
    p.load(core, to.descriptor() + 1, &Descriptor::new(TARGET, 1));
    p.start(to, &Descriptor::new(0x800, 1).release(0, 1).then(to.descriptor() + 1));
    p.load(core, from.descriptor() + 1, &Descriptor::new(0x800, 1).acquire(1, -1));
    p.fill(core, SOURCE, &[100]);
    p.start(from, &Descriptor::new(SOURCE, 1).then(from.descriptor() + 1));
    p.expect_received(core, &[107]);
}

fn a_core_waits_for_its_streams(p: &mut Probe, core: Unit) {
    let (from, to) = (core.mm2s(0), core.s2mm(1));
    p.connect(core, &from.port(), "AIECore0");
    p.connect(core, "AIECore0", &to.port());
    p.run(core, &["mov r1, SS", "add r1, r1, #1", "mov ms, r1"].repeat(100));
    p.expect_core(core, &[("Stream_Stall_SS0", 1), ("Stream_Stall_MS0", 0)]);
    p.send(from, &pattern(1, 100));
    p.settle();
    p.expect_core(core, &[("Stream_Stall_SS0", 0), ("Stream_Stall_MS0", 1)]);
    p.receive(to, 100);
    p.expect_received(core, &pattern(1, 101)[1..]);
    p.expect_core(core, &[("Core_Done", 1)]);
}

fn a_core_sends_packets(p: &mut Probe, core: Unit) {
    let to = core.s2mm(0);
    let path = super::packets::Path { arbiter: 2, select: 1 };
    for slot in 0..4 {
        p.fresh_case(format_args!("slot {slot}"));
        p.packets_in(core, "AIECore0", slot, (19, 31), path);
        p.packets_out(core, &to.port(), path, false);
        p.configure(to, &[("FoT_Mode", 1)]);
        p.start(to, &Descriptor::new(TARGET, 8).release(0, 1));
        p.run(
            core,
            &[
                "movx r28, #19",
                "movx r1, #77",
                "mov.ph ms, r28, #5",
                "mov ms, r1",
                "mov.tlast ms, r28",
            ],
        );
        p.expect_received(core, &[packet_header(core, 19, 5), 77, 19]);
        p.expect_lock(core, 0, 1);
    }
}

/// AM020, chapter 2: up to four values wait between two cores.
fn the_cascade_goes_south_or_east(p: &mut Probe, core: Unit) {
    for (direction, side) in [(0, "South"), (1, "East")] {
        p.fresh_case(side);
        let (next, words) = (core.towards(side), pattern(1, 16));
        p.set(core, "Accumulator_Control", &[("Output", direction)]);
        p.set(next, "Accumulator_Control", &[("Input", direction)]);
        p.fill(core, SOURCE, &words);
        let load = [&*point_at(SOURCE), "vlda wl0, [p0, #0]", "vlda wh0, [p0, #32]"];
        p.run(core, &[&load[..], &["vmov MCD, x0"; 8]].concat());
        p.expect_core(core, &[("Cascade_Stall_MCD", 1)]);

        let store = [&*point_at(TARGET), "vst wl1, [p0, #0]", "vst wh1, [p0, #32]", "vmov x1, SCD"];
        p.run(next, &[&["vmov x1, SCD"; 8][..], &store].concat());
        p.expect_received(next, &words);
        p.expect_core(core, &[("Cascade_Stall_MCD", 0), ("Core_Done", 1)]);
        p.expect_core(next, &[("Cascade_Stall_SCD", 1)]);
    }
}

/// A core sees its tile's registers from this address (aie_api, `read_tm` and `write_tm`).
const TILE_WINDOW: u32 = 0x8_0000;

fn the_processor_bus_reaches_the_tiles_registers(p: &mut Probe, core: Unit) {
    let pointer = |lock| format!("movxm p0, #{}", TILE_WINDOW + core.dma().register(lock).offset);
    for enabled in [1, 0] {
        p.fresh_case(format_args!("enable {enabled}"));
        p.set(core, "Core_Processor_Bus", &[("Enable", enabled)]);
        p.set_lock(core, 1, 9);
        let steps =
            [&pointer("Lock1_value"), "lda.tm r1, [p0]", &pointer("Lock2_value"), "st.tm r1, [p0]"];
        p.run(core, &steps);
        p.expect_lock(core, 2, 9 * enabled);
    }
}

/// Nothing stalls the program, so it takes a cycle a bundle.
fn a_core_reads_its_timer(p: &mut Probe, core: Unit) {
    p.run(core, &["mov r17:r16, cntr", "nop", "mov r19:r18, cntr"]);
    let passed = p.read(core, "Core_R18").wrapping_sub(p.read(core, "Core_R16"));
    p.expect_eq("the time over 18 bundles", passed, 18);
}

/// AM020, chapter 2, and silicon.
fn a_hop_takes_four_cycles(p: &mut Probe, _: Unit) {
    let core = Unit::at(2, 2);
    let [near, far] = [2, 3].map(|hops| {
        p.boot();
        let echo = Unit::at(2, 2 + hops as u8);
        p.circuit(core, "AIECore0", &vec!["North"; hops], 0, "AIECore0");
        p.circuit(echo, "AIECore0", &vec!["South"; hops], 0, "AIECore0");
        p.run(echo, &["mov r1, SS", "mov ms, r1"]);
        p.run(core, &["mov r17:r16, cntr", "mov ms, r1", "mov r1, SS", "mov r19:r18, cntr"]);
        p.read(core, "Core_R18").wrapping_sub(p.read(core, "Core_R16"))
    });
    p.expect_eq("what a hop adds to a round trip", far.wrapping_sub(near), 8);
}
