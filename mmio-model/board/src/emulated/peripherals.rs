//! The microcontroller's own registers, and its bus to the rest of the function.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;

use bennu_firmware::controller::Register;
use bennu_firmware::{Event, Wait};
use bennu_model::pci::Function;
use bennu_regs::management::ARRAY_WINDOW;
use bennu_rv32::{Bus, Flow};

use super::CYCLES_A_POLL;
use crate::frames::Formats;
use crate::log::Log;

/// The addresses at which the function answers. Any other access traps.
const FUNCTION: std::ops::Range<u32> = 0x0300_0000..ARRAY_WINDOW.end;
const MAX_FRAME_BYTES: usize = 1024;
const MAX_RECORD_WORDS: usize = 256;
const MAX_EVENTS_A_POLL: usize = 256;
/// The most names that the events of all images together may use.
const MAX_NAMES: usize = 1024;

/// What the registers hold between polls.
#[derive(Default)]
pub(super) struct Peripherals {
    alarm_low: u32,
    alarm: Option<u64>,
    frame: Vec<u8>,
    record: Vec<u32>,
    events: VecDeque<Event>,
}

impl Peripherals {
    pub fn take_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }
}

/// Everything that the processor reaches during one poll.
pub(super) struct Wiring<'a> {
    peripherals: &'a mut Peripherals,
    function: &'a mut Function,
    log: &'a mut Log,
    formats: &'a Formats,
    delayed: u64,
    pub is_fed: bool,
    pub has_malformed_event: bool,
}

impl<'a> Wiring<'a> {
    pub fn new(
        peripherals: &'a mut Peripherals,
        function: &'a mut Function,
        log: &'a mut Log,
        formats: &'a Formats,
    ) -> Self {
        let (is_fed, has_malformed_event) = (false, false);
        Self { peripherals, function, log, formats, delayed: 0, is_fed, has_malformed_event }
    }

    /// What a `wfi` waits for. It may end early, as the instruction set allows.
    pub fn sleep(&mut self) -> Wait {
        let latest = self.function.management().now() + CYCLES_A_POLL;
        self.peripherals.alarm.take().map_or(Wait::Host, |alarm| Wait::Until(alarm.min(latest)))
    }

    fn write_own(&mut self, register: Register, value: u32) -> Flow {
        let Peripherals { alarm_low, alarm, frame, record, events } = self.peripherals;
        match register {
            Register::Delay => {
                self.delayed += u64::from(value);
                if self.delayed > CYCLES_A_POLL {
                    return Flow::Pause;
                }
                self.function.delay(value.into());
            }
            Register::AlarmLow => *alarm_low = value,
            Register::AlarmHigh => *alarm = Some(u64::from(value) << 32 | u64::from(*alarm_low)),
            Register::Watchdog => self.is_fed = true,
            Register::LogByte if self.log.is_wanted() && frame.len() < MAX_FRAME_BYTES => {
                frame.push(value as u8);
            }
            Register::LogByte => {}
            Register::LogEnd => self.end_frame(),
            Register::EventWord if record.len() < MAX_RECORD_WORDS => record.push(value),
            Register::EventEnd
                if events.len() < MAX_EVENTS_A_POLL
                    && let Some(event) = Event::from_record(record, intern) =>
            {
                events.push_back(event);
                record.clear();
            }
            Register::EventWord | Register::EventEnd => self.has_malformed_event = true,
        }
        if self.is_fed || self.has_malformed_event { Flow::Pause } else { Flow::Continue }
    }

    fn end_frame(&mut self) {
        let (now, frame) = (self.function.management().now(), &mut self.peripherals.frame);
        if frame.is_empty() {
            return;
        }
        match self.formats.decode(frame) {
            Some((level, text)) => self.log.line(now, level, text),
            None => self.log.board(now, format_args!("cannot decode the frame {frame:02x?}")),
        }
        frame.clear();
    }
}

impl Bus for Wiring<'_> {
    #[inline(never)]
    fn read(&mut self, address: u32) -> Option<u32> {
        FUNCTION.contains(&address).then(|| self.function.bus_read(address))
    }

    #[inline(never)]
    fn write(&mut self, address: u32, value: u32) -> Option<Flow> {
        if let Some(register) = Register::decode(address) {
            return Some(self.write_own(register, value));
        }
        FUNCTION.contains(&address).then(|| self.function.bus_write(address, value))?;
        Some(Flow::Continue)
    }
}

/// The firmware's failures hold names as `&'static str`, so each of the few is leaked once.
fn intern(name: &str) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().ok()?;
    if !names.contains(name) && names.len() < MAX_NAMES {
        names.insert(String::from(name).leak());
    }
    names.get(name).copied()
}
