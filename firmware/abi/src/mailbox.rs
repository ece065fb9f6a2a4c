//! Message rings in the device's SRAM, after `amdxdna_mailbox.c` in amd/xdna-driver.
//!
//! A channel is two rings: requests to the firmware (AMD's X2I) and responses from it (I2X).
//! Both ends use the same [`Ring::send`] and [`Ring::receive`].

use zerocopy::transmute;

use crate::message::Opcode;

/// Stands in place of a header to say that the next message is at the start of the ring.
pub const TOMBSTONE: u32 = 0xDEAD_FACE;
/// The top byte of every message id that the driver issues.
pub const ID_MAGIC: u32 = 0x1D00_0000;
/// The most messages that the driver has outstanding on one channel.
pub const MAX_OUTSTANDING: usize = 256;
/// The number of channels, each of which has the MSI-X vector of the same number.
pub const CHANNELS: u8 = 16;

const HEADER_BYTES: u32 = size_of::<Header>() as u32;

/// Word access to the SRAM and mailbox registers, by device address.
pub trait RingMemory {
    /// Reads a word.
    fn load(&mut self, address: u32) -> u32;
    /// Writes a word.
    fn store(&mut self, address: u32, value: u32);
}

wire! {
    /// What precedes each message.
    struct Header[16] {
        /// The size of the body.
        bytes: u32,
        /// The size again in bits 10:0, and the framing version in bits 23:16.
        size_and_version: u32,
        /// Chosen by the host, and repeated in the response.
        id: u32,
        /// What the message asks; repeated in the response.
        opcode: Opcode,
    }

    /// Where one ring lives, by device address.
    struct Ring[16] {
        /// The register that holds the offset of the next message to be read.
        head: u32,
        /// The register that holds the offset at which the next message will be written.
        tail: u32,
        /// The storage.
        buffer: u32,
        /// The size of the storage, a power of two.
        bytes: u32,
    }

    /// A pair of rings.
    struct Channel[32] {
        /// From the host to the firmware.
        requests: Ring,
        /// From the firmware to the host.
        responses: Ring,
    }

    /// How the firmware publishes its management channel when it comes alive.
    struct Announcement[64] {
        /// The request ring's tail, head, buffer and size.
        requests: [u32; 4],
        /// The response ring's tail, head, buffer and size.
        responses: [u32; 4],
        /// [`Announcement::MAGIC`].
        magic: u32,
        /// The channel's MSI-X vector.
        vector: u32,
        /// The protocol's major version.
        protocol_major: u32,
        /// The protocol's minor version.
        protocol_minor: u32,
        /// Zero.
        reserved: [u32; 4],
    }
}

impl Announcement {
    /// `_NPU`.
    pub const MAGIC: u32 = 0x5550_4E5F;

    /// Announces `channel`, which interrupts on `vector`.
    pub fn new(channel: Channel, vector: u32, [protocol_major, protocol_minor]: [u32; 2]) -> Self {
        let words = |ring: Ring| [ring.tail, ring.head, ring.buffer, ring.bytes];
        Self {
            requests: words(channel.requests),
            responses: words(channel.responses),
            magic: Self::MAGIC,
            vector,
            protocol_major,
            protocol_minor,
            reserved: [0; 4],
        }
    }

    /// Reads the announcement at a device address, unless its magic number is wrong.
    pub fn load(memory: &mut impl RingMemory, address: u32) -> Option<Self> {
        let mut words = [0; 16];
        load_words(memory, address, &mut words);
        Some(transmute!(words)).filter(|found: &Self| found.magic == Self::MAGIC)
    }

    /// Writes the announcement at a device address.
    pub fn store(self, memory: &mut impl RingMemory, address: u32) {
        let words: [u32; 16] = transmute!(self);
        store_words(memory, address, words);
    }

    /// The channel that is announced.
    pub fn channel(&self) -> Channel {
        let ring = |[tail, head, buffer, bytes]: [u32; 4]| Ring { head, tail, buffer, bytes };
        Channel { requests: ring(self.requests), responses: ring(self.responses) }
    }
}

impl Channel {
    /// The distance between the registers, and between the buffers, of consecutive rings.
    pub const RING_STRIDE: u32 = 0x1000;
    /// The device address of the first ring's registers: tail, head, then interrupt flag.
    pub const FIRST_REGISTER: u32 = 0x30D_0000;
    /// The device address of the first ring's buffer.
    pub const FIRST_BUFFER: u32 = 0x30A_0000;

    /// The channel whose number is `index`, which is below [`CHANNELS`].
    pub const fn numbered(index: u8) -> Self {
        const fn ring(index: u32) -> Ring {
            let offset = index.wrapping_mul(Channel::RING_STRIDE);
            let tail = Channel::FIRST_REGISTER.wrapping_add(offset);
            let buffer = Channel::FIRST_BUFFER.wrapping_add(offset);
            Ring { head: tail.wrapping_add(4), tail, buffer, bytes: Channel::RING_STRIDE }
        }
        let first = (index as u32) << 1;
        Self { requests: ring(first), responses: ring(first | 1) }
    }

    /// The register that is non-zero when a response has been sent. No further interrupt is
    /// raised until the host has cleared it.
    pub const fn interrupt_flag(&self) -> u32 {
        self.responses.head.wrapping_add(4)
    }
}

/// Why a ring could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RingError {
    /// There is no room until the other side reads.
    #[error("the ring is full")]
    Full,
    /// A pointer is unaligned, past the end, or not where its owner left it.
    #[error("the ring's head {head:#x} or tail {tail:#x} is out of place")]
    BadPointer {
        /// The read offset.
        head: u32,
        /// The write offset.
        tail: u32,
    },
    /// A message's size is unaligned, or reaches past what was written.
    #[error("the message at ring offset {offset:#x} has the impossible size {bytes:#x}")]
    BadSize {
        /// Where the message starts.
        offset: u32,
        /// The size in its header.
        bytes: u32,
    },
}

impl Ring {
    /// Appends a message. The body is a whole number of words.
    pub fn send(
        self,
        memory: &mut impl RingMemory,
        id: u32,
        opcode: Opcode,
        body: &[u8],
    ) -> Result<(), RingError> {
        const FRAMING_VERSION: u32 = 1 << 16;
        let (head, tail) = self.pointers(memory)?;
        let bytes = u32::try_from(body.len()).unwrap_or(u32::MAX);
        let (words, []) = body.as_chunks::<4>() else {
            return Err(RingError::BadSize { offset: tail, bytes });
        };
        let total = bytes.saturating_add(HEADER_BYTES);
        // The last word stays free for a tombstone.
        let wraps = tail >= head && tail.saturating_add(total) >= self.bytes;
        let start = if wraps { 0 } else { tail };
        let end = start.saturating_add(total);
        if (wraps || tail < head) && end >= head {
            return Err(RingError::Full);
        }
        if wraps && tail < self.bytes {
            memory.store(self.buffer.wrapping_add(tail), TOMBSTONE);
        }
        let header = Header { bytes, size_and_version: bytes | FRAMING_VERSION, id, opcode };
        let header: [u32; 4] = transmute!(header);
        let words = header.into_iter().chain(words.iter().copied().map(u32::from_le_bytes));
        store_words(memory, self.buffer.wrapping_add(start), words);
        memory.store(self.tail, end);
        Ok(())
    }

    /// Takes the oldest message, if there is one. As much of its body as fits goes into `body`;
    /// the header has the true size.
    pub fn receive(
        self,
        memory: &mut impl RingMemory,
        body: &mut [u32],
    ) -> Result<Option<Header>, RingError> {
        let (mut head, tail) = self.pointers(memory)?;
        if head > tail
            && (head == self.bytes || memory.load(self.buffer.wrapping_add(head)) == TOMBSTONE)
        {
            head = 0;
        }
        if head == tail {
            return Ok(None);
        }
        let start = self.buffer.wrapping_add(head);
        let mut words = [0; 4];
        load_words(memory, start, &mut words);
        let header: Header = transmute!(words);
        let end = head.saturating_add(HEADER_BYTES).saturating_add(header.bytes);
        if !end.is_multiple_of(4) || end > if head < tail { tail } else { self.bytes } {
            return Err(RingError::BadSize { offset: head, bytes: header.bytes });
        }
        let body = body.iter_mut().take(header.bytes as usize / 4);
        load_words(memory, start.wrapping_add(HEADER_BYTES), body);
        memory.store(self.head, end);
        Ok(Some(header))
    }

    /// Drops every unread message, which is how a reader recovers from a corrupt ring.
    pub fn discard(self, memory: &mut impl RingMemory) {
        let tail = memory.load(self.tail);
        memory.store(self.head, tail);
    }

    fn pointers(self, memory: &mut impl RingMemory) -> Result<(u32, u32), RingError> {
        let (head, tail) = (memory.load(self.head), memory.load(self.tail));
        if head.max(tail) > self.bytes || !(head | tail).is_multiple_of(4) {
            return Err(RingError::BadPointer { head, tail });
        }
        Ok((head, tail))
    }
}

fn load_words<'a>(
    memory: &mut impl RingMemory,
    mut address: u32,
    words: impl IntoIterator<Item = &'a mut u32>,
) {
    for word in words {
        *word = memory.load(address);
        address = address.wrapping_add(4);
    }
}

fn store_words(
    memory: &mut impl RingMemory,
    mut address: u32,
    words: impl IntoIterator<Item = u32>,
) {
    for word in words {
        memory.store(address, word);
        address = address.wrapping_add(4);
    }
}
