//! The driver's end of the mailbox: requests, responses and their interrupts.

use std::panic::{self, AssertUnwindSafe};

use bennu_abi::mailbox::{Channel, ID_MAGIC, MAX_OUTSTANDING, RingMemory};
use bennu_abi::message::{MAX_BODY_WORDS, Request, Status};
use bennu_board::Board;
use zerocopy::{FromBytes, IntoBytes};

use super::{HEAP, HEAP_HOST_ADDRESS};
use crate::{Error, Result};

/// The model time that one look at a register or a ring allows the device.
const POLL_CYCLES: u64 = 1 << 10;
/// How often we look before giving up.
const POLL_ATTEMPTS: u32 = 1 << 12;

/// The board, as a PCI function.
pub(super) struct Link {
    pub board: Board,
    /// A bit for each MSI-X vector that has fired and whose ring has not been emptied.
    interrupts: u16,
    /// Why the device is no longer usable.
    pub failure: Option<Error>,
}

/// One pair of rings.
pub(super) struct Mailbox {
    channel: Channel,
    vector_bit: u16,
    sent: usize,
    received: usize,
}

impl Mailbox {
    pub fn new(channel: Channel, vector: u32) -> Self {
        Self { channel, vector_bit: 1_u16.unbounded_shl(vector), sent: 0, received: 0 }
    }

    /// How many requests have been sent.
    pub fn sent(&self) -> usize {
        self.sent
    }
}

fn message_id(sequence: usize) -> u32 {
    ID_MAGIC | (sequence % MAX_OUTSTANDING) as u32
}

impl Link {
    pub fn new(board: Board) -> Self {
        Self { board, interrupts: 0, failure: None }
    }

    /// Lets the device work for up to `cycles`. A panic in the model is a dead device, not a waiter left hanging.
    pub fn run(&mut self, cycles: u64) -> Result<()> {
        if self.failure.is_none()
            && panic::catch_unwind(AssertUnwindSafe(|| self.board.run(cycles))).is_err()
        {
            self.failure = Some(Error::device("the model panicked, which is a bug in Bennu"));
        }
        self.interrupts |= self.board.take_interrupts();
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Lets the device work until `look` finds what `who` was expected to produce.
    pub fn poll<T>(
        &mut self,
        who: &str,
        mut look: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        for _ in 0..POLL_ATTEMPTS {
            if let Some(found) = look(self) {
                return Ok(found);
            }
            self.run(POLL_CYCLES)?;
        }
        Err(Error::device(format_args!("{who} does not answer")))
    }

    pub fn send<R: Request>(&mut self, mailbox: &mut Mailbox, request: &R) -> Result<()> {
        let (ring, id) = (mailbox.channel.requests, message_id(mailbox.sent));
        ring.send(&mut self.board, id, R::OPCODE, request.as_bytes()).map_err(Error::device)?;
        mailbox.sent += 1;
        Ok(())
    }

    /// The response to the oldest request that has had none, if its interrupt has come.
    pub fn receive<R: Request>(&mut self, mailbox: &mut Mailbox) -> Result<Option<R::Response>> {
        if self.interrupts & mailbox.vector_bit == 0 {
            return Ok(None);
        }
        self.board.store(mailbox.channel.interrupt_flag(), 0);
        let mut body = [0; MAX_BODY_WORDS];
        let header = mailbox.channel.responses.receive(&mut self.board, &mut body);
        let Some(header) = header.map_err(Error::device)? else {
            self.interrupts &= !mailbox.vector_bit;
            return Ok(None);
        };
        let is_ours = (header.id, header.opcode) == (message_id(mailbox.received), R::OPCODE);
        mailbox.received += 1;
        let body = body.as_bytes().get(..header.bytes as usize).filter(|_| is_ours);
        let response = body.and_then(|body| R::Response::read_from_bytes(body).ok());
        let unexpected = || Error::device(format_args!("{header:?} does not answer {}", R::OPCODE));
        response.map(Some).ok_or_else(unexpected)
    }

    /// Sends a request on an otherwise quiet channel, and waits for it to succeed.
    pub fn call<R: Request>(&mut self, mailbox: &mut Mailbox, request: R) -> Result<R::Response> {
        self.send(mailbox, &request)?;
        let response =
            self.poll("the firmware", |link| link.receive::<R>(mailbox).transpose())??;
        match Status::read_from_prefix(response.as_bytes()) {
            Ok((status, _)) if status != Status::SUCCESS => Err(Error::device(format_args!(
                "the firmware answered {} with {status}",
                R::OPCODE
            ))),
            _ => Ok(response),
        }
    }

    /// Copies `bytes` to a device address that the heap's allocator gave out for them.
    pub fn write_heap(&mut self, address: u64, bytes: &[u8]) {
        let host_address = HEAP_HOST_ADDRESS + (address - HEAP.start);
        let place = self.board.memory().bytes(host_address, bytes.len());
        place.expect("the whole heap is lent to the board at probe").copy_from_slice(bytes);
    }
}
