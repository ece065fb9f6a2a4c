//! What the bare-metal image has beside the [`Bus`](crate::Bus): its memories, and the registers
//! of the microcontroller itself. Linked in, the firmware needs none of this.

use core::ops::Range;

/// The read-only memory, at whose start the processor leaves reset.
pub const ROM: Range<u32> = 0x8000_0000..0x8002_0000;
/// The memory for variables and the stack.
pub const RAM: Range<u32> = 0x8002_0000..0x8004_0000;

/// A register of the microcontroller, by its address. All are write-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// Stalls the processor for this many array cycles.
    Delay = 0x0310_1000,
    /// The low half of the time at which the next `wfi` ends at the latest.
    AlarmLow = 0x0310_1004,
    /// Its high half, which arms the alarm. Without one, `wfi` waits for the host.
    AlarmHigh = 0x0310_1008,
    /// Feeds the watchdog, as `wfi` does too.
    Watchdog = 0x0310_100C,
    /// Appends a byte to a defmt frame.
    LogByte = 0x0310_1010,
    /// Ends the frame.
    LogEnd = 0x0310_1014,
    /// Appends a word to an [`Event`](crate::Event)'s record, from which the board makes diagnoses.
    EventWord = 0x0310_1018,
    /// Ends the record.
    EventEnd = 0x0310_101C,
}

impl Register {
    /// The register at a bus address.
    #[inline]
    pub fn decode(address: u32) -> Option<Self> {
        use Register::*;
        let all = [Delay, AlarmLow, AlarmHigh, Watchdog, LogByte, LogEnd, EventWord, EventEnd];
        let candidate = all.get(address.wrapping_sub(Delay as u32) as usize / 4);
        candidate.copied().filter(|&register| register as u32 == address)
    }
}
