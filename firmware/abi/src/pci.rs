//! What the host sees of PCI function 1022:1502, after `npu1_regs.c` in amd/xdna-driver.
//!
//! Registers are named by their *device address*, which is how the firmware announces them too.
//! [`Bar::locate`] turns one into a BAR and an offset.

/// AMD's PCI vendor id.
pub const VENDOR_ID: u16 = 0x1022;
/// The PCI device id of the Phoenix and Hawk Point NPU.
pub const DEVICE_ID: u16 = 0x1502;
/// The PCI revision by which the driver knows the device as npu1.
pub const REVISION: u8 = 0;
/// The number of MSI-X vectors: one for each mailbox channel.
pub const MSIX_VECTORS: usize = 16;

/// The device address at which a context sees its heap.
pub const HEAP_ADDRESS: u64 = 0x400_0000;
/// The size of a context's heap.
pub const HEAP_BYTES: u64 = 64 << 20;
/// What is added to a host address to give the address that an interface tile's DMA uses for it.
pub const DMA_HOST_OFFSET: u64 = 0x8000_0000;

/// The word of SRAM in which the firmware, once alive, leaves the address of its
/// [`Announcement`](crate::mailbox::Announcement). The host clears it afterwards.
pub const FIRMWARE_ALIVE: u32 = 0x30B_F000;
/// Bit 0 is set while the microcontroller waits for an interrupt.
pub const WAIT_MODE: u32 = 0x301_0034;

/// A base address register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    /// BAR 0: the SMU and PSP handshakes.
    Registers,
    /// BAR 1: the MSI-X table and pending bits.
    Msix,
    /// BAR 2: the SRAM that holds the rings.
    Sram,
    /// BAR 4: the rings' pointers and interrupt flags.
    Mailbox,
}

impl Bar {
    /// Every BAR, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Registers, Self::Msix, Self::Sram, Self::Mailbox];

    /// Its number in configuration space.
    pub const fn index(self) -> u8 {
        match self {
            Self::Registers => 0,
            Self::Msix => 1,
            Self::Sram => 2,
            Self::Mailbox => 4,
        }
    }

    /// Its size.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Registers => 512 << 10,
            Self::Msix => 8 << 10,
            Self::Sram | Self::Mailbox => 256 << 10,
        }
    }

    /// The device address of its first byte. The MSI-X table has none.
    pub const fn device_address(self) -> Option<u32> {
        match self {
            Self::Registers => Some(0x300_0000),
            Self::Msix => None,
            Self::Sram => Some(0x308_0000),
            Self::Mailbox => Some(0x30C_0000),
        }
    }

    /// The BAR and offset through which the host reaches a device address.
    #[inline]
    pub fn locate(address: u32) -> Option<(Self, u32)> {
        Self::ALL.into_iter().find_map(|bar| {
            let offset = address.checked_sub(bar.device_address()?)?;
            (offset < bar.bytes()).then_some((bar, offset))
        })
    }
}

/// The system management unit, which controls power and clocks.
///
/// Clear [`RESPONSE`](smu::RESPONSE), write the argument and the command, write 1 to
/// [`INTERRUPT`](smu::INTERRUPT), and wait for a response other than zero.
pub mod smu {
    /// Takes a [`Command`].
    pub const COMMAND: u32 = 0x301_00AC;
    /// Holds [`OK`] once a command has succeeded.
    pub const RESPONSE: u32 = 0x301_00B0;
    /// Takes the argument, and holds the result afterwards.
    pub const ARGUMENT: u32 = 0x301_00B4;
    /// Starts the command.
    pub const INTERRUPT: u32 = 0x301_0094;

    /// The response to a command that succeeded.
    pub const OK: u32 = 1;
    /// The response to a command that the unit does not know.
    pub const UNKNOWN_COMMAND: u32 = 0xFE;

    codes! {
        /// A request to the SMU.
        struct Command {
            /// Powers the NPU.
            POWER_ON = 3,
            /// Removes power, and with it all state.
            POWER_OFF = 4,
            /// Sets the microcontroller's clock in MHz.
            SET_CONTROLLER_CLOCK = 5,
            /// Sets the array's clock in MHz.
            SET_ARRAY_CLOCK = 6,
            /// Sets the soft power-management level.
            SET_SOFT_POWER_LEVEL = 7,
            /// Sets the hard power-management level.
            SET_HARD_POWER_LEVEL = 8,
        }
    }
}

/// The platform security processor, which checks and starts the firmware.
///
/// Wait for [`READY`](psp::READY), write the command and its arguments, write 0 and then 1 to
/// [`INTERRUPT`](psp::INTERRUPT), wait for `READY` again, and read the response.
pub mod psp {
    /// Takes a [`Command`].
    pub const COMMAND: u32 = 0x301_00A0;
    /// Holds [`READY`] between commands.
    pub const STATUS: u32 = COMMAND;
    /// The first argument.
    pub const ARGUMENT_0: u32 = 0x301_00A4;
    /// The second argument.
    pub const ARGUMENT_1: u32 = 0x301_00A8;
    /// The third argument, in its low 24 bits.
    pub const ARGUMENT_2: u32 = 0x301_00BC;
    /// Holds [`OK`] or an error once a command has ended.
    pub const RESPONSE: u32 = ARGUMENT_0;
    /// Starts the command when it changes from 0.
    pub const INTERRUPT: u32 = 0x301_0090;

    /// The bit of [`STATUS`] that says a command may be given.
    pub const READY: u32 = 1 << 31;
    /// The first argument of [`Command::START`].
    pub const START_COPY_FIRMWARE: u32 = 1;
    /// The response to a command that succeeded.
    pub const OK: u32 = 0;
    /// The response to a command that was refused.
    pub const CANCELLED: u32 = 0xFFFF_0002;
    /// The response to a command given out of order.
    pub const BAD_STATE: u32 = 0xFFFF_0007;

    codes! {
        /// A request to the PSP.
        struct Command {
            /// Checks a firmware image. The arguments are its address, low then high, and size.
            VALIDATE = 1,
            /// Starts the image that was checked.
            START = 2,
            /// Stops the firmware and releases its memory.
            RELEASE = 3,
        }
    }
}
