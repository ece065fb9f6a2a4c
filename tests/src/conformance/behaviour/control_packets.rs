//! Reading and writing a tile's registers through its stream switch.
//!
//! The format is the one that mlir-aie emits (`AIETargetNPU.cpp`).

use super::packets::Path;
use crate::conformance::probe::Probe;
use crate::conformance::transfer::{
    Channel, TARGET, lock_request, packet_header, then_nothing, with_parity,
};
use crate::conformance::unit::{EACH_DMA, Unit};

checks! {
    a_control_packet_writes_one_to_four_words: EACH_DMA,
    a_control_packet_reads_one_to_four_words: EACH_DMA,
    a_write_by_packet_has_its_usual_effect: EACH_DMA,
    a_bad_control_packet_is_flagged: EACH_DMA,
    a_read_by_packet_can_request_a_lock: EACH_DMA,
}

const WRITE: u32 = 0;
const READ: u32 = 1;
const PACKET_ID: u32 = 9;
const RESPONSE_ID: u32 = 22;
const STATUS: &str = "Tile_Control_Packet_Handler_Status|Control_Packet_Handler_Status";

/// Routes packets from the tile to the north to `unit`'s control port, and answers back by `slot`.
fn controller(p: &mut Probe, unit: Unit, slot: u32) -> Channel {
    let from = unit.towards("North").mm2s(0);
    let (requests, answers) = (Path { arbiter: 0, select: 0 }, Path { arbiter: 1, select: 0 });
    p.connect(from.unit, "DMA0", "South0");
    p.packets_in(unit, "North0", 0, (PACKET_ID, 31), requests);
    p.packets_out(unit, "TileCtrl", requests, false);
    p.packets_in(unit, "TileCtrl", slot, (RESPONSE_ID, 31), answers);
    p.packets_out(unit, "North0", answers, false);
    p.connect(from.unit, "South0", "DMA0");
    from
}

fn control_packet(operation: u32, offset: u32, words: u32, data: &[u32]) -> Vec<u32> {
    let control = RESPONSE_ID << 24 | operation << 22 | (words - 1) << 20 | offset;
    [&[with_parity(PACKET_ID), with_parity(control)], data].concat()
}

/// The first of several registers in a row, and harmless values for `words` of them.
fn scratch(unit: Unit, words: u32) -> (u32, Vec<u32>) {
    (unit.register("Event_Broadcast0|Event_Broadcast0_A").offset, (3..3 + words).collect())
}

fn a_control_packet_writes_one_to_four_words(p: &mut Probe, unit: Unit) {
    let from = controller(p, unit, 0);
    for words in 1..=4 {
        p.case(format_args!("{words} words"));
        let (offset, values) = scratch(unit, words);
        p.send(from, &control_packet(WRITE, offset, words, &values));
        p.settle();
        let written = (0..=words).map(|word| p.read_offset(unit, offset + 4 * word)).collect();
        p.expect_eq("what the registers hold", written, then_nothing(&values));
    }
    p.expect(unit.switch(), STATUS, 0);
}

fn a_control_packet_reads_one_to_four_words(p: &mut Probe, unit: Unit) {
    for words in 1..=4 {
        p.fresh_case(format_args!("{words} words"));
        let from = controller(p, unit, words - 1);
        let (offset, values) = scratch(unit, words);
        for (word, &value) in (0..).zip(&values) {
            p.write_offset(unit, offset + 4 * word, value);
        }
        p.receive(from.unit.s2mm(0), 8);
        p.send(from, &control_packet(READ, offset, words, &[]));
        p.settle();
        // The packet type of an answer is not documented.
        let header = p.peek(from.unit, TARGET, 1)[0];
        p.expect_eq("the header", header, packet_header(unit, RESPONSE_ID, header >> 12 & 7));
        p.expect_memory(from.unit, TARGET + 1, &then_nothing(&values));
    }
}

fn a_write_by_packet_has_its_usual_effect(p: &mut Probe, unit: Unit) {
    let from = controller(p, unit, 0);
    let (generate, event) = (unit.register("Event_Generate").offset, unit.event("USER_EVENT_1"));
    p.send(from, &control_packet(WRITE, generate, 1, &[event]));
    p.settle();
    p.expect_event(unit, "USER_EVENT_1", true);
}

fn a_bad_control_packet_is_flagged(p: &mut Probe, unit: Unit) {
    let (offset, values) = scratch(unit, 2);
    let good = control_packet(WRITE, offset, 2, &values);
    let flipped = |word: usize| {
        let mut packet = good.clone();
        packet[word] ^= 1 << 31;
        packet
    };
    let unmapped = unit.by_kind(0x5_0000, 0xE_0000, 0x5_0000);
    let cases = [
        ("First_Header_Parity_Error", flipped(0)),
        ("Second_Header_Parity_Error", flipped(1)),
        ("Tlast_Error", good[..3].to_vec()),
        ("SLVERR_On_Access", control_packet(WRITE, unmapped, 1, &[1])),
    ];
    for (error, packet) in cases {
        p.fresh_case(error);
        let from = controller(p, unit, 0);
        p.send(from, &packet);
        p.settle();
        p.expect(unit.switch(), STATUS, unit.switch().register(STATUS).field(error).mask());
        p.expect_event(unit.switch(), "CONTROL_PKT_ERROR", true);
        p.set(unit.switch(), STATUS, &[(error, 1)]);
        p.expect(unit.switch(), STATUS, 0);
    }
}

/// Silicon.
fn a_read_by_packet_can_request_a_lock(p: &mut Probe, unit: Unit) {
    let from = controller(p, unit, 0);
    let take_one = unit.register("Lock_Request").offset + lock_request(2, true, -1);
    p.set_lock(unit, 2, 1);
    p.receive(from.unit.s2mm(0), 4);
    for (answer, granted) in [(1, 1), (3, 0)] {
        p.fill(from.unit, TARGET + answer, &[u32::MAX]);
        p.send(from, &control_packet(READ, take_one, 1, &[]));
        p.settle();
        p.expect_memory(from.unit, TARGET + answer, &[granted]);
        p.expect_lock(unit, 2, 0);
    }
}
