//! The driver's end of the mailbox: requests, responses and their interrupts.

use std::panic::{self, AssertUnwindSafe};

use bennu_abi::mailbox::{Channel, Header, ID_MAGIC, MAX_OUTSTANDING, RingMemory};
use bennu_abi::message::{MAX_BODY_WORDS, Opcode, Request, Status};
use bennu_board::{Activity, Board};
use zerocopy::{FromBytes, IntoBytes};

use crate::diagnosis::Finding;
use crate::{Error, Result};

/// The model time that one look at a register or a ring allows the device.
const POLL_CYCLES: u64 = 1 << 10;
/// How often we look before giving up. Live firmware answers within a few.
const POLL_ATTEMPTS: u32 = 32;

/// The board, as a PCI function.
pub(super) struct Link {
    pub board: Board,
    /// The size of the image that has been lent for the PSP. None at all asks for the linked-in firmware.
    pub image_bytes: u32,
    /// A bit for each MSI-X vector that has fired and has not been acknowledged.
    interrupts: u16,
    #[cfg(feature = "fault-injection")]
    pub interrupts_to_lose: u32,
    /// Why the device is no longer usable.
    pub failure: Option<Error>,
    /// The findings that have gone to standard error, if they are to go there.
    pub printed_findings: Option<Vec<Finding>>,
}

/// One pair of rings.
pub(super) struct Mailbox {
    pub channel: Channel,
    vector_bit: u16,
    sent: u64,
    /// Where we left the tail of the request ring, which nobody else may move.
    tail: u32,
    /// The response to a request for an asynchronous event, which comes when it will.
    pub event: Option<Response>,
}

/// A message from the firmware.
pub(super) struct Response {
    header: Header,
    body: [u32; MAX_BODY_WORDS],
}

impl Mailbox {
    pub fn new(channel: Channel, vector: u32) -> Self {
        Self { channel, vector_bit: 1_u16.unbounded_shl(vector), sent: 0, tail: 0, event: None }
    }

    /// How many requests have been sent.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// The id that the next request will have.
    pub fn next_id(&self) -> u32 {
        ID_MAGIC | (self.sent % MAX_OUTSTANDING as u64) as u32
    }
}

impl Response {
    /// The body, if this answers the `R` of that id.
    pub fn parse<R: Request>(&self, id: u32) -> Result<R::Response> {
        let Self { header, body } = self;
        let is_ours = (header.id, header.opcode) == (id, R::OPCODE);
        let body = body.as_bytes().get(..header.bytes as usize).filter(|_| is_ours);
        body.and_then(|body| R::Response::read_from_bytes(body).ok())
            .ok_or_else(|| Error::device(format_args!("{header:?} does not answer {}", R::OPCODE)))
    }

    /// As [`parse`](Self::parse), if the request has succeeded too.
    pub fn success<R: Request>(&self, id: u32) -> Result<R::Response> {
        let response = self.parse::<R>(id)?;
        match Status(self.body[R::OPCODE.status_offset() / 4]) {
            Status::SUCCESS => Ok(response),
            status => Err(Error::device(format_args!(
                "the firmware answered {} with {status}",
                R::OPCODE
            ))),
        }
    }
}

impl Link {
    pub fn new(board: Board) -> Self {
        Self {
            board,
            image_bytes: 0,
            interrupts: 0,
            #[cfg(feature = "fault-injection")]
            interrupts_to_lose: 0,
            failure: None,
            printed_findings: None,
        }
    }

    /// Fails if the device is no longer usable.
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Lets the device work for up to `cycles`. A panic in the model is a dead device, not a waiter left hanging.
    pub fn run(&mut self, cycles: u64) -> Result<Activity> {
        self.check()?;
        let activity = panic::catch_unwind(AssertUnwindSafe(|| self.board.run(cycles)));
        let raised = self.board.take_interrupts();
        #[cfg(feature = "fault-injection")]
        let raised = self.lose_some(raised);
        self.interrupts |= raised;
        // An image that has been halted would do the same again, so it is not restarted.
        let failure = match (activity, self.board.halt()) {
            (Ok(activity), None) => return Ok(activity),
            (Ok(_), Some(halt)) => Error::device(halt),
            (Err(_), _) => Error::device("the model panicked, which is a bug in Bennu"),
        };
        Err(self.failure.insert(failure).clone())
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

    pub fn has_interrupt(&self, mailbox: &Mailbox) -> bool {
        self.interrupts & mailbox.vector_bit != 0
    }

    /// Whether the firmware has left no request in the ring.
    pub fn is_drained(&mut self, mailbox: &Mailbox) -> bool {
        let ring = mailbox.channel.requests;
        self.board.load(ring.head) == self.board.load(ring.tail)
    }

    /// Returns the request's id.
    pub fn send<R: Request>(&mut self, mailbox: &mut Mailbox, request: &R) -> Result<u32> {
        let (ring, id) = (mailbox.channel.requests, mailbox.next_id());
        if self.board.load(ring.tail) != mailbox.tail {
            return Err(Error::device("the tail of a request ring has moved by itself"));
        }
        ring.send(&mut self.board, id, R::OPCODE, request.as_bytes()).map_err(Error::device)?;
        mailbox.tail = self.board.load(ring.tail);
        mailbox.sent += 1;
        Ok(id)
    }

    /// Acknowledges the channel's interrupt, and takes its oldest response. An event is set aside in the mailbox.
    pub fn receive(&mut self, mailbox: &mut Mailbox) -> Result<Option<Response>> {
        self.interrupts &= !mailbox.vector_bit;
        self.board.store(mailbox.channel.interrupt_flag(), 0);
        loop {
            let mut body = [0; MAX_BODY_WORDS];
            let header = mailbox.channel.responses.receive(&mut self.board, &mut body);
            let Some(header) = header.map_err(Error::device)? else { return Ok(None) };
            let response = Response { header, body };
            if { header.opcode } != Opcode::REGISTER_ASYNC_EVENT || mailbox.event.is_some() {
                return Ok(Some(response));
            }
            mailbox.event = Some(response);
        }
    }

    /// Sends a request on an otherwise quiet channel, and waits for it to succeed. That takes no interrupt.
    pub fn call<R: Request>(&mut self, mailbox: &mut Mailbox, request: R) -> Result<R::Response> {
        let id = self.send(mailbox, &request)?;
        self.poll("the firmware", |link| link.receive(mailbox).transpose())??.success::<R>(id)
    }

    /// Gives the device zeroed memory of the driver's own, for one address space.
    pub fn lend_zeros(&mut self, pasid: u16, address: u64, bytes: u64) -> Result<()> {
        let memory = self.board.memory();
        memory.lend(address, vec![0_u8; bytes as usize]).map_err(Error::device)?;
        memory.grant(pasid, address);
        Ok(())
    }

    /// Part of what [`lend_zeros`](Self::lend_zeros) has lent.
    pub fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        self.board.memory().bytes(address, len).expect("the driver stays within its own memory")
    }
}
