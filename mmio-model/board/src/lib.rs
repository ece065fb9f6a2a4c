//! The NPU model and its firmware, wired into one PCI function.
//!
//! A driver treats a [`Board`] as it would the device: it reads and writes BARs, lends memory and
//! takes interrupts. Nothing happens by itself, though. [`Board::run`] interleaves the firmware and
//! the array, and model time stands still while no command is outstanding.
//!
//! Beside AMD's protocol, and optional, each command has a [`Report`].

mod diagnosis;

use std::collections::VecDeque;

use bennu_abi::mailbox::{MAX_OUTSTANDING, RingMemory};
use bennu_abi::pci::Bar;
use bennu_firmware::{Bus, CONTEXTS, Event, Firmware, Wait};
use bennu_model::management::Measurement;
pub use bennu_model::management::Usage as Progress;
use bennu_model::pci::Function;
pub use bennu_model::pci::{AddressMap, Overlap};
pub use bennu_model::{Executor, Options, SimdLevel};
use bennu_regs::Geometry;
use embedded_hal::delay::DelayNs;

pub use self::diagnosis::{Diagnosis, DiagnosisKind};

/// The most polls of the firmware in one [`Board::run`], since some work takes no model time.
const POLLS_A_RUN: usize = 1 << 14;

/// Whether a board has work left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Nothing will happen until the host writes a register.
    Idle,
    /// There is more to run.
    Busy,
}

/// How one execution message went. A chain has one report for all of its commands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The id in the message's header.
    pub message_id: u32,
    /// Modelled cycles from the start of the control code to its end.
    pub cycles: u64,
    /// Modelled cycles spent before that, loading an overlay.
    pub load_cycles: u64,
    /// The bundles that the context's cores issued, during loading too.
    pub bundles: u64,
    /// Why it failed, if it did.
    pub diagnosis: Option<Diagnosis>,
}

/// A Phoenix NPU.
pub struct Board {
    geometry: Geometry,
    function: Function,
    firmware: Box<Firmware>,
    /// Which start of the microcontroller `firmware` belongs to.
    start: Option<u64>,
    /// The start of the microcontroller in which it was made to hang.
    hung: Option<u64>,
    reports: [VecDeque<Report>; CONTEXTS],
}

impl Board {
    /// A board that has yet to be powered through the SMU and started through the PSP.
    pub fn new(options: Options) -> Self {
        let geometry = Geometry::PHOENIX;
        Self {
            geometry,
            function: Function::new(&geometry, options),
            firmware: Box::new(Firmware::new(geometry)),
            start: None,
            hung: None,
            reports: Default::default(),
        }
    }

    /// Reads a word of PCI configuration space.
    pub fn read_config(&self, offset: u16) -> u32 {
        self.function.read_config(offset)
    }

    /// Writes a word of PCI configuration space.
    pub fn write_config(&mut self, offset: u16, value: u32) {
        self.function.write_config(offset, value);
    }

    /// Reads a word of a BAR.
    pub fn read(&self, bar: Bar, offset: u32) -> u32 {
        self.function.read(bar, offset)
    }

    /// Writes a word of a BAR.
    pub fn write(&mut self, bar: Bar, offset: u32, value: u32) {
        self.function.write(bar, offset, value);
    }

    /// Takes the MSI-X interrupts that have been raised, one bit for each vector.
    pub fn take_interrupts(&mut self) -> u16 {
        self.function.take_interrupts()
    }

    /// The host memory that the device can reach.
    pub fn memory(&mut self) -> &mut AddressMap {
        self.function.memory()
    }

    /// The model's time in array cycles.
    pub fn now(&self) -> u64 {
        self.function.management().now()
    }

    /// Runs until there is nothing to do, an interrupt is raised, or about `cycles` have passed.
    ///
    /// It stops only between steps whose lengths the firmware chooses, of 65,536 cycles at most. So
    /// no result or cycle count depends on how the caller slices its runs.
    pub fn run(&mut self, cycles: u64) -> Activity {
        let start = self.function.controller_start().filter(|&start| Some(start) != self.hung);
        let Some(start) = start else { return Activity::Idle };
        if self.start.replace(start).is_some_and(|previous| previous != start) {
            *self.firmware = Firmware::new(self.geometry);
        }
        let limit = self.now().saturating_add(cycles);
        let had_interrupts = self.function.has_interrupts();
        for _ in 0..POLLS_A_RUN {
            let clock_hz = self.geometry.clock_hz;
            let wait = self.firmware.poll(&mut Port { function: &mut self.function, clock_hz });
            self.collect_reports();
            self.function.set_controller_waiting(wait == Wait::Host);
            match wait {
                Wait::Host => return Activity::Idle,
                Wait::Until(time) => self.function.sleep(time),
                Wait::Nothing => {}
            }
            if self.now() >= limit || !had_interrupts && self.function.has_interrupts() {
                break;
            }
        }
        Activity::Busy
    }

    /// Stops the microcontroller dead until the PSP starts it again, to test a driver's recovery.
    pub fn hang_firmware(&mut self) {
        self.hung = self.function.controller_start();
    }

    /// Takes a context's oldest report. There is one for each response to an execution message, in
    /// the same order. Only as many are kept as a driver can have messages outstanding.
    pub fn take_report(&mut self, context: u32) -> Option<Report> {
        self.reports.get_mut(context as usize)?.pop_front()
    }

    /// Limits each later message of a context to this many cycles, not counting the loading of
    /// overlays. A new context has the 2 seconds of the driver's watchdog.
    pub fn set_cycle_budget(&mut self, context: u32, cycles: u64) {
        self.function.management_mut().set_budget(context as usize, cycles);
    }

    /// What the message that a context is running has used so far.
    pub fn progress(&self, context: u32) -> Option<Progress> {
        self.function.management().usage(context as usize)
    }

    /// Joins what the management block measured with what the firmware logged.
    fn collect_reports(&mut self) {
        while let Some(event) = self.firmware.take_event() {
            match event {
                Event::ContextCreated { context, .. } => self.reports[usize::from(context)].clear(),
                Event::CommandFailed { context, failure, .. } => {
                    self.collect_report(context.into(), Some(failure));
                }
                _ => {}
            }
        }
        (0..CONTEXTS).for_each(|context| self.collect_report(context, None));
    }

    #[inline]
    fn collect_report(&mut self, context: usize, failure: Option<bennu_firmware::Failure>) {
        let Some(measurement) = self.function.management_mut().take_measurement(context) else {
            return;
        };
        let Measurement { tag: message_id, usage, snapshot } = measurement;
        let Progress { cycles, load_cycles, bundles } = usage;
        let diagnosis = failure.zip(snapshot).map(|(failure, at)| Diagnosis::new(failure, *at));
        // A spin that is cut short stands for one that ran out its budget.
        let cycles = diagnosis.as_ref().and_then(Diagnosis::budget).unwrap_or(0).max(cycles);
        let reports = &mut self.reports[context];
        if reports.len() == MAX_OUTSTANDING {
            reports.pop_front();
        }
        reports.push_back(Report { message_id, cycles, load_cycles, bundles, diagnosis });
    }
}

/// Lets a driver use the device addresses that the firmware announces.
impl RingMemory for Board {
    fn load(&mut self, address: u32) -> u32 {
        Bar::locate(address).map_or(0, |(bar, offset)| self.read(bar, offset))
    }

    fn store(&mut self, address: u32, value: u32) {
        if let Some((bar, offset)) = Bar::locate(address) {
            self.write(bar, offset, value);
        }
    }
}

/// The microcontroller's connection to the rest of the function.
struct Port<'a> {
    function: &'a mut Function,
    clock_hz: u64,
}

impl Bus for Port<'_> {
    #[inline]
    fn read(&mut self, address: u32) -> u32 {
        self.function.bus_read(address)
    }

    #[inline]
    fn write(&mut self, address: u32, value: u32) {
        self.function.bus_write(address, value);
    }
}

impl DelayNs for Port<'_> {
    fn delay_ns(&mut self, ns: u32) {
        self.function.delay((u64::from(ns) * self.clock_hz).div_ceil(1_000_000_000));
    }
}
