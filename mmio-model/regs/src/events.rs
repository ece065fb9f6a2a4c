//! The events of each module: their numbers, names and groups.
//!
//! The numbers differ between modules, so code that serves every module asks the [`Module`].

use crate::{Direction, Field, Module, fields};

include!(concat!(env!("OUT_DIR"), "/events.rs"));

/// The event that never happens, in every module.
pub const NONE: u8 = core::NONE;
/// The event that happens in every cycle, in every module.
pub const TRUE: u8 = core::TRUE;
/// Happens when the timer is reset, in every module.
pub const TIMER_SYNC: u8 = core::TIMER_SYNC;
/// Happens when the timer reaches its trigger value, in every module.
pub const TIMER_VALUE_REACHED: u8 = core::TIMER_VALUE_REACHED;
/// Number of broadcast lines.
pub const BROADCAST_LINES: u8 = 16;

/// An event that happens whenever one of its enabled members does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// The group's own event.
    pub event: u8,
    /// The member that bit 0 of the enable register stands for. The others follow in order.
    pub first: u8,
    /// Number of members.
    pub members: u8,
}

impl Group {
    /// The bit of the enable register that stands for `event`, if that is a member.
    pub fn bit(self, event: u8) -> Option<u8> {
        event.checked_sub(self.first).filter(|&bit| bit < self.members)
    }
}

/// What a DMA channel reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DmaEvent {
    /// A task left the queue.
    StartTask,
    /// A descriptor's transfer ended.
    FinishedDescriptor,
    /// A task ended.
    FinishedTask,
    /// The channel waits for a lock.
    StalledLock,
    /// The channel waits for its stream: starvation for S2MM, back-pressure for MM2S.
    StalledStream,
    /// The channel waits for memory.
    StalledMemory,
}

/// What a watched lock reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockEvent {
    /// It was acquired at an exact value.
    AcquiredEqual,
    /// It was acquired at or above a value.
    AcquiredAtLeast,
    /// It was released.
    Released,
    /// It holds the selected value.
    EqualToValue,
}

/// What a watched stream port reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortEvent {
    /// No word is offered.
    Idle,
    /// A word passes.
    Running,
    /// A word is offered and not taken.
    Stalled,
    /// The last word of a packet passes.
    Tlast,
}

/// The constant `$name` of whichever module `$module` is.
macro_rules! in_module {
    ($module:expr, $name:ident) => {
        $module.select(core::$name, memory::$name, memory_tile::$name, shim::$name)
    };
}

impl Module {
    /// The name of `event`, or `None` if the number is reserved.
    pub fn event_name(self, event: u8) -> Option<&'static str> {
        let mut names = in_module!(self, NAMES).iter();
        names.find(|(number, _)| *number == event).map(|(_, name)| *name)
    }

    /// The groups, in the order of their enable registers.
    pub const fn groups(self) -> &'static [Group] {
        in_module!(self, GROUPS)
    }

    /// The field that holds an event's number in the lowest byte of a register.
    pub const fn event_field(self) -> Field {
        match self {
            Self::MemoryTile => fields::memory_tile::event_generate::EVENT,
            _ => fields::core::event_generate::EVENT,
        }
    }

    /// The group of error events. A core has a second one, [`core::GROUP_ERRORS_1`].
    pub const fn error_group_event(self) -> u8 {
        self.select(
            core::GROUP_ERRORS_0,
            memory::GROUP_ERRORS,
            memory_tile::GROUP_ERRORS,
            shim::GROUP_ERRORS,
        )
    }

    /// The event of a performance counter reaching its event value.
    pub const fn counter_event(self, counter: u8) -> u8 {
        in_module!(self, PERF_CNT_0) + counter
    }

    /// One of the four combo events.
    pub const fn combo_event(self, combo: u8) -> u8 {
        in_module!(self, COMBO_EVENT_0) + combo
    }

    /// The event of one of the two edge detectors.
    pub const fn edge_event(self, detector: u8) -> u8 {
        in_module!(self, EDGE_DETECTION_EVENT_0) + detector
    }

    /// The event of a broadcast line being raised.
    pub const fn broadcast_event(self, line: u8) -> u8 {
        in_module!(self, BROADCAST_0) + line
    }

    /// A user event. A compute tile's modules have four, the others two.
    pub const fn user_event(self, index: u8) -> u8 {
        in_module!(self, USER_EVENT_0) + index
    }
}

impl crate::TileKind {
    /// An event, in the [DMA's module](Self::dma_module), of channel 0 or 1. In a memory tile
    /// `index` counts the two selected channels instead.
    pub const fn dma_event(self, event: DmaEvent, direction: Direction, index: u8) -> u8 {
        let first = self.select(
            shim::DMA_S2MM_0_START_TASK,
            memory_tile::DMA_S2MM_SEL0_START_TASK,
            memory::DMA_S2MM_0_START_TASK,
        );
        first + 4 * event as u8 + 2 * direction as u8 + index
    }

    /// The error event, in the [DMA's module](Self::dma_module), of any channel.
    pub const fn dma_error_event(self, channel: crate::Channel) -> u8 {
        let direction = channel.direction as u8;
        match self {
            Self::Interface => shim::DMA_S2MM_ERROR + direction,
            Self::Memory => memory_tile::DMA_S2MM_ERROR + direction,
            Self::Compute => memory::DMA_S2MM_0_ERROR + 2 * direction + channel.index,
        }
    }

    /// An event, in the [DMA's module](Self::dma_module), of the lock that `selector` watches.
    pub const fn lock_event(self, event: LockEvent, selector: u8) -> u8 {
        let first = self.select(
            shim::LOCK_SEL0_ACQ_EQ,
            memory_tile::LOCK_SEL0_ACQ_EQ,
            memory::LOCK_SEL0_ACQ_EQ,
        );
        first + 4 * selector + event as u8
    }

    /// The event, in the [DMA's module](Self::dma_module), of a lock overflow or underflow.
    pub const fn lock_error_event(self) -> u8 {
        self.select(shim::LOCK_ERROR, memory_tile::LOCK_ERROR, memory::LOCK_ERROR)
    }

    /// An event, in the [switch's module](Self::switch_module), of the port that `selector` watches.
    pub const fn port_event(self, event: PortEvent, selector: u8) -> u8 {
        let first = self.select(shim::PORT_IDLE_0, memory_tile::PORT_IDLE_0, core::PORT_IDLE_0);
        first + 4 * selector + event as u8
    }

    /// The event, in the [switch's module](Self::switch_module), of a bad control packet.
    pub const fn control_packet_error_event(self) -> u8 {
        self.select(
            shim::CONTROL_PKT_ERROR,
            memory_tile::CONTROL_PKT_ERROR,
            core::CONTROL_PKT_ERROR,
        )
    }
}
