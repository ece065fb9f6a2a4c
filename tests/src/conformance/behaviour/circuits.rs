//! Circuit-switched streams.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Channel, Descriptor, SOURCE, TARGET, pattern};
use crate::conformance::unit::{CORE, EACH_DMA, MEMORY, MEMORY_TILE, SHIM, SIDES, Unit, opposite};

checks! {
    every_wire_to_a_neighbour_carries_a_stream: EACH_DMA,
    a_stream_crosses_the_array_and_returns: &[SHIM],
    both_ends_of_a_circuit_must_be_enabled: EACH_DMA,
    the_multiplexers_must_select_the_dma: &[SHIM],
    a_broadcast_goes_at_the_pace_of_its_slowest_receiver: &[MEMORY],
    each_hop_holds_eight_more_words: &[CORE],
    the_fifo_delays_a_stream_and_keeps_its_order: &[MEMORY, SHIM],
    a_circuit_can_be_moved: &[MEMORY_TILE],
}

fn expect_carries(p: &mut Probe, from: Channel, to: Channel) {
    let words = pattern(1, 40);
    p.receive(to, 41);
    p.send(from, &words);
    p.expect_received(to.unit, &words);
}

fn every_wire_to_a_neighbour_carries_a_stream(p: &mut Probe, unit: Unit) {
    for side in SIDES.into_iter().filter(|&side| !(unit.is_shim() && side == "South")) {
        let wires = |role| unit.ports(role).iter().filter(|port| port.starts_with(side)).count();
        for wire in 0..wires("Master") as u32 {
            p.fresh_case(format_args!("out by {side} {wire}"));
            let (from, to) = (unit.mm2s(0), unit.towards(side).s2mm(1));
            p.route(from, &[side], wire, to);
            expect_carries(p, from, to);
        }
        for wire in 0..wires("Slave") as u32 {
            p.fresh_case(format_args!("in by {side} {wire}"));
            let (from, to) = (unit.towards(side).mm2s(1), unit.s2mm(0));
            p.route(from, &[opposite(side)], wire, to);
            expect_carries(p, from, to);
        }
    }
}

fn a_stream_crosses_the_array_and_returns(p: &mut Probe, unit: Unit) {
    let path = [&["North"; 5][..], &["West"; 2], &["South"], &["East"; 4], &["South"; 4]].concat();
    let (from, to) = (unit.mm2s(1), Unit::at(4, 0).s2mm(1));
    p.route(from, &path, 1, to);
    expect_carries(p, from, to);
}

fn both_ends_of_a_circuit_must_be_enabled(p: &mut Probe, unit: Unit) {
    for (role, channel) in [("Slave", unit.mm2s(0)), ("Master", unit.s2mm(0))] {
        p.fresh_case(role);
        let (from, to) = p.loop_back(unit, 0);
        let register = format!("Stream_Switch_{role}_Config_{}", channel.port());
        let enable = unit.switch().register(&register).field(&format!("{role}_Enable")).mask();
        let enabled = p.read(unit.switch(), &register);
        p.write(unit.switch(), &register, enabled & !enable);
        p.receive(to, 41);
        p.send(from, &pattern(1, 40));
        p.expect_received(unit, &[]);
        // An enabled slave that no master reads may drop its words; a disabled one takes none.
        if role == "Slave" {
            p.write(unit.switch(), &register, enabled);
            p.expect_received(unit, &pattern(1, 40));
        }
    }
}

/// Silicon: each port belongs to one channel, whatever the others select.
fn the_multiplexers_must_select_the_dma(p: &mut Probe, unit: Unit) {
    for (selected_in, selected_out, index) in
        [(0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 1, 1)]
    {
        p.fresh_case(format_args!("channel {index}, mux {selected_in}, demux {selected_out}"));
        let (from, to) = (unit.mm2s(index), unit.s2mm(index));
        p.set(unit, "Mux_Config", &[(&unit.mm2s(selected_in).port(), 1)]);
        p.set(unit, "Demux_Config", &[(&unit.s2mm(selected_out).port(), 1)]);
        p.connect(unit, &from.port(), &to.port());
        p.receive(to, 4);
        p.send(from, &pattern(1, 4));
        let joined = selected_in == index && selected_out == index;
        p.expect_received(unit, &pattern(1, if joined { 4 } else { 0 }));
    }
}

/// AM020, chapter 2.
fn a_broadcast_goes_at_the_pace_of_its_slowest_receiver(p: &mut Probe, unit: Unit) {
    let (from, words) = (unit.mm2s(0), pattern(1, 500));
    let receivers = SIDES.map(|side| unit.towards(side).s2mm(0));
    for (side, to) in SIDES.into_iter().zip(receivers) {
        p.route(from, &[side], 0, to);
    }
    receivers[1..].iter().for_each(|&to| p.receive(to, 500));
    p.send(from, &words);
    p.settle();
    receivers.iter().for_each(|to| p.expect_memory(to.unit, TARGET + 100, &[0]));
    p.receive(receivers[0], 500);
    receivers.iter().for_each(|to| p.expect_received(to.unit, &words));
}

/// The longest transfer that ends although its receiver waits for a lock.
fn capacity(p: &mut Probe, from: Channel, path: &[&str], to: Channel) -> u32 {
    let lengths: Vec<u32> = (1..128).collect();
    let fitting = lengths.partition_point(|&length| {
        p.boot();
        p.route(from, path, 0, to);
        p.start(to, &Descriptor::new(TARGET, 128).acquire(1, -1));
        p.start(from, &Descriptor::new(SOURCE, length).release(0, 1));
        p.settle();
        p.acquire(from.unit, 0, 1)
    });
    fitting as u32
}

/// AM020, chapter 2, and silicon. An application that needs more room must deadlock.
fn each_hop_holds_eight_more_words(p: &mut Probe, _: Unit) {
    let from = Unit::at(2, 2).mm2s(0);
    let [one, two, three] = [1, 2, 3]
        .map(|hops| capacity(p, from, &vec!["North"; hops], Unit::at(2, 2 + hops as u8).s2mm(0)));
    p.expect_that((14..64).contains(&one), format_args!("one hop holds {one} words"));
    p.expect_eq("what two and three hops hold", [two, three], [one + 8, one + 16]);
}

fn the_fifo_delays_a_stream_and_keeps_its_order(p: &mut Probe, unit: Unit) {
    let (from, to) = (unit.mm2s(0), unit.s2mm(1));
    p.attach_dma(unit);
    p.connect(unit, &from.port(), "FIFO0");
    p.connect(unit, "FIFO0", &to.port());
    expect_carries(p, from, to);
}

fn a_circuit_can_be_moved(p: &mut Probe, unit: Unit) {
    let (from, first) = p.loop_back(unit, 0);
    expect_carries(p, from, first);
    p.write(unit, "Stream_Switch_Master_Config_DMA0", 0);
    let second = unit.towards("North").s2mm(0);
    p.route(from, &["North"], 3, second);
    expect_carries(p, from, second);
    p.expect_received(unit, &pattern(1, 40));
}
