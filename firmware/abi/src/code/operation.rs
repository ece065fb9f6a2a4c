//! What programs ask the firmware to do.

use core::fmt;

use super::Span;

/// One operation of a PDI or of control code.
///
/// An `address` is `column << 25 | row << 20 | offset`. Columns count from the start of the
/// partition, and buffers from the kernel's first data argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Does nothing.
    Nop,
    /// Writes a register.
    Write {
        /// The register.
        address: u32,
        /// Its new value.
        value: u32,
    },
    /// Changes some bits of a register.
    MaskWrite {
        /// The register.
        address: u32,
        /// The bits to change.
        mask: u32,
        /// Their new value.
        value: u32,
    },
    /// Writes consecutive words.
    BlockWrite {
        /// Where the first goes.
        address: u32,
        /// The words, in the program's own source.
        data: Span,
    },
    /// Reads a register until some of its bits have a value.
    Poll {
        /// The register.
        address: u32,
        /// The bits to compare.
        mask: u32,
        /// The value awaited.
        value: u32,
    },
    /// Waits for task-completion tokens from named channels.
    WaitTokens(TokenWait),
    /// Waits for a number of task-completion tokens from any channels.
    WaitAnyTokens {
        /// How many.
        tokens: u8,
        /// How many columns, from the first, they may come from.
        columns: u8,
    },
    /// Replaces the 48-bit address in an interface tile's descriptor.
    Patch {
        /// Word 1 of the descriptor.
        address: u32,
        /// The buffer whose address is put there.
        buffer: u32,
        /// What is added to that address.
        addend: u64,
    },
    /// Writes a descriptor into interface tiles, adding a buffer's address to its own. Legacy only.
    WriteDescriptor {
        /// The first tile's column.
        column: u8,
        /// The number of tiles.
        columns: u8,
        /// The descriptor's number.
        descriptor: u8,
        /// The buffer whose address is added.
        buffer: u8,
        /// How many bytes further each column's address is than the one before.
        increment: u32,
        /// The descriptor.
        words: [u32; 8],
    },
    /// Marks a point at which another context may take over.
    Preempt {
        /// How much state would have to be saved.
        level: u8,
    },
    /// Loads an overlay.
    LoadPdi {
        /// The compiler's number for it.
        id: u16,
        /// The PDI's size.
        bytes: u32,
        /// The PDI's address, which the host fills in.
        pdi_address: u64,
    },
    /// Announces that the next operations load program memory.
    LoadProgram {
        /// The compiler's number for the program.
        id: u32,
        /// How many operations do so.
        operations: u32,
    },
    /// Copies the state table from host memory.
    CreateScratchpad {
        /// The table's size.
        bytes: u32,
        /// Its address, which the host fills in.
        host_address: u64,
    },
    /// Replaces an entry of the state table by a function of it.
    UpdateState(StateUpdate),
    /// Adds a function of an entry of the state table to a 48-bit address in two registers.
    UpdateRegister {
        /// The first of the registers.
        address: u32,
        /// What is added.
        update: StateUpdate,
    },
    /// Copies the state table back to host memory.
    StoreScratchpad,
    /// Appends the values of registers to the debug buffer.
    ReadRegisters {
        /// Their addresses, two words each, in the program's own source.
        addresses: Span,
    },
    /// Appends an id and the time to the debug buffer.
    RecordTimer {
        /// The id.
        id: u32,
    },
}

/// The direction of a DMA channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From a stream to memory.
    S2mm,
    /// From memory to a stream.
    Mm2s,
}

/// A wait for one token from the same channel of each tile in a rectangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenWait {
    /// The first column.
    pub column: u8,
    /// The first row.
    pub row: u8,
    /// The number of columns.
    pub columns: u8,
    /// The number of rows.
    pub rows: u8,
    /// The channel's direction.
    pub direction: Direction,
    /// The channel's number.
    pub channel: u8,
}

impl TokenWait {
    /// Reads the two words that legacy code and transactions share.
    pub(super) fn from_words([first, second]: [u32; 2]) -> Self {
        let [direction, row, column, _] = first.to_le_bytes();
        let [_, rows, columns, channel] = second.to_le_bytes();
        let direction = if direction & 1 == 0 { Direction::S2mm } else { Direction::Mm2s };
        Self { column, row, columns, rows, direction, channel }
    }

    pub(super) fn to_words(self) -> [u32; 2] {
        let direction = u8::from(self.direction == Direction::Mm2s);
        [[direction, self.row, self.column, 0], [0, self.rows, self.columns, self.channel]]
            .map(u32::from_le_bytes)
    }
}

/// A function of one entry of the state table. The fields are the entry's index and an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateUpdate {
    /// The entry times the operand.
    Multiply(u8, u32),
    /// The entry plus the operand.
    Add(u8, u32),
    /// The entry less the operand.
    Subtract(u8, u32),
}

impl StateUpdate {
    /// The index of the entry.
    pub fn entry(self) -> u8 {
        let (Self::Multiply(entry, _) | Self::Add(entry, _) | Self::Subtract(entry, _)) = self;
        entry
    }

    /// The result for an entry that holds `state`.
    pub fn apply(self, state: u32) -> u64 {
        let state = u64::from(state);
        match self {
            Self::Multiply(_, operand) => state.wrapping_mul(operand.into()),
            Self::Add(_, operand) => state.wrapping_add(operand.into()),
            Self::Subtract(_, operand) => state.wrapping_sub(operand.into()),
        }
    }
}

impl fmt::Display for StateUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Multiply(entry, operand) => write!(f, "state[{entry}] * {operand}"),
            Self::Add(entry, operand) => write!(f, "state[{entry}] + {operand}"),
            Self::Subtract(entry, operand) => write!(f, "state[{entry}] - {operand}"),
        }
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::S2mm => "S2MM",
            Self::Mm2s => "MM2S",
        })
    }
}

/// Shows an array address as a tile and an offset.
struct Place(u32);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x} of tile ({}, {})", self.0 & 0xF_FFFF, self.0 >> 25, self.0 >> 20 & 0x1F)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nop => write!(f, "no-op"),
            Self::Write { address, value } => write!(f, "write {value:#x} to {}", Place(address)),
            Self::MaskWrite { address, mask, value } => {
                write!(f, "write {value:#x} under mask {mask:#x} to {}", Place(address))
            }
            Self::BlockWrite { address, data } => {
                write!(f, "write {} words to {}", data.len, Place(address))
            }
            Self::Poll { address, mask, value } => {
                write!(f, "poll {} for {value:#x} under mask {mask:#x}", Place(address))
            }
            Self::WaitTokens(TokenWait { column, row, columns, rows, direction, channel }) => {
                write!(f, "wait for a token from {direction} {channel} of ")?;
                if columns > 1 || rows > 1 {
                    write!(f, "each of {columns} x {rows} tiles from ")?;
                }
                write!(f, "tile ({column}, {row})")
            }
            Self::WaitAnyTokens { tokens, columns } => {
                write!(f, "wait for {tokens} tokens from {columns} columns")
            }
            Self::Patch { address, buffer, addend } => {
                write!(f, "patch {} with buffer {buffer} + {addend:#x}", Place(address))
            }
            Self::WriteDescriptor { column, descriptor, buffer, words, .. } => {
                let [length, offset, ..] = words;
                write!(f, "write descriptor {descriptor} of tile ({column}, 0): ")?;
                write!(f, "{length} words at buffer {buffer} + {offset:#x}")
            }
            Self::Preempt { level } => write!(f, "preemption point of level {level}"),
            Self::LoadPdi { id, bytes, pdi_address } => {
                write!(f, "load PDI {id}, {bytes} bytes at {pdi_address:#x}")
            }
            Self::LoadProgram { id, operations } => {
                write!(f, "load program {id} in the next {operations} operations")
            }
            Self::CreateScratchpad { bytes, host_address } => {
                write!(f, "create a scratchpad of {bytes} bytes at {host_address:#x}")
            }
            Self::UpdateState(update) => write!(f, "set state[{}] to {update}", update.entry()),
            Self::UpdateRegister { address, update } => {
                write!(f, "add {update} to {}", Place(address))
            }
            Self::StoreScratchpad => write!(f, "store the scratchpad"),
            Self::ReadRegisters { addresses } => write!(f, "read {} registers", addresses.len / 2),
            Self::RecordTimer { id } => write!(f, "record the timer as {id}"),
        }
    }
}
