//! Control packets: register reads and writes that arrive on a stream.

use std::collections::VecDeque;

use bennu_regs::fields::core::tile_control_packet_handler_status as status;
use bennu_regs::{
    ControlHeader, ControlOperation, Field, PacketHeader, PacketTag, Port, Register,
    SwitchRegister, TileCoord, has_odd_parity,
};

use super::Socket;
use crate::agenda::{Actor, Role};
use crate::memory::WORD_BYTES;
use crate::observe::Writer;
use crate::{Array, HostMemory};

const STATUS: Register = Register::Switch(SwitchRegister::ControlPacketStatus);

/// The packet type of the answer to a read.
const RESPONSE_TYPE: u8 = 7;

/// A packet header and a control header.
const HEADER_WORDS: usize = 2;

#[derive(Default)]
pub(crate) struct ControlHandler {
    /// The packet so far.
    received: Vec<u32>,
    /// Whether the rest of the packet is to be ignored.
    discarding: bool,
    /// What is still to be sent of an answer.
    response: VecDeque<u32>,
    /// Whether it has taken or sent a word in the last cycle, and so wakes by itself.
    busy: bool,
}

impl Array {
    /// Takes one word of a packet, or sends one of an answer.
    #[inline(never)]
    pub(crate) fn run_control_handler(&mut self, tile: usize, host: &mut dyn HostMemory) {
        let Some((input, output)) = self.control_nodes(tile) else { return };
        self.prepare_to_send();
        self.settle(input, host);
        self.settle(output, host);
        self.stir(tile);
        self.flows.nodes[input].watching = false;
        self.flows.nodes[output].inlet.watching = false;
        let handler = &mut self.tiles[tile].control;
        let mut received = None;
        if let Some(&word) = handler.response.front() {
            handler.busy = self.flows.put(output, word, handler.response.len() == 1);
            handler.response.drain(..usize::from(handler.busy));
        } else {
            received = self.flows.take(input, self.agenda.now);
            handler.busy = received.is_some();
        }
        if handler.busy {
            self.agenda.wake_at(self.agenda.now + 1, Actor::new(Role::Control, tile));
        }
        self.listen_for_control_packets(tile);
        self.plan(input);
        self.plan(output);
        if let Some((word, last)) = received {
            self.receive_control_word(tile, word, last, host);
        }
    }

    fn control_nodes(&self, tile: usize) -> Option<(usize, usize)> {
        let kind = self.tiles[tile].kind;
        Socket::exit(tile, kind, Port::Control).zip(Socket::entry(tile, kind, Port::Control))
    }

    /// Has a resting handler woken when it can go on.
    pub(super) fn listen_for_control_packets(&mut self, tile: usize) {
        let Some((input, output)) = self.control_nodes(tile) else { return };
        let ControlHandler { busy, response, .. } = &self.tiles[tile].control;
        self.flows.nodes[input].watching = !busy && response.is_empty();
        self.flows.nodes[output].inlet.watching = !busy && !response.is_empty();
    }

    fn receive_control_word(
        &mut self,
        tile: usize,
        word: u32,
        last: bool,
        host: &mut dyn HostMemory,
    ) {
        let handler = &mut self.tiles[tile].control;
        if handler.discarding {
            handler.discarding = !last;
            return;
        }
        handler.received.push(word);
        let header = handler.received.get(1).map(|&word| ControlHeader::decode(word));
        let complete = header.filter(|header| {
            let data = if header.operation == ControlOperation::Read { 0 } else { header.words };
            handler.received.len() == HEADER_WORDS + usize::from(data)
        });
        let error = match handler.received.len() {
            1 if !has_odd_parity(word) => Some(status::FIRST_HEADER_PARITY_ERROR),
            2 if !has_odd_parity(word) => Some(status::SECOND_HEADER_PARITY_ERROR),
            _ if last != complete.is_some() => Some(status::TLAST_ERROR),
            _ if last => None,
            _ => return,
        };
        let packet = std::mem::take(&mut handler.received);
        handler.discarding = !last;
        match (error, complete) {
            (Some(error), _) => self.reject_control_packet(tile, error),
            (None, Some(header)) => self.obey(tile, header, &packet[HEADER_WORDS..], host),
            (None, None) => {}
        }
    }

    fn obey(
        &mut self,
        tile: usize,
        header: ControlHeader,
        data: &[u32],
        host: &mut dyn HostMemory,
    ) {
        if !matches!(header.operation, ControlOperation::Read | ControlOperation::Write) {
            let feature = format!("the control-packet operation {:?}", header.operation);
            return self.unmodelled(tile, STATUS, feature);
        }
        let tag =
            PacketTag { id: header.response_id, packet_type: RESPONSE_TYPE, out_of_order_id: 0 };
        let mut response = vec![PacketHeader { tag, source: self.tiles[tile].coord }.encode()];
        for index in 0..usize::from(header.words) {
            let offset =
                (header.offset + index as u32 * WORD_BYTES as u32) % TileCoord::ADDRESS_SPACE;
            let value = self.access_from_within(
                Writer::ControlPacket,
                tile,
                offset,
                data.get(index).copied(),
                host,
            );
            if value.is_none() {
                self.reject_control_packet(tile, status::SLVERR_ON_ACCESS);
            }
            response.push(value.unwrap_or(0));
        }
        if header.operation == ControlOperation::Read {
            self.tiles[tile].control.response = response.into();
        }
    }

    fn reject_control_packet(&mut self, tile: usize, error: Field) {
        let tile = &mut self.tiles[tile];
        tile.registers.update(STATUS, |flags| flags | error.mask());
        let (unit, event) = (tile.switch_unit(), tile.kind.control_packet_error_event());
        self.raise(unit, event);
    }
}
