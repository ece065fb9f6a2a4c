//! The two processors of the platform that bring the NPU up: the SMU and the PSP.
//!
//! Both finish a command within the write that starts it.

use std::ops::Range;

use bennu_abi::pci::{Bar, WAIT_MODE, psp, smu};

/// The scratch registers through which both are spoken to.
const SCRATCH: std::ops::RangeInclusive<u32> = psp::COMMAND..=psp::ARGUMENT_2;
const SCRATCH_WORDS: usize = (*SCRATCH.end() - *SCRATCH.start()) as usize / 4 + 1;
/// The part of the third argument that is the image's size.
const IMAGE_BYTES_MASK: u64 = 0xFF_FFFF;

/// How far the NPU has been brought up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Off,
    Powered,
    Validated,
    Running,
}

/// A change that reaches the rest of the device.
pub(super) enum Transition {
    /// The microcontroller has stopped, and all that it set up is lost.
    Stopped,
}

pub(super) struct Platform {
    scratch: [u32; SCRATCH_WORDS],
    psp_interrupt: u32,
    stage: Stage,
    starts: u64,
    waiting: bool,
    /// The host addresses of an image that has been validated, until somebody takes them.
    image: Option<Range<u64>>,
}

impl Platform {
    pub fn new() -> Self {
        let mut new = Self {
            scratch: [0; SCRATCH_WORDS],
            psp_interrupt: 0,
            stage: Stage::Off,
            starts: 0,
            waiting: false,
            image: None,
        };
        *new.scratch(psp::STATUS) = psp::READY;
        new
    }

    pub fn controller_start(&self) -> Option<u64> {
        (self.stage == Stage::Running).then_some(self.starts)
    }

    pub fn set_waiting(&mut self, waiting: bool) {
        self.waiting = waiting;
    }

    pub fn take_image(&mut self) -> Option<Range<u64>> {
        self.image.take()
    }

    pub fn refuse_image(&mut self) {
        self.stage = self.stage.min(Stage::Powered);
        *self.scratch(psp::RESPONSE) = psp::CANCELLED;
    }

    pub fn read(&self, offset: u32) -> u32 {
        match device_address(offset) {
            WAIT_MODE => (self.waiting && self.stage == Stage::Running).into(),
            psp::INTERRUPT => self.psp_interrupt,
            address if SCRATCH.contains(&address) => self.scratch[scratch_index(address)],
            _ => 0,
        }
    }

    pub fn write(&mut self, offset: u32, value: u32) -> Option<Transition> {
        let was_running = self.stage == Stage::Running;
        match device_address(offset) {
            smu::INTERRUPT if value & 1 != 0 => self.run_smu(),
            psp::INTERRUPT => {
                let before = std::mem::replace(&mut self.psp_interrupt, value);
                if before == 0 && value != 0 {
                    self.run_psp();
                }
            }
            address if SCRATCH.contains(&address) => *self.scratch(address) = value,
            _ => {}
        }
        (was_running && self.stage != Stage::Running).then_some(Transition::Stopped)
    }

    fn run_smu(&mut self) {
        use smu::Command;
        let mut response = smu::OK;
        match Command(*self.scratch(smu::COMMAND)) {
            Command::POWER_ON => self.stage = self.stage.max(Stage::Powered),
            Command::POWER_OFF => self.stage = Stage::Off,
            // Model time counts cycles, so any clock is granted as asked and changes nothing.
            Command::SET_CONTROLLER_CLOCK
            | Command::SET_ARRAY_CLOCK
            | Command::SET_SOFT_POWER_LEVEL
            | Command::SET_HARD_POWER_LEVEL => {}
            _ => response = smu::UNKNOWN_COMMAND,
        }
        *self.scratch(smu::RESPONSE) = response;
    }

    fn run_psp(&mut self) {
        use psp::Command;
        let outcome = match (Command(*self.scratch(psp::COMMAND)), self.stage) {
            (Command::VALIDATE, Stage::Powered | Stage::Validated) => {
                let [low, high, bytes] = [psp::ARGUMENT_0, psp::ARGUMENT_1, psp::ARGUMENT_2]
                    .map(|register| u64::from(*self.scratch(register)));
                let address = high << 32 | low;
                self.image = Some(address..address.saturating_add(bytes & IMAGE_BYTES_MASK));
                Ok(Stage::Validated)
            }
            (Command::START, Stage::Validated) => {
                self.starts += 1;
                self.waiting = false;
                Ok(Stage::Running)
            }
            (Command::RELEASE, stage) => Ok(stage.min(Stage::Powered)),
            (Command::VALIDATE | Command::START, _) => Err(psp::BAD_STATE),
            _ => Err(psp::CANCELLED),
        };
        self.stage = outcome.unwrap_or(self.stage);
        *self.scratch(psp::RESPONSE) = outcome.err().unwrap_or(psp::OK);
        *self.scratch(psp::STATUS) = psp::READY;
    }

    fn scratch(&mut self, address: u32) -> &mut u32 {
        &mut self.scratch[scratch_index(address)]
    }
}

fn scratch_index(address: u32) -> usize {
    (address - SCRATCH.start()) as usize / 4
}

fn device_address(offset: u32) -> u32 {
    Bar::Registers.device_address().map_or(0, |base| base.saturating_add(offset))
}
