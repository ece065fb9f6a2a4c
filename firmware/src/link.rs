//! The firmware's end of a mailbox channel.

use bennu_abi::mailbox::{Channel, Header, RingError, RingMemory};
use bennu_abi::message::{CreateContextResponse, MAX_BODY_WORDS, Opcode, Status};
use bennu_regs::management::Pending;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::event::{Event, Log};

const MAX_RESPONSE_BYTES: usize = size_of::<CreateContextResponse>();

/// A request, copied out of its ring so that the host can no longer change it.
pub(crate) struct Message {
    pub header: Header,
    body: [u32; MAX_BODY_WORDS],
}

impl Message {
    /// The body as a `T`, unless it is too short.
    pub fn parse<T: FromBytes>(&self) -> Result<T, Status> {
        match T::read_from_prefix(self.body.as_bytes()) {
            Ok((body, _)) if size_of::<T>() <= self.header.bytes as usize => Ok(body),
            _ => Err(Status::INVALID_INPUT_BUFFER),
        }
    }
}

/// The body of a response. It is sent at the size that its opcode demands, padded with zeros.
#[derive(Clone, Copy)]
pub(crate) struct Response([u8; MAX_RESPONSE_BYTES]);

impl Response {
    /// Success, with nothing to add.
    pub const SUCCESS: Self = Self([0; MAX_RESPONSE_BYTES]);

    pub fn new<T: IntoBytes + Immutable>(body: T) -> Self {
        const { assert!(size_of::<T>() <= MAX_RESPONSE_BYTES) };
        let mut response = Self::SUCCESS;
        body.write_to_prefix(&mut response.0).ok();
        response
    }

    fn refusal(opcode: Opcode, status: Status) -> Self {
        let mut response = Self::SUCCESS;
        let place = response.0.get_mut(opcode.status_offset()..).unwrap_or_default();
        status.write_to_prefix(place).ok();
        response
    }
}

/// A channel that serves one request at a time.
pub(crate) struct Link {
    number: u8,
    /// A response for which the ring has had no room.
    unsent: Option<(u32, Opcode, Response)>,
    /// Where we left the head of the request ring, which nobody else may move.
    head: u32,
    /// Whether requests have been lost to corruption. Later ones would run out of order, so they
    /// are dropped too.
    is_halted: bool,
}

impl Link {
    pub const fn new(number: u8) -> Self {
        Self { number, unsent: None, head: 0, is_halted: false }
    }

    /// Empties the rings, and says where they are.
    pub fn open(&self, memory: &mut impl RingMemory) -> Channel {
        let channel = Channel::numbered(self.number);
        let Channel { requests, responses } = channel;
        for register in [requests.head, requests.tail, responses.head, responses.tail] {
            memory.store(register, 0);
        }
        memory.store(channel.interrupt_flag(), 0);
        channel
    }

    /// Takes the next request. Call it only once [`flush`](Self::flush) has succeeded.
    pub fn receive(
        &mut self,
        memory: &mut impl RingMemory,
        pending: Pending,
        log: &mut Log,
    ) -> Option<Message> {
        if !pending.contains(Pending::request(self.number)) {
            return None;
        }
        let ring = Channel::numbered(self.number).requests;
        let mut body = [0; MAX_BODY_WORDS];
        let head = memory.load(ring.head);
        let received = match head == self.head {
            _ if self.is_halted => Ok(None),
            true => ring.receive(memory, &mut body),
            false => Err(RingError::BadPointer { head, tail: memory.load(ring.tail) }),
        };
        if let Err(error) = received {
            log.record(Event::CorruptRing { channel: self.number, error });
            self.is_halted = true;
        }
        if self.is_halted {
            ring.discard(memory);
        }
        self.head = memory.load(ring.head);
        Some(Message { header: received.ok().flatten()?, body })
    }

    /// Takes requests again after corruption.
    pub fn recover(&mut self) {
        self.is_halted = false;
    }

    /// Answers a request with a response, or with the status that refuses it.
    pub fn answer(
        &mut self,
        memory: &mut impl RingMemory,
        request: Header,
        result: Result<Response, Status>,
        log: &mut Log,
    ) {
        let response = result.unwrap_or_else(|status| {
            log.record(Event::Refused { opcode: request.opcode, status });
            Response::refusal(request.opcode, status)
        });
        self.unsent = Some((request.id, request.opcode, response));
        self.flush(memory, log);
    }

    /// Tries to send the response that is held back, and says whether none is left.
    pub fn flush(&mut self, memory: &mut impl RingMemory, log: &mut Log) -> bool {
        let Some((id, opcode, Response(body))) = &self.unsent else { return true };
        let channel = Channel::numbered(self.number);
        let body = body.get(..opcode.response_bytes()).unwrap_or(body);
        match channel.responses.send(memory, *id, *opcode, body) {
            Ok(()) => memory.store(channel.interrupt_flag(), 1),
            Err(RingError::Full) => return false,
            Err(error) => log.record(Event::CorruptRing { channel: self.number, error }),
        }
        self.unsent = None;
        true
    }
}
