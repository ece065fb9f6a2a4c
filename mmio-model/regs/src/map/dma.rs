//! The registers of the DMA and of the locks.

use super::WORD;
use super::layout::{in_tile, layout};
use crate::fields::memory_tile;
use crate::{Channel, LockAction, LockOperand, TileKind};

/// A register of a tile's DMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DmaRegister {
    /// A word of a [`Descriptor`](crate::Descriptor).
    Descriptor {
        /// The descriptor's number.
        id: u8,
        /// The word within it.
        word: u8,
    },
    /// A [`ChannelControl`](crate::ChannelControl).
    Control(Channel),
    /// Takes a [`Task`](crate::Task).
    Queue(Channel),
    /// A [`ChannelStatus`](crate::ChannelStatus).
    Status(Channel),
    /// Words that this S2MM channel has written in its current transfer.
    WriteCount(u8),
    /// A read pops a [`FinishedTransfer`](crate::FinishedTransfer) of this S2MM channel.
    FinishedTransfer(u8),
    /// Chooses the channels that raise events. Memory tiles only.
    EventSelection,
}

/// A channel's control register is followed by its queue.
const CHANNEL_STRIDE: u32 = 2 * WORD;

/// From the control registers of the S2MM channels to those of the MM2S channels.
const fn control_stride(kind: TileKind) -> u32 {
    kind.channels() as u32 * CHANNEL_STRIDE
}

layout! {
    DmaRegister, kind: TileKind;
    [Descriptor { id, word }] at in_tile!(kind, memory, dma_bd0_0),
        for id in kind.descriptors(), by 8 * WORD,
        for word in kind.descriptor_words(), by WORD;
    [Queue(Channel { direction, index })]
        at in_tile!(kind, memory, dma_s2mm_0_task_queue, dma_s2mm_0_start_queue, dma_s2mm_0_start_queue),
        for direction in 2, by control_stride(kind),
        for index in kind.channels(), by CHANNEL_STRIDE;
    [Control(Channel { direction, index })] at in_tile!(kind, memory, dma_s2mm_0_ctrl),
        for direction in 2, by control_stride(kind),
        for index in kind.channels(), by CHANNEL_STRIDE;
    [Status(Channel { direction, index })] at in_tile!(kind, memory, dma_s2mm_status_0),
        for direction in 2,
            by in_tile!(kind, memory, dma_mm2s_status_0) - in_tile!(kind, memory, dma_s2mm_status_0),
        for index in kind.channels(), by WORD;
    [WriteCount(channel)] at in_tile!(kind, memory, dma_s2mm_current_write_count_0),
        for channel in kind.channels(), by WORD;
    [FinishedTransfer(channel)] at in_tile!(kind, memory, dma_s2mm_fot_count_fifo_pop_0),
        for channel in kind.channels(), by WORD;
    [EventSelection] at memory_tile::dma_event_channel_selection::OFFSET,
        if kind == TileKind::Memory;
}

/// A register of a tile's locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockRegister {
    /// The value of a lock.
    Value(u8),
    /// A read attempts the operation that its address spells, and gives 1 if it succeeded.
    Request(LockAction, LockOperand),
    /// The lock and the value that one set of lock events watches.
    EventSelection(u8),
    /// A word of 32 locks' overflow flags.
    Overflow(u8),
    /// A word of 32 locks' underflow flags.
    Underflow(u8),
}

/// A request's address has a word for each 7-bit value.
const REQUEST_VALUES: u32 = 128;

layout! {
    LockRegister, kind: TileKind;
    [Value(lock)] at in_tile!(kind, memory, lock0_value), for lock in kind.locks(), by 4 * WORD;
    [Request(action, LockOperand { lock, value })] at in_tile!(kind, memory, lock_request),
        for lock in kind.locks(), by 2 * REQUEST_VALUES * WORD,
        for action in 2, by REQUEST_VALUES * WORD,
        for value in REQUEST_VALUES, by WORD;
    [EventSelection(selector)] at in_tile!(kind, memory, locks_event_selection_0),
        for selector in kind.lock_selectors(), by WORD;
    [Overflow(word)] at in_tile!(kind, memory, locks_overflow, locks_overflow_0, locks_overflow),
        for word in kind.locks().div_ceil(32), by WORD;
    [Underflow(word)] at in_tile!(kind, memory, locks_underflow, locks_underflow_0, locks_underflow),
        for word in kind.locks().div_ceil(32), by WORD;
}
