//! The firmware's only way to the device.

use bennu_abi::mailbox::RingMemory;
use bennu_regs::management::{
    ARRAY_WINDOW, GlobalRegister, ManagementRegister, PartitionRegister, Pending,
};
use embedded_hal::delay::DelayNs;

/// 32-bit registers at the addresses of [`bennu_regs::management`].
///
/// The firmware delays only briefly, to give each operation the time that it takes on silicon.
pub trait Bus: DelayNs {
    /// Reads a register.
    fn read(&mut self, address: u32) -> u32;
    /// Writes a register.
    fn write(&mut self, address: u32, value: u32);
}

/// An access that nothing answered.
pub(crate) struct BusError;

/// A bus, with its registers named.
pub(crate) struct Hardware<'a, B> {
    bus: &'a mut B,
    /// Where `HostData` points, if that is known. Programs are mostly read in order.
    host_cursor: Option<(u16, u64)>,
}

impl<'a, B: Bus> Hardware<'a, B> {
    pub fn new(bus: &'a mut B) -> Self {
        Self { bus, host_cursor: None }
    }

    pub fn read(&mut self, register: GlobalRegister) -> u32 {
        self.bus.read(ManagementRegister::Global(register).address())
    }

    fn write(&mut self, register: GlobalRegister, value: u32) {
        self.bus.write(ManagementRegister::Global(register).address(), value);
    }

    pub fn read_bank(&mut self, bank: u8, register: PartitionRegister) -> u32 {
        self.bus.read(ManagementRegister::Partition(bank, register).address())
    }

    pub fn write_bank(&mut self, bank: u8, register: PartitionRegister, value: u32) {
        self.bus.write(ManagementRegister::Partition(bank, register).address(), value);
    }

    pub fn pending(&mut self) -> Pending {
        Pending::from_bits_truncate(self.read(GlobalRegister::Pending))
    }

    /// The time in array cycles.
    pub fn now(&mut self) -> u64 {
        let low = self.read(GlobalRegister::TimeLow);
        wide(low, self.read(GlobalRegister::TimeHigh))
    }

    pub fn delay_ns(&mut self, ns: u32) {
        self.bus.delay_ns(ns);
    }

    pub fn read_array(&mut self, address: u32) -> Result<u32, BusError> {
        let value = self.bus.read(in_window(address)?);
        self.check().map(|()| value)
    }

    pub fn write_array(&mut self, address: u32, value: u32) -> Result<(), BusError> {
        self.bus.write(in_window(address)?, value);
        self.check()
    }

    pub fn read_host(&mut self, pasid: u16, address: u64) -> Result<u32, BusError> {
        self.seek_host(pasid, address);
        let value = self.read(GlobalRegister::HostData);
        self.check().map(|()| value)
    }

    pub fn write_host(&mut self, pasid: u16, address: u64, value: u32) -> Result<(), BusError> {
        self.seek_host(pasid, address);
        self.write(GlobalRegister::HostData, value);
        self.check()
    }

    /// Points `HostData` at a word that is about to be accessed.
    fn seek_host(&mut self, pasid: u16, address: u64) {
        if self.host_cursor.replace((pasid, address.wrapping_add(4))) != Some((pasid, address)) {
            let [low, high] = halves(address);
            self.write(GlobalRegister::HostPasid, pasid.into());
            self.write(GlobalRegister::HostAddressLow, low);
            self.write(GlobalRegister::HostAddressHigh, high);
        }
    }

    fn check(&mut self) -> Result<(), BusError> {
        if self.read(GlobalRegister::BusError) == 0 { Ok(()) } else { Err(BusError) }
    }
}

impl<B: Bus> RingMemory for Hardware<'_, B> {
    fn load(&mut self, address: u32) -> u32 {
        self.bus.read(address)
    }

    fn store(&mut self, address: u32, value: u32) {
        self.bus.write(address, value);
    }
}

/// The bus address of a word of the array. A processor would trap on one that is not aligned.
fn in_window(address: u32) -> Result<u32, BusError> {
    if address.is_multiple_of(4) { Ok(ARRAY_WINDOW.start | address) } else { Err(BusError) }
}

/// Joins two words.
pub(crate) fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Splits a value into its low and high words.
pub(crate) fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
