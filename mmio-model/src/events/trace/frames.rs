//! The frames of a trace stream, as mlir-aie's parser reads them and a Phoenix writes them.

use std::collections::VecDeque;

const WORD_BITS: u32 = u32::BITS;

/// The most cycles between two frames, and the most repeats in one.
const LONGEST_GAP: u64 = (1 << 18) - 1;
pub(super) const MOST_REPEATS: u64 = (1 << 10) - 1;

/// What a frame is for, in its first bits.
mod code {
    pub const SINGLE: [(u64, u32); 3] = [(0b0, 1), (0b100, 3), (0b101, 3)];
    pub const MULTIPLE: [(u64, u32); 3] = [(0b1100, 4), (0b11_0100, 6), (0b11_0101, 6)];
    pub const ADDRESS: (u64, u32) = (0b11_0001, 6);
    pub const SHORT_REPEAT: (u64, u32) = (0b1110, 4);
    pub const LONG_REPEAT: (u64, u32) = (0b11_0110, 6);
    pub const START: (u64, u32) = (0b1_1110, 5);
    pub const FILLER: (u64, u32) = (0b1111_1110, 8);
    /// Stands for the longest gap.
    pub const SYNC: (u64, u32) = (0b1111_1111, 8);
}

/// Whole bytes, the first the most significant.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Frame {
    value: u64,
    bits: u32,
}

impl Frame {
    fn new((value, bits): (u64, u32)) -> Self {
        Self { value, bits }
    }

    fn then(self, value: u64, bits: u32) -> Self {
        Self { value: self.value << bits | value & ((1 << bits) - 1), bits: self.bits + bits }
    }

    /// The shortest frame for the events in `mask`, after `gap` cycles without any.
    fn timed(mask: u8, gap: u64) -> Self {
        let (size, bits) = match gap {
            0..16 => (0, 4),
            16..1024 => (1, 10),
            _ => (2, 18),
        };
        let events = match mask.is_power_of_two() {
            true => Self::new(code::SINGLE[size]).then(mask.trailing_zeros().into(), 3),
            false => Self::new(code::MULTIPLE[size]).then(mask.into(), 8),
        };
        events.then(gap, bits)
    }
}

/// Turns events into words. A frame never crosses from one word to the next.
#[derive(Default)]
pub(super) struct Encoder {
    pub words: VecDeque<u32>,
    partial: Frame,
    /// The last frame of events, and how often it has come again since it was written.
    last: Option<Frame>,
    repeats: u64,
}

impl Encoder {
    /// Opens a trace in `mode`, or takes it up again after an overrun.
    pub fn start(&mut self, mode: u32, timer: u64, after_overrun: bool) {
        self.end_run();
        self.end_word();
        let head = Frame::new(code::START).then(after_overrun.into(), 1).then(mode.into(), 2);
        let frame = head.then(timer, 56).value;
        self.words.extend([(frame >> WORD_BITS) as u32, frame as u32]);
    }

    /// Writes `cycles` cycles of the events in `mask`, which follow `gap` cycles without any.
    pub fn timed(&mut self, mask: u8, mut gap: u64, cycles: u64) {
        while gap > LONGEST_GAP {
            self.end_run();
            self.put(Frame::new(code::SYNC));
            gap -= LONGEST_GAP;
        }
        self.run(Frame::timed(mask, gap), 1);
        self.run(Frame::timed(mask, 0), cycles - 1);
    }

    /// Writes `cycles` cycles of the events in `mask`, at the program address `pc`.
    pub fn located(&mut self, mask: u8, pc: u32, cycles: u64) {
        self.run(Frame::new(code::ADDRESS).then(mask.into(), 8).then(pc.into(), 18), cycles);
    }

    /// Writes all that is held back, and fills up to a multiple of `words` words.
    pub fn flush(&mut self, words: usize) {
        self.end_run();
        while self.partial.bits > 0 || !self.words.len().is_multiple_of(words) {
            self.put(Frame::new(code::FILLER));
        }
    }

    fn run(&mut self, frame: Frame, mut count: u64) {
        if count > 0 && self.last != Some(frame) {
            self.end_run();
            self.put(frame);
            (self.last, count) = (Some(frame), count - 1);
        }
        self.repeats += count;
        while self.repeats >= MOST_REPEATS {
            self.put(Frame::new(code::LONG_REPEAT).then(MOST_REPEATS, 10));
            self.repeats -= MOST_REPEATS;
        }
    }

    fn end_run(&mut self) {
        self.last = None;
        match std::mem::take(&mut self.repeats) {
            0 => {}
            count @ ..16 => self.put(Frame::new(code::SHORT_REPEAT).then(count, 4)),
            count => self.put(Frame::new(code::LONG_REPEAT).then(count, 10)),
        }
    }

    fn end_word(&mut self) {
        while self.partial.bits > 0 {
            self.put(Frame::new(code::FILLER));
        }
    }

    fn put(&mut self, frame: Frame) {
        if self.partial.bits + frame.bits > WORD_BITS {
            self.end_word();
        }
        self.partial = self.partial.then(frame.value, frame.bits);
        if self.partial.bits == WORD_BITS {
            self.words.push_back(std::mem::take(&mut self.partial).value as u32);
        }
    }
}
