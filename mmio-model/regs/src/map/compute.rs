//! The registers of a compute tile's core.

use super::WORD;
use super::layout::layout;
use crate::fields::core::*;

/// A register that controls or observes a core. [`fields::core`](crate::fields::core) has its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CoreRegister {
    /// Reset and enable.
    Control,
    /// Why the core stands still.
    Status,
    /// The events that enable and disable the core.
    EnableEvents,
    /// The event that resets the core.
    ResetEvent,
    /// `Debug_Control0`: halt and single step.
    DebugHalt,
    /// `Debug_Control1`: the events that halt, step and resume.
    DebugEvents,
    /// `Debug_Control2`: the stalls and PC events that halt.
    DebugConditions,
    /// Why a debug halt happened.
    DebugStatus,
    /// One of four program addresses that raise an event.
    PcEvent(u8),
    /// Whether an error has halted the core.
    ErrorHalt,
    /// The event that halts the core as an error.
    ErrorHaltEvent,
    /// Lets the core reach its tile's registers.
    ProcessorBus,
    /// `Accumulator_Control`: the directions of the cascade.
    Cascade,
}

layout! {
    CoreRegister, _context: ();
    [Control] at core_control::OFFSET;
    [Status] at core_status::OFFSET;
    [EnableEvents] at enable_events::OFFSET;
    [ResetEvent] at reset_event::OFFSET;
    [DebugHalt] at debug_control0::OFFSET;
    [DebugEvents] at debug_control1::OFFSET;
    [DebugConditions] at debug_control2::OFFSET;
    [DebugStatus] at debug_status::OFFSET;
    [PcEvent(index)] at pc_event0::OFFSET, for index in 4, by WORD;
    [ErrorHalt] at error_halt_control::OFFSET;
    [ErrorHaltEvent] at error_halt_event::OFFSET;
    [ProcessorBus] at core_processor_bus::OFFSET;
    [Cascade] at accumulator_control::OFFSET;
}

/// A word of one of a core's own registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileRegister {
    /// A word of an accumulator, `cm0` to `cm8`.
    Accumulator {
        /// The accumulator's number.
        index: u8,
        /// `amll`, `amlh`, `amhl` or `amhh`, from 0 to 3.
        quarter: u8,
        /// From 0 to 7.
        word: u8,
    },
    /// A word of a vector register, `x0` to `x11`.
    Vector {
        /// The register's number.
        index: u8,
        /// 0 for `wl`, 1 for `wh`.
        half: u8,
        /// From 0 to 7.
        word: u8,
    },
    /// A word of a mask register, `q0` to `q3`.
    Q {
        /// The register's number.
        index: u8,
        /// From 0 to 3.
        word: u8,
    },
    /// A general register.
    R(u8),
    /// A pointer modifier.
    M(u8),
    /// A dimension's size.
    Dn(u8),
    /// A dimension's stride.
    Dj(u8),
    /// A dimension's count.
    Dc(u8),
    /// A pointer.
    P(u8),
    /// A shift amount.
    S(u8),
    /// The program counter.
    Pc,
    /// The fetch counter.
    Fc,
    /// The stack pointer.
    Sp,
    /// The link register.
    Lr,
    /// The hardware loop's start.
    Ls,
    /// The hardware loop's end.
    Le,
    /// The hardware loop's count.
    Lc,
    /// The control registers, packed.
    Cr,
    /// The status registers, packed.
    Sr,
    /// The decompression pointer.
    Dp,
}

/// Each register takes 128 bits of address space, however narrow it is.
const ENTRY: u32 = 4 * WORD;

layout! {
    FileRegister, _context: ();
    [Accumulator { index, quarter, word }] at core_amll0_part1::OFFSET,
        for index in 9, by 8 * ENTRY, for quarter in 4, by 2 * ENTRY, for word in 8, by WORD;
    [Vector { index, half, word }] at core_wl0_part1::OFFSET,
        for index in 12, by 4 * ENTRY, for half in 2, by 2 * ENTRY, for word in 8, by WORD;
    [Q { index, word }] at core_q0::OFFSET, for index in 4, by ENTRY, for word in 4, by WORD;
    [R(index)] at core_r0::OFFSET, for index in 32, by ENTRY;
    [M(index)] at core_m0::OFFSET, for index in 8, by ENTRY;
    [Dn(index)] at core_dn0::OFFSET, for index in 8, by ENTRY;
    [Dj(index)] at core_dj0::OFFSET, for index in 8, by ENTRY;
    [Dc(index)] at core_dc0::OFFSET, for index in 8, by ENTRY;
    [P(index)] at core_p0::OFFSET, for index in 8, by ENTRY;
    [S(index)] at core_s0::OFFSET, for index in 4, by ENTRY;
    [Pc] at core_pc::OFFSET;
    [Fc] at core_fc::OFFSET;
    [Sp] at core_sp::OFFSET;
    [Lr] at core_lr::OFFSET;
    [Ls] at core_ls::OFFSET;
    [Le] at core_le::OFFSET;
    [Lc] at core_lc::OFFSET;
    [Cr] at core_cr::OFFSET;
    [Sr] at core_sr::OFFSET;
    [Dp] at core_dp::OFFSET;
}
