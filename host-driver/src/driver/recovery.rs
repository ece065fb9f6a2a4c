//! Running the board, and timeout detection and recovery.
//!
//! The firmware itself ends a command that hangs or faults. What is left for the driver is trouble with the firmware
//! and the way to it: a lost interrupt costs a look at the rings, a corrupt ring costs its context a new channel, and
//! firmware that does not answer is started again.

use bennu_abi::message::Counters;
use bennu_board::Activity;

use super::hardware::Hardware;
use super::hwctx::HardwareContext;
use crate::{Error, Result};

/// The model time of one turn at the board: a few milliseconds of host time with every core busy.
const SLICE_CYCLES: u64 = 1 << 16;
/// The slices between two rounds of the watchdog, while the board keeps working.
const WATCH_SLICES: u32 = 32;
/// The most setbacks in a row. One remedy is enough for sound firmware, but a broken image would need them for ever.
const MAX_SETBACKS: u32 = 100;

impl Hardware {
    /// Runs the board for a while, and serves its interrupts.
    pub fn run_slice(&mut self) {
        if let Err(error) = self.serve() {
            self.common.setbacks += u32::from(self.contexts.values().any(HardwareContext::is_busy));
            self.restart(&error);
        }
        if self.common.setbacks > MAX_SETBACKS {
            self.give_up(Error::device("the firmware ends no command, however often it is reset"));
        }
        self.dispatch();
    }

    /// Makes some requests of the firmware, and once more after a restart if they fail.
    pub fn persist<T>(&mut self, mut requests: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let result = requests(self).or_else(|error| {
            self.restart(&error);
            requests(self)
        });
        self.dispatch();
        result
    }

    /// Starts the firmware afresh. Only the commands that it was running fail, unless it does not come back.
    pub fn restart(&mut self, cause: &Error) {
        if self.common.link.failure.is_some() {
            return self.give_up(cause.clone());
        }
        self.telemetry.firmware_restarts += 1;
        let reason = match cause {
            Error::Device { reason } => reason.clone(),
            other => other.to_string(),
        };
        self.disconnect_all(&Error::Reset { reason });
        if let Err(error) = self.power_on().and_then(|()| self.connect_all()) {
            self.give_up(error);
        }
    }

    /// Every command fails, now and later.
    pub fn give_up(&mut self, error: Error) {
        let error = self.common.link.failure.get_or_insert(error).clone();
        self.disconnect_all(&error);
        self.management = None;
        self.end_suspension(Err(error));
        self.dispatch();
    }

    pub fn read_counters(&mut self) -> Result<Counters> {
        let (management, link) = self.firmware()?;
        let counters = management.counters(link)?;
        for context in self.contexts.values_mut() {
            let switches = context.connection.as_mut().map(|it| it.new_switches(&counters));
            context.info.switches += switches.unwrap_or(0);
        }
        Ok(counters)
    }

    /// Takes note of an asynchronous event, if one has come.
    pub fn take_errors(&mut self) -> Result<()> {
        let (management, link) = self.firmware()?;
        for error in management.take_errors(link)? {
            self.telemetry.array_errors += 1;
            self.telemetry.last_array_error = Some(error);
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<()> {
        self.connect_all()?;
        let activity = self.common.link.run(SLICE_CYCLES)?;
        let mut is_silent = activity == Activity::Idle;
        for context in self.contexts.values_mut() {
            if context
                .connection
                .as_ref()
                .is_some_and(|it| self.common.link.has_interrupt(&it.mailbox))
            {
                is_silent &= !context.collect(&mut self.common);
            }
            context.connection.iter().for_each(|it| it.show_progress(&self.common.link));
        }
        let (management, link) = self.firmware()?;
        if link.has_interrupt(&management.mailbox) || management.mailbox.event.is_some() {
            self.take_errors()?;
        }

        self.unwatched_slices = self.unwatched_slices.saturating_add(1);
        let has_commands = self.contexts.values().any(HardwareContext::is_busy);
        self.common.setbacks += u32::from(has_commands && is_silent);
        if has_commands && (is_silent || self.unwatched_slices >= WATCH_SLICES) {
            self.watch(is_silent)?;
        }
        self.reset_broken_channels()?;
        if self.suspension.is_some() && !has_commands {
            self.power_off()?;
        }
        Ok(())
    }

    /// Asks whether the firmware lives, and whether it and we agree on what has been said.
    /// If the board `is_silent`, it is not working on any command that is still unanswered.
    fn watch(&mut self, is_silent: bool) -> Result<()> {
        self.unwatched_slices = 0;
        let link = &mut self.common.link;
        let drained: Vec<bool> = (self.contexts.values())
            .map(|context| {
                context.connection.as_ref().is_some_and(|it| link.is_drained(&it.mailbox))
            })
            .collect();
        let counters = self.read_counters()?;
        for (context, was_drained) in self.contexts.values_mut().zip(drained) {
            let Some(connection) = &context.connection else { continue };
            let was_told = self.common.link.has_interrupt(&connection.mailbox);
            if context.collect(&mut self.common) && !was_told {
                self.telemetry.missed_interrupts += 1;
            }
            if let Some(connection) = context.connection.as_mut().filter(|it| it.is_busy()) {
                connection.is_broken |= is_silent
                    || connection.has_lost_messages(&self.common.link, &counters, was_drained);
            }
        }
        self.take_errors()
    }

    /// Has the firmware forget each context whose rings are corrupt, once it is between commands, so that none is lost.
    fn reset_broken_channels(&mut self) -> Result<()> {
        while let Some(context) = self.contexts.values_mut().find(|context| {
            let connection = context.connection.as_ref();
            connection.is_some_and(|it| it.is_broken && !it.is_running(&self.common.link))
        }) {
            self.common.setbacks += u32::from(context.is_busy());
            let Some(id) = context.disconnect(&mut self.common, &Error::Abandoned) else { break };
            self.telemetry.channel_resets += 1;
            self.forget_context(id)?;
        }
        Ok(())
    }

    /// Takes every command back from firmware that is about to lose its power.
    fn disconnect_all(&mut self, interrupted: &Error) {
        for context in self.contexts.values_mut() {
            context.disconnect(&mut self.common, interrupted);
        }
    }
}
