//! The microcontroller's program: the firmware crate linked in, or its image.

use bennu_firmware::{Bus, Event, Firmware, Wait};
use bennu_model::pci::Function;
use bennu_regs::Geometry;
use embedded_hal::delay::DelayNs;

use crate::emulated::{Emulated, Halt};
use crate::image::Image;
use crate::log::Log;

/// Both kinds make the same accesses at the same model times, one poll at a time.
pub(crate) enum Controller {
    Linked { firmware: Box<Firmware>, clock_hz: u64 },
    Emulated(Box<Emulated>),
}

impl Controller {
    pub fn new(geometry: Geometry, image: Option<&Image>) -> Self {
        match image {
            Some(image) => Self::Emulated(Box::new(Emulated::new(image))),
            None => {
                let firmware = Box::new(Firmware::new(geometry));
                Self::Linked { firmware, clock_hz: geometry.clock_hz }
            }
        }
    }

    /// Lets the firmware poll once. `None` if it has been halted.
    #[inline]
    pub fn poll(&mut self, function: &mut Function, log: &mut Log) -> Option<Wait> {
        match self {
            Self::Linked { firmware, clock_hz } => {
                Some(firmware.poll(&mut Port { function, clock_hz: *clock_hz }))
            }
            Self::Emulated(emulated) => emulated.poll(function, log),
        }
    }

    /// Takes the oldest event. An image has put it in the log already.
    #[inline]
    pub fn take_event(&mut self, log: &mut Log, now: u64) -> Option<Event> {
        match self {
            Self::Linked { firmware, .. } => firmware.take_event().inspect(|event| {
                log.line(now, if event.is_warning() { "warn" } else { "info" }, event);
            }),
            Self::Emulated(emulated) => emulated.take_event(),
        }
    }

    /// How many instructions have been emulated.
    pub fn instructions(&self) -> u64 {
        match self {
            Self::Linked { .. } => 0,
            Self::Emulated(emulated) => emulated.instructions(),
        }
    }

    pub fn halt(&self) -> Option<&Halt> {
        match self {
            Self::Linked { .. } => None,
            Self::Emulated(emulated) => emulated.halt(),
        }
    }
}

/// The linked-in firmware's connection to the rest of the function.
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
