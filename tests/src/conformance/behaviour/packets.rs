//! Packet-switched streams: slots, arbiters and headers.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Channel, Descriptor, SOURCE, TARGET, packet_header, pattern};
use crate::conformance::unit::{EACH_DMA, MEMORY, SHIM, SIDES, Unit, opposite};

checks! {
    every_slot_of_a_dma_port_routes: EACH_DMA,
    every_slot_of_a_neighbours_port_routes: EACH_DMA,
    the_mask_says_which_bits_of_the_id_count: EACH_DMA,
    a_master_may_drop_the_header: EACH_DMA,
    a_packet_reaches_every_master_that_selects_it: &[MEMORY],
    an_arbiter_never_interleaves_packets: EACH_DMA,
    a_packet_holds_its_arbiter_until_tlast: EACH_DMA,
    a_deterministic_merge_takes_turns: EACH_DMA,
    every_slot_of_the_fifo_routes: &[MEMORY, SHIM],
}

/// Where a slot sends a packet.
#[derive(Clone, Copy)]
pub struct Path {
    pub arbiter: u32,
    pub select: u32,
}

const PATH: Path = Path { arbiter: 0, select: 0 };
const WHOLE_ID: u32 = 31;

impl Probe<'_> {
    /// Lets a slave port take packets, and sends those that match `id` under `mask` along `path`.
    pub fn packets_in(
        &mut self,
        unit: Unit,
        port: &str,
        slot: u32,
        (id, mask): (u32, u32),
        path: Path,
    ) {
        let fields = [
            ("enable", 1),
            ("id", id),
            ("mask", mask),
            ("arbit", path.arbiter),
            ("msel", path.select),
        ];
        self.set(unit.switch(), &format!("Stream_Switch_Slave_{port}_Slot{slot}"), &fields);
        self.set_slave(unit, port, &[("Packet_Enable", 1)]);
    }

    /// Lets a master port take the packets of `path`.
    pub fn packets_out(&mut self, unit: Unit, port: &str, path: Path, drop_header: bool) {
        let configuration = 8 << path.select | path.arbiter;
        let fields = [
            ("Packet_Enable", 1),
            ("Configuration", configuration),
            ("Drop_Header", drop_header.into()),
        ];
        self.set_master(unit, port, &fields);
    }
}

/// Sends a packet of two words that tell its id.
fn send_packet(p: &mut Probe, from: Channel, id: u32) {
    p.fill(from.unit, SOURCE, &pattern(id, 2));
    p.start(from, &Descriptor::new(SOURCE, 2).packet(id));
    p.settle();
}

fn payloads(ids: &[u32]) -> Vec<u32> {
    ids.iter().flat_map(|&id| pattern(id, 2)).collect()
}

/// Gives each slot of `port` its own id. Two lead to `near`, and two north to the next tile.
fn expect_slots_route(p: &mut Probe, from: Channel, port: &str, near: Channel, arbiter: u32) {
    let unit = near.unit;
    let wire = if port.starts_with(['N', 'S']) { port[5..].parse().unwrap_or(0) % 6 } else { 0 };
    let far = unit.towards("North").s2mm(0);
    let paths = [Path { arbiter, select: arbiter % 4 }, Path { arbiter: 5 - arbiter, select: 3 }];
    p.attach_dma(unit);
    p.packets_out(unit, &near.port(), paths[0], true);
    p.packets_out(unit, &format!("North{wire}"), paths[1], true);
    p.connect(far.unit, &format!("South{wire}"), &far.port());
    for (slot, id) in (0..).zip([3, 12, 21, 30]) {
        p.packets_in(unit, port, slot, (id, WHOLE_ID), paths[slot as usize % 2]);
    }
    p.receive(near, 16);
    p.receive(far, 16);
    for id in [30, 3, 12, 21] {
        send_packet(p, from, id);
    }
    p.expect_received(unit, &payloads(&[3, 21]));
    p.expect_received(far.unit, &payloads(&[30, 12]));
}

fn every_slot_of_a_dma_port_routes(p: &mut Probe, unit: Unit) {
    for index in 0..unit.channels() {
        let from = unit.mm2s(index);
        p.fresh_case(from);
        expect_slots_route(p, from, &from.port(), unit.s2mm(index), index);
    }
}

fn every_slot_of_a_neighbours_port_routes(p: &mut Probe, unit: Unit) {
    for side in SIDES.into_iter().filter(|&side| !(unit.is_shim() && side == "South")) {
        for (wire, port) in (0..).zip(unit.ports("Slave").iter().filter(|it| it.starts_with(side)))
        {
            p.fresh_case(port);
            let from = unit.towards(side).mm2s(1);
            p.attach_dma(from.unit);
            p.connect(from.unit, &from.port(), &format!("{}{wire}", opposite(side)));
            expect_slots_route(p, from, port, unit.s2mm(0), wire);
        }
    }
}

fn the_mask_says_which_bits_of_the_id_count(p: &mut Probe, unit: Unit) {
    for bit in (0..5).map(|bit| 1 << bit) {
        p.fresh_case(format_args!("mask {bit:#x}"));
        let (from, near, far) = (unit.mm2s(0), unit.s2mm(0), unit.towards("North").s2mm(0));
        let rest = Path { arbiter: 0, select: 1 };
        p.attach_dma(unit);
        p.packets_out(unit, &near.port(), PATH, true);
        p.packets_out(unit, "North0", rest, true);
        p.connect(far.unit, "South0", &far.port());
        // Slot 0 would match everything, but it is not enabled.
        p.set(unit.switch(), &format!("Stream_Switch_Slave_{}_Slot0", from.port()), &[("msel", 1)]);
        p.packets_in(unit, &from.port(), 1, (bit, bit), PATH);
        p.packets_in(unit, &from.port(), 2, (0, bit), rest);
        p.receive(near, 16);
        p.receive(far, 16);
        for id in [0, bit, 31 ^ bit, 31] {
            send_packet(p, from, id);
        }
        p.expect_received(unit, &payloads(&[bit, 31]));
        p.expect_received(far.unit, &payloads(&[0, 31 ^ bit]));
    }
}

fn a_master_may_drop_the_header(p: &mut Probe, unit: Unit) {
    for (packet_mode, drop_header) in [(true, true), (true, false), (false, true)] {
        p.fresh_case(format_args!("packet mode {packet_mode}, drop {drop_header}"));
        let (from, to) = p.loop_back(unit, 0);
        if packet_mode {
            p.packets_in(unit, &from.port(), 0, (6, WHOLE_ID), PATH);
            p.packets_out(unit, &to.port(), PATH, drop_header);
        } else {
            let slave = unit.port_number("Slave", &from.port());
            p.set_master(unit, &to.port(), &[("Configuration", slave), ("Drop_Header", 1)]);
        }
        p.receive(to, 16);
        send_packet(p, from, 6);
        send_packet(p, from, 6);
        let packet = [vec![packet_header(unit, 6, 0)], pattern(6, 2)].concat();
        p.expect_received(unit, &packet[usize::from(packet_mode && drop_header)..].repeat(2));
    }
}

fn a_packet_reaches_every_master_that_selects_it(p: &mut Probe, unit: Unit) {
    let from = unit.mm2s(0);
    // Each side's bits for the selects that it takes, and the ids that it must then receive.
    let sides: [(u32, &[u32]); 4] =
        [(0b0001, &[0]), (0b0110, &[1, 2]), (0b1111, &[0, 1, 2, 3]), (0b1000, &[3])];
    for (side, (selects, _)) in SIDES.into_iter().zip(sides) {
        let to = unit.towards(side).s2mm(0);
        let fields =
            [("Packet_Enable", 1), ("Configuration", selects << 3 | 4), ("Drop_Header", 1)];
        p.set_master(unit, &format!("{side}0"), &fields);
        p.connect(to.unit, &format!("{}0", opposite(side)), &to.port());
        p.receive(to, 16);
    }
    for id in 0..4 {
        p.packets_in(unit, &from.port(), id, (id, WHOLE_ID), Path { arbiter: 4, select: id });
    }
    (0..4).for_each(|id| send_packet(p, from, id));
    for (side, (_, ids)) in SIDES.into_iter().zip(sides) {
        p.expect_received(unit.towards(side), &payloads(ids));
    }
}

/// Merges the tile's own MM2S 0 and a stream from the north into its S2MM 0, and returns the
/// senders with their ports.
fn merge(p: &mut Probe, unit: Unit, arbiter: u32) -> [(Channel, String); 2] {
    let (own, other) = (unit.mm2s(0), unit.towards("North").mm2s(0));
    let senders = [(own, own.port()), (other, "North0".to_owned())];
    let path = Path { arbiter, select: 0 };
    p.attach_dma(unit);
    p.connect(other.unit, &other.port(), "South0");
    for (_, port) in &senders {
        p.packets_in(unit, port, 0, (0, 0), path);
    }
    p.packets_out(unit, &unit.s2mm(0).port(), path, true);
    senders
}

/// Has each sender send `count` packets of `length` words, which tell who sent them.
fn send_packets(p: &mut Probe, senders: &[(Channel, String); 2], count: u32, length: u32) {
    for (id, (from, _)) in (0..).zip(senders) {
        p.fill(from.unit, SOURCE, &pattern(id, length));
        p.start_task(
            *from,
            &Descriptor::new(SOURCE, length).packet(id),
            &[("Repeat_Count", count - 1)],
        );
    }
}

fn an_arbiter_never_interleaves_packets(p: &mut Probe, unit: Unit) {
    let senders = merge(p, unit, 3);
    send_packets(p, &senders, 4, 100);
    p.settle();
    p.receive(unit.s2mm(0), 800);
    p.settle();
    let received = p.peek(unit, TARGET, 800);
    let whole = [0, 1].map(|id| received.chunks(100).filter(|it| *it == pattern(id, 100)).count());
    p.expect_eq("the number of whole packets from each sender", whole, [4, 4]);
}

fn a_packet_holds_its_arbiter_until_tlast(p: &mut Probe, unit: Unit) {
    let [(first, _), (second, _)] = merge(p, unit, 5);
    p.receive(unit.s2mm(0), 16);
    p.fill(unit, SOURCE, &pattern(1, 2));
    p.start(first, &Descriptor::new(SOURCE, 2).packet(1).with("TLAST_Suppress", 1));
    p.settle();
    send_packet(p, second, 2);
    p.expect_received(unit, &payloads(&[1]));
    p.send(first, &pattern(3, 2));
    p.expect_received(unit, &payloads(&[1, 3, 2]));
}

fn a_deterministic_merge_takes_turns(p: &mut Probe, unit: Unit) {
    for arbiter in 0..2 {
        p.fresh_case(format_args!("arbiter {arbiter}"));
        let senders = merge(p, unit, arbiter);
        let register = |name| format!("Stream_Switch_Deterministic_Merge_arb{arbiter}_{name}");
        let [own, other] = [0, 1].map(|id| unit.port_number("Slave", &senders[id].1));
        let turns = [
            ("Slave_ID_0", other),
            ("Packet_Count_0", 2),
            ("Slave_ID_1", own),
            ("Packet_Count_1", 1),
        ];
        p.set(unit.switch(), &register("slave0_1"), &turns);
        let turns = [
            ("Slave_ID_2", other),
            ("Packet_Count_2", 1),
            ("Slave_ID_3", own),
            ("Packet_Count_3", 2),
        ];
        p.set(unit.switch(), &register("slave2_3"), &turns);
        p.write(unit.switch(), &register("ctrl"), 1);
        p.receive(unit.s2mm(0), 32);
        send_packets(p, &senders, 6, 2);
        p.settle();
        p.expect_received(unit, &payloads(&[1, 1, 0, 1, 0, 0].repeat(2)));
    }
}

fn every_slot_of_the_fifo_routes(p: &mut Probe, unit: Unit) {
    let from = unit.mm2s(0);
    p.connect(unit, &from.port(), "FIFO0");
    expect_slots_route(p, from, "FIFO0", unit.s2mm(0), 2);
}
