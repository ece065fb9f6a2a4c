//! What the microcontroller sees of the device.
//!
//! AMD does not publish this side, so the management block is Bennu's own; `docs/firmware.md`
//! describes it. The SRAM and the mailbox registers appear at the device addresses that the host
//! knows them by, and the array in a window of its own.

use core::ops::Range;

use crate::{Channel, Direction, Field, Module, TileCoord};

/// The addresses of the management block.
pub const BLOCK: Range<u32> = 0x0310_0000..0x0310_1000;
/// The addresses of the array. An array address counts from the start of this window.
pub const ARRAY_WINDOW: Range<u32> = 0x4000_0000..0x5000_0000;
/// The number of partitions, each with its own bank of [`PartitionRegister`]s.
pub const PARTITIONS: usize = 6;

const FIRST_BANK: u32 = 0x100;
const BANK_BYTES: u32 = 0x40;

/// Declares an enumeration of offsets or of a register's values, with its decoder.
macro_rules! numbered {
    (
        $(#[$doc:meta])*
        $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $number:literal,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant = $number,)* }

        impl $name {
            /// The variant with this number, if there is one.
            pub const fn decode(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

numbered! {
    /// A register that the block has once.
    GlobalRegister {
        /// Reads [`Pending`].
        Pending = 0x00,
        /// Reads the low half of the time in array cycles, and latches the high half.
        TimeLow = 0x04,
        /// Reads the latched high half of the time.
        TimeHigh = 0x08,
        /// Reads 1 if an access to the array or to host memory has failed since it was last read.
        BusError = 0x0C,
        /// Pops a [`TokenRecord`].
        Token = 0x10,
        /// Pops an [`ErrorRecord`].
        Error = 0x14,
        /// Selects the address space of `HostData`.
        HostPasid = 0x20,
        /// The low half of the host address of `HostData`.
        HostAddressLow = 0x24,
        /// Its high half.
        HostAddressHigh = 0x28,
        /// Reads or writes a word of host memory, and steps the address to the next.
        HostData = 0x2C,
    }
}

numbered! {
    /// A register of one partition's bank.
    PartitionRegister {
        /// Its first column.
        FirstColumn = 0x00,
        /// Its number of columns.
        Columns = 0x04,
        /// The address space in which its interface tiles reach host memory.
        Pasid = 0x08,
        /// Takes a [`Control`].
        Control = 0x0C,
        /// Reads an [`Activity`].
        Activity = 0x10,
        /// Reads the [`FaultKind`] that has stopped one of its tiles, or 0.
        Fault = 0x14,
        /// Reads the low half of the cycles that a command may take.
        BudgetLow = 0x18,
        /// Reads their high half.
        BudgetHigh = 0x1C,
        /// The id of the message being served, which labels its measurements.
        Tag = 0x20,
        /// Takes a [`Mark`].
        Mark = 0x24,
        /// Takes the number of the operation in hand, by which diagnoses and findings name it.
        Operation = 0x28,
        /// Takes the low half of the host address of the control code that is about to run.
        CodeLow = 0x2C,
        /// Takes its high half.
        CodeHigh = 0x30,
        /// Takes the length of that code in words, and starts the command.
        CodeWords = 0x34,
    }
}

numbered! {
    /// What can be done to a partition's columns.
    Control {
        /// Puts them as at power-on: empty, isolated and without a clock.
        Reset = 1,
        /// Starts their clocks, and lifts the isolation between them.
        Open = 2,
        /// Resets them and gives them up, with the partition's budget and measurements.
        Release = 3,
    }
}

numbered! {
    /// Whether anything in a partition can still change.
    Activity {
        /// Something is running or on its way.
        Working = 0,
        /// Only cores run, in loops that nothing in the array can end.
        Spinning = 1,
        /// Everything waits.
        Blocked = 2,
    }
}

numbered! {
    /// The part of a tile that has faulted.
    FaultKind {
        /// A core.
        Core = 1,
        /// A DMA channel.
        Dma = 2,
        /// Anything else.
        Other = 3,
    }
}

numbered! {
    /// A point in serving a message. The block measures time and bundles between them.
    Mark {
        /// The message has been taken.
        Begin = 1,
        /// An overlay starts to load.
        Loading = 2,
        /// The overlay is loaded and its cores have had their head start.
        Loaded = 3,
        /// The message has succeeded.
        Done = 4,
        /// The message has failed. The block records the fault and who waits on what.
        Failed = 5,
    }
}

/// A register of the management block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagementRegister {
    /// One that exists once.
    Global(GlobalRegister),
    /// One of the bank of the partition with this number.
    Partition(u8, PartitionRegister),
}

impl ManagementRegister {
    /// The register at a bus address.
    #[inline]
    pub fn decode(address: u32) -> Option<Self> {
        let offset = address.checked_sub(BLOCK.start)?;
        let Some(in_banks) = offset.checked_sub(FIRST_BANK) else {
            return GlobalRegister::decode(offset).map(Self::Global);
        };
        let bank = in_banks / BANK_BYTES;
        let register = PartitionRegister::decode(in_banks % BANK_BYTES)?;
        (bank < PARTITIONS as u32).then_some(Self::Partition(bank as u8, register))
    }

    /// The register's bus address.
    #[inline]
    pub const fn address(self) -> u32 {
        match self {
            Self::Global(register) => BLOCK.start + register as u32,
            Self::Partition(bank, register) => {
                BLOCK.start + FIRST_BANK + bank as u32 * BANK_BYTES + register as u32
            }
        }
    }
}

bitflags::bitflags! {
    /// What awaits the firmware. These are the microcontroller's interrupt lines.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Pending: u32 {
        /// One bit for each mailbox channel whose request ring is not empty.
        const REQUESTS = 0xFFFF;
        /// The token queue is not empty.
        const TOKEN = 1 << 16;
        /// The error queue is not empty.
        const ERROR = 1 << 17;
    }
}

impl Pending {
    /// The bit of one mailbox channel.
    pub const fn request(channel: u8) -> Self {
        Self::from_bits_retain(1_u32.unbounded_shl(channel as u32)).intersection(Self::REQUESTS)
    }
}

/// Both queues read as a tile and two bytes about it, with this bit set; or as zero when empty.
const VALID: Field = Field::new(31, 1);

fn pack(tile: TileCoord, [low, high]: [u8; 2]) -> u32 {
    VALID.mask() | u32::from_le_bytes([tile.column, tile.row, low, high])
}

fn unpack(word: u32) -> Option<(TileCoord, [u8; 2])> {
    let [column, row, low, high] = (word & !VALID.mask()).to_le_bytes();
    VALID.is_set(word).then_some((TileCoord::new(column, row), [low, high]))
}

/// A task-completion token, as the token queue holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenRecord {
    /// The tile that issued it.
    pub tile: TileCoord,
    /// The channel whose task has ended.
    pub channel: Channel,
}

impl TokenRecord {
    /// Reads [`GlobalRegister::Token`].
    pub fn decode(word: u32) -> Option<Self> {
        let (tile, [index, direction]) = unpack(word)?;
        let direction = *Direction::ALL.get(usize::from(direction))?;
        Some(Self { tile, channel: Channel { direction, index } })
    }

    /// The register's value.
    pub fn encode(self) -> u32 {
        pack(self.tile, [self.channel.index, self.channel.direction as u8])
    }
}

/// An error event that has come through the array's interrupt controllers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorRecord {
    /// The tile that raised it.
    pub tile: TileCoord,
    /// The module within the tile.
    pub module: Module,
    /// The event's number in that module.
    pub event: u8,
}

impl ErrorRecord {
    /// Reads [`GlobalRegister::Error`].
    pub fn decode(word: u32) -> Option<Self> {
        const MODULES: [Module; 4] =
            [Module::Core, Module::Memory, Module::MemoryTile, Module::Shim];
        let (tile, [event, module]) = unpack(word)?;
        Some(Self { tile, module: *MODULES.get(usize::from(module))?, event })
    }

    /// The register's value.
    pub fn encode(self) -> u32 {
        pack(self.tile, [self.event, self.module as u8])
    }
}
