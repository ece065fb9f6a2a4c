//! The management block: the microcontroller's way to the array and to host memory.
//!
//! [`bennu_regs::management`] names its registers. Beside them it offers what no silicon does:
//! each command's [`Measurement`], and a budget that the host can set.

mod commands;
mod meter;
mod recording;
mod snapshot;

use std::collections::VecDeque;
use std::ops::Range;

use bennu_abi::pci::DMA_HOST_OFFSET;
use bennu_regs::Geometry;
use bennu_regs::management::{
    Activity, Control, ErrorRecord, FaultKind, GlobalRegister, ManagementRegister, Mark,
    PARTITIONS, PartitionRegister, Pending, TokenRecord,
};

use self::commands::Announcement;
pub use self::meter::{Measurement, Usage};
use self::meter::{Meter, Reading};
pub use self::snapshot::Snapshot;
use crate::pci::AddressMap;
use crate::{Array, Cause, Fault, HostMemory, Pause, Progress};

/// The seconds after which the driver's watchdog gives a command up.
const WATCHDOG_SECONDS: u64 = 2;

/// One partition's bank of registers.
#[derive(Default)]
struct Bank {
    first_column: u8,
    width: u8,
    pasid: u16,
    tag: u32,
    /// Set by the host; otherwise the watchdog's time applies.
    budget: Option<u64>,
    /// Whether the columns have been opened since they were last reset.
    open: bool,
    fault: Option<Fault>,
    meter: Meter,
    announced: Announcement,
    measured: Option<Measurement>,
}

impl Bank {
    /// Its columns, less any that the array does not have.
    fn columns(&self, geometry: &Geometry) -> Range<u8> {
        let end = self.first_column.saturating_add(self.width).min(geometry.columns);
        self.first_column.min(end)..end
    }

    /// Banks may name the same columns, which belong to the one that has them open.
    fn holds(&self, column: u8) -> bool {
        self.open && column.checked_sub(self.first_column).is_some_and(|column| column < self.width)
    }
}

/// The management block, with the array behind it.
pub struct Management {
    geometry: Geometry,
    array: Array,
    banks: [Bank; PARTITIONS],
    tokens: VecDeque<TokenRecord>,
    errors: VecDeque<ErrorRecord>,
    host_pasid: u16,
    host_address: u64,
    time_high: u32,
    bus_error: bool,
}

impl Management {
    pub(crate) fn new(geometry: &Geometry, array: Array) -> Self {
        Self {
            geometry: *geometry,
            array,
            banks: Default::default(),
            tokens: VecDeque::new(),
            errors: VecDeque::new(),
            host_pasid: 0,
            host_address: 0,
            time_high: 0,
            bus_error: false,
        }
    }

    /// The time in array cycles.
    pub fn now(&self) -> u64 {
        self.array.now()
    }

    /// Limits the cycles of a partition's later commands, until the partition is released.
    pub fn set_budget(&mut self, partition: usize, cycles: u64) {
        if let Some(bank) = self.banks.get_mut(partition) {
            bank.budget = Some(cycles);
        }
    }

    /// What the command that is running in a partition has used so far.
    pub fn usage(&self, partition: usize) -> Option<Usage> {
        let bank = self.banks.get(partition)?;
        bank.meter.usage(reading(&self.array, bank.columns(&self.geometry)))
    }

    /// Takes the measurement of the command that a partition last finished.
    pub fn take_measurement(&mut self, partition: usize) -> Option<Measurement> {
        self.banks.get_mut(partition)?.measured.take()
    }

    #[inline]
    pub(crate) fn read(&mut self, register: ManagementRegister, memory: &mut AddressMap) -> u32 {
        match register {
            ManagementRegister::Global(register) => self.read_global(register, memory),
            ManagementRegister::Partition(bank, register) => self.read_bank(bank.into(), register),
        }
    }

    #[inline]
    pub(crate) fn write(
        &mut self,
        register: ManagementRegister,
        value: u32,
        memory: &mut AddressMap,
    ) {
        match register {
            ManagementRegister::Global(register) => self.write_global(register, value, memory),
            ManagementRegister::Partition(bank, register) => {
                self.write_bank(bank.into(), register, value, memory);
            }
        }
    }

    pub(crate) fn read_array(&mut self, address: u32) -> u32 {
        let value = self.array.read(address);
        self.bus_error |= value.is_err();
        value.unwrap_or(0)
    }

    pub(crate) fn write_array(&mut self, address: u32, value: u32) {
        self.bus_error |= self.array.write(address, value).is_err();
    }

    pub(crate) fn sleep(&mut self, until: u64, memory: &mut AddressMap) {
        let before = self.array.now();
        let pause = self.array.advance(until, &mut Dma { banks: &self.banks, memory });
        // Falling quiet is news once. After that the time just passes.
        if pause == Pause::Idle && self.array.now() == before {
            self.array.skip_to(until);
        }
        self.collect_signals();
    }

    /// Returns every column and bank to its state at power-on.
    pub(crate) fn release_all(&mut self) {
        (0..PARTITIONS).for_each(|bank| self.control(bank, Control::Release));
    }

    #[inline]
    fn read_global(&mut self, register: GlobalRegister, memory: &mut AddressMap) -> u32 {
        match register {
            GlobalRegister::Pending => {
                let mut pending = Pending::empty();
                pending.set(Pending::TOKEN, !self.tokens.is_empty());
                pending.set(Pending::ERROR, !self.errors.is_empty());
                pending.bits()
            }
            GlobalRegister::TimeLow => {
                self.time_high = (self.now() >> 32) as u32;
                self.now() as u32
            }
            GlobalRegister::TimeHigh => self.time_high,
            GlobalRegister::BusError => std::mem::take(&mut self.bus_error).into(),
            GlobalRegister::Token => self.tokens.pop_front().map_or(0, TokenRecord::encode),
            GlobalRegister::Error => self.errors.pop_front().map_or(0, ErrorRecord::encode),
            GlobalRegister::HostPasid => self.host_pasid.into(),
            GlobalRegister::HostAddressLow => self.host_address as u32,
            GlobalRegister::HostAddressHigh => (self.host_address >> 32) as u32,
            GlobalRegister::HostData => {
                self.next_host_word(memory).map_or(0, |word| u32::from_le_bytes(*word))
            }
        }
    }

    #[inline]
    fn write_global(&mut self, register: GlobalRegister, value: u32, memory: &mut AddressMap) {
        const LOW: u64 = u32::MAX as u64;
        match register {
            GlobalRegister::HostPasid => self.host_pasid = value as u16,
            GlobalRegister::HostAddressLow => {
                self.host_address = self.host_address & !LOW | u64::from(value);
            }
            GlobalRegister::HostAddressHigh => {
                self.host_address = self.host_address & LOW | u64::from(value) << 32;
            }
            GlobalRegister::HostData => {
                if let Some(word) = self.next_host_word(memory) {
                    *word = value.to_le_bytes();
                }
            }
            GlobalRegister::Pending
            | GlobalRegister::TimeLow
            | GlobalRegister::TimeHigh
            | GlobalRegister::BusError
            | GlobalRegister::Token
            | GlobalRegister::Error => {}
        }
    }

    fn next_host_word<'a>(&mut self, memory: &'a mut AddressMap) -> Option<&'a mut [u8; 4]> {
        let word = memory.word(self.host_pasid, self.host_address);
        self.host_address = self.host_address.wrapping_add(4);
        self.bus_error |= word.is_none();
        word
    }

    fn read_bank(&mut self, index: usize, register: PartitionRegister) -> u32 {
        // A write to the array can fault without any time passing.
        if register == PartitionRegister::Fault {
            self.collect_signals();
        }
        let bank = &self.banks[index];
        let budget = bank.budget.unwrap_or(WATCHDOG_SECONDS * self.geometry.clock_hz);
        match register {
            PartitionRegister::FirstColumn => bank.first_column.into(),
            PartitionRegister::Columns => bank.width.into(),
            PartitionRegister::Pasid => bank.pasid.into(),
            PartitionRegister::Activity => self.activity(index) as u32,
            PartitionRegister::Fault => bank.fault.as_ref().map_or(0, |it| fault_kind(it) as u32),
            PartitionRegister::BudgetLow => budget as u32,
            PartitionRegister::BudgetHigh => (budget >> 32) as u32,
            PartitionRegister::Tag => bank.tag,
            _ => 0,
        }
    }

    fn write_bank(
        &mut self,
        index: usize,
        register: PartitionRegister,
        value: u32,
        memory: &mut AddressMap,
    ) {
        let bank = &mut self.banks[index];
        match register {
            PartitionRegister::FirstColumn => bank.first_column = value as u8,
            PartitionRegister::Columns => bank.width = value as u8,
            PartitionRegister::Pasid => bank.pasid = value as u16,
            PartitionRegister::Tag => bank.tag = value,
            PartitionRegister::Operation => self.begin_operation(index, value),
            PartitionRegister::CodeLow => bank.announced.address[0] = value,
            PartitionRegister::CodeHigh => bank.announced.address[1] = value,
            PartitionRegister::CodeWords => self.begin_code(index, value, memory),
            PartitionRegister::Control => {
                if let Some(action) = Control::decode(value) {
                    self.control(index, action);
                }
            }
            PartitionRegister::Mark => {
                if let Some(mark) = Mark::decode(value) {
                    self.mark(index, mark, memory);
                }
            }
            _ => {}
        }
    }

    fn activity(&mut self, index: usize) -> Activity {
        // Only a firmware that waits asks.
        self.array.profile_wait(index);
        let bank = &self.banks[index];
        // What the firmware has yet to collect is still on its way.
        if bank.fault.is_some()
            || self.tokens.iter().any(|token| bank.holds(token.tile.column))
            || self.errors.iter().any(|error| bank.holds(error.tile.column))
        {
            return Activity::Working;
        }
        match self.array.can_advance(bank.columns(&self.geometry)) {
            Progress::Working => Activity::Working,
            Progress::Spinning => Activity::Spinning,
            Progress::Blocked => Activity::Blocked,
        }
    }

    fn control(&mut self, index: usize, action: Control) {
        let bank = &mut self.banks[index];
        let columns = bank.columns(&self.geometry);
        if action == Control::Open {
            bank.open = true;
            return self.array.open_partition(columns);
        }
        if std::mem::take(&mut bank.open) {
            columns.clone().for_each(|column| self.array.reset_column(column));
            self.tokens.retain(|token| !columns.contains(&token.tile.column));
            self.errors.retain(|error| !columns.contains(&error.tile.column));
        }
        bank.fault = None;
        if action == Control::Release {
            *bank = Bank::default();
            self.check(|checker, _| checker.release(index));
        }
    }

    fn collect_signals(&mut self) {
        while let Some(token) = self.array.take_token() {
            self.tokens.push_back(TokenRecord { tile: token.tile, channel: token.channel });
        }
        while let Some(error) = self.array.take_error() {
            let (tile, module, event) = (error.tile, error.module, error.event);
            self.errors.push_back(ErrorRecord { tile, module, event });
        }
        while let Some(fault) = self.array.take_fault() {
            if let Some(bank) = self.banks.iter_mut().find(|bank| bank.holds(fault.tile.column)) {
                bank.fault.get_or_insert(fault);
            }
        }
    }
}

fn reading(array: &Array, columns: Range<u8>) -> Reading {
    Reading { time: array.now(), bundles: array.bundles(columns) }
}

fn fault_kind(fault: &Fault) -> FaultKind {
    match fault.cause {
        Cause::Core { .. } => FaultKind::Core,
        Cause::HostAddress { .. } => FaultKind::Dma,
        _ => FaultKind::Other,
    }
}

/// Host memory as the interface tiles see it: each through its partition's address space.
struct Dma<'a> {
    banks: &'a [Bank],
    memory: &'a mut AddressMap,
}

impl HostMemory for Dma<'_> {
    fn region(&mut self, column: u8, address: u64) -> Option<(u64, &mut [u8])> {
        let pasid = self.banks.iter().find(|bank| bank.holds(column))?.pasid;
        let (start, bytes) = self.memory.region(pasid, address.checked_sub(DMA_HOST_OFFSET)?)?;
        Some((start + DMA_HOST_OFFSET, bytes))
    }
}
