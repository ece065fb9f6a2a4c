//! The management channel's two rings, driven by the rules of `amdxdna_mailbox.c` in amd/xdna-driver.

use std::collections::VecDeque;

use super::bus::Function;

type Outcome<T = ()> = Result<T, String>;
type Check = fn(&mut Driver) -> Outcome;

pub const CHECKS: &[(&str, Check)] = &[
    ("an_answer_raises_the_interrupt_flag", an_answer_raises_the_interrupt_flag),
    ("both_rings_wrap_around", both_rings_wrap_around),
    ("a_full_ring_holds_the_firmware_back", a_full_ring_holds_the_firmware_back),
];

const FIRMWARE_ALIVE: u32 = 0x30B_F000;
const ANNOUNCEMENT_MAGIC: u32 = u32::from_le_bytes(*b"_NPU");
const TOMBSTONE: u32 = 0xDEAD_FACE;
const HEADER_BYTES: u32 = 16;

/// Requests that change nothing: the opcode, and the bytes in the body of the answer. The sizes
/// differ, so that the answers wrap at many offsets.
const QUERIES: [(u32, u32); 2] = [(0x301, 12), (0x108, 20)];

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(complaint()) }
}

/// The addresses of a ring's two pointers and of its storage, and its size.
#[derive(Clone, Copy)]
struct Ring {
    tail: u32,
    head: u32,
    buffer: u32,
    bytes: u32,
}

pub struct Driver<'a> {
    function: &'a mut dyn Function,
    requests: Ring,
    answers: Ring,
    sent: u32,
    /// The header that each answer still to come must have.
    awaited: VecDeque<[u32; 4]>,
    /// How often the request ring and the answer ring have wrapped.
    wraps: [u32; 2],
}

impl<'a> Driver<'a> {
    /// Boots the device and finds the channel that its firmware announces.
    pub fn attach(function: &'a mut dyn Function) -> Outcome<Self> {
        function.boot();
        function.settle();
        let announcement = function.read(FIRMWARE_ALIVE);
        require(announcement != 0, || "the firmware did not come alive".into())?;
        let mut word = |index: u32| function.read(announcement + 4 * index);
        require(word(8) == ANNOUNCEMENT_MAGIC, || "the announcement lacks its magic".into())?;
        let [requests, answers] = [0, 4].map(|at| Ring {
            tail: word(at),
            head: word(at + 1),
            buffer: word(at + 2),
            bytes: word(at + 3),
        });
        let sizes = [requests.bytes, answers.bytes];
        require(sizes.iter().all(|size| size.is_power_of_two()), || {
            format!("rings of {sizes:?} bytes")
        })?;
        function.write(FIRMWARE_ALIVE, 0);
        Ok(Self { function, requests, answers, sent: 0, awaited: VecDeque::new(), wraps: [0; 2] })
    }

    /// Sends the next query, unless the ring is full.
    fn send(&mut self) -> bool {
        let ring = self.requests;
        let (head, mut tail) = (self.function.read(ring.head), self.function.read(ring.tail));
        let (opcode, answer_bytes) = QUERIES[self.sent.count_ones() as usize % QUERIES.len()];
        let id = 0x1D00_0000 | (self.sent % 256);
        let header = |bytes: u32| [bytes, 1 << 16 | bytes, id, opcode];
        let message = [&header(4)[..], &[0]].concat();
        let size = 4 * message.len() as u32;

        let wraps = tail >= head && tail + size > ring.bytes - 4;
        let start = if wraps { 0 } else { tail };
        if (wraps || tail < head) && start + size >= head {
            return false;
        }
        if wraps {
            self.function.write(ring.buffer + tail, TOMBSTONE);
            self.wraps[0] += 1;
        }
        tail = start;
        for word in message {
            self.function.write(ring.buffer + tail, word);
            tail += 4;
        }
        self.function.write(ring.tail, tail);
        self.sent += 1;
        self.awaited.push_back(header(answer_bytes));
        true
    }

    /// Takes the next answer if there is one, and checks that it is the one awaited.
    fn receive(&mut self) -> Outcome<bool> {
        let ring = self.answers;
        let (mut head, tail) = (self.function.read(ring.head), self.function.read(ring.tail));
        require(tail <= ring.bytes && tail.is_multiple_of(4), || format!("the tail is {tail:#x}"))?;
        if head == tail {
            return Ok(false);
        }
        if head == ring.bytes || self.function.read(ring.buffer + head) == TOMBSTONE {
            require(head > tail, || format!("a tombstone at {head:#x} precedes the tail"))?;
            head = 0;
            self.wraps[1] += 1;
        }
        let [header @ .., status] =
            [0, 4, 8, 12, 16].map(|at| self.function.read(ring.buffer + head + at));
        let awaited = self.awaited.pop_front();
        require(Some(header) == awaited && status == 0, || {
            format!("at {head:#x} is {header:x?} with status {status:#x}, expected {awaited:x?}")
        })?;
        let end = head + HEADER_BYTES + header[0];
        let limit = if head < tail { tail } else { ring.bytes };
        require(end <= limit, || format!("the answer at {head:#x} reaches past {limit:#x}"))?;
        self.function.write(ring.head, end);
        Ok(true)
    }

    /// Takes answers for as long as they come, and expects that to be all of them.
    fn drain(&mut self) -> Outcome {
        self.function.settle();
        while self.receive()? {
            self.function.settle();
        }
        require(self.awaited.is_empty(), || {
            format!("{} requests are unanswered", self.awaited.len())
        })?;
        let [head, tail] =
            [self.requests.head, self.requests.tail].map(|at| self.function.read(at));
        require(head == tail, || format!("the firmware read to {head:#x}, not to {tail:#x}"))
    }
}

fn an_answer_raises_the_interrupt_flag(driver: &mut Driver) -> Outcome {
    let flag = driver.answers.head + 4;
    for _ in 0..2 {
        driver.function.write(flag, 0);
        driver.function.settle();
        require(driver.function.read(flag) == 0, || "the flag rose by itself".into())?;
        driver.send();
        driver.drain()?;
        require(driver.function.read(flag) != 0, || "the flag did not rise".into())?;
    }
    Ok(())
}

fn both_rings_wrap_around(driver: &mut Driver) -> Outcome {
    for burst in (1..=7).cycle() {
        for _ in 0..burst {
            require(driver.send(), || "the ring is full although it was just read".into())?;
        }
        driver.drain()?;
        if driver.wraps.iter().all(|&wraps| wraps >= 20) {
            break;
        }
    }
    Ok(())
}

/// Answers are longer than their requests, so their ring fills while the driver reads nothing.
fn a_full_ring_holds_the_firmware_back(driver: &mut Driver) -> Outcome {
    let most = (driver.requests.bytes + driver.answers.bytes) as usize / HEADER_BYTES as usize;
    for _ in 0..5 {
        while driver.send() {
            driver.function.settle();
            require(driver.awaited.len() < most, || {
                "more was answered than the ring holds".into()
            })?;
        }
        driver.drain()?;
    }
    Ok(())
}
