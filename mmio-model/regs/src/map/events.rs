//! The registers of each module's events, timer, counters and trace, and of the interrupts.

use super::WORD;
use super::layout::layout;
use crate::events::BROADCAST_LINES;
use crate::fields::{core, memory, memory_tile, shim};
use crate::{Module, Side};

/// One of the two broadcast switches of an interface or memory tile. Each module of a compute
/// tile has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BroadcastSwitch {
    /// The western one.
    A,
    /// The eastern one.
    B,
}

/// The three registers through which a mask of blocked broadcast lines is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MaskAccess {
    /// Writing 1 sets a bit.
    Set,
    /// Writing 1 clears a bit.
    Clear,
    /// Reads the mask.
    Value,
}

/// A register of a module's events, timer, performance counters or trace unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventRegister {
    /// Raises the event that is written.
    Generate,
    /// A word of 32 events' sticky flags.
    Status(u8),
    /// The members that raise one of [`Module::groups`].
    GroupEnable(u8),
    /// The event that drives a broadcast line.
    Broadcast(u8),
    /// The lines that a switch does not pass on to one side.
    Block(BroadcastSwitch, Side, MaskAccess),
    /// The four events that combos combine.
    ComboInputs,
    /// How they combine them.
    ComboControl,
    /// The events and the edges of the two edge detectors.
    EdgeControl,
    /// Resets the timer, at once or on an event.
    TimerControl,
    /// The low (0) or high (1) word of the time that raises an event.
    TimerTrigger(u8),
    /// The low (0) or high (1) word of the timer.
    Timer(u8),
    /// The events that start and stop a pair of counters.
    CounterStartStop(u8),
    /// The events that reset the counters.
    CounterReset,
    /// A counter's value.
    Counter(u8),
    /// The value at which a counter raises its event.
    CounterEventValue(u8),
    /// `Trace_Control0`: the events that start and stop tracing, and its mode.
    TraceControl,
    /// `Trace_Control1`: the header of trace packets.
    TracePacket,
    /// The state of the trace unit.
    TraceStatus,
    /// Four of the eight events that are traced.
    TraceEvents(u8),
    /// An address in data memory, and the accesses to it that raise an event.
    Watchpoint(u8),
}

/// The offset of a register in whichever module `$module` is. Give four names (core, memory,
/// memory tile, interface) where they differ.
macro_rules! in_module {
    ($module:expr, $name:ident) => {
        in_module!($module, $name, $name, $name, $name)
    };
    ($module:expr, $core:ident, $memory:ident, $memory_tile:ident, $shim:ident) => {
        $module.select(
            core::$core::OFFSET,
            memory::$memory::OFFSET,
            memory_tile::$memory_tile::OFFSET,
            shim::$shim::OFFSET,
        )
    };
}

layout! {
    EventRegister, module: Module;
    [Generate] at in_module!(module, event_generate);
    [Status(word)] at in_module!(module, event_status0), for word in module.status_words(), by WORD;
    [GroupEnable(group)] at in_module!(module, event_group_0_enable),
        for group in module.groups().len(), by WORD;
    [Broadcast(line)]
        at in_module!(module, event_broadcast0, event_broadcast0, event_broadcast0, event_broadcast0_a),
        for line in BROADCAST_LINES, by WORD;
    [Block(switch, side, access)]
        at in_module!(module, event_broadcast_block_south_set, event_broadcast_block_south_set,
            event_broadcast_a_block_south_set, event_broadcast_a_block_south_set),
        for switch in module.broadcast_switches(), by 16 * WORD,
        for side in 4, by 4 * WORD,
        for access in 3, by WORD;
    [ComboInputs] at in_module!(module, combo_event_inputs);
    [ComboControl] at in_module!(module, combo_event_control);
    [EdgeControl] at in_module!(module, edge_detection_event_control);
    [TimerControl] at in_module!(module, timer_control);
    [TimerTrigger(half)] at in_module!(module, timer_trig_event_low_value), for half in 2, by WORD;
    [Timer(half)] at in_module!(module, timer_low), for half in 2, by WORD;
    [CounterStartStop(pair)]
        at in_module!(module, performance_control0, performance_control0, performance_control0,
            performance_ctrl0),
        for pair in module.counters() / 2, by WORD;
    [CounterReset]
        at in_module!(module, performance_control2, performance_control1, performance_control2,
            performance_ctrl1);
    [Counter(counter)] at in_module!(module, performance_counter0),
        for counter in module.counters(), by WORD;
    [CounterEventValue(counter)] at in_module!(module, performance_counter0_event_value),
        for counter in module.counters(), by WORD;
    [TraceControl] at in_module!(module, trace_control0);
    [TracePacket] at in_module!(module, trace_control1);
    [TraceStatus] at in_module!(module, trace_status);
    [TraceEvents(word)] at in_module!(module, trace_event0), for word in 2, by WORD;
    [Watchpoint(index)]
        at match module {
            Module::MemoryTile => memory_tile::watchpoint0::OFFSET,
            _ => memory::watchpoint0::OFFSET,
        },
        for index in module.watchpoints(), by WORD;
}

/// A register of an interface tile's interrupt controllers.
///
/// Each broadcast switch has a first-level controller. Its inputs are the 16 broadcast lines and
/// four chosen events, and its output is a broadcast line to the second-level controllers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InterruptRegister {
    /// The inputs that are enabled.
    FirstMask(BroadcastSwitch),
    /// Writing 1 enables an input.
    FirstEnable(BroadcastSwitch),
    /// Writing 1 disables an input.
    FirstDisable(BroadcastSwitch),
    /// The inputs that have been raised.
    FirstStatus(BroadcastSwitch),
    /// The line that the controller drives.
    FirstLine(BroadcastSwitch),
    /// The events that are inputs 16 to 19.
    FirstEvents(BroadcastSwitch),
    /// The broadcast lines from the north that the switch does not take.
    BlockNorth(BroadcastSwitch, MaskAccess),
    /// The lines that are enabled.
    SecondMask,
    /// Writing 1 enables a line.
    SecondEnable,
    /// Writing 1 disables a line.
    SecondDisable,
    /// The lines that have been raised.
    SecondStatus,
    /// Which of the four interrupts out of the array is driven.
    SecondOutput,
}

const FIRST_LEVEL: u32 = shim::interrupt_controller_1st_level_mask_b::OFFSET
    - shim::interrupt_controller_1st_level_mask_a::OFFSET;

layout! {
    InterruptRegister, _context: ();
    [FirstMask(switch)] at shim::interrupt_controller_1st_level_mask_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [FirstEnable(switch)] at shim::interrupt_controller_1st_level_enable_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [FirstDisable(switch)] at shim::interrupt_controller_1st_level_disable_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [FirstStatus(switch)] at shim::interrupt_controller_1st_level_status_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [FirstLine(switch)] at shim::interrupt_controller_1st_level_irq_no_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [FirstEvents(switch)] at shim::interrupt_controller_1st_level_irq_event_a::OFFSET,
        for switch in 2, by FIRST_LEVEL;
    [BlockNorth(switch, access)] at shim::interrupt_controller_1st_level_block_north_in_a_set::OFFSET,
        for switch in 2, by FIRST_LEVEL,
        for access in 3, by WORD;
    [SecondMask] at shim::interrupt_controller_2nd_level_mask::OFFSET;
    [SecondEnable] at shim::interrupt_controller_2nd_level_enable::OFFSET;
    [SecondDisable] at shim::interrupt_controller_2nd_level_disable::OFFSET;
    [SecondStatus] at shim::interrupt_controller_2nd_level_status::OFFSET;
    [SecondOutput] at shim::interrupt_controller_2nd_level_interrupt::OFFSET;
}
