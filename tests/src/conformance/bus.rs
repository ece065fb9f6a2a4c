//! What the suite asks of a device. It knows nothing else about it.

/// Words of host memory that [`Bus::host_memory`] must lend.
pub const HOST_WORDS: usize = 2 << 20;

/// An access that the device answered with a bus error, and its explanation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// The DMA channel that a task-completion token came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    /// Its tile's column.
    pub column: u8,
    /// Its tile's row.
    pub row: u8,
    /// Whether it is an MM2S channel rather than an S2MM one.
    pub mm2s: bool,
    /// Its number.
    pub channel: u8,
}

/// A Phoenix array, as its management processor sees it.
pub trait Bus {
    /// Puts every register in its reset state, zeroes the tiles' and the host's memory, and drops
    /// waiting tokens.
    fn reset(&mut self);

    /// Reads the word at `column << 25 | row << 20 | offset`.
    fn read(&mut self, address: u32) -> Result<u32, Refusal>;

    /// Writes the word at such an address.
    fn write(&mut self, address: u32, value: u32) -> Result<(), Refusal>;

    /// Lets at least `cycles` of the array's clock pass.
    fn wait(&mut self, cycles: u64);

    /// [`HOST_WORDS`] of memory that the interface tiles can reach.
    fn host_memory(&mut self) -> &mut [u32];

    /// The byte address at which they reach it. Nothing may be mapped right after it.
    fn host_address(&self) -> u64;

    /// The oldest token that has left an interface tile by its south port 0.
    fn take_token(&mut self) -> Option<Token>;
}

/// The PCI function, as its driver sees it. Addresses are the device's own, from `npu1_regs.c` in
/// amd/xdna-driver: BAR 0 begins at 0x3000000, BAR 2 at 0x3080000 and BAR 4 at 0x30C0000.
pub trait Function {
    /// Powers the device up afresh and starts its firmware.
    fn boot(&mut self);

    /// Reads a word of a BAR.
    fn read(&mut self, address: u32) -> u32;

    /// Writes a word of a BAR.
    fn write(&mut self, address: u32, value: u32);

    /// Gives the firmware time to do all that it can.
    fn settle(&mut self);
}
