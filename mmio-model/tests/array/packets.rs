//! Packet switching, out-of-order descriptors and control packets.

use bennu_regs::fields::core::{
    stream_switch_deterministic_merge_arb0_slave0_1 as turns,
    tile_control_packet_handler_status as status,
};
use bennu_regs::{
    Channel, ChannelControl, ControlHeader, ControlOperation, Descriptor, PacketHeader, PacketTag,
    Port, Register, Side, SwitchRegister, TileKind,
};

use crate::rig::*;

const SEND: Channel = Channel::mm2s(0);
const RECEIVE: Channel = Channel::s2mm(0);
const FROM_ABOVE: Port = Port::Side(Side::North, 0);
const DOWN: Port = Port::Side(Side::South, 0);

fn packet(id: u8, out_of_order_id: u8, address: u64, words: u32) -> Descriptor {
    let packet = Some(PacketTag { id, packet_type: 0, out_of_order_id });
    Descriptor { packet, ..Descriptor::new(address, words) }
}

/// Two compute tiles send into the memory tile. One's words are all 1, and the other's all 2.
fn merge(rig: &mut Rig, drop_header: bool) {
    rig.fill(CORE, 0, &[1; 100]);
    rig.fill(ABOVE, 0, &[2; 100]);
    rig.route(ABOVE, Port::Dma(0), 2, DOWN, false);
    rig.route(CORE, FROM_ABOVE, 2, DOWN, drop_header);
    rig.route(CORE, Port::Dma(0), 1, DOWN, drop_header);
    rig.connect(MEMORY, FROM_ABOVE, Port::Dma(0));
}

/// The senders of the six packets of 100 words that the memory tile receives.
fn senders(rig: &mut Rig) -> Vec<u32> {
    rig.repeat(CORE, SEND, packet(1, 0, 0, 100), 2);
    rig.repeat(ABOVE, SEND, packet(2, 0, 0, 100), 2);
    rig.start(MEMORY, RECEIVE, Descriptor::new(OWN_MEMORY, 600));
    rig.run();
    let words = rig.words(MEMORY, 0, 600);
    assert!(
        words.chunks(100).all(|packet| packet.iter().all(|&word| word == packet[0])),
        "{words:?}"
    );
    words.into_iter().step_by(100).collect()
}

#[test]
fn an_arbiter_passes_whole_packets_in_rotation() {
    let order = on_both(|rig| {
        merge(rig, true);
        senders(rig)
    });
    assert_eq!(order, [1, 2, 1, 2, 1, 2]);
}

#[test]
fn deterministic_merge_keeps_to_its_turns() {
    let order = on_both(|rig| {
        merge(rig, true);
        let slave = |port: Port| port.slave_index(TileKind::Compute).unwrap().into();
        let word = turns::SLAVE_ID_0.place(slave(FROM_ABOVE))
            | turns::PACKET_COUNT_0.place(3)
            | turns::SLAVE_ID_1.place(slave(Port::Dma(0)))
            | turns::PACKET_COUNT_1.place(3);
        rig.write(CORE, Register::Switch(SwitchRegister::MergeTurns { arbiter: 0, pair: 0 }), word);
        rig.write(CORE, Register::Switch(SwitchRegister::MergeControl(0)), 1);
        senders(rig)
    });
    assert_eq!(order, [2, 2, 2, 1, 1, 1]);
}

#[test]
fn headers_choose_the_descriptors_of_an_out_of_order_channel() {
    on_both(|rig| {
        merge(rig, false);
        rig.control(MEMORY, RECEIVE, ChannelControl { out_of_order: true, ..Default::default() });
        rig.describe(MEMORY, 7, Descriptor::new(OWN_MEMORY, 50).release(OWN_LOCK, 1));
        rig.describe(MEMORY, 3, Descriptor::new(OWN_MEMORY + 200, 50).release(OWN_LOCK, 1));
        rig.repeat(MEMORY, RECEIVE, Descriptor::default(), 1);
        rig.start(CORE, SEND, packet(1, 3, 0, 50));
        rig.start(ABOVE, SEND, packet(2, 7, 0, 50));
        rig.run();
        assert_eq!(rig.words(MEMORY, 0, 100), [[2; 50], [1; 50]].concat());
        assert_eq!((rig.lock(MEMORY, 0), rig.waits()), (2, vec![]));
    });
}

#[test]
fn each_master_keeps_or_drops_the_header_of_a_multicast() {
    on_both(|rig| {
        rig.fill(CORE, 0, &[7, 8]);
        rig.route(CORE, Port::Dma(0), 5, Port::Dma(0), true);
        rig.route(CORE, Port::Dma(0), 5, DOWN, false);
        rig.connect(MEMORY, FROM_ABOVE, Port::Dma(0));
        rig.repeat(CORE, SEND, packet(5, 0, 0, 2), 1);
        rig.start(CORE, RECEIVE, Descriptor::new(0x100, 4));
        rig.start(MEMORY, RECEIVE, Descriptor::new(OWN_MEMORY, 6));
        rig.run();
        let header =
            PacketHeader { tag: PacketTag { id: 5, ..Default::default() }, source: CORE }.encode();
        assert_eq!(rig.words(CORE, 0x100, 4), [7, 8, 7, 8]);
        assert_eq!(rig.words(MEMORY, 0, 6), [header, 7, 8, header, 7, 8]);
    });
}

#[test]
fn a_packet_that_no_slot_matches_is_named() {
    on_both(|rig| {
        merge(rig, true);
        rig.start(CORE, SEND, packet(9, 0, 0, 4));
        rig.run();
        let expected =
            "tile (1, 2): packet 9 at port DMA 0 matches no slot that leads to a master port";
        assert_eq!(rig.waits(), [expected]);
    });
}

#[test]
fn control_packets_write_and_read_registers() {
    on_both(|rig| {
        let (from_host, to_host) = (rig.port(SHIM, SEND), rig.port(SHIM, RECEIVE));
        rig.circuit((SHIM, from_host), (CORE, Port::Control), 0);
        rig.circuit((CORE, Port::Control), (SHIM, to_host), 0);
        rig.start(SHIM, RECEIVE, Descriptor::new(0x1000, 3));
        let header = |operation, offset| {
            ControlHeader { offset, words: 2, operation, response_id: 6 }.encode()
        };
        let mut send = |words: &[u32]| {
            rig.host.splice(..4 * words.len(), words.iter().flat_map(|word| word.to_le_bytes()));
            rig.start(SHIM, SEND, packet(0, 0, 0, words.len() as u32));
            rig.run();
            rig.read(CORE, Register::Switch(SwitchRegister::ControlPacketStatus))
        };
        assert_eq!(send(&[header(ControlOperation::Write, 0x40), 11, 22]), 0);
        assert_eq!(send(&[header(ControlOperation::Write, 0x40), 33]), status::TLAST_ERROR.mask());
        send(&[header(ControlOperation::Read, 0x40)]);

        let answer = rig.host_words(0x1000, 3);
        assert_eq!((PacketHeader::decode(answer[0]).tag.id, &answer[1..]), (6, &[11, 22][..]));
    });
}
