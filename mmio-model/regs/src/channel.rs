//! DMA channels and the contents of their control, queue and status registers.
//!
//! A field sits at the same place in every kind of tile that has it, so the memory tile's
//! registers, whose fields are the widest, describe all three.

use core::fmt;

use crate::fields::memory_tile::{
    dma_s2mm_0_ctrl as control, dma_s2mm_0_start_queue as queue,
    dma_s2mm_fot_count_fifo_pop_0 as finished, dma_s2mm_status_0 as status,
};
use crate::fields::{memory, shim};
use crate::{Field, TileKind};

/// Which way a channel moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// From a stream into memory.
    S2mm,
    /// From memory onto a stream.
    Mm2s,
}

impl Direction {
    /// Both directions, in register order.
    pub const ALL: [Self; 2] = [Self::S2mm, Self::Mm2s];
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["S2MM", "MM2S"][*self as usize])
    }
}

/// One of a tile's DMA channels. It prints as `S2MM 0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel {
    /// Which way it moves data.
    pub direction: Direction,
    /// Its number among the channels of that direction.
    pub index: u8,
}

impl Channel {
    /// Number of tasks that can wait in a channel's queue.
    pub const QUEUE_DEPTH: usize = 4;

    /// A channel from a stream into memory.
    pub const fn s2mm(index: u8) -> Self {
        Self { direction: Direction::S2mm, index }
    }

    /// A channel from memory onto a stream.
    pub const fn mm2s(index: u8) -> Self {
        Self { direction: Direction::Mm2s, index }
    }

    /// Every channel of a kind of tile, S2MM first.
    pub fn all(kind: TileKind) -> impl Iterator<Item = Self> {
        (0..kind.channels()).map(Self::s2mm).chain((0..kind.channels()).map(Self::mm2s))
    }

    /// The position of this channel in [`all`](Self::all).
    pub const fn position(self, kind: TileKind) -> usize {
        self.direction as usize * kind.channels() as usize + self.index as usize
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.direction, self.index)
    }
}

/// Whether TLAST ends an S2MM transfer, and where the count of its words then goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishOnTlast {
    /// A transfer ends at its descriptor's length.
    #[default]
    Disabled,
    /// The count is dropped.
    NoCounts,
    /// The counts travel with the task's token.
    CountsWithTokens,
    /// The counts queue up, to be read as [`FinishedTransfer`]s.
    CountsInRegister,
}

/// A channel's control register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChannelControl {
    /// Holds the channel in reset. Not in interface tiles.
    pub reset: bool,
    /// Pauses requests to host memory. Interface tiles only.
    pub pause_memory: bool,
    /// Pauses the stream. Interface tiles only.
    pub pause_stream: bool,
    /// Each packet's header names the descriptor that receives it. S2MM only.
    pub out_of_order: bool,
    /// Lets descriptors compress (MM2S) or decompress (S2MM). Not in interface tiles.
    pub compression: bool,
    /// The packet id that the channel's tokens carry.
    pub controller_id: u8,
    /// S2MM only.
    pub finish_on_tlast: FinishOnTlast,
}

impl ChannelControl {
    /// The fields for reset, pausing memory, pausing the stream and compression.
    const fn fields_of(kind: TileKind) -> [Field; 4] {
        use shim::dma_s2mm_0_ctrl::{PAUSE_MEM, PAUSE_STREAM};
        match kind {
            TileKind::Interface => [Field::ABSENT, PAUSE_MEM, PAUSE_STREAM, Field::ABSENT],
            _ => [control::RESET, Field::ABSENT, Field::ABSENT, control::DECOMPRESSION_ENABLE],
        }
    }

    /// Reads the register of a channel that goes in `direction`.
    pub fn decode(kind: TileKind, direction: Direction, word: u32) -> Self {
        let [reset, pause_memory, pause_stream, compression] =
            Self::fields_of(kind).map(|field| field.is_set(word));
        let s2mm_only = if direction == Direction::S2mm { word } else { 0 };
        Self {
            reset,
            pause_memory,
            pause_stream,
            out_of_order: control::ENABLE_OUT_OF_ORDER.is_set(s2mm_only),
            compression,
            controller_id: control::CONTROLLER_ID.get(word) as u8,
            finish_on_tlast: match control::FOT_MODE.get(s2mm_only) {
                0 => FinishOnTlast::Disabled,
                1 => FinishOnTlast::NoCounts,
                2 => FinishOnTlast::CountsWithTokens,
                _ => FinishOnTlast::CountsInRegister,
            },
        }
    }

    /// The register's value, without what `kind` lacks.
    pub const fn encode(self, kind: TileKind) -> u32 {
        let [reset, pause_memory, pause_stream, compression] = Self::fields_of(kind);
        reset.flag(self.reset)
            | pause_memory.flag(self.pause_memory)
            | pause_stream.flag(self.pause_stream)
            | compression.flag(self.compression)
            | control::ENABLE_OUT_OF_ORDER.flag(self.out_of_order)
            | control::CONTROLLER_ID.place(self.controller_id as u32)
            | control::FOT_MODE.place(self.finish_on_tlast as u32)
    }
}

/// What a write to a channel's queue asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// The first descriptor of the chain.
    pub descriptor: u8,
    /// How many times the chain runs after the first.
    pub repeats: u8,
    /// Whether a token is issued at the end.
    pub token: bool,
}

impl Task {
    /// Reads a word written to the queue.
    pub const fn decode(kind: TileKind, word: u32) -> Self {
        let descriptor = match kind {
            TileKind::Memory => queue::START_BD_ID,
            _ => memory::dma_s2mm_0_start_queue::START_BD_ID,
        };
        Self {
            descriptor: descriptor.get(word) as u8,
            repeats: queue::REPEAT_COUNT.get(word) as u8,
            token: queue::ENABLE_TOKEN_ISSUE.is_set(word),
        }
    }

    /// The word to write to the queue.
    pub const fn encode(self) -> u32 {
        queue::START_BD_ID.place(self.descriptor as u32)
            | queue::REPEAT_COUNT.place(self.repeats as u32)
            | queue::ENABLE_TOKEN_ISSUE.flag(self.token)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "descriptor {}", self.descriptor)?;
        if self.repeats > 0 {
            write!(f, ", {} times", u32::from(self.repeats) + 1)?;
        }
        if self.token {
            f.write_str(", with a token")?;
        }
        Ok(())
    }
}

bitflags::bitflags! {
    /// The single bits of a channel's status register.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ChannelFlags: u32 {
        /// Waiting to acquire a lock.
        const STALLED_ACQUIRE = status::STALLED_LOCK_ACQ.mask();
        /// Waiting to release a lock.
        const STALLED_RELEASE = status::STALLED_LOCK_REL.mask();
        /// Waiting for the stream to give or take a word.
        const STALLED_STREAM = status::STALLED_STREAM_STARVATION.mask();
        /// Waiting to hand over a token or a count.
        const STALLED_TOKEN = status::STALLED_TCT_OR_COUNT_FIFO_FULL.mask();
        /// A descriptor named a lock out of reach. Memory tiles only.
        const LOCK_UNAVAILABLE = status::ERROR_LOCK_ACCESS_TO_UNAVAILABLE.mask();
        /// A descriptor named memory out of reach. Memory tiles only.
        const MEMORY_UNAVAILABLE = status::ERROR_DM_ACCESS_TO_UNAVAILABLE.mask();
        /// The channel was sent to a descriptor that it cannot load.
        const DESCRIPTOR_UNAVAILABLE = status::ERROR_BD_UNAVAILABLE.mask();
        /// The channel loaded a descriptor that is not marked valid.
        const DESCRIPTOR_INVALID = status::ERROR_BD_INVALID.mask();
        /// A descriptor's length was reached before TLAST.
        const LENGTH_EXCEEDED = status::ERROR_FOT_LENGTH_EXCEEDED.mask();
        /// A task made more counts than can wait for its token.
        const TOO_MANY_COUNTS = status::ERROR_FOT_BDS_PER_TASK.mask();
        /// Nothing answered at a host address. Interface tiles only; write 1 to clear.
        const HOST_DECODE_ERROR = shim::dma_s2mm_status_0::AXI_MM_DECODE_ERROR.mask();
        /// Host memory refused an access. Interface tiles only; write 1 to clear.
        const HOST_SLAVE_ERROR = shim::dma_s2mm_status_0::AXI_MM_SLAVE_ERROR.mask();
        /// A task was written to a full queue; write 1 to clear.
        const QUEUE_OVERFLOW = status::TASK_QUEUE_OVERFLOW.mask();
        /// A task is running or queued.
        const RUNNING = status::CHANNEL_RUNNING.mask();
    }
}

/// The state of a channel's controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelState {
    /// It has no task.
    #[default]
    Idle,
    /// It is loading a task.
    Starting,
    /// It is working through a task.
    Running,
}

/// A channel's status register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChannelStatus {
    /// The controller's state.
    pub state: ChannelState,
    /// Stalls and errors.
    pub flags: ChannelFlags,
    /// Number of tasks in the queue.
    pub queued: u8,
    /// The descriptor in use.
    pub descriptor: u8,
}

impl ChannelStatus {
    /// Reads the register.
    pub const fn decode(word: u32) -> Self {
        Self {
            state: match status::STATUS.get(word) {
                0 => ChannelState::Idle,
                1 => ChannelState::Starting,
                _ => ChannelState::Running,
            },
            flags: ChannelFlags::from_bits_truncate(word),
            queued: status::TASK_QUEUE_SIZE.get(word) as u8,
            descriptor: status::CUR_BD.get(word) as u8,
        }
    }

    /// The register's value.
    pub const fn encode(self) -> u32 {
        status::STATUS.place(self.state as u32)
            | self.flags.bits()
            | status::TASK_QUEUE_SIZE.place(self.queued as u32)
            | status::CUR_BD.place(self.descriptor as u32)
    }
}

/// The record of a transfer that TLAST ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FinishedTransfer {
    /// The descriptor that it used.
    pub descriptor: u8,
    /// Words written to memory.
    pub words: u32,
    /// Whether it ended its task.
    pub last_in_task: bool,
}

impl FinishedTransfer {
    /// The value of the count register when it pops this record. When empty, it reads zero.
    pub const fn encode(self) -> u32 {
        finished::VALID.mask()
            | finished::LAST_IN_TASK.flag(self.last_in_task)
            | finished::BD_ID.place(self.descriptor as u32)
            | finished::WRITE_COUNT.place(self.words)
    }
}
