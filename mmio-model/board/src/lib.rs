//! The NPU model and its firmware, wired into one PCI function.
//!
//! A driver treats a [`Board`] as it would the device: it reads and writes BARs, lends memory and
//! takes interrupts. Nothing happens by itself, though. [`Board::run`] interleaves the firmware and
//! the array, and model time stands still while no command is outstanding.
//!
//! The firmware is linked in, unless the PSP is given our bare-metal [`Image`]. That runs on an
//! emulated microcontroller, with the same results.
//!
//! Beside AMD's protocol, and optional, each command has a [`Report`].

mod controller;
mod diagnosis;
mod emulated;
mod frames;
mod image;
mod log;
mod recording;

use std::collections::VecDeque;
use std::ops::Range;

use bennu_abi::mailbox::{MAX_OUTSTANDING, RingMemory};
use bennu_abi::pci::Bar;
use bennu_firmware::envelope::EnvelopeError;
use bennu_firmware::{CONTEXTS, Event, Wait};
use bennu_model::management::Measurement;
pub use bennu_model::management::Usage as Progress;
use bennu_model::pci::Function;
pub use bennu_model::pci::{AddressMap, Overlap};
pub use bennu_model::{Checked, Executor, Options, SimdLevel, account};
use bennu_regs::Geometry;

use self::controller::Controller;
pub use self::diagnosis::{Diagnosis, DiagnosisKind};
pub use self::emulated::Halt;
pub use self::image::{Image, ImageError};
use self::log::Log;

/// The most polls of the firmware in one [`Board::run`], since some work takes no model time.
const POLLS_A_RUN: usize = 1 << 14;
/// The instructions of an image after which a run ends, for the same reason.
const INSTRUCTIONS_A_RUN: u64 = 1 << 22;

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
    /// What checking has found, if the board [checks](Options::check).
    pub checked: Option<Box<Checked>>,
}

/// A Phoenix NPU.
pub struct Board {
    geometry: Geometry,
    function: Function,
    /// What the PSP last validated, if that was our image.
    image: Option<Image>,
    controller: Controller,
    log: Log,
    /// Which start of the microcontroller `controller` belongs to.
    start: Option<u64>,
    /// The start of the microcontroller in which it was made to hang.
    hung: Option<u64>,
    reports: [VecDeque<Report>; CONTEXTS],
}

impl Board {
    /// A board that has yet to be powered through the SMU and started through the PSP.
    pub fn new(options: Options) -> Self {
        Self::with_clock(options, Geometry::PHOENIX.clock_hz)
    }

    /// As [`Board::new`], with the array at another clock than the nominal one.
    pub fn with_clock(options: Options, clock_hz: u64) -> Self {
        let geometry = Geometry { clock_hz, ..Geometry::PHOENIX };
        Self {
            geometry,
            function: Function::new(&geometry, options),
            image: None,
            controller: Controller::new(geometry, None),
            log: Log::default(),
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
        if let Some(addresses) = self.function.take_image() {
            self.validate(addresses);
        }
    }

    /// Takes the MSI-X interrupts that have been raised, one bit for each vector.
    pub fn take_interrupts(&mut self) -> u16 {
        self.function.take_interrupts()
    }

    /// The host memory that the device can reach.
    pub fn memory(&mut self) -> &mut AddressMap {
        self.function.memory()
    }

    /// The array's clock.
    pub fn clock_hz(&self) -> u64 {
        self.geometry.clock_hz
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
        if self.start.replace(start) != Some(start) {
            self.controller = Controller::new(self.geometry, self.image.as_ref());
        }
        let limit = self.now().saturating_add(cycles);
        let last_instruction = self.controller.instructions() + INSTRUCTIONS_A_RUN;
        let had_interrupts = self.function.has_interrupts();
        for _ in 0..POLLS_A_RUN {
            let Some(wait) = self.controller.poll(&mut self.function, &mut self.log) else {
                return Activity::Idle;
            };
            self.collect_reports();
            self.function.set_controller_waiting(wait == Wait::Host);
            match wait {
                Wait::Host => return Activity::Idle,
                Wait::Until(time) => self.function.sleep(time),
                Wait::Nothing => {}
            }
            let is_over = self.now() >= limit || self.controller.instructions() > last_instruction;
            if is_over || !had_interrupts && self.function.has_interrupts() {
                break;
            }
        }
        Activity::Busy
    }

    /// Whether the PSP was last given our image, and so boots that and not the linked-in firmware.
    pub fn has_image(&self) -> bool {
        self.image.is_some()
    }

    /// Why the image has been stopped, if it has. The PSP can start it again.
    pub fn halt(&self) -> Option<&Halt> {
        self.controller.halt().filter(|_| self.start == self.function.controller_start())
    }

    /// From now on gives `sink` each line of the firmware's log, and of what the board does to it.
    pub fn log_to(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.log = Log::to(sink);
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

    /// Reads a file from host memory, as the PSP does. Any that is not ours, such as AMD's signed
    /// firmware, stands for the firmware that is linked in.
    fn validate(&mut self, addresses: Range<u64>) {
        let now = self.now();
        let file = self.memory().bytes(addresses.start, (addresses.end - addresses.start) as usize);
        self.image = match Image::from_bytes(file.map_or(&[], |file| file)) {
            Ok(image) => {
                self.log.board(now, "the firmware is an image, on an emulated RV32IMAC");
                Some(image)
            }
            Err(ImageError::Envelope(EnvelopeError::Foreign)) => {
                self.log.board(now, "the firmware is the one that is linked in");
                None
            }
            Err(error) => {
                self.log.board(now, format_args!("the PSP refuses the firmware: {error}"));
                self.function.refuse_image();
                None
            }
        };
    }

    /// Joins what the management block measured with what the firmware logged.
    fn collect_reports(&mut self) {
        let now = self.now();
        while let Some(event) = self.controller.take_event(&mut self.log, now) {
            match event {
                Event::ContextCreated { context, .. } => {
                    self.reports.get_mut(usize::from(context)).map(VecDeque::clear);
                }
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
        let Measurement { tag: message_id, usage, snapshot, checked } = measurement;
        let Progress { cycles, load_cycles, bundles } = usage;
        let diagnosis = failure.zip(snapshot).map(|(failure, at)| Diagnosis::new(failure, *at));
        // A spin that is cut short stands for one that ran out its budget.
        let cycles = diagnosis.as_ref().and_then(Diagnosis::budget).unwrap_or(0).max(cycles);
        let reports = &mut self.reports[context];
        if reports.len() == MAX_OUTSTANDING {
            reports.pop_front();
        }
        reports.push_back(Report { message_id, cycles, load_cycles, bundles, diagnosis, checked });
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
