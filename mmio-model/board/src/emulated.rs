//! The bare-metal image on its microcontroller, under a watchdog.
//!
//! Instructions take no model time; as when the firmware is linked in, only its delays and sleeps
//! do. The limits here are far beyond what sound firmware needs, and bound what any image costs.

mod peripherals;

use std::sync::Arc;

use bennu_firmware::controller::{RAM, ROM};
use bennu_firmware::{CONTEXTS, Event, Wait};
use bennu_model::pci::Function;
use bennu_regs::management::{ManagementRegister, PartitionRegister};
use bennu_rv32::{Hart, Memory, Region, Stop, Trap};

use self::peripherals::{Peripherals, Wiring};
use crate::frames::Formats;
use crate::image::Image;
use crate::log::Log;

/// The most instructions between two feeds of the watchdog.
const INSTRUCTIONS_A_POLL: u64 = 1 << 22;
/// The most instructions in a row while time stands still, no command ends and nobody is waited for.
const INSTRUCTIONS_AN_INSTANT: u64 = 1 << 30;
/// The most cycles that one poll may delay, and that one sleep lasts.
const CYCLES_A_POLL: u64 = 1 << 20;
/// The most cycles that may pass while no command is within its budget.
const OVERTIME: u64 = 1 << 24;
/// More than the firmware lets the overlays of a message take.
const MAX_LOAD_CYCLES: u64 = 1 << 29;

/// Why the board has stopped an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The processor took an exception, and the firmware did not come back from it.
    #[error("the firmware trapped on {0}")]
    Trapped(Trap),
    /// The firmware neither slept nor fed the watchdog.
    #[error("the firmware loops at {pc:#x}, and has not fed its watchdog")]
    Watchdog {
        /// Where it was stopped.
        pc: u32,
    },
    /// The firmware fed the watchdog, but got nowhere.
    #[error("the firmware has run {INSTRUCTIONS_AN_INSTANT} instructions in no model time")]
    Livelock,
    /// The firmware let time pass with no command, or past a command's budget.
    #[error("the firmware has let {OVERTIME} cycles pass that no command's budget allows")]
    Overtime,
    /// The firmware wrote an event that the board cannot read, or too many.
    #[error("the firmware has written a malformed event")]
    Event,
}

pub(crate) struct Emulated {
    hart: Hart,
    peripherals: Peripherals,
    formats: Arc<Formats>,
    instructions: u64,
    /// The model's time and `instructions` when the firmware last got somewhere.
    last_progress: (u64, u64),
    /// When time last had a reason to pass. `None` while the firmware waits for the host.
    last_warrant: Option<u64>,
    halt: Option<Halt>,
}

impl Emulated {
    pub fn new(image: &Image) -> Self {
        let rom = Region { start: ROM.start, bytes: image.rom.clone() };
        let ram = Region { start: RAM.start, bytes: vec![0; RAM.len()] };
        Self {
            hart: Hart::new(Memory { rom, ram }),
            peripherals: Peripherals::default(),
            formats: image.formats.clone(),
            instructions: 0,
            last_progress: (0, 0),
            last_warrant: None,
            halt: None,
        }
    }

    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    pub fn halt(&self) -> Option<&Halt> {
        self.halt.as_ref()
    }

    pub fn take_event(&mut self) -> Option<Event> {
        let event = self.peripherals.take_event()?;
        // Empty commands take no time, and a host can keep them coming.
        if let Event::CommandDone { .. } | Event::CommandFailed { .. } = event {
            self.last_progress.1 = self.instructions;
        }
        Some(event)
    }

    /// Runs until the firmware sleeps or feeds the watchdog. `None` if it has been halted.
    pub fn poll(&mut self, function: &mut Function, log: &mut Log) -> Option<Wait> {
        if self.halt.is_some() {
            return None;
        }
        let outcome = self.execute(function, log).and_then(|wait| self.supervise(function, wait));
        self.halt = outcome.err().inspect(|halt| log.board(function.management().now(), halt));
        outcome.ok()
    }

    fn execute(&mut self, function: &mut Function, log: &mut Log) -> Result<Wait, Halt> {
        let wiring = &mut Wiring::new(&mut self.peripherals, function, log, &self.formats);
        let (mut fuel, mut first_trap) = (INSTRUCTIONS_A_POLL, None);
        let wait = loop {
            match self.hart.run(wiring, &mut fuel) {
                Stop::Trapped(trap) => first_trap = first_trap.or(Some(trap)),
                Stop::Asleep => break Some(wiring.sleep()),
                Stop::Paused if wiring.has_malformed_event => return Err(Halt::Event),
                Stop::Paused if wiring.is_fed => break Some(Wait::Nothing),
                Stop::Paused | Stop::OutOfFuel => break None,
            }
        };
        self.instructions += INSTRUCTIONS_A_POLL - fuel;
        wait.ok_or_else(|| first_trap.map_or(Halt::Watchdog { pc: self.hart.pc() }, Halt::Trapped))
    }

    /// Catches firmware that keeps the board busy for ever, although every poll ends.
    fn supervise(&mut self, function: &mut Function, wait: Wait) -> Result<Wait, Halt> {
        let now = function.management().now();
        if wait == Wait::Host || now != self.last_progress.0 {
            self.last_progress = (now, self.instructions);
        } else if self.instructions - self.last_progress.1 > INSTRUCTIONS_AN_INSTANT {
            return Err(Halt::Livelock);
        }
        let unwarranted = now - *self.last_warrant.get_or_insert(now);
        if wait == Wait::Host {
            self.last_warrant = None;
        } else if unwarranted > CYCLES_A_POLL && has_command_within_budget(function) {
            self.last_warrant = Some(now);
        } else if unwarranted > OVERTIME {
            return Err(Halt::Overtime);
        }
        Ok(wait)
    }
}

fn has_command_within_budget(function: &mut Function) -> bool {
    (0..CONTEXTS).any(|bank| {
        let [low, high] = [PartitionRegister::BudgetLow, PartitionRegister::BudgetHigh]
            .map(|register| ManagementRegister::Partition(bank as u8, register).address())
            .map(|address| u64::from(function.bus_read(address)));
        let usage = function.management().usage(bank);
        usage.is_some_and(|it| it.cycles <= (high << 32 | low) && it.load_cycles <= MAX_LOAD_CYCLES)
    })
}
