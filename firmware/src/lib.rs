//! A runtime for the Ryzen AI NPU's microcontroller that speaks AMD's mailbox protocol.
//!
//! It knows the device only as a [`Bus`] of 32-bit registers, and never blocks: call
//! [`Firmware::poll`] in a loop, and between calls sleep as its [`Wait`] says. Everything from the
//! host is untrusted, so a bad request gets a status and nothing here allocates or can panic.
//! `docs/firmware.md` lists the messages, the operations and the registers.

#![no_std]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod arguments;
mod bus;
mod context;
pub mod controller;
pub mod envelope;
mod event;
mod failure;
mod interpreter;
mod job;
mod link;
mod management;
mod memory;
mod partition;
mod record;
mod scheduler;
mod status;
mod tokens;

use bennu_abi::mailbox::{Announcement, RingMemory};
use bennu_abi::message::PROTOCOL_VERSION;
use bennu_abi::pci::FIRMWARE_ALIVE;
use bennu_regs::Geometry;
use bennu_regs::management::{ErrorRecord, GlobalRegister, PARTITIONS, Pending, TokenRecord};

pub use self::bus::Bus;
use self::bus::Hardware;
use self::context::Context;
pub use self::event::Event;
use self::event::Log;
pub use self::failure::{Cause, Failure, Location, Program};
use self::link::Link;
use self::management::Management;
pub use self::record::Intern;
pub use self::scheduler::{PATIENCE, Scheduler};
use self::tokens::Tokens;

/// The most contexts that can exist at once. Their ids count from 0.
pub const CONTEXTS: usize = PARTITIONS;

/// The mailbox channel for management. Each context has the channel whose number is its id.
const MANAGEMENT_CHANNEL: u8 = 14;
/// Where in the SRAM the announcement goes: the buffer of a channel that is never used.
const ANNOUNCEMENT: u32 = 0x30B_B000;
/// The most tokens, and the most errors, taken from the queues at a time.
const SIGNALS_AT_A_TIME: usize = 256;

/// When [`Firmware::poll`] should be called again. The sooner variants compare as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// At once: there is more to do.
    Nothing,
    /// At this time in array cycles, or sooner if a request, a token, an error or a fault arrives
    /// or the array falls quiet.
    Until(u64),
    /// When the host has sent a request or read a response. No command is running.
    Host,
}

/// All of the firmware's state.
pub struct Firmware {
    geometry: Geometry,
    alive: bool,
    link: Link,
    management: Management,
    contexts: [Option<Context>; CONTEXTS],
    scheduler: Scheduler,
    tokens: Tokens,
    log: Log,
}

impl Firmware {
    /// The firmware as it leaves reset, for an array of this shape.
    pub const fn new(geometry: Geometry) -> Self {
        Self {
            geometry,
            alive: false,
            link: Link::new(MANAGEMENT_CHANNEL),
            management: Management::new(),
            contexts: [const { None }; CONTEXTS],
            scheduler: Scheduler::new(),
            tokens: Tokens::new(),
            log: Log::new(),
        }
    }

    /// Serves at most one management request, and gives each context one short turn.
    pub fn poll(&mut self, bus: &mut impl Bus) -> Wait {
        let hardware = &mut Hardware::new(bus);
        if !self.alive {
            self.announce(hardware);
        }
        let pending = self.collect_signals(hardware);
        let mut wait = self.manage(hardware, pending);
        if self.management.is_suspended() {
            return wait;
        }
        // Everyone's next request is in before the columns that have fallen free are given away.
        for context in self.contexts.iter_mut().flatten().filter(|context| context.is_idle()) {
            if context.take_request(hardware, pending, &mut self.tokens, &mut self.log) {
                wait = Wait::Nothing;
            }
            if !context.is_idle() {
                self.scheduler.request(context.id());
            }
        }
        while let Some(id) = self.scheduler.grant() {
            self.switch_to(hardware, id);
            wait = Wait::Nothing;
        }
        for id in 0..CONTEXTS {
            if !matches!(self.contexts.get(id), Some(Some(context)) if context.is_running()) {
                continue;
            }
            // The turn before may have taken time, in which this context's token can have come.
            if wait == Wait::Nothing {
                self.collect_signals(hardware);
            }
            if let Some(Some(context)) = self.contexts.get_mut(id) {
                wait = wait.min(context.turn(hardware, &mut self.tokens, &mut self.log));
                if context.is_idle() {
                    self.scheduler.release(id);
                }
            }
        }
        wait
    }

    /// Clears a context's columns of what others have left in them, and starts its command.
    fn switch_to(&mut self, hardware: &mut Hardware<impl Bus>, id: usize) {
        let Some(Some(Context { partition, .. })) = self.contexts.get(id) else { return };
        let partition = *partition;
        let mut is_switch = false;
        for other in self.contexts.iter_mut().flatten() {
            if other.id() != id && other.partition.overlaps(partition) {
                is_switch |= other.unload(hardware, &mut self.tokens);
            }
        }
        if let Some(Some(context)) = self.contexts.get_mut(id) {
            context.usage.switches = context.usage.switches.wrapping_add(is_switch.into());
            context.start(hardware, &mut self.tokens, &mut self.log);
            if context.is_idle() {
                self.scheduler.release(id);
            }
        }
    }

    /// Takes the oldest event from the log, which keeps the most recent few dozen.
    pub fn take_event(&mut self) -> Option<Event> {
        self.log.take()
    }

    fn announce(&mut self, hardware: &mut Hardware<impl Bus>) {
        let channel = self.link.open(hardware);
        Announcement::new(channel, MANAGEMENT_CHANNEL.into(), PROTOCOL_VERSION)
            .store(hardware, ANNOUNCEMENT);
        hardware.store(FIRMWARE_ALIVE, ANNOUNCEMENT);
        self.alive = true;
        self.log.record(Event::Alive);
    }

    /// Empties the token and error queues, and returns what was pending before.
    fn collect_signals(&mut self, hardware: &mut Hardware<impl Bus>) -> Pending {
        let pending = hardware.pending();
        if pending.contains(Pending::TOKEN) {
            core::iter::from_fn(|| TokenRecord::decode(hardware.read(GlobalRegister::Token)))
                .take(SIGNALS_AT_A_TIME)
                .for_each(|token| self.tokens.add(token));
        }
        if pending.contains(Pending::ERROR) {
            core::iter::from_fn(|| ErrorRecord::decode(hardware.read(GlobalRegister::Error)))
                .take(SIGNALS_AT_A_TIME)
                .for_each(|error| self.note_error(error));
        }
        pending
    }

    fn note_error(&mut self, error: ErrorRecord) {
        self.log.record(Event::ArrayError(error));
        self.management.note_error(error);
        for context in self.contexts.iter_mut().flatten() {
            context.note_error(error);
        }
    }
}
