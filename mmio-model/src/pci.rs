//! The model's outer face: PCI function 1022:1502.
//!
//! The host reaches it through configuration space and BARs, and lends it memory through an
//! [`AddressMap`]. The microcontroller, which is not part of the model, reaches it through
//! [`Function::bus_read`] and [`Function::bus_write`].

mod address_map;
mod config;
mod mailbox;
mod msix;
mod platform;

use bennu_abi::pci::Bar;
use bennu_regs::Geometry;
use bennu_regs::management::{ARRAY_WINDOW, GlobalRegister, ManagementRegister};

pub use self::address_map::{AddressMap, Overlap};
use self::config::ConfigSpace;
use self::mailbox::Mailbox;
use self::msix::Msix;
use self::platform::{Platform, Transition};
use crate::management::Management;
use crate::{Array, Options};

/// The NPU without its microcontroller.
pub struct Function {
    config: ConfigSpace,
    msix: Msix,
    platform: Platform,
    mailbox: Mailbox,
    memory: AddressMap,
    management: Management,
}

impl Function {
    /// A function as it is before the SMU has powered it.
    pub fn new(geometry: &Geometry, options: Options) -> Self {
        Self {
            config: ConfigSpace::new(),
            msix: Msix::new(),
            platform: Platform::new(),
            mailbox: Mailbox::new(),
            memory: AddressMap::default(),
            management: Management::new(geometry, Array::new(geometry, options)),
        }
    }

    /// Reads the aligned word of configuration space that holds `offset`.
    pub fn read_config(&self, offset: u16) -> u32 {
        self.config.read(offset)
    }

    /// Writes the aligned word of configuration space that holds `offset`.
    pub fn write_config(&mut self, offset: u16, value: u32) {
        self.config.write(offset, value);
    }

    /// Reads a word of a BAR. Where there is no register it is zero.
    pub fn read(&self, bar: Bar, offset: u32) -> u32 {
        match bar {
            Bar::Registers => self.platform.read(offset),
            Bar::Msix => self.msix.read(offset),
            Bar::Sram => self.mailbox.read_sram(offset),
            Bar::Mailbox => self.mailbox.read_register(offset),
        }
    }

    /// Writes a word of a BAR. Where there is no register it is dropped.
    pub fn write(&mut self, bar: Bar, offset: u32, value: u32) {
        match bar {
            Bar::Registers => {
                if let Some(Transition::Stopped) = self.platform.write(offset, value) {
                    self.mailbox = Mailbox::new();
                    self.management.release_all();
                }
            }
            Bar::Msix => self.msix.write(offset, value),
            Bar::Sram => self.mailbox.write_sram(offset, value),
            Bar::Mailbox => {
                if let Some(vector) = self.mailbox.write_register(offset, value) {
                    self.msix.raise(vector);
                }
            }
        }
    }

    /// Whether [`take_interrupts`](Self::take_interrupts) has any to give.
    pub fn has_interrupts(&self) -> bool {
        self.msix.deliverable(self.config.msix_control()) != 0
    }

    /// Takes the interrupts that have been raised and are not masked, one bit for each vector.
    /// While MSI-X is disabled nothing masks them, so a driver may poll this instead.
    pub fn take_interrupts(&mut self) -> u16 {
        self.msix.take(self.config.msix_control())
    }

    /// The host memory that the function can reach.
    pub fn memory(&mut self) -> &mut AddressMap {
        &mut self.memory
    }

    /// The management block, for what it offers beside AMD's protocol.
    pub fn management(&self) -> &Management {
        &self.management
    }

    /// The same, to set budgets and take measurements.
    pub fn management_mut(&mut self) -> &mut Management {
        &mut self.management
    }

    /// While the microcontroller runs, how many times the PSP has started it.
    pub fn controller_start(&self) -> Option<u64> {
        self.platform.controller_start()
    }

    /// The host addresses of the image that the last write had the PSP validate, if it did.
    pub fn take_image(&mut self) -> Option<std::ops::Range<u64>> {
        self.platform.take_image()
    }

    /// Turns the PSP's answer about that image into a refusal.
    pub fn refuse_image(&mut self) {
        self.platform.refuse_image();
    }

    /// Tells the host whether the microcontroller is waiting for an interrupt.
    pub fn set_controller_waiting(&mut self, waiting: bool) {
        self.platform.set_waiting(waiting);
    }

    /// Reads a word as the microcontroller does.
    #[inline]
    pub fn bus_read(&mut self, address: u32) -> u32 {
        if let Some(register) = ManagementRegister::decode(address) {
            let value = self.management.read(register, &mut self.memory);
            match register {
                ManagementRegister::Global(GlobalRegister::Pending) => {
                    value | self.mailbox.requests().bits()
                }
                _ => value,
            }
        } else if ARRAY_WINDOW.contains(&address) {
            self.management.read_array(address - ARRAY_WINDOW.start)
        } else {
            Bar::locate(address).map_or(0, |(bar, offset)| self.read(bar, offset))
        }
    }

    /// Writes a word as the microcontroller does.
    #[inline]
    pub fn bus_write(&mut self, address: u32, value: u32) {
        if let Some(register) = ManagementRegister::decode(address) {
            self.management.write(register, value, &mut self.memory);
        } else if ARRAY_WINDOW.contains(&address) {
            self.management.write_array(address - ARRAY_WINDOW.start, value);
        } else if let Some((bar, offset)) = Bar::locate(address) {
            self.write(bar, offset, value);
        }
    }

    /// Lets time pass until `until`, or until the array has news for a sleeping microcontroller:
    /// a token, an error, a fault, or that it has fallen quiet.
    pub fn sleep(&mut self, until: u64) {
        self.management.sleep(until, &mut self.memory);
    }

    /// Lets exactly this many cycles pass.
    pub fn delay(&mut self, cycles: u64) {
        let until = self.management.now().saturating_add(cycles);
        while self.management.now() < until {
            self.sleep(until);
        }
    }
}
